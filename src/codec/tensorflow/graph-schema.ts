// The messages of tensorflow/core/framework that a graph is made of.
import { type Decoded, deferred, type FieldType, message } from '../protobuf/schema.ts';
import { DataType } from './dtypes.ts';

export const mapEntry = <const V extends FieldType>(value: V) =>
  message('map entry', { key: [1, 'string'], value: [2, value] });

export const TensorShapeProto = message('TensorShapeProto', {
  dim: [2, message('Dim', { size: [1, 'size'] }), 'repeated'],
  unknown_rank: [3, 'bool'],
});
export type TensorShapeProto = Decoded<typeof TensorShapeProto>;

export const TensorProto = message('TensorProto', {
  dtype: [1, DataType],
  tensor_shape: [2, TensorShapeProto],
  tensor_content: [4, 'blob'],
  float_val: [5, 'float', 'repeated'],
  double_val: [6, 'double', 'repeated'],
  int_val: [7, 'int32', 'repeated'],
  string_val: [8, 'bytes', 'repeated'],
  scomplex_val: [9, 'float', 'repeated'],
  int64_val: [10, 'int64', 'repeated'],
  bool_val: [11, 'bool', 'repeated'],
  dcomplex_val: [12, 'double', 'repeated'],
  half_val: [13, 'int32', 'repeated'],
  uint32_val: [16, 'uint32', 'repeated'],
  uint64_val: [17, 'uint64', 'repeated'],
});
export type TensorProto = Decoded<typeof TensorProto>;

const FunctionName = message('NameAttrList', { name: [1, 'string'] });

const ListValue = message('ListValue', {
  s: [2, 'bytes', 'repeated'],
  i: [3, 'int64', 'repeated'],
  f: [4, 'float', 'repeated'],
  b: [5, 'bool', 'repeated'],
  type: [6, DataType, 'repeated'],
  shape: [7, TensorShapeProto, 'repeated'],
  tensor: [8, TensorProto, 'repeated'],
  func: [9, FunctionName, 'repeated'],
});

export const AttrValue = message('AttrValue', {
  list: [1, ListValue],
  s: [2, 'bytes'],
  i: [3, 'int64'],
  f: [4, 'float'],
  b: [5, 'bool'],
  type: [6, DataType],
  shape: [7, TensorShapeProto],
  tensor: [8, TensorProto],
  placeholder: [9, 'string'],
  func: [10, FunctionName],
});
export type AttrValue = Decoded<typeof AttrValue>;

export const NodeDef = message('NodeDef', {
  name: [1, 'string'],
  op: [2, 'string'],
  input: [3, 'string', 'repeated'],
  attr: [5, mapEntry(AttrValue), 'repeated'],
});
export type NodeDef = Decoded<typeof NodeDef>;

const ArgDef = message('ArgDef', {
  name: [1, 'string'],
  type: [3, DataType],
  type_attr: [4, 'string'],
  number_attr: [5, 'string'],
  type_list_attr: [6, 'string'],
});

export const OpDef = message('OpDef', {
  name: [1, 'string'],
  input_arg: [2, ArgDef, 'repeated'],
  output_arg: [3, ArgDef, 'repeated'],
  attr: [4, message('AttrDef', { name: [1, 'string'], default_value: [3, AttrValue] }), 'repeated'],
});
export type OpDef = Decoded<typeof OpDef>;

export const FunctionDef = message('FunctionDef', {
  signature: [1, OpDef],
  /** Most of a SavedModel is functions that no signature calls. */
  node_def: [3, deferred(NodeDef), 'repeated'],
  ret: [4, mapEntry('string'), 'repeated'],
});
export type FunctionDef = Decoded<typeof FunctionDef>;

export const GraphDef = message('GraphDef', {
  node: [1, NodeDef, 'repeated'],
  library: [2, message('FunctionDefLibrary', { function: [1, FunctionDef, 'repeated'] })],
  versions: [4, message('VersionDef', { producer: [1, 'int32'] })],
});
export type GraphDef = Decoded<typeof GraphDef>;

export function toMap<V>(entries: readonly { key?: string; value?: V }[]): Map<string, V> {
  const map = new Map<string, V>();
  for (const { key = '', value } of entries) if (value !== undefined) map.set(key, value);
  return map;
}
