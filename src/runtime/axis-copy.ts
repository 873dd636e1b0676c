// Tensors, seen along one axis. `createStrips` is written into model.mjs as its own source text, so it must use
// nothing from outside itself. Only `make` and `start` allocate.

import type { TypedArrayConstructor } from '../base/dtype.ts';
import type { StateLayout, StreamPort } from './manifest.ts';
import type { InputTensor, NumericTensor } from './runner.ts';

export type Strips = ReturnType<typeof createStrips>;

export function createStrips() {
  const sizeOf = (dims: readonly number[], from = 0, to = dims.length): number => {
    let size = 1;
    for (let axis = from; axis < to; axis++) size *= dims[axis];
    return size;
  };
  const elementsOf = ({ data }: InputTensor) => data as Float32Array;
  function make({ type, array }: StreamPort, dims: readonly number[]): NumericTensor {
    const Storage = (globalThis as unknown as Record<string, TypedArrayConstructor>)[array];
    return { type, data: new Storage(sizeOf(dims)), dims: [...dims] };
  }
  return {
    sizeOf,
    make,
    /** A state as it is before the first call. */
    start(state: StateLayout, dims: readonly number[]): NumericTensor {
      const { initial } = state;
      const tensor = make(state, dims);
      const bytes = new Uint8Array(tensor.data.buffer);
      if (initial.length > 0) for (let i = 0; i < bytes.length; i++) bytes[i] = initial[i % initial.length];
      return tensor;
    },
    holds: (tensor: InputTensor | undefined, { type, array }: StreamPort): tensor is InputTensor =>
      Array.isArray(tensor?.dims) &&
      (tensor.type ?? type) === type &&
      elementsOf(tensor)?.[Symbol.toStringTag] === array,
    /** Whether two shapes differ on no axis but `free`. */
    alike(a: readonly number[], b: readonly number[], free = -1): boolean {
      let same = a.length === b.length;
      for (let axis = 0; same && axis < a.length; axis++) same = axis === free || a[axis] === b[axis];
      return same;
    },
    /**
     * Copies or adds `count` positions of `axis`, as `shape` has it, from `start` on, to `at` on. Either tensor may
     * be of any length on that axis. Where they are one, `at` must not be past `start`.
     */
    move(
      shape: readonly number[],
      axis: number,
      source: InputTensor,
      start: number,
      target: InputTensor,
      at: number,
      count: number,
      adds = false,
    ): void {
      const rows = sizeOf(shape, 0, axis);
      const width = sizeOf(shape, axis + 1);
      const from = elementsOf(source);
      const to = elementsOf(target);
      for (let row = 0; row < rows; row++) {
        const read = row * (from.length / rows) + start * width;
        const write = row * (to.length / rows) + at * width;
        if (adds) for (let i = 0; i < count * width; i++) to[write + i] += from[read + i];
        else for (let i = 0; i < count * width; i++) to[write + i] = from[read + i];
      }
    },
    /** Drops the first `count` positions of a tensor of floats, and appends zeros. */
    shift(tensor: InputTensor, axis: number, count: number): void {
      const data = elementsOf(tensor);
      const length = sizeOf(tensor.dims, axis);
      const dropped = count * sizeOf(tensor.dims, axis + 1);
      for (let row = 0; row < data.length; row += length) {
        data.copyWithin(row, row + dropped, row + length);
        data.fill(0, row + length - dropped, row + length);
      }
    },
  };
}
