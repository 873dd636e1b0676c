// Elementwise functions that frameworks have and ONNX lacks.
import { DTYPES, isFloat } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { dimsIn } from '../../ir/types.ts';
import { Clip } from '../elementwise/activations.ts';
import { Abs, Add, Div, Floor, Mod, Mul, Reciprocal, Sign, Sqrt, Sub } from '../elementwise/arithmetic.ts';
import { castTensor, castTo, inFloat32 } from '../elementwise/cast.ts';
import { Equal, IsNaN, Less, Not, Where } from '../elementwise/logic.ts';
import { Atan } from '../elementwise/trigonometry.ts';
import { ArgMax, ReduceMax, ReduceSum } from '../tensor/reduce.ts';
import { Unsqueeze } from '../tensor/reshape.ts';

export const square = (b: Builder, x: Value): Value => b.op(Mul, [x, x]);
export const rsqrt = (b: Builder, x: Value): Value => b.op(Reciprocal, [b.op(Sqrt, [x])]);
export const relu6 = (b: Builder, x: Value): Value => b.op(Clip, [x, 0, 6]);
export const notEqual = (b: Builder, x: Value, y: Input): Value => b.op(Not, [b.op(Equal, [x, y])]);
export const squaredDifference = (b: Builder, x: Value, y: Value): Value => square(b, b.op(Sub, [x, y]));

/** `result`, but zero wherever `operand` is. */
export const zeroWhereZero = (b: Builder, operand: Value, result: Value): Value =>
  b.op(Where, [b.op(Equal, [operand, 0]), 0, result]);

const isNeverNegative = (x: Value): boolean =>
  DTYPES[x.dtype].kind === 'uint' || Boolean(dimsIn(x.tensor)?.every((entry) => dim.provedAtMost(0, entry)));

/** The remainder has the sign of the divisor. */
export function floorMod(b: Builder, x: Value, y: Value): Value {
  if (!isFloat(x.dtype)) return b.op(Mod, [x, y]);
  const rest = b.op(Mod, [x, y], { fmod: true });
  const opposed = b.op(Less, [b.op(Mul, [rest, b.op(Sign, [y])]), 0]);
  return b.op(Where, [opposed, b.op(Add, [rest, y]), rest]);
}

export function floorDiv(b: Builder, x: Value, y: Value): Value {
  // Runtimes compute 16-bit floats in float32, and would not round the quotient unless they are told to.
  if (isFloat(x.dtype) && DTYPES[x.dtype].bits === 16) {
    const wide = [x, y].map((operand) => castTo(b, operand, 'float32'));
    return b.op(Floor, [castTo(b, b.op(Div, wide), x.dtype)]);
  }
  if (isFloat(x.dtype)) return b.op(Floor, [b.op(Div, [x, y])]);
  if (isNeverNegative(x) && isNeverNegative(y)) return b.op(Div, [x, y]);
  // Sizes are far from the ends of their type. Near those, the multiple below a number may overflow.
  if (dimsIn(x.tensor)) return b.op(Div, [b.op(Sub, [x, floorMod(b, x, y)]), y]);
  const quotient = b.op(Div, [x, y]);
  const rest = b.op(Sub, [x, b.op(Mul, [quotient, y])]);
  const roundedUp = b.op(Less, [isNeverNegative(y) ? rest : b.op(Mul, [rest, b.op(Sign, [y])]), 0]);
  return b.op(Sub, [quotient, castTo(b, roundedUp, x.dtype)]);
}

/** How many of the boundaries each element has reached. NaN is past them all. */
export function bucketize(b: Builder, x: Value, boundaries: readonly number[]): Value {
  const wide = x.dtype === 'float64' ? x : castTo(b, x, 'float32');
  const edges = castTensor(Tensor.vector('float32', boundaries), wide.dtype);
  const below = castTo(b, b.op(Less, [b.op(Unsqueeze, [wide, [-1]]), edges]), 'int32');
  return b.op(Sub, [boundaries.length, b.op(ReduceSum, [below, [-1]], { keepdims: false })]);
}

export const truncate = (b: Builder, x: Value): Value => b.op(Mul, [b.op(Sign, [x]), b.op(Floor, [b.op(Abs, [x])])]);

/** The sign as C programs often spell it, which is 0 for NaN. */
export function signOrZero(b: Builder, x: Value): Value {
  const sign = b.op(Sign, [x]);
  return isFloat(x.dtype) ? b.op(Where, [b.op(IsNaN, [x]), 0, sign]) : sign;
}

/** About the larger size of the two. Divided by this, neither has a square that overflows or vanishes. */
export function commonScale(b: Builder, x: Value, y: Value): Value {
  const reach = 2 ** (x.dtype === 'float64' ? 900 : 100);
  return b.op(Clip, [b.op(Add, [b.op(Abs, [x]), b.op(Abs, [y])]), 1 / reach, reach]);
}

export const hypot = (b: Builder, x: Value, y: Value): Value =>
  inFloat32(b, [x, y], (...sides) => {
    const scale = commonScale(b, sides[0], sides[1]);
    const squares = sides.map((side) => square(b, b.op(Div, [side, scale])));
    return b.op(Mul, [b.op(Sqrt, [b.op(Add, squares)]), scale]);
  });

/** Zeros count by their sign, as in C, which shows in their reciprocals. */
export function atan2(b: Builder, y: Value, x: Value): Value {
  const isNegative = (v: Value) => b.op(Less, [b.op(Add, [v, b.op(Reciprocal, [v])]), 0]);
  // Two zeros, or two infinities, have no quotient.
  const isDiagonal = b.op(Equal, [b.op(Abs, [y]), b.op(Abs, [x])]);
  const diagonal = b.op(Mul, [b.op(Sign, [y]), b.op(Sign, [x])]);
  const angle = b.op(Atan, [b.op(Where, [isDiagonal, diagonal, b.op(Div, [y, x])])]);
  const halfTurn = b.op(Where, [isNegative(y), b.scalar(y.dtype, -Math.PI), Math.PI]);
  return b.op(Where, [isNegative(x), b.op(Add, [angle, halfTurn]), angle]);
}

/** A position along an axis of `x`, or else that of its first NaN. */
export function orFirstNaN(b: Builder, position: Value, x: Value, axis: number, keepdims: boolean): Value {
  if (!isFloat(x.dtype)) return position;
  const flags = castTo(b, b.op(IsNaN, [x]), 'int32');
  const hasNaN = castTo(b, b.op(ReduceMax, [flags, [axis]], { keepdims }), 'bool');
  return b.op(Where, [hasNaN, b.op(ArgMax, [flags], { axis, keepdims }), position]);
}

/** ArgMax or ArgMin as in NumPy, where the first NaN is both the largest and the least. */
export const argExtreme = (b: Builder, op: typeof ArgMax, x: Value, axis: number, keepdims: boolean): Value =>
  orFirstNaN(b, b.op(op, [x], { axis, keepdims }), x, axis, keepdims);
