// Reading and writing at positions that come from data.

import { product, range } from '../../base/arrays.ts';
import { isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { forEachIndex, normalizeIndex, offsetOf, stridesOf } from '../../base/indexing.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext, type Op, refuse } from '../../ir/op.ts';
import { erased, formatShape, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastAxis } from '../build/axes.ts';
import { requireUpTo } from '../build/checks.ts';
import { checkedIndices, countTo, linearize, positionsAlong } from '../build/coordinates.ts';
import { reshape } from '../build/shapes.ts';
import { filled, sizeOf, sizesOf } from '../build/sizes.ts';
import { Add, Div, Max, Mod, Sub } from '../elementwise/arithmetic.ts';
import { lowerScatter } from './lower/scatter.ts';
import { Unsqueeze } from './reshape.ts';
import { Expand, Shape as ShapeOf } from './shape.ts';
import { Gather } from './slice.ts';

/** The shape of what indices pick along one axis. */
function elementsShape(x: TensorType, indices: TensorType, axis: number, context: InferContext): Shape | undefined {
  const data = x.shape;
  const picks = indices.shape;
  if (!data || !picks) return picks ?? context.freshShape(data?.length);
  context.agree(data.length, picks.length, 'the ranks of the data and the indices');
  for (const [i, extent] of picks.entries())
    if (i !== axis) context.requireAtMost(extent, data[i], `the indices are larger than the data on axis ${i}`);
  return picks;
}

/** The shape of what tuples of indices pick. */
function slicesShape({ shape: data }: TensorType, { shape }: TensorType, batch: number, context: InferContext) {
  if (!data || !shape) return undefined;
  const depth = shape.at(-1);
  if (depth === undefined || batch < 0 || batch >= shape.length || batch + Number(depth) > data.length)
    fail('ill-typed', `indices of shape ${formatShape(shape)} do not fit data of shape ${formatShape(data)}`);
  if (typeof depth !== 'number') return undefined;
  const outer = shape
    .slice(0, -1)
    .map((extent, i) => (i < batch ? context.agree(extent, data[i], 'the batch sizes') : extent));
  return [...outer, ...data.slice(batch + depth)];
}

function elementOffsets(x: Tensor, indices: Tensor, axis: number): Int32Array {
  const picks = indices.numbers();
  const strides = stridesOf(x.dims);
  const offsets = new Int32Array(indices.size);
  forEachIndex(indices.dims, (index, i) => {
    offsets[i] = offsetOf(index, strides) + (normalizeIndex(picks[i], x.dims[axis]) - index[axis]) * strides[axis];
  });
  return offsets;
}

function sliceOffsets(x: Tensor, indices: Tensor, batch: number): Int32Array {
  const picks = indices.numbers();
  const depth = indices.dims[indices.rank - 1];
  const tuples = product(indices.dims.slice(0, -1));
  const perBatch = product(indices.dims.slice(batch, -1));
  const run = product(x.dims.slice(batch + depth));
  const offsets = new Int32Array(tuples * run);
  for (let tuple = 0; tuple < tuples; tuple++) {
    let slice = Math.floor(tuple / perBatch);
    for (let i = 0; i < depth; i++)
      slice = slice * x.dims[batch + i] + normalizeIndex(picks[tuple * depth + i], x.dims[batch + i]);
    for (let i = 0; i < run; i++) offsets[tuple * run + i] = slice * run + i;
  }
  return offsets;
}

const elementCoordinates = (b: Builder, x: Value, indices: Value, axis: number): Value[] =>
  range(x.rank).map((i) => (i === axis ? checkedIndices(b, indices, sizeOf(b, x, i)) : positionsAlong(b, indices, i)));

export const GatherElements = defineOp({
  name: 'GatherElements',
  inputs: ['x', 'indices:int'],
  attrs: { axis: attr.axis(0) },
  moves: true,
  infer: ([x, indices], { axis }, context) => tensorType(x.dtype, elementsShape(x, indices, axis, context)),
  evaluate: ([x, indices], { axis }) => x.take(indices.dims, elementOffsets(x, indices, axis)),
  decompose: (b, [x, indices], { axis }) =>
    b.op(Gather, x.rank === 1 ? [x, indices] : linearize(b, x, elementCoordinates(b, x, indices, axis))),
});

export const GatherND = defineOp({
  name: 'GatherND',
  inputs: ['x', 'indices:int'],
  attrs: { batch_dims: attr.int(0) },
  moves: true,
  infer: ([x, indices], { batch_dims }, context) => tensorType(x.dtype, slicesShape(x, indices, batch_dims, context)),
  evaluate: ([x, indices], { batch_dims }, { dims }) => x.take(dims(), sliceOffsets(x, indices, batch_dims)),
  decompose(b, [x, indices], { batch_dims: batch }) {
    const last = indices.rank - 1;
    const depth = indices.shape[last];
    if (typeof depth !== 'number' || depth === 0) return refuse('its index tuples have no fixed, positive length');
    const columns = range(depth).map((i) => b.op(Gather, [indices, i], { axis: last }));
    if (batch === 0 && depth === 1) return b.op(Gather, [x, columns[0]]);
    const rows = range(batch).map((axis) => countTo(b, sizeOf(b, x, axis), last - 1 - axis));
    const picks = columns.map((column, i) => checkedIndices(b, column, sizeOf(b, x, batch + i)));
    return b.op(Gather, linearize(b, x, [...rows, ...picks]));
  },
});

const reduction = attr.oneOf('none', 'add', 'mul', 'max', 'min', 'mean');

type Reduction = NonNullable<typeof reduction.default>;

/** On bools, `logical` takes the place of arithmetic. */
const eitherOf =
  (arithmetic: typeof e.max, logical: typeof e.max) =>
  (a: e.Expr, b: e.Expr): e.Expr =>
    (a.dtype === 'bool' ? logical : arithmetic)(a, b);

const COMBINERS = {
  add: { float: (a: number, b: number) => a + b, int: (a: bigint, b: bigint) => a + b, lower: eitherOf(e.add, e.or) },
  mul: { float: (a: number, b: number) => a * b, int: (a: bigint, b: bigint) => a * b, lower: eitherOf(e.mul, e.and) },
  max: { float: Math.max, int: (a: bigint, b: bigint) => (a > b ? a : b), lower: eitherOf(e.max, e.or) },
  min: { float: Math.min, int: (a: bigint, b: bigint) => (a < b ? a : b), lower: eitherOf(e.min, e.and) },
};

const divideDown = (total: bigint, count: bigint): bigint => (total < 0n ? total - count + 1n : total) / count;

/** Updates apply in order, so without a reduction the last to a position wins. A mean counts the old value too. */
function scatter(x: Tensor, offsets: Int32Array, updates: Tensor, how: Reduction): Tensor {
  const combine = (old: Scalar, update: Scalar): Scalar => {
    if (how === 'none') return update;
    if (x.dtype === 'string') fail('ill-typed', `strings cannot be scattered with the reduction '${how}'`);
    const { float, int } = COMBINERS[how === 'mean' ? 'add' : how];
    return isFloat(x.dtype) ? float(Number(old), Number(update)) : int(BigInt(old), BigInt(update));
  };
  const values = Array.from(x.values());
  const given = updates.values();
  for (const [i, offset] of offsets.entries()) values[offset] = combine(values[offset], given[i]);
  if (how !== 'mean') return Tensor.of(x.dtype, x.dims, values);
  const counts = new Int32Array(x.size).fill(1);
  for (const offset of offsets) counts[offset]++;
  return Tensor.generate(x.dtype, x.dims, (i) =>
    isFloat(x.dtype) ? Number(values[i]) / counts[i] : divideDown(BigInt(values[i]), BigInt(counts[i])),
  );
}

function requireUpdates({ shape }: TensorType, expected: Shape | undefined, context: InferContext): void {
  if (!shape || !expected) return;
  const what = `the updates' shape ${formatShape(shape)} and the expected ${formatShape(expected)}`;
  context.agree(shape.length, expected.length, `the ranks of ${what}`);
  for (const [axis, extent] of shape.entries()) context.agree(extent, expected[axis], what);
}

export const ScatterND: Op<{ readonly reduction: Reduction }, { readonly reduction?: Reduction }> = defineOp({
  name: 'ScatterND',
  inputs: ['x', 'indices:int', 'updates'],
  attrs: { reduction },
  // The slices that are written lie on the last axes, of the updates as of the result.
  mapAxis(query, [, indices]) {
    const depth = indices.shape?.at(-1);
    const axis = broadcastAxis(query);
    return query.operand !== 1 && typeof depth === 'number' && axis >= depth ? axis : undefined;
  },
  infer([x, indices, updates], _, context) {
    requireUpdates(updates, slicesShape(x, indices, 0, context), context);
    return erased(x);
  },
  evaluate: ([x, indices, updates], attrs) => scatter(x, sliceOffsets(x, indices, 0), updates, attrs.reduction),
  decompose(b, [x, indices, updates], attrs) {
    if (attrs.reduction !== 'mean' || !isFloat(x.dtype)) return refuse('it has no simpler form');
    const ones = (like: Value) => filled(b, x.dtype, b.op(ShapeOf, [like]), 1);
    const total = (old: Value, added: Value) => b.op(ScatterND, [old, indices, added], { reduction: 'add' });
    return b.op(Div, [total(x, updates), total(ones(x), ones(updates))]);
  },
  cannotLower: ([, { shape }], { reduction }) =>
    reduction === 'mean'
      ? 'a mean cannot be scattered'
      : typeof shape?.at(-1) === 'number'
        ? undefined
        : 'its index tuples have no fixed length',
  lower: (operands, { reduction: how }, context) =>
    lowerScatter(operands, how === 'none' || how === 'mean' ? undefined : COMBINERS[how].lower, context),
});

export const ScatterElements = defineOp({
  name: 'ScatterElements',
  inputs: ['x', 'indices:int', 'updates'],
  attrs: { axis: attr.axis(0), reduction },
  infer([x, indices, updates], { axis }, context) {
    requireUpdates(updates, indices.shape && elementsShape(x, indices, axis, context), context);
    return erased(x);
  },
  evaluate: ([x, indices, updates], attrs) =>
    scatter(x, elementOffsets(x, indices, attrs.axis), updates, attrs.reduction),
  decompose(b, [x, indices, updates], attrs) {
    const [flat, offsets] = linearize(b, x, elementCoordinates(b, x, indices, attrs.axis));
    const tuples = b.op(Unsqueeze, [offsets, [x.rank]]);
    return reshape(b, b.op(ScatterND, [flat, tuples, updates], { reduction: attrs.reduction }), sizesOf(b, x));
  },
});

/** Writes a run of steps into a cache, starting for each item of the batch at its write index. */
export const TensorScatter = defineOp({
  name: 'TensorScatter',
  inputs: ['cache', 'update', 'write_indices:int64?'],
  attrs: { axis: attr.axis(-2), mode: attr.oneOf('linear', 'circular') },
  infer([cache, update], { axis }, context) {
    if (axis === 0) fail('ill-typed', 'a cache cannot be written along its batch axis');
    if (cache.shape && update.shape) {
      requireUpdates(update, cache.shape.with(axis, update.shape[axis]), context);
      context.requireAtMost(update.shape[axis], cache.shape[axis], 'the update is longer than the cache');
    }
    return erased(cache);
  },
  check(b, [cache, update, starts], { axis, mode }) {
    if (!starts) return;
    const room =
      mode === 'linear'
        ? b.op(Sub, [sizeOf(b, cache, axis), sizeOf(b, update, axis)])
        : b.scalar('int64', limitsOf('int64')[1]);
    requireUpTo(b, starts, room, 'an update does not lie within the cache');
  },
  decompose(b, [cache, update, starts], { axis, mode }) {
    const steps = positionsAlong(b, update, axis);
    const shifted = starts ? b.op(Add, [b.op(Unsqueeze, [starts, range(update.rank - 1, 1)]), steps]) : steps;
    // onnxruntime refuses a divisor of 0 even where there is nothing to divide.
    const positions = mode === 'circular' ? b.op(Mod, [shifted, b.op(Max, [sizeOf(b, cache, axis), 1])]) : shifted;
    return b.op(ScatterElements, [cache, b.op(Expand, [positions, b.op(ShapeOf, [update])]), update], { axis });
  },
});
