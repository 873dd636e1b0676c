// The norms of vectors and of matrices.
import { range } from '../../../base/arrays.ts';
import { isInteger } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { notEqual } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { showValue } from '../../common/attributes.ts';
import { unitLength } from '../layers/normalizations.ts';
import { someAxes } from '../layers/settings.ts';
import type { Implementation } from './operands.ts';

const extreme = (order: number) => (order > 0 ? ops.ReduceMax : ops.ReduceMin);

/** Each keeps the axes that it runs over. */
function vectorNorm(b: Builder, x: Value, axes: readonly number[], order: number): Value {
  if (order === 2) return b.op(ops.ReduceL2, [x, axes]);
  if (order === 0) return b.op(ops.ReduceSum, [ops.castTo(b, notEqual(b, x, 0), x.dtype), axes]);
  const sizes = b.op(ops.Abs, [x]);
  if (order === 1) return b.op(ops.ReduceSum, [sizes, axes]);
  if (!Number.isFinite(order)) return b.op(extreme(order), [sizes, axes]);
  const total = b.op(ops.ReduceSum, [b.op(ops.Pow, [sizes, b.scalar(x.dtype, order)]), axes]);
  return b.op(ops.Pow, [total, b.scalar(x.dtype, 1 / order)]);
}

function matrixNorm(b: Builder, x: Value, [rows, columns]: readonly number[], order: number): Value {
  if (Math.abs(order) !== 1 && Number.isFinite(order))
    fail('unsupported', `ord=${order} is not supported for a matrix`);
  const [summed, compared] = Number.isFinite(order) ? [rows, columns] : [columns, rows];
  return b.op(extreme(order), [vectorNorm(b, x, [summed], 1), [compared]]);
}

/** With no axis, TensorFlow takes any tensor for a vector, and Keras takes one of two axes for a matrix. */
export const norm: Implementation = (f) => {
  const { b, settings } = f;
  const x = isInteger(f.x.dtype) && !f.call.writer.since(3) ? f.x : f.real;
  const axes = normalizeAxes(someAxes(f.ints('axis', range(x.rank))), x.rank);
  const isMatrix = axes.length === 2 && (f.has('axis') || f.call.writer.since(3));
  const order = settings.raw('ord') ?? 'euclidean';
  const isEuclidean = order === 'euclidean' || order === 'fro';
  if (!isEuclidean && typeof order !== 'number') fail('unsupported', `ord=${showValue(order)} is not supported`);
  const kept = isEuclidean ? vectorNorm(b, x, axes, 2) : (isMatrix ? matrixNorm : vectorNorm)(b, x, axes, order);
  return settings.bool('keepdims', false) ? kept : b.op(ops.Squeeze, [kept, axes]);
};

export const normalize: Implementation = (f) => {
  const { b, real: x, settings } = f;
  const axes = normalizeAxes(f.isNone('axis') ? range(x.rank) : someAxes(f.ints('axis', [-1])), x.rank);
  const order = settings.int('order', 2);
  const epsilon = settings.float('epsilon', 1e-7);
  // Before 3.6 it goes through `norm`, to which the order 2 of a matrix is not its length.
  if (order === 2 && (axes.length < 2 || f.call.writer.since(3, 6))) return unitLength(b, x, axes, epsilon ** 2);
  const length = (axes.length === 2 ? matrixNorm : vectorNorm)(b, x, axes, order);
  return b.op(ops.Div, [x, b.op(ops.Max, [length, epsilon])]);
};
