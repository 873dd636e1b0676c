// Zip archives, after PKWARE's APPNOTE.TXT. A member that is stored, as large weights are, stays in the file until it is read.
import { sum } from '../base/arrays.ts';
import { type ByteSource, dataViewOf, decodeText, sliceSource } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { archiveFolder, type Folder, linkInArchive } from '../base/files.ts';
import { checkExpansion } from '../base/limits.ts';
import { checkedOnFirstRead, checkSum, crc32, crcOf } from './checksums.ts';
import { inflate } from './deflate.ts';

// Each record's mark, its size without the parts that vary, and the offsets of its fields.
/** 4.3.7: before each member's data. */
const LOCAL = { bytes: 30, nameSize: 26, extraSize: 28 };
/** 4.3.12: a member, in the directory. */
const ENTRY = {
  mark: 0x02014b50,
  bytes: 46,
  system: 5,
  flags: 8,
  method: 10,
  crc: 16,
  packedSize: 20,
  size: 24,
  nameSize: 28,
  extraSize: 30,
  commentSize: 32,
  mode: 40,
  start: 42,
};
/** 4.3.14 to 4.3.16: where the directory lies. */
const END_64 = { mark: 0x06064b50, bytes: 56, size: 40, start: 48 };
const LOCATOR_64 = { mark: 0x07064b50, bytes: 20, end: 8 };
const END = { mark: 0x06054b50, bytes: 22, size: 12, start: 16 };

const LONGEST_COMMENT = 0xffff;
const METHOD = { stored: 0, deflated: 8 };
const ENCRYPTED = 1;
const UNIX = { system: 3, typeBits: 0o170000, link: 0o120000 };
/** A 32-bit field of all ones has its value in the extra field of Zip64. */
const ELSEWHERE = 0xffffffff;
const ZIP_64_FIELD = 1;

const damaged = (what: string): never =>
  fail('invalid-model', `the zip archive is damaged: ${what}`, {
    hint: 'The file may have been cut off. Download or save it again.',
  });

/** MediaPipe's bundles start with up to four zeros, which align their first member. */
export function isZip(head: Uint8Array): boolean {
  const start = head.subarray(0, 5).findIndex((byte) => byte !== 0);
  return start >= 0 && decodeText(head.subarray(start, start + 4)) === 'PK\x03\x04';
}

/** Reads the fields of the record at `start`. */
function recordAt(bytes: Uint8Array, start = 0) {
  const view = dataViewOf(bytes);
  return {
    uint16: (field: number) => view.getUint16(start + field, true),
    uint32: (field: number) => view.getUint32(start + field, true),
    uint64: (field: number) => Number(view.getBigUint64(start + field, true)),
  };
}

function directoryOf(file: ByteSource): Uint8Array {
  const length = Math.min(file.size, LOCATOR_64.bytes + END.bytes + LONGEST_COMMENT);
  const tail = recordAt(file.read(file.size - length, length));
  let at = length - END.bytes;
  while (at >= 0 && tail.uint32(at) !== END.mark) at--;
  if (at < 0) damaged('its directory is missing');
  const locator = at - LOCATOR_64.bytes;
  if (locator < 0 || tail.uint32(locator) !== LOCATOR_64.mark)
    return file.read(tail.uint32(at + END.start), tail.uint32(at + END.size));
  const end = recordAt(file.read(tail.uint64(locator + LOCATOR_64.end), END_64.bytes));
  if (end.uint32(0) !== END_64.mark) damaged('its end is lost');
  return file.read(end.uint64(END_64.start), end.uint64(END_64.size));
}

/** Replaces the fields that did not fit in 32 bits. Each extra field starts with its kind and its size. */
function widen(fields: readonly number[], extraBytes: Uint8Array): readonly number[] {
  const extra = recordAt(extraBytes);
  for (let at = 0; at + 4 <= extraBytes.length; at += 4 + extra.uint16(at + 2)) {
    if (extra.uint16(at) !== ZIP_64_FIELD) continue;
    let next = at - 4;
    return fields.map((field) => {
      if (field !== ELSEWHERE) return field;
      next += 8;
      return next + 8 <= extraBytes.length ? extra.uint64(next) : damaged('a size is missing');
    });
  }
  return fields;
}

function inflated(name: string, packed: ByteSource, size: number): ByteSource {
  let bytes: Uint8Array | undefined;
  const read = (offset: number, length: number) => {
    bytes ??= inflate(packed, `'${name}'`, size);
    return bytes.subarray(offset, offset + length);
  };
  return sliceSource({ size, read }, 0, size);
}

function contentOf(file: ByteSource, name: string, entry: ReturnType<typeof recordAt>, extra: Uint8Array): ByteSource {
  const madeOn = entry.uint16(ENTRY.system) & 255;
  if (madeOn === UNIX.system && (entry.uint16(ENTRY.mode) & UNIX.typeBits) === UNIX.link) return linkInArchive(name);
  if (entry.uint16(ENTRY.flags) & ENCRYPTED) fail('unsupported', `'${name}' is encrypted`);
  const method = entry.uint16(ENTRY.method);
  if (method !== METHOD.stored && method !== METHOD.deflated)
    fail('unsupported', `'${name}' is packed by zip method ${method}`);
  const [size, packedSize, start] = widen([ENTRY.size, ENTRY.packedSize, ENTRY.start].map(entry.uint32), extra);
  const local = recordAt(file.read(start, LOCAL.bytes));
  const dataStart = start + LOCAL.bytes + local.uint16(LOCAL.nameSize) + local.uint16(LOCAL.extraSize);
  const packed = sliceSource(file, dataStart, packedSize);
  const content = method === METHOD.stored ? packed : inflated(name, packed, size);
  return checkedOnFirstRead(content, (whole) => checkSum(entry.uint32(ENTRY.crc), crcOf(whole, crc32), `'${name}'`));
}

/** The files, under their names as they are written. */
export function zipMembers(file: ByteSource): Map<string, ByteSource> {
  const directory = directoryOf(file);
  const members = new Map<string, ByteSource>();
  for (let at = 0; at < directory.length; ) {
    const entry = recordAt(directory, at);
    if (at + ENTRY.bytes > directory.length || entry.uint32(0) !== ENTRY.mark) damaged('its directory cannot be read');
    const nameEnd = at + ENTRY.bytes + entry.uint16(ENTRY.nameSize);
    const extraEnd = nameEnd + entry.uint16(ENTRY.extraSize);
    const name = decodeText(directory.subarray(at + ENTRY.bytes, nameEnd));
    if (!name.endsWith('/')) members.set(name, contentOf(file, name, entry, directory.subarray(nameEnd, extraEnd)));
    at = extraEnd + entry.uint16(ENTRY.commentSize);
  }
  return members;
}

export function openZip(file: ByteSource): Folder {
  const members = zipMembers(file);
  // Members may overlap, so it is their sum that counts.
  checkExpansion(file.size, sum([...members.values()].map(({ size }) => size)), 'the zip archive');
  return archiveFolder(members);
}
