// Layers that resize, crop and augment images.
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { type Entry, larger, minus, over, plus, sizeAt, sliceAxis, smaller, times } from '../../kit/indices.ts';
import { type Resampling, resize } from '../../kit/resize.ts';
import type { Call } from '../call.ts';
import type { LayerKinds } from '../layer.ts';
import { inactive } from './core.ts';
import { fixedSize, isChannelsFirst, spatialAxes } from './settings.ts';

export const INTERPOLATIONS = { nearest: 'nearest', bilinear: 'linear', bicubic: 'cubic', area: 'area' } as const;

interface Target {
  readonly axes: readonly number[];
  readonly sizes: readonly number[];
  readonly channelsFirst: boolean;
}

function targetOf({ x, config }: Call): Target {
  const channelsFirst = isChannelsFirst(config);
  return { axes: spatialAxes(x, 2, channelsFirst), sizes: [config.int('height'), config.int('width')], channelsFirst };
}

const cropCentre = (b: Builder, x: Value, axes: readonly number[], sizes: readonly Entry[]) =>
  axes.reduce((y, axis, i) => {
    const start = over(b, minus(b, sizeAt(b, x, axis), sizes[i]), 2);
    return sliceAxis(b, y, axis, start, plus(b, start, sizes[i]));
  }, x);

/** The size of each axis that, with the other as it is, gives the target's proportions. */
const proportional = (b: Builder, x: Value, { axes, sizes }: Target) =>
  [0, 1].map((i) => over(b, times(b, sizeAt(b, x, axes[1 - i]), sizes[i]), sizes[1 - i]));

function cropToAspect(b: Builder, x: Value, target: Target): Value {
  const sizes = proportional(b, x, target).map((size, i) =>
    larger(b, smaller(b, size, sizeAt(b, x, target.axes[i])), 1),
  );
  return cropCentre(b, x, target.axes, sizes);
}

function padToAspect(b: Builder, x: Value, target: Target, fill: number): Value {
  const margins = proportional(b, x, target).map((size, i) =>
    over(b, larger(b, minus(b, size, sizeAt(b, x, target.axes[i])), 0), 2),
  );
  return b.op(ops.Pad, [x, ops.vectorOf(b, [...margins, ...margins]), b.scalar(x.dtype, fill), target.axes]);
}

const resized = (b: Builder, x: Value, { sizes, channelsFirst }: Target, method: Resampling['method'] = 'linear') =>
  ops.castTo(b, resize(b, x, sizes, { method, channelsFirst, halfPixelCenters: true }), x.dtype);

const AUGMENTATIONS = (
  'AugMix CutMix MixUp RandAugment RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast ' +
  'RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight RandomHue ' +
  'RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear ' +
  'RandomTranslation RandomWidth RandomZoom Solarization'
).split(' ');

export const IMAGES: LayerKinds = {
  Resizing: {
    call(call) {
      const [{ b, real: x, config }, target] = [call, targetOf(call)];
      config.apply({ antialias: { refuse: true, unless: false }, fill_mode: { refuse: true, unless: 'constant' } });
      config.ignore('bounding_box_format');
      const [crops, pads] = ['crop', 'pad'].map((how) => config.bool(`${how}_to_aspect_ratio`, false));
      const fill = config.float('fill_value', 0);
      const fitted = crops ? cropToAspect(b, x, target) : pads ? padToAspect(b, x, target, fill) : x;
      return resized(b, fitted, target, config.choice('interpolation', INTERPOLATIONS, 'bilinear'));
    },
  },
  // An image that is too small is enlarged instead.
  CenterCrop: {
    call(call) {
      const [{ b, real: x }, target] = [call, targetOf(call)];
      call.config.ignore('bounding_box_format');
      const spare = target.axes.map((axis, i) => minus(b, sizeAt(b, x, axis), target.sizes[i]));
      const least = smaller(b, spare[0], spare[1]);
      const crop = (inner: Builder) => [cropCentre(inner, x, target.axes, target.sizes)];
      const enlarge = (inner: Builder) => [resized(inner, cropToAspect(inner, x, target), target)];
      if (typeof least === 'number') return (least >= 0 ? crop : enlarge)(b);
      return ops.buildIf(b, b.op(ops.GreaterOrEqual, [least, 0]), crop, enlarge);
    },
  },
  // Stretches each channel of each image over the whole range, unless it is flat.
  AutoContrast: {
    call({ b, real: x, config }) {
      config.apply({ bounding_box_format: 'ignore', data_format: { refuse: true, unless: 'channels_last' } });
      const [[bottom, top], axes] = [config.floats('value_range', [0, 255]), spatialAxes(x, 2, false)];
      const low = b.op(ops.ReduceMin, [x, axes]);
      const span = b.op(ops.Sub, [b.op(ops.ReduceMax, [x, axes]), low]);
      const stretched = b.op(ops.Mul, [b.op(ops.Sub, [x, low]), b.op(ops.Div, [top - bottom, span])]);
      return b.op(ops.Where, [b.op(ops.Equal, [span, 0]), x, b.op(ops.Add, [stretched, bottom])]);
    },
  },
  RandomCrop: inactive({
    call(call) {
      const [{ b, real: x }, target] = [call, targetOf(call)];
      if (!call.writer.since(3)) return resized(b, cropToAspect(b, x, target), target);
      if (target.axes.every((axis, i) => fixedSize(x, axis) === target.sizes[i])) return x;
      return fail('unsupported', 'the versions of Keras 3 disagree on what RandomCrop does to an image at inference', {
        hint: 'Put a CenterCrop or a Resizing in its place.',
      });
    },
  }),
  ...Object.fromEntries(AUGMENTATIONS.map((name) => [name, inactive({ call: (call) => call.real })])),
};
