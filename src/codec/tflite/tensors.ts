// The element types of TFLite, and the contents of its constants.

import { product } from '../../base/arrays.ts';
import { toByteString } from '../../base/byte-strings.ts';
import { type ByteSource, checkRange, dataViewOf, readAll } from '../../base/bytes.ts';
import { bytesPerElement, type DType, isDType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { partType } from '../tensorflow/dtypes.ts';
import type { TensorInfo } from './schema.ts';
import { densify } from './sparse.ts';

const TYPE_NAMES = (
  'float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant ' +
  'uint32 uint16 int4 bfloat16 int2 uint4 float8e4m3fn float8e5m2'
).split(' ');

/** The number that a file has for an element type, or -1 where the format lacks it. */
export const typeCode = (name: DType | 'resource'): number => TYPE_NAMES.indexOf(name);

/** Integers that are packed several to a byte. They are widened, since few runtimes take them. */
const PACKED: Readonly<Record<string, { bits: number; dtype: DType } | undefined>> = {
  int2: { bits: 2, dtype: 'int8' },
  int4: { bits: 4, dtype: 'int8' },
  uint4: { bits: 4, dtype: 'uint8' },
};

/** A DType, or 'complex64', 'complex128', 'resource' or 'variant'. */
export const typeName = ({ type }: TensorInfo): string => TYPE_NAMES[type] ?? `number ${type}`;

/** The type of a complex tensor's parts. */
export const partTypeOf = (info: TensorInfo): DType | undefined => partType(typeName(info));

export function dtypeOf(info: TensorInfo): DType {
  const name = typeName(info);
  if (!isDType(name)) fail('unsupported', `the tensor '${info.name}' is of type ${name}, which is not supported there`);
  return PACKED[name]?.dtype ?? name;
}

/** A count, an offset for each string and for the end, and then the text. */
function strings(dims: readonly number[], data: ByteSource): Tensor {
  const count = product(dims);
  const bytes = readAll(data);
  checkRange(bytes.length, 0, 4 * (count + 2));
  const view = dataViewOf(bytes);
  let total = 0;
  return Tensor.generate('string', dims, (i) => {
    const start = view.getInt32(4 * i + 4, true);
    const end = view.getInt32(4 * i + 8, true);
    checkRange(bytes.length, start, end - start);
    total += end - start;
    checkRange(bytes.length, 0, total);
    return toByteString(bytes.subarray(start, end));
  });
}

/** The first element is in the lowest bits. */
function unpacked(dtype: DType, bits: number, dims: readonly number[], data: ByteSource): Tensor {
  const perByte = 8 / bits;
  checkRange(data.size, 0, Math.ceil(product(dims) / perByte));
  return new Tensor(dtype, dims, () => {
    const bytes = readAll(data);
    const atTop = (i: number) => bytes[Math.floor(i / perByte)] << (32 - bits - (i % perByte) * bits);
    return Tensor.generate(dtype, dims, (i) => (dtype === 'int8' ? atTop(i) >> (32 - bits) : atTop(i) >>> (32 - bits)))
      .data;
  });
}

/** A complex tensor has its two parts on an extra last axis. */
export function decodeTensor(info: TensorInfo, data: ByteSource): Tensor {
  const { shape, sparsity, name } = info;
  if (shape.some((size) => size < 0)) fail('invalid-model', `the constant '${name}' has the shape [${shape}]`);
  const part = sparsity ? undefined : partTypeOf(info);
  if (part) return Tensor.fromSource(part, [...shape, 2], data);
  const dtype = dtypeOf(info);
  if (dtype === 'string') return strings(shape, data);
  const packed = PACKED[typeName(info)];
  const read = (dims: readonly number[]) =>
    packed ? unpacked(dtype, packed.bits, dims, data) : Tensor.fromSource(dtype, dims, data);
  if (!sparsity) return read(shape);
  const held = packed ? (data.size * 8) / packed.bits : Math.floor(data.size / bytesPerElement(dtype));
  return densify(read([held]), shape, sparsity);
}
