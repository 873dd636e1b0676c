// Resampling images through a filter, and through a projective map.
import { range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  floorMod,
  int64,
  minus,
  polynomialAt,
  type Size,
  sizeIn,
  sizeOf,
  sizeValue,
  smaller,
  toSize,
  truncate,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Converter, Converters } from '../converter.ts';
import { weighted } from '../resize.ts';
import { pixelsAt, sampleLinearly } from '../sampling.ts';

const float = (b: Builder, size: Size): Value => ops.castTo(b, sizeValue(b, size), 'float32');
const below = (b: Builder, x: Value, limit: number, then: Value, otherwise: Value | number = 0): Value =>
  b.op(ops.Where, [b.op(ops.Less, [x, limit]), then, otherwise]);

interface Filter {
  readonly radius: number;
  weigh(b: Builder, distance: Value): Value;
}

const lanczos = (radius: number): Filter => ({
  radius,
  weigh(b, x) {
    const { mul, div } = arithmetic(b);
    const sinc = (angle: Value) => div(b.op(ops.Sin, [angle]), angle);
    const weight = mul(sinc(mul(x, Math.PI)), sinc(mul(x, Math.PI / radius)));
    return below(b, x, 1e-3, b.scalar('float32', 1), below(b, x, radius, weight));
  },
});

const cubic = (inner: readonly number[], outer: readonly number[]): Filter => ({
  radius: 2,
  weigh: (b, x) => below(b, x, 1, polynomialAt(b, x, inner), below(b, x, 2, polynomialAt(b, x, outer))),
});

const FILTERS: Readonly<Record<string, Filter>> = {
  lanczos1: lanczos(1),
  lanczos3: lanczos(3),
  lanczos5: lanczos(5),
  gaussian: { radius: 1.5, weigh: (b, x) => below(b, x, 1.5, b.op(ops.Exp, [polynomialAt(b, x, [0, 0, -2])])) },
  box: { radius: 1, weigh: (b, x) => polynomialAt(b, b.op(ops.Sign, [b.op(ops.Sub, [0.5, x])]), [0.5, 0.5]) },
  triangle: { radius: 1, weigh: (b, x) => b.op(ops.Relu, [b.op(ops.Sub, [1, x])]) },
  keyscubic: cubic([1, 0, -2.5, 1.5], [2, -4, 2.5, -0.5]),
  mitchellcubic: cubic([8 / 9, 0, -2, 7 / 6], [16 / 9, -10 / 3, 2, -7 / 18]),
};

/** Weights that add up to less are not normalised. */
const LEAST_TOTAL = 1000 * 2 ** -126;

/** With `antialias`, the filter widens as the image shrinks. A new pixel whose centre lies outside is zero. */
const scaleAndTranslate: Converter = ({ b, inputs: [image, size, scales, shifts], attrs }) => {
  const { add, sub, mul, div, max } = arithmetic(b);
  const { radius, weigh } = attrs.choice('kernel_type', FILTERS, 'lanczos3');
  const antialias = attrs.bool('antialias', true);
  const along = (x: Value, i: number) => {
    const extent = sizeOf(b, x, i + 1);
    const step = div(1, b.op(ops.Gather, [scales, i]));
    const widening = antialias ? max(step, 1) : b.scalar('float32', 1);
    const reach = mul(widening, radius);
    const pixels = add(float(b, countTo(b, sizeIn(b, size, i), 1)), 0.5);
    const centres = sub(mul(pixels, step), mul(step, b.op(ops.Gather, [shifts, i])));
    const count = smaller(b, toSize(b, int64(b, add(mul(b.op(ops.Ceil, [reach]), 2), 1))), extent);
    const first = max(b.op(ops.Ceil, [sub(sub(centres, reach), 0.5)]), 0);
    const taps = add(first, float(b, countTo(b, count)));
    const distances = b.op(ops.Abs, [mul(sub(add(taps, 0.5), centres), div(1, widening))]);
    const limit = float(b, extent);
    const isInside = b.op(ops.Equal, [centres, b.op(ops.Clip, [centres, 0, limit])]);
    const weights = b.op(ops.Where, [b.op(ops.And, [isInside, b.op(ops.Less, [taps, limit])]), weigh(b, distances), 0]);
    const total = b.op(ops.ReduceSum, [weights, [1]]);
    const shares = b.op(ops.Where, [b.op(ops.Less, [b.op(ops.Abs, [total]), LEAST_TOTAL]), 0, div(weights, total)]);
    return weighted(b, x, i + 1, b.op(ops.Min, [int64(b, taps), minus(b, extent, 1)]), shares);
  };
  return range(2).reduce(along, ops.castTo(b, image, 'float32'));
};

type Folding = (b: Builder, at: Value, size: Value) => Value;

const nearest: Folding = (b, at, size) => b.op(ops.Clip, [at, 0, b.op(ops.Sub, [size, 1])]);

/** Where a point outside an axis of `size` pixels is read. */
const FOLDINGS: Readonly<Record<string, Folding>> = {
  CONSTANT: (_, at) => at,
  NEAREST: nearest,
  REFLECT(b, at, size) {
    const { sub, mul } = arithmetic(b);
    const period = mul(size, 2);
    const phase = floorMod(b, at, period);
    return nearest(b, b.op(ops.Where, [b.op(ops.Less, [phase, size]), phase, sub(sub(period, phase), 1)]), size);
  },
  // TensorFlow counts the turns in lengths of one pixel less.
  WRAP(b, at, size) {
    const { sub, mul, div, max } = arithmetic(b);
    const last = sub(size, 1);
    const whole = truncate(b, div(at, max(last, 1)));
    const turns = below(b, at, 0, sub(whole, 1), b.op(ops.Where, [b.op(ops.Greater, [at, last]), whole, 0]));
    return nearest(b, sub(at, mul(turns, size)), size);
  },
};

/** Eight numbers for each image, or for all, take each new pixel to its place in the old. */
const project: Converter = ({ b, inputs: [image, maps, size, background], attrs }) => {
  const { add, mul, div } = arithmetic(b);
  attrs.ignore('dtype');
  const fold = attrs.choice('fill_mode', FOLDINGS, 'CONSTANT');
  const isLinear = attrs.choice('interpolation', { NEAREST: false, BILINEAR: true });
  const entries = range(8).map((i) => unsqueeze(b, b.op(ops.Gather, [maps, i], { axis: 1 }), [1, 2]));
  const [y, x] = range(2).map((i) => float(b, countTo(b, sizeIn(b, size, i), 1 - i)));
  const row = (start: number) => add(add(mul(entries[start], x), mul(entries[start + 1], y)), entries[start + 2] ?? 1);
  const depth = row(6);
  const [rows, columns] = [3, 0].map((start, i) => fold(b, div(row(start), depth), float(b, sizeOf(b, image, i + 1))));
  const rounded = (at: Value) => truncate(b, add(at, mul(b.op(ops.Sign, [at]), 0.5)));
  const source = isLinear ? ops.castTo(b, image, 'float32') : image;
  const fill = ops.castTo(b, ops.castTo(b, background ?? b.scalar('float32', 0), image.dtype), source.dtype);
  const pixels = isLinear
    ? sampleLinearly(b, source, rows, columns, fill)
    : pixelsAt(b, source, rounded(rows), rounded(columns), fill);
  const isAtInfinity = unsqueeze(b, b.op(ops.Equal, [depth, 0]), [-1]);
  return ops.castTo(b, b.op(ops.Where, [isAtInfinity, fill, pixels]), image.dtype);
};

export const WARPS: Converters = {
  ScaleAndTranslate: scaleAndTranslate,
  ImageProjectiveTransformV2: project,
  ImageProjectiveTransformV3: project,
};
