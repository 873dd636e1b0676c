// The functions of Keras 2's backend, which Lambda layers call as `K.sum`.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, repeatEach, reshape, unsqueeze, withTrailingAxes } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { LayerKinds } from '../call.ts';
import { isChannelsFirst, spatialAxes } from '../layers/settings.ts';
import { define, type Operands, REDUCING } from './operands.ts';
import * as shared from './shared.ts';
import { TF_FUNCTIONS } from './tensorflow.ts';

const asIn = (prefix: string, names: string): LayerKinds =>
  Object.fromEntries(names.split(' ').map((name) => [name, TF_FUNCTIONS[prefix + name]]));

const position = (op: typeof ops.ArgMax) =>
  define(['x', 'axis'], (f) => f.b.op(op, [f.x], { axis: f.settings.int('axis', -1), keepdims: false }));

/** A product for each row, over one axis of each operand. */
export function batchDot(b: Builder, x: Value, y: Value, given: readonly number[]): Value {
  const ofX = normalizeAxis(given[0], x.rank);
  const ofY = normalizeAxis(given[given.length - 1], y.rank);
  // Versions differ in whether further axes are batches too.
  if (Math.max(x.rank, y.rank) > 3 || ofX === 0 || ofY === 0)
    fail('unsupported', 'batch_dot is not supported over more than three axes');
  const letters = (rank: number, summed: number, other: string) =>
    range(rank)
      .map((axis) => (axis === 0 ? 'b' : axis === summed ? 's' : other))
      .join('');
  const kept = `b${x.rank > 2 ? 'i' : ''}${y.rank > 2 ? 'j' : ''}`;
  const equation = `${letters(x.rank, ofX, 'i')},${letters(y.rank, ofY, 'j')}->${kept}`;
  const product = b.op(ops.Einsum, [x, y], { equation });
  return product.rank === 1 ? unsqueeze(b, product, [1]) : product;
}

/** The axes of the height and the width. */
const planeOf = (f: Operands): number[] => spatialAxes(f.x, 2, isChannelsFirst(f.settings));

/** `padding` has a pair of amounts for each of the axes. */
function padAlong(f: Operands, axes: readonly number[]): Value {
  const amounts = f.ints('padding', repeat(1, 2 * axes.length));
  const pads = [0, 1].flatMap((side) => axes.map((_, i) => amounts[2 * i + side]));
  return f.b.op(ops.Pad, [f.x, pads, undefined, axes]);
}

export const BACKEND_FUNCTIONS: LayerKinds = {
  ...asIn('math.', 'abs square exp log sin cos tanh sigmoid softplus sign round maximum minimum cumsum cumprod'),
  ...asIn('math.', 'equal not_equal less less_equal greater greater_equal'),
  ...asIn('nn.', 'softsign softmax'),
  ...asIn('', 'cast reshape shape stack squeeze transpose identity stop_gradient zeros_like ones_like'),
  ...Object.fromEntries(
    ['sum', 'prod', 'max', 'min', 'any', 'all', 'std', 'logsumexp'].map((name) => [
      name,
      TF_FUNCTIONS[`math.reduce_${name}`],
    ]),
  ),
  var: TF_FUNCTIONS['math.reduce_variance'],
  mean: define(REDUCING, (f) => shared.reduce(f, 'Mean', f.x.dtype === 'bool' ? f.real : f.x)),
  argmax: position(ops.ArgMax),
  argmin: position(ops.ArgMin),
  sqrt: define(['x'], (f) => f.b.op(ops.Sqrt, [f.b.op(ops.Relu, [f.real])])),
  pow: define(['x', { y: 'a' }], shared.binary('Pow')),
  clip: define(['x', 'min_value', 'max_value'], (f) => {
    const bound = (name: string) => (f.has(name) ? f.tensor(name, f.x.dtype) : undefined);
    // The lower bound wins where the two cross.
    const capped = f.b.op(ops.Clip, [f.x, undefined, bound('max_value')]);
    return f.b.op(ops.Clip, [capped, bound('min_value')]);
  }),
  relu: define(['x', 'alpha', 'max_value'], (f) => {
    const alpha = f.settings.float('alpha', 0);
    const y = alpha === 0 ? f.b.op(ops.Relu, [f.x]) : f.b.op(ops.LeakyRelu, [f.x], { alpha });
    return f.has('max_value') ? f.b.op(ops.Min, [y, f.tensor('max_value', y.dtype)]) : y;
  }),
  elu: define(['x', 'alpha'], (f) => f.b.op(ops.Elu, [f.real], { alpha: f.settings.float('alpha', 1) })),
  hard_sigmoid: define(['x'], shared.activation('hard_sigmoid')),
  l2_normalize: TF_FUNCTIONS['math.l2_normalize'],
  dot: define(['x', 'y'], (f) => {
    const [x, y] = f.promoted(['x', 'y']);
    if (y.rank !== 2) fail('unsupported', 'dot is supported only with a matrix as its second operand');
    return f.b.op(ops.MatMul, [x, y]);
  }),
  batch_dot: define(['x', 'y', 'axes'], (f) => {
    const [x, y] = f.promoted(['x', 'y']);
    return batchDot(f.b, x, y, f.ints('axes', [x.rank - 1, Math.max(y.rank - 2, 1)]));
  }),
  concatenate: define(['x', 'axis'], (f) => concat(f.b, f.list('x'), f.settings.int('axis', -1))),
  // Keras 1 calls the axis `dim`.
  expand_dims: define(['x', 'axis', 'dim'], (f) =>
    unsqueeze(f.b, f.x, [f.settings.int('axis', f.settings.int('dim', -1))]),
  ),
  permute_dimensions: define(['x', { perm: 'pattern' }], shared.permute),
  reverse: define(['x', { axis: 'axes' }], shared.flip),
  flatten: define(['x'], (f) => reshape(f.b, f.x, [-1])),
  batch_flatten: define(['x'], (f) => f.b.op(ops.Flatten, [f.x], { axis: 1 })),
  tile: define(['x', 'n'], (f) => f.tf('Tile', [f.x, f.shape('n')])),
  repeat: define(['x', 'n'], (f) => repeatEach(f.b, unsqueeze(f.b, f.x, [1]), 1, f.settings.int('n'))),
  repeat_elements: define(['x', { repeats: 'rep' }, 'axis'], shared.repeated),
  gather: define(['x', 'indices'], (f) => f.tf('GatherV2', [f.x, f.tensor('indices'), f.b.scalar('int32', 0)])),
  one_hot: define(['x', { depth: 'num_classes' }], shared.oneHot),
  constant: define(['x', 'dtype'], (f) => f.tensor('x', f.dtype('dtype', 'float32'))),
  cast_to_floatx: define(['x'], (f) => f.tensor('x', 'float32')),
  arange: define([{ x: 'start' }, 'stop', 'step', 'dtype'], (f) => {
    const [start, stop] = f.has('stop') ? ['x', 'stop'] : ['stop', 'x'];
    const { dtype } = f.tensor(stop);
    const [steps] = f.tf('Range', [f.tensor(start, dtype, 0), f.tensor(stop), f.tensor('step', dtype, 1)]);
    return f.has('dtype') && f.dtype('dtype') !== 'int32' ? ops.castTo(f.b, steps, f.dtype('dtype')) : steps;
  }),
  // A condition of lower rank lies along the first axes.
  switch: define([{ x: 'condition' }, { a: 'then_expression' }, { b: 'else_expression' }], (f) => {
    const choices = f.promoted(['a', 'b']);
    const condition = f.tensor('x', 'bool');
    if (condition.rank === 1 && choices[0].rank > 1)
      fail('unsupported', 'a vector of conditions chooses rows under TensorFlow 1, and columns under 2');
    return f.b.op(ops.Where, [withTrailingAxes(f.b, condition, choices[0].rank - condition.rank), ...choices]);
  }),
  in_train_phase: define(['x', 'alt', 'training'], (f) => {
    const [trained, otherwise] = f.promoted(['x', 'alt']);
    return f.settings.bool('training', f.call.training) ? trained : otherwise;
  }),
  bias_add: define(['x', 'bias'], (f) => f.b.op(ops.Add, f.promoted(['x', 'bias']))),
  temporal_padding: define(['x', 'padding'], (f) => padAlong(f, [1])),
  spatial_2d_padding: define(['x', 'padding', 'data_format'], (f) => padAlong(f, planeOf(f))),
  resize_images: define(['x', 'height_factor', 'width_factor', 'data_format', 'interpolation'], (f) => {
    f.settings.apply({ interpolation: { refuse: true, unless: 'nearest' } });
    const factors = ['height', 'width'].map((side) => f.settings.int(`${side}_factor`));
    return planeOf(f).reduce((x, axis, i) => repeatEach(f.b, x, axis, factors[i]), f.x);
  }),
  random_normal: TF_FUNCTIONS['random.normal'],
  random_uniform: TF_FUNCTIONS['random.uniform'],
};
