// What a model asserts of a whole sequence, a stream asserts of each chunk, where that says the same.
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import { assertNone } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { keepsElementOrder } from '../../axes.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Timed } from '../flow.ts';

/** The bools that a value stands for, where it is those as ones and zeros. */
function flagsIn(value: Value): Value | undefined {
  if (value.dtype === 'bool') return value;
  const node = value.producer;
  return node && (node.op === ops.Cast || keepsElementOrder(node.op)) ? flagsIn(node.input(0)) : undefined;
}

/** Where a condition is `truth` just if each of some flags is `wanted`: those. */
function everyElementOf(condition: Value, truth: boolean): { flags: Value; wanted: boolean } | undefined {
  const node = condition.producer;
  if (!node || dim.product(condition.shape) !== 1) return undefined;
  if (node.op === ops.Not) return everyElementOf(node.input(0), !truth);
  if (node.op === ops.Cast || keepsElementOrder(node.op)) return everyElementOf(node.input(0), truth);
  const flags = node.op === (truth ? ops.ReduceMin : ops.ReduceMax) ? flagsIn(node.input(0)) : undefined;
  return flags && { flags, wanted: truth };
}

/** Stops the stream if a flag is set at a position that belongs to the sequence. */
export function assertNoneWithin(chunk: Chunk, flags: Timed, message: string, optional = false): void {
  const { b, clock, ending } = chunk;
  const trailing = flags.value.rank - 1 - flags.axis;
  const bounds = [ending.precedes(flags, trailing), ...(flags.delay > 0 ? [clock.isReal(flags, trailing)] : [])];
  assertNone(
    b,
    bounds.reduce((all, bound) => b.op(ops.And, [all, bound]), flags.value),
    message,
    optional,
  );
}

/** Throws `Unstreamable` where no chunk can tell whether the assertion holds. */
export function streamAssertion(chunk: Chunk, node: Node): void {
  const { b } = chunk;
  const condition = node.input(0);
  // It asks only for a sequence that is long enough, or of whole steps.
  if (numberIn(condition.tensor)) return;
  const every = everyElementOf(condition, true);
  if (!every || chunk.flowOf(every.flags).kind !== 'timed') {
    b.copy(node, [chunk.steady(condition)]);
    return;
  }
  const x = chunk.settled(chunk.sequence(every.flags));
  const remainder = Math.ceil((chunk.first.tail * x.step) / chunk.first.step);
  if (x.tail > x.delay + remainder) cannotStream('it reads the padding at the end of the sequence');
  const broken = every.wanted ? b.op(ops.Not, [x.value]) : x.value;
  assertNoneWithin(chunk, { ...x, value: broken }, String(node.attrs.message), Boolean(node.attrs.optional));
}
