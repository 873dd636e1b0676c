import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { withTrailingAxes } from '../build/shapes.ts';
import { type Size, sizeIn, sizeOf, sizeValue } from '../build/sizes.ts';
import { Ceil, Floor } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { Resize } from '../vision/resize.ts';
import { applyAlike, defineQuantized, saturated } from './define.ts';
import { roundAway, roundingShift } from './fixed-point.ts';
import { blended } from './nudges.ts';

/** Coordinates have ten bits after the point. */
const FRACTION_BITS = 10;
const PIXEL = 2 ** FRACTION_BITS;

/** The old size and the new, and how much less than each is spanned where the corners are aligned. */
function extentsOf(b: Builder, x: Value, axis: number, size: Size, placing: string) {
  const [from, to] = [sizeOf(b, x, axis), size].map((extent) => sizeValue(b, extent));
  return { from, to, inset: placing === 'align_corners' ? b.op(Where, [b.op(Less, [1, to]), 1, 0]) : 0 };
}

/** Each new position's blend of its two neighbours, times `PIXEL`. `widen` gives them a type with room for that. */
function interpolate(
  b: Builder,
  x: Value,
  axis: number,
  size: Size,
  placing: string,
  widen: (x: Value) => Value,
): Value {
  const { add, sub, mul, div, min, max } = arithmetic(b);
  const { from, to, inset } = extentsOf(b, x, axis, size, placing);
  const stride = div(add(mul(sub(from, inset), PIXEL), div(sub(to, inset), 2)), max(sub(to, inset), 1));
  const start = placing === 'half_pixel' ? sub(div(stride, 2), PIXEL / 2) : 0;
  const at = add(mul(b.op(Range, [0, to, 1]), stride), start);
  const before = max(div(at, PIXEL), 0);
  const after = div(add(at, PIXEL - 1), PIXEL);
  const [first, second] = [before, after].map((index) => widen(b.op(Gather, [x, min(index, sub(from, 1))], { axis })));
  const share = withTrailingAxes(b, castTo(b, sub(at, mul(before, PIXEL)), first.dtype), x.rank - 1 - axis);
  return add(mul(first, PIXEL), mul(sub(second, first), share));
}

/** Each new position's two neighbours on one axis, with their weights in float32. */
function neighboursOf(b: Builder, x: Value, axis: number, size: Size, placing: string) {
  const { add, sub, mul, div, min, max } = arithmetic(b);
  const float = (value: Value) => castTo(b, value, 'float32');
  const { from, to, inset } = extentsOf(b, x, axis, size, placing);
  const centre = placing === 'half_pixel' ? 0.5 : 0;
  const stride = div(float(sub(from, inset)), float(sub(to, inset)));
  const at = sub(mul(add(float(b.op(Range, [0, to, 1])), centre), stride), centre);
  const [before, after] = [Floor, Ceil].map((op) => max(min(castTo(b, b.op(op, [at]), 'int64'), sub(from, 1)), 0));
  const share = withTrailingAxes(b, sub(at, float(before)), x.rank - 1 - axis);
  return [
    { index: before, weight: sub(1, share) },
    { index: after, weight: share },
  ];
}

/** The kernel for unsigned bytes sums four products in float32, whose order decides the ties. */
function blendFloats(b: Builder, x: Value, sizes: Value, placing: string): Value {
  const { add, mul } = arithmetic(b);
  const [rows, columns] = [2, 3].map((axis) => neighboursOf(b, x, axis, sizeIn(b, sizes, axis), placing));
  const terms = columns.flatMap((column) =>
    rows.map((row) => {
      const corner = b.op(Gather, [b.op(Gather, [x, row.index], { axis: 2 }), column.index], { axis: 3 });
      return mul(mul(castTo(b, corner, 'float32'), row.weight), column.weight);
    }),
  );
  return castTo(
    b,
    add(
      terms.reduce((total, term) => add(total, term)),
      0.5,
    ),
    'int32',
  );
}

/** Bilinear, to given sizes. It blends the stored integers, whatever their scale. */
export const QuantizedResize = defineQuantized(Resize, {
  inputs: ['x:tensor', 'roi?', 'scales?', 'sizes:int64'],
  seesStored: true,
  exact(call) {
    const { b, inputs, attrs } = call;
    const [x] = inputs;
    const placing = attrs.coordinate_transformation_mode;
    if (x.dtype === 'uint8') return saturated(call, blendFloats(b, x, inputs[3], placing));
    const widen = (part: Value) => castTo(b, part, x.dtype === 'int8' ? 'int32' : 'float64');
    const sums = [3, 2].reduce((y, axis) => interpolate(b, y, axis, sizeIn(b, inputs[3], axis), placing, widen), x);
    const bits = 2 * FRACTION_BITS;
    return saturated(
      call,
      x.dtype === 'int8' ? roundingShift(b, sums, bits) : roundAway(b, arithmetic(b).mul(sums, 2 ** -bits)),
    );
  },
  nudged: (call, ...reals) => blended(call.b, applyAlike(Resize, call, reals), call.result),
});
