// The options of the builtin operators. A field that means a TensorFlow attribute has that attribute's name, and
// one that only steers the integer kernels, or repeats what the tensors say, is unread unless we write it.
import { fail } from '../../base/errors.ts';
import { defaultsOf, type Fields, type RecordOf, type Schema } from '../flatbuffer/table.ts';
import type { Operator } from './schema.ts';

export interface Options<T> extends Schema<T> {
  /** Its number in the union. The first union ran out of numbers, so there is a second. */
  readonly code: number;
  readonly union: 1 | 2;
}

const options = <const F extends Fields>(code: number, fields: F, union: 1 | 2 = 1): Options<RecordOf<F>> => ({
  code,
  fields,
  union,
});

/** Options of another kind count as absent, as they do for the interpreter. */
export function optionsOf<T>(operator: Operator, schema: Options<T>): T {
  const [code, given] =
    schema.union === 1
      ? [operator.builtin_options_type, operator.builtin_options]
      : [operator.builtin_options_2_type, operator.builtin_options_2];
  if (!given || code !== schema.code) return defaultsOf(schema);
  if (given.exceeds(schema)) fail('unsupported', 'it sets an option from a newer version of TFLite');
  return given.read(schema);
}

const WINDOW = { padding: 'int8', stride_w: 'int32', stride_h: 'int32' } as const;
const CLIPPED_CELL = { activation: 'int8', cell_clip: 'float32', proj_clip: 'float32' } as const;

export const Conv2D = options(1, {
  ...WINDOW,
  activation: 'int8',
  dilation_w: ['int32', 1],
  dilation_h: ['int32', 1],
  quantized_bias_type: 'unread',
});
export const DepthwiseConv2D = options(2, {
  ...WINDOW,
  depth_multiplier: 'int32',
  activation: 'int8',
  dilation_w: ['int32', 1],
  dilation_h: ['int32', 1],
});
export const TransposeConv = options(49, { ...WINDOW, activation: 'int8', quantized_bias_type: 'unread' });
export const Conv3D = options(106, {
  padding: 'int8',
  stride_d: 'int32',
  stride_w: 'int32',
  stride_h: 'int32',
  activation: 'int8',
  dilation_d: ['int32', 1],
  dilation_w: ['int32', 1],
  dilation_h: ['int32', 1],
});
export const Pool2D = options(5, { ...WINDOW, filter_width: 'int32', filter_height: 'int32', activation: 'int8' });
export const FullyConnected = options(8, {
  activation: 'int8',
  weights_format: 'int8',
  keep_num_dims: 'bool',
  asymmetric_quantize_inputs: 'bool',
  quantized_bias_type: 'unread',
});
export const BatchMatMul = options(101, { adj_x: 'bool', adj_y: 'bool', asymmetric_quantize_inputs: 'unread' });
export const SVDF = options(6, { rank: 'int32', activation: 'int8', asymmetric_quantize_inputs: 'unread' });
export const RNN = options(7, { activation: 'int8', asymmetric_quantize_inputs: 'unread' });
export const SequenceRNN = options(31, {
  time_major: 'bool',
  activation: 'int8',
  asymmetric_quantize_inputs: 'unread',
});
export const BidirectionalSequenceRNN = options(70, {
  time_major: 'bool',
  activation: 'int8',
  merge_outputs: 'bool',
  asymmetric_quantize_inputs: 'unread',
});
export const LSTM = options(14, { ...CLIPPED_CELL, kernel_type: 'int8', asymmetric_quantize_inputs: 'unread' });
export const UnidirectionalSequenceLSTM = options(71, {
  ...CLIPPED_CELL,
  time_major: 'bool',
  asymmetric_quantize_inputs: 'unread',
  diagonal_recurrent_tensors: 'bool',
});
export const BidirectionalSequenceLSTM = options(69, {
  ...CLIPPED_CELL,
  merge_outputs: 'bool',
  time_major: ['bool', 1],
  asymmetric_quantize_inputs: 'unread',
});
export const Softmax = options(9, { beta: 'float32' });
export const Concatenation = options(10, { axis: 'int32', activation: 'int8' });
export const Add = options(11, { activation: 'int8', pot_scale_int16: ['bool', 1] });
export const Sub = options(28, { activation: 'int8', pot_scale_int16: ['bool', 1] });
export const Mul = options(21, { activation: 'int8' });
export const Div = options(29, { activation: 'int8' });
export const L2Norm = options(12, { activation: 'int8' });
export const LocalResponseNormalization = options(13, {
  depth_radius: 'int32',
  bias: 'float32',
  alpha: 'float32',
  beta: 'float32',
});
export const ResizeBilinear = options(15, {
  new_height: 'unread',
  new_width: 'unread',
  align_corners: 'bool',
  half_pixel_centers: 'bool',
});
export const ResizeNearestNeighbor = options(74, { align_corners: 'bool', half_pixel_centers: 'bool' });
export const Reshape = options(17, { new_shape: ['int32'] });
export const SpaceToDepth = options(19, { block_size: 'int32' });
export const DepthToSpace = options(94, { block_size: 'int32' });
export const Gather = options(23, { axis: 'int32', batch_dims: 'int32' });
export const Reducer = options(27, { keep_dims: 'bool' });
export const Squeeze = options(30, { squeeze_dims: ['int32'] });
export const StridedSlice = options(32, {
  begin_mask: 'int32',
  end_mask: 'int32',
  ellipsis_mask: 'int32',
  new_axis_mask: 'int32',
  shrink_axis_mask: 'int32',
  offset: 'bool',
});
export const Split = options(35, { num_splits: 'int32' });
export const SplitV = options(79, { num_splits: 'int32' });
export const ArgMax = options(40, { output_type: 'int8' });
export const ArgMin = options(57, { output_type: 'int8' });
export const Shape = options(55, { out_type: 'int8' });
export const FakeQuant = options(58, { min: 'float32', max: 'float32', num_bits: 'int32', narrow_range: 'bool' });
export const Pack = options(59, { values_count: 'unread', axis: 'int32' });
export const Unpack = options(64, { num: 'int32', axis: 'int32' });
export const OneHot = options(61, { axis: 'int32' });
export const LeakyRelu = options(75, { alpha: 'float32' });
export const MirrorPad = options(77, { mode: 'int8' });
export const ReverseSequence = options(87, { seq_dim: 'int32', batch_dim: 'int32' });
export const Cumsum = options(102, { exclusive: 'bool', reverse: 'bool' });
export const Random = options(114, { seed: 'int64', seed2: 'int64' });
export const Bucketize = options(115, { boundaries: ['float32'] });
export const Gelu = options(116, { approximate: 'bool' });
export const If = options(92, { then_subgraph_index: 'int32', else_subgraph_index: 'int32' });
export const While = options(93, { cond_subgraph_index: 'int32', body_subgraph_index: 'int32' });
export const CallOnce = options(103, { init_subgraph_index: 'int32' });
export const Hashtable = options(107, { table_id: 'int32', key_dtype: 'unread', value_dtype: 'unread' });
export const VarHandle = options(111, { container: 'string', shared_name: 'string' });
export const Composite = options(
  21,
  {
    name: 'unread',
    decomposition_subgraph_index: 'int32',
    composite_attributes: 'unread',
    composite_attributes_format: 'unread',
    version: 'unread',
  },
  2,
);
export const StablehloScatter = options(
  7,
  {
    indices_are_sorted: 'unread',
    update_window_dims: ['int64'],
    inserted_window_dims: ['int64'],
    scatter_dims_to_operand_dims: ['int64'],
    index_vector_dim: 'int64',
    unique_indices: 'unread',
    update_computation_subgraph_index: 'int32',
  },
  2,
);
export const StablehloPad = options(10, { low: ['int64'], high: ['int64'], interior: ['int64'] }, 2);
export const StablehloReduceWindow = options(
  13,
  {
    window_dimensions: ['int64'],
    window_strides: ['int64'],
    base_dilations: ['int64'],
    window_dilations: ['int64'],
    padding: ['int64'],
    body_subgraph_index: 'int32',
  },
  2,
);
export const StablehloGather = options(
  16,
  {
    offset_dims: ['int64'],
    collapsed_slice_dims: ['int64'],
    start_index_map: ['int64'],
    index_vector_dim: 'int64',
    slice_sizes: ['int64'],
    indices_are_sorted: 'unread',
  },
  2,
);
export const ReduceWindow = options(20, { reduce_function: 'int32' }, 2);
