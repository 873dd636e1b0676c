// The superblock, and object headers: the lists of messages that describe each group and dataset.
import { sum } from '../../base/arrays.ts';
import { type ByteSource, checkRange } from '../../base/bytes.ts';
import { CHECKSUM_BYTES, Cursor, damaged, paged, unsupported, visitOnce } from './cursor.ts';
import { isHdf5 } from './signature.ts';

/** IV.A.2 */
export const MESSAGE = {
  nil: 0x00,
  dataspace: 0x01,
  linkInfo: 0x02,
  datatype: 0x03,
  link: 0x06,
  externalFiles: 0x07,
  layout: 0x08,
  filters: 0x0b,
  attribute: 0x0c,
  continuation: 0x10,
  symbolTable: 0x11,
  attributeInfo: 0x15,
} as const;

export interface Message {
  readonly type: number;
  /** Whether it only points to a message elsewhere. */
  readonly shared: boolean;
  readonly position: number;
}

// II.A. Each version is in two parts, since the first gives the widths of the second.
const OLD_SUPERBLOCK = {
  sizes: {
    version: 1,
    freeSpaceVersion: 1,
    rootVersion: 1,
    reserved: 1,
    sharedVersion: 1,
    addressSize: 1,
    lengthSize: 1,
    padding: 1,
    leafK: 2,
    innerK: 2,
    flags: 4,
  },
  addresses: {
    base: 'address',
    freeSpace: 'address',
    end: 'address',
    driver: 'address',
    rootName: 'address',
    root: 'address',
  },
} as const;
const NEW_SUPERBLOCK = {
  sizes: { version: 1, addressSize: 1, lengthSize: 1, flags: 1 },
  addresses: { base: 'address', extension: 'address', end: 'address', root: 'address' },
} as const;
const SIGNATURE_BYTES = 8;

/** The header of the root group. */
export function readSuperblock(file: ByteSource): Cursor {
  const source = paged(file);
  if (!isHdf5(source.read(0, SIGNATURE_BYTES))) damaged('it lacks the signature');
  const [version] = source.read(SIGNATURE_BYTES, 1);
  if (version > 3) unsupported(`a superblock of version ${version}`);
  const layout = version < 2 ? OLD_SUPERBLOCK : NEW_SUPERBLOCK;
  const head = new Cursor({ source, addressSize: 0, lengthSize: 0, verified: new Set() }, SIGNATURE_BYTES);
  const { addressSize, lengthSize } = head.fields(layout.sizes);
  if (![addressSize, lengthSize].every((size) => [2, 4, 8].includes(size))) damaged('its addresses have no usual size');
  if (version === 1) head.fields({ chunkK: 2, reserved: 2 });
  const cursor = new Cursor({ ...head.space, addressSize, lengthSize }, head.position);
  const { end = 0, root } = cursor.fields(layout.addresses);
  if (version >= 2) cursor.verify(0);
  // A file that is cut off fails here, and not when the last weight is read.
  checkRange(file.size, 0, end);
  return cursor.at(root);
}

/** A run of messages. */
interface Block {
  readonly cursor: Cursor;
  readonly size: number;
}

/** How a version of the object header lays its messages out. */
interface HeaderFormat {
  readonly first: Block;
  /** What comes before each message. */
  readonly prefix: { readonly type: number; readonly size: 2; readonly flags: 1; readonly rest: number };
  continuation(cursor: Cursor, size: number): Block;
}

/** IV.A.1.a */
function oldFormat(header: Cursor): HeaderFormat {
  const start = header.position;
  const { version, size } = header.fields({ version: 1, reserved: 1, messages: 2, references: 4, size: 4, padding: 4 });
  if (version !== 1) damaged(`no object at ${start}`);
  const prefix = { type: 2, size: 2, flags: 1, rest: 3 } as const;
  return { first: { cursor: header, size }, prefix, continuation: (cursor, size) => ({ cursor, size }) };
}

const HEADER_FLAGS = { sizeWidth: 3, creationOrder: 4, attributeLimits: 16, times: 32 };

/** IV.A.1.b. Each block ends in a checksum. */
function newFormat(header: Cursor): HeaderFormat {
  const verified = (start: number, cursor: Cursor, size: number) => {
    cursor.at(cursor.position + size).verify(start);
    return { cursor, size };
  };
  const start = header.position;
  const { flags } = header.expect('OHDR').fields({ version: 1, flags: 1 });
  if (flags & HEADER_FLAGS.times) header.fields({ accessed: 4, modified: 4, changed: 4, born: 4 });
  if (flags & HEADER_FLAGS.attributeLimits) header.fields({ mostCompact: 2, leastDense: 2 });
  const size = header.uint(1 << (flags & HEADER_FLAGS.sizeWidth));
  return {
    first: verified(start, header, size),
    prefix: { type: 1, size: 2, flags: 1, rest: flags & HEADER_FLAGS.creationOrder ? 2 : 0 },
    continuation: (cursor, size) =>
      verified(cursor.position, cursor.expect('OCHK'), size - 'OCHK'.length - CHECKSUM_BYTES),
  };
}

const SHARED = 2;

export function readMessages(header: Cursor): Message[] {
  const { first, prefix, continuation } = header.startsWith('OHDR') ? newFormat(header) : oldFormat(header);
  const prefixSize = sum(Object.values(prefix));
  const blocks = [first];
  const messages: Message[] = [];
  const seen = new Set<number>();
  for (const { cursor, size: blockSize } of blocks) {
    visitOnce(seen, cursor);
    for (const end = cursor.position + blockSize; cursor.position + prefixSize <= end; ) {
      const { type, size, flags } = cursor.fields(prefix);
      const body = cursor.split(size);
      if (type === MESSAGE.continuation) blocks.push(continuation(body.at(body.address()), body.length()));
      else if (type !== MESSAGE.nil) messages.push({ type, shared: Boolean(flags & SHARED), position: body.position });
    }
  }
  return messages;
}
