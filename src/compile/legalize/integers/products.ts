// Quantised products on integer kernels.
import { isByte } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import type { Op } from '../../../ir/op.ts';
import { lengthOf } from '../../../ir/types.ts';
import { withTrailingAxes } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { byPhases } from '../../../ops/nn/conv-transpose.ts';
import { Scale } from '../../../ops/quantized/index.ts';
import { operandOrders, scalarValue, soleProducer, uniformValue } from '../../../passes/match.ts';
import { decompose } from '../../../rewrite/legalize.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';

/** Above this depth, a sum could overflow. */
const MAX_DEPTH = Math.floor(2 ** 31 / 255 ** 2);

const isSingle = (x: Value | undefined): boolean => !x || lengthOf(x.tensor) === 1;

/** Constant weights, with a position on the axis `channels` for each sum. */
function suits(x: Value, weights: Value, channels: number): boolean {
  const { constant } = weights;
  if (!constant || !isByte(x.dtype) || !isByte(weights.dtype)) return false;
  return constant.size / constant.dims[channels] <= MAX_DEPTH;
}

/** A dequantised float32, as its parts. Its scale is single, or else lies along `axis`. */
function quantised(b: Builder, value: Value, axis?: number) {
  const flip = value.rank === 2 && producerOf(value, ops.Transpose)?.attrs.perm?.[0] === 1 ? value.producer : undefined;
  const node = producerOf(flip?.input(0) ?? value, ops.DequantizeLinear);
  if (node?.attrs.block_size !== 0 || value.dtype !== 'float32') return undefined;
  const [given, scale, zero] = node.inputs as [Value, Value, Value?];
  const along = (node.attrs.axis + value.rank) % value.rank;
  if (scale.dtype !== 'float32' || !((isSingle(scale) && isSingle(zero)) || (flip ? 1 - along : along) === axis))
    return undefined;
  const flipped = () => (given.constant ? b.constant(given.constant.transpose([1, 0])) : b.op(ops.Transpose, [given]));
  return { x: flip ? flipped() : given, zero, scale: isSingle(scale) ? b.op(ops.Reshape, [scale, []]) : scale };
}

function scaledByFilter(b: Builder, sums: Value, scales: Value, bias: Value | undefined): Value {
  const perFilter = (vector: Value) => withTrailingAxes(b, vector, sums.rank - 2);
  return b.op(Scale, [sums, perFilter(scales), bias ? perFilter(bias) : 0]);
}

/** Products of dequantised operands, as integer products that are scaled afterwards. */
export const integerProductRules: readonly Rule[] = [
  defineRule('expose-quantised-product', ops.Gemm, (node, b) =>
    node.operands.slice(0, 2).every((operand) => producerOf(operand, ops.DequantizeLinear))
      ? decompose.apply(node as Node, b)
      : undefined,
  ),
  defineRule('expose-integer-product', [ops.QLinearConv, ops.QLinearMatMul] as Op[], decompose.apply),
  defineRule('integer-matmul', ops.MatMul, (node, b) => {
    const left = quantised(b, node.input(0));
    const right = quantised(b, node.input(1), 1);
    if (!left || !right || right.x.rank !== 2 || !suits(left.x, right.x, 1)) return undefined;
    const sums = b.op(ops.MatMulInteger, [left.x, right.x, left.zero, right.zero]);
    return b.op(Scale, [sums, b.op(ops.Mul, [left.scale, right.scale]), 0]);
  }),
  defineRule('bias-into-scale', ops.Add, (node, b) => {
    for (const [product, bias] of operandOrders(node)) {
      const scale = soleProducer(product, Scale);
      if (scale && scalarValue(scale.input(2)) === 0 && bias.rank <= 1)
        return b.copy(scale, scale.inputs.with(2, bias));
    }
    return undefined;
  }),
  defineRule('integer-conv', ops.Conv, (node, b) => {
    const left = quantised(b, node.input(0));
    const right = quantised(b, node.input(1), 0);
    if (!left || !right || !suits(left.x, right.x, 0)) return undefined;
    const sums = b.op(ops.ConvInteger, [left.x, right.x, left.zero, right.zero], node.attrs);
    return scaledByFilter(b, sums, b.op(ops.Mul, [left.scale, right.scale]), node.inputs[2]);
  }),
  defineRule('integer-conv-transpose', ops.ConvTranspose, (node, b) => {
    const left = quantised(b, node.input(0));
    const right = quantised(b, node.input(1), node.attrs.group === 1 ? 1 : undefined);
    if (!left || !right || (right.zero && uniformValue(right.zero) !== 0) || !suits(left.x, right.x, 1))
      return undefined;
    const fill = left.zero && b.op(ops.Reshape, [left.zero, []]);
    const sums = byPhases(b, left.x, right.x, node.attrs, {
      fill,
      dtype: 'int32',
      convolve: (part, kernel, window) => b.op(ops.ConvInteger, [part, kernel, fill], window),
    });
    return scaledByFilter(b, sums, b.op(ops.Mul, [left.scale, right.scale]), node.inputs[2]);
  }),
];
