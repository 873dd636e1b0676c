// Elementary functions as expressions, so that they vectorise and fuse like any arithmetic.
// float32 has forms of its own, within a few units in the last place; float64 uses long series.

import { range } from '../base/arrays.ts';
import { isFloat } from '../base/dtype.ts';
import type { Expr, Term } from './expr.ts';
import * as e from './expr.ts';

/** Lowest power first. Pairing the terms (Estrin's scheme) halves the chain of dependent operations. */
export function polynomial(x: Expr, coefficients: readonly Term[]): Expr {
  const pairs = range(Math.ceil(coefficients.length / 2)).map((i) => {
    const [low, high] = coefficients.slice(2 * i, 2 * i + 2);
    return high === undefined ? low : e.addProduct(low, e.mul(x, high));
  });
  return pairs.length === 1 ? (pairs[0] as Expr) : polynomial(e.mul(x, x), pairs);
}

export const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));

interface Format {
  readonly bits: 'int32' | 'int64';
  readonly mantissa: number;
  readonly bias: number;
  /** ln 2 in two parts, the first so short that its product with an exponent is exact. */
  readonly ln2: readonly [number, number];
  /** For e^r where |r| <= ln 2 / 2. */
  readonly exp: readonly number[];
  /** How many terms of the series for atanh a logarithm needs. */
  readonly logTerms: number;
}

const SINGLE: Format = {
  bits: 'int32',
  mantissa: 23,
  bias: 127,
  ln2: [0.693359375, Math.LN2 - 0.693359375],
  // A minimax fit, to a relative error of 9e-8.
  exp: [1, 0.999999707, 0.499991493, 0.166676365, 0.0418979662, 0.00829030827],
  logTerms: 5,
};

const DOUBLE: Format = {
  bits: 'int64',
  mantissa: 52,
  bias: 1023,
  ln2: [0.6931471803691238, 1.9082149292705877e-10],
  exp: range(14).map((n) => 1 / factorial(n)),
  logTerms: 11,
};

const formatOf = (x: Expr): Format => (x.dtype === 'float64' ? DOUBLE : SINGLE);

/** A result that would be denormal is zero, since denormals are slow on many processors. */
export function exp(x: Expr): Expr {
  const { bits, mantissa, bias, ln2, exp: coefficients } = formatOf(x);
  const bounded = e.clamp(x, (1 - bias) * Math.LN2, (bias + 1.25) * Math.LN2);
  // Adding this rounds to an integer n, and leaves the biased exponent of 2^(n-1) in the low bits.
  const magic = 1.5 * 2 ** mantissa + bias - 1;
  const shifted = e.addProduct(magic, e.mul(bounded, Math.LOG2E));
  const n = e.sub(shifted, magic);
  const r = ln2.reduce((rest, part) => e.addProduct(rest, e.mul(n, -part)), bounded);
  const halfPower = e.bitcast(e.shl(e.bitcast(shifted, bits), mantissa), x.dtype);
  return e.mul(
    polynomial(
      r,
      coefficients.map((c) => 2 * c),
    ),
    halfPower,
  );
}

export function log(x: Expr): Expr {
  const { bits, mantissa, bias, ln2, logTerms } = formatOf(x);
  const denormal = e.lt(x, 2 ** (1 - bias));
  const word = e.bitcast(e.select(denormal, e.mul(x, 2 ** mantissa), x), bits);
  // x = m * 2^k, with m between the square roots of 1/2 and 2.
  const exponent = e.shr(e.sub(word, Math.round((bias - 2 + Math.SQRT2) * 2 ** mantissa)), mantissa);
  const m = e.bitcast(e.sub(word, e.shl(exponent, mantissa)), x.dtype);
  const k = e.sub(e.cast(exponent, x.dtype), e.select(denormal, e.literal(x.dtype, mantissa), 0));
  const s = e.div(e.sub(m, 1), e.add(m, 1));
  const series = e.mul(
    s,
    polynomial(
      e.mul(s, s),
      range(logTerms).map((i) => 2 / (2 * i + 1)),
    ),
  );
  const finite = e.add(e.mul(k, ln2[0]), e.add(e.mul(k, ln2[1]), series));
  const special = e.select(e.eq(x, 0), -Infinity, e.select(e.lt(x, 0), Number.NaN, x));
  return e.select(e.and(e.lt(0, x), e.lt(x, Infinity)), finite, special);
}

/** In float32 it works in powers of two throughout, which costs a relative error of |x| / 2^24 far below zero. */
export function sigmoid(x: Expr): Expr {
  if (x.dtype === 'float64') return e.div(1, e.add(exp(e.neg(x)), 1));
  // At the upper bound the power is infinite, so that the result is zero and not denormal.
  const exponent = e.clamp(e.mul(x, -Math.LOG2E), -SINGLE.bias + 2, SINGLE.bias + 1);
  const magic = 1.5 * 2 ** SINGLE.mantissa + SINGLE.bias;
  const shifted = e.add(exponent, magic);
  const power = e.bitcast(e.shl(e.bitcast(shifted, SINGLE.bits), SINGLE.mantissa), x.dtype);
  const rest = polynomial(
    e.sub(exponent, e.sub(shifted, magic)),
    SINGLE.exp.map((c, n) => c * Math.LN2 ** n),
  );
  return e.div(1, e.addProduct(1, e.mul(rest, power)));
}

/** An odd function that levels off at 1, as x P(x²) / Q(x²) up to `limit`. */
function saturating(x: Expr, limit: number, p: readonly number[], q: readonly number[]): Expr {
  const bounded = e.clamp(x, -limit, limit);
  const square = e.mul(bounded, bounded);
  return e.clamp(e.div(e.mul(bounded, polynomial(square, p)), polynomial(square, q)), -1, 1);
}

/** e^x - 1, without the cancellation near zero. */
export function expm1(x: Expr): Expr {
  const series = e.mul(
    x,
    polynomial(
      x,
      range(formatOf(x).exp.length + 2, 1).map((n) => 1 / factorial(n)),
    ),
  );
  return e.select(e.lt(e.abs(x), 0.4), series, e.sub(exp(x), 1));
}

export function tanh(x: Expr): Expr {
  if (x.dtype === 'float64') {
    const grown = expm1(e.mul(e.clamp(x, -20, 20), 2));
    return e.div(grown, e.add(grown, 2));
  }
  // A minimax fit, to a relative error of 2e-8. It is cut off a little further out, where it has passed 1.
  return saturating(
    x,
    10.5,
    [0.999999979, 0.133810279, 0.00349559072, 2.06091219e-5, 1.33547103e-8],
    [1, 0.467143435, 0.0258769923, 0.000328563893, 7.77657957e-7],
  );
}

export function erf(x: Expr): Expr {
  if (x.dtype === 'float64') {
    // In this series every term has the sign of x, so nothing cancels.
    const bounded = e.clamp(x, -6, 6);
    const square = e.mul(bounded, bounded);
    const series = range(100, 1).reduceRight(
      (rest, n) => e.add(e.mul(e.mul(square, 2 / (2 * n + 1)), rest), 1),
      e.literal(x.dtype, 1),
    );
    return e.clamp(e.mul(e.mul(e.mul(bounded, 2 / Math.sqrt(Math.PI)), exp(e.neg(square))), series), -1, 1);
  }
  // A minimax fit, to a relative error of 2e-8, and cut off like tanh's.
  return saturating(
    x,
    4.2,
    [1.12837914, 0.193545294, 0.0531017796, 0.00388335522, 0.000284566373, 1.98678325e-6],
    [1, 0.504857607, 0.115350099, 0.0152072729, 0.00118557431, 3.74202093e-5],
  );
}

function wholePower(x: Expr, n: number): Expr {
  if (n === 1) return x;
  const root = wholePower(x, n >> 1);
  return n % 2 === 0 ? e.mul(root, root) : e.mul(e.mul(root, root), x);
}

function floatPower(base: Expr, exponent: Expr): Expr {
  const known = exponent.kind === 'literal' ? Number(exponent.value) : Number.NaN;
  if (Number.isInteger(known) && known !== 0 && Math.abs(known) <= 16)
    return known > 0 ? wholePower(base, known) : e.div(1, wholePower(base, -known));
  if (Math.abs(known) === 0.5) return known > 0 ? e.sqrt(base) : e.div(1, e.sqrt(base));
  const isWhole = (y: Expr) => e.eq(e.floor(y), y);
  const size = e.select(e.or(e.eq(exponent, 0), e.eq(e.abs(base), 1)), 1, exp(e.mul(exponent, log(e.abs(base)))));
  const ofNegative = e.select(
    isWhole(exponent),
    e.select(isWhole(e.mul(exponent, 0.5)), size, e.neg(size)),
    Number.NaN,
  );
  return e.select(e.lt(base, 0), ofNegative, size);
}

/** Squares and multiplies. Past these bits of an exponent, any base but 0, 1 and -1 has overflowed. */
const EXPONENT_BITS = 6;

function integerPower(base: Expr, exponent: Expr): Expr {
  let [power, square] = [e.literal(base.dtype, 1), base];
  const bounded = e.select(e.lt(exponent, 2 ** EXPONENT_BITS), exponent, e.or(exponent, 2));
  for (const bit of range(EXPONENT_BITS)) {
    power = e.select(e.eq(e.and(bounded, 2 ** bit), 0), power, e.mul(power, square));
    square = e.mul(square, square);
  }
  return e.select(e.and(e.lt(exponent, 0), e.lt(1, e.abs(base))), 0, power);
}

/** C's `pow`, in the type of the base. */
export function pow(base: Expr, exponent: Expr): Expr {
  if (isFloat(base.dtype)) return floatPower(base, e.cast(exponent, base.dtype));
  if (!isFloat(exponent.dtype)) return integerPower(base, e.cast(exponent, 'int64'));
  const power = floatPower(e.cast(base, 'float64'), e.cast(exponent, 'float64'));
  // A whole result may come out a hair short, and must not then be cut to the integer below.
  return e.cast(e.mul(power, 1 + 2 ** -44), base.dtype);
}

export const trunc = (x: Expr): Expr => e.select(e.lt(x, 0), e.ceil(x), e.floor(x));

/** C's `%` and `fmod`. */
export function remainder(a: Expr, b: Expr): Expr {
  if (!isFloat(a.dtype)) return e.rem(a, b);
  const [x, y] = [e.cast(a, 'float64'), e.cast(b, 'float64')];
  return e.select(e.lt(e.abs(a), e.abs(b)), a, e.cast(e.sub(x, e.mul(trunc(e.div(x, y)), y)), a.dtype));
}
