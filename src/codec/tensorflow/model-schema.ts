// The messages of tensorflow/core/protobuf that wrap a graph into a checkpoint or a SavedModel.
import { type Decoded, deferred, type Message, message } from '../protobuf/schema.ts';
import { DataType } from './dtypes.ts';
import { GraphDef, mapEntry, OpDef, TensorShapeProto } from './graph-schema.ts';

/** A sparse or composite tensor has no name. */
const TensorInfo = message('TensorInfo', {
  name: [1, 'string'],
  dtype: [2, DataType],
  tensor_shape: [3, TensorShapeProto],
  /** Only in the JSON of TF.js, where it marks a hash table. */
  resource_id: [1000, 'int32'],
});

export const SignatureDef = message('SignatureDef', {
  inputs: [1, mapEntry(TensorInfo), 'repeated'],
  outputs: [2, mapEntry(TensorInfo), 'repeated'],
});
export type SignatureDef = Decoded<typeof SignatureDef>;

const CollectionDef = message('CollectionDef', {
  node_list: [1, message('NodeList', { value: [1, 'string', 'repeated'] })],
});

const Child = message('ObjectReference', { node_id: [1, 'int32'], local_name: [2, 'string'] });

const SavedObject = message('SavedObject', {
  children: [1, Child, 'repeated'],
  function: [6, message('SavedFunction', { concrete_functions: [1, 'string', 'repeated'] })],
  bare_concrete_function: [8, message('SavedBareConcreteFunction', { concrete_function_name: [1, 'string'] })],
  variable: [7, message('SavedVariable', { dtype: [1, DataType], name: [6, 'string'] })],
  constant: [9, message('SavedConstant', { operation: [1, 'string'] })],
});

export interface StructuredValue {
  tensor_spec_value?: { name?: string; shape?: TensorShapeProto; dtype?: number };
  list_value?: { values: StructuredValue[] };
  tuple_value?: { values: StructuredValue[] };
  dict_value?: { fields: { key?: string; value?: StructuredValue }[] };
  named_tuple_value?: { values: { key?: string; value?: StructuredValue }[] };
}

const nested = (): Message<StructuredValue> => StructuredValue;
const Items = message('ListValue', { values: [1, nested, 'repeated'] });
const StructuredValue: Message<StructuredValue> = message('StructuredValue', {
  tensor_spec_value: [
    33,
    message('TensorSpecProto', { name: [1, 'string'], shape: [2, TensorShapeProto], dtype: [3, DataType] }),
  ],
  list_value: [51, Items],
  tuple_value: [52, Items],
  dict_value: [53, message('DictValue', { fields: [1, mapEntry(nested), 'repeated'] })],
  named_tuple_value: [54, message('NamedTupleValue', { values: [2, mapEntry(nested), 'repeated'] })],
});

const SavedConcreteFunction = message('SavedConcreteFunction', {
  bound_inputs: [2, 'int32', 'repeated'],
  canonicalized_input_signature: [3, StructuredValue],
  output_signature: [4, StructuredValue],
});

export const SavedObjectGraph = message('SavedObjectGraph', {
  nodes: [1, SavedObject, 'repeated'],
  concrete_functions: [2, mapEntry(SavedConcreteFunction), 'repeated'],
});
export type SavedObjectGraph = Decoded<typeof SavedObjectGraph>;

/** The checkpoint's side of the object graph. Its nodes are numbered as the SavedModel's are. */
export const TrackableObjectGraph = message('TrackableObjectGraph', {
  nodes: [
    1,
    message('TrackableObject', {
      attributes: [2, message('SerializedTensor', { checkpoint_key: [3, 'string'] }), 'repeated'],
    }),
    'repeated',
  ],
});

export const MetaGraphDef = message('MetaGraphDef', {
  meta_info_def: [
    1,
    message('MetaInfoDef', {
      stripped_op_list: [2, message('OpList', { op: [1, OpDef, 'repeated'] })],
      tags: [4, 'string', 'repeated'],
    }),
  ],
  graph_def: [2, GraphDef],
  saver_def: [3, message('SaverDef', { restore_op_name: [3, 'string'] })],
  collection_def: [4, mapEntry(CollectionDef), 'repeated'],
  signature_def: [5, mapEntry(SignatureDef), 'repeated'],
  asset_file_def: [6, message('AssetFileDef', { tensor_info: [1, TensorInfo], filename: [2, 'string'] }), 'repeated'],
  object_graph_def: [7, deferred(SavedObjectGraph)],
});
export type MetaGraphDef = Decoded<typeof MetaGraphDef>;

export const SavedModel = message('SavedModel', { meta_graphs: [2, MetaGraphDef, 'repeated'] });

export const CheckpointState = message('CheckpointState', { model_checkpoint_path: [1, 'string'] });
