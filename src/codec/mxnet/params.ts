// The named arrays in a `.params` file, in each of its four layouts, or as the `.npz` that MXNet 2 writes.
import { isDefined, product, range } from '../../base/arrays.ts';
import { type ByteSource, checkRange, dataViewOf, decodeText, readAll, sliceSource } from '../../base/bytes.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { decodeNpz } from '../npy.ts';
import { isParams } from './signature.ts';

/** By mshadow's type flag. */
export const ELEMENT_TYPES: readonly DType[] = [
  'float32',
  'float64',
  'float16',
  'uint8',
  'int32',
  'int8',
  'int64',
  'bool',
  'int16',
  'uint16',
  'uint32',
  'uint64',
  'bfloat16',
];

/** What an array starts with. The oldest layout has no mark, and starts with its rank. */
const V1 = 0xf993fac8;
const V2 = 0xf993fac9;
const V3 = 0xf993faca;
/** A storage type is also the number of its index arrays. */
const DENSE = 0;
const ROW_SPARSE = 1;
const CSR = 2;
const MAX_RANK = 32;
const MAX_SPARSE_ELEMENTS = 2 ** 28;

const damaged = (what: string): never => fail('invalid-model', `the parameter file is damaged: ${what}`);

class Cursor {
  readonly #source: ByteSource;
  #offset = 0;

  constructor(source: ByteSource) {
    this.#source = source;
  }

  take(length: number): ByteSource {
    this.#offset += length;
    return sliceSource(this.#source, this.#offset - length, length);
  }

  uint32(): number {
    return dataViewOf(readAll(this.take(4))).getUint32(0, true);
  }

  int64(): number {
    return Number(dataViewOf(readAll(this.take(8))).getBigInt64(0, true));
  }

  /** A counted list. No item is shorter than four bytes, which bounds the count. */
  list<T>(read: () => T): T[] {
    const count = this.int64();
    checkRange(this.#source.size, this.#offset, 4 * count);
    return range(count).map(read);
  }

  /** Absent where the rank is -1, for "unknown". */
  shape(rank = this.uint32() | 0, size = () => this.int64()): number[] | undefined {
    if (rank < -1 || rank > MAX_RANK) damaged(`an array has rank ${rank}`);
    return rank < 0 ? undefined : range(rank).map(size);
  }

  dtype(): DType {
    const flag = this.uint32();
    return ELEMENT_TYPES[flag] ?? damaged(`an array has the element type ${flag}`);
  }

  tensor(dtype: DType, dims: readonly number[] | undefined): Tensor {
    if (!dims?.every(isSize)) return damaged(`an array has the shape [${dims}]`);
    return Tensor.fromSource(dtype, dims, this.take(product(dims) * bytesPerElement(dtype)));
  }
}

const isSize = (size: number): boolean => Number.isSafeInteger(size) && size >= 0;

/** Row-sparse arrays have one index array, of rows. CSR has two: where each row starts, and the columns. */
function densify(dims: readonly number[], values: Tensor, indices: readonly Tensor[]): Tensor {
  if (dims.length === 0 || !dims.every(isSize)) damaged(`a sparse array has the shape [${dims}]`);
  if (product(dims) > MAX_SPARSE_ELEMENTS)
    fail('limit', `a sparse array of shape [${dims}] is too large to make dense`);
  const rows = dims[0];
  const width = product(dims.slice(1));
  const [first, columns] = indices.map((index) => index.numbers());
  const load = () => {
    const offsets = new Int32Array(product(dims)).fill(-1);
    const place = (row: number, column: number, offset: number) => {
      if (!(row >= 0 && row < rows && column >= 0 && column < width && offset >= 0 && offset < values.size))
        damaged('the indices of a sparse array lie outside it');
      offsets[row * width + column] = offset;
    };
    for (const [i, entry] of first.entries()) {
      if (columns) for (let at = entry; at < first[i + 1]; at++) place(i, columns[at], at);
      else for (let column = 0; column < width; column++) place(entry, column, i * width + column);
    }
    return values.take(dims, offsets).data;
  };
  return new Tensor(values.dtype, dims, load);
}

/** Absent for an array that was saved before it had a shape. */
function readArray(cursor: Cursor): Tensor | undefined {
  const mark = cursor.uint32();
  const storage = mark === V2 || mark === V3 ? cursor.uint32() : DENSE;
  if (![DENSE, ROW_SPARSE, CSR].includes(storage)) damaged(`an array has the storage type ${storage}`);
  const stored = storage === DENSE ? undefined : cursor.shape();
  const dims = [V1, V2, V3].includes(mark) ? cursor.shape() : cursor.shape(mark, () => cursor.uint32());
  if (!dims || (dims.length === 0 && mark !== V3)) return undefined;
  cursor.take(8); // The device that it was on.
  const dtype = cursor.dtype();
  if (storage === DENSE) return cursor.tensor(dtype, dims);
  const indexTypes = range(storage).map(() => [cursor.dtype(), cursor.shape()] as const);
  const values = cursor.tensor(dtype, stored);
  return densify(
    dims,
    values,
    indexTypes.map((type) => cursor.tensor(...type)),
  );
}

function readList(file: ByteSource): (readonly [string, Tensor])[] {
  const cursor = new Cursor(file);
  cursor.take(16);
  const arrays = cursor.list(() => readArray(cursor));
  const names = cursor.list(() => decodeText(readAll(cursor.take(cursor.int64()))));
  if (names.length !== arrays.length) damaged(`it has ${arrays.length} arrays and ${names.length} names`);
  return arrays.map((array, i) => array && ([names[i], array] as const)).filter(isDefined);
}

/** By the name of the variable. Dense arrays stay in the file until they are needed. */
export function decodeParams(file: ByteSource): Map<string, Tensor> {
  const head = file.read(0, Math.min(file.size, 8));
  const isNpz = decodeText(head).startsWith('PK');
  if (!isNpz && !isParams(head)) fail('invalid-model', 'this is not an MXNet parameter file');
  const entries = isNpz ? [...decodeNpz(readAll(file))] : readList(file);
  return new Map(entries.map(([name, tensor]) => [name.replace(/^(arg|aux):/, ''), tensor]));
}
