// The nodes that move positions along time, or whose operands spell out its length.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { numbersIn } from '../../../ir/types.ts';
import { arithmetic, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { dimIn, takenOf } from '../../match.ts';
import { LONG, reshapedAxis } from '../axes.ts';
import type { Chunk } from '../chunk.ts';
import { type Built, cannotStream, divideStep, END, type Flow, type Latest, type Timed } from '../flow.ts';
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

/** The last positions so far. Past the end they stay as they are, where the stream goes on. */
function lastOf(chunk: Chunk, given: Timed, count: number): Latest {
  const { b, ending } = chunk;
  const { add, min, max } = arithmetic(b);
  const x = chunk.settled(given);
  ending.awaitLast(x);
  const beforeEnd = (joined: Value, history: number) => {
    const end = min(max(ending.positionIn(x), 0), sizeOf(b, x.value, x.axis));
    return b.op(ops.Gather, [joined, max(add(end, b.ints(range(count, history - count))), 0)], { axis: x.axis });
  };
  const held = () => {
    const state = chunk.addState(x.value.dtype, x.shape.with(x.axis, count), undefined, 'the last positions');
    state.next = beforeEnd(b.op(ops.Concat, [state.param, x.value], { axis: x.axis }), count);
    return state.next;
  };
  const passing = () => {
    const history = Math.max(count - x.step, 0);
    const joined = chunk.withHistory(x, history);
    return ending.mayFallWithin(x) ? beforeEnd(joined, history) : b.op(ops.Slice, [joined, [-count], [END], [x.axis]]);
  };
  const reads = [{ sequence: x, least: Math.min(count, x.step) }];
  return {
    kind: 'latest',
    value: ending.holds ? held() : passing(),
    skip: Math.ceil((x.delay + count) / x.step) - 1,
    reads,
  };
}

/** The first position. Where the first step has it, it is the same for every chunk. */
function firstOf(chunk: Chunk, given: Timed): Value {
  const x = chunk.plain(given);
  if (x.delay >= x.step) cannotStream('it takes the first position of a sequence that starts late');
  const state = chunk.addState(x.value.dtype, x.shape.with(x.axis, 1), undefined, 'the first position');
  state.next = chunk.atFirst(chunk.b.op(ops.Gather, [x.value, [x.delay]], { axis: x.axis }), state);
  return state.next;
}

export function cropped(chunk: Chunk, given: Timed, front: number, back: number): Timed {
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
  if (start === 0 && length === 1) {
    chunk.ending.assume(takenAtAnyLength(chunk, node, x.axis)?.start, 0);
    return { kind: 'steady', value: firstOf(chunk, x) };
  }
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
  const isLast = index === -1 || index === dim.sub(x.shape[x.axis], 1);
  if (!isLast && index !== 0) return streamFrames(chunk, node, x);
  const taken: Built = isLast ? lastOf(chunk, x, 1) : { kind: 'steady', value: firstOf(chunk, x) };
  return [indices.rank === 0 ? { ...taken, value: chunk.b.op(ops.Squeeze, [taken.value, [x.axis]]) } : taken];
}

export function streamExpand(chunk: Chunk, node: Node<unknown>, given: Timed): Flow[] {
  const x = chunk.plain(given);
  const { shape } = node.output;
  const axis = x.axis + shape.length - x.shape.length;
  return [{ ...x, axis, value: chunk.b.op(ops.Expand, [x.value, chunk.vector(shape.with(axis, 1))]) }];
}
