/** A binary floating-point format narrower than float32, which tensors hold as bit patterns. */
export interface Minifloat {
  decode(bits: number): number;
  /** Rounds to nearest, ties to even. With `saturate`, what overflows becomes the largest finite value. */
  encode(value: number, saturate?: boolean): number;
}

/**
 * `ieee` has infinities and NaNs at the top exponent; `finite` has one NaN, all ones;
 * `unsigned-zero` has its NaN in place of negative zero; `none` has only numbers, and takes NaN for negative zero.
 */
type Specials = 'ieee' | 'finite' | 'unsigned-zero' | 'none';

export function roundHalfEven(x: number): number {
  const rounded = Math.round(x);
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : rounded;
}

export function minifloat(exponentBits: number, mantissaBits: number, bias: number, specials: Specials): Minifloat {
  const sign = 2 ** (exponentBits + mantissaBits);
  const unit = 2 ** mantissaBits;
  const infinity = sign - unit;
  const { largest, nan, overflow } = {
    ieee: { largest: infinity - 1, nan: infinity + unit / 2, overflow: infinity },
    finite: { largest: sign - 2, nan: sign - 1, overflow: sign - 1 },
    'unsigned-zero': { largest: sign - 1, nan: sign, overflow: sign },
    none: { largest: sign - 1, nan: sign, overflow: sign - 1 },
  }[specials];

  return {
    decode(bits) {
      if (specials === 'unsigned-zero' && bits === nan) return Number.NaN;
      const magnitude = bits % sign;
      const direction = bits >= sign ? -1 : 1;
      if (magnitude > largest) return specials === 'ieee' && magnitude === infinity ? direction * Infinity : Number.NaN;
      const exponent = magnitude >> mantissaBits;
      const mantissa = (magnitude % unit) + (exponent > 0 ? unit : 0);
      return direction * mantissa * 2 ** (Math.max(exponent, 1) - bias - mantissaBits);
    },
    encode(value, saturate = false) {
      if (Number.isNaN(value)) return nan;
      const size = Math.abs(value);
      const exponent = Math.max(Math.floor(Math.log2(size)), 1 - bias);
      // A mantissa that rounds up to the next power of two carries into the exponent by itself.
      let magnitude = (exponent + bias - 1) * unit + roundHalfEven(size * 2 ** (mantissaBits - exponent));
      if (!(magnitude <= largest)) magnitude = saturate ? largest : overflow;
      if (specials === 'unsigned-zero' && magnitude % sign === 0) return magnitude;
      return value < 0 || Object.is(value, -0) ? magnitude + sign : magnitude;
    },
  };
}

/** float8e8m0: the powers of two, with no sign and no zero. Encoding rounds up. */
export const POWERS_OF_TWO: Minifloat = {
  decode: (bits) => (bits === 255 ? Number.NaN : 2 ** (bits - 127)),
  encode(value, saturate = false) {
    const bits = Math.max(Math.ceil(Math.log2(Math.abs(value))) + 127, 0);
    return Number.isNaN(bits) ? 255 : Math.min(bits, saturate ? 254 : 255);
  },
};

/** Each number as the nearest that float16 or bfloat16 holds. It takes a fraction of the time of encoding and decoding. */
export function roundedToHalves(numbers: Float32Array, dtype: 'float16' | 'bfloat16'): Float32Array {
  const rounded = numbers.slice();
  const bits = new Int32Array(rounded.buffer);
  const dropped = dtype === 'float16' ? 13 : 16;
  for (let i = 0; i < bits.length; i++) {
    const size = Math.abs(numbers[i]);
    if (dtype === 'float16' && size < 2 ** -14) {
      // At 0.75, float32 has the spacing of the smallest float16.
      rounded[i] = Math.sign(numbers[i]) * (Math.fround(size + 0.75) - 0.75);
    } else if (dtype === 'float16' && size >= 65520) {
      rounded[i] *= Infinity;
    } else if (!Number.isNaN(size)) {
      bits[i] = ((bits[i] + (1 << (dropped - 1)) - 1 + ((bits[i] >> dropped) & 1)) >> dropped) << dropped;
    }
  }
  return rounded;
}
