// The tables of a TFLite file, with the names that schema.fbs gives their fields.
import { fail } from '../../base/errors.ts';
import { type Decoded, table } from '../flatbuffer/table.ts';

const QuantizationParameters = table({
  min: 'unread',
  max: 'unread',
  scale: ['float32'],
  zero_point: ['int64'],
  details_type: 'uint8',
  details: 'unread',
  quantized_dimension: 'int32',
});

const DimensionMetadata = table({
  format: 'int8',
  dense_size: 'int32',
  array_segments_type: 'uint8',
  array_segments: 'union',
  array_indices_type: 'uint8',
  array_indices: 'union',
});

const SparsityParameters = table({
  traversal_order: ['int32'],
  block_map: ['int32'],
  dim_metadata: [DimensionMetadata],
});
export type SparsityParameters = Decoded<typeof SparsityParameters>;

const TensorInfo = table({
  shape: ['int32'],
  type: 'int8',
  buffer: 'uint32',
  name: 'string',
  quantization: QuantizationParameters,
  is_variable: 'bool',
  sparsity: SparsityParameters,
  shape_signature: ['int32'],
  has_rank: 'bool',
  variant_tensors: 'unread',
  external_buffer: 'uint32',
});
export type TensorInfo = Decoded<typeof TensorInfo>;

const Operator = table({
  opcode_index: 'uint32',
  inputs: ['int32'],
  outputs: ['int32'],
  builtin_options_type: 'uint8',
  builtin_options: 'union',
  custom_options: 'bytes',
  custom_options_format: 'unread',
  mutating_variable_inputs: 'unread',
  intermediates: ['int32'],
  large_custom_options_offset: 'int64',
  large_custom_options_size: 'int64',
  builtin_options_2_type: 'uint8',
  builtin_options_2: 'union',
});
export type Operator = Decoded<typeof Operator>;

const SubGraph = table({
  tensors: [TensorInfo],
  inputs: ['int32'],
  outputs: ['int32'],
  operators: [Operator],
  name: 'string',
});
export type SubGraph = Decoded<typeof SubGraph>;

const TensorMap = table({ name: 'string', tensor_index: 'uint32' });

const SignatureDef = table({
  inputs: [TensorMap],
  outputs: [TensorMap],
  signature_key: 'string',
  deprecated_tag: 'unread',
  subgraph_index: 'uint32',
});
export type SignatureDef = Decoded<typeof SignatureDef>;

export const Model = table({
  version: 'uint32',
  operator_codes: [
    table({ deprecated_builtin_code: 'int8', custom_code: 'string', version: ['int32', 1], builtin_code: 'int32' }),
  ],
  subgraphs: [SubGraph],
  description: 'string',
  buffers: [table({ data: 'bytes', offset: 'int64', size: 'int64' })],
  metadata_buffer: 'unread',
  metadata: [table({ name: 'string', buffer: 'uint32' })],
  signature_defs: [SignatureDef],
});
export type Model = Decoded<typeof Model>;

/** The item that an index in the file refers to. */
export const itemAt = <T>(items: readonly T[], index: number, what: string): T =>
  items[index] ?? fail('invalid-model', `there is no ${what} ${index}`);
