import { fail } from '../../base/errors.ts';
import type { TypeProto } from '../../codec/onnx/schema.ts';
import { dtypeOf } from '../../codec/onnx/tensors.ts';
import * as dim from '../../dim/index.ts';
import { listType, optionalType, type Type, tensorType } from '../../ir/types.ts';
import { dimFrom } from '../common/inputs.ts';

export function decodeType(proto: TypeProto | undefined): Type {
  const { tensor_type: tensor, sequence_type: sequence, optional_type: optional, map_type: map } = proto ?? {};
  if (map) fail('unsupported', 'maps are not supported');
  if (!sequence && !optional) {
    const shape = tensor?.shape?.dim.map((extent) => dimFrom(extent.dim_value ?? extent.dim_param));
    return tensorType(dtypeOf(tensor?.elem_type), shape);
  }
  const inner = decodeType((sequence ?? optional)?.elem_type);
  if (optional && inner.kind !== 'optional') return optionalType(inner);
  if (inner.kind !== 'tensor') fail('unsupported', 'nested sequences and optionals are not supported');
  // A name does not promise that the elements agree with each other.
  const element = inner.shape?.map((extent) => (typeof extent === 'number' ? extent : undefined));
  return listType(inner.dtype, dim.fresh(), element);
}

const holdsMap = (proto: TypeProto | undefined): boolean =>
  proto !== undefined && (proto.map_type !== undefined || holdsMap(proto.sequence_type?.elem_type));

/** The type of a value that we only pass along, so that one which the IR cannot say is merely unknown. */
export const decodeForeignType = (proto: TypeProto | undefined): Type =>
  decodeType(holdsMap(proto) ? undefined : proto);

export const declaredRank = (proto: TypeProto | undefined): number | undefined => proto?.tensor_type?.shape?.dim.length;
