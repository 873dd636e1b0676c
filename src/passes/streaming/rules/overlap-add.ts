// Windows that are summed where they overlap. Each result is a sum over the last few of them, so those are the history.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Node } from '../../../ir/graph.ts';
import type { AttrsOfOp } from '../../../ir/op.ts';
import { numbersIn } from '../../../ir/types.ts';
import {
  arithmetic,
  broadcastAlong,
  countTo,
  reshape,
  sizeOf,
  sliceAxis,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type WindowAxis, windowAxes } from '../../../ops/nn/window.ts';
import { anyIndex, elementAt, rampOf } from '../../elements.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Timed } from '../flow.ts';
import { geometryOf, padsWith, steadyRest } from './windows.ts';

/** The timing of the sums, whose `value` is still the windows, and the positions to cut from each end of what those give. */
function overlapped(chunk: Chunk, given: Timed, axis: WindowAxis): { sums: Timed; excess: [number, number] } {
  const { span, stride, before, after } = geometryOf(chunk, axis);
  const settled = chunk.settled(given);
  const x = span - stride > after || after < 0 ? chunk.ending.followedBy(settled, 0) : settled;
  const history = Math.ceil(span / stride) - 1;
  const timing = {
    step: x.step * stride,
    delay: x.delay * stride + before,
    tail: x.tail * stride + span - stride - after,
  };
  return {
    sums: { ...x, ...timing, value: chunk.withHistory(x, history, 0) },
    excess: [history * stride, span - stride],
  };
}

export function streamTransposed(chunk: Chunk, node: Node<AttrsOfOp<typeof ops.ConvTranspose>>, x: Timed): Flow[] {
  const time = x.axis - 2;
  const axes = ops.transposedAxes(x.shape.slice(2), node.input(1).shape.slice(2), node.attrs);
  const { sums, excess } = overlapped(chunk, x, axes[time]);
  const sides = padsWith(chunk, axes, time, excess);
  const [value] = chunk.b.copy(node, [sums.value, ...steadyRest(chunk, node)], {
    pads: sides.map((amount) => Math.max(amount, 0)),
    output_padding: sides.slice(axes.length).map((amount) => Math.max(-amount, 0)),
    output_shape: undefined,
  });
  return [{ ...sums, value }];
}

/** A Col2Im whose blocks lie in one row, as `torch.nn.functional.fold` has them for a signal. */
export function streamFolded(chunk: Chunk, node: Node<AttrsOfOp<typeof ops.Col2Im>>, x: Timed): Flow[] {
  const { b } = chunk;
  const image = node.output.shape.slice(2);
  const block = numbersIn(node.input(2).tensor) ?? cannotStream('the size of its blocks is not fixed');
  const axes = windowAxes(image, block, node.attrs);
  const time = axes.findIndex(({ output }) => output !== 1);
  if (time < 0 || axes[time].output !== x.shape[x.axis]) cannotStream('it lays the sequence out on several axes');
  const { span, stride, before } = geometryOf(chunk, axes[time]);
  const covered = dim.add(dim.mul(dim.sub(x.shape[x.axis], 1), stride), span);
  const after = dim.sub(dim.sub(covered, before), image[time]);
  const { sums, excess } = overlapped(chunk, x, { ...axes[time], after });

  const { add, mul } = arithmetic(b);
  const length = mul(sizeOf(b, x.value, x.axis), stride);
  // A longer image than the blocks cover has zeros there, and takes no more blocks.
  const uncut = add(length, excess[0] + Math.max(excess[1], 0));
  const sizes = vectorOf(
    b,
    image.map((extent, i) => (i === time ? uncut : chunk.vector([extent]))),
  );
  const [whole] = b.copy(node, [sums.value, sizes, block], { pads: padsWith(chunk, axes, time, [0, 0]) });
  return [{ ...sums, axis: time + 2, value: sliceAxis(b, whole, time + 2, excess[0], add(length, excess[0])) }];
}

const SCATTERS = 'it writes to positions that do not advance with the sequence';

/** A ScatterND or a ScatterElements that adds along time, as `index_add` and `torch.istft` do. */
export function streamScatter(chunk: Chunk, node: Node<{ reduction: string; axis?: number }>): Flow[] | undefined {
  const { b } = chunk;
  const [data, indices, updates] = node.operands;
  const { axis = 0, reduction } = node.attrs;
  const isByRow = node.op === ops.ScatterND;
  const flow = chunk.flows.get(updates);
  if (reduction !== 'add' || flow?.kind !== 'timed' || flow.axis !== axis) return undefined;
  if (isByRow && (indices.rank !== 2 || indices.shape[1] !== 1)) cannotStream(SCATTERS);
  if (indices.shape[axis] !== updates.shape[axis]) cannotStream(SCATTERS);
  const x = chunk.ending.followedBy(chunk.settled(chunk.sequence(updates)), 0);
  const index = anyIndex(indices.shape);
  const steps = dim.ceilDiv(updates.shape[axis], x.step);
  const ramp = rampOf(steps, x.step, (step, k) =>
    elementAt(indices, index.with(axis, dim.add(dim.mul(step, x.step), k))),
  );
  const base = chunk.plain(chunk.sequence(data));
  if (!ramp || ramp.offsets.some((offset) => offset < 0) || base.axis !== axis || base.step !== ramp.stride)
    cannotStream(SCATTERS);

  // Where each update of a step of the stream lands, counted from that step's first position of the sequence.
  const places = range(x.step, -x.delay).map((position) => {
    const step = Math.floor(position / x.step);
    return step * ramp.stride + ramp.offsets[position - step * x.step];
  });
  const target = chunk.delayed(base, -places.reduce((least, place) => Math.min(least, place)) - base.delay);
  const landings = places.map((place) => place + target.delay);
  const history = Math.floor(landings.reduce((most, place) => Math.max(most, place)) / ramp.stride);
  const margin = history * ramp.stride;

  const { add, mul } = arithmetic(b);
  const terms = chunk.withHistory(x, history * x.step, 0);
  const starts = mul(countTo(b, add(chunk.length(1), history), 1), ramp.stride);
  const picks = reshape(b, add(starts, b.ints(landings)), [sizeOf(b, terms, axis)]);
  const spread = isByRow
    ? withTrailingAxes(b, picks, 1)
    : b.op(ops.Expand, [broadcastAlong(b, picks, axis, terms), b.op(ops.Shape, [terms])]);
  const [sums] = b.copy(node, [b.op(ops.Pad, [target.value, [margin, margin], undefined, [axis]]), spread, terms]);
  return [{ ...target, value: margin > 0 ? sliceAxis(b, sums, axis, margin, -margin) : sums }];
}
