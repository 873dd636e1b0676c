// The narrower forms of one tensor of weights. runtime/load/weights.ts turns each back.
import { product } from '../../base/arrays.ts';
import { bytesOf } from '../../base/bytes.ts';
import { Tensor } from '../../base/tensor.ts';
import { roundedUp, toHalves, toLevels } from '../../passes/quantize/levels.ts';
import type { Form, Tiling } from '../../runtime/load/weights.ts';
import { exactHalvesOf, wordsOf } from './halves.ts';

export type WeightStorage = 'float16' | 'int8';

export interface Narrowed {
  readonly form: Form;
  readonly bytes: Uint8Array;
  readonly params: readonly number[];
}

const PALETTE_SIZE = 256;
/** With a scale of two bytes for each block, a weight takes 8.5 bits. */
const BLOCK_ROWS = 32;
const WIDEST_PANEL = 16;

function joined(first: ArrayBufferView, second: ArrayBufferView): Uint8Array {
  const bytes = new Uint8Array(first.byteLength + second.byteLength);
  bytes.set(bytesOf(first));
  bytes.set(bytesOf(second), first.byteLength);
  return bytes;
}

function asPalette(units: Int32Array): Narrowed | undefined {
  const values = new Map<number, number>();
  const picks = new Uint8Array(units.length);
  for (let i = 0; i < units.length; i++) {
    const pick = values.get(units[i]) ?? values.size;
    if (pick === PALETTE_SIZE) return undefined;
    if (pick === values.size) values.set(units[i], pick);
    picks[i] = pick;
  }
  return { form: 'palette', bytes: joined(Int32Array.from(values.keys()), picks), params: [] };
}

function asExactHalves(floats: Float32Array): Narrowed | undefined {
  const halves = exactHalvesOf(new Tensor('float32', [floats.length], floats));
  return halves && { form: halves.dtype as Form, bytes: halves.bytes(), params: [] };
}

/** A scale should serve one output channel, since channels may differ in size by orders of magnitude. */
function tilingOf(dims: readonly number[]): Tiling {
  const last = dims[dims.length - 1];
  const size = product(dims);
  const tiled = (depth: number, lanes: number): Tiling => [
    depth,
    lanes,
    Math.ceil(depth / Math.ceil(depth / BLOCK_ROWS)),
  ];
  if (dims.length > 2 && last <= WIDEST_PANEL) {
    // Packed as [...batch, panels, ...depth, width], where the batch is seldom there.
    const depths = dims.slice(1, -1).map((_, axis, inner) => product(inner.slice(axis)));
    return tiled(depths.findLast((depth) => depth >= BLOCK_ROWS) ?? depths[0], last);
  }
  // A table has a row for each entry, and a filter that is not packed has its channels innermost.
  return dims.length === 2 && last >= BLOCK_ROWS ? tiled(last, 1) : tiled(size / last, last);
}

const BFLOAT16_BITS = 8;

/** The scales are stored as bfloat16. */
function asInt8(floats: Float32Array, tiling: Tiling): Narrowed {
  const [depth, lanes, block] = tiling;
  const scheme = { dtype: 'int8', axis: 1, block, widen: (scale: number) => roundedUp(scale, BFLOAT16_BITS) } as const;
  const { levels, quantization } = toLevels(floats, [floats.length / (depth * lanes), depth, lanes], scheme);
  const scales = Uint16Array.from(wordsOf(quantization.scales), (word) => word >> 16);
  return { form: 'int8', bytes: joined(scales, levels), params: tiling };
}

/** The narrowest form that is exact, or that `storage` allows. Vectors, such as biases, are never rounded. */
export function narrowFloats(
  floats: Float32Array,
  dims: readonly number[],
  storage: WeightStorage | undefined,
): Narrowed | undefined {
  const palette = asPalette(wordsOf(floats));
  if (palette) return palette;
  if (!storage || dims.includes(floats.length)) return asExactHalves(floats);
  if (storage === 'int8' && floats.every((value) => Math.abs(value) < 2 ** 127)) {
    const levels = asInt8(floats, tilingOf(dims));
    if (levels.bytes.length < 2 * floats.length) return levels;
  }
  const exact = asExactHalves(floats);
  if (exact) return exact;
  const rounded = toHalves(floats);
  return rounded && asExactHalves(rounded);
}
