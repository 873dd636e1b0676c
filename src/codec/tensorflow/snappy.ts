// Snappy's block format: the length, and then runs of literal bytes and copies of earlier ones.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { checkRange } from '../../base/bytes.ts';
import { checkExpansion } from '../../base/limits.ts';

const LITERAL = 0;
const SHORT_COPY = 1;
/** From this code on, the length of a literal follows its tag. */
const LONG_LITERAL = 60;

export function uncompress(packed: Uint8Array, what: string): Uint8Array {
  const reader = new BinaryReader(packed);
  const size = reader.uint32();
  checkExpansion(packed.length, size, what);
  const take = (length: number) => {
    checkRange(packed.length, reader.pos, length);
    reader.pos += length;
    return packed.subarray(reader.pos - length, reader.pos);
  };
  const littleEndian = (length: number) => take(length).reduceRight((value, byte) => value * 256 + byte, 0);

  const bytes = new Uint8Array(size);
  for (let at = 0; at < size; ) {
    const [tag] = take(1);
    const kind = tag & 3;
    const code = tag >> 2;
    if (kind === LITERAL) {
      const literal = take(1 + (code < LONG_LITERAL ? code : littleEndian(code - LONG_LITERAL + 1)));
      checkRange(size, at, literal.length);
      bytes.set(literal, at);
      at += literal.length;
      continue;
    }
    const length = kind === SHORT_COPY ? 4 + (code & 7) : 1 + code;
    const distance = kind === SHORT_COPY ? 256 * (code >> 3) + littleEndian(1) : littleEndian(2 ** (kind - 1));
    checkRange(at, at - distance, 1);
    checkRange(size, at, length);
    // A copy may read what it has just written.
    for (const end = at + length; at < end; at++) bytes[at] = bytes[at - distance];
  }
  return bytes;
}
