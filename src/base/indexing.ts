// Row-major index arithmetic on concrete dimensions.
import { product, repeat } from './arrays.ts';
import { fail } from './errors.ts';

export function stridesOf(dims: readonly number[]): number[] {
  const strides = repeat(1, dims.length);
  for (let axis = dims.length - 2; axis >= 0; axis--) strides[axis] = strides[axis + 1] * dims[axis + 1];
  return strides;
}

export const offsetOf = (index: readonly number[], strides: readonly number[]): number =>
  index.reduce((offset, i, axis) => offset + i * strides[axis], 0);

/** Visits every index in order. The array is reused between calls. */
export function forEachIndex(
  dims: readonly number[],
  visit: (index: readonly number[], position: number) => void,
): void {
  const index = repeat(0, dims.length);
  for (let position = 0, size = product(dims); position < size; position++) {
    visit(index, position);
    for (let axis = dims.length - 1; axis >= 0 && ++index[axis] === dims[axis]; axis--) index[axis] = 0;
  }
}

/** `start + index · strides` for every index of `dims`, in order. */
export function stridedOffsets(dims: readonly number[], strides: readonly number[], start = 0): Int32Array {
  const offsets = new Int32Array(product(dims));
  offsets[0] = start;
  let filled = 1;
  for (let axis = dims.length - 1; axis >= 0 && offsets.length > 0; axis--) {
    const end = filled * dims[axis];
    for (let i = filled; i < end; i++) offsets[i] = offsets[i - filled] + strides[axis];
    filled = end;
  }
  return offsets;
}

/** For each element of `target`, the offset of the element of `dims` that broadcasts to it. */
export function broadcastOffsets(dims: readonly number[], target: readonly number[]): Int32Array {
  const strides = stridesOf(dims).map((stride, axis) => (dims[axis] === 1 ? 0 : stride));
  return stridedOffsets(target, [...repeat(0, target.length - dims.length), ...strides]);
}

/** The element counts before, along and after an axis. */
export const aroundAxis = (dims: readonly number[], axis: number): [outer: number, length: number, inner: number] => [
  product(dims.slice(0, axis)),
  dims[axis],
  product(dims.slice(axis + 1)),
];

export function normalizeAxis(axis: number, rank: number): number {
  if (axis < -rank || axis >= rank) fail('ill-typed', `axis ${axis} is out of range for rank ${rank}`);
  return axis < 0 ? axis + rank : axis;
}

export function normalizeAxes(axes: readonly number[], rank: number): number[] {
  const normal = axes.map((axis) => normalizeAxis(axis, rank));
  if (new Set(normal).size < normal.length) fail('ill-typed', `the axes [${axes}] name one axis twice`);
  return normal;
}

/** An index taken from data, which counts from the end where negative. */
export function normalizeIndex(index: number, length: number): number {
  if (!(index >= -length && index < length)) fail('runtime', `index ${index} is out of range for length ${length}`);
  return index < 0 ? index + length : index;
}
