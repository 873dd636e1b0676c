// Functions of 16 bits, which kernels interpolate from tables.
import { range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { Abs } from '../elementwise/arithmetic.ts';
import { BitwiseAnd } from '../elementwise/bitwise.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { shiftLeft, shiftRight } from './fixed-point.ts';
import { Lookup } from './table.ts';

const LEAST = -(2 ** 15);
const MOST = 2 ** 15 - 1;

/** The entry at `x` / 2^`bits`, times 2^`bits`. The entries have 16 bits. */
function interpolate(b: Builder, table: Tensor, x: Value, bits: number): Value {
  const { add, sub, mul } = arithmetic(b);
  const entries = table.numbers();
  // A word has both ends of a segment, since looking up is what takes the time.
  const count = 2 ** Math.ceil(Math.log2(table.size - 1));
  const words = Tensor.generate('int32', [count], (i) => (entries[i] & 0xffff) | ((entries[i + 1] ?? 0) << 16));
  const index = castTo(b, b.op(BitwiseAnd, [shiftRight(b, x, bits), count - 1]), 'uint16');
  const word = b.op(Lookup, [index, words]);
  const [before, after] = [word, shiftRight(b, word, 16)].map((end) => castTo(b, castTo(b, end, table.dtype), 'int32'));
  return add(shiftLeft(b, before, bits), mul(sub(after, before), b.op(BitwiseAnd, [x, 2 ** bits - 1])));
}

/** A function, and what the int16 that it takes and gives stand for. */
export interface Sampling {
  readonly scale: number;
  readonly zero?: number;
  readonly step: number;
  at(x: number): number;
  /** The precision in which the table is worked out. */
  rounded(x: number): number;
}

const SEGMENT_BITS = 7;
const SEGMENTS = 2 ** (16 - SEGMENT_BITS);

const nearest = (x: number): number => Math.sign(x) * Math.round(Math.abs(x));

/** Each entry is moved by half of the error at the middle of its segment. */
function tableOf({ scale, zero = 0, step, at, rounded }: Sampling): Tensor {
  const [first, last] = [LEAST, MOST].map((limit) => rounded(scale * (limit - zero)));
  const length = rounded(last - first) / SEGMENTS;
  const perUnit = rounded(2 ** 16 / rounded(rounded(step * MOST) - rounded(step * LEAST)));
  const start = (i: number) => rounded(first + rounded(i * length));
  const steps = (x: number) => rounded(rounded(at(x)) * perUnit);
  const entry = (i: number) => {
    const own = nearest(steps(start(i)));
    const error = nearest(rounded(steps(start(i + 1)) + own) / 2) - nearest(steps(rounded(start(i) + length / 2)));
    return own - (nearest(error / 2) || 0);
  };
  const entries = [...range(SEGMENTS).map(entry), nearest(steps(last))];
  return Tensor.vector(
    'int16',
    entries.map((value) => Math.min(Math.max(value, LEAST), MOST)),
  );
}

/** Of an int32 that an int16 could hold, and as one. */
export function sample(b: Builder, x: Value, sampling: Sampling): Value {
  const { add, sub } = arithmetic(b);
  const fine = interpolate(b, tableOf(sampling), sub(x, LEAST), SEGMENT_BITS);
  return shiftRight(b, add(fine, 2 ** (SEGMENT_BITS - 1)), SEGMENT_BITS);
}

/** The sigmoid's table has 24 entries to a unit, and 16 bits after the point. */
const SIGMOID_ENTRIES = 256;

function sigmoidTable(): Tensor {
  const at = (i: number) => 2 ** 16 / (1 + Math.exp(-i / 24));
  const entry = (i: number) => Math.round(at(i) + (at(i + 0.5) - (at(i) + at(i + 1)) / 2) / 2);
  return Tensor.generate('uint16', [SIGMOID_ENTRIES], (i) => (i === SIGMOID_ENTRIES - 1 ? 2 ** 16 - 1 : entry(i)));
}

/** In units of 2^−12 / 3. The kernel takes a scale that is one of `powers` exactly, and any other to 15 bits. */
function sigmoidArgument(b: Builder, x: Value, scale: number, powers: readonly number[]): Value {
  const { add, mul } = arithmetic(b);
  const power = powers.find((each) => Math.abs(Math.log2(scale) - each) < 1e-3);
  if (power !== undefined) return mul(x, 3 * 2 ** (12 + power));
  const factor = 3 * 2 ** 12 * scale;
  const shift = range(31).find((bits) => factor * 2 ** bits > MOST / 2) ?? 31;
  return shiftRight(b, add(mul(x, Math.trunc(factor * 2 ** shift)), Math.floor(2 ** (shift - 1))), shift);
}

/** The sigmoid of |x| from the table, or `beyond` it. */
function sigmoidOfSize(b: Builder, x: Value, bits: number, beyond: number): Value {
  const size = b.op(Abs, [x]);
  const end = (SIGMOID_ENTRIES - 1) * 2 ** bits;
  const within = interpolate(b, sigmoidTable(), arithmetic(b).min(size, end - 1), bits);
  return b.op(Where, [b.op(Less, [size, end]), within, beyond]);
}

/** The results of these two have 15 bits after the point. */
export function wideSigmoid(b: Builder, given: Value, scale: number): Value {
  const { add, sub } = arithmetic(b);
  const x = sigmoidArgument(b, given, scale, [-12]);
  const above = sigmoidOfSize(b, x, 9, MOST * 2 ** 10);
  return shiftRight(b, add(b.op(Where, [b.op(Less, [x, 0]), sub(2 ** 25 - 1, above), above]), 2 ** 9), 10);
}

export function wideTanh(b: Builder, given: Value, scale: number): Value {
  const { add, sub } = arithmetic(b);
  const x = sigmoidArgument(b, given, scale, [-12, -11]);
  const above = sub(sigmoidOfSize(b, x, 8, (2 ** 16 - 1) * 2 ** 8), 2 ** 23);
  return shiftRight(b, add(b.op(Where, [b.op(Less, [x, 0]), sub(-1, above), above]), 2 ** 7), 8);
}
