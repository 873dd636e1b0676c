// Windows that slide along time: convolutions, pools and frames. Each keeps the positions that its next window needs.
import { range } from '../../base/arrays.ts';
import { limitsOf } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import type { AttrsOfOp } from '../../ir/op.ts';
import { numberIn, type Shape } from '../../ir/types.ts';
import { countTo, sizeOf, sliceAxis, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type WindowAttrs, type WindowAxis, windowAxes } from '../../ops/nn/window.ts';
import { dimIn, withConstant } from '../match.ts';
import type { Chunk } from './chunk.ts';
import { cannotStream, divideStep, type Flow, type Timed, Unstreamable } from './flow.ts';

interface Window {
  readonly span: number;
  readonly stride: number;
  readonly before?: number;
  readonly after?: number;
  readonly fill?: number;
  /** Whether a window may reach past the end of a sequence of some length, and so must find `fill` there. */
  readonly overhangs?: boolean;
}

/** The timing of a window's results. Their `value` is still what it is to slide over, with no padding. */
export function slide(chunk: Chunk, given: Timed, window: Window): Timed {
  const { span, stride, after = 0, overhangs = false } = window;
  const absorbs = given.lead && (!window.before || given.lead.fill === window.fill) && given.tail >= 0;
  const { count: lead = 0, fill = window.fill } = (absorbs && given.lead) || {};
  const ready = absorbs ? { ...given, lead: undefined } : overhangs ? chunk.settled(given) : chunk.plain(given);
  const x = overhangs ? chunk.ending.followedBy(ready, window.fill ?? 0) : ready;
  const before = (window.before ?? 0) + lead;
  const step = divideStep(x.step, stride);
  // The first result is the first whose window ends within the chunk.
  const delay = Math.max(0, Math.ceil((Math.max(span - stride, 0) + x.delay - before) / stride));
  const history = delay * stride + before - x.delay;
  const joined = chunk.withHistory(x, history, before > 0 ? fill : undefined);
  const spare = history - (span - 1);
  const tail = delay + 1 + Math.floor((x.tail - x.delay + before + after - span) / stride);
  return { ...x, value: spare > 0 ? sliceAxis(chunk.b, joined, x.axis, 0, -spare) : joined, step, delay, tail };
}

const steadyRest = (chunk: Chunk, node: Node<unknown>) =>
  node.inputs.slice(1).map((operand) => operand && chunk.steady(operand, 'one of its weights'));

/** The padding of every axis, with that of time as given. */
function padsWith(chunk: Chunk, axes: readonly WindowAxis[], time: number, own: readonly [number, number]): number[] {
  return (['before', 'after'] as const).flatMap((side, k) =>
    axes.map((axis, i) => (i === time ? own[k] : chunk.amount(axis[side], 'its padding'))),
  );
}

const geometryOf = (chunk: Chunk, axis: WindowAxis) => ({
  stride: axis.stride,
  span: chunk.amount(axis.span, 'its kernel'),
  before: chunk.amount(axis.before, 'its padding'),
  after: chunk.amount(axis.after, 'its padding'),
});

interface PoolAttrs extends WindowAttrs {
  readonly kernel_shape?: readonly number[];
  readonly ceil_mode?: boolean;
  readonly count_include_pad?: boolean;
}

/** Looks at a window over a sequence of any length, where "same" padding and `ceil_mode` may give other amounts. */
function overhangsEnd(chunk: Chunk, node: Node<PoolAttrs>, kernel: Shape, time: number, before: number): boolean {
  const { ending } = chunk;
  const { sizes } = ending;
  const axis = windowAxes(sizes.shapeOf(node.input(0)).slice(2), kernel, sizes.attrsOf(node))[time];
  ending.assume(axis.before, before);
  const isZeroPadded = node.op !== ops.AveragePool || node.attrs.count_include_pad;
  if (!isZeroPadded) ending.assume(axis.after, 0);
  const extraWindows = dim.sub(sizes.shapeOf(node.output)[time + 2], axis.output);
  if (node.op !== ops.MaxPool) ending.assume(extraWindows, 0);
  return axis.after !== 0 || extraWindows !== 0;
}

export function streamWindow(chunk: Chunk, node: Node<PoolAttrs>, x: Timed): Flow[] {
  const { attrs } = node;
  const time = x.axis - 2;
  const kernel = attrs.kernel_shape ?? node.input(1).shape.slice(2);
  const axes = windowAxes(x.shape.slice(2), kernel, attrs);
  const window = geometryOf(chunk, axes[time]);
  if (axes[time].output !== node.output.shape[x.axis])
    cannotStream('its last window may hang over the end of the sequence');
  if (node.op === ops.AveragePool && !attrs.count_include_pad && window.before + window.after > 0)
    cannotStream('it averages fewer positions at the ends of the sequence');
  const fill = node.op === ops.MaxPool ? Number(limitsOf(x.value.dtype)[0]) : 0;
  const slid = slide(chunk, x, { ...window, fill, overhangs: overhangsEnd(chunk, node, kernel, time, window.before) });
  const [value] = chunk.b.copy(node, [slid.value, ...steadyRest(chunk, node)], {
    pads: padsWith(chunk, axes, time, [0, 0]),
  });
  return [{ ...slid, value }, new Unstreamable('its indices count from the start of the sequence')];
}

/** Each result is a sum over the last few positions, so those are the history. */
export function streamTransposed(chunk: Chunk, node: Node<AttrsOfOp<typeof ops.ConvTranspose>>, given: Timed): Flow[] {
  const settled = chunk.settled(given);
  const time = settled.axis - 2;
  const axes = ops.transposedAxes(settled.shape.slice(2), node.input(1).shape.slice(2), node.attrs);
  const { span, stride, before, after } = geometryOf(chunk, axes[time]);
  const x = span - stride > after ? chunk.ending.followedBy(settled, 0) : settled;
  const history = Math.ceil(span / stride) - 1;
  const sides = padsWith(chunk, axes, time, [history * stride, span - stride]);
  const [value] = chunk.b.copy(node, [chunk.withHistory(x, history, 0), ...steadyRest(chunk, node)], {
    pads: sides.map((amount) => Math.max(amount, 0)),
    output_padding: sides.slice(axes.length).map((amount) => Math.max(-amount, 0)),
    output_shape: undefined,
  });
  const tail = x.tail * stride + span - stride - after;
  return [{ ...x, value, step: x.step * stride, delay: x.delay * stride + before, tail }];
}

export function streamSpectrum(chunk: Chunk, node: Node<unknown>, x: Timed): Flow[] {
  const [, step, window, length] = node.inputs;
  const span = chunk.amount(window?.shape[0] ?? numberIn(length?.tensor), 'the length of its frames');
  const slid = slide(chunk, x, { span, stride: chunk.amount(numberIn(step?.tensor), 'the step of its frames') });
  return [{ ...slid, value: chunk.b.copy(node, [slid.value, ...steadyRest(chunk, node)])[0] }];
}

/** Indices whose row `i` is `i * stride` and the offsets. */
interface Ramp {
  readonly stride: number;
  readonly offsets: readonly number[];
}

function constantRamp(indices: Tensor): Ramp | undefined {
  const all = indices.numbers();
  const width = indices.size / indices.dims[0];
  const stride = all[width] - all[0];
  const isRamp = all.every((index, i) => i < width || index === all[i - width] + stride);
  return isRamp && all.length > width ? { stride, offsets: [...all.slice(0, width)] } : undefined;
}

function rampOf(indices: Value): Ramp | undefined {
  if (indices.constant) return constantRamp(indices.constant);
  const counting = producerOf(indices, ops.Range);
  const [start, , stride] = counting?.operands.map(dimIn) ?? [];
  if (typeof start === 'number' && typeof stride === 'number') return { stride, offsets: [start] };
  const node = indices.producer;
  if ([ops.Reshape, ops.Unsqueeze, ops.Cast].some((op) => node?.op === op) && node) {
    const keepsRows = dim.product(indices.shape.slice(1)) === dim.product(node.input(0).shape.slice(1));
    return keepsRows && /^int(32|64)$/.test(node.input(0).dtype) ? rampOf(node.input(0)) : undefined;
  }
  const { x, constant } = (node?.op === ops.Add || node?.op === ops.Mul ? withConstant(node) : undefined) ?? {};
  const inner = x?.rank === indices.rank ? rampOf(x) : undefined;
  if (!constant || inner?.offsets.length !== 1 || (constant.rank === indices.rank && constant.dims[0] !== 1))
    return undefined;
  const numbers = [...constant.numbers()];
  const [offset] = inner.offsets;
  if (node?.op === ops.Add) return { stride: inner.stride, offsets: numbers.map((n) => n + offset) };
  return numbers.length === 1 ? { stride: inner.stride * numbers[0], offsets: [offset * numbers[0]] } : undefined;
}

/** A Gather that cuts frames, as `tf.signal.frame` and `Tensor.unfold` do. */
export function streamFrames(chunk: Chunk, node: Node<{ axis: number }>, x: Timed): Flow[] {
  const { b } = chunk;
  const indices = node.input(1);
  const ramp = indices.rank === 1 || indices.rank === 2 ? rampOf(indices) : undefined;
  if (!ramp || ramp.stride < 1 || ramp.offsets.some((offset) => offset < 0))
    cannotStream('it picks positions out of the whole sequence');
  const { stride, offsets } = ramp;
  const span = 1 + offsets.reduce((a, c) => Math.max(a, c));
  const slid = slide(chunk, x, { span, stride });
  const possible = dim.add(dim.floorDiv(dim.sub(x.shape[x.axis], span), stride), 1);
  const dropped = chunk.amount(dim.sub(possible, indices.shape[0]), 'the number of frames that it leaves out');
  const starts = b.op(ops.Mul, [countTo(b, chunk.length(slid.step), indices.rank - 1), stride]);
  const picks = b.op(ops.Add, [starts, Tensor.vector('int64', offsets)]);
  return [{ ...slid, value: b.copy(node, [slid.value, picks])[0], tail: slid.tail - dropped }];
}

/** Along time, a Resize may only repeat each position. */
export function streamResize(chunk: Chunk, node: Node<AttrsOfOp<typeof ops.Resize>>, given: Timed): Flow[] {
  const x = chunk.plain(given);
  const { mode, coordinate_transformation_mode: placing, nearest_mode: rounding } = node.attrs;
  const { shape } = node.output;
  const factor = dim.floorDiv(shape[x.axis], x.shape[x.axis]);
  const isCentred = placing.includes('half_pixel') && !placing.startsWith('tf_');
  const repeats =
    mode === 'nearest' && (isCentred ? rounding.startsWith('round') : placing === 'asymmetric' && rounding === 'floor');
  const isWhole = typeof factor === 'number' && factor >= 1 && dim.mul(x.shape[x.axis], factor) === shape[x.axis];
  if (!isWhole || placing.startsWith('tf_') || (factor > 1 && !repeats)) cannotStream('it interpolates along time');
  const [, , scales, sizes] = node.inputs;
  const resized = (axis: number) =>
    axis === x.axis ? chunk.b.op(ops.Mul, [sizeOf(chunk.b, x.value, axis), factor]) : chunk.vector([shape[axis]]);
  const [value] =
    scales && !sizes
      ? chunk.b.copy(node, [x.value, undefined, chunk.steady(scales, 'its scale')])
      : chunk.b.copy(node, [x.value, undefined, undefined, vectorOf(chunk.b, range(shape.length).map(resized))], {
          axes: undefined,
          keep_aspect_ratio_policy: 'stretch',
        });
  return [{ ...x, value, step: x.step * factor, delay: x.delay * factor, tail: x.tail * factor }];
}
