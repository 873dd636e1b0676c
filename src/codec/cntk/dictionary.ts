// CNTK saves everything as one dictionary of loosely typed entries.
import { product } from '../../base/arrays.ts';
import { type ByteSource, dataViewOf, readAll, sliceSource, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { decode } from '../protobuf/decode.ts';
import { type Decoded, type Message, message } from '../protobuf/schema.ts';
import { isLargeForm } from './signature.ts';

export class Axis {
  /** Counts from the axis that varies fastest. The largest values stand for groups of axes, and for dynamic ones. */
  readonly index: number;
  readonly name: string;
  /** Of the dynamic axes, a sequence's is ordered and the batch's is not. */
  readonly isOrdered: boolean;

  constructor(index: number, name: string, isOrdered: boolean) {
    this.index = index;
    this.name = name;
    this.isOrdered = isOrdered;
  }
}

/** A shape is a list of numbers in the file's order, fastest first. A tensor has its shape reversed, to be row-major. */
export type Entry = boolean | number | string | Axis | Tensor | Dictionary | readonly Entry[] | undefined;
export type Dictionary = ReadonlyMap<string, Entry>;

const NDShape = message('NDShape', { shape_dim: [1, 'size', 'repeated'] });
const PackedValues = message('Values', { value: [1, 'blob'] });

const NDArrayView = message('NDArrayView', {
  data_type: [1, 'int32'],
  storage_format: [2, 'int32'],
  shape: [3, NDShape],
  float_values: [4, PackedValues],
  double_values: [5, PackedValues],
});

interface DictionaryMessage {
  data: { key?: string; value?: unknown }[];
}

const Pair = message('DictionaryEntry', { key: [1, 'string'], value: [2, (): Message<unknown> => DictionaryValue] });
const DictionaryProto: Message<DictionaryMessage> = message('CNTK dictionary', { data: [2, Pair, 'repeated'] });

const DictionaryValue = message('DictionaryValue', {
  value_type: [2, 'int32'],
  bool_value: [3, 'bool'],
  int_value: [4, 'int32'],
  size_t_value: [5, 'int64'],
  float_value: [6, 'float'],
  double_value: [7, 'double'],
  string_value: [8, 'string'],
  nd_shape_value: [9, NDShape],
  axis_value: [10, message('Axis', { index: [1, 'int32'], name: [2, 'string'], is_ordered: [3, 'bool'] })],
  vector_value: [11, message('Vector', { value: [1, (): Message<unknown> => DictionaryValue, 'repeated'] })],
  dictionary_value: [12, DictionaryProto],
  nd_array_view_value: [13, NDArrayView],
});

const ELEMENT_TYPES = [undefined, 'float32', 'float64', 'uint8', 'float16', 'int8', 'int16'] as const;

/** Absent where the file leaves it to be inferred. */
export function elementType(code: number): 'float32' | 'float64' | 'float16' | undefined {
  if (!(code in ELEMENT_TYPES)) fail('invalid-model', `there is no data type ${code}`);
  const dtype = ELEMENT_TYPES[code];
  return dtype === 'uint8' || dtype === 'int8' || dtype === 'int16'
    ? fail('unsupported', `${dtype} tensors are not supported: CNTK has them only for custom operators`)
    : dtype;
}

/** Hands out the bytes of the next tensor of a large file. */
type Trailer = (size: number) => ByteSource;

function tensorOf(view: Decoded<typeof NDArrayView>, trailer: Trailer | undefined): Tensor {
  if (view.storage_format) fail('unsupported', 'sparse weights are not supported');
  const dtype = elementType(view.data_type ?? 0) ?? fail('invalid-model', 'a tensor has no data type');
  const dims = (view.shape?.shape_dim ?? []).toReversed();
  if (dims.some((size) => size < 0)) fail('invalid-model', 'a weight has no fixed shape, so it was never initialised');
  const [stored, width] = dtype === 'float64' ? ([dtype, 8] as const) : (['float32', 4] as const);
  const inline = (view.float_values ?? view.double_values)?.value;
  const source = inline ?? trailer?.(product(dims) * width) ?? sourceOf(new Uint8Array());
  const tensor = Tensor.fromSource(stored, dims, source);
  return dtype === stored ? tensor : new Tensor(dtype, dims, () => Tensor.of(dtype, dims, tensor.numbers()).data);
}

function entryOf(encoded: unknown, trailer: Trailer | undefined): Entry {
  const value = (encoded ?? {}) as Decoded<typeof DictionaryValue>;
  const { axis_value: axis, size_t_value: size } = value;
  if (axis) return new Axis(axis.index ?? 0, axis.name ?? '', axis.is_ordered ?? false);
  if (size !== undefined) return Number(size);
  if (value.vector_value) return value.vector_value.value.map((item) => entryOf(item, trailer));
  if (value.dictionary_value) return dictionaryOf(value.dictionary_value, trailer);
  if (value.nd_array_view_value) return tensorOf(value.nd_array_view_value, trailer);
  const number = value.int_value ?? value.float_value ?? value.double_value;
  return value.bool_value ?? number ?? value.string_value ?? value.nd_shape_value?.shape_dim;
}

const dictionaryOf = ({ data }: DictionaryMessage, trailer?: Trailer): Dictionary =>
  new Map(data.map(({ key = '', value }) => [key, entryOf(value, trailer)]));

const LARGE_HEADER_BYTES = 8;

export function readDictionary(file: ByteSource): Dictionary {
  if (!isLargeForm(file.read(0, Math.min(file.size, 4)))) return dictionaryOf(decode(DictionaryProto, readAll(file)));
  const length = dataViewOf(file.read(0, LARGE_HEADER_BYTES)).getUint32(4, true);
  let end = LARGE_HEADER_BYTES + length;
  return dictionaryOf(decode(DictionaryProto, file.read(LARGE_HEADER_BYTES, length)), (size) => {
    end += size;
    return sliceSource(file, end - size, size);
  });
}
