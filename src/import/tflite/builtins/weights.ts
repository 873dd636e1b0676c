// The weights and biases of the operators that multiply and accumulate.

import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { typeName } from '../../../codec/tflite/tensors.ts';
import type { Value } from '../../../ir/graph.ts';
import { formatShape } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { dequantize } from '../../../ops/quantized/index.ts';
import type { Call } from '../call.ts';
import { quantizationOf } from '../quantization.ts';

export function withRank(x: Value, rank: number, what: string): Value {
  if (x.rank !== rank) fail('ill-typed', `${what} must have rank ${rank}, and has the shape ${formatShape(x.shape)}`);
  return x;
}

export function weightsAt(call: Call, position: number): Value {
  const { b, scope } = call;
  const info = call.inputInfo(position);
  const quantization = quantizationOf(info);
  // Before TFLite had int8, operators with float results took signed weights in uint8 tensors.
  if (quantization?.dtype === 'uint8' && typeName(call.outputInfo()) === 'float32') {
    const stored = call.input(position, 'stored');
    const signed = stored.constant
      ? b.constant(ops.castTensor(stored.constant, 'int8'))
      : ops.castTo(b, stored, 'int8');
    const zeros = quantization.zeros.map(() => 0);
    return dequantize(b, signed, { ...quantization, dtype: 'int8', zeros }, scope.isDequantized);
  }
  return call.input(position);
}

export const optionalWeightsAt = (call: Call, position: number): Value | undefined =>
  call.has(position) ? weightsAt(call, position) : undefined;

/** An integer bias is added to the sums of products as it is, so it has their scale, whatever the file says. */
export function biasAt(call: Call, position: number, factors: readonly [number, number]): Value | undefined {
  if (!call.has(position)) return undefined;
  const [input, weights] = factors.map((factor) => quantizationOf(call.inputInfo(factor)));
  const bias = call.input(position, 'stored');
  if (!input || !weights || isFloat(bias.dtype)) return call.input(position);
  const scales = weights.scales.map((scale) => scale * input.scales[0]);
  if (scales.length > 1 && withRank(bias, 1, 'the bias').shape[0] !== scales.length)
    fail('ill-typed', `a bias of shape ${formatShape(bias.shape)} does not fit ${scales.length} channels`);
  if (call.form === 'stored') return bias;
  return dequantize(
    call.b,
    bias,
    { dtype: bias.dtype, scales, zeros: scales.map(() => 0), axis: 0 },
    call.scope.isDequantized,
  );
}
