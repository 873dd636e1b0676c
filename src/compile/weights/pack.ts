// Packs weights into panels, ahead of time. Narrow ones share a word of 32 bits with their neighbours in depth:
//
//   bytes, with a depth of 6     a0 b0        word 0: a0 a1 a2 a3     word 1: b0 b1 b2 b3
//   and panels two wide          …  …    →    word 2: a4 a5  0  0     word 3: b4 b5  0  0
//                                a5 b5
//
// Those under a byte are dealt out to the word's four bytes in turn, so that one mask leaves four neighbours as bytes.
import { readAll } from '../../base/bytes.ts';
import { DTYPES } from '../../base/dtype.ts';
import { packedSource } from '../../base/packed.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';

/** Where a batch of matrices lies in a tensor. */
export interface Matrices {
  /** The offset of each matrix. */
  readonly starts: Int32Array;
  /** From there, the offset of each position in depth. */
  readonly terms: Int32Array;
  /** Every so many of those start a new word. */
  readonly run: number;
  readonly columns: number;
  readonly columnStride: number;
}

/** The lowest bit of a word's element `field`. */
export const placeOf = (field: Dim, bits: number): Dim =>
  bits >= 8 ? dim.mul(field, bits) : dim.dot([dim.mod(field, 4), dim.floorDiv(field, 4)], [8, bits]);

const placesOf = (bits: number): Int32Array =>
  Int32Array.from({ length: 32 / bits }, (_, i) => Number(placeOf(i, bits)));

type Units = Uint8Array | Uint16Array | Int32Array;

/** Bytes as integers of so many bits. Narrower ones have a byte each. */
function unitsIn(bytes: Uint8Array, bits: number): Units {
  if (bits <= 8) return bytes;
  const { buffer, byteOffset, length } = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
  return new (bits === 16 ? Uint16Array : Int32Array)(
    buffer as ArrayBuffer,
    byteOffset,
    Math.floor((8 * length) / bits),
  );
}

function gather(units: Units, bits: number, { starts, terms, run, columns, columnStride }: Matrices, width: number) {
  const places = placesOf(bits);
  const mask = -1 >>> (32 - bits);
  const lines = run === 0 ? 0 : (terms.length / run) * Math.ceil(run / places.length);
  const words = new Int32Array(starts.length * Math.ceil(columns / width) * lines * width);
  let line = -width;
  for (const start of starts) {
    for (let first = 0; first < columns; first += width) {
      const count = Math.min(width, columns - first);
      for (let k = 0; k < terms.length; k++) {
        const field = (k % run) % places.length;
        const place = places[field];
        const from = start + terms[k] + first * columnStride;
        if (field === 0) line += width;
        for (let i = 0; i < count; i++) words[line + i] |= (units[from + i * columnStride] & mask) << place;
      }
    }
  }
  return words;
}

/** The same matrices counted in words, if the source has each word's elements in a word of its own already. */
function inWords({ starts, terms, run, columns, columnStride }: Matrices, perWord: number): Matrices | undefined {
  const isWhole = (offset: number) => offset % perWord === 0;
  const isInPlace = (term: number, k: number) => (isWhole(k) ? isWhole(term) : term === terms[k - 1] + 1);
  if (![run, columnStride, ...starts].every(isWhole) || !terms.every(isInPlace)) return undefined;
  const counted = (offset: number) => offset / perWord;
  return {
    starts: starts.map(counted),
    terms: terms.filter((_, k) => isWhole(k)).map(counted),
    run: counted(run),
    columns,
    columnStride: counted(columnStride),
  };
}

/** From the order of a file, where each byte holds neighbours. */
function dealOut(words: Int32Array, bits: number): void {
  const perByte = 8 / bits;
  const places = placesOf(bits);
  const moved = Int32Array.from({ length: 4 * 256 }, (_, entry) =>
    places
      .subarray((entry >> 8) * perByte, ((entry >> 8) + 1) * perByte)
      .reduce((word, place, i) => word | ((((entry & 255) >> (i * bits)) & (2 ** bits - 1)) << place), 0),
  );
  for (let i = 0; i < words.length; i++) {
    const word = words[i];
    words[i] =
      moved[word & 255] |
      moved[256 + ((word >> 8) & 255)] |
      moved[512 + ((word >> 16) & 255)] |
      moved[768 + (word >>> 24)];
  }
}

/** Words of shape [matrices, panels, runs, words in a run, width]. What lies past a run or the last column is zero. */
export function packPanels(source: Tensor, matrices: Matrices, width: number): Int32Array<ArrayBuffer> {
  const { bits } = DTYPES[source.dtype];
  const whole = inWords(matrices, 32 / bits);
  if (!whole) return gather(unitsIn(source.bytes(), bits), bits, matrices, width);
  const words = gather(unitsIn(bits < 8 ? readAll(packedSource(source)) : source.bytes(), 32), 32, whole, width);
  if (bits < 8) dealOut(words, bits);
  return words;
}
