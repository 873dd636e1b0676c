// Windows that slide along time: convolutions, pools and frames. Each keeps the positions that its next window needs.

import { range } from '../../../base/arrays.ts';
import { limitsOf } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import type { Node } from '../../../ir/graph.ts';
import type { AttrsOfOp } from '../../../ir/op.ts';
import { numberIn, type Shape } from '../../../ir/types.ts';
import { countTo, filled, sizeOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type WindowAttrs, type WindowAxis, windowAxes } from '../../../ops/nn/window.ts';
import { QuantizedConv } from '../../../ops/quantized/index.ts';
import { elementAt, rampOf } from '../../elements.ts';
import type { Chunk, Window } from '../chunk.ts';
import { cannotStream, type Flow, type Timed, Unstreamable } from '../flow.ts';

interface PaddedWindow extends Window {
  readonly fill?: number;
  readonly after?: number;
  /** Whether a window may reach past the end of a sequence of some length, and so must find `fill` there. */
  readonly overhangs?: boolean;
}

/** The timing of a window's results. Their `value` is still what it is to slide over, with no padding. */
export function slide(chunk: Chunk, given: Timed, window: PaddedWindow): Timed {
  const { before = 0, after = 0, overhangs = false } = window;
  const absorbs = given.lead && (before === 0 || given.lead.fill === window.fill) && (given.tail >= 0 || !overhangs);
  const { count: lead = 0, fill = window.fill } = (absorbs && given.lead) || {};
  const ready = absorbs ? { ...given, lead: undefined } : overhangs ? chunk.settled(given) : chunk.plain(given);
  const x = overhangs ? chunk.ending.followedBy(ready, window.fill ?? 0) : ready;
  return chunk.windowed({ ...x, tail: x.tail + after }, { ...window, before: before + lead, fill });
}

export const steadyRest = (chunk: Chunk, node: Node<unknown>) =>
  node.inputs.slice(1).map((operand) => operand && chunk.steady(operand, 'one of its weights'));

/** The padding of every axis, with that of time as given. */
export function padsWith(
  chunk: Chunk,
  axes: readonly WindowAxis[],
  time: number,
  own: readonly [number, number],
): number[] {
  return (['before', 'after'] as const).flatMap((side, k) =>
    axes.map((axis, i) => (i === time ? own[k] : chunk.amount(axis[side], 'its padding'))),
  );
}

export const geometryOf = (chunk: Chunk, axis: WindowAxis) => ({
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
  const extraWindows = dim.sub(sizes.shapeOf(node.output)[time + 2], axis.output);
  if (node.op !== ops.MaxPool) ending.assume(extraWindows, 0, 'end');
  return axis.after !== 0 || extraWindows !== 0;
}

/** What a window finds in its padding. */
function paddingOf(chunk: Chunk, node: Node<unknown>): number {
  if (node.op === ops.MaxPool) return Number(limitsOf(node.input(0).dtype)[0]);
  if (node.is(QuantizedConv)) return node.attrs.a_zero;
  const zero = node.op === ops.ConvInteger || node.op === ops.QLinearConv ? node.inputs[2] : undefined;
  return zero ? (chunk.fillOf(zero) ?? cannotStream('its zero point is not one fixed number')) : 0;
}

export function streamWindow(chunk: Chunk, node: Node<PoolAttrs>, given: Timed): Flow[] {
  const { b } = chunk;
  const { attrs } = node;
  const time = given.axis - 2;
  const kernel = attrs.kernel_shape ?? node.input(node.op === ops.QLinearConv ? 3 : 1).shape.slice(2);
  const axes = windowAxes(given.shape.slice(2), kernel, attrs);
  const geometry = geometryOf(chunk, axes[time]);
  if (axes[time].output !== node.output.shape[given.axis])
    cannotStream('its last window may hang over the end of the sequence');
  const overhangs = overhangsEnd(chunk, node, kernel, time, geometry.before);
  const window = {
    ...geometry,
    overhangs,
    fill: overhangs || geometry.before > 0 ? paddingOf(chunk, node) : undefined,
  };
  const pads = padsWith(chunk, axes, time, [0, 0]);
  const over = (x: Timed): Timed => {
    const slid = slide(chunk, x, window);
    return { ...slid, value: b.copy(node, [slid.value, ...steadyRest(chunk, node)], { pads })[0] };
  };
  if (node.op !== ops.AveragePool || attrs.count_include_pad || window.fill === undefined)
    return [over(given), new Unstreamable('its indices count from the start of the sequence')];

  // The padding is not to count, and the average of ones is the share of each window that does.
  const x = chunk.plain(given);
  const ones = filled(b, x.value.dtype, b.op(ops.Shape, [x.value]), 1);
  const padded = over(x);
  return [{ ...padded, value: b.op(ops.Div, [padded.value, over({ ...x, value: ones }).value]) }];
}

export function streamSpectrum(chunk: Chunk, node: Node<unknown>, x: Timed): Flow[] {
  const [, step, window, length] = node.inputs;
  const span = chunk.amount(window?.shape[0] ?? numberIn(length?.tensor), 'the length of its frames');
  const slid = slide(chunk, x, { span, stride: chunk.amount(numberIn(step?.tensor), 'the step of its frames') });
  return [{ ...slid, value: chunk.b.copy(node, [slid.value, ...steadyRest(chunk, node)])[0] }];
}

/** A Gather that cuts frames, as `tf.signal.frame` and `Tensor.unfold` do. */
export function streamFrames(chunk: Chunk, node: Node<{ axis: number }>, x: Timed): Flow[] {
  const { b } = chunk;
  const indices = node.input(1);
  const [frames, width = 1] = indices.shape;
  const isFramed = (indices.rank === 1 || indices.rank === 2) && typeof width === 'number';
  const ramp = isFramed && rampOf(frames, width, (frame, k) => elementAt(indices, [frame, k].slice(0, indices.rank)));
  if (!ramp || ramp.stride < 1 || ramp.offsets.some((offset) => offset < 0))
    cannotStream('it picks positions out of the whole sequence');
  const { stride, offsets } = ramp;
  const span = 1 + offsets.reduce((a, c) => Math.max(a, c));
  const slid = slide(chunk, x, { span, stride });
  const possible = dim.add(dim.floorDiv(dim.sub(x.shape[x.axis], span), stride), 1);
  const dropped = chunk.amount(dim.sub(possible, frames), 'the number of frames that it leaves out');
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
