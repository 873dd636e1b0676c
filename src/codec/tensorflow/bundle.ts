// The tensor bundle: PREFIX.index and its data shards, which hold the variables of checkpoints and SavedModels.

import { BinaryReader } from '@bufbuild/protobuf/wire';
import { product, sum } from '../../base/arrays.ts';
import { toByteString } from '../../base/byte-strings.ts';
import { type ByteSource, bytesOf, encodeText, readAll, sliceSource } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { type Folder, openRequired } from '../../base/files.ts';
import { offsetOf, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { allocate, Tensor } from '../../base/tensor.ts';
import { checkedOnFirstRead, checkSum, crc32c, crcOf } from '../checksums.ts';
import { decode } from '../protobuf/decode.ts';
import { type Decoded, message } from '../protobuf/schema.ts';
import { masked } from './crc-mask.ts';
import { DataType, elementType, holdsElements, partType, typeName } from './dtypes.ts';
import { TensorShapeProto } from './graph-schema.ts';
import { keyFrom, readSortedTable } from './sorted-table.ts';
import { fixedDims } from './tensor.ts';

const Header = message('BundleHeaderProto', { num_shards: [1, 'int32'], endianness: [2, 'int32'] });
const Extent = message('Extent', { start: [1, 'size'], length: [2, 'size'] });
export const Slice = message('TensorSliceProto', { extent: [1, Extent, 'repeated'] });
const Entry = message('BundleEntryProto', {
  dtype: [1, DataType],
  shape: [2, TensorShapeProto],
  shard_id: [3, 'int32'],
  offset: [4, 'size'],
  size: [5, 'size'],
  crc32c: [6, 'fixed32'],
  slices: [7, Slice, 'repeated'],
});
type Entry = Decoded<typeof Entry>;
/** A range of one axis. With no length, it is the whole axis. */
export type Extent = Decoded<typeof Extent>;

/** TensorFlow's order-preserving code for a signed number: its length in unary, then its bits. */
function orderedSigned(value: number): number[] {
  if (value < 0) return orderedSigned(-1 - value).map((byte) => 255 - byte);
  let length = 1;
  while (value >= 2 ** (7 * length - 1)) length++;
  const bits = BigInt(value) | (((1n << BigInt(length)) - 1n) << BigInt(7 * length));
  return Array.from({ length }, (_, i) => Number((bits >> BigInt(8 * (length - 1 - i))) & 255n));
}

export function sliceKey(name: string, extents: readonly Extent[]): string {
  const rank = extents.length === 0 ? [0] : [1, extents.length];
  const ranges = extents.flatMap(({ start = 0, length = -1 }) => [start, length].flatMap(orderedSigned));
  return keyFrom([0, ...encodeText(name), 0, 1, ...rank, ...ranges]);
}

/** The shape of a part of a tensor, and where its elements lie in the whole. */
function placeOf(dims: readonly number[], given: readonly Extent[]) {
  // The axis of a complex number's parts is never sliced.
  const extents: readonly Extent[] = dims.length === given.length + 1 && dims.at(-1) === 2 ? [...given, {}] : given;
  const starts = extents.map(({ start = 0 }) => start);
  const sizes = extents.map(({ length }, axis) => length ?? dims[axis]);
  if (extents.length !== dims.length || dims.some((n, axis) => !(starts[axis] >= 0 && starts[axis] + sizes[axis] <= n)))
    fail('invalid-model', `a slice lies outside its variable of shape [${dims}]`);
  const strides = stridesOf(dims);
  return { sizes, offsets: () => stridedOffsets(sizes, strides, offsetOf(starts, strides)) };
}

export function sliceOf(whole: Tensor, extents: readonly Extent[]): Tensor {
  const { sizes, offsets } = placeOf(whole.dims, extents);
  return new Tensor(whole.dtype, sizes, () => whole.take(sizes, offsets()).data);
}

/** A variable from the parts that it was saved in. */
export function assemble(
  name: string,
  { dtype, dims }: Pick<Tensor, 'dtype' | 'dims'>,
  slices: readonly Decoded<typeof Slice>[],
  partAt: (extents: readonly Extent[], dims: readonly number[]) => Tensor | undefined,
): Tensor {
  const damaged = () => fail('invalid-model', `the parts of the variable '${name}' do not make up the whole`);
  const parts = slices.map(({ extent }) => {
    const { sizes, offsets } = placeOf(dims, extent);
    const part = partAt(extent, sizes);
    return part?.dtype === dtype && part.size === product(sizes) ? { part, offsets } : damaged();
  });
  if (sum(parts.map(({ part }) => part.size)) !== product(dims)) damaged();
  if (parts.length === 1) return parts[0].part.reshape(dims);
  return new Tensor(dtype, dims, () => {
    const whole = allocate(dtype, product(dims));
    for (const { part, offsets } of parts) {
      const { data } = part;
      for (const [i, offset] of offsets().entries()) whole[offset] = data[i];
    }
    return whole;
  });
}

function checkVariable(name: string, { crc32c: stored = 0 }: Entry, crc: number): void {
  checkSum(
    stored,
    masked(crc),
    `the variable '${name}'`,
    'The data file is damaged, or belongs to another checkpoint.',
  );
}

/** The two parts of a complex number lie side by side, which makes one more axis. */
function layoutOf(entry: Entry) {
  const type = typeName(entry.dtype);
  const part = partType(type);
  const dims = fixedDims(entry.shape);
  return part ? { dtype: part, dims: [...dims, 2] } : { dtype: elementType(type), dims };
}

export class Bundle {
  readonly #index: ReadonlyMap<string, Uint8Array>;
  readonly #shards: readonly ByteSource[];

  private constructor(index: ReadonlyMap<string, Uint8Array>, shards: readonly ByteSource[]) {
    this.#index = index;
    this.#shards = shards;
  }

  static async open(folder: Folder, prefix: string): Promise<Bundle> {
    const index = readSortedTable(readAll(await openRequired(folder, `${prefix}.index`)));
    const header = index.get('') ?? fail('invalid-model', "the checkpoint's index has no header");
    const { num_shards = 0, endianness } = decode(Header, header);
    if (endianness) fail('unsupported', 'a big-endian checkpoint is not supported');
    const padded = (number: number) => String(number).padStart(5, '0');
    const shards = [];
    for (let shard = 0; shard < num_shards; shard++)
      shards.push(await openRequired(folder, `${prefix}.data-${padded(shard)}-of-${padded(num_shards)}`));
    return new Bundle(index, shards);
  }

  /**
   * A variable, put together where it was saved in parts. Its elements are read when they are needed. There is none
   * for what is no tensor, such as the state of an iterator.
   */
  tensor(name: string): Tensor | undefined {
    const entry = this.#entry(keyFrom(encodeText(name)));
    if (!entry || !holdsElements(typeName(entry.dtype))) return undefined;
    if (entry.slices.length === 0) return this.#stored(name, entry);
    return assemble(name, layoutOf(entry), entry.slices, (extents) => {
      const part = this.#entry(sliceKey(name, extents));
      return part && this.#stored(name, part);
    });
  }

  /** The elements of a string tensor, as bytes. */
  strings(name: string): Uint8Array[] | undefined {
    const entry = this.#entry(keyFrom(encodeText(name)));
    return entry && this.#strings(name, entry);
  }

  #entry(key: string): Entry | undefined {
    const bytes = this.#index.get(key);
    return bytes && decode(Entry, bytes);
  }

  #source({ shard_id = 0, offset = 0, size = 0 }: Entry): ByteSource {
    const shard = this.#shards[shard_id] ?? fail('invalid-model', `the checkpoint has no shard ${shard_id}`);
    return sliceSource(shard, offset, size);
  }

  /** The lengths come first, then their checksum, then the strings. */
  #strings(name: string, entry: Entry): Uint8Array[] {
    const bytes = readAll(this.#source(entry));
    const count = product(fixedDims(entry.shape));
    const reader = new BinaryReader(bytes);
    const lengths = [];
    while (lengths.length < count && reader.pos + 4 < bytes.length) lengths.push(reader.uint32());
    let end = reader.pos + 4;
    if (lengths.length < count || end + sum(lengths) !== bytes.length)
      fail('invalid-model', 'a string tensor in the checkpoint is damaged');
    // The sum takes the lengths as 32-bit numbers, and then all that follows them.
    checkVariable(name, entry, crc32c(bytes.subarray(reader.pos), crc32c(bytesOf(Uint32Array.from(lengths)))));
    return lengths.map((length) => {
      end += length;
      return bytes.subarray(end - length, end);
    });
  }

  #stored(name: string, entry: Entry): Tensor {
    const { dtype, dims } = layoutOf(entry);
    if (dtype === 'string') return new Tensor(dtype, dims, () => this.#strings(name, entry).map(toByteString));
    const check = (whole: ByteSource) => checkVariable(name, entry, crcOf(whole, crc32c));
    return Tensor.fromSource(dtype, dims, checkedOnFirstRead(this.#source(entry), check));
  }
}
