import { product, range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { stridedOffsets, stridesOf } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Padding } from '../../../ir/attrs.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { plus, reshape, type Size, sizeOf, times, transpose } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import {
  convolve,
  convolveDepthwise,
  convolveTransposed,
  toChannelsFirst,
  type Window,
} from '../../tf-ops/channels-last.ts';
import { reverse } from '../../tf-ops/strided-slice.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import type { Writer } from '../spec.ts';
import { activated } from './activations.ts';
import { plusBias } from './core.ts';
import { fixedSize, hasBias, inRanks, isChannelsFirst, spatialAxes, tupleOf } from './settings.ts';

export interface KernelWindow extends Required<Window> {
  readonly size: readonly number[];
  /** How far the kernel reaches along each axis, beyond its first tap. */
  readonly reach: readonly number[];
}

/** Theano pads by half the kernel whatever the stride, with the larger part first. */
export const samePadding = (writer: Writer, reach: readonly number[]): Padding =>
  writer.isTheano ? [Math.ceil, Math.floor].flatMap((round) => reach.map((n) => round(n / 2))) : 'same_upper';

/** Theano convolves where the others correlate, so its kernels are flipped. Their last two axes are of channels. */
export function kernelOf(call: Call, name: string, shape: readonly number[]): Value {
  const kernel = call.weight(name, shape);
  return call.writer.isTheano ? reverse(call.b, kernel, range(shape.length - 2)) : kernel;
}

function refuseTheano({ writer }: Call): void {
  if (writer.isTheano)
    fail('unsupported', 'this layer is not supported from Theano', {
      hint: 'Load the model in Keras 2 on TensorFlow, and save it again.',
    });
}

export function windowOf({ config, writer }: Call, rank: number): KernelWindow {
  const size = tupleOf(config, 'kernel_size', rank);
  const [strides, dilations] = ['strides', 'dilation_rate'].map((name) => tupleOf(config, name, rank, [1]));
  const reach = size.map((taps, i) => (taps - 1) * dilations[i]);
  const paddings: Record<string, Padding> = {
    valid: [],
    same: samePadding(writer, reach),
    causal: [...reach, ...repeat(0, rank)],
    full: [...reach, ...reach],
  };
  config.ignore('rank', 'groups');
  return {
    size,
    reach,
    strides,
    dilations,
    pads: config.choice('padding', paddings, 'valid'),
    channelsFirst: isChannelsFirst(config),
  };
}

const withKernel: LayerKind['variables'] = (config) => ({ kernel: true, bias: hasBias(config) });

const plain = (rank: number): LayerKind => ({
  variables: withKernel,
  call(call) {
    const window = windowOf(call, rank);
    const filters = call.config.int('filters');
    const kernel = kernelOf(call, 'kernel', [...window.size, -1, filters]);
    const bias = call.optional('bias', [filters]);
    // Keras takes any axes before the batch for more of the batch.
    const { b, real: x } = call;
    const outer = range(Math.max(x.rank - rank - 1, 0)).map((axis) => sizeOf(b, x, axis));
    if (outer.length <= 1) return activated(call, convolve(b, x, kernel, bias, window));
    const inner = (value: typeof x) => range(rank + 1, value.rank - rank - 1).map((axis) => sizeOf(b, value, axis));
    const y = convolve(
      b,
      reshape(b, x, [outer.reduce((all, size) => times(b, all, size)), ...inner(x)]),
      kernel,
      bias,
      window,
    );
    return activated(call, reshape(b, y, [...outer, ...inner(y)]));
  },
});

function depthwiseStep(call: Call, window: KernelWindow, bias?: ReturnType<Call['optional']>) {
  refuseTheano(call);
  const kernel = call.weight('depthwise_kernel', [...window.size, -1, call.config.int('depth_multiplier', 1)]);
  return convolveDepthwise(call.b, call.real, kernel, bias, window);
}

const depthwise = (rank: number): LayerKind => ({
  variables: (config) => ({ depthwise_kernel: true, bias: hasBias(config) }),
  call(call) {
    call.config.ignore('filters');
    return activated(call, depthwiseStep(call, windowOf(call, rank), call.optional('bias', [-1])));
  },
});

const separable = (rank: number): LayerKind => ({
  variables: (config) => ({ depthwise_kernel: true, pointwise_kernel: true, bias: hasBias(config) }),
  call(call) {
    const window = windowOf(call, rank);
    const filters = call.config.int('filters');
    const kernel = call.weight('pointwise_kernel', [...repeat(1, rank), -1, filters]);
    const bias = call.optional('bias', [filters]);
    return activated(
      call,
      convolve(call.b, depthwiseStep(call, window), kernel, bias, { channelsFirst: window.channelsFirst }),
    );
  },
});

/** The spatial sizes of a transposed convolution's result. */
export function transposedSizes(b: Builder, x: Value, window: Omit<KernelWindow, 'size'>, config: Attributes): Size[] {
  const rank = window.reach.length;
  const extra = config.has('output_padding') ? tupleOf(config, 'output_padding', rank) : undefined;
  return spatialAxes(x, rank, window.channelsFirst).map((axis, i) => {
    const span = window.reach[i] + 1;
    const stride = window.strides[i];
    const isSame = window.pads === 'same_upper';
    const tail = extra ? (isSame ? span % 2 : span) + extra[i] : isSame ? stride : Math.max(span, stride);
    return plus(b, times(b, sizeOf(b, x, axis), stride), tail - stride);
  });
}

const transposed = (rank: number): LayerKind => ({
  variables: withKernel,
  call(call) {
    const { b, config, real: x } = call;
    const window = windowOf(call, rank);
    const filters = config.int('filters');
    refuseTheano(call);
    const sizes = transposedSizes(b, x, window, config);
    const kernel = call.weight('kernel', [...window.size, filters, -1]);
    const bias = call.optional('bias', [filters]);
    return activated(call, convolveTransposed(b, x, kernel, bias, sizes, window));
  },
});

/** A convolution with a kernel of its own at each position: gathers the patches, and multiplies each by its own. */
const local = (rank: number): LayerKind => ({
  variables: withKernel,
  call(call) {
    const { b, config, real: x } = call;
    config.apply({ implementation: { refuse: true, unless: 1 }, padding: { refuse: true, unless: 'valid' } });
    const { size, strides, channelsFirst } = windowOf(call, rank);
    const filters = config.int('filters');
    const axes = spatialAxes(x, rank, channelsFirst);
    const dims = range(rank + 1, 1).map((axis) => fixedSize(x, axis));
    const steps = stridesOf(dims);
    const places = axes.map((axis, i) => Math.floor((dims[axis - 1] - size[i]) / strides[i]) + 1);
    const patch = channelsFirst ? [dims[0], ...size] : [...size, dims[rank]];
    const kernel = call.weight('kernel', [product(places), product(patch), filters]);
    const offsets = stridedOffsets(
      [...places, ...patch],
      [...axes.map((axis, i) => steps[axis - 1] * strides[i]), ...steps],
    );
    const picks = Tensor.of('int64', [product(places), product(patch)], offsets);
    const patches = b.op(ops.Gather, [b.op(ops.Flatten, [x]), picks], { axis: 1 });
    const products = transpose(b, b.op(ops.MatMul, [transpose(b, patches, [1, 0, 2]), kernel]), [1, 0, 2]);
    const y = reshape(b, products, [sizeOf(b, x, 0), ...places, filters]);
    const bias = call.optional('bias', [...places, filters]);
    // With channels first, Keras reshapes the bias and does not transpose it.
    if (channelsFirst)
      return activated(call, plusBias(b, toChannelsFirst(b, y), bias && reshape(b, bias, [filters, ...places])));
    return activated(call, plusBias(b, y, bias));
  },
});

export const CONVOLUTIONS: LayerKinds = {
  ...inRanks('Conv#', plain),
  ...inRanks('Conv#Transpose', transposed),
  ...inRanks('DepthwiseConv#', depthwise, [1, 2]),
  ...inRanks('SeparableConv#', separable, [1, 2]),
  ...inRanks('LocallyConnected#', local, [1, 2]),
};
