// The messages of onnx.proto that we read and write.
import { create, type Decoded, type Message, message } from '../protobuf/schema.ts';

const StringEntry = message('StringStringEntryProto', { key: [1, 'string'], value: [2, 'string'] });
const OperatorSetId = message('OperatorSetIdProto', { domain: [1, 'string'], version: [2, 'size'] });
export type OperatorSetId = Decoded<typeof OperatorSetId>;

export const TensorProto = message('TensorProto', {
  dims: [1, 'size', 'repeated'],
  data_type: [2, 'int32'],
  float_data: [4, 'float', 'repeated'],
  int32_data: [5, 'int32', 'repeated'],
  string_data: [6, 'bytes', 'repeated'],
  int64_data: [7, 'int64', 'repeated'],
  name: [8, 'string'],
  raw_data: [9, 'blob'],
  double_data: [10, 'double', 'repeated'],
  uint64_data: [11, 'uint64', 'repeated'],
  external_data: [13, StringEntry, 'repeated'],
  data_location: [14, 'int32'],
});
export type TensorProto = Decoded<typeof TensorProto>;
export const EXTERNAL_LOCATION = 1;

const SparseTensorProto = message('SparseTensorProto', {
  values: [1, TensorProto],
  indices: [2, TensorProto],
  dims: [3, 'size', 'repeated'],
});
export type SparseTensorProto = Decoded<typeof SparseTensorProto>;

const Dimension = message('Dimension', { dim_value: [1, 'size'], dim_param: [2, 'string'] });
export type Dimension = Decoded<typeof Dimension>;

const TensorTypeProto = message('TypeProto.Tensor', {
  elem_type: [1, 'int32'],
  shape: [2, message('TensorShapeProto', { dim: [1, Dimension, 'repeated'] })],
});

export interface TypeProto {
  tensor_type?: Decoded<typeof TensorTypeProto>;
  sequence_type?: { elem_type?: TypeProto };
  map_type?: { key_type?: number; value_type?: TypeProto };
  optional_type?: { elem_type?: TypeProto };
}

const anyType = (): Message<TypeProto> => TypeProto;
const TypeProto: Message<TypeProto> = message('TypeProto', {
  tensor_type: [1, TensorTypeProto],
  sequence_type: [4, message('TypeProto.Sequence', { elem_type: [1, anyType] })],
  map_type: [5, message('TypeProto.Map', { key_type: [1, 'int32'], value_type: [2, anyType] })],
  optional_type: [9, message('TypeProto.Optional', { elem_type: [1, anyType] })],
});

const ValueInfoProto = message('ValueInfoProto', {
  name: [1, 'string'],
  type: [2, TypeProto],
  doc_string: [3, 'string'],
});
export type ValueInfoProto = Decoded<typeof ValueInfoProto>;

const anyGraph = (): Message<GraphProto> => GraphProto;

export const AttributeProto = message('AttributeProto', {
  name: [1, 'string'],
  f: [2, 'float'],
  i: [3, 'int64'],
  s: [4, 'bytes'],
  t: [5, TensorProto],
  g: [6, anyGraph],
  floats: [7, 'float', 'repeated'],
  ints: [8, 'int64', 'repeated'],
  strings: [9, 'bytes', 'repeated'],
  tensors: [10, TensorProto, 'repeated'],
  graphs: [11, anyGraph, 'repeated'],
  tp: [14, TypeProto],
  type: [20, 'int32'],
  ref_attr_name: [21, 'string'],
  sparse_tensor: [22, SparseTensorProto],
});
export type AttributeProto = Decoded<typeof AttributeProto>;

/** The values of `AttributeProto.type`, by the field that they select. */
export const ATTRIBUTE_TYPES = {
  f: 1,
  i: 2,
  s: 3,
  t: 4,
  g: 5,
  floats: 6,
  ints: 7,
  strings: 8,
  tensors: 9,
  graphs: 10,
  sparse_tensor: 11,
  tp: 13,
} as const;

export function attribute<F extends keyof typeof ATTRIBUTE_TYPES>(name: string, field: F, value: AttributeProto[F]) {
  return create(AttributeProto, { name, type: ATTRIBUTE_TYPES[field], [field]: value });
}

export const NodeProto = message('NodeProto', {
  input: [1, 'string', 'repeated'],
  output: [2, 'string', 'repeated'],
  name: [3, 'string'],
  op_type: [4, 'string'],
  attribute: [5, AttributeProto, 'repeated'],
  doc_string: [6, 'string'],
  domain: [7, 'string'],
  overload: [8, 'string'],
});
export type NodeProto = Decoded<typeof NodeProto>;

export interface GraphProto {
  node: NodeProto[];
  name?: string;
  initializer: TensorProto[];
  doc_string?: string;
  input: ValueInfoProto[];
  output: ValueInfoProto[];
  value_info: ValueInfoProto[];
  sparse_initializer: SparseTensorProto[];
}

export const GraphProto: Message<GraphProto> = message('GraphProto', {
  node: [1, NodeProto, 'repeated'],
  name: [2, 'string'],
  initializer: [5, TensorProto, 'repeated'],
  doc_string: [10, 'string'],
  input: [11, ValueInfoProto, 'repeated'],
  output: [12, ValueInfoProto, 'repeated'],
  value_info: [13, ValueInfoProto, 'repeated'],
  sparse_initializer: [15, SparseTensorProto, 'repeated'],
});

const FunctionProto = message('FunctionProto', {
  name: [1, 'string'],
  input: [4, 'string', 'repeated'],
  output: [5, 'string', 'repeated'],
  attribute: [6, 'string', 'repeated'],
  node: [7, NodeProto, 'repeated'],
  opset_import: [9, OperatorSetId, 'repeated'],
  domain: [10, 'string'],
  attribute_proto: [11, AttributeProto, 'repeated'],
  value_info: [12, ValueInfoProto, 'repeated'],
  overload: [13, 'string'],
});
export type FunctionProto = Decoded<typeof FunctionProto>;

export const ModelProto = message('ModelProto', {
  ir_version: [1, 'size'],
  producer_name: [2, 'string'],
  producer_version: [3, 'string'],
  domain: [4, 'string'],
  model_version: [5, 'int64'],
  doc_string: [6, 'string'],
  graph: [7, GraphProto],
  opset_import: [8, OperatorSetId, 'repeated'],
  metadata_props: [14, StringEntry, 'repeated'],
  functions: [25, FunctionProto, 'repeated'],
});
export type ModelProto = Decoded<typeof ModelProto>;

export const subgraphsOf = (node: NodeProto): GraphProto[] => node.attribute.flatMap(({ g, graphs }) => g ?? graphs);
