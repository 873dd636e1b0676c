// Integers that stand for real numbers. Operators compute on the real numbers, between these two conversions.
import { product, range, sameItems } from '../../base/arrays.ts';
import { DTYPES, type DType, isDType, isInteger, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { TensorInfo } from '../../codec/tflite/schema.ts';
import { dtypeOf, typeName } from '../../codec/tflite/tensors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** real = (stored − zero) × scale, with one pair in all or one for each position along `axis`. */
export interface Quantization {
  readonly dtype: DType;
  readonly scales: readonly number[];
  readonly zeros: readonly number[];
  readonly axis: number;
}

export function quantizationOf(info: TensorInfo): Quantization | undefined {
  const type = typeName(info);
  const { quantization, shape, name } = info;
  if (!quantization || !isDType(type) || !isInteger(type)) return undefined;
  const { scale: scales, zero_point, quantized_dimension, details_type } = quantization;
  if (details_type !== 0)
    fail('unsupported', `the tensor '${name}' is quantised by blocks or by a custom scheme, which is not supported`);
  if (scales.every((scale) => scale === 0)) return undefined;
  // Old converters gave a bias the axis of its kernel.
  const axis = shape.length === 1 || scales.length === 1 ? 0 : quantized_dimension;
  const zeros = zero_point.length > 1 ? zero_point : scales.map(() => zero_point[0] ?? 0);
  if (zeros.length !== scales.length || (scales.length > 1 && scales.length !== shape[axis]))
    fail(
      'invalid-model',
      `the tensor '${name}' of shape [${shape}] has ${scales.length} scales and ${zeros.length} zero points`,
    );
  return { dtype: dtypeOf(info), scales, zeros, axis };
}

export const sameQuantization = (a: Quantization, b: Quantization): boolean =>
  a.scales.length === 1 && a.dtype === b.dtype && sameItems(a.scales, b.scales) && sameItems(a.zeros, b.zeros);

/** The least and the greatest real number that a tensor can hold. */
export function rangeOf({ dtype, scales, zeros }: Quantization): readonly [number, number] {
  if (scales.length > 1) fail('unsupported', 'only a constant may have a scale for each channel');
  const [low, high] = limitsOf(dtype).map((limit) => (Number(limit) - zeros[0]) * scales[0]);
  return [low, high];
}

const parameter = (dtype: DType, values: readonly number[]): Tensor =>
  Tensor.of(dtype, values.length > 1 ? [values.length] : [], values);

/** The scale and the zero point as floats that broadcast against `x`. */
function spread(b: Builder, x: Value, { scales, zeros, axis }: Quantization): Value[] {
  const trailing = scales.length > 1 ? range(x.rank - 1 - axis, 1) : [];
  return [scales, zeros].map((values) => unsqueeze(b, b.constant(parameter('float32', values)), trailing));
}

function dequantizeConstant(stored: Tensor, { scales, zeros, axis }: Quantization): Tensor {
  return new Tensor('float32', stored.dims, () => {
    const values = stored.values();
    const run = product(stored.dims.slice(axis + 1));
    const real = new Float32Array(stored.size);
    for (let i = 0; i < real.length; i++) {
      const channel = Math.floor(i / run) % scales.length;
      real[i] = (Number(values[i]) - zeros[channel]) * scales[channel];
    }
    return real;
  });
}

/** As arithmetic, which a type that DequantizeLinear lacks always is, it converts a constant at once. */
export function dequantize(b: Builder, x: Value, how: Quantization, asArithmetic: boolean): Value {
  const { dtype, scales, zeros, axis } = how;
  if (!asArithmetic && (DTYPES[dtype].bits <= 16 || dtype === 'int32')) {
    const operands = [x, parameter('float32', scales), parameter(dtype, zeros)];
    return b.op(ops.DequantizeLinear, operands, scales.length > 1 ? { axis } : {});
  }
  if (x.constant) return b.constant(dequantizeConstant(x.constant, how), x.name);
  const [scale, zero] = spread(b, x, how);
  return b.op(ops.Mul, [b.op(ops.Sub, [ops.castTo(b, x, 'float32'), zero]), scale]);
}

export function quantize(b: Builder, x: Value, how: Quantization, asArithmetic: boolean): Value {
  const { dtype, scales, zeros, axis } = how;
  if (!asArithmetic && DTYPES[dtype].bits <= 16) {
    const operands = [x, parameter('float32', scales), parameter(dtype, zeros)];
    return b.op(ops.QuantizeLinear, operands, scales.length > 1 ? { axis } : {});
  }
  const [scale, zero] = spread(b, x, how);
  const steps = b.op(ops.Add, [b.op(ops.Round, [b.op(ops.Div, [x, scale])]), zero]);
  const wide = DTYPES[dtype].bits > 16 ? ops.castTo(b, steps, 'float64') : steps;
  return ops.castTo(b, b.op(ops.Clip, [wide, ...limitsOf(dtype)]), dtype);
}
