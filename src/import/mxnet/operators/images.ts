// Resizing, cropping and sampling images, which are [batch, channels, height, width].
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  concat,
  countTo,
  int64,
  linearize,
  minus,
  moveAxis,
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
  unsqueeze,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { resize } from '../../tf-ops/resize.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';
import { roundHalfAway } from './elementwise.ts';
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

/** R-FCN's pool. Each bin of a region is the mean of a channel of its own, which a table of running sums gives. */
const poolByPosition: Converter = (call) => {
  const { b, attrs } = call;
  const { add, sub, mul, div, max } = arithmetic(b);
  const x = call.input(0, 4);
  const regions = call.input(1, 2);
  const bins = countIn(attrs, 'pooled_size');
  const groups = attrs.int('group_size', 0) || bins;
  const scale = attrs.float('spatial_scale');
  const entry = (i: number) => withTrailingAxes(b, b.op(ops.Gather, [regions, i], { axis: 1 }), 3);
  const [rows, columns] = [2, 1].map((first, i) => {
    const [start, end] = [0, 1].map((past) => mul(add(roundHalfAway(b, entry(first + 2 * past)), past), scale));
    const size = div(max(sub(end, start), 0.1), bins);
    const steps = ops.castTo(b, countTo(b, bins, 1 - i), regions.dtype);
    const edges = [
      b.op(ops.Floor, [add(mul(steps, size), start)]),
      b.op(ops.Ceil, [add(mul(add(steps, 1), size), start)]),
    ];
    return edges.map((edge) => b.op(ops.Clip, [int64(b, edge), 0, sizeOf(b, x, i + 2)]));
  });
  const groupOf = (trailing: number) => div(mul(countTo(b, bins, trailing), groups), bins);
  const channel = add(
    mul(add(mul(countTo(b, countIn(attrs, 'output_dim'), 2), groups), groupOf(1)), groups),
    groupOf(0),
  );
  const padded = b.op(ops.Pad, [ops.castTo(b, x, 'float64'), [0, 0, 1, 1, 0, 0, 0, 0]]);
  const sums = [2, 3].reduce((table, axis) => b.op(ops.CumSum, [table, axis]), padded);
  const upTo = (row: Value, column: Value) =>
    b.op(ops.Gather, linearize(b, sums, [int64(b, entry(0)), channel, row, column]));
  const [above, through] = rows.map((row) => sub(upTo(row, columns[1]), upTo(row, columns[0])));
  const area = mul(sub(rows[1], rows[0]), sub(columns[1], columns[0]));
  return div(ops.castTo(b, sub(through, above), x.dtype), ops.castTo(b, max(area, 1), x.dtype));
};

/** FlowNet's cost volume: a channel for each displacement of the second image against the first. */
const correlation: Converter = (call) => {
  const { b, attrs } = call;
  const { add, sub, mul } = arithmetic(b);
  const [size, stride, step] = ['kernel_size', 'stride1', 'stride2'].map((name) => countIn(attrs, name, 1));
  const reach = countIn(attrs, 'max_displacement', 1);
  const pad = attrs.int('pad_size', 0);
  const isProduct = attrs.bool('is_multiply', true);
  const [first, second] = [0, 1].map((i) => b.op(ops.Pad, [call.input(i, 4), repeat(pad, 4), undefined, [2, 3]]));
  const [height, width] = sizesOf(b, first, [2, 3]).map((side) => minus(b, side, 2 * reach));
  const radius = Math.floor(reach / step);
  const starts = range(2 * radius + 1).map((i) => reach + (i - radius) * step);
  const strip = (x: Value, start: number) => sliceAxis(b, x, 2, start, plus(b, height, start));
  const fixed = unsqueeze(b, sliceAxis(b, strip(first, reach), 3, reach, plus(b, width, reach)), [3]);
  const taps = add(unsqueeze(b, b.ints(starts), [1]), countTo(b, width));
  const costs = starts.map((start) => {
    const moved = b.op(ops.Gather, [strip(second, start), taps], { axis: 3 });
    const terms = isProduct ? mul(fixed, moved) : b.op(ops.Abs, [sub(fixed, moved)]);
    return transpose(b, b.op(ops.ReduceMean, [terms, [1]], { keepdims: false }), [0, 2, 1, 3]);
  });
  return b.op(ops.AveragePool, [concat(b, costs, 1)], { kernel_shape: [size, size], strides: [stride, stride] });
};

/** One number for all channels, or one for each, against an image that may lack its batch. */
function perChannel({ b, attrs, x }: Call, name: string, fallback: number): Value {
  return withTrailingAxes(b, b.constant(Tensor.vector(x.dtype, attrs.floats(name, [fallback]))), 2);
}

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
  Correlation: correlation,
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
  _contrib_PSROIPooling: poolByPosition,
  _contrib_ROIAlign: roiAlign,
  _image_normalize(call) {
    const { sub, div } = arithmetic(call.b);
    return div(sub(call.x, perChannel(call, 'mean', 0)), perChannel(call, 'std', 1));
  },
  _image_to_tensor: ({ b, x }) =>
    b.op(ops.Div, [ops.castTo(b, moveAxis(b, x, x.rank - 1, x.rank - 3), 'float32'), 255]),
};
