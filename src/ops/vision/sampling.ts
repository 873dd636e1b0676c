// Operators that read an image at coordinates which come from data.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { lengthOf, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { countTo, linearize } from '../build/coordinates.ts';
import { Extents } from '../build/extents.ts';
import { broadcastAlong, moveAxis, withTrailingAxes } from '../build/shapes.ts';
import { requireRankAtLeast, resultOf, shapeOfRank } from '../build/types.ts';
import { Clip } from '../elementwise/activations.ts';
import { Abs, Floor, Round } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { Conv } from '../nn/conv.ts';
import { MatMul } from '../nn/matmul.ts';
import { WINDOW_ATTRS, windowAxes } from '../nn/window.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { shapeFrom } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { cubicWeight } from './resize.ts';

/** One of the elements that are blended along an axis. Both parts are floats with the shape of the coordinates. */
export interface Tap {
  readonly position: Value;
  readonly weight: Value;
}

export function tapsAround(b: Builder, at: Value, mode: 'linear' | 'nearest' | 'cubic'): Tap[] {
  const { add, sub } = arithmetic(b);
  if (mode === 'nearest') return [{ position: b.op(Round, [at]), weight: b.scalar(at.dtype, 1) }];
  const low = b.op(Floor, [at]);
  const fraction = sub(at, low);
  if (mode === 'linear') {
    return [
      { position: low, weight: sub(1, fraction) },
      { position: add(low, 1), weight: fraction },
    ];
  }
  return range(4, -1).map((step) => ({
    position: add(low, step),
    weight: cubicWeight(b, b.op(Abs, [sub(fraction, step)]), -0.75),
  }));
}

/** Moves a tap that lies outside an axis of length `size` inside it. */
export function confined(b: Builder, tap: Tap, size: Value, padding: 'zeros' | 'border'): Tap {
  const position = b.op(Clip, [tap.position, 0, arithmetic(b).sub(size, 1)]);
  const weight =
    padding === 'border' ? tap.weight : b.op(Where, [b.op(Equal, [position, tap.position]), tap.weight, 0]);
  return { position, weight };
}

/** The mirrors stand on the end elements where the corners are aligned, and otherwise at their outer edges. */
function reflected(b: Builder, { position, weight }: Tap, size: Value, aligned: boolean): Tap {
  const { sub, mul, div, min, max } = arithmetic(b);
  const period = max(mul(aligned ? sub(size, 1) : size, 2), 1);
  const phase = sub(position, mul(b.op(Floor, [div(position, period)]), period));
  return { position: min(phase, sub(aligned ? period : sub(period, 1), phase)), weight };
}

/** A weighted gather from `x` for each choice of one tap an axis. Each has the coordinates' shape, then channels. */
export function weightedCorners(b: Builder, x: Value, images: Value, taps: readonly (readonly Tap[])[]): Value[] {
  const { mul } = arithmetic(b);
  const pixels = moveAxis(b, x, 1, x.rank - 1);
  const corners = taps.reduce<Tap[][]>((all, axis) => all.flatMap((some) => axis.map((tap) => [...some, tap])), [[]]);
  return corners.map((corner) => {
    const [rows, offsets] = linearize(b, pixels, [images, ...corner.map((tap) => castTo(b, tap.position, 'int64'))]);
    const weight = castTo(b, corner.map((tap) => tap.weight).reduce(mul), x.dtype);
    return mul(b.op(Gather, [rows, offsets]), withTrailingAxes(b, weight, 1));
  });
}

/** The grid's last axis holds coordinates from -1 to 1, for the innermost spatial axis first. */
export const GridSample = defineOp({
  name: 'GridSample',
  inputs: ['x', 'grid:tensor'],
  attrs: {
    mode: attr.oneOf('linear', 'nearest', 'cubic'),
    padding_mode: attr.oneOf('zeros', 'border', 'reflection'),
    align_corners: attr.bool(false),
  },
  infer([x, grid], _, context) {
    for (const operand of [x, grid]) requireRankAtLeast(operand, 3, 'GridSample');
    const rank = (x.shape ?? grid.shape)?.length;
    if (rank === undefined) return tensorType(x.dtype, undefined);
    const [[batch, channels], points] = [x, grid].map((type) => shapeOfRank(type, rank, 'the grid', context));
    context.agree(points[rank - 1], rank - 2, 'the numbers of coordinates and of spatial axes');
    return tensorType(x.dtype, [context.agree(batch, points[0], 'the batches'), channels, ...points.slice(1, -1)]);
  },
  decompose(b, [x, given], { mode, padding_mode, align_corners }) {
    const { add, sub, mul } = arithmetic(b);
    const sizes = new Extents(b);
    const grid = widened(b, given);
    const [batch, , ...spatial] = sizes.of(x);
    const taps = spatial.map((extent, i) => {
      const size = sizes.float(extent, grid.dtype);
      const shifted = add(b.op(Gather, [grid, spatial.length - 1 - i], { axis: -1 }), 1);
      const at = mul(align_corners ? mul(shifted, sub(size, 1)) : sub(mul(shifted, size), 1), 0.5);
      return tapsAround(b, at, mode).map((tap) =>
        padding_mode === 'reflection' ? reflected(b, tap, size, align_corners) : confined(b, tap, size, padding_mode),
      );
    });
    const corners = weightedCorners(b, widened(b, x), countTo(b, sizes.scalar(batch), spatial.length), taps);
    return castTo(b, moveAxis(b, corners.reduce(add), x.rank - 1, 1), x.dtype);
  },
});

/** `size` is the shape of the image that the grid is for. */
export const AffineGrid = defineOp({
  name: 'AffineGrid',
  inputs: ['theta', 'size:int64'],
  attrs: { align_corners: attr.bool(false) },
  infer([theta, size], _, context) {
    const [batch, rows, columns] = shapeOfRank(theta, 3, "'theta'", context);
    const image = shapeFrom(size, context) ?? context.freshShape(typeof rows === 'number' ? rows + 2 : undefined);
    if (!image) return tensorType(theta.dtype, undefined);
    if ((lengthOf(size) ?? 4) < 3) fail('ill-typed', "the 'size' of an AffineGrid needs a spatial axis");
    context.agree(rows, image.length - 2, "the rows of 'theta' and the spatial axes");
    context.agree(columns, image.length - 1, "the columns of 'theta' and one more than its rows");
    return tensorType(theta.dtype, [
      context.agree(batch, image[0], 'the batches'),
      ...image.slice(2),
      image.length - 2,
    ]);
  },
  decompose(b, [given, size], { align_corners }, { output }) {
    const { add, sub, mul, div, max } = arithmetic(b);
    const sizes = new Extents(b);
    const theta = widened(b, given);
    const spatial = sizes.within(size, output.rank).slice(2);
    const column = (i: number) => b.op(Unsqueeze, [b.op(Gather, [theta, i], { axis: 2 }), range(spatial.length, 1)]);
    const terms = spatial.map((extent, i) => {
      const doubled = mul(sizes.positions(extent, theta.dtype), 2);
      const length = sizes.float(extent, theta.dtype);
      const steps = sub(align_corners ? div(doubled, max(sub(length, 1), 1)) : div(add(doubled, 1), length), 1);
      return mul(withTrailingAxes(b, steps, spatial.length - i), column(spatial.length - 1 - i));
    });
    return castTo(b, terms.reduce(add, column(spatial.length)), given.dtype);
  },
});

/** The channels of `offsets` run over offset groups, then taps, then spatial axes. Those of `mask` lack the last. */
export const DeformConv = defineOp({
  name: 'DeformConv',
  inputs: ['x', 'weights', 'offsets', 'bias?', 'mask?'],
  attrs: { ...WINDOW_ATTRS, group: attr.int(1), offset_group: attr.int(1) },
  normalize: ([x, weights], attrs) => Conv.normalize?.([x, weights], attrs) ?? {},
  infer([x, weights, offsets, bias, mask], attrs, context) {
    const result = resultOf(Conv, [x, weights, bias], attrs, context);
    if (attrs.offset_group < 1) fail('ill-typed', 'DeformConv needs an offset group');
    if (x.shape)
      context.agree(dim.mod(x.shape[1], attrs.offset_group), 0, 'the channels left over by the groups and 0');
    const { shape } = result;
    if (!shape || !weights.shape) return result;
    const taps = dim.product([attrs.offset_group, ...weights.shape.slice(2)]);
    const check = (operand: typeof x, channels: Dim, what: string) => {
      for (const [axis, extent] of shapeOfRank(operand, shape.length, what, context).entries())
        context.agree(extent, axis === 1 ? channels : shape[axis], `the size of ${what} on axis ${axis} and its due`);
    };
    check(offsets, dim.mul(taps, shape.length - 2), 'the offsets');
    if (mask) check(mask, taps, 'the mask');
    return result;
  },
  decompose(b, [x, weights, offsets, bias, mask], attrs) {
    const { add, sub, mul } = arithmetic(b);
    const sizes = new Extents(b);
    const [batch, channels, ...spatial] = sizes.of(x);
    const [filters, depth, ...kernel] = sizes.of(weights);
    const rank = spatial.length;
    const outputs = sizes.of(offsets).slice(2);
    const images = dim.mul(batch, attrs.offset_group);
    const shaped = (value: Value, shape: readonly Dim[]) => sizes.reshape(widened(b, value), shape);
    const shifts = shaped(offsets, [images, ...kernel, rank, ...outputs]);
    const steps = (length: Dim, step: number, trailing: number) =>
      withTrailingAxes(b, mul(sizes.positions(length, shifts.dtype), step), trailing);
    const taps = windowAxes(spatial, kernel, attrs).map(({ stride, dilation, before }, i) => {
      const starts = sub(steps(outputs[i], stride, rank - 1 - i), sizes.float(before, shifts.dtype));
      const regular = add(starts, steps(kernel[i], dilation, 2 * rank - 1 - i));
      const at = add(regular, b.op(Gather, [shifts, i], { axis: rank + 1 }));
      return tapsAround(b, at, 'linear').map((tap) => confined(b, tap, sizes.float(spatial[i], at.dtype), 'zeros'));
    });
    const planes = shaped(x, [images, dim.floorDiv(channels, attrs.offset_group), ...spatial]);
    const samples = weightedCorners(b, planes, countTo(b, sizes.scalar(images), 2 * rank), taps).reduce(add);
    const masked = mask ? mul(samples, shaped(mask, [images, ...kernel, ...outputs, 1])) : samples;
    const inner = dim.product([depth, ...kernel]);
    const columns = shaped(moveAxis(b, masked, 2 * rank + 1, 1), [batch, attrs.group, inner, dim.product(outputs)]);
    const rows = shaped(weights, [attrs.group, dim.floorDiv(filters, attrs.group), inner]);
    const y = shaped(b.op(MatMul, [rows, columns]), [batch, filters, ...outputs]);
    return castTo(b, bias ? add(y, broadcastAlong(b, widened(b, bias), 1, y)) : y, x.dtype);
  },
});
