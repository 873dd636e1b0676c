// MatMulNBits at `accuracy_level` 4 allows its input to be rounded to bytes, with a scale for each block of the depth.
// Each block is then an integer product.
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { arithmetic, reshape, sizesOf, swapLast } from '../../ops/build/index.ts';
import { blockWeights } from '../../ops/contrib/blocks.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { encodedWeights, encodingOf } from './encoded-weights.ts';
import type { HalfChains } from './halves.ts';
import { BlockMatMul } from './operators.ts';

const INT8_LEVEL = 4;
/** Keeps the reciprocal of a block of zeros finite. */
const LEAST_PEAK = 2 ** -100;

/** The levels, and for each block its scale and the sum of its levels. */
function inBlocks(b: Builder, x: Value, blocks: number, size: number): [levels: Value, scales: Value, sums: Value] {
  const { mul, div, max } = arithmetic(b);
  const sizes = sizesOf(b, x);
  const outer = sizes.slice(0, -1);
  const split = reshape(b, x, [...outer, blocks, size]);
  const peaks = max(b.op(ops.ReduceMax, [b.op(ops.Abs, [split]), [-1]], { keepdims: true }), LEAST_PEAK);
  const levels = ops.castTo(b, b.op(ops.Round, [mul(split, div(127, peaks))]), 'int8');
  const sums = b.op(ops.ReduceSum, [ops.castTo(b, levels, 'int32'), [-1]], { keepdims: false });
  return [reshape(b, levels, sizes), reshape(b, div(peaks, 127), [...outer, blocks]), sums];
}

export const blockProduct = (halves: HalfChains): Rule =>
  defineRule('block-product', ops.MatMulNBits, (node, b) => {
    const { K, block_size, accuracy_level } = node.attrs;
    if (accuracy_level !== INT8_LEVEL || K % block_size !== 0 || block_size % 16 !== 0) return undefined;
    const dequantize = producerOf(blockWeights(b, node.inputs, node.attrs), ops.DequantizeLinear);
    const encoded = dequantize && encodingOf(dequantize);
    if (!encoded || encoded.quantization?.block !== block_size) return undefined;
    const [levels, scales, sums] = inBlocks(b, halves.widened(b, node.input(0)), K / block_size, block_size);
    const product = b.op(BlockMatMul, [levels, swapLast(b, encodedWeights(b, encoded)), scales, sums]);
    const bias = node.inputs[5];
    return halves.narrowed(b, bias ? b.op(ops.Add, [product, halves.widened(b, bias)]) : product, node.output.dtype);
  });
