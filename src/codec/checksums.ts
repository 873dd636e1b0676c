// The checksums that several formats share, and the one way in which any checksum is held against its data.
import { type ByteSource, dataViewOf, piecesOf, sourceOf } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';

/** Goes on from the sum of the bytes before. */
type Crc = (bytes: Uint8Array, soFar?: number) => number;

/** Eight tables of 256, so that a step takes eight bytes: every weight passes through here. */
function tablesFor(polynomial: number): Int32Array {
  const tables = new Int32Array(8 * 256);
  for (let i = 0; i < tables.length; i++) {
    let crc = i < 256 ? i : tables[i - 256];
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? polynomial : 0);
    tables[i] = crc;
  }
  return tables;
}

const mix = (tables: Int32Array, word: number, first: number): number =>
  tables[first + 768 + (word & 255)] ^
  tables[first + 512 + ((word >>> 8) & 255)] ^
  tables[first + 256 + ((word >>> 16) & 255)] ^
  tables[first + (word >>> 24)];

function extend(tables: Int32Array, bytes: Uint8Array, soFar: number): number {
  const view = dataViewOf(bytes);
  let crc = ~soFar;
  let at = 0;
  for (const last = bytes.length - 8; at <= last; at += 8)
    crc = mix(tables, crc ^ view.getInt32(at, true), 1024) ^ mix(tables, view.getInt32(at + 4, true), 0);
  for (; at < bytes.length; at++) crc = (crc >>> 8) ^ tables[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

function crcFor(polynomial: number): Crc {
  let tables: Int32Array | undefined;
  return (bytes, soFar = 0) => {
    tables ??= tablesFor(polynomial);
    return extend(tables, bytes, soFar);
  };
}

export const crc32c: Crc = crcFor(0x82f63b78);
export const portableCrc32: Crc = crcFor(0xedb88320);

/** Loading Node's own takes as long as summing this much without it. */
const WORTH_LOADING = 2 ** 18;

/** Zip's. Node's own is several times faster, and browsers have none. */
export const crc32: Crc = (bytes, soFar) => {
  const zlib = bytes.length >= WORTH_LOADING ? globalThis.process?.getBuiltinModule?.('node:zlib') : undefined;
  return (zlib?.crc32 ?? portableCrc32)(bytes, soFar);
};

/** Small enough to stay in the processor's cache between the read and the sum. */
const PIECE_BYTES = 2 ** 18;

export function crcOf(source: ByteSource, crc: Crc): number {
  let sum = 0;
  for (const piece of piecesOf(source, PIECE_BYTES)) sum = crc(piece, sum);
  return sum;
}

/** The error's `cause` has both sums. */
export function checkSum<Sum>(stored: Sum, actual: Sum, what: string, hint = 'Download or save it again.'): void {
  if (stored !== actual)
    fail('invalid-model', `${what} fails its checksum, so it is damaged`, { hint, cause: { stored, actual } });
}

/** Runs `check` before the first read, so that bytes which are never used cost nothing. It fails, or is not run again. */
export function checkedOnFirstRead(source: ByteSource, check: (whole: ByteSource) => void): ByteSource {
  let isSound = false;
  const read = (offset: number, length: number) => {
    if (isSound) return source.read(offset, length);
    const whole = length === source.size ? sourceOf(source.read(0, length)) : source;
    check(whole);
    isSound = true;
    return whole.read(offset, length);
  };
  return { size: source.size, read, peek: (length) => source.read(0, length) };
}
