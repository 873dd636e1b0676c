import { product } from '../../base/arrays.ts';
import { fromByteString, toByteString } from '../../base/byte-strings.ts';
import { type ByteSource, sliceSource, sourceOf } from '../../base/bytes.ts';
import { bytesPerElement, DTYPES, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { offsetOf, stridesOf } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { fromPacked, packedSize, packedSource } from '../../base/packed.ts';
import { allocate, Tensor } from '../../base/tensor.ts';
import { checkedOnFirstRead, checkSum } from '../checksums.ts';
import { create } from '../protobuf/schema.ts';
import { EXTERNAL_LOCATION, type SparseTensorProto, TensorProto } from './schema.ts';
import { sha1 } from './sha1.ts';

/** Each element type's number in ONNX, and the IR version that brought it. */
const ELEMENT_TYPES: Readonly<Record<DType, readonly [code: number, irVersion: number]>> = {
  unknown: [0, 3],
  float32: [1, 3],
  uint8: [2, 3],
  int8: [3, 3],
  uint16: [4, 3],
  int16: [5, 3],
  int32: [6, 3],
  int64: [7, 3],
  string: [8, 3],
  bool: [9, 3],
  float16: [10, 3],
  float64: [11, 3],
  uint32: [12, 3],
  uint64: [13, 3],
  bfloat16: [16, 4],
  float8e4m3fn: [17, 9],
  float8e4m3fnuz: [18, 9],
  float8e5m2: [19, 9],
  float8e5m2fnuz: [20, 9],
  uint4: [21, 10],
  int4: [22, 10],
  float4e2m1: [23, 11],
  float8e8m0: [24, 12],
  uint2: [25, 13],
  int2: [26, 13],
};

const BY_CODE = new Map(Object.entries(ELEMENT_TYPES).map(([dtype, [code]]) => [code, dtype as DType]));
const UNSUPPORTED = new Map([
  [14, 'complex64'],
  [15, 'complex128'],
  [27, 'float6e2m3'],
  [28, 'float6e3m2'],
]);

export const codeOf = (dtype: DType): number => ELEMENT_TYPES[dtype][0];
export const irVersionOfType = (dtype: DType): number => ELEMENT_TYPES[dtype][1];
export const dtypeOf = (code = 0): DType =>
  BY_CODE.get(code) ?? fail('unsupported', `the element type ${UNSUPPORTED.get(code) ?? code} is not supported`);

/** The files that hold external data, by the location that tensors give. */
export type ExternalFiles = ReadonlyMap<string, ByteSource>;

const externalField = (proto: TensorProto, key: string) =>
  proto.external_data.find((entry) => entry.key === key)?.value;

export const externalLocation = (proto: TensorProto): string | undefined =>
  proto.data_location === EXTERNAL_LOCATION ? (externalField(proto, 'location') ?? '') : undefined;

/** The file at `location`, held to the SHA-1 digests that the tensors in it give for it. */
export function checkedExternalFile(location: string, file: ByteSource, tensors: readonly TensorProto[]): ByteSource {
  const digests = tensors.flatMap((proto) => externalField(proto, 'checksum')?.match(/^[\da-f]{40}$/i) ?? []);
  if (digests.length === 0) return file;
  return checkedOnFirstRead(file, (whole) => {
    const actual = sha1(whole);
    const hint = 'The file is damaged, or belongs to another model.';
    for (const digest of digests) checkSum(digest.toLowerCase(), actual, `'${location}'`, hint);
  });
}

function rawData(proto: TensorProto, dtype: DType, files: ExternalFiles): ByteSource | undefined {
  const location = externalLocation(proto);
  if (location === undefined) return proto.raw_data;
  const file = files.get(location) ?? fail('io', `'${location}' holds the model's weights and is missing`);
  const [offset, length] = ['offset', 'length'].map((key) => {
    const text = externalField(proto, key) ?? '0';
    return /^\d+$/.test(text) ? Number(text) : fail('invalid-model', `the ${key} of external data is '${text}'`);
  });
  return sliceSource(file, offset, length || packedSize(dtype, product(proto.dims)));
}

function typedData(proto: TensorProto, dtype: DType): Tensor['data'] {
  const { storage } = DTYPES[dtype];
  if (!storage) return proto.string_data.map(toByteString);
  if (dtype === 'float32') return Float32Array.from(proto.float_data);
  if (dtype === 'float64') return Float64Array.from(proto.double_data);
  if (dtype === 'int64') return BigInt64Array.from(proto.int64_data);
  if (dtype === 'uint64') return BigUint64Array.from(proto.uint64_data);
  if (dtype === 'uint32') return Uint32Array.from(proto.uint64_data, Number);
  const data = new storage(proto.int32_data.length) as Int32Array;
  data.set(proto.int32_data);
  return data;
}

export function decodeTensor(proto: TensorProto, files: ExternalFiles = new Map()): Tensor {
  const { dims, name = '' } = proto;
  const dtype = dtypeOf(proto.data_type);
  if (dtype === 'unknown' || dims.some((extent) => extent < 0))
    fail('invalid-model', `the tensor '${name}' has no valid type and shape`);
  const raw = dtype === 'string' ? undefined : rawData(proto, dtype, files);
  if (dtype !== 'string' && DTYPES[dtype].bits < 8)
    return fromPacked(dtype, dims, raw ?? sourceOf(Uint8Array.from(proto.int32_data)));
  if (raw) return Tensor.fromSource(dtype, dims, raw);
  const data = typedData(proto, dtype);
  if (data.length !== product(dims))
    fail('invalid-model', `the tensor '${name}' has ${data.length} elements for shape [${dims}]`);
  return new Tensor(dtype, dims, data);
}

/** The dense form is made only when its elements are needed. */
export function decodeSparseTensor({ values, indices, dims }: SparseTensorProto, files: ExternalFiles): Tensor {
  if (!values || !indices) fail('invalid-model', 'a sparse tensor lacks its values or its indices');
  const items = decodeTensor(values, files);
  const positions = decodeTensor(indices, files);
  const size = product(dims);
  const strides = positions.rank === 1 ? [1] : stridesOf(dims);
  const coordinates = Array.from(positions.numbers());
  const bounds = positions.rank === 1 ? [size] : dims;
  const fits = (at: number, i: number) => at >= 0 && at < bounds[i % bounds.length];
  if (coordinates.length !== items.size * strides.length || !coordinates.every(fits))
    fail('invalid-model', `the indices of the sparse tensor '${values.name ?? ''}' do not fit it`);
  checkExpansion(items.byteLength, size * (bytesPerElement(items.dtype) || 8), 'a sparse tensor');
  return new Tensor(items.dtype, dims, () => {
    const data = allocate(items.dtype, size);
    for (let i = 0; i < items.size; i++)
      data[offsetOf(coordinates.slice(i * strides.length, (i + 1) * strides.length), strides)] = items.data[i];
    return data;
  });
}

export function encodeTensor(tensor: Tensor, name?: string): TensorProto {
  const content =
    tensor.dtype === 'string'
      ? { string_data: (tensor.data as string[]).map(fromByteString) }
      : { raw_data: packedSource(tensor) };
  return create(TensorProto, { name, dims: [...tensor.dims], data_type: codeOf(tensor.dtype), ...content });
}
