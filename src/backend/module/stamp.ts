// A module tells its own files by their stamps. A stamp is a checksum of the file, made when compiling and written
// into it. Loading only compares it, since summing the weights again would take longer than all the rest.
import { concatBytes } from '../../base/bytes.ts';
import { crc32 } from '../../codec/checksums.ts';
import { type OwnFile, STAMP_BYTES } from '../../runtime/load/files.ts';

export function stampOf(content: Uint8Array): Uint8Array {
  const stamp = new Uint8Array(STAMP_BYTES);
  new DataView(stamp.buffer).setUint32(0, crc32(content));
  return stamp;
}

export const stamped = (content: Uint8Array): Uint8Array<ArrayBuffer> => concatBytes([content, stampOf(content)]);

/** What a module knows of a file that ends in its stamp. */
export const ownFile = (name: string, bytes: Uint8Array): OwnFile => [
  name,
  bytes.length,
  bytes.subarray(-STAMP_BYTES).join(),
];
