// Packs weights into panels, ahead of time. Narrow ones share a word of 32 bits with their neighbours in depth:
//
//   bytes, with a depth of 6     a0 b0        word 0: a0 a1 a2 a3     word 1: b0 b1 b2 b3
//   and panels two wide          …  …    →    word 2: a4 a5  0  0     word 3: b4 b5  0  0
//                                a5 b5
import { DTYPES } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';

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

/** The elements as integers with the same bits. */
function unitsOf(tensor: Tensor): Uint8Array | Uint16Array | Int32Array {
  const { bits } = DTYPES[tensor.dtype];
  const bytes = tensor.bytes();
  if (bits <= 8) return bytes;
  const { buffer, byteOffset } = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
  return new (bits === 16 ? Uint16Array : Int32Array)(buffer as ArrayBuffer, byteOffset, tensor.size);
}

/** Words of shape [matrices, panels, runs, words in a run, width]. What lies past a run or the last column is zero. */
export function packPanels(source: Tensor, { starts, terms, run, columns, columnStride }: Matrices, width: number) {
  const { bits } = DTYPES[source.dtype];
  const units = unitsOf(source);
  const perWord = 32 / bits;
  const mask = -1 >>> (32 - bits);
  const lines = run === 0 ? 0 : (terms.length / run) * Math.ceil(run / perWord);
  const words = new Int32Array(starts.length * Math.ceil(columns / width) * lines * width);
  let line = -width;
  for (const start of starts) {
    for (let first = 0; first < columns; first += width) {
      const count = Math.min(width, columns - first);
      for (let k = 0; k < terms.length; k++) {
        const field = (k % run) % perWord;
        const from = start + terms[k] + first * columnStride;
        if (field === 0) line += width;
        for (let i = 0; i < count; i++) words[line + i] |= (units[from + i * columnStride] & mask) << (field * bits);
      }
    }
  }
  return words;
}
