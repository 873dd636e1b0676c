// The two kinds of array in which the newest layout lists a dataset's chunks. Each gives those that have been written.
import { range } from '../../base/arrays.ts';
import { CHECKSUM_BYTES, type Cursor, damaged, unsupported, visitOnce } from './cursor.ts';

export interface Stored {
  readonly data: Cursor;
  readonly storedSize: number;
  /** A bit for each filter that the chunk did not go through. */
  readonly skipped: number;
}

/** How an index lists a chunk. Only one that is filtered has a size of its own. */
export interface EntryForm {
  readonly isFiltered: number;
  readonly entrySize: number;
  readonly chunkBytes: number;
}

export function entriesAt(cursor: Cursor, count: number, { isFiltered, entrySize, chunkBytes }: EntryForm): Stored[] {
  const { addressSize, source } = cursor.space;
  const sizeBytes = isFiltered ? entrySize - addressSize - 4 : 0;
  if (entrySize < addressSize || sizeBytes < 0 || count * entrySize > source.size) damaged('an index is malformed');
  return range(count).flatMap(() => {
    const { at, size, skipped } = cursor.fields({ at: 'address', size: sizeBytes, skipped: isFiltered ? 4 : 0 });
    return at === undefined ? [] : { data: cursor.at(at), storedSize: isFiltered ? size : chunkBytes, skipped };
  });
}

const BLOCK_START = { version: 1, isFiltered: 1, header: 'address' } as const;

/** VII.C: a long array lies in pages, each with its checksum. */
export function fixedArray(header: Cursor, chunkBytes: number): Stored[] {
  const start = header.position;
  const { pageBits, count, block, ...form } = header
    .expect('FAHD')
    .fields({ version: 1, isFiltered: 1, entrySize: 1, pageBits: 1, count: 'length', block: 'address' });
  header.verify(start);
  if (count > header.space.source.size) damaged('an index is malformed');
  const cursor = header.at(block ?? unsupported('a dataset that was never written'));
  const entries = (length: number, from: number) => {
    const found = entriesAt(cursor, length, { ...form, chunkBytes });
    cursor.verify(from);
    cursor.skip(CHECKSUM_BYTES);
    return found;
  };
  const blockStart = cursor.position;
  cursor.expect('FADB').fields(BLOCK_START);
  const perPage = 2 ** pageBits;
  if (count <= perPage) return entries(count, blockStart);
  const pages = Math.ceil(count / perPage);
  const written = cursor.bytes(Math.ceil(pages / 8));
  entries(0, blockStart);
  return range(pages).flatMap((page) => {
    const length = Math.min(perPage, count - page * perPage);
    if (written[page >> 3] & (0x80 >> (page & 7))) return entries(length, cursor.position);
    cursor.skip(length * form.entrySize + CHECKSUM_BYTES);
    return [];
  });
}

const EXTENSIBLE_HEADER = {
  version: 1,
  isFiltered: 1,
  entrySize: 1,
  countBits: 1,
  inIndex: 1,
  leastEntries: 1,
  leastBlocks: 1,
  pageBits: 1,
} as const;
const STATISTICS = 6;

/**
 * VII.D: the index block holds the first entries. The rest lie in levels of data blocks, which double in length and in
 * number by turns. The index points to the blocks of the first levels, and to a secondary block for each later one.
 */
export function extensibleArray(header: Cursor, chunkBytes: number): Stored[] {
  const { lengthSize, source } = header.space;
  const start = header.position;
  const { countBits, inIndex, leastEntries, leastBlocks, pageBits, ...entry } = header
    .expect('EAHD')
    .fields(EXTENSIBLE_HEADER);
  const index = header.skip(STATISTICS * lengthSize).address() ?? unsupported('a dataset that was never written');
  header.verify(start);
  const form = { ...entry, chunkBytes };
  const levels = 1 + countBits - Math.log2(leastEntries);
  const direct = 2 * Math.log2(leastBlocks);
  if (![direct, levels].every(Number.isInteger) || direct > levels) damaged('an index is malformed');

  const seen = new Set<number>();
  function inBlock<T>(at: number, signature: string, read: (block: Cursor) => T): T {
    const block = header.at(at);
    visitOnce(seen, block);
    block.expect(signature).fields({ ...BLOCK_START, offset: signature === 'EAIB' ? 0 : Math.ceil(countBits / 8) });
    const contents = read(block);
    block.verify(at);
    return contents;
  }
  const lengthAt = (level: number) => leastEntries * 2 ** ((level + 1) >> 1);
  const blocksOf = (block: Cursor, level: number) => {
    const count = 2 ** (level >> 1);
    if (lengthAt(level) > 2 ** pageBits || count > source.size) unsupported('a dataset of so many chunks');
    return range(count).flatMap(() => block.address() ?? []);
  };
  return inBlock(index, 'EAIB', (block) => [
    ...entriesAt(block, inIndex, form),
    ...range(levels).flatMap((level) => {
      const secondary = (at: number | undefined) =>
        at === undefined ? [] : inBlock(at, 'EASB', (pointers) => blocksOf(pointers, level));
      const blocks = level < direct ? blocksOf(block, level) : secondary(block.address());
      return blocks.flatMap((at) => inBlock(at, 'EADB', (data) => entriesAt(data, lengthAt(level), form)));
    }),
  ]);
}
