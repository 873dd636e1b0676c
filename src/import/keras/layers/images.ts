// Layers that resize, crop and augment images.
import { type DType, isFloat, limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  larger,
  minus,
  over,
  plus,
  type Size,
  sizeOf,
  sliceAxis,
  smaller,
  times,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Resampling, resize } from '../../tf-ops/resize.ts';
import type { Call, LayerKind, LayerKinds, Result } from '../call.ts';
import { refuseTraining } from './noise.ts';
import { fixedSize, isChannelsFirst, spatialAxes } from './settings.ts';

export const INTERPOLATIONS = { nearest: 'nearest', bilinear: 'linear', bicubic: 'cubic', area: 'area' } as const;

interface Target {
  readonly axes: readonly number[];
  readonly sizes: readonly number[];
  readonly channelsFirst: boolean;
  /** Whether the result becomes integers. */
  readonly exact: boolean;
}

function targetOf({ x, config, policy }: Call): Target {
  const channelsFirst = isChannelsFirst(config);
  return {
    axes: spatialAxes(x, 2, channelsFirst),
    sizes: [config.int('height'), config.int('width')],
    channelsFirst,
    exact: !isFloat(policy),
  };
}

const cropCentre = (b: Builder, x: Value, axes: readonly number[], sizes: readonly Size[]) =>
  axes.reduce((y, axis, i) => {
    const start = over(b, minus(b, sizeOf(b, x, axis), sizes[i]), 2);
    return sliceAxis(b, y, axis, start, plus(b, start, sizes[i]));
  }, x);

/** The size of each axis that, with the other as it is, gives the target's proportions. */
const proportional = (b: Builder, x: Value, { axes, sizes }: Target) =>
  [0, 1].map((i) => over(b, times(b, sizeOf(b, x, axes[1 - i]), sizes[i]), sizes[1 - i]));

function cropToAspect(b: Builder, x: Value, target: Target): Value {
  const sizes = proportional(b, x, target).map((size, i) =>
    larger(b, smaller(b, size, sizeOf(b, x, target.axes[i])), 1),
  );
  return cropCentre(b, x, target.axes, sizes);
}

function padToAspect(b: Builder, x: Value, target: Target, fill: number): Value {
  const margins = proportional(b, x, target).map((size, i) =>
    over(b, larger(b, minus(b, size, sizeOf(b, x, target.axes[i])), 0), 2),
  );
  return b.op(ops.Pad, [x, vectorOf(b, [...margins, ...margins]), b.scalar(x.dtype, fill), target.axes]);
}

/** Floats in another type: the nearest number that it holds. */
export function saturated(b: Builder, x: Value, dtype: DType): Value {
  if (isFloat(dtype)) return ops.castTo(b, x, dtype);
  const [low, high] = limitsOf(dtype).map(Number);
  // The greatest float32 that a wide integer holds lies a step below its limit.
  const top = Math.fround(high) > high || high > 2 ** 53 ? Math.fround(high) * (1 - 2 ** -24) : high;
  return ops.castTo(b, b.op(ops.Clip, [b.op(ops.Round, [x]), low, top]), dtype);
}

const resized = (
  b: Builder,
  x: Value,
  { sizes, channelsFirst, exact }: Target,
  method: Resampling['method'] = 'linear',
) => resize(b, x, sizes, { method, channelsFirst, halfPixelCenters: true, exact });

/** Crops to the target's proportions and resizes. Integers are truncated. */
const fitted = (b: Builder, x: Value, target: Target) =>
  ops.castTo(b, resized(b, cropToAspect(b, x, target), target), x.dtype);

/** A layer that augments only in training, so that few of its settings matter. */
const augmentation = (atInference: (call: Call) => Result): LayerKind => ({
  call(call) {
    call.config.ignore(...Object.keys(call.layer.spec.config));
    refuseTraining(call, 'augmentation');
    return atInference(call);
  },
});

/** Only a tensor that stays itself keeps its mask. Keras 3 makes a batch of a single image, and so a new tensor. */
function unaugmented(call: Call): Result {
  const { tensor, writer } = call;
  const isSame = !call.changesType && !(tensor.mask && tensor.value.rank === 3 && writer.since(3));
  return isSame ? tensor : call.converted;
}

const AUGMENTATIONS = [
  'AugMix',
  'CutMix',
  'MixUp',
  'RandAugment',
  'RandomBrightness',
  'RandomColorDegeneration',
  'RandomColorJitter',
  'RandomContrast',
  'RandomElasticTransform',
  'RandomErasing',
  'RandomFlip',
  'RandomGaussianBlur',
  'RandomGrayscale',
  'RandomHeight',
  'RandomHue',
  'RandomInvert',
  'RandomPerspective',
  'RandomPosterization',
  'RandomRotation',
  'RandomSaturation',
  'RandomSharpness',
  'RandomShear',
  'RandomTranslation',
  'RandomWidth',
  'RandomZoom',
  'Solarization',
];

export const IMAGES: LayerKinds = {
  Resizing: {
    call(call) {
      const { b, converted, config, writer } = call;
      const target = targetOf(call);
      const method = config.choice('interpolation', INTERPOLATIONS, 'bilinear');
      // Keras 2 interpolates its input as it came.
      const x = method === 'nearest' || writer.since(3) ? converted : call.x;
      const { dtype } = converted;
      config.apply({ antialias: { refuse: true, unless: false }, fill_mode: { refuse: true, unless: 'constant' } });
      config.ignore('bounding_box_format');
      const [crops, pads] = ['crop', 'pad'].map((how) => config.bool(`${how}_to_aspect_ratio`, false));
      const fill = config.float('fill_value', 0);
      const framed = crops ? cropToAspect(b, x, target) : pads ? padToAspect(b, x, target, fill) : x;
      const y = resized(b, framed, target, method);
      return y.dtype !== dtype && writer.since(3, 6) ? saturated(b, y, dtype) : ops.castTo(b, y, dtype);
    },
  },
  // An image that is too small is enlarged instead.
  CenterCrop: {
    call(call) {
      const { b, converted: x } = call;
      const target = targetOf(call);
      call.config.ignore('bounding_box_format');
      const spare = target.axes.map((axis, i) => minus(b, sizeOf(b, x, axis), target.sizes[i]));
      const least = spare.find((size) => typeof size === 'number' && size < 0) ?? smaller(b, spare[0], spare[1]);
      const crop = (inner: Builder) => [cropCentre(inner, x, target.axes, target.sizes)];
      const enlarge = (inner: Builder) => [fitted(inner, x, target)];
      if (typeof least !== 'number') return ops.buildIf(b, b.op(ops.GreaterOrEqual, [least, 0]), crop, enlarge);
      if (least >= 0 || !call.writer.since(3)) return (least >= 0 ? crop : enlarge)(b);
      // Keras 3 leaves the result as TensorFlow resized it.
      call.resultType = 'float32';
      return resized(b, cropToAspect(b, x, target), target);
    },
  },
  // Stretches each channel of each image over the whole range, unless it is flat.
  AutoContrast: {
    call({ b, converted: x, config, policy }) {
      if (!isFloat(policy)) fail('unsupported', `the policy '${policy}' is not supported here`);
      config.apply({ bounding_box_format: 'ignore', data_format: { refuse: true, unless: 'channels_last' } });
      const [bottom, top] = config.floats('value_range', [0, 255]);
      const axes = spatialAxes(x, 2, false);
      const low = b.op(ops.ReduceMin, [x, axes]);
      const span = b.op(ops.Sub, [b.op(ops.ReduceMax, [x, axes]), low]);
      const stretched = b.op(ops.Mul, [b.op(ops.Sub, [x, low]), b.op(ops.Div, [top - bottom, span])]);
      return b.op(ops.Where, [b.op(ops.Equal, [span, 0]), x, b.op(ops.Add, [stretched, bottom])]);
    },
  },
  RandomCrop: augmentation((call) => {
    const { b, converted: x } = call;
    const target = targetOf(call);
    if (!call.writer.since(3)) return fitted(b, x, target);
    if (target.axes.every((axis, i) => fixedSize(x, axis) === target.sizes[i])) return x;
    return fail('unsupported', 'the versions of Keras 3 disagree on what RandomCrop does to an image at inference', {
      hint: 'Put a CenterCrop or a Resizing in its place.',
    });
  }),
  ...Object.fromEntries(AUGMENTATIONS.map((name) => [name, augmentation(unaugmented)])),
};
