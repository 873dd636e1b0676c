import { range } from '../../../base/arrays.ts';
import { isInteger } from '../../../base/dtype.ts';
import type { Value } from '../../../ir/graph.ts';
import { productOf, reshape, sizesOf, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { operandOrders, soleProducer } from '../../../passes/match.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { FullyConnected } from '../operators.ts';
import { isWeights, relaid } from './weights.ts';

const fullyConnect = defineRule('fully-connect', ops.MatMul, ({ operands: [x, weights] }, b) =>
  x.dtype === 'float32' && x.rank > 1 && weights.rank === 2 && isWeights(weights) && !weights.shape.includes(0)
    ? b.op(FullyConnected, [x, relaid(b, weights, [1, 0])])
    : undefined,
);

const takeInBias = defineRule('take-in-bias', ops.Add, (node, b) => {
  for (const [sums, bias] of operandOrders(node)) {
    const layer = soleProducer(sums, FullyConnected);
    if (!layer || layer.inputs[2] || !isWeights(bias) || bias.rank > sums.rank) continue;
    const width = sums.shape.at(-1);
    if (bias.shape.at(-1) === width && bias.shape.slice(0, -1).every((size) => size === 1))
      return b.copy(layer, layer.inputs.with(2, reshape(b, bias, [Number(width)])));
  }
  return undefined;
});

/** These make fewer or faster calls of nodes that could be written as they are. */
export const DENSE_RULES: readonly Rule[] = [fullyConnect, takeInBias];

const vectorsAsMatrices = defineRule('vectors-as-matrices', ops.MatMul, ({ operands: [x, y] }, b) => {
  if (x.rank > 1 && y.rank > 1) return undefined;
  const product = b.op(ops.MatMul, [unsqueeze(b, x, x.rank > 1 ? [] : [0]), unsqueeze(b, y, y.rank > 1 ? [] : [1])]);
  const added = [x, y].flatMap(({ rank }, i) => (rank > 1 ? [] : [product.rank - 2 + i]));
  return b.op(ops.Squeeze, [product, added]);
});

const sumProducts = defineRule('sum-products', ops.MatMul, ({ operands: [x, y] }, b) =>
  isInteger(x.dtype)
    ? b.op(ops.ReduceSum, [b.op(ops.Mul, [unsqueeze(b, x, [-1]), unsqueeze(b, y, [-3])]), [-2]], { keepdims: false })
    : undefined,
);

const mergeBatches = defineRule('merge-batches', ops.MatMul, ({ operands, output }, b) => {
  const count = output.rank - 2;
  if (count <= 3) return undefined;
  const [x, y] = operands.map((operand) => unsqueeze(b, operand, range(output.rank - operand.rank)));
  const spread = (one: Value, other: Value) =>
    b.op(ops.Expand, [one, vectorOf(b, [...sizesOf(b, other, range(count)), 1, 1])]);
  const [left, right] = [spread(x, y), spread(y, x)];
  const batch = sizesOf(b, left, range(count));
  const stacks = [left, right].map((each) => reshape(b, each, [productOf(b, batch), ...sizesOf(b, each, [-2, -1])]));
  const product = b.op(ops.MatMul, stacks);
  return reshape(b, product, [...batch, ...sizesOf(b, product, [1, 2])]);
});

export const PRODUCT_RULES: readonly Rule[] = [vectorsAsMatrices, sumProducts, mergeBatches];
