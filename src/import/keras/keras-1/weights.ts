// How Keras 1 saved the variables of the layers that Keras 2 kept.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { JsonObject } from '../../../codec/json.ts';
import type { LayerKind } from '../call.ts';
import { hasBias } from '../layers/settings.ts';

type Tensors = Readonly<Record<string, Tensor>>;
type Layout = Pick<LayerKind, 'variables' | 'frozen' | 'rearranged'>;

const namesOf = (names: readonly string[]) => Object.fromEntries(names.map((name) => [name, true]));

const withBias = (rearranged: Layout['rearranged'], kernels = ['W']): Layout => ({
  variables: (config) => ({ ...namesOf(kernels), b: hasBias(config) }),
  rearranged,
});

/** With the channels first, a kernel had its filters and then its channels in front. */
const kernelOf = (saved: Tensor, { data_format }: JsonObject): Tensor =>
  data_format === 'channels_first' && saved.rank > 2 ? saved.transpose([...range(saved.rank - 2, 2), 1, 0]) : saved;

/** It has an axis of 1 after the taps. The first versions had the filters in front. */
function kernelOf1D(saved: Tensor, { kernel_size: taps, filters }: JsonObject): Tensor {
  if (saved.rank !== 4) fail('invalid-model', `the kernel has ${saved.rank} axes, and needs 4`);
  const isNew = saved.dims[0] === taps && saved.dims[1] === 1 && saved.dims[3] === filters;
  const kernel = isNew ? saved : saved.transpose([2, 3, 1, 0]);
  return kernel.reshape(kernel.dims.toSpliced(1, 1));
}

function joined(parts: readonly Tensor[]): Tensor {
  if (parts.some(({ dtype, dims }) => dtype !== parts[0].dtype || String(dims) !== String(parts[0].dims)))
    fail('invalid-model', "the gates' weights differ in shape");
  return Tensor.concat(parts, parts[0].rank - 1);
}

/** Each gate has weights of its own, in the `saved` order, unless the layer was made for a GPU. */
function gated(saved: string, wanted: string): Layout {
  const suffixes = (gates: string, config: JsonObject) =>
    gates && config.implementation !== 'gpu' ? [...gates].map((gate) => `_${gate}`) : [''];
  return {
    variables: (config) => namesOf(suffixes(saved, config).flatMap((gate) => [`W${gate}`, `U${gate}`, `b${gate}`])),
    rearranged(tensors: Tensors, config) {
      const [kernel, recurrent_kernel, bias] = [...'WUb'].map((role) =>
        joined(suffixes(wanted, config).map((gate) => kernelOf(tensors[role + gate], config))),
      );
      return { kernel, recurrent_kernel, bias };
    },
  };
}

const AS_SAVED = withBias(({ W, b }) => ({ kernel: W, bias: b }));
const CONVOLUTION = withBias(({ W, b }, config) => ({ kernel: kernelOf(W, config), bias: b }));

export const LAYOUTS: Readonly<Record<string, Layout>> = {
  Dense: AS_SAVED,
  LocallyConnected1D: AS_SAVED,
  LocallyConnected2D: AS_SAVED,
  Conv1D: withBias(({ W, b }, config) => ({ kernel: kernelOf1D(W, config), bias: b })),
  Conv2D: CONVOLUTION,
  Conv3D: CONVOLUTION,
  Deconvolution2D: CONVOLUTION,
  SeparableConv2D: withBias(
    (tensors, config) => ({
      depthwise_kernel: kernelOf(tensors.depthwise_kernel, config),
      pointwise_kernel: kernelOf(tensors.pointwise_kernel, config),
      bias: tensors.b,
    }),
    ['depthwise_kernel', 'pointwise_kernel'],
  ),
  Embedding: { variables: () => ({ W: true }), rearranged: ({ W }) => ({ embeddings: W }) },
  PReLU: { variables: () => ({ alphas: true }), rearranged: ({ alphas }) => ({ alpha: alphas }) },
  BatchNormalization: {
    variables: () => namesOf(['gamma', 'beta', 'running_mean', 'running_std']),
    frozen: ['running_mean', 'running_std'],
    // In spite of its name, the last is a variance.
    rearranged: ({ gamma, beta, running_mean, running_std }) => ({
      gamma,
      beta,
      moving_mean: running_mean,
      moving_variance: running_std,
    }),
  },
  SimpleRNNCell: gated('', ''),
  GRUCell: gated('zrh', 'zrh'),
  LSTMCell: gated('icfo', 'ifco'),
  ConvLSTM2DCell: gated('icfo', 'ifco'),
};
