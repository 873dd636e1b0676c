// The functions of keras.ops, which Keras 3 saves as nodes beside the layers.
import { range, repeat, sameItems } from '../../../base/arrays.ts';
import { DTYPES, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  int64,
  plus,
  reshape,
  sizeOf,
  sizesOf,
  sliceAxis,
  transpose,
  truncate,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { reverse, subscript } from '../../tf-ops/strided-slice.ts';
import type { LayerKind, LayerKinds } from '../call.ts';
import { literal, ownType } from '../constants.ts';
import { fixedSize } from '../layers/settings.ts';
import { snakeCase } from '../spec.ts';
import { accumulatorType, areInt8, contract, resultType } from '../types.ts';
import { KERAS_INDEXING } from './keras-indexing.ts';
import { KERAS_NETWORKS } from './keras-networks.ts';
import { KERAS_NUMERICS, onlyFloats } from './keras-numerics.ts';
import * as names from './names.ts';
import { norm, normalize } from './norms.ts';
import { define, type Implementation, type Operands, PAIR, REDUCING, type Signature } from './operands.ts';
import * as shared from './shared.ts';

const byClass = (
  table: readonly names.Names[],
  signature: Signature,
  implement: (op: string) => Implementation,
): LayerKinds =>
  Object.fromEntries(table.flatMap(([op, , name]) => (name ? [[name, define(signature, implement(op))]] : [])));

const { alongAxis } = shared;
const MAX_DIFFERENCES = 64;

/** `x` as numbers. */
const counted = (f: Operands) => (f.x.dtype === 'bool' ? f.tensor('x', 'int32') : f.x);

const pairOf = (f: Operands) => f.promoted(['x', 'y'], { weak: false });

/** Before 3.11, no type means float32. */
function convert(f: Operands) {
  const off = { refuse: true, unless: false } as const;
  f.settings.apply({ sparse: off, ragged: off });
  const isDefault = !f.has('dtype') && f.x.dtype !== 'float32' && !f.call.writer.since(3, 11);
  return isDefault ? f.tensor('x', 'float32') : shared.cast(f);
}

function absolute(f: Operands) {
  const { kind } = DTYPES[f.x.dtype];
  return kind === 'uint' || kind === 'bool' ? f.unchanged : f.tf('Abs', [f.x]);
}

/** Unsigned integers are raised as int32. */
function power(f: Operands) {
  const operands = f.promoted(['x', 'y']);
  const [{ dtype }] = operands;
  if (DTYPES[dtype].kind !== 'uint') return f.tf('Pow', operands);
  return ops.castTo(f.b, f.b.op(ops.Pow, [f.tensor('x', 'int32'), f.tensor('y', 'int32')]), dtype);
}

function round(f: Operands) {
  const { b, x } = f;
  const decimals = f.settings.int('decimals', 0);
  if (decimals === 0 || (decimals > 0 && !isFloat(x.dtype))) return shared.round(f);
  const scaled = b.op(ops.Mul, [isFloat(x.dtype) ? x : f.tensor('x', 'float32'), 10 ** decimals]);
  return ops.castTo(b, b.op(ops.Div, [b.op(ops.Round, [scaled]), 10 ** decimals]), x.dtype);
}

/** From 3.16 the quotient of floats agrees with their remainder, as in Python: 1 // 0.1 is 9. */
function floorDivide(f: Operands) {
  const { b } = f;
  const operands = f.promoted(['x', 'y']);
  if (!isFloat(operands[0].dtype) || !f.call.writer.since(3, 16)) return f.tf('FloorDiv', operands);
  const [x, y] = f.reals(operands);
  const rest = b.op(ops.Mod, [x, y], { fmod: true });
  const opposed = b.op(ops.Less, [b.op(ops.Mul, [rest, b.op(ops.Sign, [y])]), 0]);
  const quotient = b.op(ops.Sub, [b.op(ops.Div, [b.op(ops.Sub, [x, rest]), y]), ops.castTo(b, opposed, x.dtype)]);
  return b.op(ops.Where, [b.op(ops.Equal, [y, 0]), b.op(ops.Div, [x, y]), b.op(ops.Round, [quotient])]);
}

function matmul(f: Operands): Value {
  const given = [f.x, f.tensor('y')];
  const widens = areInt8(given.map(({ dtype }) => dtype)) && given.every(({ rank }) => rank > 1);
  return contract(f.b, pairOf(f), widens, (operands) => f.b.op(ops.MatMul, operands));
}

function diff(f: Operands) {
  const { b } = f;
  const axis = normalizeAxis(f.settings.int('axis', -1), f.x.rank);
  const order = f.settings.int('n', 1);
  if (order < 0 || order > MAX_DIFFERENCES) fail('unsupported', `n=${order} is not supported`);
  const step = (x: Value) =>
    b.node(x.dtype === 'bool' ? ops.Xor : ops.Sub, [
      sliceAxis(b, x, axis, 1, sizeOf(b, x, axis)),
      sliceAxis(b, x, axis, 0, -1),
    ]).output;
  return order === 0 ? f.unchanged : range(order).reduce(step, f.x);
}

const position = (op: typeof ops.ArgMax) =>
  define(REDUCING, (f) => {
    const [x, axis] = alongAxis(f, counted(f));
    const keepdims = f.settings.bool('keepdims', false);
    const found = ops.castTo(f.b, f.b.op(op, [x], { axis, keepdims }), 'int32');
    return keepdims && !f.has('axis') ? reshape(f.b, found, repeat(1, f.x.rank)) : found;
  });

const cumulative = (op: typeof ops.CumSum) =>
  define(['x', 'axis', 'dtype'], (f) => {
    const x = f.tensor('x', f.dtype('dtype', f.x.dtype));
    return f.b.op(op, alongAxis(f, x.dtype === 'bool' ? ops.castTo(f.b, x, 'int32') : x));
  });

const sorting = (result: number) =>
  define(['x', 'axis'], (f) => shared.sorted(f, f.has('axis') || f.isNone('axis') ? alongAxis(f) : [f.x, -1])[result]);

const shrink = (share: number) =>
  define(['x', 'threshold'], (f) => {
    const lambd = f.settings.float('threshold', 0.5);
    return f.b.op(ops.Shrink, [f.real], { lambd, bias: share * lambd });
  });

const triangle = (upper: boolean) =>
  define(['x', 'k'], (f) => f.b.op(ops.Trilu, [f.x, f.settings.int('k', 0)], { upper }));

const logarithm = (base: number) => define(['x'], (f) => f.b.op(ops.Div, [f.b.op(ops.Log, [f.real]), Math.log(base)]));

const blocks = (op: string) =>
  define(['x', 'block_size', 'data_format'], (f) => {
    f.settings.apply({ data_format: { refuse: true, unless: 'channels_last' } });
    return f.tf(op, [f.x], { block_size: f.settings.int('block_size') });
  });

/** Joins tensors that have at least `rank` axes. */
const joining = (axis: number, rank: number) =>
  define([{ x: 'xs' }], (f) => {
    const parts = f.list('x', { weak: false });
    if (parts.some((part) => part.rank < rank))
      fail('unsupported', `tensors of fewer than ${rank} axes are not supported`);
    return concat(f.b, parts, axis);
  });

const flipping = (axis: number) => define(['x'], (f) => reverse(f.b, f.x, [axis]));

function rotate({ b, x, settings }: Operands): Value {
  const [i, j] = settings.ints('axes', [0, 1]).map((axis) => normalizeAxis(axis, x.rank));
  const turn = (y: Value) => transpose(b, reverse(b, y, [j]), range(x.rank).with(i, j).with(j, i));
  return range(settings.int('k', 1) & 3).reduce(turn, x);
}

/** Along a new last axis. */
function diagonal({ b, x, settings }: Operands): Value {
  const offset = settings.int('offset', 0);
  const axes = [settings.int('axis1', 0), settings.int('axis2', 1)].map((axis) => normalizeAxis(axis, x.rank));
  const [rows, columns] = axes.map((axis) => fixedSize(x, axis));
  const [row, column] = [-offset, offset].map((start) => Math.max(start, 0));
  const places = range(Math.max(Math.min(rows - row, columns - column), 0)).map(
    (k) => (row + k) * columns + column + k,
  );
  const moved = transpose(b, x, [...range(x.rank).filter((axis) => !axes.includes(axis)), ...axes]);
  const flat = reshape(b, moved, [...sizesOf(b, moved).slice(0, -2), rows * columns]);
  return b.op(ops.Gather, [flat, places], { axis: -1 });
}

const DIAGONAL: Signature = ['x', 'offset', 'axis1', 'axis2'];

const einsum: LayerKind = {
  isFunction: true,
  call({ b, config, keywords, writer, arguments: { args } }) {
    keywords.ignore(...args.map((_, i) => `argument ${i + 1}`));
    const types = args.map(ownType);
    const operands = args.map((arg) => literal(b, arg, resultType(writer, types)));
    const equation = config.string('subscripts');
    return contract(b, operands, areInt8(types), (typed) => b.op(ops.Einsum, typed, { equation }));
  },
};

const PLAIN_ACTIVATIONS = [
  'Relu',
  'Relu6',
  'Selu',
  'Silu',
  'Softsign',
  'HardSigmoid',
  'HardSilu',
  'HardTanh',
  'LogSigmoid',
  'TanhShrink',
  'SparsePlus',
  'SparseSigmoid',
];

export const KERAS_OPERATIONS: LayerKinds = {
  ...byClass(names.UNARY, ['x'], shared.unary),
  ...byClass(names.REAL_UNARY, ['x'], shared.realUnary),
  ...byClass(names.BINARY, PAIR, shared.binary),
  ...byClass(names.COMPARISONS, PAIR, shared.comparison),
  ...byClass(names.DIVISIONS, PAIR, shared.division),
  ...byClass(names.LOGICAL, PAIR, shared.logical),
  ...byClass(names.REDUCTIONS, REDUCING, shared.reduction),
  ...Object.fromEntries(PLAIN_ACTIVATIONS.map((name) => [name, define(['x'], shared.activation(snakeCase(name)))])),
  ...KERAS_NUMERICS,
  ...KERAS_NETWORKS,
  ...KERAS_INDEXING,
  Abs: define(['x'], absolute),
  Absolute: define(['x'], absolute),
  Square: define(['x'], (f) => f.tf('Square', [counted(f)])),
  Mod: define(PAIR, (f) => {
    const operands = pairOf(f).map((x) => (x.dtype === 'bool' ? ops.castTo(f.b, x, 'int32') : x));
    return f.tf('FloorMod', operands);
  }),
  Power: define(PAIR, power),
  FloorDivide: define(PAIR, floorDivide),
  Arctan2: define(PAIR, shared.atan2),
  LogicalNot: define(['x'], shared.not),
  Log2: logarithm(2),
  Log10: logarithm(10),
  Round: define(['x', 'decimals'], round),
  Sum: define(REDUCING, (f) => shared.reduce(f, 'Sum', f.tensor('x', accumulatorType(f.x.dtype)))),
  // Keras casts only where it chooses the type itself.
  Prod: define([...REDUCING, 'dtype'], (f) => {
    f.settings.ignore('dtype');
    return shared.reduce(f, 'Prod', f.has('dtype') ? f.x : f.tensor('x', accumulatorType(f.x.dtype)));
  }),
  Mean: define(REDUCING, (f) => shared.reduce(f, 'Mean', f.real)),
  Amax: define(REDUCING, shared.reduction('Max')),
  Amin: define(REDUCING, shared.reduction('Min')),
  Var: define(REDUCING, shared.variance),
  Std: define(REDUCING, shared.deviation),
  Logsumexp: define(REDUCING, shared.logSumExp),
  Norm: define(['x', 'ord', 'axis', 'keepdims'], norm),
  Normalize: define(['x', 'axis', 'order', 'epsilon'], normalize),
  Argmax: position(ops.ArgMax),
  Argmin: position(ops.ArgMin),
  Cumsum: cumulative(ops.CumSum),
  Cumprod: cumulative(ops.CumProd),
  TopK: define(['x', 'k', 'sorted', 'is_stable'], (f) => {
    f.settings.ignore('is_stable');
    return shared.topK(f);
  }),
  Softmax: define(['x', 'axis'], shared.softmax(ops.Softmax)),
  LogSoftmax: define(['x', 'axis'], shared.softmax(ops.LogSoftmax)),
  LeakyRelu: define(['x', { alpha: 'negative_slope' }], shared.leakyRelu),
  Elu: define(['x', 'alpha'], (f) => f.b.op(ops.Elu, [f.real], { alpha: f.settings.float('alpha', 1) })),
  Celu: define(['x', 'alpha'], (f) => f.b.op(ops.Celu, [f.real], { alpha: f.settings.float('alpha', 1) })),
  Gelu: define(['x', 'approximate'], shared.gelu(true)),
  Matmul: define(PAIR, matmul),
  Dot: define(PAIR, (f) => {
    const [x, y] = pairOf(f);
    if (y.rank > 2) fail('unsupported', 'a second operand of more than two axes is not supported');
    const op = x.rank === 0 || y.rank === 0 ? ops.Mul : ops.MatMul;
    return contract(f.b, [x, y], false, (operands) => f.b.node(op, operands).output);
  }),
  Einsum: einsum,
  Cast: define(['x', 'dtype'], shared.cast),
  ConvertToTensor: define(['x', 'dtype', 'sparse', 'ragged'], convert),
  StopGradient: define([{ x: 'variable' }], (f) => f.x),
  Copy: define(['x'], (f) => f.x),
  Clip: define(['x', { low: 'x_min' }, { high: 'x_max' }], shared.clip),
  Where: define([{ x: 'condition' }, { a: 'x1' }, { b: 'x2' }], shared.where),
  Concatenate: define([{ x: 'xs' }, 'axis'], shared.concatenate),
  Stack: define([{ x: ['x', 'xs'] }, 'axis'], shared.pack),
  Vstack: joining(0, 2),
  Hstack: joining(1, 2),
  Dstack: joining(2, 3),
  Flipud: flipping(0),
  Fliplr: flipping(1),
  Rot90: define([{ x: 'array' }, 'k', 'axes'], rotate),
  Diagonal: define(DIAGONAL, diagonal),
  Trace: define(DIAGONAL, (f) => f.b.op(ops.ReduceSum, [...onlyFloats(f, [diagonal(f)]), [-1]], { keepdims: false })),
  Unstack: define(['x', 'num', 'axis'], shared.unstack),
  GetItem: define(['x', 'key'], shared.getItem),
  Slice: define([{ x: 'inputs' }, { starts: 'start_indices' }, 'shape'], (f) => {
    const starts = f.ints('starts');
    const sizes = f.ints('shape');
    return subscript(
      f.b,
      f.x,
      starts.map((start, i) => ({ start, end: sizes[i] === -1 ? undefined : plus(f.b, start, sizes[i]), step: 1 })),
    );
  }),
  Take: define(['x', 'indices', 'axis'], (f) => {
    const [x, axis] = alongAxis(f);
    return f.b.op(ops.Gather, [x, int64(f.b, f.tensor('indices'))], { axis });
  }),
  ExpandDims: define(['x', 'axis'], shared.expandDims),
  Squeeze: define(['x', 'axis'], shared.squeeze),
  Reshape: define(['x', { shape: 'newshape' }], shared.reshapeTo),
  Ravel: define(['x'], (f) => reshape(f.b, f.x, [-1])),
  BroadcastTo: define(['x', 'shape'], shared.broadcastTo),
  Transpose: define(['x', { perm: 'axes' }], shared.permute),
  Swapaxes: define(['x', 'axis1', 'axis2'], (f) => {
    const [i, j] = ['axis1', 'axis2'].map((name) => normalizeAxis(f.settings.int(name), f.x.rank));
    return i === j ? f.unchanged : transpose(f.b, f.x, range(f.x.rank).with(i, j).with(j, i));
  }),
  Moveaxis: define(['x', 'source', 'destination'], (f) => {
    const [from, to] = ['source', 'destination'].map((name) =>
      f.ints(name).map((axis) => normalizeAxis(axis, f.x.rank)),
    );
    if (sameItems(from, to)) return f.unchanged;
    const rest = range(f.x.rank).filter((axis) => !from.includes(axis));
    return transpose(
      f.b,
      f.x,
      range(f.x.rank).map((axis) => from[to.indexOf(axis)] ?? rest.shift()),
    );
  }),
  Flip: define(['x', 'axis'], shared.flip),
  Roll: define(['x', 'shift', 'axis'], shared.roll),
  Pad: define(['x', { value: 'constant_values' }, { pads: 'pad_width' }, 'mode'], shared.pad),
  Tile: define(['x', 'repeats'], (f) => {
    const counts = f.ints('repeats');
    const x = unsqueeze(f.b, f.x, range(Math.max(counts.length - f.x.rank, 0)));
    return f.b.op(ops.Tile, [x, [...repeat(1, x.rank - counts.length), ...counts]]);
  }),
  Repeat: define(['x', 'repeats', 'axis'], shared.repeated),
  Sort: sorting(0),
  Argsort: sorting(1),
  Tensordot: define([...PAIR, 'axes'], shared.tensorDot),
  Moments: define(['x', { axis: 'axes' }, 'keepdims', 'synchronized'], (f) => {
    f.settings.ignore('synchronized');
    // They stay integers, by a formula that depends on the version of TensorFlow.
    if (!isFloat(f.x.dtype)) fail('unsupported', 'the moments of integers are not supported');
    return [shared.reduce(f, 'Mean', f.real), shared.variance(f)];
  }),
  CountNonzero: define(['x', 'axis'], (f) => shared.countNonzero(f, 'int32')),
  Trunc: define(['x'], (f) => (isFloat(f.x.dtype) ? truncate(f.b, f.x) : f.unchanged)),
  Glu: define(['x', 'axis'], (f) => {
    const [value, gate] = f.tf('Split', [f.tensor('axis', 'int32', -1), f.real], { num_split: 2 });
    return f.b.op(ops.Mul, [value, f.b.op(ops.Sigmoid, [gate])]);
  }),
  HardShrink: shrink(0),
  SoftShrink: shrink(1),
  Diff: define([{ x: 'a' }, 'n', 'axis'], diff),
  Append: define([...PAIR, 'axis'], (f) => {
    const [[x, axis], [y]] = pairOf(f).map((part) => alongAxis(f, part));
    return f.b.op(ops.Concat, [x, y], { axis });
  }),
  FullLike: define(['x', { value: 'fill_value' }, 'dtype'], (f) =>
    f.b.op(ops.Expand, [f.tensor('value', f.dtype('dtype', f.x.dtype)), f.b.op(ops.Shape, [f.x])]),
  ),
  TakeAlongAxis: define(['x', 'indices', 'axis'], (f) => {
    const [x, axis] = alongAxis(f);
    const indices = int64(f.b, f.tensor('indices'));
    // The two are broadcast against each other on every other axis.
    const widened = (one: Value, other: Value) =>
      f.b.op(ops.Expand, [one, vectorOf(f.b, sizesOf(f.b, other).with(axis, 1))]);
    return f.b.op(ops.GatherElements, [widened(x, indices), widened(indices, x)], { axis });
  }),
  Tril: triangle(false),
  Triu: triangle(true),
  ZerosLike: define(['x', 'dtype'], shared.filledLike('ZerosLike')),
  OnesLike: define(['x', 'dtype'], shared.filledLike('OnesLike')),
  OneHot: define(['x', { depth: 'num_classes' }, 'axis', 'dtype', 'sparse'], (f) => {
    f.settings.apply({ sparse: { refuse: true, unless: false } });
    return shared.oneHot(f);
  }),
  DepthToSpace: blocks('DepthToSpace'),
  SpaceToDepth: blocks('SpaceToDepth'),
  Resize: define(
    [
      { x: 'images' },
      'size',
      { method: 'interpolation' },
      'antialias',
      { crop: 'crop_to_aspect_ratio' },
      { pad: 'pad_to_aspect_ratio' },
      'fill_mode',
      'fill_value',
      'data_format',
    ],
    shared.resizeImages,
  ),
};
