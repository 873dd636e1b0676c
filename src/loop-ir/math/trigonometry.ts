// Circular functions as expressions.

import { range } from '../../base/arrays.ts';
import type { Expr } from '../expr.ts';
import * as e from '../expr.ts';
import * as dw from './double-word.ts';
import { factorial, formatOf, polynomial } from './elementary.ts';

const oddSeries = (x: Expr, terms: number, coefficient: (power: number) => number): Expr =>
  e.mul(
    x,
    polynomial(
      e.mul(x, x),
      range(terms).map((n) => (-1) ** n * coefficient(2 * n + 1)),
    ),
  );

/** The first 232 bits of 1 / 2π. */
const TURNS_PER_RADIAN = 0x28be60db9391054a7f09d5f47d4d377036d8a5664f10e4107f9458eaf7n;

/** 1 / 2π as a sum of `count` numbers of `bits` bits, and then the rest. */
function turnParts(bits: number, count: number): number[] {
  const after = (start: number) => BigInt.asUintN(232 - start, TURNS_PER_RADIAN);
  const parts = range(count).map((i) => after(i * bits) - after((i + 1) * bits));
  return [...parts, after(count * bits)].map((part) => Number(part) / 2 ** 232);
}

const fraction = (turns: Expr): Expr => e.sub(turns, e.round(turns));

/** As far as those bits reach, which is past every float32. */
const MAX_ANGLE = 2 ** 128;

/**
 * An angle in turns, less nearly all the whole ones (Payne and Hanek). Each product with a short part is exact
 * in float64, and so is its fraction.
 */
function turnsOf(x: Expr): { high: Expr; low?: Expr } {
  if (x.dtype === 'float32') {
    const wide = e.cast(x, 'float64');
    const products = turnParts(29, 5).map((part) => e.mul(wide, part));
    return { high: products.map((product, i) => (i < 5 ? fraction(product) : product)).reduce(e.add) };
  }
  const isTooLarge = e.and(e.lt(MAX_ANGLE, e.abs(x)), e.lt(e.abs(x), Infinity));
  const halves = dw.halves(e.check(e.not(isTooLarge), x, 'an angle is above 2^128'));
  const [first, ...terms] = turnParts(26, 7).flatMap((part) => halves.map((half) => fraction(e.mul(half, part))));
  let high = first;
  let low = e.literal('float64', 0);
  for (const term of terms) {
    const [sum, error] = dw.twoSum(high, term);
    high = sum;
    low = e.add(low, error);
  }
  return { high, low };
}

/** x + πh, as an angle of at most a quarter turn either way, and whether an even number of half turns was taken off. */
type Reducer = (x: Expr, halfTurns: number) => { angle: Expr; isEven: Expr };

const inFloat64: Reducer = (x, halfTurns) => {
  const { high, low } = turnsOf(x);
  const twice = e.add(high, high);
  const whole = e.round(halfTurns ? e.add(twice, halfTurns) : twice);
  const rest = e.sub(twice, halfTurns ? e.sub(whole, halfTurns) : whole);
  const angle = e.cast(e.mul(low ? e.add(rest, e.add(low, low)) : rest, Math.PI), x.dtype);
  const count = e.cast(whole, x.dtype);
  return { angle, isEven: e.eq(e.mul(e.floor(e.mul(count, 0.5)), 2), count) };
};

/** The 64 bits of 1 / 2π that end `position` bits after its point, for a position from 0 to 255. */
function turnBits(position: Expr): Expr {
  const wordAt = (i: number) =>
    e.literal('uint64', BigInt.asUintN(64, (TURNS_PER_RADIAN << 24n) >> BigInt(256 - 64 * i)));
  const [high, low] = [0, 1].map((next) =>
    range(3, 1).reduce((word, i) => e.select(e.le(64 * i, position), wordAt(i + next), word), wordAt(next)),
  );
  const shift = e.cast(e.and(position, 63), 'uint64');
  return e.or(e.shl(high, shift), e.shr(e.shr(low, 1), e.sub(63, shift)));
}

/** The same for a machine whose float64 is slow. The turns of a float32 are a fraction of 64 bits, which wraps by itself. */
export const inIntegers: Reducer = (x, halfTurns) => {
  if (x.dtype !== 'float32') return inFloat64(x, halfTurns);
  const bits = e.bitcast(x, 'int32');
  const digits = e.cast(e.or(e.and(bits, 0x7fffff), 0x800000), 'uint64');
  const position = e.max(e.sub(e.and(e.shr(bits, 23), 255), 150 - 64), 0);
  const carried = e.shr(e.mul(digits, e.and(turnBits(e.add(position, 32)), 0xffffffff)), 32);
  const turns = e.cast(e.add(e.mul(digits, turnBits(position)), carried), 'int64');
  const phase = e.add(e.select(e.lt(bits, 0), e.neg(turns), turns), halfTurns * 2 ** 63);
  const angle = e.mul(e.cast(e.shl(phase, 1), 'float32'), Math.PI / 2 ** 64);
  const size = e.abs(x);
  const finite = halfTurns ? angle : e.select(e.lt(size, 1), x, angle);
  return { angle: e.select(e.lt(size, Infinity), finite, Number.NaN), isEven: e.le(0, e.add(phase, 2 ** 62)) };
};

/** sin(x + πh). */
function shiftedSine(x: Expr, halfTurns: number, reduce = inFloat64): Expr {
  const { angle, isEven } = reduce(x, halfTurns);
  const series = oddSeries(angle, x.dtype === 'float64' ? 11 : 7, (power) => 1 / factorial(power));
  // The series is a rounding error off at its peak.
  const size = e.select(
    e.le(Math.PI / 2 - 2 ** (-formatOf(x).mantissa / 2 - 1), e.abs(angle)),
    e.mul(angle, 2),
    series,
  );
  return e.clamp(e.select(isEven, size, e.neg(size)), -1, 1);
}

export const sin = (x: Expr, reduce?: Reducer): Expr => shiftedSine(x, 0, reduce);
export const cos = (x: Expr, reduce?: Reducer): Expr => shiftedSine(x, 0.5, reduce);
export const tan = (x: Expr, reduce?: Reducer): Expr => e.div(sin(x, reduce), cos(x, reduce));

export function atan(x: Expr): Expr {
  const size = e.abs(x);
  const isSteep = e.lt(1, size);
  const halved = (t: Expr) => e.div(t, e.add(e.sqrt(e.add(e.mul(t, t), 1)), 1));
  const quarter = halved(halved(e.select(isSteep, e.div(1, size), size)));
  const shallow = oddSeries(quarter, x.dtype === 'float64' ? 12 : 5, (power) => 4 / power);
  const angle = e.select(isSteep, e.sub(Math.PI / 2, shallow), shallow);
  return e.select(e.lt(x, 0), e.neg(angle), angle);
}

export const asin = (x: Expr): Expr => atan(e.div(x, e.sqrt(e.mul(e.sub(1, x), e.add(x, 1)))));
export const acos = (x: Expr): Expr => e.mul(atan(e.sqrt(e.div(e.sub(1, x), e.add(x, 1)))), 2);
