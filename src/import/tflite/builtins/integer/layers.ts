import { range } from '../../../../base/arrays.ts';
import { isFloat } from '../../../../base/dtype.ts';
import * as options from '../../../../codec/tflite/options.ts';
import { dtypeOf } from '../../../../codec/tflite/tensors.ts';
import type { Value } from '../../../../ir/graph.ts';
import { sizesIn, swapLast, vectorOf } from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import * as quantized from '../../../../ops/quantized/index.ts';
import * as images from '../../../tf-ops/channels-last.ts';
import type { Call } from '../../call.ts';
import { quantizationOf } from '../../quantization.ts';
import { boundsOf } from '../activation.ts';
import * as layers from '../layers.ts';
import { BYTES, isActivation, type Kernel, type Kernels, NARROW, quantizationAt, signatureOf } from './kernel.ts';

/** Where a product's input and bias lie, and the axis of its weights that may have a scale for each channel. */
interface Layout {
  readonly input: number;
  readonly bias: number;
  readonly channels: number;
}

const USUAL: Layout = { input: 0, bias: 2, channels: 0 };

function productSignature(call: Call, { input, bias, channels }: Layout, activation: number) {
  const signature = signatureOf(call, [input]);
  const weights = quantizationAt(call, 1);
  if (!signature || !weights || !BYTES.includes(weights.dtype)) return undefined;
  const { scales, zeros, axis } = weights;
  if ((scales.length > 1 && axis !== channels) || zeros.some((zero) => zero !== zeros[0])) return undefined;
  if (call.has(bias) && isFloat(dtypeOf(call.inputInfo(bias)))) return undefined;
  return { ...signature, operands: [...signature.operands, weights], bounds: boundsOf(activation) };
}

const adding =
  ({ b }: Call, op: quantized.QuantizedOp, signature: quantized.Signature, own?: object): images.AddLayer =>
  (_, inputs, attrs) =>
    quantized.applyQuantized(b, op, inputs, signature, { ...attrs, ...own });

const convolving =
  <Given extends { readonly activation: number }>(
    op: quantized.QuantizedOp,
    schema: options.Options<Given>,
    layout: Layout,
    build: (call: Call, given: Given, add: images.AddLayer) => Value,
  ): Kernel =>
  (call) => {
    const given = call.options(schema);
    const signature = productSignature(call, layout, given.activation);
    const kernel = signature?.result.dtype === 'uint8' ? 'perTensor' : 'usual';
    return signature && build(call, given, adding(call, op, signature, { kernel }));
  };

const fullyConnected: Kernel = (call) => {
  const { b } = call;
  const signature = productSignature(call, USUAL, call.options(options.FullyConnected).activation);
  if (!signature) return undefined;
  const [x, weights, bias] = layers.denseOperands(call);
  return quantized.applyQuantized(b, quantized.QuantizedMatMul, [x, swapLast(b, weights), bias], signature, {
    kernel: 'dense',
  });
};

const batchMatMul: Kernel = (call) => {
  const { b } = call;
  const signature = signatureOf(call, [0, 1]);
  const { adj_x, adj_y } = call.options(options.BatchMatMul);
  const operands = () => [adj_x, adj_y].map((flips, i) => (flips ? swapLast(b, call.input(i)) : call.input(i)));
  return (
    signature && quantized.applyQuantized(b, quantized.QuantizedMatMul, operands(), signature, { kernel: 'perTensor' })
  );
};

/** Of a kernel that blends the stored integers, which blends the real numbers only where the scales agree. */
function blendingSignature(call: Call): quantized.Signature | undefined {
  const signature = signatureOf(call, [0]);
  return signature && quantized.sameQuantization(signature.operands[0], signature.result) ? signature : undefined;
}

const averagePool: Kernel = (call) => {
  const signature = blendingSignature(call);
  if (!signature) return undefined;
  const given = call.options(options.Pool2D);
  const add = adding(call, quantized.QuantizedAveragePool, { ...signature, bounds: boundsOf(given.activation) });
  const window = { ...layers.windowOf(given), dilations: undefined, add };
  return images.pool(call.b, call.input(0), 'average', [given.filter_height, given.filter_width], window);
};

const resizeBilinear: Kernel = (call) => {
  const { b } = call;
  const signature = blendingSignature(call);
  const { align_corners, half_pixel_centers } = call.options(options.ResizeBilinear);
  if (!signature || (align_corners && half_pixel_centers)) return undefined;
  const placing = align_corners ? 'align_corners' : half_pixel_centers ? 'half_pixel' : 'asymmetric';
  const attrs = { mode: 'linear', coordinate_transformation_mode: placing };
  return images.withChannelsFirst(b, call.input(0), { rank: 4 }, (x) => {
    const sizes = vectorOf(b, [b.op(ops.Shape, [x], { end: 2 }), ...sizesIn(b, call.input(1), 'the size')]);
    return quantized.applyQuantized(b, quantized.QuantizedResize, [x, undefined, undefined, sizes], signature, attrs);
  });
};

const reduction =
  (op: quantized.QuantizedOp): Kernel =>
  (call) => {
    const signature = signatureOf(call, [0]);
    const listed = signature && call.input(1).constant;
    const x = call.input(0);
    if (!listed || listed.size === 0 || !x.tensor.shape) return undefined;
    const axes = [...new Set(Array.from(listed.numbers(), (axis) => (axis < 0 ? axis + x.rank : axis)))];
    return quantized.applyQuantized(call.b, op, [x, axes], signature, {
      keepdims: call.options(options.Reducer).keep_dims,
    });
  };

/** These kernels take no notice of their result's quantisation, and the interpreter requires it to be what they give. */
function spans({ result }: quantized.Signature, low: number, high: number): boolean {
  const [least, most] = quantized.rangeOf(result);
  return Math.abs(least - low) < 1e-3 && Math.abs(most + result.scales[0] - high) < 1e-3;
}

const softmax: Kernel = (call) => {
  const input = quantizationAt(call, 0);
  const result = quantizationOf(call.outputInfo());
  if (!isActivation(input) || !result || !NARROW.includes(result.dtype)) return undefined;
  const signature = { operands: [input], result };
  const attrs = call.options(options.Softmax);
  if (!spans(signature, input.dtype === 'int16' ? -1 : 0, 1) || attrs.beta <= 0) return undefined;
  return quantized.applyQuantized(call.b, quantized.QuantizedSoftmax, [call.input(0)], signature, attrs);
};

const logSoftmax: Kernel = (call) => {
  const signature = signatureOf(call, [0], BYTES);
  if (!signature || !spans(signature, -255 / 16, 1 / 16)) return undefined;
  return quantized.applyQuantized(call.b, quantized.QuantizedLogSoftmax, [call.input(0)], signature);
};

const l2Normalization: Kernel = (call) => {
  const signature = signatureOf(call, [0], BYTES);
  if (!signature || !spans(signature, -1, 1) || call.options(options.L2Norm).activation) return undefined;
  return quantized.applyQuantized(call.b, quantized.QuantizedL2Normalization, [call.input(0)], signature);
};

/** Only parts of unsigned bytes may differ in scale. */
const concatenation: Kernel = (call) => {
  const { b, operator } = call;
  const signature = signatureOf(call, range(operator.inputs.length), ['uint8']);
  const { axis, activation } = call.options(options.Concatenation);
  if (!signature || signature.operands.length === 0 || activation) return undefined;
  const { operands, result } = signature;
  const parts = operands.map((part, i) =>
    quantized.sameQuantization(part, result)
      ? call.input(i)
      : quantized.applyQuantized(b, quantized.QuantizedPart, [call.input(i)], { operands: [part], result }),
  );
  return b.op(ops.Concat, parts, { axis });
};

export const LAYERS: Kernels = {
  CONV_2D: convolving(quantized.QuantizedConv, options.Conv2D, USUAL, (call, given, add) =>
    layers.convolution(call, given, layers.CONV_2D_ORDER, add),
  ),
  DEPTHWISE_CONV_2D: convolving(
    quantized.QuantizedConv,
    options.DepthwiseConv2D,
    { ...USUAL, channels: 3 },
    layers.depthwise,
  ),
  TRANSPOSE_CONV: convolving(
    quantized.QuantizedConvTranspose,
    options.TransposeConv,
    { input: 2, bias: 3, channels: 0 },
    (call, given, add) => layers.transposedConvolution(call, given, layers.TRANSPOSE_CONV_ORDER, add),
  ),
  FULLY_CONNECTED: fullyConnected,
  BATCH_MATMUL: batchMatMul,
  AVERAGE_POOL_2D: averagePool,
  RESIZE_BILINEAR: resizeBilinear,
  MEAN: reduction(quantized.QuantizedReduceMean),
  SUM: reduction(quantized.QuantizedReduceSum),
  CONCATENATION: concatenation,
  SOFTMAX: softmax,
  LOG_SOFTMAX: logSoftmax,
  L2_NORMALIZATION: l2Normalization,
};
