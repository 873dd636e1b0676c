// Factoring square matrices, in loops that take a column at a time. The axes before the last two are a batch.
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { erased } from '../../ir/types.ts';
import {
  arithmetic,
  assertNone,
  concat,
  countTo,
  filled,
  plus,
  sizeOf,
  sizesOf,
  sizeValue,
  sliceAxis,
  swapLast,
  unsqueeze,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** A row or a column, which keeps its axis. */
const lineOf = (b: Builder, x: Value, axis: -1 | -2, i: Value): Value =>
  b.op(ops.Gather, [x, unsqueeze(b, i, [0])], { axis });

function forEachColumn(
  b: Builder,
  matrix: Value,
  state: readonly Value[],
  step: (b: Builder, state: readonly Value[], i: Value, rows: Value) => Value[],
): readonly Value[] {
  const size = sizeOf(b, matrix, -1);
  const rows = countTo(b, size, 1);
  const stateTypes = state.map(({ tensor }) => erased(tensor));
  return ops.buildWhile(b, { limit: sizeValue(b, size), condition: true, state, stateTypes }, (inner, values, i) => ({
    condition: inner.scalar('bool', true),
    state: step(inner, values, i, rows),
  })).state;
}

/** One step of Gauss–Jordan elimination, from the largest pivot that is left. The pivot changes its sign with a swap. */
function eliminate(b: Builder, system: Value, i: Value, rows: Value) {
  const { sub, mul, div } = arithmetic(b);
  const is = (x: Value, y: Value) => b.op(ops.Equal, [x, y]);
  const sizes = b.op(ops.Where, [b.op(ops.Less, [rows, i]), -1, b.op(ops.Abs, [lineOf(b, system, -1, i)])]);
  const best = b.op(ops.ArgMax, [sizes], { axis: -2 });
  const order = b.op(ops.Where, [is(rows, i), best, b.op(ops.Where, [is(rows, best), i, rows])]);
  const swapped = b.op(ops.GatherElements, [system, b.op(ops.Expand, [order, b.op(ops.Shape, [system])])], {
    axis: -2,
  });
  const row = lineOf(b, swapped, -2, i);
  const pivot = lineOf(b, row, -1, i);
  const unit = div(row, b.op(ops.Where, [b.op(ops.Equal, [pivot, 0]), 1, pivot]));
  return {
    next: b.op(ops.Where, [is(rows, i), unit, sub(swapped, mul(lineOf(b, swapped, -1, i), unit))]),
    pivot: b.op(ops.Where, [is(best, i), pivot, sub(0, pivot)]),
  };
}

/** The matrix's sign is 0 where it is singular. */
function reduce(b: Builder, matrix: Value, system: Value) {
  const each = vectorOf(b, [...sizesOf(b, matrix).slice(0, -2), 1, 1]);
  const start = [system, filled(b, matrix.dtype, each, 1), filled(b, matrix.dtype, each, 0)];
  const [reduced, ...determinant] = forEachColumn(b, matrix, start, (inner, [rest, sign, log], i, rows) => {
    const { add, mul } = arithmetic(inner);
    const { next, pivot } = eliminate(inner, rest, i, rows);
    return [next, mul(sign, inner.op(ops.Sign, [pivot])), add(log, inner.op(ops.Log, [inner.op(ops.Abs, [pivot])]))];
  });
  const [sign, log] = determinant.map((part) => b.op(ops.Squeeze, [part, [-2, -1]]));
  return { reduced, sign, log };
}

/** The determinant's sign, and the logarithm of its magnitude. */
export function logDeterminant(b: Builder, matrix: Value): Value[] {
  const { sign, log } = reduce(b, matrix, matrix);
  return [sign, log];
}

/** The `x` for which `matrix × x` is `right`. Their batches broadcast. */
export function solve(b: Builder, matrix: Value, right: Value): Value {
  const spread = (x: Value, other: Value) =>
    b.op(ops.Expand, [x, vectorOf(b, [...sizesOf(b, other).slice(0, -2), 1, 1])]);
  const square = spread(matrix, right);
  const { reduced, sign } = reduce(b, square, concat(b, [square, spread(right, matrix)], -1));
  assertNone(b, b.op(ops.Equal, [sign, 0]), 'a matrix is not invertible', true);
  const size = sizeOf(b, matrix, -1);
  return sliceAxis(b, reduced, -1, size, plus(b, size, sizeOf(b, right, -1)));
}

export function invert(b: Builder, matrix: Value): Value {
  const size = sizeOf(b, matrix, -1);
  return solve(b, matrix, ops.castTo(b, b.op(ops.Equal, [countTo(b, size, 1), countTo(b, size)]), matrix.dtype));
}

/**
 * The lower triangle `l` for which `l × lᵀ` is the matrix, of which only the lower triangle is read.
 * The triangle is all NaN where the matrix is not positive definite.
 */
export function cholesky(b: Builder, matrix: Value): Value {
  const [factor] = forEachColumn(b, matrix, [matrix], (inner, [rest], i, rows) => {
    const { sub, mul, div } = arithmetic(inner);
    const given = lineOf(inner, rest, -1, i);
    const scaled = div(given, inner.op(ops.Sqrt, [lineOf(inner, given, -2, i)]));
    const column = inner.op(ops.Where, [inner.op(ops.Less, [rows, i]), 0, scaled]);
    const isColumn = inner.op(ops.Equal, [swapLast(inner, rows), i]);
    return [inner.op(ops.Where, [isColumn, column, sub(rest, mul(column, swapLast(inner, column)))])];
  });
  const hasFailed = b.op(ops.ReduceMax, [b.op(ops.IsNaN, [factor]), [-2, -1]]);
  return b.op(ops.Trilu, [b.op(ops.Where, [hasFailed, NaN, factor])], { upper: false });
}
