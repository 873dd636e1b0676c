// What we need of TensorFlow's registry of operators. A test holds it to the real one.

import { create } from '../../codec/protobuf/schema.ts';
import { OpDef } from '../../codec/tensorflow/graph-schema.ts';

/**
 * Inside a function an edge names the result that it reads, so we need their order for each operator that has several.
 * A list is followed by the attribute that gives its length.
 */
const RESULTS: Readonly<Record<string, string>> = {
  'ApproxTopK TopK TopKV2': 'values indices',
  'BlockLSTM BlockLSTMV2 LSTMBlockCell': 'i cs f o ci co h',
  CombinedNonMaxSuppression: 'nmsed_boxes nmsed_scores nmsed_classes valid_detections',
  CTCGreedyDecoder: 'decoded_indices decoded_values decoded_shape log_probability',
  'CudnnRNN CudnnRNNV2 CudnnRNNV3': 'output output_h output_c reserve_space host_reserved',
  'FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3':
    'y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3',
  DenseToDenseSetOperation: 'result_indices result_values result_shape',
  GRUBlockCell: 'r u c h',
  ListDiff: 'out idx',
  LogMatrixDeterminant: 'sign log_abs_determinant',
  MaxPoolWithArgmax: 'output argmax',
  'Merge RefMerge': 'output value_index',
  NonMaxSuppressionV4: 'selected_indices valid_outputs',
  NonMaxSuppressionV5: 'selected_indices selected_scores valid_outputs',
  QuantizeV2: 'output output_min output_max',
  RaggedGather: 'output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values',
  RaggedRange: 'rt_nested_splits rt_dense_values',
  RaggedTensorFromVariant: 'output_nested_splits*output_ragged_rank output_dense_values',
  RaggedTensorToSparse: 'sparse_indices sparse_values sparse_dense_shape',
  'SampleDistortedBoundingBox SampleDistortedBoundingBoxV2': 'begin size bboxes',
  'SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits': 'loss backprop',
  'SparseConcat SparseReorder SparseSlice': 'output_indices output_values output_shape',
  SparseFillEmptyRows: 'output_indices output_values empty_row_indicator reverse_index_map',
  SparseReshape: 'output_indices output_shape',
  'StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg': 'key counter alg',
  SparseCross: 'output_indices output_values output_shape',
  StringNGrams: 'ngrams ngrams_splits',
  'StringSplit StringSplitV2': 'indices values shape',
  'UnicodeDecode UnicodeDecodeWithOffsets': 'row_splits char_values char_to_byte_starts',
  'Switch RefSwitch': 'output_false output_true',
  TensorArrayConcatV3: 'value lengths',
  TensorArrayV3: 'handle flow',
  'TensorListConcat TensorListConcatV2': 'tensor lengths',
  TensorListPopBack: 'output_handle tensor',
  'Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2': 'y idx count',
};

function definitionFrom(results: string): OpDef {
  const parts = results.split(' ').map((result) => result.split('*'));
  return create(OpDef, { output_arg: parts.map(([name, number_attr]) => ({ name, number_attr })) });
}

/** For files that do not define their operators. */
export const DEFINITIONS: ReadonlyMap<string, OpDef> = new Map(
  Object.entries(RESULTS).flatMap(([ops, results]) => ops.split(' ').map((op) => [op, definitionFrom(results)])),
);

/** The operators by their least number of operands, which their converters take for granted. */
const OPERANDS: Readonly<Record<number, string>> = {
  1: `LookupTableSize StaticRegexFullMatch StaticRegexReplace StringLength StringStrip StringToHashBucket
    StringToHashBucketFast StringToHashBucketStrong UnicodeDecode UnicodeDecodeWithOffsets
    Abs Acos Acosh AddN Angle AsString Asin Asinh Atan Atanh AudioSpectrogram AvgPool AvgPool3D Cast Ceil
    CheckNumerics CheckNumericsV2 ComplexAbs Conj Cos Cosh DataFormatDimMap DataFormatVecPermute
    DepthToSpace Einsum Elu EnsureShape Erf Erfc Exp Expm1
    ExtractImagePatches FFT FFT2D FFT3D FakeQuantWithMinMaxArgs Floor HSVToRGB IFFT IFFT2D IFFT3D Imag Inv
    Invert InvertPermutation IsFinite IsInf IsNan IsVariableInitialized L2Loss LRN LeakyRelu Log Log1p
    LogSoftmax LogicalNot LookupTableSizeV2 MatrixDeterminant MatrixDiag MatrixDiagPart MaxPool MaxPool3D
    MaxPoolWithArgmax Neg OnesLike Pack PreventGradient RGBToHSV RandomShuffle RandomStandardNormal
    RandomUniform Rank ReadVariableOp Real Reciprocal Relu Relu6 Rint Round Rsqrt Selu Shape ShapeN Sigmoid Sign
    Sin Sinh Size Snapshot Softmax Softplus Softsign SpaceToDepth Sqrt Square Squeeze StopGradient StringLower
    StringToNumber StringUpper Tan Tanh TensorArrayV3 TensorListConcat TensorListLength Unique UniqueWithCounts
    RaggedTensorFromVariant RaggedTensorToVariant StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg
    AccumulateNV2 BesselI0 BesselI0e Bitcast Cholesky DebugGradientIdentity DeepCopy Diag DiagPart Digamma Empty Erfinv
    ExtractVolumePatches GuaranteeConst Lgamma LogMatrixDeterminant MatrixInverse TopK TruncatedNormal
    Bucketize Identity IdentityN Unpack VarIsInitializedOp VariableShape Where ZerosLike`,
  2: `ReduceJoin RegexFullMatch StringNGrams StringSplit StringSplitV2 UnicodeEncode
    Add AddV2 AdjustContrastv2 AdjustHue AdjustSaturation All Any ArgMax ArgMin Assign AssignAdd
    AssignAddVariableOp AssignSub AssignSubVariableOp Assert AssignVariableOp Atan2 BatchMatMul BatchMatMulV2
    BatchMatMulV3 BiasAdd BiasAddV1 BitwiseAnd BitwiseOr BitwiseXor BroadcastArgs BroadcastTo CTCGreedyDecoder
    Complex Concat ConcatV2 Conv2D Conv3D Cumprod Cumsum DenseToDenseSetOperation DepthwiseConv2dNative Div
    DivNoNan DynamicPartition DynamicStitch EmptyTensorList Equal EuclideanNorm ExpandDims Fill FloorDiv
    FloorMod Gather GatherNd Greater GreaterEqual IRFFT IRFFT2D IRFFT3D LeftShift Less LessEqual LogicalAnd
    LogicalOr MatMul MatrixSetDiag Max Maximum Mean Mfcc Min Minimum MirrorPad Mod Mul MulNoNan Multinomial
    NotEqual Pad ParallelDynamicStitch Pow Prod RFFT RFFT2D RFFT3D RaggedTensorToSparse RealDiv Reshape
    ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResourceGather ResourceGatherNd
    ReverseSequence ReverseV2 RightShift SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Split SquaredDifference Sub Sum
    TensorArrayConcatV3 TensorArraySizeV3 TensorListFromTensor TensorListPopBack TensorListPushBack
    TensorListReserve TensorListResize TensorListStack Tile TopKV2 Transpose TruncateDiv TruncateMod Xdivy Xlogy
    ApproximateEqual ConjugateTranspose Conv Cross CumulativeLogsumexp Dilation2D InTopK ListDiff MatrixSolve
    MatrixTriangularSolve NthElement Reverse SparseMatMul UniqueV2 UniqueWithCountsV2 UnravelIndex
    BatchToSpace LowerBound SampleDistortedBoundingBox SpaceToBatch UpperBound Xlog1py _FusedMatMul
    StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformFullInt`,
  3: `InitializeTable LookupTableFind RegexReplace Substr UnsortedSegmentJoin
    BatchToSpaceND Bincount ClipByValue Conv2DBackpropInput Conv3DBackpropInputV2 DenseBincount
    FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel GatherV2 InitializeTableV2 LinSpace
    LookupTableFindV2 LookupTableImportV2 MatrixBandPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixSetDiagV2
    MatrixSetDiagV3 MaxPoolV2 PadV2 QuantizeAndDequantizeV2 QuantizeAndDequantizeV4 RaggedGather RaggedRange
    RandomUniformInt Range ResourceScatterAdd ResourceScatterMax ResourceScatterMin ResourceScatterNdAdd
    ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub ResourceScatterNdUpdate ResourceScatterSub
    ResourceScatterUpdate Roll ScatterAdd ScatterMax ScatterMin ScatterNd ScatterNdAdd ScatterNdMax ScatterNdMin
    ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate Select SelectV2 Slice SpaceToBatchND SparseReshape
    SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum SplitV TensorArrayGatherV3 TensorArrayReadV3
    TensorListConcatV2 TensorListGather TensorListGetItem TensorListScatter TensorListScatterIntoExistingList
    TensorListSetItem TensorListSplit TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub
    TensorScatterUpdate UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum
    DepthwiseConv2dNativeBackpropInput Dequantize FusedPadConv2D HistogramFixedWidth ImageProjectiveTransformV2 InTopKV2
    InplaceAdd InplaceSub InplaceUpdate NonMaxSuppression ScatterNdNonAliasingAdd SparseConcat SparseReorder SparseSoftmax
    SampleDistortedBoundingBoxV2 _FusedConv2D`,
  4: `RaggedBincount CropAndResize CudnnRNN CudnnRNNV2 NonMaxSuppressionV2 OneHot QuantizeAndDequantizeV3 RaggedTensorToTensor
    SparseFillEmptyRows SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments
    SparseSegmentSumWithNumSegments SparseToDense StridedSlice TensorArrayScatterV3 TensorArraySplitV3
    FusedResizeAndPadConv2D ImageProjectiveTransformV3 ScaleAndTranslate SparseDenseCwiseAdd SparseDenseCwiseDiv
    SparseDenseCwiseMul SparseReduceSum SparseTensorDenseAdd
    SparseTensorDenseMatMul TensorArrayWriteV3 TensorListScatterV2
    StatelessRandomNormalV2 StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformV2`,
  5: `CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 CudnnRNNV3 FusedBatchNorm FusedBatchNormV2
    BatchNormWithGlobalNormalization NonMaxSuppressionWithOverlaps ResourceStridedSliceAssign SparseBincount SparseSlice
    StridedSliceAssign TensorStridedSliceUpdate
    FusedBatchNormV3 MatrixDiagV2 MatrixDiagV3 NonMaxSuppressionV3 NonMaxSuppressionV4`,
  6: `CombinedNonMaxSuppression GRUBlockCell NonMaxSuppressionV5 StatelessRandomUniformIntV2`,
  8: `LSTMBlockCell`,
  9: `BlockLSTM BlockLSTMV2`,
};

export const OPERAND_COUNTS: ReadonlyMap<string, number> = new Map(
  Object.entries(OPERANDS).flatMap(([count, ops]) => ops.split(/\s+/).map((op) => [op, Number(count)])),
);
