import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { lengthOf } from '../../../ir/types.ts';
import {
  concat,
  countTo,
  Extents,
  filled,
  plus,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  unsqueeze,
  vectorOf,
  widened,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { type Call, type Converters, takes } from '../call.ts';
import {
  asSamples,
  frameOf,
  inPlaceOf,
  laidOut,
  type Operand,
  overSamples,
  rankOf,
  sampleSizes,
  withSampleShape,
} from '../operand.ts';
import { frameAfter, prepare, slide, windowsOf } from './geometry.ts';

function isMaximum(attrs: Attributes): boolean {
  const type = attrs.int('poolingType', 0);
  return type === 0 || type === 1 ? type === 0 : fail('unsupported', `poolingType=${type} is not supported`);
}

/** The slowest axes, along which nothing is pooled, act as ONNX's channels. */
function poolOf(b: Builder, attrs: Attributes, window: readonly number[], x: Operand) {
  const sizes = new Extents(b);
  const shape = sizes.of(x.value).slice(x.dynamic);
  const roundsUp = attrs.bool('ceilOutDim', false);
  const all = windowsOf(attrs, window, shape.length).map((axis, i) => slide(axis, shape[i], roundsUp));
  const first = all.findIndex(({ kernel, stride, before, after }) => kernel > 1 || stride > 1 || before || after);
  const channels = first < 0 ? all.length - 1 : first;
  if (channels < 0) fail('ill-typed', 'a scalar cannot be pooled');
  const grouped = (operand: Operand) => {
    const sample = sampleSizes(b, operand);
    const merged = [productOf(b, sample.slice(0, channels)), ...sample.slice(channels)];
    return channels === 1 ? operand : withSampleShape(b, operand, merged);
  };
  const ungrouped = (y: Operand) =>
    channels === 1
      ? y
      : withSampleShape(b, y, [...sampleSizes(b, x).slice(0, channels), ...sampleSizes(b, y).slice(1)]);
  const slides = all.slice(channels);
  return { sizes, all, slides, kernel_shape: slides.map(({ kernel }) => kernel), grouped, ungrouped };
}

function pooling({ b, attrs }: Call, x: Operand): Operand {
  const isMax = isMaximum(attrs);
  const countsPads = attrs.bool('includePad', false);
  const window = attrs.ints('poolingWindowShape');
  const { sizes, all, slides, kernel_shape, grouped, ungrouped } = poolOf(b, attrs, window, x);
  const pool = (samples: Value, corrects = true): Value => {
    const { value, isPadded, ...geometry } = prepare(b, sizes, samples, slides, isMax ? -Infinity : 0);
    if (isMax) return b.op(ops.MaxPool, [value], { ...geometry, kernel_shape });
    const means = b.op(ops.AveragePool, [value], { ...geometry, kernel_shape, count_include_pad: countsPads });
    if (countsPads || !isPadded || !corrects) return means;
    const ones = filled(b, samples.dtype, vectorOf(b, [1, 1, ...sizesOf(b, samples).slice(2)]), 1);
    return b.op(ops.Div, [means, pool(ones, false)]);
  };
  return { ...ungrouped(overSamples(b, grouped(x), pool)), frame: frameAfter(x, all) };
}

/** Puts each value where the maximum of its window lay in `original`. */
function unpooling({ b, attrs }: Call, x: Operand, original: Operand): Operand {
  if (!isMaximum(attrs)) fail('unsupported', 'only max pooling can be undone');
  const pool = poolOf(b, attrs, attrs.ints('unpoolingWindowShape'), original);
  const { sizes, slides, kernel_shape, grouped, ungrouped } = pool;
  const restored = overSamples(b, grouped(original), (samples) => {
    const { value, isPadded: _, ...geometry } = prepare(b, sizes, samples, slides, 0);
    if (value !== samples) fail('unsupported', 'padding that is negative or depends on a free size is not supported');
    const [, places] = b.ops(ops.MaxPool, [samples], { ...geometry, kernel_shape });
    const operands = [asSamples(b, grouped(x)), places, b.op(ops.Shape, [samples])];
    return b.op(ops.MaxUnpool, operands, { ...geometry, kernel_shape });
  });
  return inPlaceOf(original, ungrouped(restored).value);
}

function roiPooling({ b, attrs }: Call, x: Operand, regions: Operand): Operand {
  if (!isMaximum(attrs)) fail('unsupported', 'only max pooling of regions is supported');
  if (!attrs.has('spatialScale')) fail('unsupported', 'regions in the relative form of CNTK 2.0 are not supported');
  if (regions.dynamic !== x.dynamic || rankOf(regions) !== 2) fail('ill-typed', 'each image needs a list of regions');
  const geometry = {
    pooled_shape: attrs.ints('roiOutputShape').toReversed(),
    spatial_scale: attrs.float('spatialScale'),
  };
  return overSamples(b, x, (images) => {
    const corners = asSamples(b, regions);
    const [count, each] = sizesOf(b, corners);
    const numbers = ops.castTo(b, unsqueeze(b, countTo(b, count), [1, 2]), corners.dtype);
    const numbered = concat(b, [b.op(ops.Expand, [numbers, vectorOf(b, [count, each, 1])]), corners], 2);
    const pooled = b.op(ops.MaxRoiPool, [images, reshape(b, numbered, [-1, 5])], geometry);
    return reshape(b, pooled, [count, each, ...sizesOf(b, pooled).slice(1)]);
  });
}

/** Where the pixels of `like` begin among those of `x`, going by the windows that made both of one image. */
function automaticOffsets([x, like, ...ancestors]: readonly Operand[]): number[] {
  const [from, to] = [x, like].map(frameOf);
  const [fromBase, toBase] = ancestors.length === 2 ? ancestors.map(frameOf) : [from, from];
  if (from.origin !== fromBase.origin || to.origin !== toBase.origin)
    fail('unsupported', 'the two images cannot be traced to a common one through windows of fixed padding');
  return from.axes.map((axis, i) => {
    const p = fromBase.axes[i];
    const q = toBase.axes[i];
    const shift = p.shift + ((to.axes[i].shift - q.shift) / q.scale) * p.scale;
    return Math.floor((shift - axis.shift) / axis.scale);
  });
}

function crop({ b, attrs, operands }: Call, x: Operand, like: Operand): Operand {
  const offsets = attrs.has('offset') ? attrs.ints('offset') : automaticOffsets(operands);
  if (offsets.length !== 2 || offsets.some((offset) => offset < 0) || Math.min(rankOf(x), rankOf(like)) < 2)
    fail('ill-typed', 'the crop does not lie in the image');
  const ends = offsets.map((offset, i) => plus(b, offset, sizeOf(b, like.value, -1 - i)));
  const { origin, axes } = frameOf(x);
  const frame = { origin, axes: axes.map(({ scale, shift }, i) => ({ scale, shift: shift + scale * offsets[i] })) };
  return { ...laidOut(x, b.op(ops.Slice, [x.value, offsets, vectorOf(b, ends), [-1, -2]])), frame };
}

/** The API calls the fifth operand an inverse deviation, but it is the variance. */
function batchNormalization({ b, attrs, operands }: Call, x: Operand): Operand {
  attrs.ignore('spatial', 'normalizationTimeConstant', 'blendTimeConstant', 'useCuDNNEngine', 'disableRegularization');
  const epsilon = attrs.float('epsilon');
  const wide = laidOut(x, widened(b, x.value));
  const statistics = operands.slice(1, 5).map(({ value }) => ops.castTo(b, reshape(b, value, [-1]), wide.value.dtype));
  const channels = lengthOf(statistics[0].tensor) ?? fail('unsupported', 'a scale of open size is not supported');
  const normalized = overSamples(b, wide, (samples) => {
    const normalize = (data: Value) => b.op(ops.BatchNormalization, [data, ...statistics], { epsilon });
    if (samples.shape[1] === channels) return normalize(samples);
    const sizes = sizesOf(b, samples);
    return reshape(b, normalize(reshape(b, samples, [sizes[0], channels, -1])), sizes);
  });
  return inPlaceOf(x, ops.castTo(b, normalized.value, x.value.dtype));
}

export const IMAGES: Converters = {
  Pooling: takes(1, pooling),
  Unpooling: takes(2, unpooling),
  ROIPooling: takes(2, roiPooling),
  Crop: takes([2, 4], crop),
  BatchNormalization: takes([5, 6], batchNormalization),
};
