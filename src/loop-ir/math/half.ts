// float16 and bfloat16 are held as their bits, and only ever converted.
import type { DType } from '../../base/dtype.ts';
import type { Expr } from '../expr.ts';
import * as e from '../expr.ts';

const asFloat = (bits: Expr) => e.bitcast(bits, 'float32');
const asBits = (x: Expr) => e.bitcast(x, 'int32');

interface Half {
  /** Both take or give the sixteen bits in an int32. */
  widen(bits: Expr): Expr;
  narrow(x: Expr): Expr;
  /** Both at once, in far fewer steps. */
  round(x: Expr): Expr;
}

/** Drops the low bits of a float32's pattern, with ties going to even. */
const rounded = (bits: Expr, dropped: number): Expr =>
  e.shr(e.add(e.add(bits, 2 ** (dropped - 1) - 1), e.and(e.shr(bits, dropped), 1)), dropped);

const HALVES: Partial<Record<DType, Half>> = {
  bfloat16: {
    widen: (bits) => asFloat(e.shl(bits, 16)),
    narrow: (x) => e.select(e.eq(x, x), rounded(asBits(x), 16), 0x7fc0),
    round: (x) => e.select(e.eq(x, x), asFloat(e.shl(rounded(asBits(x), 16), 16)), x),
  },
  float16: {
    widen(bits) {
      const size = e.and(bits, 0x7fff);
      const rebiased = e.add(e.shl(size, 13), e.select(e.lt(size, 0x7c00), e.size(112 << 23), 224 << 23));
      const magnitude = e.select(e.lt(size, 0x400), asBits(e.mul(e.cast(size, 'float32'), 2 ** -24)), rebiased);
      return asFloat(e.or(magnitude, e.shl(e.xor(bits, size), 16)));
    },
    narrow(x) {
      const size = e.min(e.abs(x), 65536);
      const magnitude = e.select(
        e.lt(size, 2 ** -14),
        e.cast(e.round(e.mul(size, 2 ** 24)), 'int32'),
        rounded(e.sub(asBits(size), 112 << 23), 13),
      );
      return e.or(e.select(e.eq(x, x), magnitude, 0x7e00), e.and(e.shr(asBits(x), 16), 0x8000));
    },
    round(x) {
      const size = e.min(e.abs(x), 65536);
      // In a sum with this power of two, float32 has just the digits of float16 left for `size`.
      const large = e.mul(asFloat(e.and(asBits(e.max(size, 2 ** -14)), 0x7f800000)), 2 ** 13);
      const nearest = e.sub(e.add(size, large), large);
      const magnitude = e.select(e.le(65536, nearest), e.literal('float32', Infinity), nearest);
      return asFloat(e.or(asBits(magnitude), e.and(asBits(x), -(2 ** 31))));
    },
  },
};

export const isHalf = (dtype: DType): boolean => dtype in HALVES;

/** Whether a vector widens these to int32 as it loads them, and narrows them as it stores. A half goes as its bits. */
export const isUnderLane = (dtype: DType): boolean => e.isNarrow(dtype) || isHalf(dtype);

/** The nearest float32 that one of these types holds. */
export const roundToHalf = (x: Expr, dtype: DType): Expr => HALVES[dtype]?.round(x) ?? x;

/** `e.cast`, for these types too. */
export function convert(x: Expr, to: DType): Expr {
  const source = HALVES[x.dtype];
  const target = HALVES[to];
  if (x.dtype === to) return x;
  const wide = source ? source.widen(e.cast(e.bitcast(x, 'uint16'), 'int32')) : x;
  return target ? e.bitcast(e.cast(target.narrow(e.cast(wide, 'float32')), 'uint16'), to) : e.cast(wide, to);
}
