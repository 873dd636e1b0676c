// A dataset that is stored in chunks, each of which went through the same filters.
//
//     ┌───────┬───────┬───┬┄┄┄┐
//     │ 0, 0  │ 0, 4  │ 0, 8  ┆    An index lists each chunk under its corner.
//     ├───────┼───────┼───┼┄┄┄┤    All have one shape, so the last along an axis may overhang the dataset.
//     │ 2, 0  │ 2, 4  │ 2, 8  ┆
//     └───────┴───────┴───┴┄┄┄┘
import { product, range } from '../../base/arrays.ts';
import { dataViewOf } from '../../base/bytes.ts';
import { offsetOf, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { checkSum } from '../checksums.ts';
import { unzlib } from '../deflate.ts';
import { fletcher32 } from './checksums.ts';
import { type Dataspace, readNewIndex, readOldIndex, type StoredChunk } from './chunk-indexes.ts';
import { CHECKSUM_BYTES, type Cursor, damaged, paddedTo8, unsupported } from './cursor.ts';

/** Undoes a filter. */
export type Filter = (bytes: Uint8Array, elementSize: number) => Uint8Array;

const CHUNK = 'a chunk of the HDF5 file';

/** Shuffling puts the first bytes of all elements first, and so on. Bytes that make no whole element stay last. */
function unshuffle(bytes: Uint8Array, size: number): Uint8Array {
  const count = Math.floor(bytes.length / size);
  const elements = new Uint8Array(bytes);
  for (let from = 0; from < count * size; from += count) {
    for (let i = 0, to = from / count; i < count; i++, to += size) elements[to] = bytes[from + i];
  }
  return elements;
}

const swapBytePairs = (word: number): number => (((word & 0x00ff00ff) << 8) | ((word >>> 8) & 0x00ff00ff)) >>> 0;

function withoutChecksum(bytes: Uint8Array): Uint8Array {
  if (bytes.length < CHECKSUM_BYTES) damaged('a chunk lacks its checksum');
  const data = bytes.subarray(0, -CHECKSUM_BYTES);
  const stored = dataViewOf(bytes).getUint32(data.length, true);
  const actual = fletcher32(data);
  // Before 1.6.3, HDF5 summed little-endian words.
  if (stored !== swapBytePairs(actual)) checkSum(stored, actual, CHUNK);
  return data;
}

const FILTERS: Readonly<Record<number, Filter>> = {
  1: (bytes) => unzlib(bytes, CHUNK),
  2: unshuffle,
  3: withoutChecksum,
};

/** IV.A.2.l */
export function readFilters(message: Cursor): Filter[] {
  const { version, count } = message.fields({ version: 1, count: 1 });
  const isOld = version === 1;
  if (isOld) message.fields({ reserved: 6 });
  return range(count).map(() => {
    const { id, nameSize, values } = message.fields({ id: 2, nameSize: isOld ? 2 : 0, flags: 2, values: 2 });
    message.skip(nameSize + (isOld ? paddedTo8(4 * values) : 4 * values));
    return FILTERS[id] ?? unsupported(`data packed by filter ${id}`);
  });
}

interface Grid {
  readonly dims: readonly number[];
  readonly chunkDims: readonly number[];
  /** Of one element, in bytes. */
  readonly size: number;
}

interface Chunk {
  readonly corner: readonly number[];
  readonly bytes: Uint8Array;
}

function readChunk(
  { corner, data, storedSize, skipped }: StoredChunk,
  { dims, chunkDims, size }: Grid,
  filters: readonly Filter[],
): Chunk {
  const undo = (packed: Uint8Array, filter: Filter, i: number) => ((skipped >> i) & 1 ? packed : filter(packed, size));
  const bytes = filters.reduceRight(undo, data.bytes(storedSize));
  const isOnGrid = corner.every((start, axis) => start < dims[axis] && start % chunkDims[axis] === 0);
  return isOnGrid && bytes.length === product(chunkDims) * size
    ? { corner, bytes }
    : damaged('a chunk does not fit its dataset');
}

/** Copies the part of a chunk that lies within the dataset, a row at a time. */
function place({ corner, bytes }: Chunk, { dims, chunkDims, size }: Grid, whole: Uint8Array): void {
  const extents = dims.map((extent, axis) => Math.min(chunkDims[axis], extent - corner[axis]));
  const rows = extents.slice(0, -1);
  const rowBytes = extents[rows.length] * size;
  const strides = stridesOf(dims);
  const from = stridedOffsets(rows, stridesOf(chunkDims).slice(0, -1));
  const to = stridedOffsets(rows, strides.slice(0, -1), offsetOf(corner, strides));
  for (const [row, start] of from.entries())
    whole.set(bytes.subarray(start * size, start * size + rowBytes), to[row] * size);
}

/** `layout` is a data layout message, after its class. */
export function joinChunks(
  layout: Cursor,
  version: number,
  space: Dataspace,
  size: number,
  filters: readonly Filter[],
): Uint8Array {
  const { dims } = space;
  const { chunkDims, chunks: stored } = version === 3 ? readOldIndex(layout, dims) : readNewIndex(layout, space, size);
  const grid = { dims, chunkDims, size };
  checkExpansion(layout.space.source.size, stored.length * product(grid.chunkDims) * size, 'the HDF5 file');
  const chunks = stored.map((chunk) => readChunk(chunk, grid, filters));
  if (new Set(chunks.map(({ corner }) => String(corner))).size < chunks.length) damaged('two chunks lie in one place');
  if (chunks.length !== product(dims.map((extent, axis) => Math.ceil(extent / grid.chunkDims[axis]))))
    unsupported('a dataset that is written only in part');
  const whole = new Uint8Array(product(dims) * size);
  for (const chunk of chunks) place(chunk, grid, whole);
  return whole;
}
