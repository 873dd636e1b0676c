// Products, convolutions, pools and normalisations, alone and as TensorFlow and TF.js fuse them.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  int64,
  relu6,
  reshape,
  sizeOf,
  sizesIn,
  sizesOf,
  square,
  times,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { requireNumbers } from '../../common/values.ts';
import * as images from '../channels-last.ts';
import type { Call, Converter, Converters } from '../converter.ts';
import { resize } from '../resize.ts';
import { mirrorPad } from './slices.ts';

const CHANNELS_FIRST = {
  NHWC: false,
  NCHW: true,
  NDHWC: false,
  NCDHW: true,
  CHANNELS_LAST: false,
  CHANNELS_FIRST: true,
};

const isChannelsFirst = (attrs: Attributes): boolean => attrs.choice('data_format', CHANNELS_FIRST, 'NHWC');

/** From a list with an entry for every axis, those of the spatial axes. The others must be `neutral`. */
export function spatial(name: string, all: readonly number[], channelsFirst: boolean, neutral = 1): readonly number[] {
  const others = [all[0], all.at(channelsFirst ? 1 : -1)];
  if (others.some((entry = neutral) => entry !== neutral))
    fail('unsupported', `${name}=[${all}] reaches across the batch or the channels, which is not supported`);
  return channelsFirst ? all.slice(2) : all.slice(1, -1);
}

function windowOf(attrs: Attributes, strides = attrs.ints('strides')): images.Window {
  const channelsFirst = isChannelsFirst(attrs);
  const pairs = attrs.ints('explicit_paddings', []);
  const side = (parity: number) => pairs.filter((_, i) => i % 2 === parity);
  const explicit = [0, 1].flatMap((parity) => spatial('explicit_paddings', side(parity), channelsFirst, 0));
  const dilations = spatial('dilations', attrs.ints('dilations', []), channelsFirst);
  attrs.ignore('use_cudnn_on_gpu');
  return {
    channelsFirst,
    strides: spatial('strides', strides, channelsFirst),
    dilations: dilations.length > 0 ? dilations : undefined,
    pads: attrs.choice<images.Window['pads']>('padding', { VALID: [], SAME: 'same_upper', EXPLICIT: explicit }),
  };
}

const convolution =
  (build: typeof images.convolve): Converter =>
  ({ b, inputs: [x, kernel], attrs }) =>
    build(b, x, kernel, undefined, windowOf(attrs));

const transposedConvolution: Converter = ({ b, inputs: [shape, kernel, x], attrs }) => {
  const window = windowOf(attrs);
  const all = sizesIn(b, shape, "the result's shape");
  if (all.length < kernel.rank) return images.convolveTransposed(b, x, kernel, undefined, all, window);
  const channels = all.at(window.channelsFirst ? 1 : -1);
  const depth = kernel.shape.at(-2);
  const group = typeof channels === 'number' && typeof depth === 'number' ? channels / depth : 1;
  const sizes = window.channelsFirst ? all.slice(2) : all.slice(1, -1);
  return images.convolveTransposed(b, x, kernel, undefined, sizes, { ...window, group });
};

const pooling =
  (kind: 'max' | 'average'): Converter =>
  ({ b, inputs: [x, ...fed], attrs }) => {
    const [size, strides] = ['ksize', 'strides'].map((name, i) =>
      fed[i] ? requireNumbers(fed[i], name) : attrs.ints(name),
    );
    const window = windowOf(attrs, strides);
    return images.pool(b, x, kind, spatial('ksize', size, Boolean(window.channelsFirst)), window);
  };

/** A vector of channels, shaped to broadcast against `x`. */
const alongChannels = (b: Builder, x: Value, vector: Value, channelsFirst: boolean): Value =>
  channelsFirst ? unsqueeze(b, vector, range(x.rank - 2, 1)) : vector;

function normalize(
  b: Builder,
  x: Value,
  [scale, offset, mean, variance]: readonly Value[],
  epsilon: number,
  first: boolean,
) {
  const factor = b.op(ops.Div, [scale, b.op(ops.Sqrt, [b.op(ops.Add, [variance, epsilon])])]);
  const shift = b.op(ops.Sub, [offset, b.op(ops.Mul, [mean, factor])]);
  const scaled = b.op(ops.Mul, [ops.castTo(b, x, scale.dtype), alongChannels(b, x, factor, first)]);
  return ops.castTo(b, b.op(ops.Add, [scaled, alongChannels(b, x, shift, first)]), x.dtype);
}

const batchNorm: Converter = ({ b, inputs: [x, scale, offset, ...running], attrs }) => {
  const first = isChannelsFirst(attrs);
  const epsilon = attrs.float('epsilon', 1e-4);
  const momentum = attrs.float('exponential_avg_factor', 1);
  attrs.ignore('U');
  if (!attrs.bool('is_training', true))
    return [normalize(b, x, [scale, offset, ...running], epsilon, first), ...running];
  // Keras's LayerNormalization is written with this mode, so it is not only for training.
  const wide = ops.castTo(b, x, scale.dtype);
  const axes = range(x.rank).toSpliced(first ? 1 : -1, 1);
  const average = (terms: Value) => b.op(ops.ReduceMean, [terms, axes], { keepdims: false });
  const mean = average(wide);
  const centred = b.op(ops.Sub, [wide, alongChannels(b, x, mean, first)]);
  const variance = average(square(b, centred));
  const factor = b.op(ops.Div, [scale, b.op(ops.Sqrt, [b.op(ops.Add, [variance, epsilon])])]);
  const scaled = b.op(ops.Mul, [centred, alongChannels(b, x, factor, first)]);
  const y = ops.castTo(b, b.op(ops.Add, [scaled, alongChannels(b, x, offset, first)]), x.dtype);
  const count = ops.castTo(b, b.op(ops.Div, [b.op(ops.Size, [x]), b.op(ops.Size, [scale])]), scale.dtype);
  const unbiased = b.op(ops.Mul, [variance, b.op(ops.Div, [count, b.op(ops.Max, [b.op(ops.Sub, [count, 1]), 1])])]);
  const blended = (now: Value, i: number) =>
    momentum === 1 ? now : b.op(ops.Add, [b.op(ops.Mul, [now, momentum]), b.op(ops.Mul, [running[i], 1 - momentum])]);
  return [y, ...[mean, unbiased].map(blended)];
};

const swapLastAxes = (b: Builder, x: Value, rank = x.rank): Value =>
  transpose(b, x, [...range(rank - 2), rank - 1, rank - 2]);

/** The IR's product takes any rank. A Transpose that moves nothing says that this one does not. */
const asMatrix = (b: Builder, x: Value): Value => (x.tensor.shape ? x : b.op(ops.Transpose, [x], { perm: [0, 1] }));

function matMul({ b, inputs, attrs }: Call): Value {
  attrs.ignore('grad_a', 'grad_b');
  const flipped = [attrs.bool('transpose_a', false), attrs.bool('transpose_b', false)];
  return b.op(
    ops.MatMul,
    flipped.map((flip, i) => (flip ? swapLastAxes(b, inputs[i], 2) : asMatrix(b, inputs[i]))),
  );
}

const batchMatMul: Converter = ({ b, inputs, attrs }) => {
  attrs.ignore('grad_x', 'grad_y', 'Ta', 'Tb');
  const flipped = [attrs.bool('adj_x', false), attrs.bool('adj_y', false)];
  const dtype = attrs.dtype('Tout', inputs[0].dtype);
  const operands = inputs.map((x, i) => ops.castTo(b, flipped[i] ? swapLastAxes(b, x) : x, dtype));
  return b.op(ops.MatMul, operands);
};

/** Applies the steps that a fused operator names, each of which takes its operands from `args`. */
const fused =
  (product: (call: Call) => Value): Converter =>
  (call) => {
    const { b, inputs, attrs } = call;
    const args = inputs.slice(2);
    const first = isChannelsFirst(attrs);
    const epsilon = attrs.float('epsilon', 1e-4);
    const alpha = attrs.float('leakyrelu_alpha', 0.2);
    const next = () => args.shift() ?? fail('invalid-model', 'a fused step lacks its operand');
    const steps: Record<string, (x: Value) => Value> = {
      BiasAdd: (x) => b.op(ops.Add, [x, alongChannels(b, x, next(), first)]),
      Add: (x) => b.op(ops.Add, [x, next()]),
      FusedBatchNorm: (x) => normalize(b, x, range(4).map(next), epsilon, first),
      Prelu: (x) => b.op(ops.PRelu, [x, next()]),
      Relu: (x) => b.op(ops.Relu, [x]),
      Relu6: (x) => relu6(b, x),
      Elu: (x) => b.op(ops.Elu, [x]),
      LeakyRelu: (x) => b.op(ops.LeakyRelu, [x], { alpha }),
      Sigmoid: (x) => b.op(ops.Sigmoid, [x]),
      Tanh: (x) => b.op(ops.Tanh, [x]),
      GeluExact: (x) => b.op(ops.Gelu, [x]),
      GeluApproximate: (x) => b.op(ops.Gelu, [x], { approximate: 'tanh' }),
      // TF.js's converter writes this where there is no bias.
      NoOp: (x) => x,
    };
    attrs.ignore('num_args', 'TArgs', 'num_host_args');
    attrs.choice('filter_format', { HWIO: true }, 'HWIO');
    const apply = (x: Value, name: string) =>
      Object.hasOwn(steps, name) ? steps[name](x) : fail('unsupported', `the fused step '${name}' is not supported`);
    return attrs.strings('fused_ops', []).reduce(apply, product(call));
  };

const fusedConvolution = (build: typeof images.convolve): Converter =>
  fused(({ b, inputs: [x, kernel], attrs }) => build(b, x, kernel, undefined, windowOf(attrs)));

const rearrangeBlocks =
  (op: typeof ops.SpaceToDepth | typeof ops.DepthToSpace): Converter =>
  ({ b, inputs: [x], attrs }) =>
    images.withChannelsFirst(
      b,
      x,
      { rank: 4, channelsFirst: isChannelsFirst(attrs) },
      (input) => b.node(op, [input], { blocksize: attrs.int('block_size') }).output,
    );

export const LAYERS: Converters = {
  MatMul: matMul,
  SparseMatMul(call) {
    call.attrs.ignore('a_is_sparse', 'b_is_sparse', 'Ta', 'Tb');
    return matMul({ ...call, inputs: call.inputs.map((x) => ops.castTo(call.b, x, 'float32')) });
  },
  BatchMatMul: batchMatMul,
  BatchMatMulV2: batchMatMul,
  BatchMatMulV3: batchMatMul,
  Einsum: ({ b, inputs, attrs }) => b.op(ops.Einsum, inputs, { equation: attrs.string('equation') }),
  BiasAdd: ({ b, inputs: [x, bias], attrs }) => b.op(ops.Add, [x, alongChannels(b, x, bias, isChannelsFirst(attrs))]),
  BiasAddV1: ({ b, inputs }) => b.op(ops.Add, inputs),
  Conv2D: convolution(images.convolve),
  Conv3D: convolution(images.convolve),
  Conv({ b, inputs: [x, kernel], attrs }) {
    attrs.apply({ batch_dims: { refuse: true, unless: 1 } });
    const groups = attrs.int('groups', 1);
    return images.convolve(b, x, kernel, undefined, { ...windowOf(attrs), group: groups > 1 ? groups : undefined });
  },
  FusedPadConv2D: ({ b, inputs: [x, pairs, kernel], attrs }) =>
    images.convolve(b, mirrorPad(b, x, pairs, attrs), kernel, undefined, windowOf(attrs)),
  FusedResizeAndPadConv2D({ b, inputs: [x, size, pairs, kernel], attrs }) {
    const alignCorners = attrs.bool('resize_align_corners', false);
    const resized = resize(b, x, sizesIn(b, size, 'the size'), { method: 'linear', alignCorners });
    return images.convolve(b, mirrorPad(b, resized, pairs, attrs), kernel, undefined, windowOf(attrs));
  },
  DepthwiseConv2dNative: convolution(images.convolveDepthwise),
  // TF.js takes this name too.
  DepthwiseConv2d: convolution(images.convolveDepthwise),
  Conv2DBackpropInput: transposedConvolution,
  Conv3DBackpropInputV2: transposedConvolution,
  DepthwiseConv2dNativeBackpropInput(call) {
    const { b } = call;
    const [shape, kernel, x] = call.inputs;
    const grouped = reshape(b, kernel, [...sizesOf(b, kernel).slice(0, 2), 1, -1]);
    return transposedConvolution({ ...call, inputs: [shape, grouped, x] });
  },
  MaxPool: pooling('max'),
  MaxPoolV2: pooling('max'),
  MaxPool3D: pooling('max'),
  AvgPool: pooling('average'),
  AvgPool3D: pooling('average'),
  MaxPoolWithArgmax({ b, inputs: [x], attrs }) {
    const { strides, pads } = windowOf(attrs);
    const kernel_shape = spatial('ksize', attrs.ints('ksize'), false);
    const pooled = b.ops(ops.MaxPool, [images.toChannelsFirst(b, x, 4)], { kernel_shape, strides, pads });
    // The IR counts positions with channels first, and TensorFlow with channels last.
    const area = times(b, sizeOf(b, x, 1), sizeOf(b, x, 2));
    const channels = sizeOf(b, x, 3);
    const [plane, pixel] = [ops.Div, ops.Mod].map((op) => b.node(op, [int64(b, pooled[1]), area]).output);
    const inImage = b.op(ops.Add, [b.op(ops.Mul, [pixel, channels]), b.op(ops.Mod, [plane, channels])]);
    const start = () => b.op(ops.Mul, [b.op(ops.Div, [plane, channels]), times(b, area, channels)]);
    const positions = attrs.bool('include_batch_in_index', false) ? b.op(ops.Add, [inImage, start()]) : inImage;
    const results = [pooled[0], ops.castTo(b, positions, attrs.dtype('Targmax', 'int64'))];
    return results.map((result) => images.toChannelsLast(b, result, 4));
  },
  FusedBatchNorm: batchNorm,
  FusedBatchNormV2: batchNorm,
  FusedBatchNormV3: batchNorm,
  BatchNormWithGlobalNormalization({ b, inputs: [x, mean, variance, offset, gamma], attrs }) {
    const scale = attrs.bool('scale_after_normalization') ? gamma : b.scalar(x.dtype, 1);
    return normalize(b, x, [scale, offset, mean, variance], attrs.float('variance_epsilon'), false);
  },
  LRN({ b, inputs: [x], attrs }) {
    const size = 2 * attrs.int('depth_radius', 5) + 1;
    const alpha = attrs.float('alpha', 1) * size;
    const beta = attrs.float('beta', 0.5);
    const bias = attrs.float('bias', 1);
    return images.withChannelsFirst(b, x, { rank: 4 }, (input) => b.op(ops.LRN, [input], { size, alpha, beta, bias }));
  },
  SpaceToDepth: rearrangeBlocks(ops.SpaceToDepth),
  DepthToSpace: rearrangeBlocks(ops.DepthToSpace),
  _FusedMatMul: fused(matMul),
  _FusedConv2D: fusedConvolution(images.convolve),
  FusedDepthwiseConv2dNative: fusedConvolution(images.convolveDepthwise),
};
