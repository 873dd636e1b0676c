// The heaps, which hold what varies in size: names, strings, and the links and attributes that outgrow a header.
import { type Cursor, damaged, paddedTo8, textBeforeNull, unsupported } from './cursor.ts';
import { treeRecords } from './trees.ts';

/** III.D: the names of a group's members, end to end. */
export function localHeap(heap: Cursor): Uint8Array {
  const { size, data } = heap
    .expect('HEAP')
    .fields({ version: 1, reserved: 3, size: 'length', free: 'length', data: 'address' });
  return heap.at(data).bytes(size);
}

/** III.E: the string in a global heap that a `reference` stands for. */
export function heapString(reference: Cursor, file: Cursor): string {
  const wanted = reference.fields({ length: 4, heap: 'address', index: 4 });
  if (wanted.length === 0) return '';
  const heap = file.at(wanted.heap);
  const start = heap.position;
  const end = start + heap.expect('GCOL').fields({ version: 1, reserved: 3, size: 'length' }).size;
  while (heap.position < end) {
    const { index, size } = heap.fields({ index: 2, references: 2, reserved: 4, size: 'length' });
    if (index === wanted.index) return textBeforeNull(heap.bytes(wanted.length));
    if (index === 0) break;
    heap.skip(paddedTo8(size));
  }
  return damaged('a string is missing from its heap');
}

const FRACTAL_HEADER = {
  version: 1,
  idSize: 2,
  filtersSize: 2,
  flags: 1,
  largestManaged: 4,
  nextHugeId: 'length',
  hugeIndex: 'address',
  freeSpace: 'length',
  freeSpaceManager: 'address',
  managedSpace: 'length',
  allocatedSpace: 'length',
  nextOffset: 'length',
  managedCount: 'length',
  hugeSize: 'length',
  hugeCount: 'length',
  tinySize: 'length',
  tinyCount: 'length',
  width: 2,
  firstSize: 'length',
  largestDirect: 'length',
  offsetBits: 2,
  firstRows: 2,
  root: 'address',
  rootRows: 2,
} as const;
const DIRECT_BLOCKS_HAVE_CHECKSUMS = 2;
const OBJECT = { managed: 0, huge: 1 };
const MAX_DEPTH = 64;

/** A direct block, which holds objects, has no rows. */
interface Block {
  readonly address: number | undefined;
  readonly size: number;
  readonly rows: number;
}

/**
 * III.G. An object's offset counts through the blocks in order. An indirect block is a table of `width` columns, whose
 * blocks double in size from its third row on. Those past the largest direct size are tables in their turn.
 *
 *     FHIB, row 0:  [ 512 ] [ 512 ] [ 512 ] [ 512 ]     FHDB: objects
 *           row 1:  [ 512 ] [ 512 ] [ 512 ] [ 512 ]
 *           row 2:  [ 1 k ] [ 1 k ] [ 1 k ] [ 1 k ]
 *             …
 *           row 9:  [ 128 k ] …                         FHIB: the same again, with fewer rows
 */
export class FractalHeap {
  readonly #file: Cursor;
  readonly #header;
  readonly #offsetSize: number;

  constructor(header: Cursor) {
    const start = header.position;
    this.#file = header;
    this.#header = header.expect('FRHP').fields(FRACTAL_HEADER);
    const { filtersSize, width, firstSize, offsetBits } = this.#header;
    if (filtersSize > 0) unsupported('a compressed heap');
    header.verify(start);
    if (width === 0 || firstSize === 0) damaged('a heap is malformed');
    this.#offsetSize = Math.ceil(offsetBits / 8);
  }

  /** A tiny object lies in its identifier. */
  find(id: Cursor): Cursor {
    const kind = id.uint(1) >> 4;
    if (kind === OBJECT.managed) return this.#managed(id.uint(this.#offsetSize));
    return kind === OBJECT.huge ? this.#huge(id.uint(4)) : id;
  }

  #huge(key: number): Cursor {
    const records = treeRecords(this.#file.at(this.#header.hugeIndex));
    const objects = records.map((record) => record.fields({ address: 'address', size: 'length', key: 'length' }));
    return this.#file.at(objects.find((object) => object.key === key)?.address);
  }

  #managed(offsetInHeap: number): Cursor {
    const { root, firstSize, rootRows, flags } = this.#header;
    let block: Block = { address: root, size: firstSize, rows: rootRows };
    let offset = offsetInHeap;
    for (let depth = 0; block.rows > 0; depth++) {
      if (depth > MAX_DEPTH) damaged('a heap is malformed');
      ({ block, offset } = this.#descend(block, offset));
    }
    const { start, body } = this.#enter(block, 'FHDB');
    if (flags & DIRECT_BLOCKS_HAVE_CHECKSUMS) body.verify(start, start + block.size);
    return body.at(start + offset);
  }

  /** The block of a table in which an offset falls, and the offset within that. */
  #descend(table: Block, offsetInTable: number): { block: Block; offset: number } {
    const { width, firstSize, largestDirect } = this.#header;
    const { addressSize } = this.#file.space;
    const { start, body } = this.#enter(table, 'FHIB');
    body.at(body.position + table.rows * width * addressSize).verify(start);
    let offset = offsetInTable;
    for (let row = 0; row < table.rows; row++) {
      const size = firstSize * 2 ** Math.max(row - 1, 0);
      if (offset < width * size) {
        const address = body.skip((row * width + Math.floor(offset / size)) * addressSize).address();
        const rows = size > largestDirect ? Math.log2(size / (firstSize * width)) + 1 : 0;
        return { block: { address, size, rows }, offset: offset % size };
      }
      offset -= width * size;
    }
    return damaged('an object lies outside its heap');
  }

  #enter({ address }: Block, signature: string): { start: number; body: Cursor } {
    const body = this.#file.at(address);
    const start = body.position;
    body.expect(signature).fields({ version: 1, heap: 'address', offset: this.#offsetSize });
    return { start, body };
  }
}
