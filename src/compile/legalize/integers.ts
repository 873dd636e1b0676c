// Quantised products on integer kernels. Two centred bytes go in each int32, so one instruction does twice the
// multiplications that it would in float32.
import { limitsOf } from '../../base/dtype.ts';
import { aroundAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { lengthOf, numberIn } from '../../ir/types.ts';
import { withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { soleProducer } from '../../passes/match.ts';
import { decompose } from '../../rewrite/legalize.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { PairedConv, PairedMatMul } from './operators.ts';

/** Below this depth, pairing the operands costs more than it saves. */
const MIN_DEPTH = 16;
/** Above it, a sum could overflow. */
const MAX_DEPTH = Math.floor(2 ** 31 / 255 ** 2);

const isByte = ({ dtype }: Value): boolean => dtype === 'int8' || dtype === 'uint8';
const isSingle = (x: Value | undefined): boolean => !x || lengthOf(x.tensor) === 1;

/** Constant weights, whose summed axis is `depth`, with zero points that are single or lie along the other axis. */
function suits(x: Value, weights: Value, depth: number, group = 1): boolean {
  const { constant } = weights;
  if (!constant || !isByte(x) || !isByte(weights) || group !== 1 || (depth === 0 && constant.rank !== 2)) return false;
  return constant.dims[depth] >= MIN_DEPTH && constant.size / constant.dims[1 - depth] <= MAX_DEPTH;
}

/** Element `i` of the depth goes with `i + half`, which keeps both halves contiguous. */
function pairedWeights(weights: Tensor, zero: Tensor | undefined, depth: number): Tensor {
  const [outer, length, inner] = aroundAxis(weights.dims, depth);
  const values = weights.numbers();
  const zeros = zero?.numbers() ?? [0];
  const half = Math.ceil(length / 2);
  const pairs = new Int32Array(outer * half * inner);
  for (let at = 0; at < pairs.length; at++) {
    const row = Math.floor(at / (half * inner));
    const i = Math.floor(at / inner) % half;
    const column = at % inner;
    const from = (row * length + i) * inner + column;
    const centre = zeros[zeros.length === 1 ? 0 : depth === 0 ? column : row];
    const high = i + half < length ? values[from + half * inner] - centre : 0;
    pairs[at] = ((values[from] - centre) & 0xffff) | (high << 16);
  }
  return new Tensor('int32', weights.dims.with(depth, half), pairs);
}

function pairedOperands(
  b: Builder,
  { inputs }: Node<unknown>,
  axis: number,
  depth: number,
  group?: number,
): [Value, Tensor] | undefined {
  const [x, weights, zero, weightsZero] = inputs as [Value, Value, Value?, Value?];
  if (
    !weights.constant ||
    !suits(x, weights, depth, group) ||
    !isSingle(zero) ||
    (weightsZero && !weightsZero.constant)
  )
    return undefined;
  const length = weights.constant.dims[depth];
  const wide = ops.castTo(b, x, 'int32');
  const centred = zero ? b.op(ops.Sub, [wide, b.op(ops.Reshape, [ops.castTo(b, zero, 'int32'), []])]) : wide;
  const even = length % 2 === 0 ? centred : b.op(ops.Pad, [centred, [0, 1], undefined, [axis]]);
  const [low, high] = b.ops(ops.Split, [even], { axis, num_outputs: 2 });
  const pairs = b.op(ops.BitwiseOr, [b.op(ops.BitwiseAnd, [low, 0xffff]), b.op(ops.Mul, [high, 0x10000])]);
  return [pairs, pairedWeights(weights.constant, weightsZero?.constant, depth)];
}

/** For legalisation, where they go before the operators' own decompositions. */
export const pairingRules: readonly Rule[] = [
  defineRule('pair-matmul', ops.MatMulInteger, (node, b) => {
    const operands = pairedOperands(b, node, -1, 0);
    return operands && b.op(PairedMatMul, operands);
  }),
  defineRule('pair-conv', ops.ConvInteger, (node, b) => {
    const { group, ...window } = node.attrs;
    const operands = pairedOperands(b, node, 1, 1, group);
    return operands && b.op(PairedConv, operands, window);
  }),
];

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

/** What is quantised only to be dequantised again is rounded as a float. For use once products have taken their integers. */
export const roundAsFloats = defineRule('round-as-floats', ops.DequantizeLinear, (node, b) => {
  const quantize = soleProducer(node.input(0), ops.QuantizeLinear);
  if (!quantize || quantize.attrs.precision || !isByte(quantize.output)) return undefined;
  const [x, step] = quantize.operands;
  const scale = node.input(1);
  if (![x, step, scale, node.output].every(({ dtype }) => dtype === 'float32') || step.rank + scale.rank > 0)
    return undefined;
  const [zero, ownZero] = [quantize, node].map(({ inputs }) => (inputs[2] ? numberIn(inputs[2].tensor) : 0));
  if (zero === undefined || zero !== ownZero) return undefined;
  const [low, high] = limitsOf(quantize.output.dtype).map((limit) => Number(limit) - zero);
  return b.op(ops.Mul, [b.op(ops.Clip, [b.op(ops.Round, [b.op(ops.Div, [x, step])]), low, high]), scale]);
});

/** Products of dequantised operands, as integer products that are scaled afterwards. */
export const integerProductRules: readonly Rule[] = [
  defineRule('expose-quantised-product', ops.Gemm, (node, b) =>
    node.operands.slice(0, 2).every((operand) => producerOf(operand, ops.DequantizeLinear))
      ? decompose.apply(node as Node, b)
      : undefined,
  ),
  defineRule('integer-matmul', ops.MatMul, (node, b) => {
    const left = quantised(b, node.input(0));
    const right = quantised(b, node.input(1), 1);
    if (!left || !right || !suits(left.x, right.x, 0)) return undefined;
    const sums = b.op(ops.MatMulInteger, [left.x, right.x, left.zero, right.zero]);
    return b.op(ops.Mul, [ops.castTo(b, sums, 'float32'), b.op(ops.Mul, [left.scale, right.scale])]);
  }),
  defineRule('integer-conv', ops.Conv, (node, b) => {
    const left = quantised(b, node.input(0));
    const right = quantised(b, node.input(1), 0);
    const bias = node.inputs[2];
    if (!left || !right || !suits(left.x, right.x, 1, node.attrs.group)) return undefined;
    const perFilter = (vector: Value) => withTrailingAxes(b, vector, left.x.rank - 2);
    const sums = b.op(ops.ConvInteger, [left.x, right.x, left.zero, right.zero], node.attrs);
    const scaled = b.op(ops.Mul, [ops.castTo(b, sums, 'float32'), perFilter(b.op(ops.Mul, [left.scale, right.scale]))]);
    return bias ? b.op(ops.Add, [scaled, perFilter(bias)]) : scaled;
  }),
];
