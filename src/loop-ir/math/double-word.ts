// Numbers as the unrounded sum of two floats, which doubles their precision (Dekker, 1971).
import type { Expr } from '../expr.ts';
import * as e from '../expr.ts';

/** The low word is far smaller than the high one. */
export type DoubleWord = readonly [high: Expr, low: Expr];

/** The rounded sum, and what rounding took from it. */
export function twoSum(a: Expr, b: Expr): DoubleWord {
  const sum = e.add(a, b);
  const fromB = e.sub(sum, a);
  return [sum, e.add(e.sub(a, e.sub(sum, fromB)), e.sub(b, fromB))];
}

/** The same in half the steps, where `larger` is at least as large in size, or zero. */
export function fastTwoSum(larger: Expr, smaller: Expr): DoubleWord {
  const sum = e.add(larger, smaller);
  return [sum, e.sub(smaller, e.sub(sum, larger))];
}

/** The upper half of a float's digits, and the rest. Masking cannot overflow, as Dekker's own way can. */
export function halves(x: Expr): DoubleWord {
  const [bits, mask] = x.dtype === 'float64' ? (['int64', -(2 ** 27)] as const) : (['int32', -(2 ** 12)] as const);
  const high = e.bitcast(e.and(e.bitcast(x, bits), mask), x.dtype);
  return [high, e.sub(x, high)];
}
