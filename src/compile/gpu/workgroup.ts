// What a GPU's templates are written with. Each gives a task: some workgroups, and the code that one of them runs.
import { getOrInsert } from '../../base/arrays.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { Code, counterBelow, type Grid, type Local } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Index, unflatten } from '../../loop-ir/indices.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import type { Bindings } from '../../loop-ir/transform.ts';
import { at, type Loop } from '../cpu/loops.ts';
import { estimate } from '../memory/view.ts';

/** The widest load is of four words. */
export const LANES = 4;
/** A multiple of every GPU's own width. */
export const GROUP_SIZE = 64;
/** About as many threads as keep a small GPU busy. */
const DEVICE_THREADS = 4096;

export interface Task {
  readonly groups: Dim;
  /** All the threads of a workgroup run this together. */
  run(group: Dim): void;
}

export class Workgroup {
  readonly code = new Code();
  readonly machine: Machine;
  readonly size: number;
  readonly thread: Dim;
  /** Whether the tasks in hand have one workgroup, which takes their groups in turn. */
  isAlone = false;
  readonly #locals = new Map<string, Local & { address: Dim; bytes: number }>();

  constructor(machine: Machine, size: number) {
    this.machine = machine;
    this.size = size;
    this.thread = counterBelow(size);
  }

  /** How many threads a task should try to use. */
  get parallelism(): number {
    return this.isAlone ? this.size : DEVICE_THREADS;
  }

  /** Memory of the workgroup's or of each thread's own. Tasks that ask for it under one name share it. */
  local(scope: Local['scope'], name: string, dtype: DType, length: number): Buffer {
    const local = getOrInsert(this.#locals, name, () => ({ scope, address: dim.fresh(), bytes: 0 }));
    local.bytes = Math.max(local.bytes, length * bytesPerElement(dtype));
    return { dtype, address: local.address };
  }

  /** Runs all of some tasks, each after the one before it, whose results it sees. */
  inTurn(tasks: readonly (() => Task)[]): void {
    const wasAlone = this.isAlone;
    this.isAlone = true;
    for (const make of tasks) {
      const { groups, run } = make();
      this.code.repeat(groups, run);
      this.code.barrier('device');
    }
    this.isAlone = wasAlone;
  }

  /** A symbol for a position below `count`, so that it is worked out once. */
  hold(position: Dim, count: Dim): Dim {
    if (typeof position === 'number' || dim.asSymbol(position)) return position;
    return this.code.symbol(e.size(position), { max: dim.sub(count, 1) });
  }

  /** The index of a position in a shape, as such symbols. */
  indexOf(position: Dim, shape: Shape): Index {
    const held = shape.length > 1 ? this.hold(position, dim.product(shape)) : position;
    return unflatten(held, shape).map((i, axis) => this.hold(i, shape[axis]));
  }

  /** Runs `build` where a position is below `count`. */
  ifBelow(position: Dim, count: Dim, build: () => void): void {
    if (dim.provedLess(position, count)) build();
    else this.code.if(e.lt(e.size(position), e.size(count)), build);
  }

  /** Writes the code of a task, and gives the grid that it runs on. */
  launch({ groups, run }: Task): Grid {
    const group = counterBelow(groups);
    run(group);
    const locals = new Map([...this.#locals.values()].map((local) => [local.address, local]));
    return { groups, group, size: this.size, thread: this.thread, locals };
  }
}

/** Tasks that do not depend on each other, as one. */
export function sideBySide(workgroup: Workgroup, [first, ...others]: readonly Task[]): Task {
  if (others.length === 0) return first;
  const rest = sideBySide(workgroup, others);
  return {
    groups: dim.add(first.groups, rest.groups),
    run: (group) =>
      workgroup.code.if(
        e.lt(e.size(group), e.size(first.groups)),
        () => first.run(group),
        () => rest.run(workgroup.hold(dim.sub(group, first.groups), rest.groups)),
      ),
  };
}

/** One task where a size is at most `most`, and another where it is more. An open size chooses as the program runs. */
export function bySize(workgroup: Workgroup, size: Dim, most: number, small: () => Task, large: () => Task): Task {
  const isSmall = dim.atMost(size, most);
  if (isSmall !== undefined) return isSmall ? small() : large();
  const isLarge = dim.clamp(dim.sub(size, most), 0, 1);
  const taken = ({ groups, run }: Task, share: Dim): Task => ({ groups: dim.mul(groups, share), run });
  return sideBySide(workgroup, [taken(small(), dim.sub(1, isLarge)), taken(large(), isLarge)]);
}

export const pointOn = (loops: readonly Loop[], index: Index, outer: Bindings = new Map()): Bindings =>
  loops.reduce((point, loop, i) => at(point, loop, index[i]), outer);

/** A stand-in for an open size, within what is known of it. */
export const typical = (size: Dim): number => Math.min(estimate(size), dim.intervalOf(size)[1]);

export const isMultiple = (size: Dim, factor: number): boolean =>
  dim.termsOf(size).every(({ coefficient }) => coefficient % factor === 0);
