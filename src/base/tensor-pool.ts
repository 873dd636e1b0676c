import { getOrInsert } from './arrays.ts';
import type { Tensor } from './tensor.ts';

const SAMPLE_LENGTH = 16;

const fingerprints = new WeakMap<Tensor, string>();

/** Tells nearly all unequal tensors apart without reading them whole. */
export const fingerprintOf = (tensor: Tensor): string =>
  getOrInsert(fingerprints, tensor, () => {
    const last = tensor.size - SAMPLE_LENGTH;
    const samples = last <= 0 ? [tensor] : [0, last >> 1, last].map((start) => tensor.excerpt(start, SAMPLE_LENGTH));
    return `${tensor.dtype}[${tensor.dims}]${samples.map((sample) => sample.data.join())}`;
  });

/** Makes equal tensors one. */
export class TensorPool {
  readonly #alike = new Map<string, Tensor[]>();
  readonly #firsts = new Map<Tensor, Tensor>();

  /** The first tensor that it was given and that equals this one. A large one is not made just to be compared. */
  first(tensor: Tensor): Tensor {
    if (tensor.isDearToSample) return tensor;
    return getOrInsert(this.#firsts, tensor, () => {
      const alike = getOrInsert(this.#alike, fingerprintOf(tensor), () => []);
      return alike.find((other) => other.equals(tensor)) ?? alike[alike.push(tensor) - 1];
    });
  }
}
