// Tensors as callers pass them. A call with the shapes of the last allocates nothing, hence the counted loops.
import type { DType, TypedArray, TypedArrayConstructor } from '../base/dtype.ts';
import type { Port } from './manifest.ts';

export interface InputTensor {
  readonly type?: DType;
  readonly data: TypedArray | string[];
  readonly dims: readonly number[];
}

export interface NumericTensor {
  type: DType;
  data: TypedArray;
  dims: number[];
}

export interface StringTensor {
  type: 'string';
  data: string[];
  dims: number[];
}

export type Inputs = Readonly<Record<string, InputTensor>>;
export type Outputs = Record<string, NumericTensor>;

/** Copying works alike for every type of element, but TypeScript cannot tell that two tensors have the same. */
export const elementsOf = (tensor: InputTensor) => tensor.data as Float32Array;

export const arrayOf = (port: Pick<Port, 'array'>) =>
  (globalThis as unknown as Record<string, TypedArrayConstructor>)[port.array];

export const formatDims = (dims: readonly (number | string)[]): string => `[${dims.join(', ')}]`;

export function sizeOf(dims: readonly number[], from = 0, to = dims.length): number {
  let size = 1;
  for (let axis = from; axis < to; axis++) size *= dims[axis];
  return size;
}

/** Whether two shapes differ on no axis but `free`. */
export function sameDims(a: readonly number[] | undefined, b: readonly number[], free?: number): boolean {
  if (a?.length !== b.length) return false;
  for (let axis = 0; axis < b.length; axis++) if (a[axis] !== b[axis] && axis !== free) return false;
  return true;
}

export const zeros = (port: Port, dims: readonly number[]): NumericTensor => ({
  type: port.type,
  data: new (arrayOf(port))(sizeOf(dims)),
  dims: [...dims],
});

/** Copies all of one tensor into another. Strings lie in an array with no `set`. */
export function setElements(target: InputTensor, source: InputTensor, at = 0): void {
  const to = elementsOf(target);
  const from = elementsOf(source);
  if (to.set) to.set(from, at);
  else for (let i = 0; i < from.length; i++) to[at + i] = from[i];
}

/** The `slice` of Node's Buffer makes no copy. */
export const copyOfData = (data: InputTensor['data']) =>
  Array.isArray(data) ? [...data] : Uint8Array.prototype.slice.call(data);

/** A copy, in the memory of `spare` if that has the right shape. */
export function copyOf(port: Port, tensor: InputTensor, spare?: NumericTensor): NumericTensor {
  const copy = spare && sameDims(spare.dims, tensor.dims) ? spare : zeros(port, tensor.dims);
  setElements(copy, tensor);
  return copy;
}
