// Expands the weights that model.bin holds narrowed. These functions are written into model.mjs as their own source
// text, so each must use nothing from outside itself.

/** Weights as [groups, depth, lanes]. Each lane has a scale for every `rows` of a group's depth. */
export type Tiling = readonly [depth: number, lanes: number, rows: number];

/** Both arrays start at a multiple of four bytes. */
type Expander = (from: Uint8Array, to: Uint8Array, params: readonly number[]) => void;

const plain: Expander = (from, to) => to.set(from);

const float16: Expander = (from, { buffer, byteOffset }) => {
  const halves = new Uint16Array(from.buffer, from.byteOffset, from.length / 2);
  const [words, floats] = [
    new Int32Array(buffer, byteOffset, halves.length),
    new Float32Array(buffer, byteOffset, halves.length),
  ];
  for (let i = 0; i < halves.length; i++) {
    const sign = halves[i] >> 15;
    const size = halves[i] & 0x7fff;
    if (size < 0x400) floats[i] = size * (sign ? -(2 ** -24) : 2 ** -24);
    else words[i] = (sign << 31) | ((size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000));
  }
};

const bfloat16: Expander = (from, to) => {
  const halves = new Uint16Array(from.buffer, from.byteOffset, from.length / 2);
  const words = new Int32Array(to.buffer, to.byteOffset, halves.length);
  for (let i = 0; i < halves.length; i++) words[i] = halves[i] << 16;
};

/** The distinct values, of `width` bytes each, and then a byte for each element that picks one. */
const palette: Expander = (from, to, [width]) => {
  const [Units, count] = [width === 2 ? Int16Array : Int32Array, to.length / width];
  const values = new Units(from.buffer as ArrayBuffer, from.byteOffset, (from.length - count) / width);
  const [picks, units] = [
    from.subarray(from.length - count),
    new Units(to.buffer as ArrayBuffer, to.byteOffset, count),
  ];
  for (let i = 0; i < count; i++) units[i] = values[picks[i]];
};

/** The scales in bfloat16, and then a signed byte for each element. */
const int8: Expander = (from, to, [depth, lanes, rows]) => {
  const floats = new Float32Array(to.buffer, to.byteOffset, to.length / 4);
  const halves = new Uint16Array(from.buffer, from.byteOffset, (from.length - floats.length) / 2);
  const words = new Int32Array(halves.length);
  for (let i = 0; i < halves.length; i++) words[i] = halves[i] << 16;
  const [scales, levels] = [
    new Float32Array(words.buffer),
    new Int8Array(from.buffer, from.byteOffset + halves.byteLength, floats.length),
  ];
  for (let at = 0, row = 0, first = -lanes; at < floats.length; row++) {
    if ((row % depth) % rows === 0) first += lanes;
    for (let lane = 0; lane < lanes; lane++, at++) floats[at] = levels[at] * scales[first + lane];
  }
};

export const EXPANDERS = { plain, float16, bfloat16, palette, int8 };
export type Form = keyof typeof EXPANDERS;

/** A run of bytes in model.bin, and where it goes in memory. */
export type Piece = readonly [form: Form, from: number, stored: number, to: number, size: number, ...params: number[]];

export function expandWeights(given: Uint8Array, total: number, pieces: readonly Piece[], expanders: typeof EXPANDERS) {
  const [bytes, weights] = [given.byteOffset % 4 === 0 ? given : new Uint8Array(given), new Uint8Array(total)];
  for (const [form, from, stored, to, size, ...params] of pieces)
    expanders[form](bytes.subarray(from, from + stored), weights.subarray(to, to + size), params);
  return weights;
}
