// Our types and attributes as ONNX's messages.
import { fromByteString } from '../../base/byte-strings.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type AttributeProto, attribute, type Dimension, type TypeProto } from '../../codec/onnx/schema.ts';
import { codeOf, encodeTensor } from '../../codec/onnx/tensors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { AttrKind, AttrValue } from '../../ir/attrs.ts';
import type { Type } from '../../ir/types.ts';

/** A longer formula tells a reader nothing. */
const MAX_FORMULA_LENGTH = 80;

function encodeDim(size: Dim | undefined): Dimension {
  if (typeof size !== 'object') return size === undefined ? {} : { dim_value: size };
  const symbol = dim.asSymbol(size);
  if (symbol) return { dim_param: symbol.name };
  const isNamed = dim.symbolsOf(size).every((each) => dim.asSymbol(each)?.name !== undefined);
  const formula = isNamed ? dim.format(size) : '';
  return formula && formula.length <= MAX_FORMULA_LENGTH ? { dim_param: formula } : {};
}

export const encodeTensorType = (dtype: DType, shape: readonly (Dim | undefined)[] | undefined): TypeProto => ({
  tensor_type: { elem_type: codeOf(dtype), shape: shape && { dim: shape.map(encodeDim) } },
});

export function encodeType(type: Type): TypeProto | undefined {
  if (type.dtype === 'unknown') return undefined;
  if (type.kind === 'tensor') return encodeTensorType(type.dtype, type.shape);
  if (type.kind === 'optional') return { optional_type: { elem_type: encodeType(type.content) } };
  const shape = type.element === 'blank' ? undefined : type.element;
  return { sequence_type: { elem_type: encodeTensorType(type.dtype, shape) } };
}

const INT64_MAX = 2n ** 63n - 1n;
/** A number may have rounded the largest int64 up. */
const toInt64 = (value: number | bigint | boolean): bigint => (BigInt(value) > INT64_MAX ? INT64_MAX : BigInt(value));

export const intsAttribute = (name: string, values: readonly (number | bigint)[]): AttributeProto =>
  attribute(name, 'ints', values.map(toInt64));

export interface Attribute {
  readonly kind: AttrKind;
  readonly value: AttrValue | readonly bigint[];
}

export function encodeAttribute(name: string, { kind, value }: Attribute): AttributeProto {
  switch (kind) {
    case 'int':
    case 'axis':
    case 'bool':
      return attribute(name, 'i', toInt64(value as number | boolean));
    case 'dtype':
      return attribute(name, 'i', BigInt(codeOf(value as DType)));
    case 'float':
      return attribute(name, 'f', value as number);
    case 'string':
      return attribute(name, 's', fromByteString(value as string));
    case 'tensor':
      return attribute(name, 't', encodeTensor(value as Tensor));
    case 'ints':
      return intsAttribute(name, value as number[]);
    case 'floats':
      return attribute(name, 'floats', [...(value as number[])]);
    case 'strings':
      return attribute(name, 'strings', (value as string[]).map(fromByteString));
    case 'opaque':
      return attribute(name, 'tp', encodeType(value as Type));
    default:
      return fail('internal', `the attribute '${name}' has no ONNX form`);
  }
}
