import { isDType, isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { TensorInfo } from '../../codec/tflite/schema.ts';
import { dtypeOf, typeName } from '../../codec/tflite/tensors.ts';
import type { Quantization } from '../../ops/quantized/index.ts';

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
