// A module tells its own files by their stamps. A stamp is a checksum of the file, made when compiling and written
// into it. Loading only compares it, since summing the weights again would take longer than all the rest.
import { crc32 } from '../../codec/checksums.ts';
import { type OwnFile, STAMP_BYTES } from '../../runtime/load/files.ts';

export function stampOf(content: Uint8Array): Uint8Array {
  const stamp = new Uint8Array(STAMP_BYTES);
  new DataView(stamp.buffer).setUint32(0, crc32(content));
  return stamp;
}

/** The first `length` bytes as a file, with their stamp written after them. */
export function stampAfter(bytes: Uint8Array<ArrayBuffer>, length: number): Uint8Array<ArrayBuffer> {
  bytes.set(stampOf(bytes.subarray(0, length)), length);
  return bytes.subarray(0, length + STAMP_BYTES);
}

/** A file of `length` bytes, and then their stamp. `write` fills it in place, since weights are too large to copy. */
export function stampedFile(
  length: number,
  write: (content: Uint8Array<ArrayBuffer>) => void,
): Uint8Array<ArrayBuffer> {
  const file = new Uint8Array(length + STAMP_BYTES);
  write(file.subarray(0, length));
  return stampAfter(file, length);
}

export const stamped = (bytes: Uint8Array): Uint8Array<ArrayBuffer> =>
  stampedFile(bytes.length, (content) => content.set(bytes));

/** What a module knows of a file that ends in its stamp. */
export const ownFile = (name: string, bytes: Uint8Array): OwnFile => [
  name,
  bytes.length,
  bytes.subarray(-STAMP_BYTES).join(),
];
