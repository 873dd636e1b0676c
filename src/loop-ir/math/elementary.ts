// Elementary functions as expressions, so that they vectorise and fuse like any arithmetic.
// float32 has forms of its own, within a few units in the last place; float64 uses long series.

import { range } from '../../base/arrays.ts';
import type { Expr, Term } from '../expr.ts';
import * as e from '../expr.ts';

/** Lowest power first. Pairing the terms (Estrin's scheme) halves the chain of dependent operations. */
export function polynomial(x: Expr, coefficients: readonly Term[]): Expr {
  // Horner's rule takes three terms in as few steps, and with one operation less.
  if (coefficients.length === 3) return e.addProduct(coefficients[0], e.mul(x, polynomial(x, coefficients.slice(1))));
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

export const formatOf = (x: Expr): Format => (x.dtype === 'float64' ? DOUBLE : SINGLE);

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

/** x = m * 2^k, with m between the square roots of 1/2 and 2. */
export function splitExponent(x: Expr): { m: Expr; k: Expr } {
  const { bits, mantissa, bias } = formatOf(x);
  const denormal = e.lt(x, 2 ** (1 - bias));
  const word = e.bitcast(e.select(denormal, e.mul(x, 2 ** mantissa), x), bits);
  const exponent = e.shr(e.sub(word, Math.round((bias - 2 + Math.SQRT2) * 2 ** mantissa)), mantissa);
  return {
    m: e.bitcast(e.sub(word, e.shl(exponent, mantissa)), x.dtype),
    k: e.sub(e.cast(exponent, x.dtype), e.select(denormal, e.literal(x.dtype, mantissa), 0)),
  };
}

function twiceAtanh(s: Expr, terms: number): Expr {
  const coefficients = range(terms).map((i) => 2 / (2 * i + 1));
  return e.mul(s, polynomial(e.mul(s, s), coefficients));
}

export function log(x: Expr): Expr {
  const { ln2, logTerms } = formatOf(x);
  const { m, k } = splitExponent(x);
  const series = twiceAtanh(e.div(e.sub(m, 1), e.add(m, 1)), logTerms);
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
function expm1(x: Expr): Expr {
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

/** A minimax fit, to a relative error of 2e-8, and cut off like tanh's. */
export const ERF_FIT = {
  limit: 4.2,
  p: [1.12837914, 0.193545294, 0.0531017796, 0.00388335522, 0.000284566373, 1.98678325e-6],
  q: [1, 0.504857607, 0.115350099, 0.0152072729, 0.00118557431, 3.74202093e-5],
};

export function erf(x: Expr): Expr {
  if (x.dtype === 'float64') {
    // In this series every term has the sign of x, so nothing cancels.
    const bounded = e.clamp(x, -6, 6);
    const square = e.mul(bounded, bounded);
    const series = range(100, 1).reduceRight(
      (rest, n) => e.add(e.mul(e.mul(square, 2 / (2 * n + 1)), rest), 1),
      e.literal(x.dtype, 1),
    );
    const sum = e.mul(e.mul(e.mul(bounded, 2 / Math.sqrt(Math.PI)), exp(e.neg(square))), series);
    return e.clamp(e.select(e.le(6, e.abs(x)), x, sum), -1, 1);
  }
  return saturating(x, ERF_FIT.limit, ERF_FIT.p, ERF_FIT.q);
}

/** max(x, 0) + log(1 + e^-|x|), where the logarithm is a series for atanh that keeps the smallest terms. */
export function softplus(x: Expr): Expr {
  const power = exp(e.neg(e.abs(x)));
  const s = e.div(power, e.add(power, 2));
  return e.add(e.max(x, 0), twiceAtanh(s, x.dtype === 'float64' ? 17 : 7));
}
