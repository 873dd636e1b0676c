/** Numbers in [0, 1). */
export type Stream = () => number;

export function seededStream(seed: number): Stream {
  let [state] = new Int32Array(Float32Array.of(seed).buffer);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const once = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
    // No more bits than float32 has, so that rounding cannot give 1.
    return ((twice ^ (twice >>> 16)) >>> 8) / 2 ** 24;
  };
}
