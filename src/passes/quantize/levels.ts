// Choosing what integers stand for, and rounding weights to them.
import { product } from '../../base/arrays.ts';
import { type DType, limitsOf } from '../../base/dtype.ts';
import { roundedToHalves } from '../../base/minifloat.ts';
import { forEachPair, type Quantization, relativeError } from '../../base/quantization.ts';

/** The least and the greatest of some numbers. */
export type Range = readonly [low: number, high: number];

/** Zeros take any scale. This one keeps its products with other scales normal. */
const SCALE_OF_ZEROS = 2 ** -24;
const LEAST_SCALE = 2 ** -126;

const scaleFor = (width: number, steps: number): number =>
  width === 0 ? SCALE_OF_ZEROS : Math.fround(Math.max(width / steps, LEAST_SCALE));

interface Pair {
  readonly scale: number;
  readonly zero: number;
}

/** With a zero point of 0, and as many levels each way. */
export const symmetric = (dtype: DType, [low, high]: Range): Pair => ({
  scale: scaleFor(Math.max(-low, high), Number(limitsOf(dtype)[1])),
  zero: 0,
});

/** With every level in use. Zero is always one of them, since padding needs it. */
export function asymmetric(dtype: DType, range: Range): Pair {
  const [least, most] = limitsOf(dtype).map(Number);
  const low = Math.min(range[0], 0);
  const scale = scaleFor(Math.max(range[1], 0) - low, most - least);
  return { scale, zero: least + Math.round(-low / scale) };
}

/** Signed weights are symmetric. */
export interface Scheme {
  readonly dtype: 'int8' | 'int4' | 'uint4';
  readonly axis: number;
  readonly block?: number;
  /** Of a convolution: how many neighbours are one kernel. */
  readonly taps?: number;
  /** Gives a scale that is no smaller, to use in place of the one that was chosen. */
  readonly widen?: (scale: number, position: number) => number;
}

export interface Levels {
  readonly levels: Int8Array | Uint8Array;
  readonly quantization: Quantization<Float32Array>;
}

const STORAGE = { int8: Int8Array, int4: Int8Array, uint4: Uint8Array };

/** With few levels, finer steps are worth clipping the largest weights for. */
const SHARES_OF_RANGE = [1, 0.95, 0.9, 0.85, 0.8];

function pairCount(dims: readonly number[], { axis, block }: Scheme): number {
  return block ? product(dims.with(axis, Math.ceil(dims[axis] / block))) : dims[axis];
}

/** Rounds finite weights to the nearest levels. */
export function toLevels(weights: Float32Array, dims: readonly number[], scheme: Scheme): Levels {
  const { dtype, axis, block, taps = 1, widen = (scale) => scale } = scheme;
  const count = pairCount(dims, scheme);
  const blank = () => ({ dtype, axis, block, scales: new Float32Array(count), zeros: new Float32Array(count) });
  const most = Number(limitsOf(dtype)[1]);
  const least = dtype === 'uint4' ? 0 : -most;
  const levelAt = (at: number, scale: number, zero: number) =>
    Math.max(least, Math.min(Math.round(weights[at] / scale) + zero, most));

  const lows = new Float32Array(count);
  const highs = new Float32Array(count);
  forEachPair(dims, blank(), weights.length, (at, _scale, _zero, pair) => {
    lows[pair] = Math.min(lows[pair], weights[at]);
    highs[pair] = Math.max(highs[pair], weights[at]);
  });
  const covering = (share: number) => {
    const how = blank();
    for (let pair = 0; pair < count; pair++) {
      const { scale, zero } = (least < 0 ? symmetric : asymmetric)(dtype, [share * lows[pair], share * highs[pair]]);
      how.scales[pair] = widen(scale, pair);
      how.zeros[pair] = zero;
    }
    return how;
  };

  const quantization = covering(1);
  const leastErrors = new Float64Array(count).fill(Infinity);
  for (const share of dtype.endsWith('4') ? SHARES_OF_RANGE : []) {
    const how = covering(share);
    const errors = new Float64Array(count);
    forEachPair(dims, how, weights.length, (at, scale, zero, pair) => {
      errors[pair] += ((levelAt(at, scale, zero) - zero) * scale - weights[at]) ** 2;
    });
    for (let pair = 0; pair < count; pair++) {
      if (errors[pair] >= leastErrors[pair]) continue;
      leastErrors[pair] = errors[pair];
      quantization.scales[pair] = how.scales[pair];
      quantization.zeros[pair] = how.zeros[pair];
    }
  }
  const levels = new STORAGE[dtype](weights.length);
  forEachPair(dims, quantization, weights.length, (at, scale, zero) => {
    levels[at] = levelAt(at, scale, zero);
  });
  if (taps > 1) balance(levels, weights, dims, quantization, taps, [least, most]);
  return { levels, quantization };
}

/**
 * Neighbouring inputs of a convolution are much alike, so it is the sum of a kernel's errors that shows. This rounds the
 * other way those of its taps that lose least by it, until that sum is within half a step, as SQuant does.
 */
function balance(
  levels: Levels['levels'],
  weights: Float32Array,
  dims: readonly number[],
  how: Quantization<Float32Array>,
  taps: number,
  [least, most]: Range,
): void {
  const errors = new Float32Array(taps);
  let total = 0;
  forEachPair(dims, how, weights.length, (at, scale, zero) => {
    const tap = at % taps;
    errors[tap] = levels[at] - zero - weights[at] / scale;
    total = (tap === 0 ? 0 : total) + errors[tap];
    if (tap < taps - 1) return;
    const first = at - tap;
    const sign = Math.sign(total);
    for (let flips = Math.round(Math.abs(total)); flips > 0; flips--) {
      let worst = 0;
      for (let i = 1; i < taps; i++) if (sign * errors[i] > sign * errors[worst]) worst = i;
      levels[first + worst] = Math.max(least, Math.min(levels[first + worst] - sign, most));
      errors[worst] -= sign;
    }
  });
}

/** Twice float16's rounding error. A tensor that loses more lies outside its range. */
const FLOAT16_ERROR = 2 ** -10;

/** The nearest float16 to each weight, unless they do not fit its range. */
export function toHalves(weights: Float32Array): Float32Array | undefined {
  const rounded = roundedToHalves(weights, 'float16');
  return relativeError(weights, rounded) <= FLOAT16_ERROR ? rounded : undefined;
}

/** The least number with so many significant bits that is no smaller than a scale. */
export function roundedUp(scale: number, bits: number): number {
  const unit = 2 ** (Math.floor(Math.log2(scale)) + 1 - bits);
  return Math.ceil(scale / unit) * unit;
}
