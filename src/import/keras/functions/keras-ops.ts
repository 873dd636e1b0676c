// The functions of keras.ops, which Keras 3 saves as nodes beside the layers.
import { range, repeat } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { truncate } from '../../kit/formulas.ts';
import { int64, plus, reshape, sizeAt, sizesOf, sliceAxis, transpose, unsqueeze } from '../../kit/indices.ts';
import { subscript } from '../../kit/strided-slice.ts';
import type { LayerKind, LayerKinds } from '../layer.ts';
import { unitLength } from '../layers/normalizations.ts';
import { snakeCase } from '../spec.ts';
import { commonType, define, type Implementation, literal } from './operands.ts';
import * as shared from './shared.ts';

const byClass = (
  table: readonly string[][],
  signature: string,
  implement: (op: string) => Implementation,
): LayerKinds =>
  Object.fromEntries(table.flatMap(([op, , name]) => (name === '-' ? [] : [[name, define(signature, implement(op))]])));

const { alongAxis } = shared;
const [PAIR, REDUCING] = ['x:x1 y:x2', 'x axis keepdims'];

const position = (op: typeof ops.ArgMax) =>
  define(REDUCING, (f) => {
    const [x, axis] = alongAxis(f);
    const keepdims = f.settings.bool('keepdims', false);
    const found = ops.castTo(f.b, f.b.op(op, [x], { axis, keepdims }), 'int32');
    return keepdims && !f.has('axis') ? reshape(f.b, found, repeat(1, f.x.rank)) : found;
  });

const cumulative = (op: typeof ops.CumSum) =>
  define('x axis dtype', (f) =>
    f.b.op(op, alongAxis(f, ops.castTo(f.b, f.x, f.dtype('dtype', f.x.dtype === 'bool' ? 'int32' : f.x.dtype)))),
  );

const sorting = (result: number) => define('x axis', (f) => shared.sorted(f, alongAxis(f))[result]);

const shrink = (share: number) =>
  define('x threshold', (f) => {
    const lambd = f.settings.float('threshold', 0.5);
    return f.b.op(ops.Shrink, [f.x], { lambd, bias: share * lambd });
  });

const triangle = (upper: boolean) => define('x k', (f) => f.b.op(ops.Trilu, [f.x, f.settings.int('k', 0)], { upper }));

const logarithm = (base: number) => define('x', (f) => f.b.op(ops.Div, [f.b.op(ops.Log, [f.real]), Math.log(base)]));

const blocks = (op: string) =>
  define('x block_size data_format', (f) => {
    f.settings.apply({ data_format: { refuse: true, unless: 'channels_last' } });
    return f.tf(op, [f.x], { block_size: f.settings.int('block_size') });
  });

const einsum: LayerKind = {
  hasNoPolicy: true,
  call({ b, config, keywords, arguments: { args } }) {
    keywords.ignore(...args.map((_, i) => `argument ${i + 1}`));
    return b.op(
      ops.Einsum,
      args.map((arg) => literal(b, arg, commonType(args))),
      { equation: config.string('subscripts') },
    );
  },
};

const PLAIN_ACTIVATIONS =
  'Relu Relu6 Selu Silu Softsign HardSigmoid HardSilu HardTanh LogSigmoid TanhShrink SparsePlus SparseSigmoid';

export const KERAS_OPERATIONS: LayerKinds = {
  ...byClass(shared.UNARY, 'x', shared.unary),
  ...byClass(shared.REAL_UNARY, 'x', shared.realUnary),
  ...byClass(shared.BINARY, PAIR, shared.binary),
  ...byClass(shared.REAL_BINARY, PAIR, shared.realBinary),
  ...byClass(shared.LOGICAL, PAIR, shared.logical),
  ...byClass(shared.REDUCTIONS, REDUCING, shared.reduction),
  ...Object.fromEntries(
    PLAIN_ACTIVATIONS.split(' ').map((name) => [name, define('x', shared.activation(snakeCase(name)))]),
  ),
  Abs: define('x', shared.unary('Abs')),
  LogicalNot: define('x', shared.not),
  Log2: logarithm(2),
  Log10: logarithm(10),
  Round: define('x decimals', (f) => {
    const scale = 10 ** f.settings.int('decimals', 0);
    return scale === 1
      ? f.tf('Round', [f.x])
      : f.b.op(ops.Div, [f.b.op(ops.Round, [f.b.op(ops.Mul, [f.real, scale])]), scale]);
  }),
  Sum: define(REDUCING, (f) => shared.reduce(f, 'Sum', f.x.dtype === 'bool' ? f.tensor('x', 'int32') : f.x)),
  Mean: define(REDUCING, (f) => shared.reduce(f, 'Mean', f.real)),
  Amax: define(REDUCING, shared.reduction('Max')),
  Amin: define(REDUCING, shared.reduction('Min')),
  Var: define(REDUCING, shared.variance),
  Std: define(REDUCING, shared.deviation),
  Logsumexp: define(REDUCING, shared.logSumExp),
  Norm: define('x ord axis keepdims', shared.euclideanNorm),
  Normalize: define('x axis order epsilon', (f) => {
    f.settings.apply({ order: { refuse: true, unless: 2 } });
    return unitLength(f.b, f.real, f.ints('axis', [-1]), f.settings.float('epsilon', 1e-7) ** 2);
  }),
  Argmax: position(ops.ArgMax),
  Argmin: position(ops.ArgMin),
  Cumsum: cumulative(ops.CumSum),
  Cumprod: cumulative(ops.CumProd),
  TopK: define('x k sorted is_stable', (f) => {
    f.settings.ignore('is_stable');
    return shared.topK(f);
  }),
  Softmax: define('x axis', shared.softmax(ops.Softmax)),
  LogSoftmax: define('x axis', shared.softmax(ops.LogSoftmax)),
  LeakyRelu: define('x alpha:negative_slope', shared.leakyRelu),
  Elu: define('x alpha', (f) => f.b.op(ops.Elu, [f.x], { alpha: f.settings.float('alpha', 1) })),
  Celu: define('x alpha', (f) => f.b.op(ops.Celu, [f.x], { alpha: f.settings.float('alpha', 1) })),
  Gelu: define('x approximate', shared.gelu(true)),
  Matmul: define(PAIR, (f) => f.b.op(ops.MatMul, f.promoted('x', 'y'))),
  Dot: define(PAIR, (f) => {
    const [x, y] = f.promoted('x', 'y');
    if (y.rank > 2) fail('unsupported', 'a second operand of more than two axes is not supported');
    return x.rank === 0 || y.rank === 0 ? f.b.op(ops.Mul, [x, y]) : f.b.op(ops.MatMul, [x, y]);
  }),
  Einsum: einsum,
  Cast: define('x dtype', shared.cast),
  ConvertToTensor: define('x dtype', shared.cast),
  StopGradient: define('x:variable', (f) => f.x),
  Copy: define('x', (f) => f.x),
  Clip: define('x low:x_min high:x_max', shared.clip),
  Where: define('x:condition a:x1 b:x2', shared.where),
  Concatenate: define('x:xs axis', shared.concatenate),
  Stack: define('x:x|xs axis', shared.pack),
  Unstack: define('x num axis', shared.unstack),
  Split: define('x cuts:indices_or_sections axis', (f) => {
    const [axis, given] = [f.settings.int('axis', 0), f.settings.raw('cuts')];
    if (typeof given === 'number') return f.tf('Split', [f.b.scalar('int32', axis), f.x], { num_split: given });
    const cuts = [0, ...f.ints('cuts'), sizeAt(f.b, f.x, axis)];
    return cuts.slice(1).map((end, i) => sliceAxis(f.b, f.x, axis, cuts[i], end));
  }),
  GetItem: define('x key', shared.getItem),
  Slice: define('x:inputs starts:start_indices shape', (f) => {
    const [starts, sizes] = [f.ints('starts'), f.ints('shape')];
    return subscript(
      f.b,
      f.x,
      starts.map((start, i) => ({ start, end: sizes[i] === -1 ? undefined : plus(f.b, start, sizes[i]), step: 1 })),
    );
  }),
  Take: define('x indices axis', (f) => {
    const [x, axis] = alongAxis(f);
    return f.b.op(ops.Gather, [x, int64(f.b, f.tensor('indices'))], { axis });
  }),
  ExpandDims: define('x axis', shared.expandDims),
  Squeeze: define('x axis', shared.squeeze),
  Reshape: define('x shape:newshape', shared.reshapeTo),
  Ravel: define('x', (f) => reshape(f.b, f.x, [-1])),
  BroadcastTo: define('x shape', shared.broadcastTo),
  Transpose: define('x perm:axes', shared.permute),
  Swapaxes: define('x axis1 axis2', (f) => {
    const [i, j] = ['axis1', 'axis2'].map((name) => normalizeAxis(f.settings.int(name), f.x.rank));
    return transpose(f.b, f.x, range(f.x.rank).with(i, j).with(j, i));
  }),
  Moveaxis: define('x source destination', (f) => {
    const [from, to] = ['source', 'destination'].map((name) =>
      f.ints(name).map((axis) => normalizeAxis(axis, f.x.rank)),
    );
    const rest = range(f.x.rank).filter((axis) => !from.includes(axis));
    return transpose(
      f.b,
      f.x,
      range(f.x.rank).map((axis) => from[to.indexOf(axis)] ?? rest.shift()),
    );
  }),
  Flip: define('x axis', shared.flip),
  Roll: define('x shift axis', shared.roll),
  Pad: define('x value:constant_values pads:pad_width mode', shared.pad),
  Tile: define('x repeats', (f) => {
    const counts = f.ints('repeats');
    const x = unsqueeze(f.b, f.x, range(Math.max(counts.length - f.x.rank, 0)));
    return f.b.op(ops.Tile, [x, [...repeat(1, x.rank - counts.length), ...counts]]);
  }),
  Repeat: define('x repeats axis', shared.repeatEach),
  Sort: sorting(0),
  Argsort: sorting(1),
  Tensordot: define(`${PAIR} axes`, shared.tensorDot),
  Moments: define('x axis:axes keepdims synchronized', (f) => {
    f.settings.ignore('synchronized');
    return [shared.reduce(f, 'Mean', f.real), shared.variance(f)];
  }),
  CountNonzero: define('x axis', (f) => shared.countNonzero(f, 'int32')),
  Trunc: define('x', (f) => (isFloat(f.x.dtype) ? truncate(f.b, f.x) : f.x)),
  Glu: define('x axis', (f) => {
    const [value, gate] = f.tf('Split', [f.tensor('axis', 'int32', -1), f.x], { num_split: 2 });
    return f.b.op(ops.Mul, [value, f.b.op(ops.Sigmoid, [gate])]);
  }),
  HardShrink: shrink(0),
  SoftShrink: shrink(1),
  Diff: define('x:a n axis', (f) => {
    f.settings.apply({ n: { refuse: true, unless: 1 } });
    const axis = normalizeAxis(f.settings.int('axis', -1), f.x.rank);
    return f.b.op(ops.Sub, [sliceAxis(f.b, f.x, axis, 1, sizeAt(f.b, f.x, axis)), sliceAxis(f.b, f.x, axis, 0, -1)]);
  }),
  Append: define(`${PAIR} axis`, (f) => {
    const [[x, axis], [y]] = f.promoted('x', 'y').map((part) => alongAxis(f, part));
    return f.b.op(ops.Concat, [x, y], { axis });
  }),
  FullLike: define('x value:fill_value dtype', (f) =>
    f.b.op(ops.Expand, [f.tensor('value', f.dtype('dtype', f.x.dtype)), f.b.op(ops.Shape, [f.x])]),
  ),
  TakeAlongAxis: define('x indices axis', (f) => {
    const [[x, axis], indices] = [alongAxis(f), int64(f.b, f.tensor('indices'))];
    // The two are broadcast against each other on every other axis.
    const widened = (one: Value, other: Value) =>
      f.b.op(ops.Expand, [one, ops.vectorOf(f.b, sizesOf(f.b, other).with(axis, 1))]);
    return f.b.op(ops.GatherElements, [widened(x, indices), widened(indices, x)], { axis });
  }),
  Tril: triangle(false),
  Triu: triangle(true),
  ZerosLike: define('x dtype', shared.filledLike('ZerosLike')),
  OnesLike: define('x dtype', shared.filledLike('OnesLike')),
  OneHot: define('x depth:num_classes axis dtype sparse', (f) => {
    f.settings.apply({ sparse: { refuse: true, unless: false } });
    return shared.oneHot(f);
  }),
  DepthToSpace: blocks('DepthToSpace'),
  SpaceToDepth: blocks('SpaceToDepth'),
  Resize: define(
    'x:images size method:interpolation antialias crop:crop_to_aspect_ratio pad:pad_to_aspect_ratio fill_mode fill_value data_format',
    shared.resizeImages,
  ),
};
