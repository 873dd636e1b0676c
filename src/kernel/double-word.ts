// Numbers as the unrounded sum of two floats, which doubles their precision (Dekker, 1971).
import type { Expr } from './expr.ts';
import * as e from './expr.ts';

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

/** The rounded product, and what rounding took from it. */
export function twoProduct(a: Expr, b: Expr): DoubleWord {
  const product = e.mul(a, b);
  const [aHigh, aLow] = halves(a);
  const [bHigh, bLow] = a === b ? [aHigh, aLow] : halves(b);
  const excess = e.sub(e.mul(aHigh, bHigh), product);
  return [product, [e.mul(aHigh, bLow), e.mul(aLow, bHigh), e.mul(aLow, bLow)].reduce(e.add, excess)];
}

export function multiply([a, aLow]: DoubleWord, [b, bLow]: DoubleWord): DoubleWord {
  const [product, error] = twoProduct(a, b);
  return [product, e.add(error, e.add(e.mul(a, bLow), e.mul(aLow, b)))];
}

/** `larger` is at least as large in size, or zero. */
export function add(larger: DoubleWord, smaller: DoubleWord): DoubleWord {
  const [sum, error] = fastTwoSum(larger[0], smaller[0]);
  return [sum, e.add(error, e.add(larger[1], smaller[1]))];
}
