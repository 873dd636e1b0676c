// The operators that only legalisation writes. No model holds one, so they are not among those that importers see.
import type { Encoded } from '../../base/encoded.ts';
import { type AttrSpec, type Attrs, attr } from '../../ir/attrs.ts';
import { type AnyOp, defineOp, type InferContext } from '../../ir/op.ts';
import { erased, type TensorType, tensorType } from '../../ir/types.ts';
import { sumType } from '../../loop-ir/arithmetic.ts';
import { roundToHalf } from '../../loop-ir/math/half.ts';
import { floatPower } from '../../loop-ir/math/power.ts';
import { resultOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { Forest } from '../../ops/ml/forest.ts';
import { lowerConv, lowerMatMul } from '../../ops/nn/lower/products.ts';
import { WINDOW_ATTRS } from '../../ops/nn/window.ts';
import * as quantized from '../../ops/quantized/index.ts';
import { isOp, OPS } from '../../ops/registry.ts';
import { DepthwiseConv } from './integers/depthwise.ts';
import { RuntimeCall } from './runtime-calls.ts';

/** The type of what an operator on floats gives, with the sums of these factors for its elements. */
function widened(op: AnyOp, factors: readonly TensorType[], attrs: Attrs, context: InferContext): TensorType {
  const floats = factors.map(({ shape }) => tensorType('float32', shape));
  return tensorType(sumType(factors[0].dtype), resultOf(op, floats, attrs, context).shape);
}

/** A MatMul of bytes that is summed in int32, or of bfloat16 that is summed in float32. */
export const WideningMatMul = defineOp({
  name: 'WideningMatMul',
  inputs: ['a:tensor', 'b:tensor'],
  multipliesMatrices: true,
  infer: (operands, _, context) => widened(ops.MatMul, operands, {}, context),
  lower: ([a, b], _, context) => lowerMatMul(a, b, context),
});

/** The same for a Conv, whose input is padded with the scalar `padding`. */
export const WideningConv = defineOp({
  name: 'WideningConv',
  inputs: ['x:tensor', 'weights:tensor', 'padding:tensor?'],
  attrs: { ...WINDOW_ATTRS, group: attr.int(1) },
  infer: ([x, weights], attrs, context) => widened(ops.Conv, [x, weights], attrs, context),
  lower: ([x, weights, padding], attrs, context) => lowerConv([x, weights], attrs, context, padding),
});

/** A constant of float32 that is held in fewer bits, which nothing folds. */
export const EncodedWeights = defineOp({
  name: 'EncodedWeights',
  inputs: [],
  attrs: { encoded: attr.opaque() as AttrSpec<Encoded, true> },
  infer: (_, { encoded }) => tensorType('float32', encoded.levels.dims),
  lower: (_, { encoded }, context) => context.encoded(encoded),
});

/** A product of bytes that are scaled in blocks, with a matrix of EncodedWeights in the same blocks. */
export const BlockMatMul = defineOp({
  name: 'BlockMatMul',
  inputs: ['levels:int', 'weights', 'scales', 'sums:int'],
  infer: ([levels, weights], _, context) =>
    widened(ops.MatMul, [{ ...levels, dtype: 'float32' }, weights], {}, context),
  lower: ([levels, weights, scales, sums], _, context) => lowerMatMul(levels, weights, context, { scales, sums }),
});

/** A cast of float32 to sixteen bits and back. Unlike the two, it runs in vectors and within a product's kernel. */
export const RoundToHalf = defineOp({
  name: 'RoundToHalf',
  inputs: ['x'],
  attrs: { to: attr.dtype() },
  elementwise: true,
  infer: ([x]) => erased(x),
  evaluate: ([x], { to }) => ops.castTensor(ops.castTensor(x, to), x.dtype),
  lower: ([x], { to }, context) => context.elementwise([x], (element) => roundToHalf(element, to)),
});

/** A power that is right to the last place. */
export const ExactPow = defineOp({
  name: 'ExactPow',
  inputs: ['base', 'exponent'],
  elementwise: true,
  infer: (operands, _, context) => resultOf(ops.Pow, operands, {}, context),
  lower: (operands, _, context) => context.elementwise(operands, (base, exponent) => floatPower(base, exponent, true)),
});

/** A softmax of float32 along the last axis, whose operand comes from a product. */
export const AttentionWeights = defineOp({
  name: 'AttentionWeights',
  inputs: ['scores'],
  infer: ([scores]) => erased(scores),
  lower: ([scores], _, context) => context.softmax(scores),
});

/** By name, all that a legalised graph may hold: what `parseGraph` needs to read one back. */
export const LEGALIZED_OPS: ReadonlyMap<string, AnyOp> = new Map([
  ...OPS,
  ...[...Object.values<unknown>(quantized).filter(isOp), DepthwiseConv].map((op): [string, AnyOp] => [op.name, op]),
  ...[
    WideningMatMul,
    WideningConv,
    EncodedWeights,
    BlockMatMul,
    Forest,
    RoundToHalf,
    ExactPow,
    AttentionWeights,
    RuntimeCall,
  ].map((op): [string, AnyOp] => [op.name, op]),
]);
