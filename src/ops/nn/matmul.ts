import { isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { broadcastOffsets } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { formatShape, shapeOf, tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastAxis } from '../build/axes.ts';
import { Add, Mul } from '../elementwise/arithmetic.ts';
import { Transpose } from '../tensor/reshape.ts';
import { lowerMatMul } from './lower/products.ts';

/** Sums in double precision, a row at a time. */
function multiplyFloats(
  a: Tensor,
  b: Tensor,
  pairs: readonly Int32Array[],
  [m, k, n]: readonly number[],
): Float64Array {
  const left = a.numbers();
  const right = b.numbers();
  const sums = new Float64Array(pairs[0].length * m * n);
  for (let row = 0; row < pairs[0].length * m; row++) {
    const batch = Math.floor(row / m);
    const leftAt = (pairs[0][batch] * m + (row % m)) * k;
    const rightAt = pairs[1][batch] * k * n;
    const to = row * n;
    for (let p = 0; p < k; p++) {
      const factor = left[leftAt + p];
      for (let j = 0, from = rightAt + p * n; j < n; j++) sums[to + j] += factor * right[from + j];
    }
  }
  return sums;
}

/** NumPy's `matmul`: a vector on either side gains an axis and loses it again, and batch axes broadcast. */
export const MatMul = defineOp({
  name: 'MatMul',
  inputs: ['a', 'b'],
  multipliesMatrices: true,
  mapAxis(query, operands) {
    const { axis, operand, rank } = query;
    const isSummed = rank === 1 || axis === rank - 1 - operand;
    if (isSummed) return undefined;
    return shapeOf(operands[1 - operand]).length > 1 ? broadcastAxis(query) : Math.min(axis, rank - 2);
  },
  infer([{ dtype, shape: a }, { shape: b }], _, context) {
    if (!a || !b) return tensorType(dtype, undefined);
    if (a.length === 0 || b.length === 0) fail('ill-typed', 'MatMul does not take a scalar');
    context.agree(
      a[a.length - 1],
      b[Math.max(b.length - 2, 0)],
      `the inner dimensions of ${formatShape(a)} and ${formatShape(b)}`,
    );
    const batch = context.broadcast(a.slice(0, -2), b.slice(0, -2)) ?? [];
    return tensorType(dtype, [...batch, ...a.slice(-2, -1), ...(b.length > 1 ? b.slice(-1) : [])]);
  },
  evaluate([a, b], _, { dims }) {
    const m = a.dims.at(-2) ?? 1;
    const k = a.dims[a.rank - 1];
    const n = b.rank > 1 ? b.dims[b.rank - 1] : 1;
    const batch = dims().slice(0, Math.max(a.rank, b.rank, 2) - 2);
    const pairs = [a, b].map((operand) => broadcastOffsets(operand.dims.slice(0, -2), batch));
    if (isFloat(a.dtype)) return Tensor.of(a.dtype, dims(), multiplyFloats(a, b, pairs, [m, k, n]));
    const left = a.values();
    const right = b.values();
    return Tensor.generate(a.dtype, dims(), (position) => {
      const at = Math.floor(position / (m * n));
      const row = Math.floor(position / n) % m;
      const column = position % n;
      let total = 0n;
      for (let p = 0; p < k; p++) {
        total += BigInt(left[(pairs[0][at] * m + row) * k + p]) * BigInt(right[(pairs[1][at] * k + p) * n + column]);
      }
      return total;
    });
  },
  lower([a, b], _, context) {
    const sums = context.attend(a, b) ?? lowerMatMul(a, b, context);
    return sums.dtype === a.dtype ? sums : context.elementwise([sums], (sum) => e.cast(sum, a.dtype));
  },
});

export const Gemm = defineOp({
  name: 'Gemm',
  inputs: ['a', 'b', 'c?'],
  attrs: { alpha: attr.float(1), beta: attr.float(1), transA: attr.bool(false), transB: attr.bool(false) },
  infer([a, b, c], { transA, transB }, context) {
    const [[m, k], [inner, n]] = [[a, transA] as const, [b, transB] as const].map(([{ shape }, flipped]) => {
      if (shape && shape.length !== 2) fail('ill-typed', `Gemm takes matrices, and got ${formatShape(shape)}`);
      return (flipped ? shape?.toReversed() : shape) ?? [context.fresh(), context.fresh()];
    });
    context.agree(k, inner, 'the inner dimensions');
    context.requireBroadcastable(c?.shape, [m, n]);
    return tensorType(a.dtype, [m, n]);
  },
  decompose(b, [left, right, bias], { alpha, beta, transA, transB }) {
    const oriented = (x: Value, flipped: boolean) => (flipped ? b.op(Transpose, [x], { perm: [1, 0] }) : x);
    const scaled = (x: Value, factor: number) => (factor === 1 ? x : b.op(Mul, [x, factor]));
    const result = scaled(b.op(MatMul, [oriented(left, transA), oriented(right, transB)]), alpha);
    return bias && beta !== 0 ? b.op(Add, [result, scaled(bias, beta)]) : result;
  },
});
