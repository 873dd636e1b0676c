// Circular functions as expressions.
import { range } from '../base/arrays.ts';
import type { Expr } from './expr.ts';
import * as e from './expr.ts';
import { factorial, polynomial } from './math.ts';

/** π in three parts, the first two so short that their products with a count of half turns are exact. */
const PI_PARTS = [3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21];

const oddSeries = (x: Expr, terms: number, coefficient: (power: number) => number): Expr =>
  e.mul(
    x,
    polynomial(
      e.mul(x, x),
      range(terms).map((n) => (-1) ** n * coefficient(2 * n + 1)),
    ),
  );

/** sin(x + πh). Whole half turns are taken off in float64, which keeps float32 exact up to about 10^9. */
function shiftedSine(x: Expr, halfTurns: number): Expr {
  const wide = e.cast(x, 'float64');
  const whole = e.round(e.add(e.mul(wide, 1 / Math.PI), halfTurns));
  const taken = e.sub(whole, halfTurns);
  const rest = PI_PARTS.reduce((left, part) => e.sub(left, e.mul(taken, part)), wide);
  const isEven = e.eq(e.mul(e.floor(e.mul(whole, 0.5)), 2), whole);
  const angle = e.cast(e.clamp(e.select(isEven, rest, e.neg(rest)), -2, 2), x.dtype);
  return e.clamp(
    oddSeries(angle, x.dtype === 'float64' ? 11 : 7, (power) => 1 / factorial(power)),
    -1,
    1,
  );
}

export const sin = (x: Expr): Expr => shiftedSine(x, 0);
export const cos = (x: Expr): Expr => shiftedSine(x, 0.5);
export const tan = (x: Expr): Expr => e.div(sin(x), cos(x));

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
