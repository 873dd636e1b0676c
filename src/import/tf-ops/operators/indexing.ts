// Operators that read or write by indices that are data.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  countTo,
  filled,
  int64,
  productOf,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { requireNumber, requireNumbers } from '../../common/values.ts';
import type { Converter, Converters } from '../converter.ts';
import { assertAll } from './assertions.ts';
import { isNatural } from './signs.ts';
import { resultCount } from './slices.ts';

type Combination = 'none' | 'add' | 'mul' | 'max' | 'min';

/** The first `batch` axes of `x` and of `picks` correspond. */
export function gather(b: Builder, x: Value, picks: Value, along: number, batchDims = 0): Value {
  const batch = batchDims < 0 ? batchDims + picks.rank : batchDims;
  const usable = picks.dtype === 'int32' ? picks : int64(b, picks);
  if (batch === 0) return b.op(ops.Gather, [x, usable], { axis: along });
  const axis = normalizeAxis(along, x.rank);
  if (axis < batch) fail('ill-typed', `the axis ${axis} is one of the ${batch} batch axes`);
  const between = axis - batch;
  const picked = picks.rank - batch;
  const after = x.rank - axis - 1;
  const leading = transpose(b, x, [...range(batch), axis, ...range(between, batch), ...range(after, axis + 1)]);
  const result = b.op(ops.GatherND, [leading, unsqueeze(b, int64(b, picks), [-1])], { batch_dims: batch });
  const order = [range(batch), range(between, picks.rank), range(picked, batch), range(after, picks.rank + between)];
  return transpose(b, result, order.flat());
}

/** ONNX would count a negative index from the end. */
function checked(b: Builder, indices: Value): Value {
  if (!isNatural(indices)) assertAll(b, b.op(ops.GreaterOrEqual, [indices, 0]), 'an index is negative');
  return indices;
}

const refuseBadIndices = (attrs: Attributes) =>
  attrs.choice('bad_indices_policy', { '': true, DEFAULT: true, ERROR: true }, '');

const scatter =
  (reduction: Combination, negate = false): Converter =>
  ({ b, inputs: [x, at, updates], attrs }) => {
    refuseBadIndices(attrs);
    return b.op(ops.ScatterND, [x, int64(b, checked(b, at)), negate ? b.op(ops.Neg, [updates]) : updates], {
      reduction,
    });
  };

/** With one number for each index. */
const ofRows =
  (convert: Converter): Converter =>
  (call) =>
    convert({ ...call, inputs: call.inputs.with(1, unsqueeze(call.b, call.inputs[1], [-1])) });

/** One row of coordinates for each element that is not zero. */
export const coordinatesOf = (b: Builder, x: Value): Value => transpose(b, b.op(ops.NonZero, [x]), [1, 0]);

export const stridesOf = (b: Builder, sizes: readonly Size[]): Value =>
  vectorOf(
    b,
    sizes.map((_, i) => productOf(b, sizes.slice(i + 1))),
  );

/** Where each row of coordinates lies in a tensor of these sizes. */
export const offsetsOf = (b: Builder, places: Value, sizes: readonly Size[]): Value =>
  b.op(ops.ReduceSum, [b.op(ops.Mul, [places, stridesOf(b, sizes)]), [1]], { keepdims: false });

/** A tensor of `rows` rows like those of `like` past its first `skipped` axes, all of one value. */
export const rowsLike = (b: Builder, rows: Size, like: Value, skipped: number, value: number | bigint = 0) =>
  b.op(ops.ConstantOfShape, [vectorOf(b, [rows, ...sizesOf(b, like).slice(skipped)])], {
    value: Tensor.vector(like.dtype, [value]),
  });

/** One more than the largest id, or 0 where there is none. */
export const countOfIds = (b: Builder, ids: Value): Value =>
  b.op(ops.Add, [b.op(ops.ReduceMax, [concat(b, [int64(b, ids), b.ints([-1])], 0)], { keepdims: false }), 1]);

/** Later pieces overwrite earlier ones. */
const stitch: Converter = ({ b, inputs }) => {
  const places = inputs.slice(0, inputs.length / 2);
  const pieces = inputs.slice(inputs.length / 2);
  const flat = places.map((at) => reshape(b, int64(b, at), [-1]));
  const blank = rowsLike(b, countOfIds(b, concat(b, flat, 0)), pieces[0], places[0].rank);
  const put = (merged: Value, at: Value, i: number) =>
    b.op(ops.ScatterND, [merged, unsqueeze(b, int64(b, at), [-1]), pieces[i]]);
  return places.reduce(put, blank);
};

const unique =
  (withCounts: boolean): Converter =>
  ({ b, inputs: [x, along], attrs }) => {
    const [axis] = along ? requireNumbers(along, 'the axis') : [];
    const [values, , inverse, counts] = b.ops(ops.Unique, [x], { sorted: false, axis });
    const dtype = attrs.dtype('out_idx', 'int32');
    return [values, ...(withCounts ? [inverse, counts] : [inverse]).map((result) => ops.castTo(b, result, dtype))];
  };

/** The two layouts between which a graph that was optimised for a GPU goes. */
function dataFormats(attrs: Attributes): string[] {
  const formats = [attrs.string('src_format', 'NHWC'), attrs.string('dst_format', 'NCHW')];
  const [from, to] = formats.map((format) => [...format].sort().join(''));
  return from === to ? formats : fail('invalid-model', 'its two formats have different axes');
}

export const INDEXING: Converters = {
  Gather({ b, inputs: [x, picks], attrs }) {
    attrs.ignore('validate_indices');
    return gather(b, x, checked(b, picks), 0);
  },
  GatherV2: ({ b, inputs: [x, picks, axis], attrs }) =>
    gather(b, x, checked(b, picks), requireNumber(axis, 'the axis'), attrs.int('batch_dims', 0)),
  GatherNd({ b, inputs: [x, at], attrs }) {
    refuseBadIndices(attrs);
    return b.op(ops.GatherND, [x, int64(b, checked(b, at))]);
  },
  // Updates with the same index add up.
  ScatterNd({ b, inputs: [at, updates, shape], attrs }) {
    refuseBadIndices(attrs);
    const terms = updates.dtype === 'bool' ? ops.castTo(b, updates, 'int32') : updates;
    const zeros = filled(b, terms.dtype, int64(b, shape));
    return ops.castTo(
      b,
      b.op(ops.ScatterND, [zeros, int64(b, checked(b, at)), terms], { reduction: 'add' }),
      updates.dtype,
    );
  },
  TensorScatterUpdate: scatter('none'),
  TensorScatterAdd: scatter('add'),
  ScatterNdNonAliasingAdd: scatter('add'),
  TensorScatterSub: scatter('add', true),
  TensorScatterMax: scatter('max'),
  TensorScatterMin: scatter('min'),
  InplaceUpdate: ofRows(scatter('none')),
  InplaceAdd: ofRows(scatter('add')),
  InplaceSub: ofRows(scatter('add', true)),
  // A negative id gives a row that is all off, where ONNX's OneHot would count it from the end.
  OneHot({ b, inputs: [ids, depth, on, off], attrs }) {
    const axis = attrs.int('axis', -1);
    const classes = unsqueeze(b, countTo(b, toSize(b, depth)), axis === -1 ? [] : range(ids.rank - axis, 1));
    const hot = b.op(ops.Equal, [unsqueeze(b, int64(b, ids), [axis]), classes]);
    const plain = on.dtype !== 'string' && Number(on.constant?.item()) === 1 && Number(off.constant?.item()) === 0;
    return plain ? ops.castTo(b, hot, on.dtype) : b.op(ops.Where, [hot, on, off]);
  },
  Where: ({ b, inputs: [x] }) => coordinatesOf(b, ops.castTo(b, x, 'bool')),
  InvertPermutation({ b, inputs: [order] }) {
    const positions = ops.castTo(b, countTo(b, sizeOf(b, order, 0)), order.dtype);
    return b.op(ops.ScatterElements, [order, order, positions]);
  },
  DataFormatVecPermute({ b, inputs: [x], attrs }) {
    // A vector that is two short is for the spatial axes alone.
    const axesOf = (format: string) => [...(x.shape[0] === format.length - 2 ? format.replace(/[NC]/g, '') : format)];
    const [from, to] = dataFormats(attrs).map(axesOf);
    if (x.shape[0] !== from.length) fail('unsupported', 'its length must be fixed, and be that of its format');
    return b.op(ops.Gather, [x, to.map((axis) => from.indexOf(axis))]);
  },
  DataFormatDimMap({ b, inputs: [x], attrs }) {
    const [from, to] = dataFormats(attrs);
    return b.op(ops.Gather, [b.constant(Tensor.generate(x.dtype, [from.length], (i) => to.indexOf(from[i]))), x]);
  },
  Unique: unique(false),
  UniqueV2: unique(false),
  UniqueWithCounts: unique(true),
  UniqueWithCountsV2: unique(true),
  ListDiff({ b, inputs: [x, others], attrs }) {
    const matches = ops.castTo(b, b.op(ops.Equal, [unsqueeze(b, x, [1]), others]), 'int32');
    const isKept = b.op(ops.Equal, [b.op(ops.ReduceSum, [matches, [1]], { keepdims: false }), 0]);
    const positions = ops.castTo(b, countTo(b, sizeOf(b, x, 0)), attrs.dtype('out_idx', 'int32'));
    return [x, positions].map((each) => b.op(ops.Compress, [each, isKept], { axis: 0 }));
  },
  DynamicPartition(call) {
    const { b } = call;
    const [x, parts] = call.inputs;
    const rows = parts.rank === 1 ? x : reshape(b, x, [b.op(ops.Size, [parts]), ...sizesOf(b, x).slice(parts.rank)]);
    const ids = reshape(b, parts, [-1]);
    const part = (id: number) => b.op(ops.Compress, [rows, b.op(ops.Equal, [ids, id])], { axis: 0 });
    return range(resultCount(call, 'num_partitions')).map(part);
  },
  DynamicStitch: stitch,
  ParallelDynamicStitch: stitch,
};
