// The checks of what a caller passes in, for compiled models, streams, the interpreter and unspool/ort alike.
import type { TypedArray } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import type { Port, PortInfo } from './manifest.ts';
import { elementsOf, formatDims, type InputTensor, type NumericTensor, sameDims, sizeOf } from './tensors.ts';

/** TensorFlow's `x:0` may be fed as `x`, and the other way round. */
export const aliasOf = (name: string): string => (name.endsWith(':0') ? name.slice(0, -2) : `${name}:0`);

/** By name, since a tensor may come from another realm, such as a test runner's sandbox. */
const isStoredFor = ({ array }: Port, data: unknown): boolean =>
  ((data as TypedArray | undefined)?.[Symbol.toStringTag] ?? (Array.isArray(data) && 'Array')) === array;

export const isTensorFor = (port: Port, tensor: NumericTensor | undefined): tensor is NumericTensor =>
  Array.isArray(tensor?.dims) && (tensor.type ?? port.type) === port.type && isStoredFor(port, tensor.data);

export function refuseInput({ name }: PortInfo, reason: string): never {
  fail('invalid-input', `the input '${name}' ${reason}`);
}

export function checkType(port: Port, given: string | undefined): void {
  if ((given ?? port.type) !== port.type) refuseInput(port, `must be ${port.type}, and is ${given}`);
}

/** Checks all of a feed but its shape. */
export function checkTensor(port: Port, fed: InputTensor | undefined): InputTensor {
  const { type, array } = port;
  if (!fed?.data || !Array.isArray(fed.dims))
    refuseInput(port, `(${type}${formatDims(port.dims)}) is missing, or is not a tensor with data and dims`);
  const { data, dims } = fed;
  checkType(port, fed.type);
  if (!isStoredFor(port, data))
    refuseInput(port, `must be ${type} in a ${array}, and is in a ${data.constructor.name}`);
  if (data.length !== sizeOf(dims)) refuseInput(port, `has ${data.length} elements for shape ${formatDims(dims)}`);
  return fed;
}

/** Holds some dims to the port's rank and its fixed sizes. */
export function checkShape(port: PortInfo, dims: readonly number[], wanted = port.dims): void {
  let fits = dims.length === wanted.length;
  for (let axis = 0; fits && axis < dims.length; axis++) {
    const size = dims[axis];
    fits = typeof wanted[axis] === 'number' ? size === wanted[axis] : size === (size | 0) && size >= 0;
  }
  if (!fits) refuseInput(port, `must have shape ${formatDims(wanted)}, and has ${formatDims(dims)}`);
}

/** The same, where axes with one symbol must have one size. `sizes` gathers those, from one input to the next. */
export function bindShape<Key>(
  port: PortInfo,
  dims: readonly number[],
  symbols: readonly Key[],
  sizes: Map<Key, number>,
): void {
  const wanted = port.dims.map((extent, axis) => {
    if (typeof extent === 'number') return extent;
    const known = sizes.get(symbols[axis]);
    sizes.set(symbols[axis], known ?? dims[axis]);
    return known ?? extent;
  });
  checkShape(port, dims, wanted);
}

/** Copies a result into the tensor that the caller gave for it. */
export function fillOutput(port: Port, target: NumericTensor | undefined, data: TypedArray, dims: number[]): void {
  if (!target || !isStoredFor(port, target.data) || target.data.length !== data.length)
    fail('invalid-input', `the tensor for the output '${port.name}' must be ${port.type}${formatDims(dims)}`);
  elementsOf(target).set(data as Float32Array);
  if (!sameDims(target.dims, dims)) target.dims = [...dims];
}
