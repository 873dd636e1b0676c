// What the converters of TFLite's integer kernels share. They work on tensors as stored.
import { complete } from '../../../../base/arrays.ts';
import { DTYPES, type DType } from '../../../../base/dtype.ts';
import type { Value } from '../../../../ir/graph.ts';
import type { Quantization, Signature } from '../../../../ops/quantized/index.ts';
import type { Call } from '../../call.ts';
import { quantizationOf } from '../../quantization.ts';

/** Gives nothing where TFLite has no such kernel for these types, and the operator is then read as real numbers. */
export type Kernel = (call: Call) => Value | undefined;
export type Kernels = Readonly<Record<string, Kernel>>;

export const BYTES: readonly DType[] = ['int8', 'uint8'];
export const NARROW: readonly DType[] = [...BYTES, 'int16'];

/** With one scale. An integer of 16 bits has no zero point. */
export function isActivation(quantization: Quantization | undefined, types = NARROW): quantization is Quantization {
  if (!quantization || !types.includes(quantization.dtype) || quantization.scales.length > 1) return false;
  return quantization.scales[0] > 0 && (DTYPES[quantization.dtype].bits === 8 || quantization.zeros[0] === 0);
}

export const quantizationAt = (call: Call, position: number): Quantization | undefined =>
  quantizationOf(call.inputInfo(position));

/** Of an operator whose result, and whose operands at `positions`, are all activations of these types. */
export function signatureOf(call: Call, positions: readonly number[], types = NARROW): Signature | undefined {
  const result = quantizationOf(call.outputInfo());
  const operands = complete(positions.map((position) => quantizationAt(call, position)));
  return isActivation(result, types) && operands?.every((x) => isActivation(x, types))
    ? { operands, result }
    : undefined;
}
