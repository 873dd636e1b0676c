// Deflated data, in each of its wrappings. What it says of its own size is a claim, so what comes out is counted.
import { Inflate, Unzlib } from 'fflate';
import { type ByteSource, concatBytes, dataViewOf, piecesOf, sourceOf } from '../base/bytes.ts';
import { fail, UnspoolError } from '../base/errors.ts';
import { checkExpansion, limitOf, withLimits } from '../base/limits.ts';
import { checkSum } from './checksums.ts';

/** A byte can stand for a thousand, so this bounds how far past the limit we get before it is seen. */
const STEP = 2 ** 16;

export const isGzip = (head: Uint8Array): boolean => head[0] === 0x1f && head[1] === 0x8b && head[2] === 8;

function damaged(what: string, cause?: unknown): never {
  if (cause instanceof UnspoolError) throw cause;
  const how = cause instanceof Error ? cause.message : 'it has the wrong length';
  const hint = 'The file may have been cut off. Download or save it again.';
  return fail('invalid-model', `${what} is damaged: ${how}`, { hint, cause });
}

function inflateWith(
  Stream: typeof Inflate | typeof Unzlib,
  packed: ByteSource,
  what: string,
  check: (size: number) => void,
) {
  const pieces: Uint8Array[] = [];
  let size = 0;
  const stream = new Stream((piece: Uint8Array) => {
    size += piece.length;
    check(size);
    pieces.push(piece);
  });
  try {
    for (let at = 0; at < packed.size; at += STEP)
      stream.push(packed.read(at, Math.min(STEP, packed.size - at)), at + STEP >= packed.size);
  } catch (cause) {
    damaged(what, cause);
  }
  return concatBytes(pieces);
}

/** With no wrapping, as in a zip archive. The caller has held the `expected` size to the limit. */
export function inflate(packed: ByteSource, what: string, expected: number): Uint8Array {
  const bytes = inflateWith(Inflate, packed, what, (size) => size > expected && damaged(what));
  return bytes.length < expected ? damaged(what) : bytes;
}

const ADLER_MODULUS = 65521;
/** So many bytes cannot take the sums past 2³¹. */
const ADLER_RUN = 3800;

function adler32(bytes: Uint8Array): number {
  let low = 1;
  let high = 0;
  for (let at = 0; at < bytes.length; low %= ADLER_MODULUS, high %= ADLER_MODULUS) {
    for (const end = Math.min(at + ADLER_RUN, bytes.length); at < end; at++) {
      low += bytes[at];
      high += low;
    }
  }
  return high * 2 ** 16 + low;
}

/** Zlib's wrapping (RFC 1950), whose checksum fflate passes over. */
export function unzlib(packed: Uint8Array, what: string): Uint8Array {
  const source = sourceOf(packed);
  const bytes = inflateWith(Unzlib, source, what, (size) => checkExpansion(packed.length, size, what));
  checkSum(dataViewOf(source.read(packed.length - 4, 4)).getUint32(0), adler32(bytes), what);
  return bytes;
}

/** The platform's own, which verifies the checksums of every member. */
export async function gunzip(packed: ByteSource): Promise<Uint8Array> {
  const what = 'the gzip file';
  const steps = piecesOf(packed, STEP);
  const input = new ReadableStream({
    pull(controller) {
      const { done, value } = steps.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
  const reader = input.pipeThrough(new DecompressionStream('gzip')).getReader();
  // The caller's limits are out of force once it has waited.
  const limits = { expansion: limitOf('expansion') };
  const pieces: Uint8Array[] = [];
  try {
    for (let size = 0, next = await reader.read(); !next.done; next = await reader.read()) {
      size += next.value.length;
      withLimits(limits, () => checkExpansion(packed.size, size, what));
      pieces.push(next.value);
    }
  } catch (cause) {
    await reader.cancel().catch(() => {});
    damaged(what, cause);
  }
  return concatBytes(pieces);
}
