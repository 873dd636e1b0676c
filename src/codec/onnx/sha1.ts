// SHA-1 (FIPS 180-4), which ONNX gives for a file of external data. Web Crypto's wants the whole file in memory.
import { type ByteSource, concatSources, dataViewOf, piecesOf, sourceOf } from '../../base/bytes.ts';

const BLOCK = 64;
const PIECE_BYTES = 4096 * BLOCK;

const rotate = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

function roundFunction(round: number, b: number, c: number, d: number): number {
  if (round < 20) return (((b & c) | (~b & d)) + 0x5a827999) | 0;
  if (round < 40) return ((b ^ c ^ d) + 0x6ed9eba1) | 0;
  if (round < 60) return (((b & c) | (b & d) | (c & d)) - 0x70e44324) | 0;
  return ((b ^ c ^ d) - 0x359d3e2a) | 0;
}

function absorb(state: Int32Array, blocks: DataView): void {
  const words = new Int32Array(80);
  for (let at = 0; at < blocks.byteLength; at += BLOCK) {
    for (let i = 0; i < 16; i++) words[i] = blocks.getInt32(at + 4 * i);
    for (let i = 16; i < 80; i++) words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
    let { 0: a, 1: b, 2: c, 3: d, 4: e } = state;
    for (let round = 0; round < 80; round++) {
      const next = (rotate(a, 5) + roundFunction(round, b, c, d) + e + words[round]) | 0;
      e = d;
      d = c;
      c = rotate(b, 30);
      b = a;
      a = next;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
  }
}

/** In hexadecimal. */
export function sha1(source: ByteSource): string {
  // A set bit, then zeros, then the length in bits, to the end of a block.
  const padding = new Uint8Array(BLOCK + 8 - ((source.size + 8) % BLOCK));
  padding[0] = 0x80;
  dataViewOf(padding).setBigUint64(padding.length - 8, BigInt(source.size) * 8n);
  const state = Int32Array.of(0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0);
  for (const piece of piecesOf(concatSources([source, sourceOf(padding)]), PIECE_BYTES))
    absorb(state, dataViewOf(piece));
  return Array.from(state, (word) => (word >>> 0).toString(16).padStart(8, '0')).join('');
}
