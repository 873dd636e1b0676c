// Integers that stand for real numbers. Importers, operators, kernels and exporters all have this one record of how.
import type { DType } from './dtype.ts';
import { aroundAxis } from './indexing.ts';
import type { Tensor } from './tensor.ts';

/**
 * real = (stored − zero) × scale. There is one pair in all, or one for each position along `axis`, or one for each block
 * of every line along it. Large weights have their pairs in tensors, where a single zero point may serve every scale.
 */
export interface Quantization<Numbers = readonly number[]> {
  readonly dtype: DType;
  readonly scales: Numbers;
  readonly zeros: Numbers;
  readonly axis: number;
  /** How many neighbours along `axis` are a block. */
  readonly block?: number;
}

/** Goes over the first `count` elements of a tensor, each with its scale, its zero point and their position. */
export function forEachPair(
  dims: readonly number[],
  { scales, zeros, axis, block }: Quantization<ArrayLike<number>>,
  count: number,
  visit: (at: number, scale: number, zero: number, pair: number) => void,
): void {
  const [, length = 1, inner] = aroundAxis(dims, axis);
  for (let line = 0, at = 0; at < count; line++)
    for (let position = 0; position < length; position++) {
      const first = block ? (line * Math.ceil(length / block) + Math.floor(position / block)) * inner : position;
      for (let i = 0; i < inner && at < count; i++) {
        const pair = block ? first + i : first;
        visit(at++, scales[pair % scales.length], zeros[pair % zeros.length], pair % scales.length);
      }
    }
}

/** `stored` is a tensor of shape `dims`, or its start. */
export function realNumbers(stored: Tensor, how: Quantization<ArrayLike<number>>, dims = stored.dims): Float32Array {
  const values = stored.values();
  const reals = new Float32Array(stored.size);
  forEachPair(dims, how, reals.length, (at, scale, zero) => {
    reals[at] = (Number(values[at]) - zero) * scale;
  });
  return reals;
}

/** The root mean square of the difference, over that of `exact`. Infinities and NaNs count only where they differ. */
export function relativeError(exact: ArrayLike<number>, rounded: ArrayLike<number>): number {
  let error = 0;
  let size = 0;
  for (let i = 0; i < exact.length; i++) {
    if (!Object.is(exact[i], rounded[i])) error += (exact[i] - rounded[i]) ** 2;
    if (Number.isFinite(exact[i])) size += exact[i] ** 2;
  }
  return error === 0 ? 0 : Math.sqrt(error / size);
}
