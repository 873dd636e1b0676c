import { getOrInsert, product } from '../../base/arrays.ts';
import { toByteString } from '../../base/byte-strings.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { stridedOffsets } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { elementType, partType, typeName } from './dtypes.ts';
import type { TensorProto, TensorShapeProto } from './graph-schema.ts';

export interface ComplexTensor {
  readonly re: Tensor;
  readonly im: Tensor;
}

/** The sizes, with -1 for those that are unknown. Nothing where the rank is. */
export const dimsOf = (shape: TensorShapeProto | undefined): number[] | undefined =>
  shape?.unknown_rank ? undefined : (shape?.dim.map(({ size = 0 }) => size) ?? []);

export function fixedDims(shape: TensorShapeProto | undefined): number[] {
  const dims = dimsOf(shape);
  return dims?.every((extent) => extent >= 0) ? dims : fail('invalid-model', 'a stored tensor has an unknown size');
}

function listedValues(proto: TensorProto, name: string): readonly (Scalar | boolean)[] {
  if (name === 'string') return proto.string_val.map(toByteString);
  const lists = new Map<string, readonly (Scalar | boolean)[]>([
    ['float32', proto.float_val],
    ['float64', proto.double_val],
    ['float16', proto.half_val],
    ['bfloat16', proto.half_val],
    ['complex64', proto.scomplex_val],
    ['complex128', proto.dcomplex_val],
    ['int64', proto.int64_val],
    ['uint32', proto.uint32_val],
    ['uint64', proto.uint64_val],
    ['bool', proto.bool_val],
  ]);
  if (name.startsWith('float') && !lists.has(name)) fail('unsupported', `a ${name} constant is not supported`);
  return lists.get(name) ?? proto.int_val;
}

/** `width` numbers make one element. The last element that is listed fills the rest. */
function elementsOf(proto: TensorProto, dtype: DType, dims: readonly number[], width: number): Tensor {
  if (proto.tensor_content?.size) {
    if (dtype === 'string') fail('unsupported', 'a string constant in packed form is not supported');
    return Tensor.fromSource(dtype, dims, proto.tensor_content);
  }
  const values = listedValues(proto, typeName(proto.dtype));
  const bytes = bytesPerElement(dtype) || 8;
  checkExpansion(values.length * bytes, product(dims) * bytes, `a constant of shape [${dims}]`);
  if (values.length < width) return Tensor.zeros(dtype, dims);
  if (values.length > product(dims)) fail('invalid-model', `a constant of shape [${dims}] has ${values.length} values`);
  const valueAt = (i: number) => values[i] ?? values[values.length - width + (i % width)];
  const storage = values === proto.half_val ? 'uint16' : dtype;
  return new Tensor(dtype, dims, () => Tensor.generate(storage, dims, valueAt).data);
}

/** `elements` gives the numbers that are stored: for a complex tensor, pairs on a last axis. */
function readTensor(proto: TensorProto, elements = elementsOf): Tensor | ComplexTensor {
  const name = typeName(proto.dtype);
  const dims = fixedDims(proto.tensor_shape);
  const part = partType(name);
  if (!part) return elements(proto, elementType(name), dims, 1);
  const pairs = elements(proto, part, [...dims, 2], 2);
  const every = (start: number) =>
    new Tensor(part, dims, () => pairs.take(dims, stridedOffsets([product(dims)], [2], start)).data);
  return { re: every(0), im: every(1) };
}

const tensors = new WeakMap<TensorProto, Tensor | ComplexTensor>();

/** Always the same object for one message, so that a function that is inlined twice shares its weights. */
export const tensorFrom = (proto: TensorProto): Tensor | ComplexTensor =>
  getOrInsert(tensors, proto, () => readTensor(proto));

/** Gives a message the elements that its format stores elsewhere, perhaps in a narrower type. */
export function supplyTensor(proto: TensorProto, stored: Tensor | undefined, name: string): void {
  const supplied: typeof elementsOf = (_, dtype, dims, width) => {
    const isListed = proto.tensor_content?.size || listedValues(proto, typeName(proto.dtype)).length > 0;
    if (!stored && (isListed || product(dims) === 0)) return elementsOf(proto, dtype, dims, width);
    if (stored?.size !== product(dims)) fail('invalid-model', `the weights lack '${name}', of shape [${dims}]`);
    if (stored.dtype === dtype) return stored.reshape(dims);
    return new Tensor(dtype, dims, () => Tensor.of(dtype, dims, stored.values()).data);
  };
  tensors.set(proto, readTensor(proto, supplied));
}
