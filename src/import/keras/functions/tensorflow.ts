// TensorFlow's functions, which Keras 2 saves as TFOpLambda layers, and its operators, which it saved before that.
import { isDType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { isJsonObject, type JsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { filled } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { decode, KerasTensor, leavesOf } from '../arguments.ts';
import type { LayerKind, LayerKinds } from '../call.ts';
import { literal, ownType } from '../constants.ts';
import { unitLength } from '../layers/normalizations.ts';
import { listIn, malformed } from '../spec.ts';
import { IMAGE_FUNCTIONS } from './images.ts';
import * as names from './names.ts';
import { norm as anyNorm } from './norms.ts';
import { applyTensorFlow, define, type Implementation, type Operands, type Signature } from './operands.ts';
import * as shared from './shared.ts';

const inMath = (
  table: readonly names.Names[],
  signature: Signature,
  implement: (op: string) => Implementation,
): LayerKinds => Object.fromEntries(table.map(([op, name]) => [`math.${name}`, define(signature, implement(op))]));

const position = (op: string) =>
  define(['x', 'axis', 'output_type'], (f) =>
    f.tf(op, [f.x, f.tensor('axis', 'int32', 0)], { output_type: f.dtype('output_type', 'int64') }),
  );

const cumulative = (op: string) =>
  define(['x', 'axis', 'exclusive', 'reverse'], (f) =>
    f.tf(op, [f.x, f.tensor('axis', 'int32', 0)], {
      exclusive: f.settings.raw('exclusive'),
      reverse: f.settings.raw('reverse'),
    }),
  );

const blocks = (op: string) =>
  define(['x', 'block_size', 'data_format'], (f) =>
    f.tf(op, [f.x], { block_size: f.settings.int('block_size'), data_format: f.settings.raw('data_format') }),
  );

const transpose = define(['x', 'perm', 'conjugate'], (f) => {
  f.settings.ignore('conjugate');
  return shared.permute(f);
});
const shape = define(['x', 'out_type'], (f) => f.tf('Shape', [f.x], { out_type: f.dtype('out_type', 'int32') }));
const squeeze = define(['x', { axis: ['axis', 'squeeze_dims'] }], shared.squeeze);
const pad = define(['x', { pads: 'paddings' }, 'mode', { value: 'constant_values' }], shared.pad);
const softmax = define(['x', 'axis'], shared.softmax(ops.Softmax));
const logSoftmax = define(['x', 'axis'], shared.softmax(ops.LogSoftmax));
const norm = define(['x', 'ord', 'axis', { keepdims: ['keepdims', 'keep_dims'] }], anyNorm);
const gather = define(['x', 'indices', 'validate_indices', 'axis', 'batch_dims'], (f) => {
  f.settings.ignore('validate_indices');
  const batch_dims = f.settings.int('batch_dims', 0);
  return f.tf('GatherV2', [f.x, f.tensor('indices'), f.tensor('axis', 'int32', batch_dims)], { batch_dims });
});
const gatherNd = define(['x', 'indices', 'batch_dims', 'bad_indices_policy'], (f) => {
  f.settings.apply({ bad_indices_policy: { refuse: true, unless: '' } });
  return f.b.op(ops.GatherND, [f.x, f.tensor('indices', 'int64')], { batch_dims: f.settings.int('batch_dims', 0) });
});
const size = define(['x', 'out_type'], (f) => f.tf('Size', [f.x], { out_type: f.dtype('out_type', 'int32') }));
const sorting = (result: number) =>
  define(['x', 'axis', 'direction', 'stable'], (f) => {
    f.settings.ignore('stable');
    const largest = f.settings.choice('direction', { ASCENDING: false, DESCENDING: true }, 'ASCENDING');
    return shared.sorted(f, [f.x, f.settings.int('axis', -1)], largest)[result];
  });
const REDUCING: Signature = ['x', { axis: ['axis', 'reduction_indices'] }, { keepdims: ['keepdims', 'keep_dims'] }];

/** `spread` gives the factor for a standard draw, from the two parameters. The first of those is the offset. */
const random = (op: string, first: string, second: string, spread: (f: Operands, a: Value, b: Value) => Value) =>
  define(['x', first, second, 'dtype', 'seed'], (f) => {
    const dtype = f.dtype('dtype', 'float32');
    if (!isFloat(dtype)) fail('unsupported', 'random integers are not supported');
    const offset = f.tensor(first, dtype, 0);
    const [draws] = f.tf(op, [f.shape('x')], { dtype, seed: f.has('seed') ? f.settings.int('seed') + 1 : 0 });
    return f.b.op(ops.Add, [f.b.op(ops.Mul, [draws, spread(f, offset, f.tensor(second, dtype, 1))]), offset]);
  });

/** A window's sizes or strides, which may be given for every axis, for the two of space, or once for both. */
function perAxis(f: Operands, name: string, fallback?: readonly number[]): readonly number[] {
  const given = f.ints(name, fallback);
  if (given.length > 2) return given;
  const spatial = [given[0], given[given.length - 1]];
  return f.settings.string('data_format', 'NHWC') === 'NCHW' ? [1, 1, ...spatial] : [1, ...spatial, 1];
}

const windowOf = (f: Operands) => ({
  strides: perAxis(f, 'strides'),
  padding: f.settings.string('padding'),
  data_format: f.settings.string('data_format', 'NHWC'),
});

const pool = (op: string) =>
  define(['x', 'ksize', 'strides', 'padding', 'data_format'], (f) =>
    f.tf(op, [f.x], { ksize: perAxis(f, 'ksize'), ...windowOf(f) }),
  );

const LRN_SETTINGS = ['depth_radius', 'bias', 'alpha', 'beta'];

/** A range has the last of these that any of its operands has. */
const RANGE_TYPES = ['int32', 'int64', 'float16', 'bfloat16', 'float32', 'float64'] as const;

export const TF_FUNCTIONS: LayerKinds = {
  ...inMath(names.UNARY, ['x'], shared.unary),
  ...inMath(names.REAL_UNARY, ['x'], shared.realUnary),
  ...inMath(names.BINARY, ['x', 'y'], shared.binary),
  ...inMath(names.COMPARISONS, ['x', 'y'], shared.comparison),
  ...inMath(names.DIVISIONS, ['x', 'y'], shared.division),
  ...inMath(names.LOGICAL, ['x', 'y'], shared.logical),
  ...inMath(names.REDUCTIONS, REDUCING, shared.reduction),
  ...Object.fromEntries(
    ['relu', 'relu6', 'elu', 'selu', 'softsign'].map((name) => [`nn.${name}`, define(['x'], shared.activation(name))]),
  ),
  '__operators__.add': define(['x', 'y'], shared.binary('AddV2')),
  '__operators__.eq': define(['x', { y: 'other' }], shared.binary('Equal')),
  '__operators__.ne': define(['x', { y: 'other' }], shared.binary('NotEqual')),
  '__operators__.getitem': define(['x', { key: 'slice_spec' }], shared.getItem),
  'compat.v1.floor_div': define(['x', 'y'], shared.binary('FloorDiv')),
  'math.atan2': define(['x', { y: 'x' }], shared.atan2),
  'math.add_n': define(['x'], (f) =>
    f.call.tensors.length === 1 && f.list('x').length === 1 ? f.call.tensor : f.tf('AddN', f.list('x')),
  ),
  'math.round': define(['x'], shared.round),
  'math.logical_not': define(['x'], shared.not),
  'math.reduce_variance': define(REDUCING, shared.variance),
  'math.reduce_std': define(REDUCING, shared.deviation),
  'math.reduce_logsumexp': define(REDUCING, shared.logSumExp),
  'math.argmax': position('ArgMax'),
  'math.argmin': position('ArgMin'),
  'math.cumsum': cumulative('Cumsum'),
  'math.cumprod': cumulative('Cumprod'),
  'math.top_k': define(['x', 'k', 'sorted'], shared.topK),
  'math.l2_normalize': define(['x', { axis: ['axis', 'dim'] }, 'epsilon'], (f) =>
    unitLength(f.b, f.real, shared.axesIn(f, f.x), f.settings.float('epsilon', 1e-12)),
  ),
  'linalg.matmul': define(
    ['x', { y: 'b' }, 'transpose_a', 'transpose_b', 'adjoint_a', 'adjoint_b', 'a_is_sparse', 'b_is_sparse'],
    (f) => {
      f.settings.ignore('a_is_sparse', 'b_is_sparse');
      const [adj_x, adj_y] = ['a', 'b'].map((side) =>
        [`transpose_${side}`, `adjoint_${side}`].map((name) => f.settings.bool(name, false)).includes(true),
      );
      // A constant takes the type of the tensor beside it.
      const types = leavesOf([f.settings.raw('x'), f.settings.raw('y')], KerasTensor).map(({ value }) => value.dtype);
      return f.tf('BatchMatMulV2', shared.factors(f, types), { adj_x, adj_y });
    },
  ),
  'linalg.band_part': define(['x', 'num_lower', 'num_upper'], (f) =>
    f.tf('MatrixBandPart', [f.x, f.tensor('num_lower'), f.tensor('num_upper')]),
  ),
  norm,
  'compat.v1.norm': norm,
  'nn.silu': define(['x', 'beta'], (f) => f.b.op(ops.Swish, [f.real], { alpha: f.settings.float('beta', 1) })),
  'nn.gelu': define(['x', 'approximate'], shared.gelu(false)),
  'nn.leaky_relu': define(['x', 'alpha'], shared.leakyRelu),
  'nn.softmax': softmax,
  'compat.v1.nn.softmax': softmax,
  'nn.log_softmax': logSoftmax,
  'compat.v1.math.log_softmax': logSoftmax,
  'nn.bias_add': define(['x', 'bias', 'data_format'], (f) =>
    f.tf('BiasAdd', f.promoted(['x', 'bias']), { data_format: f.settings.raw('data_format') }),
  ),
  'nn.depth_to_space': blocks('DepthToSpace'),
  'nn.space_to_depth': blocks('SpaceToDepth'),
  'image.resize': define(['x', 'size', 'method', { crop: 'preserve_aspect_ratio' }, 'antialias'], shared.resizeImages),
  ...IMAGE_FUNCTIONS,
  'nn.local_response_normalization': define(['x', ...LRN_SETTINGS], (f) =>
    f.tf('LRN', [f.x], Object.fromEntries(LRN_SETTINGS.map((name) => [name, f.settings.raw(name)]))),
  ),
  'nn.moments': define(['x', { axis: 'axes' }, 'shift', { keepdims: ['keepdims', 'keep_dims'] }], (f) => {
    f.settings.ignore('shift');
    return [shared.reduce(f, 'Mean', f.real), shared.variance(f)];
  }),
  fill: define([{ x: 'dims' }, 'value'], (f) => f.b.op(ops.Expand, [f.tensor('value'), f.shape('x')])),
  'nn.max_pool': pool('MaxPool'),
  'nn.max_pool2d': pool('MaxPool'),
  'nn.avg_pool': pool('AvgPool'),
  'nn.avg_pool2d': pool('AvgPool'),
  'random.normal': random('RandomStandardNormal', 'mean', 'stddev', (_, __, deviation) => deviation),
  'random.uniform': random('RandomUniform', 'minval', 'maxval', ({ b }, low, high) => b.op(ops.Sub, [high, low])),
  constant: define(['x', 'dtype'], (f) => f.tensor('x', f.dtype('dtype', f.x.dtype))),
  identity: define(['x'], (f) => f.x),
  stop_gradient: define(['x'], (f) => f.x),
  convert_to_tensor: define(['x', 'dtype'], shared.cast),
  cast: define(['x', 'dtype'], shared.cast),
  clip_by_value: define(['x', { low: 'clip_value_min' }, { high: 'clip_value_max' }], shared.clip),
  where: define(['x', { a: 'x' }, { b: 'y' }], shared.where),
  concat: define(['x', 'axis'], shared.concatenate),
  stack: define(['x', 'axis'], shared.pack),
  unstack: define(['x', 'num', 'axis'], shared.unstack),
  split: define(['x', { sizes: 'num_or_size_splits' }, 'axis', 'num'], (f) => {
    const axis = f.tensor('axis', 'int32', 0);
    const sizes = f.settings.raw('sizes');
    f.settings.ignore('num');
    if (typeof sizes === 'number') return f.tf('Split', [axis, f.x], { num_split: sizes });
    return f.tf('SplitV', [f.x, f.shape('sizes'), axis], { num_split: f.shape('sizes').shape[0] });
  }),
  expand_dims: define(['x', 'axis'], shared.expandDims),
  squeeze,
  'compat.v1.squeeze': squeeze,
  reshape: define(['x', 'shape'], shared.reshapeTo),
  transpose,
  'compat.v1.transpose': transpose,
  shape,
  'compat.v1.shape': shape,
  pad,
  'compat.v1.pad': pad,
  gather,
  'compat.v1.gather': gather,
  gather_nd: gatherNd,
  'compat.v1.gather_nd': gatherNd,
  size,
  'compat.v1.size': size,
  sort: sorting(0),
  argsort: sorting(1),
  repeat: define(['x', 'repeats', 'axis'], shared.repeated),
  tensordot: define(['x', { y: 'b' }, 'axes'], shared.tensorDot),
  realdiv: define(['x', 'y'], shared.binary('RealDiv')),
  ensure_shape: define(['x', 'shape'], (f) => {
    f.settings.ignore('shape');
    return f.x;
  }),
  reverse_sequence: define(['x', 'seq_lengths', 'seq_axis', 'batch_axis'], (f) =>
    f.tf('ReverseSequence', [f.x, f.tensor('seq_lengths')], {
      seq_dim: f.settings.int('seq_axis'),
      batch_dim: f.settings.int('batch_axis', 0),
    }),
  ),
  sequence_mask: define(['x', 'maxlen', 'dtype'], (f) => {
    const { b } = f;
    const lengths = f.tensor('x', f.has('maxlen') || !isFloat(f.x.dtype) ? 'int64' : undefined);
    const steps = f.has('maxlen') ? f.tensor('maxlen', 'int64') : b.op(ops.ReduceMax, [lengths], { keepdims: false });
    const mask = b.op(ops.Less, [b.op(ops.Range, [0, steps, 1]), b.op(ops.Unsqueeze, [lengths, [-1]])]);
    return ops.castTo(b, mask, f.dtype('dtype', 'bool'));
  }),
  'math.count_nonzero': define([...REDUCING, 'dtype'], (f) => shared.countNonzero(f, f.dtype('dtype', 'int64'))),
  'math.log_sigmoid': define(['x'], shared.activation('log_sigmoid')),
  'math.multiply_no_nan': define(['x', 'y'], shared.binary('MulNoNan')),
  tile: define(['x', 'multiples'], (f) => f.tf('Tile', [f.x, f.shape('multiples')])),
  slice: define(['x', 'begin', 'size'], (f) => f.tf('Slice', [f.x, f.shape('begin'), f.shape('size')])),
  reverse: define(['x', 'axis'], shared.flip),
  roll: define(['x', 'shift', 'axis'], shared.roll),
  broadcast_to: define(['x', 'shape'], shared.broadcastTo),
  zeros_like: define(['x', 'dtype'], shared.filledLike('ZerosLike')),
  ones_like: define(['x', 'dtype'], shared.filledLike('OnesLike')),
  zeros: define(['x', 'dtype'], (f) => filled(f.b, f.dtype('dtype', 'float32'), f.shape('x'))),
  ones: define(['x', 'dtype'], (f) => filled(f.b, f.dtype('dtype', 'float32'), f.shape('x'), 1)),
  one_hot: define(['x', 'depth', { on: 'on_value' }, { off: 'off_value' }, 'axis', 'dtype'], shared.oneHot),
  range: define(['x', 'limit', 'delta', 'dtype'], (f) => {
    const types = ['x', 'limit', 'delta'].filter((name) => f.has(name)).map((name) => f.tensor(name).dtype);
    const dtype = f.dtype('dtype', RANGE_TYPES.findLast((type) => types.includes(type)) ?? types[0]);
    const [start, limit] = f.has('limit') ? ['x', 'limit'] : ['limit', 'x'];
    return f.tf('Range', [f.tensor(start, dtype, 0), f.tensor(limit, dtype), f.tensor('delta', dtype, 1)]);
  }),
};

const TYPE_NAMES: Readonly<Record<string, string>> = { float: 'float32', double: 'float64', half: 'float16' };

/** An AttrValue, as protobuf's JSON has it. */
function attributeOf(value: unknown): unknown {
  if (!isJsonObject(value)) return malformed('an attribute is not an object');
  const [[kind, given] = []] = Object.entries(value);
  if (kind === 'list' && isJsonObject(given))
    return Object.entries(given).flatMap(([inner, items]) =>
      listIn(items, inner).map((item) => attributeOf({ [inner]: item })),
    );
  if (kind === 'i' || kind === 'f') return Number(given);
  if (kind === 'b') return given;
  if (kind === 's' && /^([\w+/]{4})*([\w+/]{2}==|[\w+/]{3}=)?$/.test(String(given))) return atob(String(given));
  if (kind !== 'type') return fail('unsupported', `an attribute of kind '${kind}' is not supported`);
  const name = String(given).replace('DT_', '').toLowerCase();
  return Object.hasOwn(TYPE_NAMES, name) ? TYPE_NAMES[name] : name;
}

/** The operators whose constants all have the type `T`. Those of the others are indices, unless they are floats. */
const TAKES_DATA = new RegExp(
  `^(${[...names.BINARY, ...names.COMPARISONS, ...names.DIVISIONS].map(([op]) => op).join('|')}|Atan2|Add|AddN|Div|BiasAdd|ClipByValue|Pack|(Batch)?MatMul(V2)?|Einsum|Conv.D|DepthwiseConv2dNative)$`,
);

export const TF_OP_LAYER: LayerKind = {
  isFunction: true,
  call(call) {
    const definition = call.config.raw('node_def');
    const constants = decode(call.layer.spec.config.constants) ?? {};
    call.config.ignore('constants');
    if (!isJsonObject(definition) || !isJsonObject(constants)) return malformed('a TensorFlowOpLayer has no node_def');
    const op = String(definition.op);
    const given = Object.entries((definition.attr ?? {}) as JsonObject).filter(([name]) => !name.startsWith('_'));
    const attrs = Object.fromEntries(given.map(([name, value]) => [name, attributeOf(value)]));
    const operands: unknown[] = [...call.tensors];
    for (const [place, constant] of Object.entries(constants)) operands.splice(Number(place), 0, constant);
    // The file keeps a constant's numbers, and not its type.
    const data = isDType(attrs.T) ? attrs.T : ownType(call.tensors);
    const isData = (i: number) =>
      TAKES_DATA.test(op) ||
      (/^(Select(V2)?|Fill)$/.test(op) && i > 0) ||
      (op === 'ConcatV2' && i < operands.length - 1) ||
      (op === 'PadV2' && i === 2);
    const edges = operands.map((operand, i) =>
      literal(call.b, operand, isData(i) && !(operand instanceof KerasTensor) ? data : ownType(operand)),
    );
    return applyTensorFlow(call, op, edges, attrs);
  },
};
