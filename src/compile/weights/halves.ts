// Float32 weights that sixteen bits hold exactly.
import { packedSource } from '../../base/packed.ts';
import { Tensor } from '../../base/tensor.ts';

/** The bits of float32 for the least float16 that is not denormal, for the largest, and for infinity. */
const LEAST_NORMAL = 0x38800000;
const LARGEST = 0x477fe000;
const INFINITE = 0x7f800000;

/** The bits that a float32 has and a float16 lacks. */
const LOW_BITS = 0x1fff;
const SAMPLE_LENGTH = 64;
const PIECE_LENGTH = 2 ** 16;

export const wordsOf = ({ buffer, byteOffset, length }: Float32Array) => new Int32Array(buffer, byteOffset, length);

/** Each fills `halves`, and stops with `false` at a number that its type does not hold. */
type Narrower = (floats: Float32Array, halves: Uint16Array) => boolean;

const toBfloat16: Narrower = (floats, halves) => {
  const words = wordsOf(floats);
  for (let i = 0; i < words.length; i++) {
    if (words[i] & 0xffff) return false;
    halves[i] = words[i] >> 16;
  }
  return true;
};

/** It undoes the runtime's expander, which is far quicker than `encode`. */
const toFloat16: Narrower = (floats, halves) => {
  const words = wordsOf(floats);
  for (let i = 0; i < words.length; i++) {
    const size = words[i] & 0x7fffffff;
    if (size & LOW_BITS || (size > LARGEST && size < INFINITE)) return false;
    let half = (size - (size < INFINITE ? 0x38000000 : 0x70000000)) >> 13;
    if (size < LEAST_NORMAL) {
      const steps = Math.abs(floats[i]) * 2 ** 24;
      half = steps | 0;
      if (half !== steps) return false;
    }
    halves[i] = ((words[i] >> 16) & 0x8000) | half;
  }
  return true;
};

const NARROWERS = { bfloat16: toBfloat16, float16: toFloat16 };
type Half = keyof typeof NARROWERS;

/** Weights that lie in a file are read a piece at a time, and no further than the first that does not fit. */
function narrowed(weights: Tensor, dtype: Half): Tensor | undefined {
  const narrow = NARROWERS[dtype];
  const sample = weights.excerpt(0, Math.min(weights.size, SAMPLE_LENGTH)).data as Float32Array;
  if (!narrow(sample, new Uint16Array(sample.length))) return undefined;

  const source = packedSource(weights);
  const halves = new Uint16Array(weights.size);
  const room = new Uint8Array(4 * Math.min(PIECE_LENGTH, weights.size));
  for (let start = 0; start < halves.length; start += PIECE_LENGTH) {
    const length = Math.min(PIECE_LENGTH, halves.length - start);
    const bytes = source.read(4 * start, 4 * length, room);
    if (bytes.buffer !== room.buffer) room.set(bytes);
    if (!narrow(new Float32Array(room.buffer, 0, length), halves.subarray(start))) return undefined;
  }
  return new Tensor(dtype, weights.dims, halves);
}

/** Gives nothing unless one of the two types holds them all. */
export const exactHalvesOf = (weights: Tensor): Tensor | undefined =>
  narrowed(weights, 'bfloat16') ?? narrowed(weights, 'float16');
