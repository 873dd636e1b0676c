import { toByteString } from '../../base/byte-strings.ts';
import { ATTRIBUTE_TYPES, type AttributeProto } from '../../codec/onnx/schema.ts';
import { decodeSparseTensor, decodeTensor, dtypeOf, type ExternalFiles } from '../../codec/onnx/tensors.ts';
import { type Coercion, standardCoercion } from '../common/attributes.ts';

type FieldName = keyof typeof ATTRIBUTE_TYPES;
const FIELDS = new Map<number, FieldName>(
  Object.entries(ATTRIBUTE_TYPES).map(([field, type]) => [type, field as FieldName]),
);

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);

/** Subgraphs and types stay as the file has them. */
export function attributeValue(proto: AttributeProto, files: ExternalFiles): unknown {
  // The oldest files give no type.
  const field = FIELDS.get(proto.type ?? 0) ?? [...FIELDS.values()].find((name) => isSet(proto[name])) ?? 'ints';
  switch (field) {
    case 'f':
      return proto.f ?? 0;
    case 'i':
      return proto.i ?? 0n;
    case 's':
      return proto.s ? toByteString(proto.s) : '';
    case 'strings':
      return proto.strings.map(toByteString);
    case 't':
      return proto.t && decodeTensor(proto.t, files);
    case 'sparse_tensor':
      return proto.sparse_tensor && decodeSparseTensor(proto.sparse_tensor, files);
    default:
      return proto[field];
  }
}

/** Element types are numbers, of which 0 means "not given". */
export const coerce: Coercion = (value, kind) =>
  kind === 'dtype' && typeof value === 'bigint' ? dtypeOf(Number(value)) : standardCoercion(value, kind);
