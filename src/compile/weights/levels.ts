// How the words of a panel hold the levels of encoded weights, and the expressions that take them out.
import { DTYPES, type DType } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { placeOf } from './pack.ts';

/**
 * A float16 becomes a float32 by a shift and a multiplication, but a subnormal one would stall the processor. So they
 * are held this many powers of two higher, where all are normal.
 */
const LIFT = 10;

/** Whether all of a tensor can be lifted. That leaves out infinities and NaN. */
export function canLift(halves: Tensor): boolean {
  const bytes = halves.bytes();
  for (let i = 1; i < bytes.length; i += 2) if ((bytes[i] & 0x7c) >> 2 >= 31 - LIFT) return false;
  return true;
}

export function lift(halves: Uint16Array): void {
  for (let i = 0; i < halves.length; i++) {
    const size = halves[i] & 0x7fff;
    const top = 31 - Math.clz32(size);
    if (size >= 0x400) halves[i] += LIFT << 10;
    else if (size > 0) halves[i] = (halves[i] & 0x8000) | ((top << 10) + (size << (10 - top)));
  }
}

const shl = (x: Expr, bits: number): Expr => (bits === 0 ? x : e.shl(x, bits));
const shr = (x: Expr, bits: number): Expr => (bits === 0 ? x : e.shr(x, bits));

/** An integer level, as an int32. */
export function fieldOf(word: Expr, field: number, dtype: DType, isSigned = DTYPES[dtype].kind === 'int'): Expr {
  const { bits } = DTYPES[dtype];
  const place = Number(placeOf(field, bits));
  return isSigned ? shr(shl(word, 32 - bits - place), 32 - bits) : e.and(shr(word, place), 2 ** bits - 1);
}

const inEachByte = (byte: number): number => (byte * 0x01010101) | 0;

/** The unsigned levels from `4 * quad` on, one in each byte. */
export function quadOf(word: Expr, quad: number, dtype: DType): Expr {
  const { bits } = DTYPES[dtype];
  return bits === 8 ? word : e.and(shr(word, quad * bits), inEachByte(2 ** bits - 1));
}

/** A function from the position of each level in a word to that level less its zero point, as a float32. */
export function levelsIn(
  word: Expr,
  dtype: DType,
  zero: number | Expr,
  hold = (x: Expr) => x,
): (field: number) => Expr {
  const { bits, kind } = DTYPES[dtype];
  const asFloat = (x: Expr, mask: number | Expr) => e.bitcast(e.and(x, mask), 'float32');
  if (dtype === 'bfloat16') return (field) => (field ? asFloat(word, ~0xffff) : e.bitcast(shl(word, 16), 'float32'));
  if (dtype === 'float16') {
    // Some engines load a constant anew for each use, and then run out of registers.
    const mask = hold(e.literal('int32', 0x8fffe000 | 0, word.lanes));
    const factor = hold(e.literal('float32', 2 ** (112 - LIFT), word.lanes));
    return (field) => e.mul(asFloat(shr(shl(word, field ? 0 : 16), 3), mask), factor);
  }
  if (kind === 'uint' && zero === 2 ** (bits - 1)) {
    // With its top bit flipped, a level is a signed one whose zero point is 0.
    const flipped = hold(e.xor(word, inEachByte((zero * 255) / (2 ** bits - 1))));
    return (field) => e.cast(fieldOf(flipped, field, dtype, true), 'float32');
  }
  return (field) =>
    e.cast(zero === 0 ? fieldOf(word, field, dtype) : e.sub(fieldOf(word, field, dtype), zero), 'float32');
}
