// Without XNNPACK, ADD makes an infinity the largest finite number. That is the same to a softmax over masked scores,
// unless a whole row is masked. A model that looks for such rows has its masks' infinities put back.
import { LARGEST_FLOAT32 } from '../../../base/dtype.ts';
import type { Node, Region, Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { operandOrders, uniformValue } from '../../../passes/match.ts';
import type { Rewriter } from '../../../rewrite/rewriter.ts';
import { defineRule } from '../../../rewrite/rule.ts';

/** How many nodes lie between a mask and its sum at most, or between the sum and a test of it. */
const MAX_DEPTH = 6;

const passesOn = ({ op }: Node): boolean =>
  Boolean(op.moves) || [ops.Where, ops.Add, ops.Cast].some((each) => each === op);

function mayMask(x: Value, depth = MAX_DEPTH): boolean {
  if (x.dtype !== 'float32') return false;
  if (x.constant) return x.constant.numbers().includes(-Infinity);
  const node = x.producer;
  if (!node) return true;
  if (node.is(ops.ConstantOfShape)) return node.attrs.value.item() === -Infinity;
  return depth > 0 && passesOn(node) && node.operands.some((operand) => mayMask(operand, depth - 1));
}

const THROUGH: readonly AnyOp[] = [ops.Softmax, ops.ReduceMax];

const isTest = ({ op, operands }: Node): boolean =>
  op === ops.IsNaN || op === ops.IsInf || (op === ops.Equal && operands.some((x) => uniformValue(x) === -Infinity));

function isTested(x: Value, depth = MAX_DEPTH): boolean {
  const leadsOn = (user: Node) =>
    depth > 0 && (passesOn(user) || THROUGH.includes(user.op)) && user.outputs.some((y) => isTested(y, depth - 1));
  return [...x.users].some((user) => isTest(user) || leadsOn(user));
}

const restoreMask = defineRule('restore-mask', ops.Add, (node, b) => {
  const masks = operandOrders(node).flatMap(([, mask]) => (mayMask(mask) ? [mask] : []));
  const [sum] = b.copy(node, node.inputs);
  return masks.length > 0
    ? masks.reduce((y, mask) => b.op(ops.Where, [b.op(ops.Less, [mask, -LARGEST_FLOAT32]), mask, y]), sum)
    : undefined;
});

export function keepTestedInfinities(graph: Region, rewriter: Rewriter): void {
  const nodes = graph.allNodes();
  if (!nodes.some(isTest)) return;
  for (const node of nodes.filter(({ op, output }) => op === ops.Add && isTested(output)))
    rewriter.apply(restoreMask, node);
}
