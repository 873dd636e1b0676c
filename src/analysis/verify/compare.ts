// How far one tensor is from another.
import { sameItems } from '../../base/arrays.ts';
import { DTYPES, type DType, isFloat } from '../../base/dtype.ts';
import type { Scalar, Tensor } from '../../base/tensor.ts';

/** Floats agree where |actual - expected| <= atol + rtol * |expected|. */
export interface Tolerance {
  /** By default 1e-4, and more for 16-bit floats. */
  readonly rtol?: number;
  /** By default `rtol` times the output's median magnitude, and at least 1e-6. Integers are exact unless it is given. */
  readonly atol?: number;
}

export interface Gap {
  /** How many elements are outside the tolerance. All are, where the shapes differ. */
  readonly mismatches: number;
  /** The largest and the root mean square of the errors. Infinite for other shapes, and a NaN on one side. */
  readonly maxError: number;
  readonly rmsError: number;
  /** The element that is furthest outside the tolerance. */
  readonly worst?: { readonly position: number; readonly expected: Scalar; readonly actual: Scalar };
}

const FRACTION_BITS: Partial<Record<DType, number>> = { float64: 52, float32: 23, float16: 10, bfloat16: 7 };

/** The relative distance between neighbouring floats. */
export const spacingOf = (dtype: DType): number => 2 ** -(FRACTION_BITS[dtype] ?? DTYPES[dtype].bits / 2 - 1);

const DEFAULT_RTOL = 1e-4;
const LEAST_ATOL = 1e-6;
const MAGNITUDES_SAMPLED = 1024;

/** The median of the magnitudes that are not zero, which neither a ReLU's zeros nor a mask's -1e9 upsets. */
export function typicalMagnitude(numbers: ArrayLike<number>): number {
  const magnitudes: number[] = [];
  const step = Math.max(numbers.length / MAGNITUDES_SAMPLED, 1);
  for (let at = 0; at < numbers.length; at += step) {
    const magnitude = Math.abs(numbers[Math.floor(at)]);
    if (magnitude > 0 && magnitude < Infinity) magnitudes.push(magnitude);
  }
  return Float64Array.from(magnitudes).sort()[Math.floor((magnitudes.length - 1) / 2)] ?? 0;
}

function distance(a: Scalar, b: Scalar): number {
  if (a === b || Object.is(a, b)) return 0;
  if (typeof a === 'string' || typeof b === 'string') return 1;
  const error = Math.abs(typeof a === 'bigint' && typeof b === 'bigint' ? Number(a - b) : Number(a) - Number(b));
  return Number.isNaN(error) ? Infinity : error;
}

function allowanceFor(expected: Tensor, tolerance: Tolerance): (value: Scalar) => number {
  if (!isFloat(expected.dtype)) return () => tolerance.atol ?? 0;
  const { rtol = Math.max(DEFAULT_RTOL, 2 * spacingOf(expected.dtype)) } = tolerance;
  const { atol = Math.max(rtol * typicalMagnitude(expected.numbers()), LEAST_ATOL) } = tolerance;
  return (value) => (Number.isFinite(value) ? atol + rtol * Math.abs(value as number) : 0);
}

/** The position of the greatest entry on the last axis, for each row of scores. Integers are labels as they are. */
function labelsOf(tensor: Tensor): ArrayLike<Scalar> | undefined {
  if (!isFloat(tensor.dtype)) return tensor.values();
  const classes = tensor.dims.at(-1) ?? 1;
  if (classes < 2) return undefined;
  const scores = tensor.numbers();
  return Array.from({ length: tensor.size / classes }, (_, row) => {
    let best = 0;
    for (let i = 1; i < classes; i++) if (scores[row * classes + i] > scores[row * classes + best]) best = i;
    return best;
  });
}

export interface LabelCount {
  readonly changed: number;
  readonly total: number;
}

export function countLabels(expected: Tensor, actual: Tensor): LabelCount | undefined {
  const [wanted, got] = [expected, actual].map(labelsOf);
  if (!wanted || !got || !sameItems(expected.dims, actual.dims)) return undefined;
  let changed = 0;
  for (let i = 0; i < wanted.length; i++) if (wanted[i] !== got[i]) changed++;
  return { changed, total: wanted.length };
}

export function gapBetween(expected: Tensor, actual: Tensor, tolerance: Tolerance): Gap {
  if (!sameItems(expected.dims, actual.dims))
    return { mismatches: Math.max(expected.size, 1), maxError: Infinity, rmsError: Infinity };
  const wanted = expected.values();
  const got = actual.values();
  const allowed = allowanceFor(expected, tolerance);
  let mismatches = 0;
  let maxError = 0;
  let squares = 0;
  let excess = 0;
  let position = 0;
  for (let i = 0; i < wanted.length; i++) {
    const error = distance(wanted[i], got[i]);
    const beyond = error - allowed(wanted[i]);
    maxError = Math.max(maxError, error);
    squares += error * error;
    if (beyond > 0) mismatches++;
    if (beyond > excess) [excess, position] = [beyond, i];
  }
  const worst = mismatches > 0 ? { position, expected: wanted[position], actual: got[position] } : undefined;
  return { mismatches, maxError, rmsError: Math.sqrt(squares / Math.max(wanted.length, 1)), worst };
}
