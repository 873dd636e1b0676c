// The weights and biases of layers that multiply integers.
import { range } from '../../base/arrays.ts';
import { limitsOf } from '../../base/dtype.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import { type Node, producerOf, Value } from '../../ir/graph.ts';
import { castTensor, DequantizeLinear } from '../../ops/index.ts';
import { quantizationIn } from '../../ops/quantized/index.ts';
import { type Call, constantOf, type Operand, Quantized, typeOf } from './calls.ts';
import type { Runtime } from './kernels.ts';

/** The axis of the weights that has the output channels, and the position of the bias. The weights are operand 1. */
const PRODUCTS: Readonly<Record<string, { readonly channels: number; readonly bias: number } | undefined>> = {
  CONV_2D: { channels: 0, bias: 2 },
  DEPTHWISE_CONV_2D: { channels: 3, bias: 2 },
  TRANSPOSE_CONV: { channels: 0, bias: 3 },
  FULLY_CONNECTED: { channels: 0, bias: 2 },
};

export const isProduct = ({ builtin }: Call): boolean => builtin in PRODUCTS;

interface Stored {
  readonly conversion: Node;
  readonly levels: Tensor;
  readonly how: Quantization;
}

function storedBehind(x: Operand | undefined): Stored | undefined {
  const conversion = x instanceof Value ? (producerOf(x, DequantizeLinear) as Node | undefined) : undefined;
  const levels = conversion?.input(0).constant;
  const how = quantizationIn(conversion);
  return conversion && levels && how && { conversion, levels, how };
}

/** The weights as the kernels for signed integers take them: symmetric, with a scale for each output channel or for all. */
function signedWeights({ builtin }: Call, { levels, how }: Stored, keepsNibbles: boolean): Quantized | undefined {
  const axis = PRODUCTS[builtin]?.channels ?? 0;
  const isSigned = ['int8', 'int4'].includes(how.dtype) && how.zeros.every((zero) => zero === 0);
  if (!isSigned || (how.scales.length > 1 && how.axis !== axis) || !how.scales.every((scale) => scale > 0))
    return undefined;
  const count = builtin === 'FULLY_CONNECTED' ? how.scales.length : levels.dims[axis];
  const scales = range(count).map((i) => how.scales[i % how.scales.length]);
  // A row of nibbles must end at a whole byte.
  const dtype = keepsNibbles && builtin === 'FULLY_CONNECTED' && levels.dims[1] % 2 === 0 ? how.dtype : 'int8';
  return new Quantized(castTensor(levels, dtype), { dtype, scales, zeros: scales.map(() => 0), axis });
}

/** A bias in units of the sums of products, if it is a constant that fits. */
function integerBias(bias: Operand, x: Quantized, { quantization }: Quantized): Quantized | undefined {
  const stored = storedBehind(bias);
  const given = (stored?.levels ?? constantOf(bias))?.numbers();
  if (!given) return undefined;
  const { scales: own = [1], zeros = [0] } = stored?.how ?? {};
  const scales = quantization.scales.map((scale) => Math.fround(scale * x.quantization.scales[0]));
  const steps = Array.from(given, (level, i) => {
    const ratio = own[i % own.length] / scales[i % scales.length];
    return Math.round((level - zeros[i % zeros.length]) * (Math.abs(ratio - 1) < 1e-6 ? 1 : ratio));
  });
  const dtype = x.dtype === 'int16' ? 'int64' : 'int32';
  if (!steps.every((step) => Math.abs(step) <= limitsOf(dtype)[1])) return undefined;
  return new Quantized(Tensor.vector(dtype, steps), { dtype, scales, zeros: scales.map(() => 0), axis: 0 });
}

/** A layer, with the weights and the bias that its kernel for the input `x` takes. */
export function inIntegers(call: Call, x: Quantized, { isMicro }: Runtime): Call | undefined {
  const stored = storedBehind(call.operands[1]);
  const position = PRODUCTS[call.builtin]?.bias ?? 0;
  if (!stored) return undefined;
  const isUnsigned = x.dtype === 'uint8';
  if (isUnsigned && (stored.how.dtype !== 'uint8' || stored.how.scales.length > 1)) return undefined;
  const weights = isUnsigned
    ? new Quantized(stored.levels, stored.how)
    : signedWeights(call, stored, !isMicro && x.dtype === 'int8');
  const given = call.operands[position] ?? Tensor.zeros('float32', [stored.levels.dims[0]]);
  const bias = weights && integerBias(given, x, weights);
  return bias && { ...call, operands: call.operands.with(1, weights).with(position, bias) };
}

/** A float layer that takes its quantised weights as they are, and quantises its input on each call. */
export function withQuantizedWeights(call: Call, isDynamicRange: (weights: Node) => boolean): Call | undefined {
  const { builtin, operands, settings } = call;
  const [x, filter] = operands;
  const stored = isProduct(call) && builtin !== 'TRANSPOSE_CONV' ? storedBehind(filter) : undefined;
  if (!x || !stored || !settings || !isDynamicRange(stored.conversion)) return undefined;
  // An input that is quantised already would only be rounded twice.
  if (x instanceof Value && x.producer?.op === DequantizeLinear) return undefined;
  const isGrouped = builtin === 'CONV_2D' && typeOf(x).shape?.[3] !== stored.levels.dims[3];
  const weights = isGrouped ? undefined : signedWeights(call, stored, true);
  const value = { ...settings.value, asymmetric_quantize_inputs: true };
  return weights && { ...call, operands: operands.with(1, weights), settings: { ...settings, value } };
}
