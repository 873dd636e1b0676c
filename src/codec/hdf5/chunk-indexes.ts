// Where the chunks of a dataset lie. The oldest layouts list them in a B-tree, and the newest by how the dataset may grow.
import { product, range } from '../../base/arrays.ts';
import { offsetOf, stridesOf } from '../../base/indexing.ts';
import { entriesAt, extensibleArray, fixedArray, type Stored } from './chunk-arrays.ts';
import { type Cursor, damaged, unsupported } from './cursor.ts';
import { treeLeaves, treeRecords } from './trees.ts';

/** A dataset's shape, and the largest that it may grow to, in which `Infinity` is no limit. */
export interface Dataspace {
  readonly dims: number[];
  readonly limits: readonly number[];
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

const INDEX = { single: 1, implicit: 2, fixedArray: 3, extensibleArray: 4, tree: 5 };
/** The bytes of each index's own settings, which come before its address. */
const SETTINGS_BYTES = [0, 0, 0, 1, 5, 6];
const SINGLE_IS_FILTERED = 2;
const FILTERED_RECORD = 11;

/** III.A.2: a record is an entry, and then the chunk's place in the grid. */
function inTree(header: Cursor, chunkDims: readonly number[], chunkBytes: number): StoredChunk[] {
  const peek = header.at(header.position).expect('BTHD');
  const { type, recordSize } = peek.fields({ version: 1, type: 1, nodeSize: 4, recordSize: 2 });
  const form = {
    isFiltered: Number(type === FILTERED_RECORD),
    entrySize: recordSize - 8 * chunkDims.length,
    chunkBytes,
  };
  return treeRecords(header).flatMap((record) =>
    entriesAt(record, 1, form).map((chunk) => ({ ...chunk, corner: chunkDims.map((side) => side * record.uint(8)) })),
  );
}

/** IV.A.2.i, from version 4 on. */
export function readNewIndex(layout: Cursor, { dims, limits }: Dataspace, size: number): ChunkIndex {
  const { flags, width } = layout.fields({ flags: 1, rank: 1, width: 1 });
  const chunkDims = dims.map(() => layout.uint(width));
  const chunkBytes = product(chunkDims) * size;
  const whole = { storedSize: chunkBytes, skipped: 0 };
  const type = layout.skip(width).uint(1);
  if (flags & ~SINGLE_IS_FILTERED) unsupported('chunks at the edges that go unfiltered');
  if (type === INDEX.single) {
    const stored = flags ? layout.fields({ storedSize: 'length', skipped: 4 }) : whole;
    return { chunkDims, chunks: [{ ...stored, data: layout.at(layout.address()), corner: dims.map(() => 0) }] };
  }
  if (!Object.values(INDEX).includes(type)) unsupported(`an index of chunks of type ${type}`);
  const index = layout.at(
    layout.skip(SETTINGS_BYTES[type]).address() ?? unsupported('a dataset that was never written'),
  );
  if (type === INDEX.tree) return { chunkDims, chunks: inTree(index, chunkDims, chunkBytes) };

  // The chunks are in row-major order, but that an axis with no limit is the outermost.
  const gridOf = (extents: readonly number[]) => extents.map((extent, axis) => Math.ceil(extent / chunkDims[axis]));
  const counts = gridOf(dims);
  const order = range(dims.length).sort((a, b) => Number(limits[b] === Infinity) - Number(limits[a] === Infinity));
  const strides = stridesOf(order.map((axis) => counts[axis]));
  const placeOf = (i: number) => counts.map((count, axis) => Math.floor(i / strides[order.indexOf(axis)]) % count);
  // With no index, each chunk that the dataset could ever have has its room.
  const implicit = (): Stored[] => {
    if (!(product(counts) * Math.max(chunkBytes, 1) <= layout.space.source.size)) damaged('an index is malformed');
    const steps = stridesOf(gridOf(limits));
    const startOf = (i: number) => index.position + chunkBytes * offsetOf(placeOf(i), steps);
    return range(product(counts)).map((i) => ({ ...whole, data: index.at(startOf(i)) }));
  };
  const array = type === INDEX.fixedArray ? fixedArray : extensibleArray;
  const stored = type === INDEX.implicit ? implicit() : array(index, chunkBytes);
  const cornerOf = (i: number) => placeOf(i).map((place, axis) => place * chunkDims[axis]);
  return { chunkDims, chunks: stored.map((chunk, i) => ({ ...chunk, corner: cornerOf(i) })) };
}
