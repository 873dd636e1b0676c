// Resizing, cropping and sampling images, which are [batch, channels, height, width].
import { fail } from '../../../base/errors.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  int64,
  minus,
  over,
  plus,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sizeValue,
  sliceAxis,
  times,
  toSize,
  transpose,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { resize } from '../../tf-ops/resize.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';
import { sliceAxes } from './indexing.ts';

const sidesOf = (call: Call, position: number): Size[] => sizesOf(call.b, call.input(position, 4)).slice(2);

const upSampling: Converter = (call) => {
  const { b, attrs, x, inputs } = call;
  const scale = countIn(attrs, 'scale');
  const group = attrs.int('num_filter', 0);
  const isSummed = attrs.choice('multi_input_mode', { concat: false, sum: true }, 'concat');
  if (attrs.choice('sample_type', { nearest: false, bilinear: true })) {
    // It is only as bilinear as its weights, which may have been trained.
    const pads = new Array(4).fill(Math.floor(scale / 2));
    return b.op(ops.ConvTranspose, [x, call.input(1, 4)], { strides: [scale, scale], pads, group });
  }
  const sides = sidesOf(call, 0).map((side) => times(b, side, scale));
  const grown = inputs.map((_, i) => resize(b, call.input(i, 4), sides, { method: 'nearest', channelsFirst: true }));
  return isSummed ? grown.reduce((total, term) => b.op(ops.Add, [total, term])) : concat(b, grown, 1);
};

function resizedSides(call: Call): Size[] {
  const { b, attrs } = call;
  const sides = sidesOf(call, 0);
  const stated = [attrs.int('height', 1), attrs.int('width', 1)];
  const scaled = (side: Size, axis: number) => {
    const factor = attrs.float(axis === 0 ? 'scale_height' : 'scale_width');
    if (Number.isInteger(factor)) return times(b, side, factor);
    if (typeof side === 'number') return Math.trunc(Math.fround(side * Math.fround(factor)));
    return toSize(b, b.op(ops.Mul, [ops.castTo(b, sizeValue(b, side), 'float32'), factor]));
  };
  const oddness = (side: Size) => toSize(b, b.op(ops.Mod, [side, 2]));
  const evenness = (side: Size) => minus(b, 1, oddness(side));
  const modes: Record<string, (side: Size, axis: number) => Size> = {
    size: (side, axis) => (attrs.has('scale_height') ? scaled(side, axis) : stated[axis]),
    like: (_, axis) => sidesOf(call, 1)[axis],
    odd_scale: (side, axis) => plus(b, scaled(minus(b, side, oddness(side)), axis), oddness(side)),
    to_even_down: (side) => minus(b, side, oddness(side)),
    to_even_up: (side) => plus(b, side, oddness(side)),
    to_odd_down: (side) => minus(b, side, evenness(side)),
    to_odd_up: (side) => plus(b, side, evenness(side)),
  };
  attrs.ignore('scale_height', 'scale_width');
  return sides.map(attrs.choice('mode', modes, 'size'));
}

const bilinearResize: Converter = (call) => {
  const { b, attrs, x } = call;
  const sizes = vectorOf(b, [...sizesOf(b, x).slice(0, 2), ...resizedSides(call)]);
  return b.op(ops.Resize, [x, undefined, undefined, sizes], {
    mode: 'linear',
    coordinate_transformation_mode: attrs.bool('align_corners', true) ? 'align_corners' : 'pytorch_half_pixel',
  });
};

const crop: Converter = (call) => {
  const { b, attrs, inputs } = call;
  const [stated, offsets] = ['h_w', 'offset'].map((name) => call.perAxis(name, 2, 0));
  const kept = inputs.length > 1 ? sidesOf(call, 1) : stated;
  const centred = () => sidesOf(call, 0).map((side, i) => over(b, minus(b, side, kept[i]), 2));
  const starts = attrs.bool('center_crop', false) ? centred() : offsets;
  return sliceAxes(
    b,
    call.input(0, 4),
    (axis) => axis > 1 && { start: starts[axis - 2], end: plus(b, starts[axis - 2], kept[axis - 2]) },
  );
};

/** A region is the index of its image, then its corners. A negative index marks padding, which gives zeros. */
function pooledRegions(
  call: Call,
  pool: (images: Value, corners: Value, size: readonly number[], spatial_scale: number) => Value,
): Value {
  const { b, attrs } = call;
  const regions = call.input(1, 2);
  const images = sliceAxis(b, regions, 1, 0, 1);
  const corners = sliceAxis(b, regions, 1, 1, 5);
  const pooled = pool(b.op(ops.Relu, [images]), corners, call.perAxis('pooled_size', 2), attrs.float('spatial_scale'));
  return b.op(ops.Where, [withTrailingAxes(b, b.op(ops.Greater, [images, -1]), 2), pooled, 0]);
}

const roiAlign: Converter = (call) => {
  const { b, attrs, x } = call;
  attrs.apply({ position_sensitive: { refuse: true, unless: false } });
  return pooledRegions(call, (images, corners, [output_height, output_width], spatial_scale) =>
    b.op(ops.RoiAlign, [x, corners, int64(b, reshape(b, images, [-1]))], {
      output_height,
      output_width,
      spatial_scale,
      sampling_ratio: Math.max(attrs.int('sample_ratio', -1), 0),
      coordinate_transformation_mode: attrs.bool('aligned', false) ? 'half_pixel' : 'output_half_pixel',
    }),
  );
};

/** The points that the affine maps in an operand take each pixel to: [batch, height, width, 2]. */
function affineGrid(call: Call, position: number): Value {
  const { b, attrs } = call;
  const maps = call.input(position, 2);
  attrs.choice('transform_type', { affine: true });
  const rows = sizeOf(b, maps, 0);
  const sides = call.perAxis('target_shape', 2);
  if (Math.min(...sides) < 2) fail('unsupported', `a grid of (${sides}) is not supported`);
  return b.op(ops.AffineGrid, [reshape(b, maps, [rows, 2, 3]), vectorOf(b, [rows, 1, ...sides])], {
    align_corners: true,
  });
}

const sample = ({ b, x }: Call, grid: Value): Value => b.op(ops.GridSample, [x, grid], { align_corners: true });

export const IMAGES: Converters = {
  BilinearSampler: (call) => sample(call, transpose(call.b, call.input(1, 4), [0, 2, 3, 1])),
  Crop: crop,
  GridGenerator: (call) => transpose(call.b, affineGrid(call, 0), [0, 3, 1, 2]),
  ROIPooling: (call) =>
    pooledRegions(call, (images, corners, pooled_shape, spatial_scale) =>
      call.b.op(ops.MaxRoiPool, [call.x, concat(call.b, [images, corners], 1)], { pooled_shape, spatial_scale }),
    ),
  SpatialTransformer(call) {
    call.attrs.choice('sampler_type', { bilinear: true });
    return sample(call, affineGrid(call, 1));
  },
  UpSampling: upSampling,
  _contrib_BilinearResize2D: bilinearResize,
  _contrib_ROIAlign: roiAlign,
};
