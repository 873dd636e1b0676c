// C's `pow` as an expression.

import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import type { Expr } from '../expr.ts';
import * as e from '../expr.ts';
import { type DoubleWord, fastTwoSum, halves } from './double-word.ts';
import { exp, factorial, formatOf, log, polynomial, splitExponent } from './elementary.ts';

/** 2 / ln 2 and ln 2, each as half of a float's digits and the rest. */
const CONSTANTS = {
  single: { toLog2: [2.884765625, 0.0006244567779268147], ln2: [0.693115234375, 3.1946184945309415e-5] },
  double: { toLog2: [2.885390043258667, 3.851925982253235e-8], ln2: [0.6931471675634384, 1.2996506893889889e-8] },
};

const constantsFor = (x: Expr) => CONSTANTS[x.dtype === 'float64' ? 'double' : 'single'];

/** `a + b + c` with a high word of half a float's digits, so that its products are exact. `a` less that word must be exact. */
function shortSum(a: Expr, b: Expr, c?: Expr): DoubleWord {
  const [high] = halves(e.add(a, c ? e.add(b, c) : b));
  const rest = e.add(e.sub(a, high), b);
  return [high, c ? e.add(rest, c) : rest];
}

/** The logarithm to base 2 of a positive, finite number, by the series for atanh. */
function longLog2(x: Expr): DoubleWord {
  const { m, k } = splitExponent(x);
  const numerator = e.sub(m, 1);
  const divisor = e.add(m, 1);
  const s = e.div(numerator, divisor);
  const [sHigh] = halves(s);
  const rest = halves(numerator).reduce(
    (left, part) => e.sub(left, e.mul(sHigh, part)),
    e.sub(numerator, e.add(sHigh, sHigh)),
  );
  const square = e.mul(s, s);
  const later = polynomial(
    square,
    range(formatOf(x).logTerms, 1).map((i) => 1 / (2 * i + 1)),
  );
  const tail = e.add(e.div(rest, divisor), e.mul(e.mul(square, s), later));
  const [high, low] = constantsFor(x).toLog2;
  return shortSum(k, e.mul(sHigh, high), e.add(e.mul(sHigh, low), e.mul(tail, high + low)));
}

/** The same for a float32 that is fixed, as in `10^x`. */
function fixedLog2(x: number): DoubleWord {
  const logarithm = Math.log2(x);
  const unit = 2 ** (Math.floor(Math.log2(Math.abs(logarithm) || 1)) - 11);
  const high = Math.trunc(logarithm / unit) * unit;
  return [e.literal('float32', high), e.literal('float32', logarithm - high)];
}

/** Only the last addition rounds to speak of, so a result that a float can hold comes out exactly. */
function longExp2([high, low]: DoubleWord): Expr {
  const { dtype } = high;
  const { bits, mantissa, bias } = formatOf(high);
  const reach = bias + mantissa + 8;
  const bounded = e.clamp(high, -reach, reach);
  const slight = e.select(e.eq(bounded, high), low, 0);
  const n = e.round(e.add(bounded, slight));
  const [rHigh, rLow] = shortSum(e.sub(bounded, n), slight);
  const r = e.add(rHigh, rLow);
  const later = polynomial(
    r,
    range(dtype === 'float64' ? 13 : 7, 2).map((power) => Math.LN2 ** power / factorial(power)),
  );
  const { ln2 } = constantsFor(high);
  const [line, lineLow] = fastTwoSum(e.literal(dtype, 1), e.mul(rHigh, ln2[0]));
  const small = e.add(lineLow, e.add(e.mul(rHigh, ln2[1]), e.mul(rLow, Math.LN2)));
  const power = e.add(line, e.add(e.mul(e.mul(r, r), later), small));
  // Two factors reach from the denormals to past the largest float.
  const twoTo = (exponent: Expr) => e.bitcast(e.shl(e.add(exponent, bias), mantissa), dtype);
  const rounder = 1.5 * 2 ** mantissa;
  const whole = e.sub(e.bitcast(e.add(n, rounder), bits), e.bitcast(e.literal(dtype, rounder), bits));
  const half = e.shr(whole, 1);
  return e.mul(e.mul(power, twoTo(half)), twoTo(e.sub(whole, half)));
}

/** The product of an exponent and a logarithm. */
function scaled(exponent: Expr, [high, low]: DoubleWord): DoubleWord {
  const [yHigh, yLow] = halves(exponent);
  return [e.mul(yHigh, high), e.add(e.mul(yLow, high), e.mul(exponent, low))];
}

/** For a base that is not negative. */
function exactPower(base: Expr, exponent: Expr): Expr {
  const isOrdinary = e.and(e.lt(0, base), e.lt(base, Infinity));
  const [high, low] = scaled(exponent, longLog2(base));
  const extreme = e.mul(exponent, e.mul(e.sub(base, 1), Infinity));
  return longExp2([e.select(isOrdinary, high, extreme), low]);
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

/** With `exactly`, no fixed exponent is taken for a curve. */
export function floatPower(base: Expr, exponent: Expr, exactly = false): Expr {
  const isFixed = exponent.kind === 'literal';
  const simple = isFixed && simplePower(base, Number(exponent.value));
  if (simple) return simple;
  const isSingle = base.dtype === 'float32';
  const fixedBase = isSingle && base.kind === 'literal' ? Number(base.value) : 0;
  if (fixedBase > 0 && fixedBase !== 1 && fixedBase < Infinity) return longExp2(scaled(exponent, fixedLog2(fixedBase)));
  // Any other fixed exponent is a curve, such as a gamma. Fed ones are often whole, and their powers have to be.
  const magnitude = e.abs(base);
  const isCurve = isFixed && isSingle && !exactly;
  const general = isCurve ? exp(e.mul(exponent, log(magnitude))) : exactPower(magnitude, exponent);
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
