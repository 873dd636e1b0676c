// Products, convolutions, pools and normalisations, whose layouts and fused steps are TFLite's own.
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Builder } from '../../../ir/builder.ts';
import { producerOf, type Value } from '../../../ir/graph.ts';
import { reshape, sizeOf, sizesIn, square, transpose } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { NORM_FLOOR } from '../../../ops/quantized/index.ts';
import * as images from '../../tf-ops/channels-last.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { fused } from './activation.ts';

import { biasAt, weightsAt, withRank } from './weights.ts';

type WindowOptions = Record<'padding' | 'stride_h' | 'stride_w', number> &
  Partial<Record<'stride_d' | 'dilation_d' | 'dilation_h' | 'dilation_w', number>>;

const PADDINGS: readonly images.Window['pads'][] = ['same_upper', []];

export function windowOf(given: WindowOptions): images.Window {
  const { padding, stride_d, stride_h, stride_w, dilation_d = 1, dilation_h = 1, dilation_w = 1 } = given;
  const axes = stride_d === undefined ? -2 : -3;
  return {
    pads: PADDINGS[padding] ?? fail('invalid-model', `there is no padding ${padding}`),
    strides: [stride_d ?? 1, stride_h, stride_w].slice(axes),
    dilations: [dilation_d, dilation_h, dilation_w].slice(axes),
  };
}

type Layer = options.Options<WindowOptions & { readonly activation: number }>;

/** `order` takes the kernel's axes to TensorFlow's. */
export const kernelOf = (call: Call, order: readonly number[]): Value =>
  transpose(call.b, withRank(weightsAt(call, 1), order.length, 'the kernel'), order);

export function convolution(call: Call, given: WindowOptions, order: readonly number[], add?: images.AddLayer): Value {
  const window = { ...windowOf(given), add };
  return images.convolve(call.b, call.input(0), kernelOf(call, order), biasAt(call, 2, [0, 1]), window);
}

/** A depthwise kernel is that of a convolution with a group for each channel. */
export function depthwise(call: Call, given: WindowOptions, add?: images.AddLayer): Value {
  const x = call.input(0);
  // The multiplier in the options is often wrong, so the interpreter goes by the shapes too.
  const group = [x.tensor.shape?.[3], call.inputInfo(0).shape[3]].find((size) => typeof size === 'number');
  const window = { ...windowOf(given), group, add };
  return images.convolve(call.b, x, kernelOf(call, [1, 2, 0, 3]), biasAt(call, 2, [0, 1]), window);
}

export function transposedConvolution(
  call: Call,
  given: WindowOptions,
  order: readonly number[],
  add?: images.AddLayer,
): Value {
  const { b } = call;
  const shape = sizesIn(b, call.input(0), "the result's shape");
  if (shape.length !== order.length) fail('ill-typed', `the result's shape must have ${order.length} entries`);
  const kernel = kernelOf(call, order);
  const bias = biasAt(call, 3, [2, 1]);
  return images.convolveTransposed(b, call.input(2), kernel, bias, shape.slice(1, -1), { ...windowOf(given), add });
}

export const CONV_2D_ORDER = [1, 2, 3, 0];
export const TRANSPOSE_CONV_ORDER = [1, 2, 0, 3];
const CONV_3D_ORDER = [0, 1, 2, 3, 4];

const activated =
  (schema: Layer, build: (call: Call, given: WindowOptions) => Value): Converter =>
  (call) => {
    const given = call.options(schema);
    return fused(call, build(call, given), given.activation);
  };

const pooling =
  (build: (call: Call, x: Value, kernel: readonly number[], window: images.Window) => Value): Converter =>
  (call) => {
    const given = call.options(options.Pool2D);
    const window = { ...windowOf(given), dilations: undefined };
    return fused(call, build(call, call.input(0), [given.filter_height, given.filter_width], window), given.activation);
  };

/** `weights` is [outputs, inputs]. */
export function dense(b: Builder, x: Value, weights: Value, bias?: Value): Value {
  const product = b.op(ops.MatMul, [x, transpose(b, withRank(weights, 2, 'the weights'), [1, 0])]);
  return bias ? b.op(ops.Add, [product, bias]) : product;
}

/** The operands of FULLY_CONNECTED: rows, weights of [outputs, inputs], and a bias. */
export function denseOperands(call: Call): [Value, Value, Value?] {
  const { weights_format, keep_num_dims } = call.options(options.FullyConnected);
  if (weights_format !== 0) fail('unsupported', 'shuffled weights are not supported');
  const { b } = call;
  const x = call.input(0);
  const weights = withRank(weightsAt(call, 1), 2, 'the weights');
  const { shape } = x.tensor;
  const isInRows = keep_num_dims || (shape?.length === 2 && shape[1] === weights.shape[1]);
  return [isInRows ? x : reshape(b, x, [-1, sizeOf(b, weights, 1)]), weights, biasAt(call, 2, [0, 1])];
}

/** A quantised table is converted after the lookup, so that only the rows in use are. */
const embeddingLookup: Converter = (call) => {
  const { b } = call;
  const ids = withRank(call.input(0), 1, 'the ids');
  const table = weightsAt(call, 1);
  const conversion = producerOf(table, ops.DequantizeLinear);
  if (!conversion) return b.op(ops.Gather, [table, ids]);
  const hasRows = (x: Value, i: number) => i === 0 || (x.rank === 1 && conversion.attrs.axis === 0);
  return b.copy(
    conversion,
    conversion.operands.map((x, i) => (hasRows(x, i) ? b.op(ops.Gather, [x, ids]) : x)),
  );
};

export const LAYERS: Converters = {
  CONV_2D: activated(options.Conv2D, (call, given) => convolution(call, given, CONV_2D_ORDER)),
  CONV_3D: activated(options.Conv3D, (call, given) => convolution(call, given, CONV_3D_ORDER)),
  DEPTHWISE_CONV_2D: activated(options.DepthwiseConv2D, depthwise),
  TRANSPOSE_CONV: activated(options.TransposeConv, (call, given) =>
    transposedConvolution(call, given, TRANSPOSE_CONV_ORDER),
  ),
  CONV_3D_TRANSPOSE: activated(options.Conv3D, (call, given) => transposedConvolution(call, given, CONV_3D_ORDER)),
  MAX_POOL_2D: pooling(({ b }, x, kernel, window) => images.pool(b, x, 'max', kernel, window)),
  AVERAGE_POOL_2D: pooling(({ b }, x, kernel, window) => images.pool(b, x, 'average', kernel, window)),
  L2_POOL_2D: pooling(({ b }, x, kernel, window) =>
    b.op(ops.Sqrt, [images.pool(b, square(b, x), 'average', kernel, window)]),
  ),
  FULLY_CONNECTED: (call) =>
    fused(call, dense(call.b, ...denseOperands(call)), call.options(options.FullyConnected).activation),
  EMBEDDING_LOOKUP: embeddingLookup,
  SOFTMAX(call) {
    const { b } = call;
    const x = call.input(0);
    const { beta } = call.options(options.Softmax);
    return b.op(ops.Softmax, [beta === 1 ? x : b.op(ops.Mul, [x, beta])]);
  },
  L2_NORMALIZATION(call) {
    const { b } = call;
    const x = call.input(0);
    const norm = b.op(ops.Max, [b.op(ops.ReduceL2, [x, [-1]]), NORM_FLOOR]);
    return fused(call, b.op(ops.Div, [x, norm]), call.options(options.L2Norm).activation);
  },
};
