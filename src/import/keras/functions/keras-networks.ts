// The functions of keras.ops that do a layer's work, on weights that the call gives them.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Padding } from '../../../ir/attrs.ts';
import type { Value } from '../../../ir/graph.ts';
import { countTo, minus, over, plus, repeatEach, rsqrt, sizeOf, square, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { convolve, convolveDepthwise, convolveTransposed, pool, type Window } from '../../tf-ops/channels-last.ts';
import type { LayerKinds } from '../call.ts';
import { transposedSizes } from '../layers/convolutions.ts';
import { plusBias } from '../layers/core.ts';
import { alongAxes, standardized } from '../layers/normalizations.ts';
import { poolAdaptively } from '../layers/pools.ts';
import { axesOf, fixedSize, isChannelsFirst, tupleOf } from '../layers/settings.ts';
import { LUMA } from './images.ts';
import { onlyFloats } from './keras-numerics.ts';
import { define, type Operands, type Signature } from './operands.ts';
import * as shared from './shared.ts';

const EPSILON = 1e-7;
/** What Keras gives a score that is hidden. */
const HIDDEN_SCORE = -0.7 * 3.38953e38;

const INPUTS = { x: 'inputs' };
const IMAGES = { x: 'images' };
const WINDOW: Signature = ['strides', 'padding', 'data_format', 'dilation_rate'];

const inputOf = (f: Operands): Value => onlyFloats(f)[0];

const optional = (f: Operands, name: string, like: Value): Value | undefined =>
  f.has(name) ? f.tensor(name, like.dtype) : undefined;

function windowOf({ settings }: Operands, rank: number, strides: readonly number[] = [1]) {
  return {
    strides: tupleOf(settings, 'strides', rank, strides),
    pads: settings.choice<Padding>('padding', { valid: [], same: 'same_upper' }, 'valid'),
    channelsFirst: isChannelsFirst(settings),
  };
}

const dilatedWindow = (f: Operands, { rank }: Value): Required<Window> => ({
  ...windowOf(f, rank - 2),
  dilations: tupleOf(f.settings, 'dilation_rate', rank - 2, [1]),
});

const convolution = (build: typeof convolve) =>
  define([INPUTS, 'kernel', ...WINDOW], (f) => {
    const x = inputOf(f);
    return build(f.b, x, f.tensor('kernel', x.dtype), undefined, dilatedWindow(f, x));
  });

const pooling = (kind: 'max' | 'average') =>
  define([INPUTS, 'pool_size', 'strides', 'padding', 'data_format'], (f) => {
    const x = inputOf(f);
    const size = tupleOf(f.settings, 'pool_size', x.rank - 2);
    return pool(f.b, x, kind, size, windowOf(f, x.rank - 2, size));
  });

const adaptivePooling = (kind: 'max' | 'average') =>
  define([INPUTS, 'output_size', 'data_format'], (f) =>
    poolAdaptively(f.b, inputOf(f), kind, f.x.rank - 2, f.settings),
  );

function affine(f: Operands, y: Value, axes: readonly number[], names: readonly string[]): Value {
  const [factor, shift] = names.map((name) => optional(f, name, y)).map((x) => x && alongAxes(f.b, x, y, axes));
  return plusBias(f.b, factor ? f.b.op(ops.Mul, [y, factor]) : y, shift);
}

/** The operands are [batch, steps, heads, depth]. On TensorFlow, Keras caps no scores. */
function attend(f: Operands): Value {
  const { b, settings } = f;
  settings.ignore('flash_attention', 'attn_logits_soft_cap');
  const [query, ...memory] = onlyFloats(f, f.promoted(['x', 'key', 'value']));
  const [key, value] = memory.map((x) => repeatEach(b, x, 2, fixedSize(query, 2) / fixedSize(x, 2)));
  const products = b.op(ops.Einsum, [query, key], { equation: 'btnh,bsnh->bnts' });
  const scaled = b.op(ops.Mul, [products, settings.float('scale', fixedSize(key, 3) ** -0.5)]);
  const isPast = () => b.op(ops.LessOrEqual, [countTo(b, sizeOf(b, key, 1)), countTo(b, sizeOf(b, query, 1), 1)]);
  const masks = [f.has('mask') ? f.tensor('mask', 'bool') : [], settings.bool('is_causal', false) ? isPast() : []];
  const scores = masks
    .flat()
    .reduce((all, mask) => b.op(ops.Where, [mask, all, HIDDEN_SCORE]), plusBias(b, scaled, optional(f, 'bias', query)));
  return b.op(ops.Einsum, [b.op(ops.Softmax, [scores], { axis: -1 }), value], { equation: 'bnts,bsnh->btnh' });
}

const ofColours = (convert: (f: Operands, x: Value) => Value | Value[]) =>
  define([IMAGES, 'data_format'], (f) => {
    f.settings.apply({ data_format: { refuse: true, unless: 'channels_last' } });
    return convert(f, inputOf(f));
  });

/** Of each axis's two amounts and its target, one follows from the others. Cropping is padding by less than nothing. */
const margins = (word: string, sign: number) =>
  define(
    [
      IMAGES,
      ...['top', 'left', 'bottom', 'right'].map((side) => `${side}_${word}`),
      'target_height',
      'target_width',
      'data_format',
    ],
    (f) => {
      const { b, x, settings } = f;
      const first = x.rank - (isChannelsFirst(settings) ? 2 : 3);
      const amounts = [
        ['top', 'bottom', 'height'],
        ['left', 'right', 'width'],
      ].map(([start, end, size], i) => {
        const [before, after] = [start, end]
          .map((side) => settings.raw(`${side}_${word}`))
          .map((n) => (typeof n === 'number' ? sign * n : undefined));
        if (before !== undefined && after !== undefined) return [before, after];
        const rest =
          settings.int(`target_${size}`) -
          fixedSize(x, first + i) -
          (before ?? after ?? fail('invalid-model', 'an amount is missing'));
        return [before ?? rest, after ?? rest];
      });
      return b.op(ops.Pad, [
        x,
        [0, 1].flatMap((side) => amounts.map((pair) => pair[side])),
        undefined,
        range(2, first),
      ]);
    },
  );

export const KERAS_NETWORKS: LayerKinds = {
  Conv: convolution(convolve),
  DepthwiseConv: convolution(convolveDepthwise),
  SeparableConv: define([INPUTS, 'depthwise_kernel', 'pointwise_kernel', ...WINDOW], (f) => {
    const x = inputOf(f);
    const window = dilatedWindow(f, x);
    const spread = convolveDepthwise(f.b, x, f.tensor('depthwise_kernel', x.dtype), undefined, window);
    const { channelsFirst } = window;
    return convolve(f.b, spread, f.tensor('pointwise_kernel', x.dtype), undefined, { channelsFirst });
  }),
  ConvTranspose: define(
    [INPUTS, 'kernel', 'strides', 'padding', 'output_padding', 'data_format', 'dilation_rate'],
    (f) => {
      const x = inputOf(f);
      const kernel = f.tensor('kernel', x.dtype);
      const window = dilatedWindow(f, x);
      const reach = window.dilations.map((dilation, axis) => (fixedSize(kernel, axis) - 1) * dilation);
      const sizes = transposedSizes(f.b, x, { ...window, reach }, f.settings);
      return convolveTransposed(f.b, x, kernel, undefined, sizes, window);
    },
  ),
  MaxPool: pooling('max'),
  AveragePool: pooling('average'),
  AdaptiveMaxPool: adaptivePooling('max'),
  AdaptiveAveragePool: adaptivePooling('average'),
  BatchNorm: define(['x', 'mean', 'variance', 'offset', 'scale', 'axis', 'epsilon'], (f) => {
    const { b, settings } = f;
    const x = inputOf(f);
    const axes = [normalizeAxis(settings.int('axis'), x.rank)];
    const [mean, variance] = ['mean', 'variance'].map((name) => alongAxes(b, f.tensor(name, x.dtype), x, axes));
    const spread = rsqrt(b, b.op(ops.Add, [variance, settings.float('epsilon', 1e-3)]));
    return affine(f, b.op(ops.Mul, [b.op(ops.Sub, [x, mean]), spread]), axes, ['scale', 'offset']);
  }),
  LayerNorm: define(['x', 'gamma', 'beta', 'axis', 'epsilon', 'rms_scaling'], (f) => {
    f.settings.apply({ rms_scaling: { refuse: true, unless: false } });
    const x = inputOf(f);
    const axes = axesOf(f.settings, x);
    return affine(f, standardized(f.b, x, axes, f.settings.float('epsilon', EPSILON)), axes, ['gamma', 'beta']);
  }),
  RMSNorm: define(['x', 'scale', 'axis', 'epsilon'], (f) => {
    const { b, settings } = f;
    const x = inputOf(f);
    const power = b.op(ops.ReduceMean, [square(b, x), axesOf(settings, x)]);
    const y = b.op(ops.Mul, [x, rsqrt(b, b.op(ops.Add, [power, settings.float('epsilon', EPSILON)]))]);
    return affine(f, y, [], ['scale']);
  }),
  DotProductAttention: define(
    [{ x: 'query' }, 'key', 'value', 'bias', 'mask', 'scale', 'is_causal', 'flash_attention', 'attn_logits_soft_cap'],
    attend,
  ),
  MultiHot: define([INPUTS, { depth: 'num_classes' }, 'axis', 'dtype', 'sparse'], (f) => {
    f.settings.apply({ sparse: { refuse: true, unless: false } });
    const [hot] = [shared.oneHot(f)].flat() as Value[];
    return f.b.op(ops.ReduceMax, [hot, [f.x.rank > 1 ? 1 : 0]], { keepdims: false });
  }),
  RGBToGrayscale: ofColours(({ b }, x) =>
    fixedSize(x, -1) === 1 ? x : b.op(ops.ReduceSum, [b.op(ops.Mul, [x, LUMA]), [-1]]),
  ),
  RGBToHSV: ofColours((f, x) => f.tf('RGBToHSV', [x])),
  HSVToRGB: ofColours((f, x) => f.tf('HSVToRGB', [x])),
  PadImages: margins('padding', 1),
  CropImages: margins('cropping', -1),
  ExtractPatches: define([IMAGES, 'size', 'strides', 'dilation_rate', 'padding', 'data_format'], (f) => {
    const { settings } = f;
    settings.apply({ data_format: { refuse: true, unless: 'channels_last' } });
    const size = tupleOf(settings, 'size', 2);
    const spatial = (name: string, fallback: readonly number[]) => [1, ...tupleOf(settings, name, 2, fallback), 1];
    return f.tf('ExtractImagePatches', [f.x], {
      ksizes: [1, ...size, 1],
      strides: spatial('strides', size),
      rates: spatial('dilation_rate', repeat(1, 2)),
      padding: settings.string('padding', 'valid').toUpperCase(),
    });
  }),
  ExtractSequences: define(['x', 'sequence_length', 'sequence_stride'], ({ b, x, settings }) => {
    const [length, stride] = ['sequence_length', 'sequence_stride'].map((name) => settings.int(name));
    const count = over(b, plus(b, minus(b, sizeOf(b, x, -1), length), stride), stride);
    const starts = b.op(ops.Mul, [unsqueeze(b, countTo(b, count), [1]), stride]);
    return b.op(ops.Gather, [x, b.op(ops.Add, [starts, range(length)])], { axis: -1 });
  }),
};
