// A recurrent operator always multiplies its input by a matrix. Where the source had none, that only reorders columns.
import { evaluateConstant } from '../../interp/constants.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

const isOneHot = ({ producer }: Value): boolean =>
  producer?.op === ops.OneHot || (Boolean(producer?.op.moves) && isOneHot(producer?.input(0) as Value));

/** For each column of a square matrix, the row of its single 1. */
function rowsPicked(elements: ArrayLike<number>, size: number): number[] | undefined {
  const rows = new Array<number>(size).fill(-1);
  for (let at = 0; at < elements.length; at++) {
    if (elements[at] === 0) continue;
    if (elements[at] !== 1 || rows[at % size] >= 0) return undefined;
    rows[at % size] = Math.floor(at / size);
  }
  return rows.includes(-1) || new Set(rows).size < size ? undefined : rows;
}

export const permuteColumns = defineRule('permute-columns', ops.MatMul, (node, b) => {
  const [x, weights] = node.operands;
  const [size, columns] = weights.rank === 2 ? weights.shape : [];
  if (typeof size !== 'number' || size !== columns || weights.dtype !== 'float32') return undefined;
  const matrix = weights.constant ?? (isOneHot(weights) ? evaluateConstant(weights) : undefined);
  // One element settles it for learnt weights, which can then stay in their file.
  const rows =
    matrix?.size && [0, 1].includes(Number(matrix.excerpt(0, 1).item())) && rowsPicked(matrix.numbers(), size);
  return rows ? b.op(ops.Gather, [x, rows], { axis: -1 }) : undefined;
});
