/**
 * Inside a function an edge names the result that it reads, so we need their order for each operator that has several.
 * SavedModels say it themselves. A test holds this to TensorFlow's registry, for every operator that we convert.
 */
const TABLE: Readonly<Record<string, string>> = {
  'ApproxTopK TopK TopKV2': 'values indices',
  'BlockLSTM BlockLSTMV2 LSTMBlockCell': 'i cs f o ci co h',
  CombinedNonMaxSuppression: 'nmsed_boxes nmsed_scores nmsed_classes valid_detections',
  CTCGreedyDecoder: 'decoded_indices decoded_values decoded_shape log_probability',
  'CudnnRNN CudnnRNNV2 CudnnRNNV3': 'output output_h output_c reserve_space host_reserved',
  'FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3':
    'y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3',
  GRUBlockCell: 'r u c h',
  ListDiff: 'out idx',
  MaxPoolWithArgmax: 'output argmax',
  'Merge RefMerge': 'output value_index',
  NonMaxSuppressionV4: 'selected_indices valid_outputs',
  NonMaxSuppressionV5: 'selected_indices selected_scores valid_outputs',
  QuantizeV2: 'output output_min output_max',
  RaggedRange: 'rt_nested_splits rt_dense_values',
  'SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits': 'loss backprop',
  SparseFillEmptyRows: 'output_indices output_values empty_row_indicator reverse_index_map',
  SparseReshape: 'output_indices output_shape',
  'StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg': 'key counter alg',
  'Switch RefSwitch': 'output_false output_true',
  TensorArrayConcatV3: 'value lengths',
  TensorArrayV3: 'handle flow',
  'TensorListConcat TensorListConcatV2': 'tensor lengths',
  TensorListPopBack: 'output_handle tensor',
  'Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2': 'y idx count',
};

export const RESULT_NAMES: ReadonlyMap<string, readonly string[]> = new Map(
  Object.entries(TABLE).flatMap(([ops, names]) => ops.split(' ').map((op) => [op, names.split(' ')])),
);
