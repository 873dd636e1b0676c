// Fixed-point arithmetic in int32. A number with `n` integer bits stands for itself times 2^(n − 31).
import { type DType, limitsOf } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { Clip } from '../elementwise/activations.ts';
import { BitShift } from '../elementwise/bitwise.ts';
import { castTo } from '../elementwise/cast.ts';
import { mapElements } from '../elementwise/define.ts';
import { Less, Where } from '../elementwise/logic.ts';

const inferPair = ([a, b]: readonly [TensorType, TensorType], _: object, context: InferContext) =>
  tensorType('int32', context.broadcast(a.shape, b.shape));

/** a × b / 2^31, with halves rounded up. The operands are not both −2^31. */
export const MulHigh = defineOp({
  name: 'MulHigh',
  inputs: ['a', 'b'],
  elementwise: true,
  infer: inferPair,
  // A float64 holds the product with either half of `b`.
  evaluate: (operands, _, { dims }) =>
    mapElements<number>('int32', dims(), operands, (a, b) =>
      Math.floor((a * (b >> 16) + Math.floor((a * (b & 0xffff) + 2 ** 30) / 2 ** 16)) / 2 ** 15),
    ),
  lower(operands, _, context) {
    const isNormal = operands[1].constant?.numbers().every((fraction) => fraction >= 2 ** 30);
    // An addition's coarser operand is always halved.
    const isHalf = operands[1].constant?.numbers().every((fraction) => fraction === 2 ** 30);
    return context.elementwise(operands, (a, b) => (isHalf ? e.sub(a, e.shr(a, 1)) : e.mulHigh(a, b, isNormal)));
  },
  decompose(b, operands) {
    const { add, mul } = arithmetic(b);
    const [x, y] = operands.map((operand) => castTo(b, operand, 'int64'));
    return castTo(b, shiftRight(b, add(mul(x, y), 2 ** 30), 31), 'int32');
  },
});

/**
 * x / 2^n + `plus`, with halves rounded away from zero, or else `upwards`. `n` is from 0 to 32, and where it is 1, `x`
 * is far from the limits of int32.
 */
export const RoundingShift = defineOp({
  name: 'RoundingShift',
  inputs: ['x', 'n:int'],
  attrs: { plus: attr.int(0), upwards: attr.bool(false) },
  elementwise: true,
  infer: inferPair,
  evaluate: (operands, { plus, upwards }, { dims }) =>
    mapElements<number>('int32', dims(), operands, (x, n) => {
      const sign = upwards ? 1 : Math.sign(x);
      return sign * Math.floor((sign * x) / 2 ** n + 0.5) + plus;
    }),
  lower(operands, { plus, upwards }, context) {
    const isPositive = operands[1].constant?.numbers().every((n) => n > 0);
    return context.elementwise(operands, (x, given) => {
      const n = e.cast(given, 'int32');
      const lowered = upwards ? x : e.add(x, e.shr(x, 31));
      const halves = e.shr(lowered, n.kind === 'literal' ? Number(n.value) - 1 : e.sub(n, 1));
      const rounded = e.shr(e.add(halves, 1 + 2 * plus), 1);
      return isPositive ? rounded : e.select(e.eq(n, 0), e.add(x, plus), rounded);
    });
  },
  decompose(b, operands, { plus, upwards }) {
    const { add, mul, min, max, div } = arithmetic(b);
    const [x, n] = operands.map((operand) => castTo(b, operand, 'int64'));
    const lowered = upwards ? x : add(x, mul(max(min(x, 0), -1), min(n, 1)));
    return castTo(b, add(shiftRight(b, add(lowered, div(shiftLeft(b, 1, n), 2)), n), plus), 'int32');
  },
});

export const mulHigh = (b: Builder, x: Input, y: Input): Value => b.op(MulHigh, [x, y]);
export const roundingShift = (b: Builder, x: Value, n: Value | number): Value =>
  n === 0 ? x : b.op(RoundingShift, [x, typeof n === 'number' ? b.scalar('int32', n) : n]);
export const shiftRight = (b: Builder, x: Input, n: Input): Value => b.op(BitShift, [x, n], { direction: 'RIGHT' });
export const shiftLeft = (b: Builder, x: Input, n: Input): Value => b.op(BitShift, [x, n], { direction: 'LEFT' });

/** x × 2^n, or the nearest limit of an integer of so many bits. */
export function saturatingShift(b: Builder, x: Value, n: number, bits = 32): Value {
  const most = 2 ** (bits - 1 - n) - 1;
  const shifted = shiftLeft(b, arithmetic(b).max(x, -most - 1), n);
  return b.op(Where, [b.op(Less, [most, x]), 2 ** (bits - 1) - 1, shifted]);
}

/** A real factor as `fraction` × 2^(`exponent` − 31), where the fraction has all its 31 bits. */
export interface Multiplier {
  readonly fraction: number;
  readonly exponent: number;
}

export function multiplierOf(factor: number): Multiplier {
  const size = Math.abs(factor);
  let exponent = Math.floor(Math.log2(size));
  // A logarithm may be rounded across a whole number, and a fraction up to 1.
  while (Math.round(size * 2 ** (31 - exponent)) >= 2 ** 31 && size < Infinity) exponent++;
  if (!(exponent >= -31 && size < Infinity)) return { fraction: 0, exponent: 0 };
  return { fraction: Math.sign(factor) * Math.round(size * 2 ** (31 - exponent)), exponent };
}

/** Real factors, in a tensor of float64 that broadcasts against what they multiply. */
export type Factors = Tensor;

export const factorOf = (factor: number): Factors => Tensor.scalar('float64', factor);

/** Multiplies by a fraction and rounds, and then shifts and rounds again, as `last` says. */
export function rescale(
  b: Builder,
  x: Value,
  factors: Factors,
  last: { plus?: number; upwards?: boolean } = {},
): Value {
  const multipliers = Array.from(factors.numbers(), multiplierOf);
  const each = (dtype: 'int8' | 'int32', part: (multiplier: Multiplier) => number) =>
    b.constant(Tensor.of(dtype, factors.dims, multipliers.map(part)));
  const anyExponent = (sign: number) => multipliers.some(({ exponent }) => exponent * sign > 0);
  const left = each('int32', ({ exponent }) => Math.max(exponent, 0));
  const fractions = each('int32', ({ fraction }) => fraction);
  // Any shift leaves zero as it is, and one that is never 0 costs less.
  const right = each('int8', ({ fraction, exponent }) => (fraction === 0 ? 1 : Math.max(-exponent, 0)));
  const product = mulHigh(b, anyExponent(1) ? shiftLeft(b, x, left) : x, fractions);
  if (anyExponent(-1)) return b.op(RoundingShift, [product, right], last);
  return last.plus ? arithmetic(b).add(product, last.plus) : product;
}

/** The same, by a multiplier that is computed. */
export function rescaleBy(b: Builder, x: Value, fraction: Input, exponent: Value): Value {
  const { max, sub } = arithmetic(b);
  return roundingShift(b, mulHigh(b, shiftLeft(b, x, max(exponent, 0)), fraction), max(sub(0, exponent), 0));
}

/** For a sum of up to 48 bits. It leaves room for 16 bits of a fraction, and rounds once. */
export function rescaleWide(b: Builder, x: Value, factors: Factors): Value {
  const { add, mul } = arithmetic(b);
  const multipliers = Array.from(factors.numbers(), multiplierOf);
  const each = (part: (multiplier: Multiplier) => number, dtype: DType = 'int64') =>
    Tensor.of(dtype, factors.dims, multipliers.map(part));
  const short = ({ fraction }: Multiplier) => Math.min(Math.round(fraction / 2 ** 16), limitsOf('int16')[1] as number);
  // Mostly the whole factor is a fraction of 31 bits, and then nothing needs int64.
  const whole = (multiplier: Multiplier) => short(multiplier) * 2 ** (16 + multiplier.exponent);
  if (x.dtype === 'int32' && multipliers.every(({ exponent }) => exponent <= 0 && exponent >= -16))
    return mulHigh(b, x, each(whole, 'int32'));
  const halves = each(({ exponent }) => Math.floor(2 ** (14 - exponent)));
  const shifts = each(({ exponent }) => 15 - exponent);
  return castTo(b, shiftRight(b, add(mul(castTo(b, x, 'int64'), each(short)), halves), shifts), 'int32');
}

/** A float as the nearest int32, with halves rounded away from zero. */
export function roundAway(b: Builder, x: Value): Value {
  // A whole half would carry the float just below a half up to 1.
  const almostHalf = 0.5 - 2 ** (x.dtype === 'float64' ? -54 : -25);
  const step = b.op(Where, [b.op(Less, [x, 0]), b.scalar(x.dtype, -almostHalf), almostHalf]);
  return castTo(b, b.op(Clip, [arithmetic(b).add(x, step), -(2 ** 30), 2 ** 30]), 'int32');
}
