import type { DType } from '../../base/dtype.ts';
import type { Expr } from '../expr.ts';
import * as e from '../expr.ts';

/** Adding this rounds a small float32, and leaves it as an integer in the low bits of the sum. */
const ROUNDER = 1.5 * 2 ** 23;

/** Rounds half to even, adds a zero point, and saturates, to an integer of at most 16 bits. */
export function roundToNarrow(x: Expr, dtype: DType, zero: number, [low, high]: readonly [number, number]): Expr {
  // An odd term would send halves the other way.
  const odd = zero & 1;
  const bits = e.bitcast(e.add(e.clamp(x, low - zero, high - zero), ROUNDER + zero - odd), 'int32');
  return e.cast(odd ? e.add(bits, 1) : bits, dtype);
}
