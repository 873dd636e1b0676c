// Inverses, determinants and solutions of square matrices.
import { sameItems } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { swapLast, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { cholesky, invert, logDeterminant, solve } from '../../common/linear-systems.ts';
import { type Row, row } from './row.ts';

/** With the matrix on the right, the same system is transposed. */
const solveOn = (b: Builder, matrix: Value, others: Value, left: boolean): Value =>
  left ? solve(b, matrix, others) : swapLast(b, solve(b, swapLast(b, matrix), swapLast(b, others)));

export const LINEAR_SYSTEMS: readonly Row[] = [
  row('linalg_det det', 'Tensor A', ({ b, A }) => b.op(ops.Det, [A])),
  row('_linalg_det', 'Tensor A', ({ b, A }) => [b.op(ops.Det, [A]), null, null]),
  row('linalg_slogdet slogdet', 'Tensor A', ({ b, A }) => logDeterminant(b, A)),
  row('logdet', 'Tensor self', ({ b, self }) => {
    const [sign, log] = logDeterminant(b, self);
    return b.op(ops.Where, [b.op(ops.Less, [sign, 0]), NaN, log]);
  }),
  row('linalg_inv inverse', 'Tensor A', ({ b, A }) => invert(b, A)),
  row('linalg_cholesky', 'Tensor self, *, bool upper=False', ({ b, self, upper }) =>
    upper ? swapLast(b, cholesky(b, swapLast(b, self))) : cholesky(b, self),
  ),
  row('linalg_solve', 'Tensor A, Tensor B, *, bool left=True', ({ b, A, B, left }) => {
    const areVectors = B.rank === 1 || sameItems(B.shape, A.shape.slice(0, -1));
    return areVectors ? b.op(ops.Squeeze, [solveOn(b, A, unsqueeze(b, B, [-1]), left), [-1]]) : solveOn(b, A, B, left);
  }),
];
