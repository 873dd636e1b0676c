// Deflated data, in each of its wrappings. What it says of its own size is a claim, so what comes out is counted.
import { Gunzip, Inflate, Unzlib } from 'fflate';
import { type ByteSource, concatBytes } from '../base/bytes.ts';
import { fail, UnspoolError } from '../base/errors.ts';
import { checkExpansion } from '../base/limits.ts';

const STREAMS = { raw: Inflate, zlib: Unzlib, gzip: Gunzip };
/** A byte can stand for a thousand, so this bounds how far past the limit we get before it is seen. */
const STEP = 2 ** 16;

export const isGzip = (head: Uint8Array): boolean => head[0] === 0x1f && head[1] === 0x8b && head[2] === 8;

/** Where the caller knows the `expected` size, it has held that to the limit itself. */
export function inflate(
  packed: ByteSource,
  wrapping: keyof typeof STREAMS,
  what: string,
  expected?: number,
): Uint8Array {
  const pieces: Uint8Array[] = [];
  let size = 0;
  const hint = 'The file may have been cut off. Download or save it again.';
  const damaged = (how: string, cause?: unknown) => fail('invalid-model', `${what} ${how}`, { hint, cause });
  const stream = new STREAMS[wrapping]((piece: Uint8Array) => {
    size += piece.length;
    if (expected === undefined) checkExpansion(packed.size, size, what);
    else if (size > expected) damaged('has the wrong length');
    pieces.push(piece);
  });
  try {
    for (let at = 0; at < packed.size; at += STEP)
      stream.push(packed.read(at, Math.min(STEP, packed.size - at)), at + STEP >= packed.size);
  } catch (cause) {
    if (cause instanceof UnspoolError) throw cause;
    damaged('cannot be unpacked', cause);
  }
  return size < (expected ?? 0) ? damaged('has the wrong length') : concatBytes(pieces);
}
