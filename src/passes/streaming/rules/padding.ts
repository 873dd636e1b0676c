// Padding along time, by Pad or by Concat.
import { repeat } from '../../../base/arrays.ts';
import { isError } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import { interpret } from '../../../interp/interpret.ts';
import { Builder } from '../../../ir/builder.ts';
import { setResults } from '../../../ir/edit.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { arithmetic, broadcastAlong, concat, countTo, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isSingle, soleSlicedAxis } from '../../match.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Padding, type Timed } from '../flow.ts';
import { cropped } from './shapes.ts';

/** The amounts before and after the sequence. Negative ones crop it. */
type Sides<T> = readonly [before: T, after: T];

/** The same sequence, with at least `count` positions of padding past its end. */
function followedBy(chunk: Chunk, x: Timed, count: number, fill: Padding): Timed {
  const { b, ending } = chunk;
  if (typeof fill === 'number') return ending.followedBy(x, fill);
  const { add, sub, mul, max } = arithmetic(b);
  const history = fill === 'edge' ? count : 2 * count;
  const positions = countTo(b, sizeOf(b, x.value, x.axis));
  const last = sub(ending.positionIn(x), 1);
  const taken = b.op(ops.Where, [ending.precedes(x), positions, fill === 'edge' ? last : sub(mul(last, 2), positions)]);
  const value = b.op(ops.Gather, [chunk.withHistory(x, history), max(add(taken, history), 0)], { axis: x.axis });
  return { ...x, value: ending.insteadOf(x.value, value) };
}

/** `atAnyLength` are the same amounts for a sequence that need not be whole steps, which may be padded to those. */
function padded(
  chunk: Chunk,
  given: Timed,
  [before, after]: Sides<number>,
  atAnyLength: Sides<dim.Dim | undefined>,
  fill: Padding | undefined,
): Timed {
  const { ending } = chunk;
  ending.assume(atAnyLength[0], before);
  const kept = cropped(chunk, given, Math.max(-before, 0), Math.max(-after, 0));
  const mayPadEnd = !dim.provedAtMost(atAnyLength[1] ?? 1, 0);
  const padsEnd = after > 0 || (after === 0 && mayPadEnd && fill !== undefined);
  if (mayPadEnd && !padsEnd) ending.assume(atAnyLength[1], after, 'end');
  if (before <= 0 && !padsEnd) return kept;
  if (fill === undefined)
    cannotStream('it pads the sequence with something other than a constant, its edge or its reflection');
  const most = atAnyLength[1] === after ? after : after + kept.step;
  const x = padsEnd ? followedBy(chunk, chunk.settled(kept), most, fill) : chunk.plain(kept);
  return { ...x, tail: x.tail + Math.max(after, 0), lead: before > 0 ? { count: before, fill } : undefined };
}

export function streamPad(chunk: Chunk, node: Node<{ mode: string }>, given: Timed): Flow[] {
  const [, pads, filler, axes] = node.inputs;
  const amounts =
    (pads && ops.resolvePads(given.shape.length, pads.tensor, axes?.tensor)) ?? cannotStream('its axes are not fixed');
  const [before, after] = amounts[given.axis].map((amount) => chunk.amount(amount, 'its padding'));
  const others = [0, 1].flatMap((side) =>
    amounts.map((amount, axis) =>
      axis === given.axis ? 0 : (amount[side] ?? cannotStream('its padding depends on the data')),
    ),
  );
  const isAlone = others.every((amount) => amount === 0);
  const x = isAlone ? given : chunk.plain(given);
  const value = isAlone
    ? x.value
    : chunk.b.copy(node, [x.value, chunk.vector(others), filler && chunk.steady(filler)])[0];
  const anyPads = chunk.ending.sizes.typeOf(node.input(1));
  const atAnyLength = ops.resolvePads(given.shape.length, anyPads, axes?.tensor)?.[given.axis] ?? [before, after];
  if (atAnyLength.every((amount) => amount === 0)) return [{ ...x, value }];
  chunk.sequence(node.input(0));
  const { mode } = node.attrs;
  const constant = () => (filler ? chunk.fillOf(filler) : 0);
  const fill = mode === 'edge' || mode === 'reflect' ? mode : mode === 'constant' ? constant() : undefined;
  const shape = node.output.shape.with(x.axis, x.shape[x.axis]);
  return [padded(chunk, { ...x, value, shape }, [before, after], atAnyLength, fill)];
}

/** Where `x` starts in `whole`, if it is that or a run of its positions. A slice of a slice has been made one by now. */
function startIn(whole: Value, x: Value, axis: number): dim.Dim | undefined {
  if (x === whole) return 0;
  const slice = producerOf(x, ops.Slice);
  const taken = slice?.input(0) === whole ? soleSlicedAxis(slice) : undefined;
  return taken?.axis === axis && taken.step === 1 ? taken.start : undefined;
}

/** Whether a part is only the first or the last position of `x`, over and over. */
function repeatsEdge(part: Value, x: Value, axis: number, isLast: boolean): boolean {
  const node = part.producer;
  if (!node || node.operands[0]?.rank !== x.rank) return false;
  if (node.op === ops.Expand || node.op === ops.Tile) {
    const isAlongTime = part.shape.every((extent, i) => i === axis || extent === node.input(0).shape[i]);
    return isAlongTime && repeatsEdge(node.input(0), x, axis, isLast);
  }
  const taken = node.op === ops.Slice ? soleSlicedAxis(node) : undefined;
  const start = startIn(node.input(0), x, axis);
  if (taken?.axis !== axis || taken.length !== 1 || start === undefined) return false;
  return taken.start === dim.add(start, isLast ? dim.sub(x.shape[axis], 1) : 0);
}

/** Writes a part over the zeros that stand for it at the start of a sequence, or at its end. */
function overwritten(chunk: Chunk, given: Timed, part: Value, isLast: boolean): Timed {
  const { b, clock, ending } = chunk;
  const { add, sub } = arithmetic(b);
  const x = chunk.plain(given);
  const count = chunk.amount(part.shape[x.axis], 'what it joins to the sequence');
  const positions = countTo(b, sizeOf(b, x.value, x.axis));
  const at = isLast ? sub(add(positions, count), ending.positionIn(x)) : sub(positions, clock.startOf(x, count));
  const isInside = b.op(ops.And, [b.op(ops.LessOrEqual, [0, at]), b.op(ops.Less, [at, count])]);
  const entries = b.op(ops.Gather, [part, b.op(ops.Where, [isInside, at, 0])], { axis: x.axis });
  return { ...x, value: b.op(ops.Where, [broadcastAlong(b, isInside, x.axis, x.value), entries, x.value]) };
}

/** Puts some parts before a sequence, or after it. */
function joined(chunk: Chunk, x: Timed, parts: readonly Value[], isLast: boolean): Timed {
  if (parts.length === 0) return x;
  const { axis } = x;
  const count = chunk.amount(dim.sum(parts.map(({ shape }) => shape[axis])), 'its padding');
  const atAnyLength = dim.sum(parts.map((part) => chunk.ending.sizes.shapeOf(part)[axis]));
  const pad = (fill: Padding) =>
    padded(chunk, x, isLast ? [0, count] : [count, 0], isLast ? [0, atAnyLength] : [atAnyLength, 0], fill);
  const [fill, ...others] = parts.map((part) =>
    repeatsEdge(part, x.source, axis, isLast) ? 'edge' : chunk.fillOf(part),
  );
  if (fill !== undefined && others.every((other) => other === fill)) return pad(fill);
  chunk.ending.assume(atAnyLength, count, isLast ? 'end' : 'start');
  const steady = parts.map((part) => chunk.steady(part, 'what it joins to the sequence'));
  return overwritten(chunk, pad(0), concat(chunk.b, steady, axis), isLast);
}

/** Along time, a Concat may only put something of a fixed length before or after the sequence. */
export function streamConcat(chunk: Chunk, { operands }: Node<unknown>): Flow[] {
  const isTimed = (part: Value) => chunk.flows.get(part)?.kind === 'timed';
  const at = operands.findIndex(isTimed);
  if (operands.findLastIndex(isTimed) > at) cannotStream('it joins sequences end to end');
  const followed = joined(chunk, chunk.sequence(operands[at]), operands.slice(at + 1), true);
  return [joined(chunk, followed, operands.slice(0, at), false)];
}

/** These leave every element as it is, so padding that is still to come may pass through them. */
export const LAYOUTS: readonly AnyOp[] = [ops.Identity, ops.Transpose, ops.Squeeze, ops.Unsqueeze];

/** The padding that is still to come, as it is after a node that treats each position of one sequence alone. */
export function leadAfter(chunk: Chunk, node: Node, { lead, value }: Timed, at: number): Timed['lead'] {
  if (!lead || LAYOUTS.includes(node.op)) return lead;
  const isUniform = (operand?: Value) => !operand || (operand.constant && isSingle(operand));
  if (node.op.impure || !node.inputs.toSpliced(at, 1).every(isUniform)) return undefined;
  if (typeof lead.fill === 'string') return lead;
  if (!node.op.elementwise && node.op !== ops.QuantizeLinear && node.op !== ops.DequantizeLinear) return undefined;
  if (!chunk.mayHurry()) return undefined;
  const b = new Builder();
  const padding = Tensor.of(value.dtype, repeat(1, value.rank), [lead.fill]);
  const operands = node.inputs.map((operand) => operand?.constant).with(at, padding);
  setResults(b.region, b.copy(node, operands));
  try {
    return { ...lead, fill: Number((interpret(b.region, [])[0] as Tensor).item()) };
  } catch (error) {
    if (isError(error, 'runtime')) return undefined;
    throw error;
  }
}
