import { range } from '../../../../base/arrays.ts';
import type { DType } from '../../../../base/dtype.ts';
import * as options from '../../../../codec/tflite/options.ts';
import { typeName } from '../../../../codec/tflite/tensors.ts';
import * as quantized from '../../../../ops/quantized/index.ts';
import { realTensor } from '../../../tf-ops/converter.ts';
import type { Call } from '../../call.ts';
import { quantizationOf } from '../../quantization.ts';
import { boundsOf, RELU, RELU_N1_TO_1, RELU6 } from '../activation.ts';
import { asTensorFlow } from '../tensorflow.ts';
import { BYTES, isActivation, type Kernel, type Kernels, NARROW, quantizationAt, signatureOf } from './kernel.ts';

interface Details {
  readonly attrs?: object;
  readonly bounds?: quantized.Bounds;
}

const kernel =
  (
    op: quantized.QuantizedOp,
    types: readonly DType[],
    detailsOf?: (call: Call, signature: quantized.Signature) => Details,
  ): Kernel =>
  (call) => {
    const positions = range(op.inputs.length);
    const signature = signatureOf(call, positions, types);
    if (!signature) return undefined;
    const { attrs, bounds } = detailsOf?.(call, signature) ?? {};
    const inputs = positions.map((position) => call.input(position));
    return quantized.applyQuantized(call.b, op, inputs, { ...signature, bounds }, attrs);
  };

const fusing =
  (schema: options.Options<{ readonly activation: number }>) =>
  (call: Call): Details => ({ bounds: boundsOf(call.options(schema).activation) });

const isPowerOfTwo = (scale: number): boolean => Math.abs(Math.log2(scale) - Math.round(Math.log2(scale))) < 1e-3;

/** Where all the scales are powers of two, the kernel for 16 bits only shifts. */
const additive =
  (schema: typeof options.Add) =>
  (call: Call, { operands, result }: quantized.Signature): Details => {
    const [step] = result.scales;
    const shifts = [...operands, result].every(
      ({ dtype, scales: [scale] }) => dtype === 'int16' && isPowerOfTwo(scale) && scale < 1.5 * step,
    );
    return { ...fusing(schema)(call), attrs: { shifts: shifts && call.options(schema).pot_scale_int16 } };
  };

const relu = (bounds: quantized.Bounds): Kernel => kernel(quantized.QuantizedIdentity, NARROW, () => ({ bounds }));

const requantize = kernel(quantized.QuantizedIdentity, NARROW);

const quantize: Kernel = (call) => {
  const result = quantizationOf(call.outputInfo());
  if (typeName(call.inputInfo(0)) !== 'float32' || !isActivation(result)) return requantize(call);
  return quantized.applyQuantized(call.b, quantized.QuantizedFloat, [call.input(0)], { operands: [], result });
};

const COMPARED = quantized.perTensor('int32', 2 ** -quantized.COMPARED_BITS);

const comparison =
  (op: string): Kernel =>
  (call) => {
    const operands = [0, 1].map((position) => quantizationAt(call, position));
    if (!operands.every((x) => isActivation(x, BYTES))) return undefined;
    const sides = operands.map((x, i) =>
      quantized.applyQuantized(call.b, quantized.QuantizedComparand, [call.input(i)], {
        operands: [x],
        result: COMPARED,
      }),
    );
    return realTensor(asTensorFlow(call, op, sides)[0]);
  };

export const ELEMENTWISE: Kernels = {
  QUANTIZE: quantize,
  ADD: kernel(quantized.QuantizedAdd, NARROW, additive(options.Add)),
  SUB: kernel(quantized.QuantizedSub, NARROW, additive(options.Sub)),
  MUL: kernel(quantized.QuantizedMul, NARROW, fusing(options.Mul)),
  DIV: kernel(quantized.QuantizedDiv, NARROW, fusing(options.Div)),
  SQUARED_DIFFERENCE: kernel(quantized.QuantizedSquaredDifference, BYTES),
  EQUAL: comparison('Equal'),
  NOT_EQUAL: comparison('NotEqual'),
  GREATER: comparison('Greater'),
  GREATER_EQUAL: comparison('GreaterEqual'),
  LESS: comparison('Less'),
  LESS_EQUAL: comparison('LessEqual'),
  PRELU: kernel(quantized.QuantizedPRelu, NARROW),
  RELU: relu(boundsOf(RELU)),
  RELU6: relu(boundsOf(RELU6)),
  RELU_N1_TO_1: relu(boundsOf(RELU_N1_TO_1)),
  RELU_0_TO_1: relu([0, 1]),
  LEAKY_RELU: kernel(quantized.QuantizedLeakyRelu, NARROW, (call) => ({ attrs: call.options(options.LeakyRelu) })),
  ABS: kernel(quantized.QuantizedAbs, NARROW),
  HARD_SWISH: kernel(quantized.QuantizedHardSwish, BYTES),
  RSQRT: kernel(quantized.QuantizedRsqrt, BYTES),
  LOGISTIC: kernel(quantized.QuantizedSigmoid, NARROW),
  TANH: kernel(quantized.QuantizedTanh, NARROW),
  ELU: kernel(quantized.QuantizedElu, BYTES),
  EXP: kernel(quantized.QuantizedExp, NARROW),
  LOG: kernel(quantized.QuantizedLog, BYTES),
  GELU: kernel(quantized.QuantizedGelu, BYTES, (call) => ({
    attrs: { approximate: call.options(options.Gelu).approximate ? 'tanh' : 'none' },
  })),
};
