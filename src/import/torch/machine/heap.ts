// All that a PyTorch program can change is a cell: a variable, an attribute, a list's items or a tensor's elements.
// So a branch, a step of a loop and a whole call are handled alike: run it, see which cells it wrote, and undo that.
import { fail } from '../../../base/errors.ts';
import type { Obstacle } from '../../../base/obstacles.ts';
import { Blocked } from '../../common/values.ts';

/** What a cell holds where its content cannot be told. That is an obstacle only if the program goes on to read it. */
export class Lost {
  readonly obstacle: Obstacle;

  constructor(reason: string, { code = 'unsupported', hint }: Partial<Obstacle> = {}) {
    this.obstacle = { code, reason, hint };
  }
}

export type Content<T> = T | Lost | Blocked;

export function usable<T>(content: Content<T>): T {
  if (content instanceof Blocked) throw content;
  if (!(content instanceof Lost)) return content;
  const { code, reason, hint } = content.obstacle;
  return fail(code, reason, { hint });
}

export interface Cell<T = unknown> {
  readonly name: string;
  /** The time on the heap's clock at which it came to be. */
  readonly born: number;
  /** Only the heap sets it. */
  content: Content<T>;
  /** The cells that may stand for the same memory as this one, itself included. */
  peers?: Set<Cell>;
}

/** The last content of each cell that a piece of work wrote. */
export type Writes = ReadonlyMap<Cell, unknown>;

export class Heap {
  #clock = 0;
  /** The first contents of the cells that the innermost isolated work has written, and the time at which it began. */
  #journal?: { readonly start: number; readonly before: Map<Cell, unknown> };

  get now(): number {
    return this.#clock;
  }

  /** A cell that is made on first use belongs to its owner, and is `born` when that was. */
  cell<T>(name: string, content: Content<T>, born = this.#clock): Cell<T> {
    return { name, born, content };
  }

  set<T>(cell: Cell<T>, content: Content<T>): void {
    const journal = this.#journal;
    if (journal && cell.born < journal.start && !journal.before.has(cell)) journal.before.set(cell, cell.content);
    cell.content = content;
  }

  /** A write by the program, which may or may not have changed the cell's peers. */
  mutate<T>(cell: Cell<T>, content: T): void {
    const lost = new Lost('a value is read after a write in place to another, which may or may not share its memory', {
      hint: 'Write to a clone() of it.',
    });
    for (const peer of cell.peers ?? []) this.set(peer, lost);
    this.set(cell, content);
  }

  /** For when only strides, or the path that a run takes, can tell whether two cells are one. */
  mayBeSame(x: Cell, y: Cell): void {
    const [small, large] = [x, y].map((cell) => (cell.peers ??= new Set([cell]))).sort((p, q) => p.size - q.size);
    if (small === large) return;
    for (const cell of small) {
      large.add(cell);
      cell.peers = large;
    }
  }

  /**
   * Does some work, and then undoes its writes to the cells that are older than it. Work that is tried again gives the
   * time `since` when it was first tried, so that the cells of earlier tries do not count.
   */
  isolate<T>(work: () => T, since = this.#clock): { readonly result: T; readonly writes: Writes } {
    const outer = this.#journal;
    const before = new Map<Cell, unknown>();
    this.#journal = { start: ++this.#clock, before };
    try {
      const result = work();
      const changed = [...before].filter(([cell, content]) => cell.born <= since && cell.content !== content);
      return { result, writes: new Map(changed.map(([cell]) => [cell, cell.content])) };
    } finally {
      for (const [cell, content] of before) cell.content = content;
      this.#journal = outer;
    }
  }
}
