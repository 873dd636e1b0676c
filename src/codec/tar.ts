// Tar archives, as POSIX (ustar and pax) and GNU tar write them. Members stay in the file until they are read.
import { sum } from '../base/arrays.ts';
import { type ByteSource, decodeText, readAll, sliceSource } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { linkInArchive } from '../base/files.ts';
import { checkSum } from './checksums.ts';

const BLOCK = 512;
/** Where each field of a header starts and ends. */
const FIELDS = {
  name: [0, 100],
  size: [124, 136],
  checksum: [148, 156],
  kind: [156, 157],
  magic: [257, 263],
  prefix: [345, 500],
} as const;
const FILE_KINDS = ['', '0', '7'];
const LINK_KINDS = ['1', '2'];
const SPACE = 32;

const textOf = (bytes: Uint8Array): string => decodeText(bytes).split('\0')[0];

const fieldOf = (header: Uint8Array, name: keyof typeof FIELDS): Uint8Array => header.subarray(...FIELDS[name]);

export const isTar = (head: Uint8Array): boolean => textOf(fieldOf(head, 'magic')).startsWith('ustar');

/** Octal digits, or after a high bit a big-endian number. */
function numberIn(field: Uint8Array): number {
  const number =
    field[0] & 0x80
      ? field.subarray(1).reduce((total, byte) => total * 256 + byte, 0)
      : Number(`0o0${textOf(field).trim()}`);
  return Number.isSafeInteger(number)
    ? number
    : fail('invalid-model', 'the tar archive is damaged: a number cannot be read');
}

/** The sum takes its own field for spaces. Some old programs took the bytes as signed. */
function checkHeader(header: Uint8Array): void {
  const bytes = new Uint8Array(header).fill(SPACE, ...FIELDS.checksum);
  const stored = numberIn(fieldOf(header, 'checksum'));
  if (stored !== sum([...new Int8Array(bytes.buffer)]))
    checkSum(stored, sum([...bytes]), 'a header of the tar archive');
}

function pathIn(header: Uint8Array): string {
  // GNU tar, whose magic ends in a space, keeps other things where the standard has the start of a long path.
  const prefix = textOf(fieldOf(header, 'magic')) === 'ustar' ? textOf(fieldOf(header, 'prefix')) : '';
  return `${prefix}${prefix && '/'}${textOf(fieldOf(header, 'name'))}`;
}

/** What does not fit in a header comes before it, in members of their own. */
interface Extension {
  readonly path?: string;
  readonly size?: number;
}

function paxExtension(records: string): Extension {
  const size = /^\d+ size=(\d+)$/m.exec(records)?.[1];
  return { path: /^\d+ path=(.*)$/m.exec(records)?.[1], size: size === undefined ? undefined : Number(size) };
}

/** The files, under their names as they are written. */
export function tarMembers(file: ByteSource): Map<string, ByteSource> {
  const members = new Map<string, ByteSource>();
  let extension: Extension = {};
  for (let at = 0; at < file.size; ) {
    const header = file.read(at, BLOCK);
    if (header.every((byte) => byte === 0)) break;
    checkHeader(header);
    const { path = pathIn(header), size = numberIn(fieldOf(header, 'size')) } = extension;
    const content = sliceSource(file, at + BLOCK, size);
    const kind = textOf(fieldOf(header, 'kind'));
    if (FILE_KINDS.includes(kind)) members.set(path, content);
    if (LINK_KINDS.includes(kind)) members.set(path, linkInArchive(path));
    if (kind === 'L') extension = { path: textOf(readAll(content)) };
    else extension = kind === 'x' ? paxExtension(decodeText(readAll(content))) : {};
    at += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
  }
  return members;
}
