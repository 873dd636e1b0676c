// Reading and writing at positions that tensors give.
import { invertPermutation, range, repeat } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { lengthOf } from '../../../ir/types.ts';
import {
  broadcastAlong,
  countTo,
  floorDiv,
  int64,
  minus,
  plus,
  reshape,
  sizeOf,
  sizesOf,
  sliceAxis,
  stack,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import {
  asType,
  axisOf,
  chosen,
  expandedLike,
  full,
  fullLike,
  isExactly,
  type Operand,
  widest,
  withAnAxis,
} from './operands.ts';
import { linearRow, type Row, row, stridedRow } from './row.ts';

const isMask = ({ dtype }: Value): boolean => dtype === 'bool' || dtype === 'uint8';

/** Where the true elements are: a vector for each axis. */
function coordinatesOf(b: Builder, x: Value): Value[] {
  const found = b.op(ops.NonZero, [x]);
  return range(x.rank).map((axis) => b.op(ops.Gather, [found, axis]));
}

/** NumPy's advanced indexing: the axes that are indexed, and the positions on each. */
interface Picks {
  readonly axes: readonly number[];
  readonly positions: readonly Value[];
}

function picksOf(b: Builder, indices: readonly (Value | undefined)[]): Picks {
  if (indices.some((index) => index && isMask(index) && index.rank === 0))
    fail('unsupported', 'a mask with no axes is not supported as an index');
  const byAxis = indices.flatMap((index) => (index && isMask(index) ? coordinatesOf(b, index) : [index]));
  const axes = range(byAxis.length).filter((axis) => byAxis[axis]);
  if (axes.length === 0) fail('ill-typed', 'there is no index');
  return { axes, positions: axes.map((axis) => int64(b, byAxis[axis] as Value)) };
}

/** The positions as tuples on a last axis. */
function tuplesOf(b: Builder, { positions }: Picks): Value {
  const like = widest(b, positions);
  return stack(
    b,
    positions.map((one) => expandedLike(b, one, like)),
    -1,
  );
}

const indexedFirst = (x: Value, { axes }: Picks): number[] => [
  ...axes,
  ...range(x.rank).filter((axis) => !axes.includes(axis)),
];

/** The `count` axes of the positions stand in the place of the indexed ones if those are neighbours, and else first. */
function resultOrder({ axes }: Picks, count: number, rank: number): number[] {
  const before = axes.every((axis, i) => axis === axes[0] + i) ? axes[0] : 0;
  return [...range(before, count), ...range(count), ...range(rank - before - count, before + count)];
}

function index(b: Builder, x: Value, indices: readonly (Value | undefined)[]): Value {
  const picks = picksOf(b, indices);
  if (picks.axes.length === 1) return b.op(ops.Gather, [x, picks.positions[0]], { axis: picks.axes[0] });
  const tuples = tuplesOf(b, picks);
  const picked = b.op(ops.GatherND, [transpose(b, x, indexedFirst(x, picks)), tuples]);
  return transpose(b, picked, resultOrder(picks, tuples.rank - 1, picked.rank));
}

type Reduction = 'none' | 'add' | 'mul' | 'max' | 'min';

function indexPut(
  b: Builder,
  x: Value,
  indices: readonly (Value | undefined)[],
  given: Value,
  reduction: Reduction,
): Value {
  const values = ops.castTo(b, given, x.dtype);
  const axis = indices.findIndex(Boolean);
  const mask = indices[axis];
  // One value under one mask needs no size that depends on data.
  if (
    mask &&
    isMask(mask) &&
    indices.filter(Boolean).length === 1 &&
    lengthOf(values.tensor) === 1 &&
    reduction === 'none'
  ) {
    const aligned = unsqueeze(b, ops.castTo(b, mask, 'bool'), range(x.rank - axis - mask.rank, mask.rank));
    return b.op(ops.Where, [aligned, reshape(b, values, []), x]);
  }
  const picks = picksOf(b, indices);
  const tuples = tuplesOf(b, picks);
  const order = indexedFirst(x, picks);
  const moved = transpose(b, x, order);
  const picked = b.op(ops.GatherND, [moved, tuples]);
  const shown = resultOrder(picks, tuples.rank - 1, picked.rank);
  const updates = transpose(b, expandedLike(b, values, transpose(b, picked, shown)), invertPermutation(shown));
  return transpose(b, b.op(ops.ScatterND, [moved, tuples, updates], { reduction }), invertPermutation(order));
}

const indexPutAlong = (
  b: Builder,
  self: Value,
  dim: number,
  positions: Value,
  values: Value,
  reduction: Reduction,
): Value =>
  withAnAxis(b, self, (x) =>
    indexPut(b, x, [...repeat(undefined, axisOf(x, dim)), reshape(b, positions, [-1])], values, reduction),
  );

function scatter(b: Builder, self: Value, dim: number, positions: Value, source: Operand, reduction: Reduction): Value {
  const given = asType(b, source, self.dtype);
  const indices = positions.rank === 0 ? unsqueeze(b, positions, [0]) : positions;
  // The source may be larger than the indices.
  const cropped = (all: Value, axis: number) =>
    all.shape[axis] === indices.shape[axis] ? all : sliceAxis(b, all, axis, 0, sizeOf(b, indices, axis));
  const updates = given.rank === 0 ? expandedLike(b, given, indices) : range(given.rank).reduce(cropped, given);
  return withAnAxis(b, self, (x) => b.op(ops.ScatterElements, [x, indices, updates], { axis: dim, reduction }));
}

const REDUCTIONS = { sum: 'add', mean: 'add', prod: 'mul', amax: 'max', amin: 'min' } as const;

function scatterReduce(
  b: Builder,
  self: Value,
  dim: number,
  positions: Value,
  source: Value,
  how: string,
  includesSelf: boolean,
): Value {
  const reduction = chosen(REDUCTIONS, how, 'reduction');
  // Any of the updates will do to start an extreme from.
  const neutral = reduction === 'add' ? 0 : reduction === 'mul' ? 1 : source;
  const start = includesSelf ? self : scatter(b, self, dim, positions, neutral, 'none');
  const total = scatter(b, start, dim, positions, source, reduction);
  if (how !== 'mean') return total;
  const counts = b.op(ops.Max, [scatter(b, fullLike(b, self, includesSelf), dim, positions, 1, 'add'), 1]);
  return isFloat(self.dtype) ? b.op(ops.Div, [total, counts]) : floorDiv(b, total, counts);
}

const gather = (b: Builder, self: Value, dim: number, positions: Value): Value =>
  withAnAxis(b, positions, (indices) =>
    b.op(ops.GatherElements, [self.rank > 0 ? self : unsqueeze(b, self, [0]), indices], { axis: dim }),
  );

const BAG_MODES = ['sum', 'mean', 'amax'];

export const INDEXING: readonly Row[] = [
  {
    ...linearRow('index _unsafe_index', 'Tensor self, Index?[] indices', ({ b, self, indices }) =>
      index(b, self, indices),
    ),
    isStrided: true,
  },
  linearRow(
    'index_put _unsafe_index_put',
    'Tensor self, Index?[] indices, Tensor values, bool accumulate=False',
    (call) => indexPut(call.b, call.self, call.indices, call.values, call.accumulate ? 'add' : 'none'),
  ),
  linearRow('index_select', 'Tensor self, int dim, Index index', (call) => {
    const { b, self, dim } = call;
    return withAnAxis(b, self, (x) =>
      b.op(ops.Gather, [x, call.index.rank > 0 ? call.index : unsqueeze(b, call.index, [0])], { axis: dim }),
    );
  }),
  row('index_add', 'Tensor self, int dim, Index index, Tensor source, *, Scalar alpha=1', (call) => {
    const { b, self, source, alpha } = call;
    const scaled = isExactly(alpha, 1) ? source : b.op(ops.Mul, [source, asType(b, alpha, source.dtype)]);
    return indexPutAlong(b, self, call.dim, call.index, scaled, 'add');
  }),
  linearRow('index_copy', 'Tensor self, int dim, Index index, Tensor source', (call) =>
    indexPutAlong(call.b, call.self, call.dim, call.index, call.source, 'none'),
  ),
  linearRow('index_fill', 'Tensor self, int dim, Index index, Operand value', (call) =>
    indexPutAlong(call.b, call.self, call.dim, call.index, asType(call.b, call.value, call.self.dtype), 'none'),
  ),
  linearRow('take', 'Tensor self, Index index', (call) =>
    call.b.op(ops.Gather, [reshape(call.b, call.self, [-1]), call.index]),
  ),
  linearRow('gather', 'Tensor self, int dim, Index index, *, bool sparse_grad=False', (call) =>
    gather(call.b, call.self, call.dim, call.index),
  ),
  linearRow('take_along_dim', 'Tensor self, Index indices, int? dim=None', ({ b, self, indices, dim }) => {
    if (dim === undefined) return b.op(ops.Gather, [reshape(b, self, [-1]), reshape(b, indices, [-1])]);
    const widened = (x: Value, other: Value) => b.op(ops.Expand, [x, vectorOf(b, sizesOf(b, other).with(dim, 1))]);
    return gather(b, widened(self, indices), dim, widened(indices, self));
  }),
  row('scatter', 'Tensor self, int dim, Index index, Operand src, *, str? reduce=None', (call) => {
    const reduction = chosen(
      { none: 'none', add: 'add', multiply: 'mul' } as const,
      call.reduce ?? 'none',
      'reduction',
    );
    return scatter(call.b, call.self, call.dim, call.index, call.src, reduction);
  }),
  row('scatter_add', 'Tensor self, int dim, Index index, Tensor src', (call) =>
    scatter(call.b, call.self, call.dim, call.index, call.src, 'add'),
  ),
  row(
    'scatter_reduce',
    'Tensor self, int dim, Index index, Tensor src, str reduce, *, bool include_self=True',
    (call) => scatterReduce(call.b, call.self, call.dim, call.index, call.src, call.reduce, call.include_self),
  ),

  stridedRow('nonzero argwhere', 'Tensor self', ({ b, self }) => transpose(b, b.op(ops.NonZero, [self]), [1, 0])),
  stridedRow('where nonzero_numpy', 'Tensor condition', ({ b, condition }) => coordinatesOf(b, condition)),
  linearRow('masked_select', 'Tensor self, Mask mask', ({ b, self, mask }) => {
    const x = widest(b, [self, mask]);
    return index(b, reshape(b, x, [-1]), [reshape(b, expandedLike(b, mask, x), [-1])]);
  }),
  linearRow('masked_scatter', 'Tensor self, Mask mask, Tensor source', ({ b, self, mask, source }) => {
    const x = widest(b, [self, mask]);
    const flags = reshape(b, expandedLike(b, ops.castTo(b, mask, 'bool'), x), [-1]);
    const flat = reshape(b, x, [-1]);
    const own = countTo(b, sizeOf(b, flat, 0));
    const taken = b.op(ops.Add, [
      b.op(ops.CumSum, [ops.castTo(b, flags, 'int64'), 0]),
      minus(b, sizeOf(b, flat, 0), 1),
    ]);
    const both = b.op(ops.Concat, [flat, reshape(b, source, [-1])], { axis: 0 });
    return reshape(b, b.op(ops.Gather, [both, b.op(ops.Where, [flags, taken, own])]), sizesOf(b, x));
  }),
  row(
    '_unique2',
    'Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False',
    ({ b, self }) => {
      const [values, , inverse, counts] = b.ops(ops.Unique, [self]);
      return [values, reshape(b, inverse, sizesOf(b, self)), counts];
    },
  ),

  row(
    'embedding',
    'Tensor weight, Index indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False',
    (call) => call.b.op(ops.Gather, [call.weight, call.indices]),
  ),
  row(
    'embedding_bag _embedding_bag _embedding_bag_forward_only',
    'Tensor weight, Index indices, Index offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None',
    (call) => {
      const { b, weight, per_sample_weights: factors, padding_idx: padding = -1 } = call;
      const [indices, starts] = [call.indices, call.offsets].map((x) => int64(b, x));
      const bags = minus(b, sizeOf(b, starts, 0), Number(call.include_last_offset));
      const hasStarted = b.op(ops.LessOrEqual, [starts, countTo(b, sizeOf(b, indices, 0), 1)]);
      const bagOf = b.op(ops.Sub, [
        b.op(ops.ReduceSum, [ops.castTo(b, hasStarted, 'int64'), [1]], { keepdims: false }),
        1,
      ]);
      // The padding goes to a bag of its own, after the others.
      const places = b.op(ops.Where, [b.op(ops.Equal, [indices, padding]), bags, bagOf]);
      const rows = b.op(ops.Gather, [weight, indices]);
      const terms = factors ? b.op(ops.Mul, [rows, broadcastAlong(b, factors, 0, rows)]) : rows;
      const empty = full(b, [plus(b, bags, 1), sizeOf(b, weight, 1)], 0, weight.dtype);
      const all = scatterReduce(
        b,
        empty,
        0,
        expandedLike(b, unsqueeze(b, places, [1]), terms),
        terms,
        BAG_MODES[call.mode],
        false,
      );
      // The other results are for training.
      return [sliceAxis(b, all, 0, 0, bags), null, null, null];
    },
  ),
];
