// Tar archives, whose members stay in the file until they are read.
import { type ByteSource, decodeText, readAll, sliceSource } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { containedPath } from '../base/files.ts';

const BLOCK = 512;

const textOf = (bytes: Uint8Array): string => decodeText(bytes).split('\0')[0];

export const isTar = (head: Uint8Array): boolean => decodeText(head.subarray(257, 262)) === 'ustar';

/** Octal digits, or after a high bit a big-endian number. */
function sizeIn(field: Uint8Array): number {
  const size =
    field[0] & 0x80
      ? field.subarray(1).reduce((total, byte) => total * 256 + byte, 0)
      : Number(`0o0${textOf(field).trim()}`);
  return Number.isSafeInteger(size) ? size : fail('invalid-model', 'the tar archive is damaged: a size cannot be read');
}

/** The regular files, by path. Links are left out, so that none can lead out of the archive. */
export function tarMembers(file: ByteSource): Map<string, ByteSource> {
  const members = new Map<string, ByteSource>();
  let longName: string | undefined;
  for (let at = 0; at < file.size; ) {
    const header = file.read(at, BLOCK);
    if (header[0] === 0) break;
    const content = sliceSource(file, at + BLOCK, sizeIn(header.subarray(124, 136)));
    // GNU tar keeps other things where the standard has the start of a long path.
    const prefix = header[262] === 0 ? textOf(header.subarray(345, 500)) : '';
    const name = longName ?? `${prefix}${prefix && '/'}${textOf(header.subarray(0, 100))}`;
    const kind = textOf(header.subarray(156, 157));
    if (kind === '' || kind === '0') members.set(containedPath(name), content);
    longName =
      kind === 'L'
        ? textOf(readAll(content))
        : kind === 'x'
          ? /^\d+ path=(.*)$/m.exec(decodeText(readAll(content)))?.[1]
          : undefined;
    at += BLOCK + Math.ceil(content.size / BLOCK) * BLOCK;
  }
  return members;
}
