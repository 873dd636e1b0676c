// Tables whose rows can be looked up in panels: those that a product has packed, and those that are encoded.
import { range, sameItems } from '../../base/arrays.ts';
import { readAll, sameBytes } from '../../base/bytes.ts';
import { DTYPES } from '../../base/dtype.ts';
import { packedSize, packedSource } from '../../base/packed.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Access, Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Memory } from '../memory/buffers.ts';
import type { View } from '../memory/view.ts';
import { fieldOf, levelsIn } from './levels.ts';
import { placeOf } from './pack.ts';
import type { Packing, Panels } from './packing.ts';
import { packWeights } from './panels.ts';

export interface Table {
  /** The length of a row. */
  readonly depth: number;
  /** Gives a function from a position in the row to its element. */
  row(row: Expr): (position: Dim) => Expr;
  /** Where the elements lie as they are, how far apart those of a row do. */
  readonly stride?: number;
}

/** A row of the table is a column of its panels. */
function columnOf({ buffer, strides }: View, width: number, row: Expr): (line: Dim) => Access {
  const offset = e.add(e.mul(e.div(row, width), Number(strides[strides.length - 3])), e.rem(row, width));
  return (line) => ({ buffer, index: dim.mul(line, width), offset });
}

function floatTable(panels: View, depth: number, width: number): Table {
  const row = (picked: Expr) => {
    const at = columnOf(panels, width, picked);
    return (position: Dim) => e.load(at(position));
  };
  return { depth, row, stride: width };
}

/** For each position, its word, shifted so that its level comes first. */
function wordsOf({ words, dtype }: Panels, width: number, row: Expr): (position: Dim) => Expr {
  const { bits } = DTYPES[dtype];
  const at = columnOf(words, width, row);
  return (position) =>
    e.shr(e.load(at(dim.floorDiv(position, 32 / bits))), e.size(placeOf(dim.mod(position, 32 / bits), bits)));
}

function weightTable({ panels, width, window }: Packing): Table {
  const { words, dtype, scaling } = panels;
  const [depth] = window.depth;
  if (dtype === 'float32') return floatTable(words, depth, width);
  const row = (picked: Expr) => {
    const wordAt = wordsOf(panels, width, picked);
    if (!scaling) return (position: Dim) => levelsIn(wordAt(position), dtype, 0)(0);
    const { block, scales, zeros } = scaling;
    const scaleAt = columnOf(scales, width, picked);
    const zeroAt = typeof zeros === 'number' ? zeros : columnOf(zeros, width, picked);
    return (position: Dim) => {
      const which = dim.floorDiv(position, block);
      const zero = typeof zeroAt === 'number' ? zeroAt : e.cast(e.load(zeroAt(which)), 'int32');
      return e.mul(levelsIn(wordAt(position), dtype, zero)(0), e.load(scaleAt(which)));
    };
  };
  return { depth, row };
}

/** The bytes in which a file holds the levels. */
function byteTable({ panels, width, window }: Packing, { dtype }: Buffer): Table {
  const { bits } = DTYPES[panels.dtype];
  const perByte = 8 / bits;
  const row = (picked: Expr) => {
    const wordAt = wordsOf(panels, width, picked);
    const part = (byte: Dim, i: number) =>
      e.shl(fieldOf(wordAt(dim.add(dim.mul(byte, perByte), i)), 0, panels.dtype, false), i * bits);
    return (byte: Dim) =>
      e.cast(
        range(perByte)
          .map((i) => part(byte, i))
          .reduce(e.or),
        dtype,
      );
  };
  return { depth: window.depth[0] / perByte, row };
}

/** The packing that has all of a matrix, with its rows for columns. */
function packingAsTable(memory: Memory, buffer: Buffer): Packing | undefined {
  const dims = buffer.constant?.dims ?? [];
  return [...(memory.packings.get(buffer)?.values() ?? [])].find(
    ({ window: { columns, depth, strides } }) =>
      sameItems(dims, [columns, ...depth]) && sameItems(strides.slice(-2), [1, ...depth]),
  );
}

function holdAlike(a: Tensor, b: Tensor): boolean {
  if (packedSize(a.dtype, a.size) !== packedSize(b.dtype, b.size)) return false;
  const [ours, theirs] = [a, b].map(packedSource);
  return ours === theirs || sameBytes(readAll(ours), readAll(theirs));
}

/** For the levels or the scales of weights that a product has packed, which a model may look up apart. */
function partOfPacked(memory: Memory, buffer: Buffer, constant: Tensor): Table | undefined {
  for (const packed of memory.packings.keys()) {
    const { levels, quantization } = packed.encoded ?? {};
    const packing = levels && quantization && packingAsTable(memory, packed);
    if (!packing?.panels.scaling) continue;
    const { window, width, panels } = packing;
    const endsWithByte = (window.depth[0] * DTYPES[panels.dtype].bits) % 8 === 0;
    if (DTYPES[buffer.dtype].bits === 8 && endsWithByte && levels && holdAlike(constant, levels))
      return byteTable(packing, buffer);
    const blocks = Math.ceil(window.depth[0] / packing.panels.scaling.block);
    const hasEveryScale = buffer.dtype === 'float32' && constant.size === window.columns * blocks;
    if (hasEveryScale && quantization && holdAlike(constant, quantization.scales))
      return floatTable(packing.panels.scaling.scales, blocks, width);
  }
  return undefined;
}

export function tableFor(memory: Memory, buffer: Buffer): Table | undefined {
  const { constant, encoded } = buffer;
  if (!constant) return undefined;
  const packed = packingAsTable(memory, buffer);
  if (packed && buffer.dtype === 'float32') return weightTable(packed);
  if (!encoded || constant.rank !== 2) return partOfPacked(memory, buffer, constant);
  const [columns, depth] = constant.dims;
  const window = { offset: 0, strides: [1, depth], batch: [], depth: [depth], runAxes: 1, columns };
  return weightTable(packWeights(memory, buffer, window, 1));
}
