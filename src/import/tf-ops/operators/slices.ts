// Operators that cut, join, pad and reorder tensors.
import { invertPermutation, range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { dimsIn } from '../../../ir/types.ts';
import { concat, countTo, int64, larger, reshape, sizeIn, sizeOf, stack, transpose } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { requireNumber, requireNumbers } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';
import { batchToSpace, padsFromPairs, spaceToBatch } from '../space-to-batch.ts';
import { reverse, type SliceMasks, sliceBySize, stridedSlice, withPart } from '../strided-slice.ts';

const axisIn = (axis: Value): number => requireNumber(axis, 'the axis');

/** A count of results is the file's claim alone, and each costs memory. */
export function resultCount({ attrs }: Call, name: string): number {
  const count = attrs.int(name);
  return count >= 0 && count <= 2 ** 16 ? count : fail('limit', `${name}=${count} is too many results, or too few`);
}

/** One size may be -1, for what the others leave. */
function splitSizes(b: Builder, x: Value, given: Value, axis: number): Value {
  const sizes = int64(b, given);
  if (dimsIn(sizes.tensor)?.every((size) => dim.provedAtMost(0, size))) return sizes;
  const rest = b.op(ops.Sub, [sizeOf(b, x, axis), b.op(ops.Add, [b.op(ops.ReduceSum, [sizes]), 1])]);
  return b.op(ops.Where, [b.op(ops.Less, [sizes, 0]), rest, sizes]);
}

/** Pad's `reflect` does not repeat the edge, and this does: each axis is gathered by folded positions. */
function padSymmetric(b: Builder, x: Value, pads: Value): Value {
  return range(x.rank).reduce((padded, axis) => {
    const before = sizeIn(b, pads, axis);
    const after = sizeIn(b, pads, axis + x.rank);
    if (before === 0 && after === 0) return padded;
    const size = sizeOf(b, x, axis);
    const at = b.op(ops.Range, [b.op(ops.Sub, [0, before]), b.op(ops.Add, [size, after]), 1]);
    const folded = b.op(ops.Max, [at, b.op(ops.Sub, [-1, at])]);
    const back = b.op(ops.Sub, [b.op(ops.Sub, [b.op(ops.Mul, [size, 2]), 1]), at]);
    return b.op(ops.Gather, [padded, b.op(ops.Min, [folded, back])], { axis });
  }, x);
}

export function mirrorPad(b: Builder, x: Value, pairs: Value, attrs: Attributes): Value {
  const pads = padsFromPairs(b, pairs);
  if (attrs.choice('mode', { REFLECT: true, SYMMETRIC: false })) return b.op(ops.Pad, [x, pads], { mode: 'reflect' });
  const oneDeep = pads.constant?.numbers().every((amount) => amount <= 1);
  return oneDeep ? b.op(ops.Pad, [x, pads], { mode: 'edge' }) : padSymmetric(b, x, pads);
}

const pad: Converter = ({ b, inputs: [x, pairs, value] }) => b.op(ops.Pad, [x, padsFromPairs(b, pairs), value]);

const masksOf = ({ attrs }: Call): SliceMasks => ({
  begin: attrs.int('begin_mask', 0),
  end: attrs.int('end_mask', 0),
  ellipsis: attrs.int('ellipsis_mask', 0),
  newAxis: attrs.int('new_axis_mask', 0),
  shrink: attrs.int('shrink_axis_mask', 0),
});

export const SLICES: Converters = {
  Concat: ({ b, inputs: [axis, ...parts] }) => concat(b, parts, axisIn(axis)),
  ConcatV2: ({ b, inputs }) => concat(b, inputs.slice(0, -1), axisIn(inputs[inputs.length - 1])),
  Pack: ({ b, inputs, attrs }) => stack(b, inputs, attrs.int('axis', 0)),
  Unpack(call) {
    const { b, inputs, attrs } = call;
    const axis = attrs.int('axis', 0);
    return range(resultCount(call, 'num')).map((i) => b.op(ops.Gather, [inputs[0], i], { axis }));
  },
  Split(call) {
    const [axis, x] = call.inputs;
    const count = resultCount(call, 'num_split');
    return count === 1 ? x : call.b.ops(ops.Split, [x], { axis: axisIn(axis), num_outputs: count });
  },
  SplitV(call) {
    const { b } = call;
    const [x, sizes, along] = call.inputs;
    const axis = axisIn(along);
    const count = resultCount(call, 'num_split');
    return count === 1 ? x : b.ops(ops.Split, [x, splitSizes(b, x, sizes, axis)], { axis, num_outputs: count });
  },
  Slice: ({ b, inputs: [x, begin, sizes] }) => sliceBySize(b, x, begin, sizes),
  StridedSlice: (call) => stridedSlice(call.b, call.inputs, masksOf(call)),
  TensorStridedSliceUpdate(call) {
    const { b } = call;
    const [x, ...bounds] = call.inputs;
    return withPart(b, x, (whole) => stridedSlice(b, [whole, ...bounds], masksOf(call)), bounds[3]);
  },
  Reverse: ({ b, inputs: [x, flags] }) =>
    reverse(
      b,
      x,
      requireNumbers(flags, 'the axes').flatMap((flag, axis) => (flag ? axis : [])),
    ),
  ReverseV2: ({ b, inputs: [x, axes] }) => reverse(b, x, requireNumbers(axes, 'the axes')),
  ReverseSequence({ b, inputs: [x, lengths], attrs }) {
    const batch = attrs.int('batch_dim', 0);
    const time = attrs.int('seq_dim');
    if (batch + time === 1)
      return b.op(ops.ReverseSequence, [x, int64(b, lengths)], { batch_axis: batch, time_axis: time });
    const order = [time, batch, ...range(x.rank).filter((axis) => axis !== time && axis !== batch)];
    const reversed = b.op(ops.ReverseSequence, [transpose(b, x, order), int64(b, lengths)]);
    return transpose(b, reversed, invertPermutation(order));
  },
  Roll({ b, inputs: [x, shifts, axes] }) {
    const amounts = reshape(b, shifts, [-1]);
    return requireNumbers(axes, 'the axes').reduce((rolled, axis, i) => {
      const size = sizeOf(b, x, axis);
      const from = b.op(ops.Mod, [b.op(ops.Sub, [countTo(b, size), sizeIn(b, amounts, i)]), larger(b, size, 1)]);
      return b.op(ops.Gather, [rolled, from], { axis });
    }, x);
  },
  Pad: pad,
  PadV2: pad,
  MirrorPad: ({ b, inputs: [x, pairs], attrs }) => mirrorPad(b, x, pairs, attrs),
  SpaceToBatchND: ({ b, inputs: [x, block, pairs] }) => spaceToBatch(b, x, requireNumbers(block, 'the block'), pairs),
  SpaceToBatch: ({ b, inputs: [x, pairs], attrs }) => spaceToBatch(b, x, repeat(attrs.int('block_size'), 2), pairs),
  BatchToSpace: ({ b, inputs: [x, pairs], attrs, legacyState }) =>
    batchToSpace(b, x, repeat(attrs.int('block_size'), 2), pairs, legacyState),
  BatchToSpaceND: ({ b, inputs: [x, block, pairs], legacyState }) =>
    batchToSpace(b, x, requireNumbers(block, 'the block'), pairs, legacyState),
};
