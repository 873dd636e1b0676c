// What model.bin holds: the weights as the kernels read them, or else narrowed, with the code that expands them.
import { type WeightLayout, weightWriter } from '../../compile/memory/plan.ts';
import { asPalette, type Narrowed, narrowFloats, type WeightStorage } from '../../compile/weights/narrow.ts';
import { unstamped } from '../../runtime/load/files.ts';
import { copying, EXPANDERS, expanding, type Piece, type WeightWriter } from '../../runtime/load/weights.ts';
import { quote } from './quote.ts';
import { tableOf, type Use } from './script.ts';
import { stampedFile } from './stamp.ts';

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
    if (size < MIN_ELEMENTS || (dtype !== 'float32' && dtype !== 'int32')) continue;
    // The integer kernels keep a centred byte in each half of an int32.
    const narrowed =
      dtype === 'int32'
        ? asPalette(new Int16Array(weights.buffer, offset, 2 * size))
        : narrowFloats(new Float32Array(weights.buffer, offset, size), dims, storage);
    if (!narrowed) continue;
    yield* plainUpTo(offset);
    yield { ...narrowed, to: offset, size: tensor.byteLength };
    done = offset + tensor.byteLength;
  }
  yield* plainUpTo(weights.length);
}

export function storeWeights(layout: WeightLayout, storage: WeightStorage | undefined): StoredWeights {
  const total = layout.bytes;
  const plain = stampedFile(total, weightWriter(layout));
  const parts = [...partsOf(plain.subarray(0, total), layout, storage)];
  let end = 0;
  const pieces = parts.map(({ form, bytes, params, to, size }): Piece => {
    const from = 4 * Math.ceil(end / 4);
    end = from + bytes.length;
    return [form, from, bytes.length, to, size, ...params];
  });
  if (end >= total * (storage ? 1 : 1 - MIN_SAVING)) return { file: plain, total };
  const file = stampedFile(end, (content) => {
    for (const [i, [, from]] of pieces.entries()) content.set(parts[i].bytes, from);
  });
  return { file, total, pieces };
}

export const restoring = ({ file, pieces }: StoredWeights): WeightWriter =>
  pieces ? expanding(unstamped(file), pieces, EXPANDERS) : copying(unstamped(file));

/** The same as an expression of `bytes` for model.mjs, with only the forms that are used. */
export function restoringScript({ pieces }: StoredWeights, bytes: string, use: Use): string {
  if (!pieces) return `${use('copying')}(${bytes})`;
  const forms = pieces.map(([form]) => form);
  return `${use('expanding')}(${bytes}, ${quote(pieces)}, ${tableOf(forms, use)})`;
}
