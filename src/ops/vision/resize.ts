// Resizing is separable: each axis in turn is a weighted sum of gathers. Coordinates are worked out in float32, as in
// onnxruntime, since `nearest` turns their last bit into a different element.
import { range } from '../../base/arrays.ts';
import { isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { lengthOf, numberIn, numbersIn, type Shape, staticShape, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { Extents } from '../build/extents.ts';
import { broadcastAlong, withTrailingAxes } from '../build/shapes.ts';
import { Clip } from '../elementwise/activations.ts';
import { Abs, Ceil, Floor, Round } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Greater, Less, Where } from '../elementwise/logic.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';

const ATTRS = {
  mode: attr.oneOf('nearest', 'linear', 'cubic'),
  coordinate_transformation_mode: attr.oneOf(
    'half_pixel',
    'half_pixel_symmetric',
    'pytorch_half_pixel',
    'align_corners',
    'asymmetric',
    'tf_crop_and_resize',
    // The standard dropped this one, and has no other way to say it.
    'tf_half_pixel_for_nn',
  ),
  nearest_mode: attr.oneOf('round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'),
  keep_aspect_ratio_policy: attr.oneOf('stretch', 'not_larger', 'not_smaller'),
  axes: attr.optional(attr.ints()),
  antialias: attr.bool(false),
  exclude_outside: attr.bool(false),
  cubic_coeff_a: attr.float(-0.75),
  extrapolation_value: attr.float(0),
};
type Attrs = AttrsOf<typeof ATTRS>;

/** An empty operand stands for one that is left out. */
const isGiven = (type: TensorType | undefined): type is TensorType => type !== undefined && lengthOf(type) !== 0;

const resizedAxes = (rank: number, { axes }: Attrs): number[] => (axes ? normalizeAxes(axes, rank) : range(rank));

/** Scales that are multiples of one over this are exact in float32, so the sizes that they give have a formula. */
const SCALE_DENOMINATOR = 256;

function scaledExtent(extent: Dim, scale: number | undefined): Dim | undefined {
  if (scale === undefined) return undefined;
  if (!(scale > 0 && scale < dim.MAX_EXTENT)) fail('ill-typed', `Resize cannot scale by ${scale}`);
  if (typeof extent === 'number') return Math.floor(Math.fround(extent * scale));
  const numerator = scale * SCALE_DENOMINATOR;
  return Number.isInteger(numerator) ? dim.floorDiv(dim.mul(extent, numerator), SCALE_DENOMINATOR) : undefined;
}

/** The new sizes of the resized axes, where they are known. */
function targetExtents(from: Shape, scales: TensorType | undefined, sizes: TensorType | undefined, attrs: Attrs) {
  if (!isGiven(sizes)) return from.map((extent, i) => scaledExtent(extent, numbersIn(scales)?.[i]));
  if (attrs.keep_aspect_ratio_policy === 'stretch') return sizes.contents;
  const old = staticShape(from);
  const bounds = numbersIn(sizes);
  if (!old || !bounds) return undefined;
  const choose = attrs.keep_aspect_ratio_policy === 'not_larger' ? Math.min : Math.max;
  const scale = choose(...old.map((extent, i) => Math.fround(bounds[i] / extent)));
  return old.map((extent) => Math.round(Math.fround(scale * extent)) || 0);
}

/** One axis to resize. All but `length`, which is int64, are float32 scalars. */
interface Axis {
  readonly from: Value;
  readonly to: Value;
  readonly length: Value;
  readonly scale: Value;
  readonly crop?: readonly [start: Value, end: Value];
}

/** Where in the input each element of the result lies. */
function sourceCoordinates(b: Builder, { from, to, length, scale, crop }: Axis, attrs: Attrs): Value {
  const { add, sub, mul, div, max } = arithmetic(b);
  const i = castTo(b, b.op(Range, [0, length, 1]), 'float32');
  const centres = () => div(add(i, 0.5), scale);
  const unlessSingle = (many: Value, single: Value | number) => b.op(Where, [b.op(Greater, [to, 1]), many, single]);
  const spanning = (steps: Value) => div(mul(steps, sub(from, 1)), max(sub(to, 1), 1));
  switch (attrs.coordinate_transformation_mode) {
    case 'half_pixel':
      return sub(centres(), 0.5);
    case 'half_pixel_symmetric':
      return sub(add(mul(div(from, 2), sub(1, div(to, mul(scale, from)))), centres()), 0.5);
    case 'pytorch_half_pixel':
      return unlessSingle(sub(centres(), 0.5), 0);
    case 'tf_half_pixel_for_nn':
      return centres();
    case 'asymmetric':
      return div(i, scale);
    case 'align_corners':
      return spanning(i);
    case 'tf_crop_and_resize': {
      const [start, end] = crop ?? fail('ill-typed', "tf_crop_and_resize needs the operand 'roi'");
      const middle = mul(mul(add(start, end), 0.5), sub(from, 1));
      return unlessSingle(add(mul(start, sub(from, 1)), spanning(mul(i, sub(end, start)))), middle);
    }
  }
}

/** As in onnxruntime, a coordinate this near to a half is a tie that rounding has disturbed. */
const TIE_TOLERANCE = 1e-6;

function nearestPositions(b: Builder, coordinates: Value, { nearest_mode: mode }: Attrs): Value {
  if (mode === 'floor' || mode === 'ceil') return b.op(mode === 'floor' ? Floor : Ceil, [coordinates]);
  const { add, sub } = arithmetic(b);
  const below = b.op(Floor, [coordinates]);
  const threshold = mode === 'round_prefer_ceil' ? -TIE_TOLERANCE : TIE_TOLERANCE;
  return add(below, castTo(b, b.op(Greater, [sub(sub(coordinates, below), 0.5), threshold]), 'float32'));
}

/** Keys' cubic convolution kernel, at distances that are not negative. */
export function cubicWeight(b: Builder, distance: Value, a: number): Value {
  const { add, mul, min } = arithmetic(b);
  const d = min(distance, 2);
  const near = add(mul(mul(add(mul(d, a + 2), -(a + 3)), d), d), 1);
  const far = mul(mul(add(d, -1), mul(add(d, -2), add(d, -2))), a);
  return b.op(Where, [b.op(Less, [d, 1]), near, far]);
}

/** A wider filter is gathered and reduced, where a narrower one is a gather for each tap. */
const MAX_UNROLLED_TAPS = 4;

function interpolate(b: Builder, x: Value, axis: number, coordinates: Value, { from, scale }: Axis, attrs: Attrs) {
  const { add, sub, mul, div, min, max } = arithmetic(b);
  const squeeze = attrs.antialias ? min(scale, 1) : b.scalar('float32', 1);
  const radius = b.op(Ceil, [div(attrs.mode === 'cubic' ? 2 : 1, squeeze)]);
  const centres = withTrailingAxes(b, coordinates, 1);
  const positions = add(b.op(Floor, [centres]), b.op(Range, [sub(1, radius), add(radius, 1), 1]));
  const clamped = b.op(Clip, [positions, 0, sub(from, 1)]);
  const distances = mul(b.op(Abs, [sub(positions, centres)]), squeeze);
  let weights = attrs.mode === 'cubic' ? cubicWeight(b, distances, attrs.cubic_coeff_a) : max(sub(1, distances), 0);
  if (attrs.exclude_outside) weights = b.op(Where, [b.op(Equal, [clamped, positions]), weights, 0]);
  if (attrs.exclude_outside || attrs.antialias) {
    const totals = b.op(ReduceSum, [weights, [1]]);
    weights = div(weights, b.op(Where, [b.op(Equal, [totals, 0]), 1, totals]));
  }
  const term = (pick: (table: Value) => Value) =>
    mul(
      b.op(Gather, [x, pick(castTo(b, clamped, 'int64'))], { axis }),
      broadcastAlong(b, pick(castTo(b, weights, x.dtype)), axis, x),
    );
  const taps = 2 * (numberIn(radius.tensor) ?? Infinity);
  if (taps > MAX_UNROLLED_TAPS) return b.op(ReduceSum, [term((table) => table), [axis + 1]], { keepdims: false });
  return range(taps)
    .map((tap) => term((table) => b.op(Gather, [table, tap], { axis: 1 })))
    .reduce(add);
}

/** The axes that change, each with its number. */
function planAxes(b: Builder, x: Value, [roi, scales, sizes]: readonly (Value | undefined)[], attrs: Attrs) {
  const { add, mul, div, min, max } = arithmetic(b);
  const extents = new Extents(b);
  const axes = resizedAxes(x.rank, attrs);
  const shape = extents.of(x);
  const policy = attrs.keep_aspect_ratio_policy;
  const entry = (vector: Value, i: number) => b.op(Gather, [vector, i]);
  const float = (value: Value) => castTo(b, value, 'float32');
  const from = axes.map((axis) => extents.float(shape[axis]));
  const ratios = axes.map((_, i) =>
    sizes ? div(float(entry(sizes, i)), from[i]) : entry(scales ?? fail('internal', 'Resize has no target'), i),
  );
  const common = sizes && policy !== 'stretch' ? ratios.reduce(policy === 'not_larger' ? min : max) : undefined;
  const cropped = attrs.coordinate_transformation_mode === 'tf_crop_and_resize' ? roi : undefined;
  return axes.flatMap((axis, i) => {
    const scale = common ?? ratios[i];
    const crop = cropped && ([float(entry(cropped, i)), float(entry(cropped, i + axes.length))] as const);
    const sameSize = numberIn(scale.tensor) === 1 || (!common && sizes?.tensor.contents?.[i] === x.shape[axis]);
    const whole = !crop || (numberIn(crop[0].tensor) === 0 && numberIn(crop[1].tensor) === 1);
    if (sameSize && whole) return [];
    const lengthOfAxis = () => {
      if (common) return castTo(b, add(mul(common, from[i]), 0.5), 'int64');
      if (sizes) return entry(sizes, i);
      const formula = scaledExtent(shape[axis], numberIn(scale.tensor));
      return formula === undefined ? castTo(b, mul(scale, from[i]), 'int64') : extents.scalar(formula);
    };
    const length = lengthOfAxis();
    return [{ axis, from: from[i], to: float(length), length, scale, crop }];
  });
}

/** Takes `scales` or `sizes`, and not both. */
export const Resize = defineOp({
  name: 'Resize',
  inputs: ['x', 'roi:tensor?', 'scales:tensor?', 'sizes:int64?'],
  attrs: ATTRS,
  normalize: ([{ shape }], { axes }) => ({ axes: shape && axes ? normalizeAxes(axes, shape.length) : axes }),
  infer([x, roi, scales, sizes], attrs, context) {
    const target = isGiven(sizes) ? sizes : scales;
    if (!isGiven(target) || (target === sizes && scales && lengthOf(scales)))
      fail('ill-typed', "Resize needs one of the operands 'scales' and 'sizes'");
    const shape = x.shape ?? context.freshShape(attrs.axes ? undefined : lengthOf(target));
    if (!shape) return tensorType(x.dtype, undefined);
    const axes = resizedAxes(shape.length, attrs);
    context.agree(lengthOf(target) ?? axes.length, axes.length, 'the numbers of scales or sizes and of axes');
    if (attrs.coordinate_transformation_mode === 'tf_crop_and_resize')
      context.agree(
        roi ? (lengthOf(roi) ?? 2 * axes.length) : 0,
        2 * axes.length,
        "the length of 'roi' and two an axis",
      );
    const old = axes.map((axis) => shape[axis]);
    const extents = targetExtents(old, scales, sizes, attrs);
    const resized = shape.map((extent, axis) =>
      axes.includes(axis) ? (extents?.[axes.indexOf(axis)] ?? context.fresh()) : extent,
    );
    for (const extent of resized) context.requireAtMost(0, extent, 'a size is negative');
    return tensorType(x.dtype, resized);
  },
  decompose(b, [x, ...operands], attrs) {
    const given = operands.map((operand) => (isGiven(operand?.tensor) ? operand : undefined));
    if (given[1] && given[2]) return refuse("it is not known which of 'scales' and 'sizes' is empty");
    const axes = planAxes(b, x, given, attrs).map((axis) => {
      const at = sourceCoordinates(b, axis, attrs);
      return { ...axis, at, within: (value: Value) => b.op(Clip, [value, 0, arithmetic(b).sub(axis.from, 1)]) };
    });
    let y = attrs.mode === 'nearest' || axes.length === 0 ? x : widened(b, x);
    for (const plan of axes) {
      const { axis, at, within } = plan;
      y =
        attrs.mode === 'nearest'
          ? b.op(Gather, [y, castTo(b, within(nearestPositions(b, at, attrs)), 'int64')], { axis })
          : interpolate(b, y, axis, at, plan, attrs);
    }
    for (const { axis, at, within, crop } of axes)
      if (crop)
        y = b.op(Where, [broadcastAlong(b, b.op(Equal, [within(at), at]), axis, y), y, attrs.extrapolation_value]);
    if (y.dtype !== x.dtype && !isFloat(x.dtype)) y = b.op(Clip, [b.op(Round, [y]), ...limitsOf(x.dtype)]);
    return castTo(b, y, x.dtype);
  },
});
