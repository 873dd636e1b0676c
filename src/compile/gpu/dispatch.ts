// The kernels that share one dispatch. Those that do not depend on each other lie side by side, in workgroups of their
// own, and those that do form chains.
import type { Kernel } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import type { Job } from './job.ts';
import { type Chain, chainOf, emitRow } from './rows.ts';
import { GROUP_SIZE, sideBySide, type Task, Workgroup } from './workgroup.ts';

export interface Member extends Job {
  /** What stands for it among the program's statements. */
  readonly statement: Kernel;
  /** Members with the same one are parts of an assembly, and so write different elements. */
  readonly whole?: object;
}

interface Strand {
  readonly members: readonly Member[];
  /** Absent where there is one member. */
  readonly chain?: Chain;
}

/** Of the eight bindings that every device has, weights take two. The runtime can join buffers that are only read. */
const MAX_BUFFERS = 6;
const MAX_WRITTEN = 5;
/** These keep a shader quick to compile. */
const MAX_MEMBERS = 8;
const MAX_LOADS = 48;
/** The terms of one kernel in one row. A dispatch of its own costs about as much. */
const MAX_ROW_WORK = 2 ** 13;

const meet = (a: readonly Buffer[], b: readonly Buffer[]): boolean =>
  a.some(({ address }) => b.some((other) => other.address === address));

const conflict = (a: Member, b: Member): boolean =>
  meet(a.writes, b.reads) || meet(a.reads, b.writes) || (meet(a.writes, b.writes) && !(a.whole && a.whole === b.whole));

const countOf = (buffers: readonly Buffer[]): number =>
  new Set(buffers.flatMap(({ constant, address }) => (constant ? [] : [address]))).size;

export class Dispatch {
  #strands: Strand[];

  constructor(first: Member) {
    this.#strands = [{ members: [first] }];
  }

  get #members(): Member[] {
    return this.#strands.flatMap(({ members }) => members);
  }

  /** Whether a later kernel may run before it. */
  isApartFrom(member: Member): boolean {
    return !this.#members.some((other) => conflict(other, member));
  }

  /** Takes in a kernel that comes after all of its own, if it can. */
  tryAdd(member: Member): boolean {
    const all = [...this.#members, member];
    const written = all.flatMap(({ writes }) => writes);
    const used = [...written, ...all.flatMap(({ reads }) => reads)];
    if (all.length > MAX_MEMBERS || used.length > MAX_LOADS) return false;
    if (countOf(used) > MAX_BUFFERS || countOf(written) > MAX_WRITTEN) return false;

    const needed = this.#strands.filter(({ members }) => members.some((other) => conflict(other, member)));
    const members = [...needed.flatMap((strand) => strand.members), member];
    const kernels = members.flatMap(({ fold, prefersTask }) => (fold && !prefersTask ? fold : []));
    const mayChain = needed.length > 0 && kernels.length === members.length;
    const chain = mayChain ? chainOf(kernels, ({ buffer }) => buffer.address, MAX_ROW_WORK) : undefined;
    if (needed.length > 0 && !chain) return false;
    this.#strands = [...this.#strands.filter((strand) => !needed.includes(strand)), { members, chain }];
    return true;
  }

  kernel(machine: Machine): Kernel {
    const workgroup = new Workgroup(machine, GROUP_SIZE);
    const taskOf = ({ members, chain }: Strand): Task => {
      if (!chain) return members[0].task(workgroup);
      return {
        groups: chain.rows,
        run(row) {
          for (const kernel of chain.kernels) emitRow(workgroup, kernel, chain.rows, row);
        },
      };
    };
    const grid = workgroup.launch(sideBySide(workgroup, this.#strands.map(taskOf)));
    const statements = this.#members.map(({ statement }) => statement);
    const main = statements.find(({ template }) => template !== 'map') ?? statements[0];
    return { ...main, body: workgroup.code.statements, grid };
  }
}
