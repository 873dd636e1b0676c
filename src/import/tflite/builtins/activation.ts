// The activation functions that an operator's options may name.

import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { type Bounds, isImplied } from '../../../ops/quantized/index.ts';
import type { Call } from '../call.ts';
import { quantizationOf } from '../quantization.ts';

export const NONE = 0;
export const RELU = 1;
export const RELU_N1_TO_1 = 2;
export const RELU6 = 3;
const TANH = 4;

const BOUNDS = new Map<number, Bounds>([
  [NONE, [-Infinity, Infinity]],
  [RELU, [0, Infinity]],
  [RELU_N1_TO_1, [-1, 1]],
  [RELU6, [0, 6]],
]);

export const boundsOf = (activation: number): Bounds =>
  BOUNDS.get(activation) ??
  fail(
    'unsupported',
    `the fused activation ${['TANH', 'SIGN_BIT'][activation - TANH] ?? activation} is not supported here`,
  );

export function activate(b: Builder, x: Value, activation: number): Value {
  if (activation === NONE) return x;
  if (activation === TANH) return b.op(ops.Tanh, [x]);
  if (activation === RELU) return isFloat(x.dtype) ? b.op(ops.Relu, [x]) : b.op(ops.Max, [x, 0]);
  return b.op(ops.Clip, [x, ...boundsOf(activation)]);
}

/** As a recurrent cell applies it. */
export function cellActivationOf(activation: number): ops.Activation {
  if (activation === TANH || activation === RELU) return ops.namedActivation(activation === TANH ? 'Tanh' : 'Relu');
  return { apply: (b, x) => activate(b, x, activation) };
}

/** Outside the recurrent operators, kernels only clamp. Where quantising the result does that anyway, it is left to. */
export function fused(call: Call, x: Value, activation: number): Value {
  const bounds = boundsOf(activation);
  const quantization = quantizationOf(call.outputInfo());
  return quantization && isImplied(bounds, quantization) ? x : activate(call.b, x, activation);
}
