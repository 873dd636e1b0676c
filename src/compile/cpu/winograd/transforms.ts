// Winograd's minimal filtering. `outputs` neighbouring results of a filter with `taps` taps take one product for each of
// `outputs + taps - 1` points, and not `outputs * taps`:
//
//   results = finish(transformTaps(taps) * transformInputs(inputs))
//
// The points are 0, some pairs ±p, and infinity, in that order. The two rows of a pair differ only in the signs of their
// odd terms, so they share their sums.
import { product, range } from '../../../base/arrays.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';

/** By the number of points. They are exact in binary, and lie about 1, which keeps the rounding small. */
const PAIRS: Readonly<Record<number, readonly number[]>> = { 4: [1], 6: [0.625, 1.5], 8: [1, 0.5, 2] };

export const POINT_COUNTS = Object.keys(PAIRS).map(Number);

export interface Filtering {
  readonly points: number;
  readonly taps: number;
  readonly outputs: number;
}

export type Transform = (values: readonly Expr[], filtering: Filtering) => Expr[];

function weightedSum(values: readonly Expr[], weights: readonly number[]): Expr {
  const terms = values.map((value, i) => ({ value, weight: weights[i] ?? 0 })).filter(({ weight }) => weight !== 0);
  // A term that needs no multiplication comes first, so that all the others can be fused.
  const [first, ...rest] = terms.toSorted((a, b) => Number(b.weight === 1) - Number(a.weight === 1));
  return rest.reduce(
    (total, { value, weight }) => {
      if (Math.abs(weight) === 1) return (weight > 0 ? e.add : e.sub)(total, value);
      return e.addProduct(total, e.mul(value, weight));
    },
    first.weight === 1 ? first.value : e.mul(first.value, first.weight),
  );
}

/** The coefficients of the polynomial with these roots, lowest power first. */
function withRoots([root, ...others]: readonly number[]): number[] {
  if (root === undefined) return [1];
  const terms = withRoots(others);
  return [...terms, 0].map((term, i) => (terms[i - 1] ?? 0) - root * term);
}

const finitePoints = (count: number): number[] => [0, ...PAIRS[count].flatMap((point) => [point, -point])];

const pointsBut = (point: number, count: number): number[] => finitePoints(count).filter((other) => other !== point);

/** A weighted sum for each finite point, by the weights that `rowAt` gives for it. */
function atFinitePoints(values: readonly Expr[], count: number, rowAt: (point: number) => number[]): Expr[] {
  const ofPair = (row: readonly number[]) => {
    const [even, odd] = [0, 1].map((parity) =>
      weightedSum(
        values,
        row.map((weight, i) => (i % 2 === parity ? weight : 0)),
      ),
    );
    return [e.add(even, odd), e.sub(even, odd)];
  };
  return [weightedSum(values, rowAt(0)), ...PAIRS[count].map(rowAt).flatMap(ofPair)];
}

export const transformInputs: Transform = (inputs, { points }) => [
  ...atFinitePoints(inputs, points, (point) => withRoots(pointsBut(point, points))),
  weightedSum(inputs, withRoots(finitePoints(points))),
];

export const transformTaps: Transform = (taps, { points }) => [
  ...atFinitePoints(taps, points, (point) => {
    const divisor = product(pointsBut(point, points).map((other) => point - other));
    return taps.map((_, power) => point ** power / divisor);
  }),
  taps[taps.length - 1],
];

export const finish: Transform = (products, { points, outputs }) => {
  const pairs = PAIRS[points];
  const folded = [e.add, e.sub].map((fold) => pairs.map((_, i) => fold(products[2 * i + 1], products[2 * i + 2])));
  return range(outputs).map((power) =>
    weightedSum(
      [products[0], ...folded[power % 2], products[points - 1]],
      [Number(power === 0), ...pairs.map((point) => point ** power), Number(power === outputs - 1)],
    ),
  );
};
