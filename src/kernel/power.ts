// C's `pow` as an expression.

import { range } from '../base/arrays.ts';
import { isFloat } from '../base/dtype.ts';
import * as dw from './double-word.ts';
import type { Expr } from './expr.ts';
import * as e from './expr.ts';
import { exp, factorial, formatOf, log, polynomial, splitExponent } from './math.ts';

/** ln 2 in three parts, the first two so short that their products with an exponent are exact. */
const LN2_PARTS = {
  single: [0.693145751953125, 1.4285906217992306e-6, 1.619851018665656e-11],
  double: [0.6931471806019545, -4.200915072890502e-11, 2.0941744292700725e-21],
};

const ln2PartsFor = (x: Expr): number[] => LN2_PARTS[x.dtype === 'float64' ? 'double' : 'single'];

/** The logarithm of a positive, finite number, by the series for atanh. */
function longLog(x: Expr): dw.DoubleWord {
  const { m, k } = splitExponent(x);
  const numerator = e.sub(m, 1);
  const [divisor, divisorLow] = dw.fastTwoSum(e.literal(x.dtype, 1), m);
  const quotient = e.div(numerator, divisor);
  const [product, error] = dw.twoProduct(quotient, divisor);
  const rest = e.sub(e.sub(e.sub(numerator, product), error), e.mul(quotient, divisorLow));
  const s: dw.DoubleWord = [quotient, e.div(rest, divisor)];
  const square = dw.multiply(s, s);
  const later = polynomial(
    square[0],
    range(formatOf(x).logTerms - 1, 2).map((i) => 1 / (2 * i + 1)),
  );
  const thirdLow = x.dtype === 'float64' ? 2 ** -54 / 3 : 1 / 3 - Math.fround(1 / 3);
  const factor = dw.fastTwoSum(e.literal(x.dtype, 1 / 3), e.add(e.mul(square[0], later), thirdLow));
  const [high, low] = dw.add(s, dw.multiply(dw.multiply(square, s), factor));
  const [first, second, third] = ln2PartsFor(x).map((part) => e.mul(k, part));
  const [whole, wholeLow] = dw.fastTwoSum(first, second);
  return dw.add([whole, e.add(wholeLow, third)], [e.mul(high, 2), e.mul(low, 2)]);
}

/** Only the last addition rounds to speak of, so a result that a float can hold comes out exactly. */
function longExp([high, low]: dw.DoubleWord): Expr {
  const { dtype } = high;
  const { bits, mantissa, bias } = formatOf(high);
  const reach = (bias + mantissa + 2) * Math.LN2;
  const bounded = e.clamp(high, -reach, reach);
  const n = e.round(e.mul(bounded, Math.LOG2E));
  const [first, second, third] = ln2PartsFor(high).map((part) => e.mul(n, -part));
  const [r, error] = dw.twoSum(e.add(bounded, first), second);
  const rLow = e.add(error, e.add(e.select(e.eq(bounded, high), low, 0), third));
  const later = polynomial(
    r,
    range(dtype === 'float64' ? 13 : 7, 2).map((power) => 1 / factorial(power)),
  );
  const curve = e.mul(e.mul(r, r), later);
  const [line, lineLow] = dw.fastTwoSum(e.literal(dtype, 1), r);
  const power = e.add(line, e.add(curve, e.add(lineLow, e.mul(rLow, e.add(line, curve)))));
  // Two factors reach from the denormals to past the largest float.
  const twoTo = (exponent: Expr) => e.bitcast(e.shl(e.add(e.cast(exponent, bits), bias), mantissa), dtype);
  const half = e.floor(e.mul(n, 0.5));
  return e.mul(e.mul(power, twoTo(half)), twoTo(e.sub(n, half)));
}

/** For a base that is not negative. */
function exactPower(base: Expr, exponent: Expr): Expr {
  const isOrdinary = e.and(e.lt(0, base), e.lt(base, Infinity));
  const [high, low] = longLog(base);
  const [product, error] = dw.twoProduct(exponent, high);
  const extreme = e.mul(exponent, e.mul(e.sub(base, 1), Infinity));
  return longExp([e.select(isOrdinary, product, extreme), e.add(error, e.mul(exponent, low))]);
}

function wholePower(x: Expr, n: number): Expr {
  if (n === 1) return x;
  const root = wholePower(x, n >> 1);
  return n % 2 === 0 ? e.mul(root, root) : e.mul(e.mul(root, root), x);
}

const MAX_MULTIPLIED = 16;

/** Multiplications and square roots are quick, and exact wherever the result can be. */
function simplePower(base: Expr, exponent: number): Expr | undefined {
  const size = Math.abs(exponent);
  const roots = [1, 2, 4].findIndex((factor) => Number.isInteger(size * factor));
  const count = size * 2 ** roots;
  if (roots < 0 || count === 0 || count > MAX_MULTIPLIED) return undefined;
  const root = range(roots).reduce(
    e.sqrt,
    roots > 0 ? e.select(e.eq(base, -Infinity), Infinity, e.add(base, 0)) : base,
  );
  return exponent > 0 ? wholePower(root, count) : e.div(1, wholePower(root, count));
}

function floatPower(base: Expr, exponent: Expr): Expr {
  const isFixed = exponent.kind === 'literal';
  const simple = isFixed && simplePower(base, Number(exponent.value));
  if (simple) return simple;
  // Any other fixed exponent is a curve, such as a gamma. Fed ones are often whole, and their powers have to be.
  const magnitude = e.abs(base);
  const general =
    isFixed && base.dtype === 'float32' ? exp(e.mul(exponent, log(magnitude))) : exactPower(magnitude, exponent);
  const size = e.select(e.or(e.eq(exponent, 0), e.eq(magnitude, 1)), 1, general);
  const isWhole = (y: Expr) => e.eq(e.floor(y), y);
  const isOdd = e.and(isWhole(exponent), e.not(isWhole(e.mul(exponent, 0.5))));
  const hasSign = e.lt(e.bitcast(base, formatOf(base).bits), 0);
  const isUndefined = e.and(e.and(e.lt(base, 0), e.lt(-Infinity, base)), e.not(isWhole(exponent)));
  return e.select(isUndefined, Number.NaN, e.select(e.and(hasSign, isOdd), e.neg(size), size));
}

/** Squares and multiplies. Past these bits of an exponent, any base but 0, 1 and -1 has overflowed. */
const EXPONENT_BITS = 6;

function integerPower(base: Expr, exponent: Expr): Expr {
  let power = e.literal(base.dtype, 1);
  let square = base;
  const bounded = e.select(e.lt(exponent, 2 ** EXPONENT_BITS), exponent, e.or(exponent, 2));
  for (const bit of range(EXPONENT_BITS)) {
    power = e.select(e.eq(e.and(bounded, 2 ** bit), 0), power, e.mul(power, square));
    square = e.mul(square, square);
  }
  return e.select(e.and(e.lt(exponent, 0), e.lt(1, e.abs(base))), 0, power);
}

/** In the type of the base. */
export function pow(base: Expr, exponent: Expr): Expr {
  if (isFloat(base.dtype)) return floatPower(base, e.cast(exponent, base.dtype));
  if (!isFloat(exponent.dtype)) return integerPower(base, e.cast(exponent, 'int64'));
  return e.cast(floatPower(e.cast(base, 'float64'), e.cast(exponent, 'float64')), base.dtype);
}
