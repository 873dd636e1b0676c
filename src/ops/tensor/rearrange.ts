// Operators that move elements in a fixed pattern.

import { invertPermutation, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { erased, formatShape, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import { requireLengths } from '../build/checks.ts';
import { checkedIndices, countTo, linearize } from '../build/coordinates.ts';
import { reshape, transpose } from '../build/shapes.ts';
import { sizeOf, sizesOf, vectorOf } from '../build/sizes.ts';
import { Div, Mul, Sub } from '../elementwise/arithmetic.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { Pad } from './pad.ts';
import { Unsqueeze } from './reshape.ts';
import { shapeFrom } from './shape.ts';
import { Gather } from './slice.ts';

/** Reverses the first `lengths[i]` steps of each sequence, and leaves the rest. */
export const ReverseSequence = defineOp({
  name: 'ReverseSequence',
  inputs: ['x', 'sequence_lens:int64'],
  attrs: { batch_axis: attr.int(1), time_axis: attr.int(0) },
  infer([x, lengths], { batch_axis, time_axis }, context) {
    if (batch_axis + time_axis !== 1 || batch_axis * time_axis !== 0 || (x.shape?.length ?? 2) < 2)
      fail('ill-typed', 'the batch and time axes of a ReverseSequence must be the first two');
    if (lengths.shape) context.agree(lengths.shape.length, 1, 'the rank of the lengths and 1');
    if (x.shape && lengths.shape)
      context.agree(x.shape[batch_axis], lengths.shape[0], 'the batch size and the number of lengths');
    return erased(x);
  },
  check: (b, [x, lengths], { time_axis }) => requireLengths(b, lengths, sizeOf(b, x, time_axis)),
  decompose(b, [x, given], { batch_axis, time_axis }) {
    const sizes = sizesOf(b, x, [0, 1]);
    const positions = sizes.map((size, axis) => countTo(b, size, 1 - axis));
    const time = positions[time_axis];
    const lengths = batch_axis === 0 ? b.op(Unsqueeze, [given, [1]]) : given;
    const source = b.op(Where, [b.op(Less, [time, lengths]), b.op(Sub, [b.op(Sub, [lengths, 1]), time]), time]);
    return b.op(Gather, linearize(b, x, positions.with(time_axis, checkedIndices(b, source, sizes[time_axis]))));
  },
});

const BLOCK_ATTRS = { blocksize: attr.int(), mode: attr.oneOf('DCR', 'CRD') };

/** From the depth's split, [N, block, block, C, H, W] or [N, C, block, block, H, W], to [N, C, H, block, W, block]. */
const TO_SPACE = { DCR: [0, 3, 4, 1, 5, 2], CRD: [0, 1, 4, 2, 5, 3] };

function imageShape({ shape }: TensorType, blocksize: number, context: InferContext): Shape {
  if (blocksize < 1) fail('ill-typed', 'the size of a block must be positive');
  if (shape && shape.length !== 4) fail('ill-typed', `expected an image of rank 4, and got ${formatShape(shape)}`);
  return shape ?? range(4).map(() => context.fresh());
}

function divideEvenly(extent: dim.Dim, divisor: number, context: InferContext): dim.Dim {
  const quotient = dim.floorDiv(extent, divisor);
  context.agree(extent, dim.mul(quotient, divisor), `a size and its whole blocks of ${divisor}`);
  return quotient;
}

export const DepthToSpace = defineOp({
  name: 'DepthToSpace',
  inputs: ['x'],
  attrs: BLOCK_ATTRS,
  infer([x], { blocksize: block }, context) {
    const [n, c, h, w] = imageShape(x, block, context);
    return tensorType(x.dtype, [n, divideEvenly(c, block * block, context), dim.mul(h, block), dim.mul(w, block)]);
  },
  decompose(b, [x], { blocksize: block, mode }) {
    const [n, depth, h, w] = sizesOf(b, x, range(4));
    const c = b.op(Div, [depth, block * block]);
    const split = reshape(b, x, [n, ...(mode === 'DCR' ? [block, block, c] : [c, block, block]), h, w]);
    return reshape(b, transpose(b, split, TO_SPACE[mode]), [n, c, b.op(Mul, [h, block]), b.op(Mul, [w, block])]);
  },
});

export const SpaceToDepth = defineOp({
  name: 'SpaceToDepth',
  inputs: ['x'],
  attrs: BLOCK_ATTRS,
  infer([x], { blocksize: block }, context) {
    const [n, c, ...plane] = imageShape(x, block, context);
    return tensorType(x.dtype, [n, dim.mul(c, block * block), ...plane.map((e) => divideEvenly(e, block, context))]);
  },
  decompose(b, [x], { blocksize: block, mode }) {
    const [n, c, ...plane] = sizesOf(b, x, range(4));
    const [h, w] = plane.map((size) => b.op(Div, [size, block]));
    const moved = transpose(b, reshape(b, x, [n, c, h, block, w, block]), invertPermutation(TO_SPACE[mode]));
    return reshape(b, moved, [n, b.op(Mul, [c, block * block]), h, w]);
  },
});

/** Where the difference is odd, the end is cropped or padded by one more than the start. */
export const CenterCropPad = defineOp({
  name: 'CenterCropPad',
  inputs: ['x', 'shape:int64'],
  attrs: { axes: attr.optional(attr.ints()) },
  normalize: ([{ shape }], { axes }) => ({ axes: shape && axes ? normalizeAxes(axes, shape.length) : axes }),
  infer([{ dtype, shape }, target], attrs, context) {
    if (!shape) return tensorType(dtype, undefined);
    const { axes = range(shape.length) } = attrs;
    const sizes = shapeFrom(target, context) ?? axes.map(() => context.fresh());
    context.agree(sizes.length, axes.length, 'the numbers of sizes and of axes');
    return tensorType(
      dtype,
      shape.map((extent, axis) => sizes[axes.indexOf(axis)] ?? extent),
    );
  },
  decompose(b, [x, target], { axes = range(x.rank) }) {
    const growth = b.op(Sub, [target, vectorOf(b, sizesOf(b, x, axes))]);
    const before = b.op(Div, [growth, 2]);
    return b.op(Pad, [x, vectorOf(b, [before, b.op(Sub, [growth, before])]), undefined, axes]);
  },
});
