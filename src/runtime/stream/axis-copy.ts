// Copying along one axis of a tensor.
import { elementsOf, type InputTensor, setElements, sizeOf } from '../tensors.ts';

/**
 * Copies `count` positions of `axis`, as `shape` has it, from `start` on, to `at` on. Either tensor may be
 * of any length on that axis. Where they are one, `at` must not be past `start`.
 */
export function copyAlong(
  shape: readonly number[],
  axis: number,
  source: InputTensor,
  start: number,
  target: InputTensor,
  at: number,
  count: number,
): void {
  const rows = sizeOf(shape, 0, axis);
  const width = sizeOf(shape, axis + 1);
  const from = elementsOf(source);
  const to = elementsOf(target);
  // The usual push is one row that is taken whole. Any other part would need a view, which is an allocation.
  if (rows === 1 && count * width === from.length) return setElements(target, source, at * width);
  for (let row = 0; row < rows; row++) {
    const read = row * (from.length / rows) + start * width;
    const write = row * (to.length / rows) + at * width;
    for (let i = 0; i < count * width; i++) to[write + i] = from[read + i];
  }
}

/** Drops the first `count` positions of a tensor of floats, and appends zeros. */
export function shiftAlong(tensor: InputTensor, axis: number, count: number): void {
  const data = elementsOf(tensor);
  const length = sizeOf(tensor.dims, axis);
  const dropped = count * sizeOf(tensor.dims, axis + 1);
  for (let row = 0; row < data.length; row += length) {
    data.copyWithin(row, row + dropped, row + length);
    data.fill(0, row + length - dropped, row + length);
  }
}

export const withLength = <T>(dims: readonly T[], axis: number | undefined, length: T): T[] =>
  dims.map((size, i) => (i === axis ? length : size));
