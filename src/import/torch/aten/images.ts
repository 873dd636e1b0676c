// Resizing and sampling images, and torchvision's operators.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  minus,
  plus,
  type Size,
  sizeOf,
  sizeValue,
  sliceAxis,
  times,
  toSize,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { chosen, extentOf } from './operands.ts';
import { type Row, row } from './row.ts';

/** One axis of a resizing. A `scale` that is given maps the coordinates, though the size was rounded. */
interface Axis {
  readonly size: Size;
  readonly scale?: number;
}

function scaledSize(b: Builder, length: Size, scale: number): Size {
  if (Number.isInteger(scale)) return times(b, length, scale);
  return toSize(b, ops.castTo(b, b.op(ops.Mul, [ops.castTo(b, length, 'float64'), scale]), 'int64'));
}

/** How many times longer an axis becomes, if that is known and is what maps its coordinates. */
function wholeFactor(length: dim.Dim, { size, scale }: Axis): number | undefined {
  const factor = scale ?? (typeof length === 'number' && typeof size === 'number' ? size / length : 0);
  return Number.isInteger(factor) && factor > 0 && extentOf(size) === dim.mul(length, factor) ? factor : undefined;
}

/** Up to this factor, multiplying by its reciprocal in float32 picks the same elements as dividing by it does. */
const MAX_EXACT_FACTOR = 32;

/** Up to this sum of a result's sides, PyTorch's kernel ignores the scale of an axis that stays as long or doubles. */
const SMALL_IMAGE = 128;

/** The last bit of a coordinate decides which element is taken, so these are worked out just as PyTorch does. */
function nearest(b: Builder, x: Value, axes: readonly Axis[], offset: number): Value {
  const factors = axes.map((axis, i) => wholeFactor(x.shape[i + 2], axis) ?? Infinity);
  if (factors.every((factor) => factor <= MAX_EXACT_FACTOR)) {
    const scales = Tensor.vector('float32', [1, 1, ...factors]);
    return b.op(ops.Resize, [x, undefined, scales], {
      coordinate_transformation_mode: 'asymmetric',
      nearest_mode: 'floor',
    });
  }
  const { add, mul, div, min } = arithmetic(b);
  const stepOf = (length: Size, { size, scale }: Axis) => {
    const ratio = div(ops.castTo(b, length, 'float32'), ops.castTo(b, size, 'float32'));
    if (!scale) return ratio;
    if (offset !== 0 || axes.length !== 2 || scale < 1 || scale >= 3) return 1 / scale;
    const isSmall = b.op(ops.LessOrEqual, [sizeValue(b, plus(b, axes[0].size, axes[1].size)), SMALL_IMAGE]);
    const isWhole = b.op(ops.Equal, [ratio, 1 / Math.floor(scale)]);
    return b.op(ops.Where, [b.op(ops.And, [isSmall, isWhole]), ratio, 1 / scale]);
  };
  return axes.reduce((y, axis, i) => {
    const { size } = axis;
    const length = sizeOf(b, y, i + 2);
    const step = stepOf(length, axis);
    const coordinates = mul(add(ops.castTo(b, countTo(b, size), 'float32'), offset), step);
    return b.op(ops.Gather, [y, min(ops.castTo(b, coordinates, 'int64'), minus(b, length, 1))], { axis: i + 2 });
  }, x);
}

type Filter = { readonly mode: 'linear' | 'cubic'; readonly antialias?: boolean };

function interpolated(
  b: Builder,
  x: Value,
  given: readonly Axis[],
  { mode, antialias = false }: Filter,
  alignsCorners: boolean,
): Value {
  if (antialias && alignsCorners) fail('unsupported', 'antialias is not supported together with align_corners');
  const attrs = {
    mode,
    antialias,
    coordinate_transformation_mode: alignsCorners ? 'align_corners' : 'half_pixel',
    ...(antialias && { exclude_outside: true, cubic_coeff_a: -0.5 }),
  } as const;
  // But for its plain cubic filter, PyTorch copies an axis whose size stays, whatever the scale.
  const copies = mode === 'linear' || antialias;
  const axes = given.map((axis, i) => (copies && axis.size === x.shape[i + 2] ? { ...axis, scale: 1 } : axis));
  const followsSize = ({ size, scale }: Axis, i: number) => {
    const length = x.shape[i + 2];
    return scale === undefined || (typeof length === 'number' && size === length * scale);
  };
  if (alignsCorners || axes.every(followsSize)) {
    const sizes = [sizeOf(b, x, 0), sizeOf(b, x, 1), ...axes.map(({ size }) => size)];
    return b.op(ops.Resize, [x, undefined, undefined, vectorOf(b, sizes)], attrs);
  }
  for (const [i, { size, scale = 1 }] of axes.entries()) {
    // PyTorch or onnxruntime may copy such an axis. From 1.5 on it has one element, and then that is the same.
    if (scale <= 1 || scale >= 1.5) continue;
    const message = `a scale of ${scale} is not supported on an axis so short that it does not grow`;
    b.node(ops.Assert, [b.op(ops.Greater, [size, sizeOf(b, x, i + 2)])], { message });
  }
  const y = b.op(
    ops.Resize,
    [x, undefined, Tensor.vector('float32', [1, 1, ...axes.map(({ scale = 0 }) => scale)])],
    attrs,
  );
  // ONNX works the sizes out in float32, which may round up to one more.
  const isExact = ({ scale = 0 }: Axis) => Math.fround(scale) === scale;
  return axes.reduce((all, axis, i) => {
    if (typeof axis.size === 'number' && dim.equal(all.shape[i + 2], axis.size) === true) return all;
    if (isExact(axis) && typeof axis.size !== 'number') return all;
    return b.op(ops.Split, [all, vectorOf(b, [axis.size, minus(b, sizeOf(b, all, i + 2), axis.size)])], {
      axis: i + 2,
      num_outputs: 2,
    });
  }, y);
}

function axesFrom(
  b: Builder,
  x: Value,
  sizes: readonly Size[] | undefined,
  scales: readonly (number | undefined)[] = [],
): Axis[] {
  return range(x.rank - 2).map((i) => {
    const scale = scales[i] || undefined;
    const size =
      sizes?.[i] ??
      scaledSize(b, sizeOf(b, x, i + 2), scale ?? fail('ill-typed', 'there is neither a size nor a scale'));
    return { size, scale };
  });
}

const SCALES = 'float? scales_0=None, float? scales_1=None, float? scales_2=None';

const nearestRows = (names: string, offset: number): Row[] => [
  row(
    names,
    'Tensor input, SymInt[]? output_size, float[]? scale_factors',
    ({ b, input, output_size, scale_factors }) =>
      nearest(b, input, axesFrom(b, input, output_size, scale_factors), offset),
  ),
  row(names, `Tensor self, SymInt[] output_size, ${SCALES}`, (call) =>
    nearest(
      call.b,
      call.self,
      axesFrom(call.b, call.self, call.output_size, [call.scales_0, call.scales_1, call.scales_2]),
      offset,
    ),
  ),
];

const filterRows = (names: string, filter: Filter): Row[] => [
  row(names, 'Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors', (call) =>
    interpolated(
      call.b,
      call.input,
      axesFrom(call.b, call.input, call.output_size, call.scale_factors),
      filter,
      call.align_corners,
    ),
  ),
  row(names, `Tensor self, SymInt[] output_size, bool align_corners, ${SCALES}`, (call) => {
    const axes = axesFrom(call.b, call.self, call.output_size, [call.scales_0, call.scales_1, call.scales_2]);
    return interpolated(call.b, call.self, axes, filter, call.align_corners);
  }),
];

const inEachRank = (name: string): string => [1, 2, 3].map((rank) => `${name}${rank}d`).join(' ');

const REGIONS = 'Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width';

export const IMAGES: readonly Row[] = [
  ...nearestRows(inEachRank('upsample_nearest'), 0),
  ...nearestRows(inEachRank('_upsample_nearest_exact'), 0.5),
  ...filterRows('upsample_linear1d upsample_bilinear2d upsample_trilinear3d', { mode: 'linear' }),
  ...filterRows('upsample_bicubic2d', { mode: 'cubic' }),
  ...filterRows('_upsample_bilinear2d_aa', { mode: 'linear', antialias: true }),
  ...filterRows('_upsample_bicubic2d_aa', { mode: 'cubic', antialias: true }),
  row(
    'grid_sampler grid_sampler_2d grid_sampler_3d',
    'Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners',
    (call) =>
      call.b.op(ops.GridSample, [call.input, call.grid], {
        mode: chosen({ 0: 'linear', 1: 'nearest', 2: 'cubic' } as const, call.interpolation_mode, 'interpolation mode'),
        padding_mode: chosen({ 0: 'zeros', 1: 'border', 2: 'reflection' } as const, call.padding_mode, 'padding mode'),
        align_corners: call.align_corners,
      }),
  ),
  row('affine_grid_generator', 'Tensor theta, SymInt[] size, bool align_corners', ({ b, theta, size, align_corners }) =>
    b.op(ops.AffineGrid, [theta, vectorOf(b, size)], { align_corners }),
  ),

  row('torchvision::nms', 'Tensor dets, Tensor scores, float iou_threshold', ({ b, dets, scores, iou_threshold }) => {
    const operands = [
      unsqueeze(b, dets, [0]),
      unsqueeze(b, scores, [0, 1]),
      [dim.MAX_EXTENT],
      Tensor.vector(dets.dtype, [iou_threshold]),
    ];
    return b.op(ops.Gather, [b.op(ops.NonMaxSuppression, operands), 2], { axis: 1 });
  }),
  row('torchvision::roi_align', `${REGIONS}, int sampling_ratio, bool aligned`, (call) => {
    const { b, input, rois } = call;
    const images = ops.castTo(b, b.op(ops.Gather, [rois, 0], { axis: 1 }), 'int64');
    return b.op(ops.RoiAlign, [input, sliceAxis(b, rois, 1, 1, 5), images], {
      coordinate_transformation_mode: call.aligned ? 'half_pixel' : 'output_half_pixel',
      output_height: call.pooled_height,
      output_width: call.pooled_width,
      sampling_ratio: Math.max(call.sampling_ratio, 0),
      spatial_scale: call.spatial_scale,
    });
  }),
  row(
    'torchvision::deform_conv2d',
    'Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, int stride_h, int stride_w, int pad_h, int pad_w, int dilation_h, int dilation_w, int groups, int offset_groups, bool use_mask',
    (call) =>
      call.b.op(
        ops.DeformConv,
        [call.input, call.weight, call.offset, call.bias, call.use_mask ? call.mask : undefined],
        {
          strides: [call.stride_h, call.stride_w],
          pads: [call.pad_h, call.pad_w, call.pad_h, call.pad_w],
          dilations: [call.dilation_h, call.dilation_w],
          group: call.groups,
          offset_group: call.offset_groups,
        },
      ),
  ),
];
