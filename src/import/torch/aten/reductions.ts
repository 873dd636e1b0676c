// Reductions, running totals, norms and sorting.
import { isDefined, range } from '../../../base/arrays.ts';
import { type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  argExtreme,
  arithmetic,
  concat,
  countTo,
  minus,
  notEqual,
  orFirstNaN,
  over,
  positionsAlong,
  productOf,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sliceAxis,
  square,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isScalar, type Scalar } from '../machine/values.ts';
import { asFloat, axesOf, axisOf, knownNumber, promoted, withAnAxis } from './operands.ts';
import { linearRow, type Row, row } from './row.ts';

type Reduction = typeof ops.ReduceSum;
type Dims = readonly number[] | undefined;

function reduce(b: Builder, op: Reduction, x: Value, dims?: Dims, keepdims = false): Value {
  if (x.dtype === 'bool') return ops.castTo(b, reduce(b, op, ops.castTo(b, x, 'int32'), dims, keepdims), 'bool');
  return withAnAxis(b, x, (y) => b.op(op, [y, dims?.length ? dims : undefined], { keepdims }));
}

/** Integers and booleans are summed as int64. */
const summable = (b: Builder, x: Value, dtype?: DType): Value =>
  ops.castTo(b, x, dtype ?? (isFloat(x.dtype) ? x.dtype : 'int64'));

/** How many elements are true, which an empty axis has too. */
const countOf = (b: Builder, x: Value, dims: Dims, keepdims = false): Value =>
  reduce(b, ops.ReduceSum, ops.castTo(b, ops.castTo(b, x, 'bool'), 'int64'), dims, keepdims);

const quantifier = (name: string, holds: (b: Builder, x: Value, count: (flags: Value) => Value) => Value): Row =>
  row(name, 'Tensor self, int[1]? dim=None, bool keepdim=False', ({ b, self, dim, keepdim }) => {
    const flags = ops.castTo(b, self, 'bool');
    const result = dim?.length === 0 ? flags : holds(b, flags, (x) => countOf(b, x, dim, keepdim));
    return self.dtype === 'uint8' ? ops.castTo(b, result, 'uint8') : result;
  });

function position(b: Builder, op: typeof ops.ArgMax, self: Value, dim: number | undefined, keepdims: boolean): Value {
  const x = self.dtype === 'bool' ? ops.castTo(b, self, 'int32') : self;
  if (dim !== undefined) return withAnAxis(b, x, (y) => argExtreme(b, op, y, dim, keepdims));
  const found = argExtreme(b, op, reshape(b, x, [-1]), 0, false);
  return keepdims ? unsqueeze(b, found, range(x.rank)) : found;
}

const extremes = (name: string, op: Reduction, arg: typeof ops.ArgMax): Row[] => [
  row(name, 'Tensor self', ({ b, self }) => reduce(b, op, self)),
  row(name, 'Tensor self, int dim, bool keepdim=False', ({ b, self, dim, keepdim }) => [
    reduce(b, op, self, [dim], keepdim),
    position(b, arg, self, dim, keepdim),
  ]),
  row(`a${name}`, 'Tensor self, int[1] dim=[], bool keepdim=False', ({ b, self, dim, keepdim }) =>
    reduce(b, op, self, dim, keepdim),
  ),
  row(`arg${name}`, 'Tensor self, int? dim=None, bool keepdim=False', ({ b, self, dim, keepdim }) =>
    position(b, arg, self, dim, keepdim),
  ),
];

/** The variance and the mean. */
export function moments(b: Builder, x: Value, dims: Dims, correction: number, keepdims: boolean): [Value, Value] {
  const { sub, div, max } = arithmetic(b);
  const mean = reduce(b, ops.ReduceMean, x, dims, true);
  const squares = square(b, sub(x, mean));
  const shaped = keepdims ? mean : reduce(b, ops.ReduceMean, x, dims);
  if (correction === 0) return [reduce(b, ops.ReduceMean, squares, dims, keepdims), shaped];
  const count = ops.castTo(b, productOf(b, sizesOf(b, x, axesOf(x, dims))), x.dtype);
  return [div(reduce(b, ops.ReduceSum, squares, dims, keepdims), max(sub(count, correction), 0)), shaped];
}

function spreads(name: string, of: (b: Builder, variance: Value, mean: Value) => Value | Value[]): Row[] {
  const build = (b: Builder, x: Value, dims: Dims, correction: Scalar, keepdims = false) =>
    of(b, ...moments(b, x, dims, knownNumber(correction, 'the correction'), keepdims));
  return [
    row(name, 'Tensor self, bool unbiased=True', ({ b, self, unbiased }) => build(b, self, undefined, unbiased)),
    row(name, 'Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False', (call) =>
      build(call.b, call.self, call.dim, call.unbiased, call.keepdim),
    ),
    row(name, 'Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False', (call) =>
      build(call.b, call.self, call.dim, call.correction ?? 1, call.keepdim),
    ),
  ];
}

export function vectorNorm(b: Builder, x: Value, order: number, dims: Dims, keepdims = false): Value {
  const along = (op: Reduction, terms: Value) => reduce(b, op, terms, dims, keepdims);
  if (order === 1 || order === 2) return along(order === 1 ? ops.ReduceL1 : ops.ReduceL2, x);
  if (order === 0) return along(ops.ReduceSum, ops.castTo(b, notEqual(b, x, 0), x.dtype));
  const sizes = b.op(ops.Abs, [x]);
  if (!Number.isFinite(order)) return along(order > 0 ? ops.ReduceMax : ops.ReduceMin, sizes);
  const raised = (base: Value, exponent: number) => b.op(ops.Pow, [base, b.scalar(x.dtype, exponent)]);
  return raised(along(ops.ReduceSum, raised(sizes, order)), 1 / order);
}

/** Equal elements keep their order. */
function topK(b: Builder, x: Value, k: Size | undefined, dim: number, largest: boolean): Value[] {
  if (x.dtype === 'bool') {
    const [values, indices] = topK(b, ops.castTo(b, x, 'int32'), k, dim, largest);
    return [ops.castTo(b, values, 'bool'), indices];
  }
  if (x.rank === 0) return [x, b.scalar('int64', 0)];
  return [...b.ops(ops.TopK, [x, vectorOf(b, [k ?? sizeOf(b, x, dim)])], { axis: dim, largest })];
}

/** The element at a place in ascending order, and its position. */
const ranked = (b: Builder, x: Value, place: Size, dim: number, keepdims: boolean): Value[] =>
  topK(b, x, undefined, dim, false).map((sorted) =>
    b.op(ops.Gather, [sorted, keepdims ? vectorOf(b, [place]) : place], { axis: dim }),
  );

/** The lower of the middle elements, and its position. A NaN comes before either. */
function median(b: Builder, x: Value, dim: number, keepdims: boolean): Value[] {
  const axis = axisOf(x, dim);
  const [, middle] = ranked(b, x, over(b, minus(b, sizeOf(b, x, axis), 1), 2), axis, true);
  const place = orFirstNaN(b, middle, x, axis, true);
  return [b.op(ops.GatherElements, [x, place], { axis }), place].map((y) =>
    keepdims ? y : b.op(ops.Squeeze, [y, [axis]]),
  );
}

/** For each value, how many of the boundaries along the last axis lie before it. */
function searchSorted(b: Builder, boundaries: Value, values: Value | Scalar, right: boolean, isInt32: boolean): Value {
  const [edges, x] = promoted(b, [boundaries, values]);
  const rows = edges.rank > 1 ? unsqueeze(b, edges, [-2]) : edges;
  const column = unsqueeze(b, x, [-1]);
  // NaN comes last.
  const isBefore = b.op(ops.Or, [
    b.op(right ? ops.LessOrEqual : ops.Less, [rows, column]),
    notEqual(b, column, column),
  ]);
  return ops.castTo(b, countOf(b, isBefore, [-1]), isInt32 ? 'int32' : 'int64');
}

/** The greatest so far, and the last position that holds it, by comparing each pair. */
function runningExtreme(b: Builder, x: Value, dim: number, op: typeof ops.ArgMax): Value[] {
  const axis = axisOf(x, dim);
  const earlier = unsqueeze(b, x, [axis]);
  const positions = positionsAlong(b, x, axis);
  const isSeen = b.op(ops.LessOrEqual, [positions, unsqueeze(b, positions, [1])]);
  const seen = b.op(ops.Where, [isSeen, earlier, sliceAxis(b, earlier, axis + 1, 0, 1)]);
  const best = b.op(op === ops.ArgMax ? ops.ReduceMax : ops.ReduceMin, [seen, [axis + 1]]);
  const isBest = b.op(ops.Or, [b.op(ops.Equal, [seen, best]), notEqual(b, seen, seen)]);
  const places = b.op(ops.Where, [b.op(ops.And, [isSeen, isBest]), positions, 0]);
  return [b.op(ops.Squeeze, [best, [axis + 1]]), reduce(b, ops.ReduceMax, places, [axis + 1])];
}

const ALONG = 'Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None';

export const REDUCTIONS: readonly Row[] = [
  linearRow('sum', ALONG, ({ b, self, dim, keepdim, dtype }) =>
    reduce(b, ops.ReduceSum, summable(b, self, dtype), dim, keepdim),
  ),
  linearRow('mean', ALONG, ({ b, self, dim, keepdim, dtype }) =>
    reduce(b, ops.ReduceMean, summable(b, self, dtype), dim, keepdim),
  ),
  row('prod', ALONG, ({ b, self, dim, keepdim, dtype }) =>
    reduce(b, ops.ReduceProd, summable(b, self, dtype), dim, keepdim),
  ),
  row('logsumexp', 'Tensor self, int[1] dim, bool keepdim=False', ({ b, self, dim, keepdim }) =>
    reduce(b, ops.ReduceLogSumExp, asFloat(b, self), dim, keepdim),
  ),
  row('count_nonzero', 'Tensor self, int[1]? dim=None', ({ b, self, dim }) => countOf(b, self, dim)),
  quantifier('any', (b, x, count) => b.op(ops.Greater, [count(x), 0])),
  quantifier('all', (b, x, count) => b.op(ops.Equal, [count(b.op(ops.Not, [x])), 0])),
  ...extremes('max', ops.ReduceMax, ops.ArgMax),
  ...extremes('min', ops.ReduceMin, ops.ArgMin),
  row('aminmax', 'Tensor self, *, int[1]? dim=None, bool keepdim=False', ({ b, self, dim, keepdim }) =>
    [ops.ReduceMin, ops.ReduceMax].map((op) => reduce(b, op, self, dim, keepdim)),
  ),
  ...spreads('var', (_, variance) => variance),
  ...spreads('std', (b, variance) => b.op(ops.Sqrt, [variance])),
  ...spreads('var_mean', (_, variance, mean) => [variance, mean]),
  ...spreads('std_mean', (b, variance, mean) => [b.op(ops.Sqrt, [variance]), mean]),
  row(
    'prims::var',
    'Tensor inp, int[]? dims, float? correction=1',
    ({ b, inp, dims, correction }) => moments(b, inp, dims, correction ?? 1, false)[0],
  ),
  row('prims::sum', 'Tensor inp, int[]? dims', ({ b, inp, dims }) => reduce(b, ops.ReduceSum, inp, dims)),

  row(
    'linalg_vector_norm',
    'Tensor self, float ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None',
    (call) => vectorNorm(call.b, summable(call.b, call.self, call.dtype), call.ord, call.dim, call.keepdim),
  ),
  row('norm', 'Tensor self, float? p=2, int[1] dim=[], bool keepdim=False, *, ScalarType? dtype=None', (call) =>
    vectorNorm(call.b, summable(call.b, call.self, call.dtype), call.p ?? 2, call.dim, call.keepdim),
  ),
  row('frobenius_norm', 'Tensor self, int[1] dim, bool keepdim=False', ({ b, self, dim, keepdim }) =>
    vectorNorm(b, self, 2, dim, keepdim),
  ),
  row(
    'linalg_norm',
    'Tensor self, Any ord=None, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None',
    (call) => {
      const { b, self, ord, dim, keepdim, dtype } = call;
      const isEuclidean = ord === null || ord === 'fro';
      if (!isEuclidean && !(isScalar(ord) && axesOf(self, dim).length === 1))
        fail('unsupported', "of the norms of a matrix, only Frobenius's is supported");
      return vectorNorm(
        b,
        summable(b, self, dtype),
        isEuclidean ? 2 : knownNumber(ord as Scalar, 'the order'),
        dim,
        keepdim,
      );
    },
  ),

  linearRow('cumsum', 'Tensor self, int dim, *, ScalarType? dtype=None', ({ b, self, dim, dtype }) =>
    withAnAxis(b, summable(b, self, dtype), (x) => b.op(ops.CumSum, [x, dim])),
  ),
  row('cumprod', 'Tensor self, int dim, *, ScalarType? dtype=None', ({ b, self, dim, dtype }) =>
    withAnAxis(b, summable(b, self, dtype), (x) => b.op(ops.CumProd, [x, dim])),
  ),
  row('logcumsumexp', 'Tensor self, int dim', ({ b, self, dim }) =>
    withAnAxis(b, self, (x) => b.op(ops.LogCumSumExp, [x], { axis: dim })),
  ),
  row('cummax', 'Tensor self, int dim', ({ b, self, dim }) => runningExtreme(b, self, dim, ops.ArgMax)),
  row('cummin', 'Tensor self, int dim', ({ b, self, dim }) => runningExtreme(b, self, dim, ops.ArgMin)),
  row('diff', 'Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None', (call) => {
    const { b, self, n, dim, prepend, append } = call;
    const difference = (x: Value) => {
      const later = b.op(ops.Slice, [x, [1], [2n ** 63n - 1n], [dim]]);
      return b.op(x.dtype === 'bool' ? ops.Xor : ops.Sub, [later, sliceAxis(b, x, dim, 0, -1)]);
    };
    return range(n).reduce(difference, concat(b, promoted(b, [prepend, self, append].filter(isDefined)), dim));
  }),

  row('sort', 'Tensor self, int dim=-1, bool descending=False, *, bool? stable=None', ({ b, self, dim, descending }) =>
    topK(b, self, undefined, dim, descending),
  ),
  row(
    'argsort',
    'Tensor self, int dim=-1, bool descending=False, *, bool? stable=None',
    ({ b, self, dim, descending }) => topK(b, self, undefined, dim, descending)[1],
  ),
  row(
    'topk',
    'Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True',
    ({ b, self, k, dim, largest }) => topK(b, self, k, dim, largest),
  ),
  row('kthvalue', 'Tensor self, SymInt k, int dim=-1, bool keepdim=False', ({ b, self, k, dim, keepdim }) =>
    ranked(b, self, minus(b, k, 1), dim, keepdim),
  ),
  row('median', 'Tensor self', ({ b, self }) => median(b, reshape(b, self, [-1]), 0, false)[0]),
  row('median', 'Tensor self, int dim, bool keepdim=False', ({ b, self, dim, keepdim }) =>
    median(b, self, dim, keepdim),
  ),
  row('bucketize', 'Operand self, Tensor boundaries, *, bool out_int32=False, bool right=False', (call) =>
    searchSorted(call.b, call.boundaries, call.self, call.right, call.out_int32),
  ),
  row(
    'searchsorted',
    'Tensor sorted_sequence, Operand self, *, bool out_int32=False, bool right=False, str? side=None',
    (call) =>
      searchSorted(call.b, call.sorted_sequence, call.self, call.right || call.side === 'right', call.out_int32),
  ),
  row('histc', 'Tensor self, int bins=100, float min=0, float max=0', ({ b, self, bins, min, max }) => {
    if (min === max) fail('unsupported', 'a histogram is supported only with a range');
    const { sub, mul, div } = arithmetic(b);
    const x = reshape(b, asFloat(b, self), [-1, 1]);
    const bin = b.op(ops.Min, [b.op(ops.Floor, [div(mul(sub(x, min), bins), max - min)]), bins - 1]);
    const isIn = b.op(ops.Equal, [bin, ops.castTo(b, countTo(b, bins), x.dtype)]);
    return ops.castTo(b, countOf(b, b.op(ops.And, [isIn, b.op(ops.LessOrEqual, [x, max])]), [0]), self.dtype);
  }),
  row('isin', 'Operand elements, Operand test_elements, *, bool assume_unique=False, bool invert=False', (call) => {
    const { b, invert } = call;
    const [x, others] = promoted(b, [call.elements, call.test_elements]);
    const count = countOf(b, b.op(ops.Equal, [unsqueeze(b, x, [-1]), reshape(b, others, [-1])]), [-1]);
    return b.op(invert ? ops.Equal : ops.Greater, [count, 0]);
  }),
];
