import { repeat } from '../../base/arrays.ts';
import { legible } from '../../base/byte-strings.ts';
import { sourceOf } from '../../base/bytes.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import type { Statistics } from './diagram.ts';

const BINS = 24;
const PREVIEWED = 8;

const rounded = (value: number): number => Number(value.toPrecision(5));

export function formatScalar(value: Scalar | boolean): string {
  if (typeof value === 'string') return JSON.stringify(legible(value));
  const exact = typeof value !== 'number' || Number.isSafeInteger(value);
  return String(exact ? value : rounded(value));
}

function statisticsOf(numbers: ArrayLike<number>): Statistics {
  let min = Infinity;
  let max = -Infinity;
  let total = 0;
  let zeros = 0;
  let finite = 0;
  for (let i = 0; i < numbers.length; i++) {
    const x = numbers[i];
    if (!Number.isFinite(x)) continue;
    if (x < min) min = x;
    if (x > max) max = x;
    if (x === 0) zeros++;
    total += x;
    finite++;
  }
  const notFinite = numbers.length - finite;
  if (finite === 0) return { min: 0, max: 0, mean: 0, deviation: 0, zeros: 0, notFinite, histogram: [] };
  const mean = total / finite;
  const binsPerUnit = max > min ? BINS / (max - min) : 0;
  const histogram = repeat(0, BINS);
  let squares = 0;
  for (let i = 0; i < numbers.length; i++) {
    const x = numbers[i];
    if (!Number.isFinite(x)) continue;
    squares += (x - mean) * (x - mean);
    histogram[Math.min(BINS - 1, Math.floor((x - min) * binsPerUnit))]++;
  }
  return {
    min: rounded(min),
    max: rounded(max),
    mean: rounded(mean),
    deviation: rounded(Math.sqrt(squares / finite)),
    zeros: zeros / numbers.length,
    notFinite,
    histogram,
  };
}

/** A tensor's first elements, and the statistics of all of them where there are more. */
export function summarize(tensor: Tensor): { preview: string; statistics?: Statistics } {
  // Through a copy, weights that are still in their file stay there.
  const copy = tensor.source ? Tensor.fromSource(tensor.dtype, tensor.dims, sourceOf(tensor.bytes())) : tensor;
  const values = copy.values();
  const shown = Array.from({ length: Math.min(tensor.size, PREVIEWED) }, (_, i) =>
    formatScalar(tensor.dtype === 'bool' ? Boolean(values[i]) : values[i]),
  ).join(', ');
  if (tensor.size <= PREVIEWED) return { preview: tensor.rank === 0 ? shown : `[${shown}]` };
  const preview = `[${shown}, …]`;
  if (tensor.dtype === 'string') return { preview };
  const numbers = typeof values[0] === 'bigint' ? Float64Array.from(values, Number) : copy.numbers();
  return { preview, statistics: statisticsOf(numbers) };
}
