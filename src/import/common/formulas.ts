// Elementwise functions that frameworks have and ONNX lacks.
import { DTYPES, isFloat } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { dimsIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

export const square = (b: Builder, x: Value): Value => b.op(ops.Mul, [x, x]);
export const rsqrt = (b: Builder, x: Value): Value => b.op(ops.Reciprocal, [b.op(ops.Sqrt, [x])]);
export const relu6 = (b: Builder, x: Value): Value => b.op(ops.Clip, [x, 0, 6]);
export const notEqual = (b: Builder, x: Value, y: Input): Value => b.op(ops.Not, [b.op(ops.Equal, [x, y])]);
export const squaredDifference = (b: Builder, x: Value, y: Value): Value => square(b, b.op(ops.Sub, [x, y]));

/** `result`, but zero wherever `operand` is. */
export const zeroWhereZero = (b: Builder, operand: Value, result: Value): Value =>
  b.op(ops.Where, [b.op(ops.Equal, [operand, 0]), 0, result]);

const isNeverNegative = (x: Value): boolean =>
  DTYPES[x.dtype].kind === 'uint' || Boolean(dimsIn(x.tensor)?.every((entry) => dim.provedAtMost(0, entry)));

/** The remainder has the sign of the divisor. */
export function floorMod(b: Builder, x: Value, y: Value): Value {
  if (!isFloat(x.dtype)) return b.op(ops.Mod, [x, y]);
  const rest = b.op(ops.Mod, [x, y], { fmod: true });
  const opposed = b.op(ops.Less, [b.op(ops.Mul, [rest, b.op(ops.Sign, [y])]), 0]);
  return b.op(ops.Where, [opposed, b.op(ops.Add, [rest, y]), rest]);
}

export function floorDiv(b: Builder, x: Value, y: Value): Value {
  // Runtimes compute 16-bit floats in float32, and would not round the quotient unless they are told to.
  if (isFloat(x.dtype) && DTYPES[x.dtype].bits === 16) {
    const wide = [x, y].map((operand) => ops.castTo(b, operand, 'float32'));
    return b.op(ops.Floor, [ops.castTo(b, b.op(ops.Div, wide), x.dtype)]);
  }
  if (isFloat(x.dtype)) return b.op(ops.Floor, [b.op(ops.Div, [x, y])]);
  if (isNeverNegative(x) && isNeverNegative(y)) return b.op(ops.Div, [x, y]);
  // Sizes are far from the ends of their type. Near those, the multiple below a number may overflow.
  if (dimsIn(x.tensor)) return b.op(ops.Div, [b.op(ops.Sub, [x, floorMod(b, x, y)]), y]);
  const quotient = b.op(ops.Div, [x, y]);
  const rest = b.op(ops.Sub, [x, b.op(ops.Mul, [quotient, y])]);
  const roundedUp = b.op(ops.Less, [isNeverNegative(y) ? rest : b.op(ops.Mul, [rest, b.op(ops.Sign, [y])]), 0]);
  return b.op(ops.Sub, [quotient, ops.castTo(b, roundedUp, x.dtype)]);
}

/** Near zero, what rounding takes from `1 + x` is most of the result, so it is put back. */
export function log1p(b: Builder, x: Value): Value {
  const sum = b.op(ops.Add, [x, 1]);
  const kept = b.op(ops.Sub, [b.op(ops.Clip, [sum, 0.875, 1.125]), 1]);
  const lost = b.op(ops.Sub, [b.op(ops.Clip, [x, -0.125, 0.125]), kept]);
  return b.op(ops.Add, [b.op(ops.Log, [sum]), lost]);
}

/** Unlike `exp(x) - 1`, this keeps its digits near zero. */
export const expm1 = (b: Builder, x: Value): Value =>
  b.op(ops.Mul, [b.op(ops.Tanh, [b.op(ops.Mul, [x, 0.5])]), b.op(ops.Add, [b.op(ops.Exp, [x]), 1])]);

/** How many of the boundaries each element has reached. NaN is past them all. */
export function bucketize(b: Builder, x: Value, boundaries: readonly number[]): Value {
  const wide = x.dtype === 'float64' ? x : ops.castTo(b, x, 'float32');
  const edges = ops.castTensor(Tensor.vector('float32', boundaries), wide.dtype);
  const below = ops.castTo(b, b.op(ops.Less, [b.op(ops.Unsqueeze, [wide, [-1]]), edges]), 'int32');
  return b.op(ops.Sub, [boundaries.length, b.op(ops.ReduceSum, [below, [-1]], { keepdims: false })]);
}

export const truncate = (b: Builder, x: Value): Value =>
  b.op(ops.Mul, [b.op(ops.Sign, [x]), b.op(ops.Floor, [b.op(ops.Abs, [x])])]);

/** The sign as C programs often spell it, which is 0 for NaN. */
export function signOrZero(b: Builder, x: Value): Value {
  const sign = b.op(ops.Sign, [x]);
  return isFloat(x.dtype) ? b.op(ops.Where, [b.op(ops.IsNaN, [x]), 0, sign]) : sign;
}

/** About the larger size of the two. Divided by this, neither has a square that overflows or vanishes. */
export function commonScale(b: Builder, x: Value, y: Value): Value {
  const reach = 2 ** (x.dtype === 'float64' ? 900 : 100);
  return b.op(ops.Clip, [b.op(ops.Add, [b.op(ops.Abs, [x]), b.op(ops.Abs, [y])]), 1 / reach, reach]);
}

export const hypot = (b: Builder, x: Value, y: Value): Value =>
  ops.inFloat32(b, [x, y], (...sides) => {
    const scale = commonScale(b, sides[0], sides[1]);
    const squares = sides.map((side) => square(b, b.op(ops.Div, [side, scale])));
    return b.op(ops.Mul, [b.op(ops.Sqrt, [b.op(ops.Add, squares)]), scale]);
  });

/** Zeros count by their sign, as in C, which shows in their reciprocals. */
export function atan2(b: Builder, y: Value, x: Value): Value {
  const isNegative = (v: Value) => b.op(ops.Less, [b.op(ops.Add, [v, b.op(ops.Reciprocal, [v])]), 0]);
  // Two zeros, or two infinities, have no quotient.
  const isDiagonal = b.op(ops.Equal, [b.op(ops.Abs, [y]), b.op(ops.Abs, [x])]);
  const diagonal = b.op(ops.Mul, [b.op(ops.Sign, [y]), b.op(ops.Sign, [x])]);
  const angle = b.op(ops.Atan, [b.op(ops.Where, [isDiagonal, diagonal, b.op(ops.Div, [y, x])])]);
  const halfTurn = b.op(ops.Where, [isNegative(y), b.scalar(y.dtype, -Math.PI), Math.PI]);
  return b.op(ops.Where, [isNegative(x), b.op(ops.Add, [angle, halfTurn]), angle]);
}
