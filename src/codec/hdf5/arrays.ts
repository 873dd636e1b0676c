// Element types, shapes and storage: what turns a dataset or an attribute into a tensor.

import { product, range } from '../../base/arrays.ts';
import { type ByteSource, sliceSource, sourceOf } from '../../base/bytes.ts';
import { type DType, isDType } from '../../base/dtype.ts';
import { stridesOf } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { Tensor } from '../../base/tensor.ts';
import { unzlib } from '../deflate.ts';
import { Cursor, damaged, paddedTo8, textBeforeNull, unsupported } from './cursor.ts';
import { treeLeaves } from './indexes.ts';

export interface Datatype {
  readonly dtype: DType;
  /** Of one element, in bytes. */
  readonly size: number;
  /** Set for strings that lie in a heap. */
  readonly inHeap?: boolean;
}

const CLASS = { integer: 0, float: 1, string: 3, opaque: 5, enumeration: 8, variable: 9 };

export function readDatatype(message: Cursor): Datatype {
  const [kind, bits, size] = [message.uint(1) & 15, message.uint(3), message.uint(4)];
  if (size === 0) damaged('a type has no size');
  if (kind === CLASS.string) return { dtype: 'string', size };
  if (kind === CLASS.variable && (bits & 15) === 1) return { dtype: 'string', size, inHeap: true };
  // These are how h5py writes NumPy's bool and ml_dtypes' bfloat16.
  if (kind === CLASS.enumeration && size === 1) return { dtype: 'bool', size };
  if (kind === CLASS.opaque && size === 2) return { dtype: 'bfloat16', size };
  const dtype = `${kind === CLASS.float ? 'float' : bits & 8 ? 'int' : 'uint'}${8 * size}`;
  if (kind > CLASS.float || !isDType(dtype)) return unsupported(`elements of class ${kind} and ${size} bytes`);
  return bits & 1 ? unsupported('big-endian numbers') : { dtype, size };
}

export function readDataspace(message: Cursor): number[] {
  const [version, rank, , kind] = message.bytes(4);
  if (version > 1 && kind === 2) return [0];
  message.skip(version === 1 ? 4 : 0);
  const dims = range(rank).map(() => message.length());
  return [...dims, product(dims)].every(Number.isSafeInteger) ? dims : damaged(`an array has the shape [${dims}]`);
}

function heapString(reference: Cursor, file: Cursor): string {
  const [length, address, wanted] = [reference.uint(4), reference.address(), reference.uint(4)];
  if (length === 0) return '';
  const heap = file.at(address);
  const end = heap.position + heap.expect('GCOL').skip(4).length();
  while (heap.position < end) {
    const [index, size] = [heap.uint(2), heap.skip(6).length()];
    if (index === wanted) return textBeforeNull(heap.bytes(length));
    if (index === 0) break;
    heap.skip(paddedTo8(size));
  }
  return damaged('a string is missing from its heap');
}

export function toTensor({ dtype, size, inHeap }: Datatype, dims: number[], data: ByteSource, file: Cursor): Tensor {
  const source = sliceSource(data, 0, product(dims) * size);
  if (dtype !== 'string') return Tensor.fromSource(dtype, dims, source);
  const elements = new Cursor({ ...file.space, source }, 0);
  const next = () => (inHeap ? heapString(elements.split(size), file) : textBeforeNull(elements.bytes(size)));
  return Tensor.generate(dtype, dims, next);
}

type Filter = (bytes: Uint8Array, elementSize: number) => Uint8Array;

const FILTERS: Readonly<Record<number, Filter>> = {
  1: (bytes) => unzlib(bytes, 'a chunk of the HDF5 file'),
  2: (bytes, size) => bytes.map((_, i) => bytes[(i % size) * Math.floor(bytes.length / size) + Math.floor(i / size)]),
  // A checksum follows the data.
  3: (bytes) => bytes.subarray(0, -4),
};

export function readFilters(message: Cursor): Filter[] {
  const [version, count] = message.bytes(2);
  message.skip(version === 1 ? 6 : 0);
  return range(count).map(() => {
    const id = message.uint(2);
    const [nameSize, values] = [version === 1 ? message.uint(2) : 0, message.skip(2).uint(2)];
    message.skip(nameSize + (version === 1 ? paddedTo8(4 * values) : 4 * values));
    return FILTERS[id] ?? unsupported(`data packed by filter ${id}`);
  });
}

function joinChunks(layout: Cursor, dims: number[], size: number, filters: readonly Filter[]): Uint8Array {
  const tree = layout.at(layout.skip(1).address());
  const tile = dims.map(() => layout.uint(4));
  const leaves = treeLeaves(tree, 16 + 8 * dims.length);
  checkExpansion(layout.space.source.size, leaves.length * product(tile) * size, 'the HDF5 file');
  const chunks = leaves.map(({ key, child }) => {
    const [stored, skipped, corner] = [child.bytes(key.uint(4)), key.uint(4), dims.map(() => key.uint(8))];
    const bytes = filters.reduceRight((data, undo, i) => ((skipped >> i) & 1 ? data : undo(data, size)), stored);
    const fits = bytes.length === product(tile) * size && corner.every((start, axis) => start < dims[axis]);
    return fits ? { corner, bytes } : damaged('a chunk does not fit its dataset');
  });
  if (chunks.length !== product(dims.map((extent, axis) => Math.ceil(extent / tile[axis]))))
    unsupported('a dataset that is written only in part');
  const [whole, strides, tileStrides] = [new Uint8Array(product(dims) * size), stridesOf(dims), stridesOf(tile)];
  const last = dims.length - 1;
  for (const { corner, bytes } of chunks) {
    const run = Math.min(tile[last], dims[last] - corner[last]) * size;
    for (let from = 0; from * size < bytes.length; from += tile[last]) {
      const at = corner.map((start, axis) => start + (Math.floor(from / tileStrides[axis]) % tile[axis]));
      if (at.some((index, axis) => index >= dims[axis])) continue;
      const to = at.reduce((offset, index, axis) => offset + index * strides[axis], 0);
      whole.set(bytes.subarray(from * size, from * size + run), to * size);
    }
  }
  return whole;
}

/** Where a dataset's elements lie. Those in one piece, as Keras writes them, are not read. */
export function readLayout(layout: Cursor, dims: number[], size: number, filters: readonly Filter[]): ByteSource {
  const [version, storage] = layout.bytes(2);
  if (product(dims) === 0) return sourceOf(new Uint8Array());
  if (version < 3) return unsupported(`a data layout of version ${version}`);
  if (storage === 0) return sourceOf(layout.bytes(layout.uint(2)));
  if (storage === 1) {
    const start = layout.address() ?? unsupported('a dataset that was never written');
    return sliceSource(layout.space.source, start, layout.length());
  }
  if (storage === 2 && version === 3 && dims.length > 0) return sourceOf(joinChunks(layout, dims, size, filters));
  return unsupported(`storage of class ${storage} and version ${version}`);
}
