// The superblock, and object headers: the lists of messages that describe each group and dataset.
import { type ByteSource, sliceSource } from '../../base/bytes.ts';
import { Cursor, damaged, paged, unsupported, visitOnce } from './cursor.ts';
import { isHdf5 } from './signature.ts';

export const MESSAGE = {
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

/** The header of the root group. */
export function readSuperblock(file: ByteSource): Cursor {
  if (!isHdf5(file.read(0, 8))) damaged('it lacks the signature');
  const head = file.read(8, 8);
  const [version] = head;
  if (version > 3) unsupported(`a superblock of version ${version}`);
  const [addressSize, lengthSize] = head.subarray(version < 2 ? 5 : 1);
  if (![addressSize, lengthSize].every((size) => [2, 4, 8].includes(size))) damaged('its addresses have no usual size');
  const cursor = new Cursor({ source: paged(file), addressSize, lengthSize }, [24, 28, 12, 12][version]);
  const end = cursor.skip(2 * addressSize).address();
  // A file that is cut off fails here, and not when the last weight is read.
  sliceSource(file, 0, end ?? 0);
  return cursor.at(cursor.skip(version < 2 ? 2 * addressSize : 0).address());
}

export function readMessages(header: Cursor): Message[] {
  const modern = header.startsWith('OHDR');
  const flags = modern ? header.skip(5).uint(1) : 0;
  if (modern) header.skip((flags & 0x20 ? 16 : 0) + (flags & 0x10 ? 4 : 0));
  else if (header.uint(1) !== 1) damaged(`no object at ${header.position - 1}`);
  const size = modern ? header.uint(1 << (flags & 3)) : header.skip(7).uint(4);
  const blocks = [{ cursor: header.skip(modern ? 0 : 4), size }];
  const [messages, seen] = [[] as Message[], new Set<number>()];
  const prefix = modern ? (flags & 4 ? 6 : 4) : 8;
  for (const { cursor, size } of blocks) {
    visitOnce(seen, cursor);
    for (const end = cursor.position + size; cursor.position + prefix <= end; ) {
      const fields = cursor.split(prefix);
      const [type, length, shared] = [fields.uint(modern ? 1 : 2), fields.uint(2), Boolean(fields.uint(1) & 2)];
      const body = cursor.split(length);
      if (type !== MESSAGE.continuation) {
        if (type !== 0) messages.push({ type, shared, position: body.position });
        continue;
      }
      const [next, extent] = [body.at(body.address()), body.length()];
      blocks.push(modern ? { cursor: next.expect('OCHK'), size: extent - 8 } : { cursor: next, size: extent });
    }
  }
  return messages;
}
