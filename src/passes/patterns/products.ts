// A product of matrices takes in its bias and the Transposes of its operands.
import * as ops from '../../ops/index.ts';
import { operandOrders, sameShape, soleProducer } from '../match.ts';
import { definePattern, type OperatorPattern } from './pattern.ts';

const biasIntoGemm = definePattern(ops.Gemm, [ops.Add], (node, b) => {
  for (const [product, bias] of operandOrders(node)) {
    if (product === bias || product.rank !== 2 || !sameShape(product, node.output)) continue;
    const gemm = soleProducer(product, ops.Gemm);
    if (gemm && !gemm.inputs[2]) return b.copy(gemm, gemm.inputs.with(2, bias), { beta: 1 })[0];
    const factors = soleProducer(product, ops.MatMul)?.operands;
    if (factors?.every((factor) => factor.rank === 2)) return b.op(ops.Gemm, [...factors, bias]);
  }
  return undefined;
});

/** The rules for Transposes do the rest. */
const transposedProduct = definePattern(ops.Gemm, [ops.MatMul], ({ operands }, b) =>
  operands.every((factor) => factor.rank === 2) &&
  operands.some((factor) => soleProducer(factor, ops.Transpose) && !factor.producer?.input(0).constant)
    ? b.op(ops.Gemm, operands)
    : undefined,
);

export const productPatterns: readonly OperatorPattern[] = [biasIntoGemm, transposedProduct];
