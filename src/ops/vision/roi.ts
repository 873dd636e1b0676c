// Pools over regions of interest, which are given by their corners as x1, y1, x2, y2.

import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis, withTrailingAxes } from '../build/shapes.ts';
import { shapeOfRank } from '../build/types.ts';
import { Clip } from '../elementwise/activations.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { ReduceMax, ReduceMean } from '../tensor/reduce.ts';
import { Gather } from '../tensor/slice.ts';
import { lowerMaxRoiPool, lowerRoiAlign } from './lower/roi.ts';
import { confined, tapsAround, weightedCorners } from './sampling.ts';

const { ceil, floor, fround, max, min } = Math;

const ALIGN_ATTRS = {
  mode: attr.oneOf('avg', 'max'),
  coordinate_transformation_mode: attr.oneOf('half_pixel', 'output_half_pixel'),
  output_height: attr.int(1),
  output_width: attr.int(1),
  /** Samples along each axis of a bin. With 0 there is about one for each pixel. */
  sampling_ratio: attr.int(0),
  spatial_scale: attr.float(1),
};
type AlignAttrs = AttrsOf<typeof ALIGN_ATTRS>;

/** Bounds the work that a wild coordinate can ask for. */
const MAX_SAMPLES = 2 ** 16;

/** For each bin of one axis, two pixels for each sample, with their weights. */
function binTaps(from: number, to: number, size: number, bins: number, attrs: AlignAttrs) {
  const shift = attrs.coordinate_transformation_mode === 'half_pixel' ? 0.5 : 0;
  const [start, end] = [from, to].map((corner) => fround(fround(corner * attrs.spatial_scale) - shift));
  const width = fround(max(fround(end - start), shift ? -Infinity : 1) / bins);
  const samples = attrs.sampling_ratio || max(ceil(width), 0);
  if (!(samples <= MAX_SAMPLES)) fail('limit', `a bin of RoiAlign needs ${samples} samples along one axis`);
  return range(bins).map((bin) =>
    range(samples).flatMap((sample) => {
      const at = start + (bin + (sample + 0.5) / samples) * width;
      const inside = Number(at >= -1 && at <= size);
      const clamped = min(max(at, 0), size - 1);
      const low = floor(clamped);
      return [
        { pixel: low, weight: inside * (1 + low - clamped) },
        { pixel: min(low + 1, size - 1), weight: inside * (clamped - low) },
      ];
    }),
  );
}

function checkedImage(index: number, batch: number): number {
  return index >= 0 && index < batch ? index : fail('runtime', `a region lies in image ${index} of ${batch}`);
}

/** As the standard has it, `max` takes the largest weighted corner, not the largest interpolated sample. */
export const RoiAlign = defineOp({
  name: 'RoiAlign',
  inputs: ['x', 'rois', 'batch_indices:int'],
  attrs: ALIGN_ATTRS,
  infer([x, rois, images], { output_height, output_width, sampling_ratio }, context) {
    if (min(output_height, output_width) < 1 || sampling_ratio < 0)
      fail('ill-typed', 'RoiAlign needs a positive output size, and a sampling ratio that is not negative');
    const [count, corners] = shapeOfRank(rois, 2, 'the regions', context);
    context.agree(corners, 4, 'the coordinates of a region and 4');
    context.agree(count, shapeOfRank(images, 1, 'the batch indices', context)[0], 'the numbers of regions and indices');
    return tensorType(x.dtype, [count, shapeOfRank(x, 4, 'the images', context)[1], output_height, output_width]);
  },
  evaluate([x, rois, images], attrs, { dims }) {
    const [batch, channels, height, width] = x.dims;
    const pixels = x.numbers();
    const corners = rois.numbers();
    const results: number[] = [];
    for (const [roi, image] of images.numbers().entries()) {
      const [x1, y1, x2, y2] = corners.subarray(4 * roi, 4 * roi + 4);
      const columns = binTaps(x1, x2, width, attrs.output_width, attrs);
      const bins = binTaps(y1, y2, height, attrs.output_height, attrs).flatMap((ys) => columns.map((xs) => [ys, xs]));
      for (const plane of range(channels, checkedImage(image, batch) * channels)) {
        for (const [ys, xs] of bins) {
          let total = 0;
          let largest = -Infinity;
          for (const row of ys) {
            for (const column of xs) {
              const term = row.weight * column.weight * pixels[(plane * height + row.pixel) * width + column.pixel];
              total += term;
              largest = max(largest, term);
            }
          }
          const samples = (ys.length * xs.length) / 4;
          results.push(samples === 0 ? 0 : attrs.mode === 'max' ? largest : total / samples);
        }
      }
    }
    return Tensor.of(x.dtype, dims(), results);
  },
  decompose(b, [x, given, images], attrs) {
    const { mode, sampling_ratio: samples, spatial_scale } = attrs;
    if (samples === 0) return refuse('its number of samples depends on the regions');
    const math = arithmetic(b);
    const sizes = new Extents(b);
    const rois = widened(b, given);
    const { add, sub, mul } = math;
    const shift = attrs.coordinate_transformation_mode === 'half_pixel' ? 0.5 : 0;
    const corner = (i: number) =>
      withTrailingAxes(b, sub(mul(b.op(Gather, [rois, i], { axis: 1 }), spatial_scale), shift), 4);
    // Coordinates are laid out as region, row, sample of the row, column, sample of the column.
    const taps = [attrs.output_height, attrs.output_width].map((bins, axis) => {
      const start = corner(1 - axis);
      const size = sizes.float(sizes.of(x)[axis + 2], rois.dtype);
      const length = sub(corner(3 - axis), start);
      const dims = axis === 0 ? [bins, samples, 1, 1] : [bins, samples];
      const fractions = Tensor.generate(rois.dtype, dims, (i) => (i + 0.5) / (bins * samples));
      const at = add(start, mul(shift ? length : math.max(length, 1), fractions));
      const inside = b.op(Equal, [b.op(Clip, [at, -1, size]), at]);
      return tapsAround(b, b.op(Clip, [at, 0, sub(size, 1)]), 'linear').map(({ position, weight }) =>
        confined(b, { position, weight: b.op(Where, [inside, weight, 0]) }, size, 'border'),
      );
    });
    const corners = weightedCorners(b, widened(b, x), withTrailingAxes(b, castTo(b, images, 'int64'), 4), taps);
    const [reduction, combine] = mode === 'max' ? [ReduceMax, math.max] : [ReduceMean, add];
    const pooled = b.op(reduction, [corners.reduce(combine), [2, 4]], { keepdims: false });
    return castTo(b, moveAxis(b, pooled, 3, 1), x.dtype);
  },
  lower(operands, attrs, context) {
    const shift = attrs.coordinate_transformation_mode === 'half_pixel' ? 0.5 : 0;
    return lowerRoiAlign(
      operands,
      {
        scale: attrs.spatial_scale,
        shift,
        samples: attrs.sampling_ratio,
        maxSamples: MAX_SAMPLES,
        largest: attrs.mode === 'max',
      },
      context,
    );
  },
});

/** For each bin of one axis, the pixels that it covers. */
function binPixels(from: number, to: number, size: number, bins: number, scale: number): number[][] {
  const [first, last] = [from, to].map((corner) => Math.sign(corner) * Math.round(fround(Math.abs(corner) * scale)));
  const width = fround(max(last - first + 1, 1) / bins);
  const edge = (bin: number, round: typeof floor) => min(max(round(fround(bin * width)) + first, 0), size);
  return range(bins).map((bin) => range(edge(bin + 1, ceil) - edge(bin, floor), edge(bin, floor)));
}

/** Each region starts with the index of its image. An empty bin gives 0. */
export const MaxRoiPool = defineOp({
  name: 'MaxRoiPool',
  inputs: ['x', 'rois'],
  attrs: { pooled_shape: attr.ints(), spatial_scale: attr.float(1) },
  infer([x, rois], { pooled_shape }, context) {
    if (pooled_shape.length !== 2 || min(...pooled_shape) < 1)
      fail('ill-typed', "'pooled_shape' must be a positive height and width");
    const [count, entries] = shapeOfRank(rois, 2, 'the regions', context);
    context.agree(entries, 5, 'the entries of a region and 5');
    return tensorType(x.dtype, [count, shapeOfRank(x, 4, 'the images', context)[1], ...pooled_shape]);
  },
  evaluate([x, rois], { pooled_shape, spatial_scale }, { dims }) {
    const [batch, channels, height, width] = x.dims;
    const pixels = x.numbers();
    const entries = rois.numbers();
    const results = range(rois.dims[0]).flatMap((roi) => {
      const [image, x1, y1, x2, y2] = entries.subarray(5 * roi, 5 * roi + 5);
      const columns = binPixels(x1, x2, width, pooled_shape[1], spatial_scale);
      const bins = binPixels(y1, y2, height, pooled_shape[0], spatial_scale).flatMap((ys) =>
        columns.map((xs) => ys.flatMap((row) => xs.map((column) => row * width + column))),
      );
      return range(channels, checkedImage(Math.trunc(image), batch) * channels).flatMap((plane) =>
        bins.map((bin) =>
          bin.reduce((best, at) => max(best, pixels[plane * height * width + at]), bin.length ? -Infinity : 0),
        ),
      );
    });
    return Tensor.of(x.dtype, dims(), results);
  },
  lower: (operands, { spatial_scale }, context) => lowerMaxRoiPool(operands, spatial_scale, context),
});
