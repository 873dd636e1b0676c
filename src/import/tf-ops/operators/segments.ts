// Reductions over the rows that share an id.
import { range } from '../../../base/arrays.ts';
import { type DType, isFloat, limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  countTo,
  filled,
  int64,
  plus,
  reshape,
  type Size,
  sizeIn,
  sizeOf,
  sliceAxis,
  times,
  toSize,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Converter, Converters } from '../converter.ts';
import { countOfIds, gather, rowsLike } from './indexing.ts';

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

/** Values past the last bin are dropped. Weights that are empty stand for ones. */
const bincount: Converter = ({ op, b, inputs: [values, size, weights], attrs }) => {
  const binary = attrs.bool('binary_output', false);
  const bins = toSize(b, size);
  const ids = int64(b, values);
  const weightCount = dim.product(weights.shape);
  if (weightCount !== 0 && weightCount !== dim.product(values.shape) && weights.rank !== values.rank)
    fail('needs-constant', 'whether there are weights must be known ahead of time');
  const terms = binary || weightCount === 0 ? filled(b, weights.dtype, b.op(ops.Shape, [ids]), 1) : weights;
  const dropped = b.op(ops.GreaterOrEqual, [ids, bins]);
  const byRow = op === 'DenseBincount' && values.rank === 2;
  const rows = byRow ? sizeOf(b, values, 0) : 1;
  const flat = byRow ? b.op(ops.Add, [ids, unsqueeze(b, b.op(ops.Mul, [countTo(b, rows), bins]), [1])]) : ids;
  const totals = reduceSome(b, terms, flat, dropped, times(b, rows, bins), 'add');
  const counts = binary ? b.op(ops.Min, [totals, 1]) : totals;
  return byRow ? reshape(b, counts, [rows, bins]) : counts;
};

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
  Bincount: bincount,
  DenseBincount: bincount,
};
