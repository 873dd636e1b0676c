// The nodes that move positions along time, or whose operands spell out its length.
import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { numbersIn, type Shape } from '../../ir/types.ts';
import { arithmetic, sizeOf, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { dimIn } from '../match.ts';
import { LONG, plainAxis, reshapedAxis } from './axes.ts';
import type { Chunk } from './chunk.ts';
import { cannotStream, divideStep, END, type Flow, type Latest, type Timed } from './flow.ts';
import { takenOf } from './trace.ts';
import { slide, streamFrames } from './windows.ts';

export function streamReshape(chunk: Chunk, node: Node<unknown>, given: Timed): Flow[] {
  const { shape } = node.output;
  const traced = reshapedAxis(given, given.shape, shape);
  if (!traced || shape.some((extent, axis) => axis !== traced.axis && chunk.growsWithTime(extent)))
    cannotStream('it folds time into other axes');
  const { group, axis, outer } = traced;
  const [inner, spread] = typeof traced.inner === 'number' ? [1, traced.inner] : [traced.inner, 1];
  let x = group === 1 && spread === 1 && outer === 1 && inner === 1 ? given : chunk.plain(given);
  x = chunk.delayed(x, (group - (x.delay % group)) % group);
  const value = chunk.b.op(ops.Reshape, [x.value, chunk.vector(shape.with(axis, -1))]);
  const step = divideStep(x.step, group);
  const delay = x.delay / group;
  const tail = Math.floor(x.tail / group);
  return [{ ...x, value, axis, outer, inner, step: step * spread, delay: delay * spread, tail: tail * spread }];
}

export const LOOKS_AHEAD = 'it takes the end of a sequence that is padded at its end';

/** The last positions so far. */
function lastOf(chunk: Chunk, given: Timed, count: number): Latest {
  const x = chunk.settled(given);
  if (x.tail > 0) cannotStream(LOOKS_AHEAD);
  const { b, ending } = chunk;
  const history = Math.max(count - x.step, 0);
  const joined = chunk.withHistory(x, history);
  const beforeEnd = () => {
    const { add, min, max } = arithmetic(b);
    const end = min(ending.positionIn(x), sizeOf(b, x.value, x.axis));
    return max(add(end, b.ints(range(count, history - count))), 0);
  };
  const value = ending.mayFallWithin(x)
    ? b.op(ops.Gather, [joined, beforeEnd()], { axis: x.axis })
    : b.op(ops.Slice, [joined, [-count], [END], [x.axis]]);
  const reads = [{ sequence: x, least: Math.min(count, x.step) }];
  return { kind: 'latest', value, skip: Math.ceil((x.delay + count) / x.step) - 1, reads };
}

function cropped(chunk: Chunk, given: Timed, front: number, back: number): Timed {
  const x = front > 0 ? chunk.plain(given) : given;
  return { ...x, delay: x.delay + front, tail: x.tail - back };
}

function takenAtAnyLength({ ending: { sizes } }: Chunk, slice: Node<unknown>, axis: number) {
  return takenOf(slice, axis, (value) => sizes.typeOf(value));
}

function slicedInTime(
  chunk: Chunk,
  node: Node<unknown>,
  x: Timed,
  { start, step, length }: Required<ops.AxisSlice>,
): Flow {
  const extent = x.shape[x.axis];
  if (step < 0) cannotStream('it reverses time');
  const isAtEnd = step === 1 && typeof length === 'number' && dim.add(start, length) === extent;
  if (isAtEnd && (length === 1 || chunk.growsWithTime(extent))) return lastOf(chunk, x, length);
  // The sequence is taken to be long, but one that is cut at some far position may be longer.
  const bounds = numbersIn(node.input(2).tensor) ?? [];
  const isCut =
    length === 1 ||
    (chunk.growsWithTime(extent) &&
      (!chunk.growsWithTime(length) || bounds.some((end) => end >= LONG && end < dim.MAX_EXTENT)));
  if (isCut) cannotStream('it takes a fixed part of the sequence');
  const front = chunk.amount(start, 'its start');
  chunk.ending.assume(takenAtAnyLength(chunk, node, x.axis)?.start, front);
  const rest = cropped(chunk, x, front, 0);
  const dropped = chunk.amount(dim.sub(dim.ceilDiv(dim.sub(extent, start), step), length), 'its end');
  if (step === 1) return cropped(chunk, rest, 0, dropped);
  const slid = slide(chunk, rest, { span: 1, stride: step });
  return {
    ...slid,
    value: chunk.b.op(ops.Slice, [slid.value, [0], [END], [x.axis], [step]]),
    tail: slid.tail - dropped,
  };
}

export function streamSlice(chunk: Chunk, node: Node<unknown>, given: Timed): Flow[] {
  const taken = given.shape.map((_, axis) => {
    const { start, step, length } = takenOf(node, axis) ?? {};
    return start === undefined || step === undefined || length === undefined
      ? cannotStream('its bounds depend on the data')
      : { start, step, length };
  });
  const isWhole = (axis: number) => taken[axis].step === 1 && taken[axis].length === given.shape[axis];
  const axes = range(taken.length).filter((axis) => axis !== given.axis && !isWhole(axis));
  const ends = axes.map((axis) => {
    const { start, step, length } = taken[axis];
    const end = dim.add(start, dim.mul(step, length));
    return step > 0 ? end : chunk.amount(end, 'its end') < 0 ? -dim.MAX_EXTENT : end;
  });
  const starts = chunk.vector(axes.map((axis) => taken[axis].start));
  const steps = axes.map((axis) => taken[axis].step);
  const value =
    axes.length > 0 ? chunk.b.op(ops.Slice, [given.value, starts, chunk.vector(ends), axes, steps]) : given.value;
  if (isWhole(given.axis)) {
    chunk.ending.assume(takenAtAnyLength(chunk, node, given.axis)?.start, 0);
    return [{ ...given, value }];
  }
  const shape = node.output.shape.with(given.axis, given.shape[given.axis]);
  return [slicedInTime(chunk, node, { ...chunk.sequence(node.input(0)), value, shape }, taken[given.axis])];
}

export function streamGather(chunk: Chunk, node: Node<{ axis: number }>, x: Timed): Flow[] {
  const indices = node.input(1);
  const index = indices.rank <= 1 ? dimIn(indices) : undefined;
  if (index !== -1 && index !== dim.sub(x.shape[x.axis], 1)) return streamFrames(chunk, node, x);
  const last = lastOf(chunk, x, 1);
  return [indices.rank === 0 ? { ...last, value: chunk.b.op(ops.Squeeze, [last.value, [x.axis]]) } : last];
}

/** The amounts before and after the sequence. Negative ones crop it. */
type Sides<T> = readonly [before: T, after: T];

/** `atAnyLength` are the same amounts for a sequence that need not be whole steps, which may be padded to those. */
function padded(
  chunk: Chunk,
  given: Timed,
  [before, after]: Sides<number>,
  atAnyLength: Sides<dim.Dim | undefined>,
  fill: number | undefined,
): Timed {
  const { ending } = chunk;
  ending.assume(atAnyLength[0], before);
  const kept = cropped(chunk, given, Math.max(-before, 0), Math.max(-after, 0));
  const mayPadEnd = !dim.provedAtMost(atAnyLength[1] ?? 1, 0);
  const padsEnd = after > 0 || (after === 0 && mayPadEnd && fill !== undefined);
  if (mayPadEnd && !padsEnd) ending.assume(atAnyLength[1], after);
  if (before <= 0 && !padsEnd) return kept;
  if (fill === undefined) cannotStream('it pads the sequence with something other than a constant');
  const x = padsEnd ? ending.followedBy(chunk.settled(kept), fill) : chunk.plain(kept);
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
  const fill = node.attrs.mode !== 'constant' ? undefined : filler ? chunk.fillOf(filler) : 0;
  const shape = node.output.shape.with(x.axis, x.shape[x.axis]);
  return [padded(chunk, { ...x, value, shape }, [before, after], atAnyLength, fill)];
}

/** Along time, a Concat may only pad. */
export function streamConcat(chunk: Chunk, node: Node<{ axis: number }>): Flow[] {
  const parts = node.operands;
  const at = parts.findIndex((part) => chunk.flows.get(part)?.kind === 'timed');
  const fills = new Set(parts.toSpliced(at, 1).map((part) => chunk.fillOf(part)));
  const [fill] = fills;
  if (fills.size > 1 || fill === undefined) cannotStream('it joins sequences end to end');
  const sides = (shapeOf: (part: Value) => Shape): Sides<dim.Dim> => {
    const lengths = parts.map((part) => shapeOf(part)[node.attrs.axis]);
    return [dim.sum(lengths.slice(0, at)), dim.sum(lengths.slice(at + 1))];
  };
  const [before, after] = sides(({ shape }) => shape).map((amount) => chunk.amount(amount, 'its padding'));
  const atAnyLength = sides((part) => chunk.ending.sizes.shapeOf(part));
  return [padded(chunk, chunk.sequence(parts[at]), [before, after], atAnyLength, fill)];
}

export function streamExpand(chunk: Chunk, node: Node<unknown>, given: Timed): Flow[] {
  const x = chunk.plain(given);
  const { shape } = node.output;
  const axis = x.axis + shape.length - x.shape.length;
  return [{ ...x, axis, value: chunk.b.op(ops.Expand, [x.value, chunk.vector(shape.with(axis, 1))]) }];
}

/** A ConstantOfShape or an Expand that repeats something steady for the length of the sequence. */
export function streamRepetition(chunk: Chunk, node: Node<unknown>): Flow[] {
  const { shape } = node.output;
  const axis = shape.findIndex(chunk.growsWithTime);
  const step = chunk.amount(dim.slopeOf(shape[axis], chunk.steps), 'its rate');
  const extra = chunk.amount(dim.sub(shape[axis], dim.mul(chunk.steps, step)), 'its length');
  const sizes: Value[] = shape.map((extent, i) => (i === axis ? chunk.length(step) : chunk.vector([extent])));
  const repeated = node.operands.slice(0, -1).map((operand) => chunk.steady(operand, 'what it repeats'));
  const [value] = chunk.b.copy(node, [...repeated, vectorOf(chunk.b, sizes)]);
  const timing = { step, delay: Math.max(-extra, 0), tail: Math.max(extra, 0) };
  return [{ kind: 'timed', ...plainAxis(axis), value, source: node.output, shape, ...timing }];
}
