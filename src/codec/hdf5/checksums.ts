// HDF5's two checksums: one for its structures, and one for the chunks of a dataset.
import { dataViewOf } from '../../base/bytes.ts';

const rotate = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

const MIXING = [4, 6, 8, 16, 19, 4];
const FINISHING = [14, 11, 25, 16, 4, 14, 24];

/** Bob Jenkins's lookup3, with a seed of 0. Its three words take turns at each part of a step. */
export function lookup3(bytes: Uint8Array): number {
  const padded = new Uint8Array(12 * Math.ceil(bytes.length / 12));
  padded.set(bytes);
  const view = dataViewOf(padded);
  const state = new Int32Array(3).fill(0xdeadbeef + bytes.length);
  for (let at = 0; at < padded.length; at += 12) {
    for (let i = 0; i < 3; i++) state[i] += view.getInt32(at + 4 * i, true);
    for (let i = 0; i < MIXING.length && at + 12 < padded.length; i++) {
      const before = (i + 2) % 3;
      state[i % 3] = (state[i % 3] - state[before]) ^ rotate(state[before], MIXING[i]);
      state[before] += state[(i + 1) % 3];
    }
  }
  for (let i = 0; i < FINISHING.length; i++) {
    const before = state[(i + 1) % 3];
    state[(i + 2) % 3] = (state[(i + 2) % 3] ^ before) - rotate(before, FINISHING[i]);
  }
  return state[2] >>> 0;
}

/** So many bytes cannot take the sums past 2³¹. */
const FLETCHER_RUN = 480;

const fold = (sum: number): number => (sum & 0xffff) + (sum >>> 16);

/** Over big-endian words of 16 bits, the last of which may lack its low byte. */
export function fletcher32(bytes: Uint8Array): number {
  let low = 0;
  let high = 0;
  for (let at = 0; at < bytes.length; low = fold(low), high = fold(high)) {
    for (const end = Math.min(at + FLETCHER_RUN, bytes.length); at < end; at += 2) {
      low += (bytes[at] << 8) | (bytes[at + 1] ?? 0);
      high += low;
    }
  }
  return fold(high) * 2 ** 16 + fold(low);
}
