// The state segment. A call reads its states from one block and writes the next ones to another, at bases that the
// caller gives. Both have one layout, the states end to end, so what one call writes is what the next can read.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Region, Value } from '../../ir/graph.ts';
import type { Code } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import type { BlockCells, StateCells } from '../../runtime/header.ts';
import { MAX_ARENA_BYTES, type Memory, newBuffer, TOO_LARGE } from './buffers.ts';
import type { Header } from './header.ts';
import { layOutSlots } from './plan.ts';
import { denseView, type View } from './view.ts';

/** A result that is the next call's parameter, by their positions. */
export interface Feedback {
  readonly input: number;
  readonly output: number;
}

/** The code that lays out memory: `prepare` works the layout out, and `run` reads it back from the header. */
export interface LayoutCode {
  readonly header: Header;
  readonly prepare: Code;
  readonly run: Code;
}

/** The states on one side of a call: among the parameters, or among the results. */
export class StateBlock {
  /** By the positions of their ports. */
  readonly views = new Map<number, View>();
  readonly cells: BlockCells;
  readonly #values: readonly Value[];
  readonly #firstOffsetCell: number;

  constructor(ports: readonly Value[], positions: readonly number[], header: Header) {
    this.#values = positions.map((position) => ports[position]);
    for (const [i, { dtype, shape }] of this.#values.entries())
      this.views.set(positions[i], denseView(newBuffer(dtype), shape));
    this.cells = { base: header.take(), bytes: header.take() };
    this.#firstOffsetCell = header.take(positions.length);
  }

  /** Gives each state its address. The cells of the `ports` are told those, less the block's base. */
  layOut(
    { header, prepare, run }: LayoutCode,
    ports: readonly { readonly cell: number }[],
    addresses: Map<Dim, Dim>,
  ): void {
    const slots = this.#values.map((value) => [value]);
    const offsets = layOutSlots(prepare, slots, 0);
    header.write(prepare, this.cells.bytes, offsets.slice(-1));
    header.handOver(prepare, run, this.#firstOffsetCell, offsets.slice(0, -1));
    const base = run.symbol(header.read(this.cells.base));
    for (const [i, [position, { buffer }]] of [...this.views].entries()) {
      const address = dim.add(offsets[i], header.bytes);
      header.write(prepare, ports[position].cell, [address]);
      addresses.set(buffer.address, dim.add(base, address));
    }
  }
}

export class StateSegment {
  readonly current: StateBlock;
  readonly next: StateBlock;
  readonly cells: StateCells;

  constructor({ params, results }: Region, states: readonly Feedback[], header: Header) {
    const inputs = states.map(({ input }) => input);
    const outputs = states.map(({ output }) => output);
    this.current = new StateBlock(params, inputs, header);
    this.next = new StateBlock(results, outputs, header);
    this.cells = { segmentBytes: header.take(), current: this.current.cells, next: this.next.cells };
  }

  holds({ buffer }: View): boolean {
    return [...this.current.views.values(), ...this.next.views.values()].some((view) => view.buffer === buffer);
  }
}

/** The length of the state segment, which the caller has put in a cell. It must leave room for `otherBytes`. */
export function measureSegment({ header, prepare, run }: LayoutCode, cell: number, otherBytes: number): Dim {
  const given = header.read(cell);
  prepare.require(e.le(given, MAX_ARENA_BYTES - otherBytes), TOO_LARGE);
  const bytes = prepare.symbol(given);
  run.bind(bytes, given);
  return bytes;
}

/** A block is laid out before the call, and holds each port once. Other states go through JavaScript. */
export function fitsSegment({ params, results }: Region, states: readonly Feedback[], memory: Memory): boolean {
  const areDistinct = (side: keyof Feedback) => new Set(states.map((state) => state[side])).size === states.length;
  const fits = ({ input, output }: Feedback) =>
    params[input].dtype === results[output].dtype && memory.followsFromInputs(results[output].shape);
  return areDistinct('input') && areDistinct('output') && states.every(fits);
}
