// Reductions over the rows that share an id.
import { range } from '../../../base/arrays.ts';
import { type DType, isFloat, limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  filled,
  int64,
  plus,
  productOf,
  requireLength,
  reshape,
  type Size,
  sizeIn,
  sizeOf,
  sizesIn,
  sliceAxis,
  times,
  toSize,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumbers } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';
import { countOfIds, gather, offsetsOf, rowsLike } from './indexing.ts';

type Reduction = 'add' | 'mul' | 'max' | 'min';

const LARGEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: (2 - 2 ** -7) * 2 ** 127,
  float32: (2 - 2 ** -23) * 2 ** 127,
};

/** What a segment with no rows holds. For floats, TensorFlow's extremes are finite. */
function identity(reduction: Reduction, dtype: DType): number | bigint {
  const largest = LARGEST[dtype] ?? Number.MAX_VALUE;
  const [max, min] = isFloat(dtype) ? [-largest, largest] : limitsOf(dtype);
  return { add: 0, mul: 1, max, min }[reduction];
}

function reduceRows(
  b: Builder,
  rows: Value,
  ids: Value,
  count: Size,
  reduction: Reduction,
  start = identity(reduction, rows.dtype),
): Value {
  const blank = rowsLike(b, count, rows, ids.rank, start);
  return b.op(ops.ScatterND, [blank, unsqueeze(b, int64(b, ids), [-1]), rows], { reduction });
}

/** How often each id occurs. */
export const tally = (b: Builder, ids: Value, count: Size, dtype: DType = 'int64'): Value =>
  reduceRows(b, filled(b, dtype, b.op(ops.Shape, [ids]), 1), ids, count, 'add');

/** The rows that are `dropped` go to one more segment, which is then cut off. */
function reduceSome(b: Builder, rows: Value, ids: Value, dropped: Value, count: Size, reduction: Reduction): Value {
  const diverted = b.op(ops.Where, [dropped, count, int64(b, ids)]);
  return sliceAxis(b, reduceRows(b, rows, diverted, plus(b, count, 1), reduction), 0, 0, count);
}

const unsorted =
  (reduction: Reduction): Converter =>
  ({ b, inputs: [rows, ids, count] }) =>
    reduceSome(b, rows, ids, b.op(ops.Less, [ids, 0]), toSize(b, count), reduction);

type Statistic = Reduction | 'mean' | 'sqrtn';

/** With sorted ids, a segment with no rows holds 0, or 1 for a product. */
function summarize(b: Builder, rows: Value, ids: Value, given: Value | undefined, statistic: Statistic): Value {
  const count = given ? toSize(b, given) : countOfIds(b, ids);
  if (statistic === 'add' || statistic === 'mul') return reduceRows(b, rows, ids, count, statistic);
  const sizes = unsqueeze(b, tally(b, ids, count, rows.dtype), range(rows.rank - 1, 1));
  if (statistic === 'max' || statistic === 'min') {
    const extremes = reduceRows(b, rows, ids, count, statistic, limitsOf(rows.dtype)[Number(statistic === 'min')]);
    return b.op(ops.Where, [b.op(ops.Equal, [sizes, 0]), 0, extremes]);
  }
  const divisor = b.op(ops.Max, [statistic === 'mean' ? sizes : b.op(ops.Sqrt, [sizes]), 1]);
  return b.op(ops.Div, [reduceRows(b, rows, ids, count, 'add'), divisor]);
}

const sorted =
  (statistic: Statistic): Converter =>
  ({ b, inputs: [rows, ids] }) =>
    summarize(b, rows, ids, undefined, statistic);

const sparse =
  (statistic: Statistic): Converter =>
  ({ b, inputs: [table, picks, ids, count], attrs }) => {
    attrs.ignore('sparse_gradient');
    return summarize(b, gather(b, table, picks, 0), ids, count, statistic);
  };

/** The row that each value is counted in. */
interface Rows {
  readonly ids: Value;
  readonly count: Size;
}

/** Values past the last bin are dropped. Weights that are empty stand for ones. */
export function bincount({ b, attrs }: Call, [values, size, weights]: readonly Value[], rows?: Rows): Value {
  const binary = attrs.bool('binary_output', false);
  const bins = toSize(b, size);
  const ids = int64(b, values);
  const weightCount = dim.product(weights.shape);
  if (weightCount !== 0 && weightCount !== dim.product(values.shape) && weights.rank !== values.rank)
    fail('needs-constant', 'whether there are weights must be known ahead of time');
  const terms = binary || weightCount === 0 ? filled(b, weights.dtype, b.op(ops.Shape, [ids]), 1) : weights;
  const dropped = b.op(ops.GreaterOrEqual, [ids, bins]);
  const flat = rows ? b.op(ops.Add, [ids, b.op(ops.Mul, [rows.ids, bins])]) : ids;
  const totals = reduceSome(b, terms, flat, dropped, times(b, rows?.count ?? 1, bins), 'add');
  const counts = binary ? b.op(ops.Min, [totals, 1]) : totals;
  return rows ? reshape(b, counts, [rows.count, bins]) : counts;
}

export const SEGMENTS: Converters = {
  SegmentSum: sorted('add'),
  SegmentProd: sorted('mul'),
  SegmentMax: sorted('max'),
  SegmentMin: sorted('min'),
  SegmentMean: sorted('mean'),
  UnsortedSegmentSum: unsorted('add'),
  UnsortedSegmentProd: unsorted('mul'),
  UnsortedSegmentMax: unsorted('max'),
  UnsortedSegmentMin: unsorted('min'),
  SparseSegmentSum: sparse('add'),
  SparseSegmentMean: sparse('mean'),
  SparseSegmentSqrtN: sparse('sqrtn'),
  SparseSegmentSumWithNumSegments: sparse('add'),
  SparseSegmentMeanWithNumSegments: sparse('mean'),
  SparseSegmentSqrtNWithNumSegments: sparse('sqrtn'),
  SparseTensorDenseMatMul({ b, inputs: [places, values, shape, dense], attrs }) {
    const [rowAxis, columnAxis] = attrs.bool('adjoint_a', false) ? [1, 0] : [0, 1];
    const [rows, columns] = [rowAxis, columnAxis].map((axis) => b.op(ops.Gather, [places, axis], { axis: 1 }));
    const picked = gather(b, attrs.bool('adjoint_b', false) ? transpose(b, dense, [1, 0]) : dense, columns, 0);
    return reduceRows(b, b.op(ops.Mul, [picked, unsqueeze(b, values, [1])]), rows, sizeIn(b, shape, rowAxis), 'add');
  },
  Bincount: (call) => bincount(call, call.inputs),
  DenseBincount(call) {
    const { b, inputs } = call;
    const count = sizeOf(b, inputs[0], 0);
    return bincount(call, inputs, inputs[0].rank === 2 ? { count, ids: countTo(b, count, 1) } : undefined);
  },
  SparseBincount(call) {
    const { b } = call;
    const [places, values, shape, ...rest] = call.inputs;
    const rows = { count: sizeIn(b, shape, 0), ids: b.op(ops.Gather, [places, 0], { axis: 1 }) };
    return bincount(call, [values, ...rest], requireLength(shape, 'a shape') > 1 ? rows : undefined);
  },
  HistogramFixedWidth({ b, inputs: [x, limits, count], attrs }) {
    const { sub, div, min, max } = arithmetic(b);
    const [low, high] = [0, 1].map((i) => ops.castTo(b, b.op(ops.Gather, [limits, i]), 'float64'));
    const bins = ops.castTo(b, count, 'float64');
    const position = div(sub(max(ops.castTo(b, x, 'float64'), low), low), div(sub(high, low), bins));
    return tally(b, int64(b, min(position, sub(bins, 1))), toSize(b, count), attrs.dtype('dtype', 'int32'));
  },
  // The elements of a row are the segment. TensorFlow takes them to be in order, and gives them so.
  SparseSoftmax({ b, inputs: [places, values, shape] }) {
    const { sub, div } = arithmetic(b);
    const sizes = sizesIn(b, shape, 'a shape').slice(0, -1);
    const ids = offsetsOf(b, sliceAxis(b, places, 1, 0, -1), sizes);
    const ofRow = (terms: Value, reduction: Reduction) =>
      b.op(ops.Gather, [reduceRows(b, terms, ids, productOf(b, sizes), reduction), ids]);
    const powers = b.op(ops.Exp, [sub(values, ofRow(values, 'max'))]);
    return div(powers, ofRow(powers, 'add'));
  },
  SparseReduceSum({ b, inputs: [places, values, shape, axes], attrs }) {
    const sizes = sizesIn(b, shape, 'a shape');
    const dropped = normalizeAxes(requireNumbers(axes, 'the axes'), sizes.length);
    const kept = range(sizes.length).filter((axis) => !dropped.includes(axis));
    const left = kept.map((axis) => sizes[axis]);
    const ids = offsetsOf(b, b.op(ops.Gather, [places, b.ints(kept)], { axis: 1 }), left);
    const sums = reshape(b, reduceRows(b, values, ids, productOf(b, left), 'add'), left);
    return attrs.bool('keep_dims', false) ? unsqueeze(b, sums, dropped) : sums;
  },
};
