// Branches and loops. What is known ahead of time is simply run, and the rest becomes an If or a While.
import { fail, isError } from '../../../base/errors.ts';
import { checkCount } from '../../../base/limits.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { lengthOf } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import type { ImportSession } from '../../common/session.ts';
import { Blocked, orMark } from '../../common/values.ts';
import type { Heap } from './heap.ts';
import { Merge, type Path } from './merge.ts';
import { TorchTensor } from './tensor.ts';
import { describe, type IValue, isScalar, type Scalar, Sym, scalarFrom, valueOfScalar } from './values.ts';

/** One import. */
export interface Machine {
  readonly session: ImportSession;
  readonly heap: Heap;
}

/** An exception that the program raises. */
export class Raised extends Error {}

type Work = (b: Builder) => void;

/** As Python's `bool`. */
export function truthOf(b: Builder, x: IValue): boolean | Sym | Blocked {
  if (x instanceof Blocked) return x;
  const data = x instanceof TorchTensor && !x.isComplex ? (x.read(b) as Value) : undefined;
  if (data && (lengthOf(data.tensor) ?? 1) !== 1) fail('ill-typed', 'only a tensor of one element is true or false');
  const value = data ?? (isScalar(x) ? x : fail('ill-typed', `${describe(x)} is neither true nor false`));
  if (isScalar(value) && !(value instanceof Sym)) return Number(value) !== 0;
  return scalarFrom(b, ops.castTo(b, value instanceof Sym ? value.value : value, 'bool')) as boolean | Sym;
}

/** Where a condition is blocked, the code behind it is run only to list its own obstacles. */
function survey({ heap }: Machine, b: Builder, mark: Blocked, parts: readonly Work[]): void {
  for (const part of parts) {
    const ran = tryPath(heap, b.nested(), part);
    for (const cell of ran instanceof Error ? [] : ran.writes.keys()) heap.set(cell, mark);
  }
}

/** Runs work on the side. Gives the error instead if no run can get through it. */
function tryPath(heap: Heap, b: Builder, work: Work): Path | Error {
  try {
    return { b, writes: heap.isolate(() => work(b)).writes };
  } catch (error) {
    if (error instanceof Raised || isError(error, 'ill-typed', 'runtime')) return error;
    throw error;
  }
}

/** The program's own checks only report. Results would be wrong if a run took a path that cannot be typed. */
function assertNot(b: Builder, condition: Value, failure: Error): void {
  const message = failure instanceof Raised ? failure.message : `the model takes a path that fails: ${failure.message}`;
  b.node(ops.Assert, [b.op(ops.Not, [condition])], { message, optional: failure instanceof Raised });
}

export function branch(machine: Machine, b: Builder, test: IValue, ...sides: [then: Work, otherwise: Work]): void {
  const condition = truthOf(b, test);
  if (typeof condition === 'boolean') return sides[condition ? 0 : 1](b);
  if (condition instanceof Blocked) return survey(machine, b, condition, sides);
  const paths: Path[] = [];
  for (const [i, side] of sides.entries()) {
    const path = tryPath(machine.heap, b.nested(), side);
    if (path instanceof Error) {
      assertNot(b, i === 0 ? condition.value : b.op(ops.Not, [condition.value]), path);
      return sides[1 - i](b);
    }
    paths.push(path);
  }
  const merge = new Merge(machine.heap, paths);
  const closed = paths.map((path) => ({
    region: path.b.region,
    captured: ops.closeRegion(path.b, merge.valuesOn(path)),
  }));
  merge.apply(b, ops.joinBranches(b, condition.value, closed));
}

export interface Loop {
  /** The most steps that it takes. */
  readonly limit?: Scalar;
  /** Whether to take another step. */
  test(b: Builder): IValue;
  step(b: Builder, iteration: Scalar): void;
}

/** Thrown out of a step that changes more than it was built to carry. */
class Widened extends Error {}

/**
 * Builds a While for the steps from `done` on. It learns what the steps carry by trying one, and tries again on a more
 * general state until that holds. Gives false, with nothing changed, if it comes to a state that `accepts` refuses.
 */
function buildRegion(
  { heap }: Machine,
  b: Builder,
  loop: Loop,
  done: number,
  accepts: (merge: Merge) => boolean,
): boolean {
  const entry: Path = { b, writes: new Map() };
  const paths = [entry];
  const start = heap.now;
  const condition = valueOfScalar(b, unblocked(truthOf(b, loop.test(b))));
  const limit = loop.limit === undefined ? undefined : b.op(ops.Sub, [valueOfScalar(b, loop.limit), done]);
  for (let merge = new Merge(heap, paths); paths.length === 1 || accepts(merge); ) {
    const assumed = merge;
    const step = (inner: Builder, state: readonly Value[], iteration: Value) => {
      const { result, writes } = heap.isolate(() => {
        assumed.apply(inner, state);
        loop.step(inner, new Sym(done === 0 ? iteration : inner.op(ops.Add, [iteration, done])));
        return valueOfScalar(inner, unblocked(truthOf(inner, loop.test(inner))));
      }, start);
      const path = { b: inner, writes };
      paths.push(path);
      merge = new Merge(heap, paths);
      if (merge.key !== assumed.key || !accepts(merge)) throw new Widened();
      return { condition: result, state: merge.valuesOn(path) };
    };
    try {
      const operands = { limit, condition, state: assumed.valuesOn(entry), stateTypes: assumed.types };
      const { state } = ops.buildWhile(b, operands, step);
      merge.apply(b, state);
      return true;
    } catch (error) {
      if (!(error instanceof Widened)) throw error;
      checkCount('nesting', paths.length, 'the types in a loop go on changing through');
    }
  }
  return false;
}

function unblocked<T>(x: T | Blocked): T {
  if (x instanceof Blocked) throw x;
  return x;
}

/** A loop that works out sizes, or walks a pyramid of shapes, is better written out. One over time is not. */
const isRecurrence = ({ leaves, hasConflict }: Merge): boolean =>
  !hasConflict &&
  leaves.some(({ role }) => role !== 'scalar') &&
  leaves.every((leaf) => leaf.role !== 'scalars' && Merge.isSteady(leaf));

/** Builds a While if that meets no obstacle, and otherwise leaves no trace. */
function tryRegion(machine: Machine, b: Builder, loop: Loop, accepts: (merge: Merge) => boolean): boolean {
  const { obstacles } = machine.session;
  const before = obstacles.length;
  try {
    return buildRegion(machine, b, loop, 0, (merge) => obstacles.length === before && accepts(merge));
  } catch (error) {
    if (error instanceof Raised || error instanceof Blocked || isError(error, 'ill-typed', 'runtime')) return false;
    throw error;
  } finally {
    obstacles.length = before;
  }
}

/** A loop of no more steps than this is written out, since it is mostly over axes or layers. */
const FEW_STEPS = 4n;

export function loop(machine: Machine, b: Builder, given: Loop): void {
  const { limit } = given;
  const isShort = typeof limit === 'bigint' && limit <= FEW_STEPS;
  for (let done = 0; typeof limit !== 'bigint' || done < limit; done++) {
    const condition = truthOf(b, given.test(b));
    if (condition === false) return;
    if (condition instanceof Blocked) return survey(machine, b, condition, [(inner) => given.step(inner, 0n)]);
    if (condition !== true || limit instanceof Sym) {
      const mark = orMark(() => buildRegion(machine, b, given, done, () => true));
      if (mark instanceof Blocked) survey(machine, b, mark, [(inner) => given.step(inner, 0n)]);
      return;
    }
    // A `while` is over time unless it carries only numbers.
    const accepts =
      limit === undefined ? ({ leaves }: Merge) => leaves.some(({ role }) => role.startsWith('tensor')) : isRecurrence;
    if (done === 0 && !isShort && tryRegion(machine, b, given, accepts)) return;
    checkCount('folding', done, 'a loop that is run ahead of time takes');
    given.step(b, BigInt(done));
  }
}
