// How weights reach their segment: as they are, or expanded from the narrow forms that model.bin may hold them in.

/** Writes the weights straight to the start of the memory that they will stay in. */
export type WeightWriter = (segment: Uint8Array) => void;

/** Weights as [groups, depth, lanes]. Each lane has a scale for every `rows` of a group's depth. */
export type Tiling = readonly [depth: number, lanes: number, rows: number];

/** `from` may lie in the end of `to`, so each works from the front, and first copies any table. `to` is aligned. */
type Expander = (from: Uint8Array, to: Uint8Array, params: readonly number[]) => void;

export const plain: Expander = (from, to) => to.set(from);

export const float16: Expander = (from, { buffer, byteOffset }) => {
  const halves = new Uint16Array(from.buffer, from.byteOffset, from.length / 2);
  const words = new Int32Array(buffer, byteOffset, halves.length);
  const floats = new Float32Array(buffer, byteOffset, halves.length);
  for (let i = 0; i < halves.length; i++) {
    const sign = halves[i] >> 15;
    const size = halves[i] & 0x7fff;
    if (size < 0x400) floats[i] = size * (sign ? -(2 ** -24) : 2 ** -24);
    else words[i] = (sign << 31) | ((size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000));
  }
};

export const bfloat16: Expander = (from, to) => {
  const halves = new Uint16Array(from.buffer, from.byteOffset, from.length / 2);
  const words = new Int32Array(to.buffer, to.byteOffset, halves.length);
  for (let i = 0; i < halves.length; i++) words[i] = halves[i] << 16;
};

/** The distinct values, and then a byte for each element that picks one. */
export const palette: Expander = (from, to) => {
  const count = to.length / 4;
  const values = new Int32Array(from.slice(0, from.length - count).buffer);
  const picks = from.subarray(from.length - count);
  const units = new Int32Array(to.buffer, to.byteOffset, count);
  for (let i = 0; i < count; i++) units[i] = values[picks[i]];
};

/** The scales in bfloat16, and then a signed byte for each element. */
export const int8: Expander = (from, to, [depth, lanes, rows]) => {
  const floats = new Float32Array(to.buffer, to.byteOffset, to.length / 4);
  const halves = new Uint16Array(from.slice(0, from.length - floats.length).buffer);
  const words = new Int32Array(halves.length);
  for (let i = 0; i < halves.length; i++) words[i] = halves[i] << 16;
  const scales = new Float32Array(words.buffer);
  const levels = new Int8Array(from.buffer, from.byteOffset + halves.byteLength, floats.length);
  for (let at = 0, row = 0, first = -lanes; at < floats.length; row++) {
    if ((row % depth) % rows === 0) first += lanes;
    for (let lane = 0; lane < lanes; lane++, at++) floats[at] = levels[at] * scales[first + lane];
  }
};

export const EXPANDERS = { plain, float16, bfloat16, palette, int8 };
export type Form = keyof typeof EXPANDERS;

/** A run of bytes of model.bin, once that lies at the end of the segment, and where it goes from there. */
export type Piece = readonly [form: Form, from: number, stored: number, to: number, size: number, ...params: number[]];

/** In place, so the weights are never held twice. */
export function expand(segment: Uint8Array, pieces: readonly Piece[], expanders: Partial<typeof EXPANDERS>): void {
  for (const [form, from, length, to, size, ...params] of pieces)
    expanders[form]?.(segment.subarray(from, from + length), segment.subarray(to, to + size), params);
}
