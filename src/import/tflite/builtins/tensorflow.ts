// The builtins that mean what a TensorFlow operator does, and go through its converter.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import { typeName } from '../../../codec/tflite/tensors.ts';
import * as ops from '../../../ops/index.ts';
import { Attributes } from '../../common/attributes.ts';
import { type Edge, invoke, realTensor } from '../../tf-ops/converter.ts';
import { OPERATORS } from '../../tf-ops/operators/index.ts';
import { OPERAND_COUNTS } from '../../tf-ops/registry.ts';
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
  const { session } = scope.program;
  return invoke(converter, { op, b, edges, attrs, notify: session.notify, legacyState: session.options.legacyState });
}

const operands = (call: Call, count: number): Edge[] => range(count).map((position) => call.edge(position));

/** An operator with the same operands, and with attributes from its options or from a function. */
export function like(op: string, attrs?: options.Options<object> | ((call: Call) => object)): Converter {
  return (call) =>
    asTensorFlow(
      call,
      op,
      operands(call, OPERAND_COUNTS.get(op) ?? call.operator.inputs.length),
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
    const [result] = asTensorFlow(call, op, operands(call, 2));
    const { activation } = call.options(schema);
    return activation ? fused(call, realTensor(result), activation) : result;
  };

/** All the operands, of which there is at least one. */
const parts = (call: Call): Edge[] => operands(call, Math.max(call.operator.inputs.length, 1));

const random = (call: Call) => ({ ...call.options(options.Random), ...typed('dtype')(call) });
const splitCount = ({ operator }: Call) => ({ num_split: operator.outputs.length });

const spelled = (name: string) => name.toLowerCase().replace(/(?:^|_)(.)/g, (_, first) => first.toUpperCase());

/** Builtins whose name is the TensorFlow operator's, in capitals. */
const sameName = (names: string, attrs?: options.Options<object>): Converters =>
  Object.fromEntries(names.split(' ').map((name) => [name, like(spelled(name), attrs)]));

export const COMPUTING: Converters = {
  ...sameName('ABS CEIL COS ELU EXP FLOOR LOG LOGICAL_NOT LOG_SOFTMAX NEG ROUND RSQRT SIN SQRT'),
  ...sameName('SQUARE TANH WHERE RANK COMPLEX_ABS REAL IMAG MATRIX_DIAG'),
  ...sameName('ATAN2 EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM'),
  ...sameName('FLOOR_MOD POW SQUARED_DIFFERENCE FILL PAD BROADCAST_ARGS MATRIX_SET_DIAG SEGMENT_SUM'),
  ...sameName('RANGE SELECT SELECT_V2 SCATTER_ND SPARSE_TO_DENSE'),
  ...sameName('UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM'),
  ...sameName('MEAN SUM', options.Reducer),
  ADD: arithmetic('Add', options.Add),
  SUB: arithmetic('Sub', options.Sub),
  MUL: arithmetic('Mul', options.Mul),
  DIV: arithmetic('Div', options.Div),
  ADD_N: (call) => asTensorFlow(call, 'AddN', parts(call)),
  LOGISTIC: like('Sigmoid'),
  REDUCE_PROD: like('Prod', options.Reducer),
  REDUCE_MAX: like('Max', options.Reducer),
  REDUCE_MIN: like('Min', options.Reducer),
  REDUCE_ANY: like('Any', options.Reducer),
  REDUCE_ALL: like('All', options.Reducer),
  ARG_MAX: like('ArgMax', typed('output_type')),
  ARG_MIN: like('ArgMin', typed('output_type')),
  SHAPE: like('Shape', typed('out_type')),
  CUMSUM: like('Cumsum', options.Cumsum),
  TOPK_V2: like('TopKV2', typed('index_type', 1)),
  UNIQUE: like('Unique', typed('out_idx', 1)),
  ONE_HOT: like('OneHot', options.OneHot),
  PADV2: like('PadV2'),
  SPACE_TO_BATCH_ND: like('SpaceToBatchND'),
  // Bytes with no scale are summed in the result's type.
  BATCH_MATMUL: like('BatchMatMulV3', (call) => ({
    ...call.options(options.BatchMatMul),
    ...(typeName(call.outputInfo()) === 'int32' && call.input(0).dtype === 'int8' && typed('Tout')(call)),
  })),
  LOCAL_RESPONSE_NORMALIZATION: like('LRN', options.LocalResponseNormalization),
  RESIZE_BILINEAR: like('ResizeBilinear', options.ResizeBilinear),
  RESIZE_NEAREST_NEIGHBOR: like('ResizeNearestNeighbor', options.ResizeNearestNeighbor),
  FAKE_QUANT: like('FakeQuantWithMinMaxArgs', options.FakeQuant),
  RFFT2D: like('RFFT2D'),
  RANDOM_UNIFORM: like('RandomUniform', random),
  RANDOM_STANDARD_NORMAL: like('RandomStandardNormal', random),
  MULTINOMIAL: like('Multinomial', (call) => ({ ...call.options(options.Random), ...typed('output_dtype')(call) })),
  HASHTABLE_IMPORT: like('LookupTableImportV2'),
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
  ...sameName('EXPAND_DIMS TRANSPOSE TILE BROADCAST_TO GATHER_ND REVERSE_V2 SLICE'),
  SQUEEZE: like('Squeeze', options.Squeeze),
  UNPACK: like('Unpack', options.Unpack),
  SPLIT: like('Split', splitCount),
  SPLIT_V: like('SplitV', splitCount),
  SPACE_TO_DEPTH: like('SpaceToDepth', options.SpaceToDepth),
  DEPTH_TO_SPACE: like('DepthToSpace', options.DepthToSpace),
  BATCH_TO_SPACE_ND: like('BatchToSpaceND'),
  REVERSE_SEQUENCE: like('ReverseSequence', options.ReverseSequence),
  MIRROR_PAD: like('MirrorPad', (call) => ({
    mode: ['REFLECT', 'SYMMETRIC'][call.options(options.MirrorPad).mode],
  })),
  GATHER(call) {
    const { axis, batch_dims } = call.options(options.Gather);
    return asTensorFlow(call, 'GatherV2', [...operands(call, 2), call.b.scalar('int32', axis)], { batch_dims });
  },
  // The shape is an option in old files, which spell a scalar's as [0].
  RESHAPE(call) {
    const given = call.optional(1);
    const { new_shape } = call.options(options.Reshape);
    const isVector = given?.dtype === 'int32' && (given.tensor.shape?.length ?? 1) === 1;
    const shape = isVector ? given : call.b.ints(String(new_shape) === '0' ? [] : new_shape);
    return asTensorFlow(call, 'Reshape', [call.edge(0), shape]);
  },
  STRIDED_SLICE(call) {
    const { offset, ...masks } = call.options(options.StridedSlice);
    const begin = call.input(1);
    const end = offset ? call.b.op(ops.Add, [begin, call.input(2)]) : call.input(2);
    return asTensorFlow(call, 'StridedSlice', [call.edge(0), begin, end, call.input(3)], masks);
  },
};

/** These take no notice of a scale. */
export const ON_STORED: Converters = {
  ...sameName('ZEROS_LIKE BITWISE_XOR RIGHT_SHIFT'),
  CAST: like('Cast', typed('DstT')),
  BITCAST: like('Bitcast', typed('type')),
};
