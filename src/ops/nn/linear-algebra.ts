import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { formatShape, type TensorType, tensorType } from '../../ir/types.ts';
import { Add } from '../elementwise/arithmetic.ts';
import { Gather } from '../tensor/slice.ts';
import { Einsum } from './einsum.ts';
import { lowerDeterminant } from './lower/determinant.ts';

/** Gaussian elimination with partial pivoting. It overwrites the rows. */
function determinant(rows: Float64Array[]): number {
  let result = 1;
  for (let k = 0; k < rows.length; k++) {
    const best = range(rows.length - k, k).reduce((a, b) => (Math.abs(rows[b][k]) > Math.abs(rows[a][k]) ? b : a));
    [rows[k], rows[best]] = [rows[best], rows[k]];
    const pivot = rows[k];
    result *= best === k ? pivot[k] : -pivot[k];
    if (pivot[k] === 0) continue;
    for (const row of rows.slice(k + 1)) {
      const factor = row[k] / pivot[k];
      for (let j = k + 1; j < rows.length; j++) row[j] -= factor * pivot[j];
    }
  }
  return result;
}

export const Det = defineOp({
  name: 'Det',
  inputs: ['x'],
  infer([{ dtype, shape }], _, context) {
    if (shape && shape.length < 2) fail('ill-typed', `Det takes matrices, and got ${formatShape(shape)}`);
    if (shape) context.agree(shape[shape.length - 2], shape[shape.length - 1], 'the sides of a square matrix');
    return tensorType(dtype, shape?.slice(0, -2));
  },
  evaluate([x], _, { dims }) {
    const n = x.dims[x.rank - 1];
    const values = Float64Array.from(x.numbers());
    return Tensor.generate(x.dtype, dims(), (matrix) =>
      determinant(range(n, matrix * n).map((row) => values.subarray(row * n, (row + 1) * n))),
    );
  },
  lower: ([x], _, context) => lowerDeterminant(x, context),
});

/** Multiplies each row by the matrices of the groups that are chosen for it. */
export const GroupedMatMul = defineOp({
  name: 'GroupedMatMul',
  inputs: ['x', 'weights', 'group_indices:int', 'bias?'],
  attrs: { transB: attr.bool(false) },
  infer([x, weights, choices], { transB }, context) {
    const sizes = ({ shape }: TensorType, rank: number) => {
      context.agree(shape?.length ?? rank, rank, 'the rank of an operand and the one expected');
      return shape ?? range(rank).map(() => context.fresh());
    };
    const [m, k] = sizes(x, 2);
    const [rows, count] = sizes(choices, 2);
    const matrix = sizes(weights, 3).slice(1);
    const [inner, n] = transB ? matrix.toReversed() : matrix;
    context.agree(k, inner, 'the inner dimensions');
    return tensorType(x.dtype, [context.agree(m, rows, 'the numbers of rows'), count, n]);
  },
  decompose(b, [x, weights, choices, bias], { transB }) {
    const equation = transB ? 'mk,msnk->msn' : 'mk,mskn->msn';
    const product = b.op(Einsum, [x, b.op(Gather, [weights, choices])], { equation });
    return bias ? b.op(Add, [product, b.op(Gather, [bias, choices])]) : product;
  },
});
