/** Numbers in [0, 1). */
export type Stream = () => number;

/** 2³² over the golden ratio: its multiples are spread evenly over the 32-bit words. */
export const GOLDEN_GAMMA = 0x9e3779b9;

/** MurmurHash3's finaliser: each bit of a 32-bit word changes about half the bits of the result, which is signed. */
export function mix(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** SplitMix32. Seeds that differ as float32 give different numbers. */
export function seededStream(seed: number): Stream {
  let [state] = new Int32Array(Float32Array.of(seed).buffer);
  return () => {
    state = (state + GOLDEN_GAMMA) | 0;
    // No more bits than float32 has, so that rounding cannot give 1.
    return (mix(state) >>> 8) / 2 ** 24;
  };
}
