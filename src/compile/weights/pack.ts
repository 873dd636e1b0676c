// Packs weights into panels, ahead of time. Narrow ones share a word of 32 bits with their neighbours in depth:
//
//   bytes, with a depth of 6     a0 b0        word 0: a0 a1 a2 a3     word 1: b0 b1 b2 b3
//   and panels two wide          …  …    →    word 2: a4 a5  0  0     word 3: b4 b5  0  0
//                                a5 b5
//
// Those under a byte are dealt out to the word's four bytes in turn, so that one mask leaves four neighbours as bytes.
import { range, sum } from '../../base/arrays.ts';
import { type ByteSource, sourceOf } from '../../base/bytes.ts';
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

/** Some whole panels of one matrix, and the units of the source that they are made from. */
interface Piece {
  readonly start: number;
  readonly columns: number;
  readonly low: number;
  readonly high: number;
}

const PIECE_UNITS = 2 ** 18;

/** In order. Where a matrix lies column by column, each piece has a part of the source to itself. */
function piecesOf({ starts, terms, columns, columnStride }: Matrices, width: number): Piece[] {
  const least = terms.reduce((a, b) => Math.min(a, b));
  const most = terms.reduce((a, b) => Math.max(a, b));
  const length = columnStride > most - least ? width * Math.ceil(PIECE_UNITS / (columnStride * width)) : columns;
  return [...starts].flatMap((matrix) =>
    range(Math.ceil(columns / length)).map((i) => {
      const start = matrix + i * length * columnStride;
      const count = Math.min(length, columns - i * length);
      const across = (count - 1) * columnStride;
      return {
        start,
        columns: count,
        low: start + least + Math.min(across, 0),
        high: start + most + Math.max(across, 0) + 1,
      };
    }),
  );
}

let spare: WeakRef<Uint8Array> | undefined;

/** Memory that is good until the next call. The engine would let as many bytes as the weights have pile up as garbage. */
function scratch(length: number): Uint8Array {
  const last = spare?.deref();
  const bytes = last && last.length >= length ? last : new Uint8Array(length);
  spare = new WeakRef(bytes);
  return bytes;
}

/** Gives the units that start at a piece's `low`. A large source is read a piece at a time, if that reads it only once. */
function readerFor(source: ByteSource, bits: number, pieces: readonly Piece[]): (piece: Piece) => Units {
  const unitBytes = Math.ceil(bits / 8);
  const read = (low: number, high: number) => {
    const length = (high - low) * unitBytes;
    return unitsIn(source.read(low * unitBytes, length, scratch(length)), bits);
  };
  const first = pieces.reduce((least, { low }) => Math.min(least, low), Infinity);
  const end = pieces.reduce((most, { high }) => Math.max(most, high), 0);
  if (end - first > PIECE_UNITS && sum(pieces.map(({ low, high }) => high - low)) <= end - first)
    return ({ low, high }) => read(low, high);
  const units = read(first, end);
  return ({ low }) => units.subarray(low - first);
}

function gather(source: ByteSource, bits: number, matrices: Matrices, width: number, words: Int32Array): void {
  const { terms, run, columnStride } = matrices;
  const inWord = placesOf(bits);
  const places = terms.map((_, k) => inWord[(k % run) % inWord.length]);
  const mask = -1 >>> (32 - bits);
  const pieces = piecesOf(matrices, width);
  const unitsOf = readerFor(source, bits, pieces);
  let line = -width;
  for (const piece of pieces) {
    const units = unitsOf(piece);
    for (let first = 0; first < piece.columns; first += width) {
      const count = Math.min(width, piece.columns - first);
      const start = piece.start - piece.low + first * columnStride;
      for (let k = 0; k < terms.length; k++) {
        const place = places[k];
        if (place === 0) line += width;
        for (let i = 0, from = start + terms[k]; i < count; i++, from += columnStride)
          words[line + i] |= (units[from] & mask) << place;
      }
    }
  }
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

/**
 * Fills zeroed words of shape [matrices, panels, runs, words in a run, width]. What lies past a run or the last column
 * stays zero.
 */
export function packPanels(source: Tensor, matrices: Matrices, width: number, words: Int32Array): void {
  if (words.length === 0) return;
  const { bits } = DTYPES[source.dtype];
  const whole = inWords(matrices, 32 / bits);
  if (whole) gather(packedSource(source), 32, whole, width, words);
  else gather(source.source ?? sourceOf(source.bytes()), bits, matrices, width, words);
  if (whole && bits < 8) dealOut(words, bits);
}
