// What model.bin holds: the weights as the kernels read them, or else narrowed, with the code that expands them.
import { sum } from '../../base/arrays.ts';
import { type WeightLayout, weightWriter } from '../../compile/memory/plan.ts';
import { type Narrowed, narrowFloats, type WeightStorage } from '../../compile/weights/narrow.ts';
import { STAMP_BYTES, unstamped } from '../../runtime/load/files.ts';
import { EXPANDERS, expand, type Piece, type WeightWriter } from '../../runtime/load/weights.ts';
import { tableOf, type Use } from './script.ts';
import { stampAfter } from './stamp.ts';

export interface StoredWeights {
  /** model.bin, which ends in its stamp. */
  readonly file: Uint8Array<ArrayBuffer>;
  /** Their size in memory. */
  readonly total: number;
  /** Absent where they are stored as they lie. */
  readonly pieces?: readonly Piece[];
}

const MIN_ELEMENTS = 1024;
/** Unless it was asked for, expanding must save this share of the file to be worth its time. */
const MIN_SAVING = 1 / 8;

/** Each narrowed tensor, and the bytes between them as they are. */
function* partsOf(weights: Uint8Array<ArrayBuffer>, layout: WeightLayout, storage: WeightStorage | undefined) {
  let done = 0;
  const plainUpTo = (end: number) => {
    const part: Narrowed = { form: 'plain', bytes: weights.subarray(done, end), params: [] };
    return end > done ? [{ ...part, to: done, size: end - done }] : [];
  };
  for (const { offset, tensor, dims } of layout.tensors) {
    const { dtype, size } = tensor;
    if (size < MIN_ELEMENTS || dtype !== 'float32') continue;
    const narrowed = narrowFloats(new Float32Array(weights.buffer, offset, size), dims, storage);
    if (!narrowed) continue;
    yield* plainUpTo(offset);
    yield { ...narrowed, to: offset, size: tensor.byteLength };
    done = offset + tensor.byteLength;
  }
  yield* plainUpTo(weights.length);
}

export function storeWeights(layout: WeightLayout, storage: WeightStorage | undefined): StoredWeights {
  const total = layout.bytes;
  const room = new Uint8Array(total + STAMP_BYTES);
  weightWriter(layout)(room);
  const parts = [...partsOf(room.subarray(0, total), layout, storage)];
  // Each part ends at a multiple of four bytes, and so no earlier than it will once it is expanded.
  const padded = ({ bytes }: Narrowed) => 4 * Math.ceil(bytes.length / 4);
  const length = sum(parts.map(padded));
  if (length >= total * (storage ? 1 : 1 - MIN_SAVING)) return { file: stampAfter(room, total), total };
  const start = total - length;
  let end = start;
  const pieces = parts.map((part): Piece => {
    const { form, bytes, params, to, size } = part;
    end += padded(part);
    return [form, end - bytes.length, bytes.length, to, size, ...params];
  });
  // Every part moves towards the front, so the file can take the weights' place.
  for (const [i, [, from]] of pieces.entries()) room.set(parts[i].bytes, from - start);
  return { file: stampAfter(room, length), total, pieces };
}

/** Where model.bin goes in the segment. It ends where the weights will. */
const startOf = ({ file, total }: StoredWeights): number => total - unstamped(file).length;

export const restoring =
  (stored: StoredWeights): WeightWriter =>
  (segment) => {
    segment.set(unstamped(stored.file), startOf(stored));
    expand(segment, stored.pieces ?? [], EXPANDERS);
  };

/** The same for model.mjs, with only the forms that are used. `writing` gives code that writes model.bin to an array. */
export function restoringScript(stored: StoredWeights, writing: (target: string) => string, use: Use): string {
  if (!stored.pieces) return `(segment) => ${writing('segment')}`;
  const forms = stored.pieces.map(([form]) => form);
  const expansion = `${use('expand')}(segment, pieces, ${tableOf(forms, use)})`;
  return `(segment) => { ${writing(`segment.subarray(${startOf(stored)})`)}; ${expansion}; }`;
}
