// The builtins that mean what a TensorFlow operator does, and go through its converter.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import { typeName } from '../../../codec/tflite/tensors.ts';
import * as ops from '../../../ops/index.ts';
import { Attributes } from '../../kit/attributes.ts';
import { type Edge, invoke, realTensor } from '../../tensorflow/converter.ts';
import { OPERATORS } from '../../tensorflow/operators/index.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { fused } from './activation.ts';

export function asTensorFlow(
  { b, scope }: Call,
  op: string,
  edges: readonly Edge[],
  given: object = {},
): readonly Edge[] {
  const converter = OPERATORS.get(op) ?? fail('unsupported', `the operator ${op} is not supported`);
  const attrs = new Attributes(Object.entries(given));
  return invoke(converter, { op, b, edges, attrs, warn: scope.program.session.warn });
}

const operands = (call: Call, count: number): Edge[] => range(count).map((position) => call.edge(position));

/** An operator with that many operands, and with attributes from its options or from a function. */
export function like(op: string, count: number, attrs?: options.Options<object> | ((call: Call) => object)): Converter {
  return (call) =>
    asTensorFlow(
      call,
      op,
      operands(call, count),
      typeof attrs === 'function' ? attrs(call) : attrs && call.options(attrs),
    );
}

/** The attribute that gives the type of a result. */
const typed =
  (attribute: string, result = 0) =>
  (call: Call) => ({ [attribute]: typeName(call.outputInfo(result)) });

const arithmetic =
  (op: string, schema: options.Options<{ readonly activation: number }>): Converter =>
  (call) => {
    const [[result], { activation }] = [asTensorFlow(call, op, operands(call, 2)), call.options(schema)];
    return activation ? fused(call, realTensor(result), activation) : result;
  };

/** All the operands, of which there is at least one. */
const parts = (call: Call): Edge[] => operands(call, Math.max(call.operator.inputs.length, 1));

const random = (call: Call) => ({ ...call.options(options.Random), ...typed('dtype')(call) });
const splitCount = ({ operator }: Call) => ({ num_split: operator.outputs.length });
const padded = () => ({ pad_to_max_output_size: true });

const spelled = (name: string) => name.toLowerCase().replace(/(?:^|_)(.)/g, (_, first) => first.toUpperCase());

/** Builtins whose name is the TensorFlow operator's, in capitals. */
const sameName = (count: number, names: string, attrs?: options.Options<object>): Converters =>
  Object.fromEntries(names.split(' ').map((name) => [name, like(spelled(name), count, attrs)]));

export const COMPUTING: Converters = {
  ...sameName(1, 'ABS CEIL COS ELU EXP FLOOR LOG LOGICAL_NOT LOG_SOFTMAX NEG RELU RELU6 ROUND RSQRT SIGN SIN SQRT'),
  ...sameName(1, 'SQUARE TANH WHERE RANK COMPLEX_ABS REAL IMAG MATRIX_DIAG'),
  ...sameName(2, 'ATAN2 EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM'),
  ...sameName(
    2,
    'FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE PRELU FILL PAD BROADCAST_ARGS MATRIX_SET_DIAG SEGMENT_SUM',
  ),
  ...sameName(3, 'RANGE SELECT SELECT_V2 SCATTER_ND'),
  ...sameName(3, 'UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM'),
  ...sameName(4, 'SPARSE_TO_DENSE'),
  ...sameName(2, 'SUM MEAN', options.Reducer),
  ADD: arithmetic('Add', options.Add),
  SUB: arithmetic('Sub', options.Sub),
  MUL: arithmetic('Mul', options.Mul),
  DIV: arithmetic('Div', options.Div),
  ADD_N: (call) => asTensorFlow(call, 'AddN', parts(call)),
  LOGISTIC: like('Sigmoid', 1),
  LEAKY_RELU: like('LeakyRelu', 1, options.LeakyRelu),
  REDUCE_PROD: like('Prod', 2, options.Reducer),
  REDUCE_MAX: like('Max', 2, options.Reducer),
  REDUCE_MIN: like('Min', 2, options.Reducer),
  REDUCE_ANY: like('Any', 2, options.Reducer),
  REDUCE_ALL: like('All', 2, options.Reducer),
  ARG_MAX: like('ArgMax', 2, typed('output_type')),
  ARG_MIN: like('ArgMin', 2, typed('output_type')),
  SHAPE: like('Shape', 1, typed('out_type')),
  CUMSUM: like('Cumsum', 2, options.Cumsum),
  TOPK_V2: like('TopKV2', 2, typed('index_type', 1)),
  UNIQUE: like('Unique', 1, typed('out_idx', 1)),
  ONE_HOT: like('OneHot', 4, options.OneHot),
  PADV2: like('PadV2', 3),
  SPACE_TO_BATCH_ND: like('SpaceToBatchND', 3),
  BATCH_MATMUL: like('BatchMatMulV2', 2, options.BatchMatMul),
  LOCAL_RESPONSE_NORMALIZATION: like('LRN', 1, options.LocalResponseNormalization),
  RESIZE_BILINEAR: like('ResizeBilinear', 2, options.ResizeBilinear),
  RESIZE_NEAREST_NEIGHBOR: like('ResizeNearestNeighbor', 2, options.ResizeNearestNeighbor),
  FAKE_QUANT: like('FakeQuantWithMinMaxArgs', 1, options.FakeQuant),
  RFFT2D: like('RFFT2D', 2),
  NON_MAX_SUPPRESSION_V4: like('NonMaxSuppressionV4', 5, padded),
  NON_MAX_SUPPRESSION_V5: like('NonMaxSuppressionV5', 6, padded),
  RANDOM_UNIFORM: like('RandomUniform', 1, random),
  RANDOM_STANDARD_NORMAL: like('RandomStandardNormal', 1, random),
  MULTINOMIAL: like('Multinomial', 2, (call) => ({ ...call.options(options.Random), ...typed('output_dtype')(call) })),
  HASHTABLE: (call) => call.scope.program.table(call.options(options.Hashtable).table_id),
  HASHTABLE_IMPORT: like('LookupTableImportV2', 3),
  HASHTABLE_FIND(call) {
    const fallback = call.b.op(ops.Reshape, [call.input(2), []]);
    return asTensorFlow(call, 'LookupTableFindV2', [...operands(call, 2), fallback]);
  },
  HASHTABLE_SIZE: (call) =>
    call.b.op(ops.Reshape, [realTensor(asTensorFlow(call, 'LookupTableSizeV2', operands(call, 1))[0]), [1]]),
  // The parts of these two may differ in scale.
  PACK: (call) => asTensorFlow(call, 'Pack', parts(call), call.options(options.Pack)),
  CONCATENATION(call) {
    const { axis, activation } = call.options(options.Concatenation);
    if (activation) fail('unsupported', 'a fused activation is not supported here');
    return asTensorFlow(call, 'ConcatV2', [...parts(call), call.b.scalar('int32', axis)]);
  },
};

export const MOVING: Converters = {
  ...sameName(2, 'EXPAND_DIMS TRANSPOSE TILE BROADCAST_TO GATHER_ND REVERSE_V2'),
  SLICE: like('Slice', 3),
  SQUEEZE: like('Squeeze', 1, options.Squeeze),
  UNPACK: like('Unpack', 1, options.Unpack),
  SPLIT: like('Split', 2, splitCount),
  SPLIT_V: like('SplitV', 3, splitCount),
  SPACE_TO_DEPTH: like('SpaceToDepth', 1, options.SpaceToDepth),
  DEPTH_TO_SPACE: like('DepthToSpace', 1, options.DepthToSpace),
  BATCH_TO_SPACE_ND: like('BatchToSpaceND', 3),
  REVERSE_SEQUENCE: like('ReverseSequence', 2, options.ReverseSequence),
  MIRROR_PAD: like('MirrorPad', 2, (call) => ({
    mode: ['REFLECT', 'SYMMETRIC'][call.options(options.MirrorPad).mode],
  })),
  GATHER(call) {
    const { axis, batch_dims } = call.options(options.Gather);
    return asTensorFlow(call, 'GatherV2', [...operands(call, 2), call.b.scalar('int32', axis)], { batch_dims });
  },
  // The shape is an option in old files, which spell a scalar's as [0].
  RESHAPE(call) {
    const [given, { new_shape }] = [call.optional(1), call.options(options.Reshape)];
    const isVector = given?.dtype === 'int32' && (given.tensor.shape?.length ?? 1) === 1;
    const shape = isVector ? given : call.b.ints(String(new_shape) === '0' ? [] : new_shape);
    return asTensorFlow(call, 'Reshape', [call.edge(0), shape]);
  },
  STRIDED_SLICE(call) {
    const [{ offset, ...masks }, begin] = [call.options(options.StridedSlice), call.input(1)];
    const end = offset ? call.b.op(ops.Add, [begin, call.input(2)]) : call.input(2);
    return asTensorFlow(call, 'StridedSlice', [call.edge(0), begin, end, call.input(3)], masks);
  },
};

/** These take no notice of a scale. */
export const ON_STORED: Converters = {
  ...sameName(1, 'ZEROS_LIKE'),
  ...sameName(2, 'BITWISE_XOR RIGHT_SHIFT'),
  CAST: like('Cast', 1, typed('DstT')),
};
