// Where the chunks of a dataset lie. The oldest layouts list them in a B-tree, and the newest in an array.
import { product, range } from '../../base/arrays.ts';
import { stridesOf } from '../../base/indexing.ts';
import { CHECKSUM_BYTES, type Cursor, damaged, unsupported } from './cursor.ts';
import { treeLeaves } from './trees.ts';

interface Stored {
  readonly data: Cursor;
  readonly storedSize: number;
  /** A bit for each filter that the chunk did not go through. */
  readonly skipped: number;
}

export interface StoredChunk extends Stored {
  readonly corner: readonly number[];
}

interface ChunkIndex {
  readonly chunkDims: readonly number[];
  readonly chunks: readonly StoredChunk[];
}

/** III.A.1: a key has a chunk's stored size, the filters that it skipped, and its corner with one more axis. */
export function readOldIndex(layout: Cursor, dims: readonly number[]): ChunkIndex {
  const { tree } = layout.fields({ rank: 1, tree: 'address' });
  const chunkDims = dims.map(() => layout.uint(4));
  const chunks = treeLeaves(layout.at(tree), 4 + 4 + 8 * (dims.length + 1)).map(({ key, child }) => ({
    ...key.fields({ storedSize: 4, skipped: 4 }),
    corner: dims.map(() => key.uint(8)),
    data: child,
  }));
  return { chunkDims, chunks };
}

/** VII.C: the chunks that have been written, in row-major order. A long array lies in pages, each with its checksum. */
function fixedArray(header: Cursor, chunkBytes: number): Stored[] {
  const { addressSize, source } = header.space;
  const start = header.position;
  const { isFiltered, entrySize, pageBits, count, block } = header
    .expect('FAHD')
    .fields({ version: 1, isFiltered: 1, entrySize: 1, pageBits: 1, count: 'length', block: 'address' });
  header.verify(start);
  const sizeBytes = isFiltered ? entrySize - addressSize - 4 : 0;
  if (entrySize < addressSize || sizeBytes < 0 || count * entrySize > source.size) damaged('an index is malformed');
  const cursor = header.at(block ?? unsupported('a dataset that was never written'));
  const entries = (length: number, from: number) => {
    const fields = range(length).map(() =>
      cursor.fields({ at: 'address', size: sizeBytes, skipped: isFiltered ? 4 : 0 }),
    );
    cursor.verify(from);
    cursor.skip(CHECKSUM_BYTES);
    return fields.flatMap(({ at, size, skipped }) =>
      at === undefined ? [] : { data: cursor.at(at), storedSize: isFiltered ? size : chunkBytes, skipped },
    );
  };
  const blockStart = cursor.position;
  cursor.expect('FADB').fields({ version: 1, isFiltered: 1, header: 'address' });
  const perPage = 2 ** pageBits;
  if (count <= perPage) return entries(count, blockStart);
  const pages = Math.ceil(count / perPage);
  const written = cursor.bytes(Math.ceil(pages / 8));
  entries(0, blockStart);
  return range(pages).flatMap((page) => {
    const length = Math.min(perPage, count - page * perPage);
    if (written[page >> 3] & (0x80 >> (page & 7))) return entries(length, cursor.position);
    cursor.skip(length * entrySize + CHECKSUM_BYTES);
    return [];
  });
}

const INDEX = { single: 1, fixedArray: 3 };
const SINGLE_IS_FILTERED = 2;

/** IV.A.2.i, from version 4 on. The indexes that are left out serve datasets that can grow without end. */
export function readNewIndex(layout: Cursor, dims: readonly number[], size: number): ChunkIndex {
  const { flags, width } = layout.fields({ flags: 1, rank: 1, width: 1 });
  const chunkDims = dims.map(() => layout.uint(width));
  const chunkBytes = product(chunkDims) * size;
  const type = layout.skip(width).uint(1);
  if (flags & ~SINGLE_IS_FILTERED) unsupported('chunks at the edges that go unfiltered');
  if (type === INDEX.single) {
    const stored = flags ? layout.fields({ storedSize: 'length', skipped: 4 }) : { storedSize: chunkBytes, skipped: 0 };
    return { chunkDims, chunks: [{ ...stored, data: layout.at(layout.address()), corner: dims.map(() => 0) }] };
  }
  if (type !== INDEX.fixedArray) unsupported(`an index of chunks of type ${type}`);
  const counts = dims.map((extent, axis) => Math.ceil(extent / chunkDims[axis]));
  const strides = stridesOf(counts);
  const stored = fixedArray(layout.at(layout.skip(1).address()), chunkBytes);
  const cornerOf = (i: number) =>
    strides.map((stride, axis) => (Math.floor(i / stride) % counts[axis]) * chunkDims[axis]);
  return { chunkDims, chunks: stored.map((chunk, i) => ({ ...chunk, corner: cornerOf(i) })) };
}
