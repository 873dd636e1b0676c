// Zip archives as folders. An entry that is stored, as large weights are, stays in the file until it is read.

import { sum } from '../base/arrays.ts';
import { type ByteSource, dataViewOf, decodeText, sliceSource } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { containedPath, type Folder, memoryFolder } from '../base/files.ts';
import { checkExpansion } from '../base/limits.ts';
import { inflate } from './deflate.ts';

const [ENTRY, END, END_64, LOCATOR_64] = [0x02014b50, 0x06054b50, 0x06064b50, 0x07064b50];
const [END_SIZE, LOCATOR_SIZE, LONGEST_COMMENT] = [22, 20, 0xffff];
const [STORED, DEFLATED] = [0, 8];
/** A 32-bit field of all ones has its value among the extra fields. */
const ELSEWHERE = 0xffffffff;

const damaged = (what: string): never =>
  fail('invalid-model', `the zip archive is damaged: ${what}`, {
    hint: 'The file may have been cut off. Download or save it again.',
  });

export const isZip = (head: Uint8Array): boolean => decodeText(head.subarray(0, 4)) === 'PK\x03\x04';

const uint64 = (view: DataView, at: number): number => Number(view.getBigUint64(at, true));

function directoryOf(file: ByteSource): Uint8Array {
  const length = Math.min(file.size, LOCATOR_SIZE + END_SIZE + LONGEST_COMMENT);
  const tail = dataViewOf(file.read(file.size - length, length));
  let at = length - END_SIZE;
  while (at >= 0 && tail.getUint32(at, true) !== END) at--;
  if (at < 0) damaged('its directory is missing');
  if (at < LOCATOR_SIZE || tail.getUint32(at - LOCATOR_SIZE, true) !== LOCATOR_64)
    return file.read(tail.getUint32(at + 16, true), tail.getUint32(at + 12, true));
  const end = dataViewOf(file.read(uint64(tail, at - 12), 56));
  return end.getUint32(0, true) === END_64 ? file.read(uint64(end, 48), uint64(end, 40)) : damaged('its end is lost');
}

/** Replaces the fields that did not fit in 32 bits. */
function widen(fields: readonly number[], extra: DataView): readonly number[] {
  for (let at = 0; at + 4 <= extra.byteLength; at += 4 + extra.getUint16(at + 2, true)) {
    if (extra.getUint16(at, true) !== 1) continue;
    let next = at - 4;
    return fields.map((field) => {
      if (field !== ELSEWHERE) return field;
      next += 8;
      return next + 8 <= extra.byteLength ? uint64(extra, next) : damaged('a size is missing');
    });
  }
  return fields;
}

function inflated(name: string, packed: ByteSource, size: number): ByteSource {
  let bytes: Uint8Array | undefined;
  const read = (offset: number, length: number) => {
    bytes ??= inflate(packed, 'raw', `'${name}'`, size);
    return bytes.subarray(offset, offset + length);
  };
  return sliceSource({ size, read }, 0, size);
}

export function openZip(file: ByteSource): Folder {
  const directory = directoryOf(file);
  const view = dataViewOf(directory);
  const entries = new Map<string, ByteSource>();
  for (let at = 0; at < directory.length; ) {
    if (at + 46 > directory.length || view.getUint32(at, true) !== ENTRY) damaged('its directory cannot be read');
    const [flags, method, nameSize, extraSize, commentSize] = [8, 10, 28, 30, 32].map((field) =>
      view.getUint16(at + field, true),
    );
    const name = decodeText(directory.subarray(at + 46, at + 46 + nameSize));
    const [size, packedSize, start] = widen(
      [24, 20, 42].map((field) => view.getUint32(at + field, true)),
      dataViewOf(directory.subarray(at + 46 + nameSize, at + 46 + nameSize + extraSize)),
    );
    if (flags & 1) fail('unsupported', `'${name}' is encrypted`);
    if (method !== STORED && method !== DEFLATED) fail('unsupported', `'${name}' is packed by zip method ${method}`);
    const header = dataViewOf(file.read(start, 30));
    const packed = sliceSource(file, start + 30 + header.getUint16(26, true) + header.getUint16(28, true), packedSize);
    if (!name.endsWith('/'))
      entries.set(containedPath(name), method === STORED ? packed : inflated(name, packed, size));
    at += 46 + nameSize + extraSize + commentSize;
  }
  // Members may overlap, so it is their sum that counts.
  checkExpansion(file.size, sum([...entries.values()].map(({ size }) => size)), 'the zip archive');
  return memoryFolder(entries);
}
