// An Einsum over grouped heads multiplies a whole group's queries as the rows of one matrix. These rules keep such axes
// apart, as a batch that the right factor is broadcast along, so that nothing is left to reshape between two products.
import { range, sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { reshape, sizeOf, sizesOf, transpose, unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { reshapeRules } from '../../passes/simplify/reshapes.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { readsElements } from '../fuse/uses.ts';

const isBatched = ({ operands, output }: Node<unknown>): boolean =>
  output.rank > 2 && operands.every((x) => x.rank === output.rank && !x.constant);

/** Whether `apart` is `merged` with its rows split into several axes. */
function splitsRows({ shape: apart }: Value, { shape: merged }: Value): boolean {
  const row = merged.length - 2;
  const rows = apart.slice(row, -1);
  return rows.length > 1 && sameItems(apart.toSpliced(row, rows.length, dim.product(rows)), merged);
}

const orderRowsBefore = defineRule(
  'order-rows-before-product',
  ops.Transpose,
  ({ operands: [x], attrs: { perm } }, b) => {
    const product = [...x.users].filter(readsElements).length === 1 ? producerOf(x, ops.MatMul) : undefined;
    if (!product || !perm || !isBatched(product)) return undefined;
    const [left, right] = product.operands;
    const isRow = (axis: number) => axis === x.rank - 2 || (axis < x.rank - 2 && right.shape[axis] === 1);
    const movesOnlyRows = perm.every((from, to) => from === to || isRow(from));
    return movesOnlyRows ? b.op(ops.MatMul, [transpose(b, left, perm), right]) : undefined;
  },
);

const mergeRowsAfter = defineRule('merge-rows-after-product', ops.MatMul, (node, b) => {
  const [merged, right] = node.operands;
  const apart = producerOf(merged, ops.Reshape)?.input(0);
  if (!apart || !isBatched(node) || !splitsRows(apart, merged)) return undefined;
  if (!sameItems(merged.shape.slice(0, -1), node.output.shape.slice(0, -1))) return undefined;
  const sums = b.op(ops.MatMul, [apart, unsqueeze(b, right, range(apart.rank - right.rank, right.rank - 2))]);
  return reshape(b, sums, [...sizesOf(b, merged).slice(0, -1), sizeOf(b, right, -1)]);
});

export const rowRules: readonly Rule[] = [mergeRowsAfter, ...reshapeRules, orderRowsBefore];
