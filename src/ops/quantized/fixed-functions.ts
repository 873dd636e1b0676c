// Elementary functions in fixed point, by gemmlowp's methods, whose every rounding shows in TFLite's results.
import { range } from '../../base/arrays.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { Abs } from '../elementwise/arithmetic.ts';
import { BitwiseAnd } from '../elementwise/bitwise.ts';
import { Equal, Less, Where } from '../elementwise/logic.ts';
import { mulHigh, roundingShift, saturatingShift, shiftLeft, shiftRight } from './fixed-point.ts';
import { defineFormula } from './formula.ts';

/** Numbers of 16 or 32 bits, held in int32. A result has no integer bits. */
export class FixedPoint {
  readonly #b: Builder;
  readonly #bits: 16 | 32;
  /** As near to 1 as a number with no integer bits comes. */
  readonly one: number;

  constructor(b: Builder, bits: 16 | 32) {
    this.#b = b;
    this.#bits = bits;
    this.one = 2 ** (bits - 1) - 1;
  }

  constant(real: number, integerBits = 0): number {
    return Math.sign(real) * Math.round(Math.abs(real) * 2 ** (this.#bits - 1 - integerBits));
  }

  /** The product has the integer bits of both. */
  times(x: Input, y: Input): Value {
    const b = this.#b;
    const { add, mul } = arithmetic(b);
    return this.#bits === 32 ? mulHigh(b, x, y) : shiftRight(b, add(mul(x, y), 2 ** 14), 15);
  }

  /** e^−x, of an `x` that is not negative. */
  decay(x: Value, integerBits: number): Value {
    const b = this.#b;
    const { add, sub, min } = arithmetic(b);
    const quarter = this.constant(1 / 4, integerBits);
    // The argument is some quarters, and a rest within 1/8 of −1/8, around which there is a series.
    const rest = sub(b.op(BitwiseAnd, [sub(0, x), quarter - 1]), quarter);
    const quarters = add(rest, x);
    const t = add(shiftLeft(b, rest, integerBits), this.constant(1 / 8));
    const square = this.times(t, t);
    const higher = add(roundingShift(b, this.times(square, square), 2), this.times(square, t));
    const series = add(t, roundingShift(b, add(this.times(higher, this.constant(1 / 3)), square), 1));
    const centre = this.constant(Math.exp(-1 / 8));
    let result = add(min(this.times(series, centre), this.one - centre), centre);
    for (const bit of range(Math.min(integerBits, 5) + 2)) {
      const isClear = b.op(Equal, [b.op(BitwiseAnd, [quarters, quarter * 2 ** bit]), 0]);
      result = b.op(Where, [isClear, result, this.times(result, this.constant(Math.exp(-(2 ** bit) / 4)))]);
    }
    if (integerBits > 5) result = b.op(Where, [b.op(Less, [this.constant(32, integerBits), x]), 0, result]);
    return b.op(Where, [b.op(Equal, [x, 0]), this.one, result]);
  }

  /** 1 / (1 + x), of an `x` from 0 to 1. */
  reciprocalOfOnePlus(x: Value): Value {
    return saturatingShift(this.#b, this.#twoOverOnePlus(x), 1, this.#bits);
  }

  /** Of an `x` that is not negative, as is that of `tanh`. */
  sigmoid(x: Value, integerBits: number): Value {
    return this.#withZero(x, this.constant(1 / 2), this.reciprocalOfOnePlus(this.decay(x, integerBits)));
  }

  tanh(x: Value, integerBits: number): Value {
    const b = this.#b;
    // With one more integer bit, the same number is twice as much.
    const quotient = this.#twoOverOnePlus(this.decay(x, integerBits + 1));
    return this.#withZero(x, 0, saturatingShift(b, arithmetic(b).sub(quotient, this.constant(1, 2)), 2, this.#bits));
  }

  /** One of those two for an `x` of either sign, from what it gives for the magnitude. */
  bySymmetry(name: 'sigmoid' | 'tanh', x: Value, ofMagnitude: (magnitude: Value) => Value): Value {
    const b = this.#b;
    const above = ofMagnitude(b.op(Abs, [x]));
    return b.op(Where, [b.op(Less, [x, 0]), arithmetic(b).sub(name === 'sigmoid' ? this.one : 0, above), above]);
  }

  #withZero(x: Value, zero: number, above: Value): Value {
    return this.#b.op(Where, [this.#b.op(Equal, [x, 0]), zero, above]);
  }

  /** By three steps of Newton's method. It has two integer bits. */
  #twoOverOnePlus(x: Value): Value {
    const b = this.#b;
    const { add, sub } = arithmetic(b);
    const divisor = add(shiftRight(b, x, 1), this.constant(1 / 2));
    let guess = add(this.times(divisor, this.constant(-32 / 17, 2)), this.constant(48 / 17, 2));
    for (const _ of range(3)) {
      const error = sub(this.constant(1, 2), this.times(divisor, guess));
      guess = add(guess, shiftLeft(b, this.times(guess, error), 2));
    }
    return guess;
  }
}

/** The functions of an LSTM's gates, on the magnitude of an int16. */
export const FixedGate = defineFormula(
  'FixedGate',
  { name: attr.oneOf('sigmoid', 'tanh'), integer_bits: attr.int() },
  (b, x, { name, integer_bits }) => new FixedPoint(b, 16)[name](x, integer_bits),
  2 ** 15 + 1,
);

export const FixedReciprocal = defineFormula('FixedReciprocal', {}, (b, x) =>
  new FixedPoint(b, 32).reciprocalOfOnePlus(x),
);

/** How many of the bits below the sign are 0 before the first 1, in an int32 that is not negative. At most 31. */
export const Headroom = defineFormula('Headroom', {}, (b, x) => {
  const { add } = arithmetic(b);
  let count = b.scalar('int32', 0);
  for (const step of [16, 8, 4, 2, 1]) {
    const fits = b.op(Less, [shiftLeft(b, x, count), 2 ** (31 - step)]);
    count = b.op(Where, [fits, add(count, step), count]);
  }
  return count;
});

export const headroomOf = (b: Builder, x: Value): Value => b.op(Headroom, [x]);

/** The parts of a `Multiplier`, where they are computed. */
export interface ComputedMultiplier {
  readonly fraction: Value;
  readonly exponent: Value;
}

/** 1 / x, of a positive int32. */
export function reciprocalOf(b: Builder, x: Value): ComputedMultiplier {
  const { sub } = arithmetic(b);
  const headroom = headroomOf(b, x);
  const excess = shiftLeft(b, sub(shiftLeft(b, x, headroom), 2 ** 30), 1);
  return { fraction: b.op(FixedReciprocal, [excess]), exponent: sub(headroom, 30) };
}

/** Five steps of Newton's method for 1 / √x, of an `x` from 2^27 to 2^29. */
export const FixedInverseRoot = defineFormula('FixedInverseRoot', {}, (b, x) => {
  const { sub } = arithmetic(b);
  const fixed = new FixedPoint(b, 32);
  const half = roundingShift(b, shiftRight(b, x, 1), 1);
  let guess = b.scalar('int32', fixed.constant(1, 3));
  for (const _ of range(5)) {
    const cube = saturatingShift(b, fixed.times(fixed.times(guess, guess), guess), 6);
    guess = saturatingShift(b, sub(fixed.times(guess, fixed.constant(1.5, 3)), fixed.times(half, cube)), 3);
  }
  return fixed.times(guess, fixed.constant(Math.SQRT1_2));
});

/** 1 / √x, of an int32. Up to 1, it is 1. */
export function inverseRootOf(b: Builder, x: Value): ComputedMultiplier {
  const { add, sub, min, max } = arithmetic(b);
  const fixed = new FixedPoint(b, 32);
  // Pairs of bits are shifted in or out, until it is from 2^27 to 2^29.
  const pairs = sub(shiftRight(b, headroomOf(b, max(x, 1)), 1), 1);
  const normal = b.op(Where, [b.op(Less, [pairs, 0]), shiftRight(b, x, 2), shiftLeft(b, x, add(pairs, pairs))]);
  const exponent = sub(pairs, 11);
  const fraction = shiftLeft(b, b.op(FixedInverseRoot, [normal]), max(exponent, 0));
  const isSmall = b.op(Less, [x, 2]);
  return {
    fraction: b.op(Where, [isSmall, fixed.one, fraction]),
    exponent: b.op(Where, [isSmall, 0, min(exponent, 0)]),
  };
}

/** The natural logarithm of an `x` from 1 up, by a rational function of what is left once powers of √2 are taken out. */
function logarithmOf(b: Builder, x: Value, integerBits: number, resultBits: number): Value {
  const { add, sub, min, max } = arithmetic(b);
  const fixed = new FixedPoint(b, 32);
  const sumBits = resultBits + 1;
  const times = (y: Input, real: number) => fixed.times(y, fixed.constant(real));
  const powerOf = (bits: Value, quarters: number) =>
    add(shiftLeft(b, bits, 31 - sumBits), fixed.constant(quarters / 4, sumBits));
  const [own, lesser] = [x, times(x, Math.SQRT1_2)].map((y) => headroomOf(b, y));
  const shifted = b.op(Where, [b.op(Less, [own, lesser]), fixed.one, shiftLeft(b, x, own)]);
  const rest = min(saturatingShift(b, times(shiftLeft(b, x, own), Math.SQRT1_2), 1), shifted);
  const power = max(powerOf(sub(integerBits - 1, own), 1), powerOf(sub(integerBits, lesser), -1));

  const root = Math.sqrt(Math.SQRT2);
  const centre = fixed.constant(1 / root);
  const mean = add(shiftRight(b, add(sub(rest, centre), 1), 1), centre);
  const twice = shiftLeft(b, sub(rest, centre), 1);
  const square = fixed.times(twice, twice);
  const above = add(fixed.times(twice, rest), times(fixed.times(twice, square), (11 / 240) * root));
  const inner = add(add(twice, fixed.constant(2 / root - root)), times(square, root / 20));
  const inverse = fixed.reciprocalOfOnePlus(add(fixed.times(mean, inner), times(twice, root / 4)));
  return saturatingShift(b, add(times(power, Math.LN2), fixed.times(roundingShift(b, above, sumBits), inverse)), 1);
}

export const FixedLog = defineFormula(
  'FixedLog',
  { integer_bits: attr.int(), result_bits: attr.int() },
  (b, x, attrs) => logarithmOf(b, x, attrs.integer_bits, attrs.result_bits),
);
