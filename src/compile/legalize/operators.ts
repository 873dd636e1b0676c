// The operators that only legalisation writes. No model holds one, so they are not among those that importers see.
import { attr } from '../../ir/attrs.ts';
import { type AnyOp, defineOp } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { roundToHalf } from '../../loop-ir/math/half.ts';
import { floatPower } from '../../loop-ir/math/power.ts';
import { resultOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { lowerConv, lowerMatMul } from '../../ops/nn/lower/products.ts';
import { WINDOW_ATTRS } from '../../ops/nn/window.ts';
import { OPS } from '../../ops/registry.ts';

/** Each int32 holds two int16, and the product of two elements is the sum of theirs. */
export const PairedMatMul = defineOp({
  name: 'PairedMatMul',
  inputs: ['a', 'b'],
  infer: (operands, _, context) => resultOf(ops.MatMul, operands, {}, context),
  lower: ([a, b], _, context) => lowerMatMul(a, b, context, true),
});

/** As PairedMatMul, for a convolution of one group. */
export const PairedConv = defineOp({
  name: 'PairedConv',
  inputs: ['x', 'weights'],
  attrs: WINDOW_ATTRS,
  infer: (operands, attrs, context) => resultOf(ops.Conv, operands, { ...attrs, group: 1 }, context),
  lower: (operands, attrs, context) => lowerConv(operands, { ...attrs, group: 1 }, context, true),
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

/** By name, all that a legalised graph may hold: what `parseGraph` needs to read one back. */
export const LEGALIZED_OPS: ReadonlyMap<string, AnyOp> = new Map([
  ...OPS,
  ...[PairedMatMul, PairedConv, RoundToHalf, ExactPow].map((op): [string, AnyOp] => [op.name, op]),
]);
