// Inverses, determinants and solutions of square matrices.
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { swapLast, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { cholesky, invert, logDeterminant, solve } from '../../common/linear-systems.ts';
import { type Row, row } from './row.ts';

/** With the matrix on the right, the same system is transposed. */
const solveOn = (b: Builder, matrix: Value, others: Value, left: boolean): Value =>
  left ? solve(b, matrix, others) : swapLast(b, solve(b, swapLast(b, matrix), swapLast(b, others)));

/** PyTorch tells a batch of vectors from matrices by the sizes alone. */
function holdsVectors(matrix: Value, others: Value): boolean {
  if (others.rank === 1) return true;
  if (others.rank !== matrix.rank - 1) return false;
  const matches = others.shape.map((size, axis) => dim.equal(size, matrix.shape[axis]));
  if (matches.includes(false)) return false;
  if (matches.includes(undefined))
    fail('needs-constant', 'solve takes vectors or matrices according to their sizes, and a size is open');
  return true;
}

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
    if (!holdsVectors(A, B)) return solveOn(b, A, B, left);
    return b.op(ops.Squeeze, [solveOn(b, A, unsqueeze(b, B, [-1]), left), [-1]]);
  }),
];
