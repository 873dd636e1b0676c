import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { arithmetic, broadcastAlong, reshape, rsqrt, type Size, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { TorchTensor } from '../machine/tensor.ts';
import { axisOf, full } from './operands.ts';
import { moments, vectorNorm } from './reductions.ts';
import { type Context, type Row, row, warnOfTraining } from './row.ts';

interface Affine {
  readonly input: Value;
  readonly weight?: Value;
  readonly bias?: Value;
}

/** The scale and the bias, in the input's type, with ones and zeros for those that are absent. */
const affineOf = (b: Builder, { input, weight, bias }: Affine, sizes: readonly Size[]): Value[] =>
  [weight, bias].map((given, i) => (given ? ops.castTo(b, given, input.dtype) : full(b, sizes, 1 - i, input.dtype)));

const perChannel = (b: Builder, layer: Affine): Value[] => affineOf(b, layer, [sizeOf(b, layer.input, 1)]);

/** The mean and the reciprocal of the deviation, which the `native_` operators give too. */
function statistics(b: Builder, x: Value, axes: readonly number[], eps: number, keepdims: boolean): Value[] {
  const [variance, mean] = moments(b, x, axes, 0, keepdims);
  return [mean, rsqrt(b, b.op(ops.Add, [variance, eps]))];
}

const lastAxes = (x: Value, count: number): number[] => range(count, x.rank - count);

export function layerNorm(b: Builder, layer: Affine, sizes: readonly Size[], epsilon: number): Value {
  const [scale, bias] = affineOf(b, layer, sizes);
  return b.op(ops.LayerNormalization, [layer.input, scale, layer.bias && bias], { axis: -sizes.length, epsilon });
}

const groupNorm = (b: Builder, layer: Affine, groups: number, epsilon: number): Value =>
  b.op(ops.GroupNormalization, [layer.input, ...perChannel(b, layer)], { num_groups: groups, epsilon });

interface Running extends Context, Affine {
  readonly running_mean?: TorchTensor;
  readonly running_var?: TorchTensor;
  readonly momentum: number;
  readonly eps: number;
}

/** The running mean and variance, moved towards the statistics over some axes. Those are averaged over the batch. */
function updated(layer: Running, axes: readonly number[]): Value[] {
  const { b, input, momentum, running_mean, running_var } = layer;
  if (!running_mean || !running_var) return [];
  const { add, mul } = arithmetic(b);
  const [variance, mean] = moments(b, input, axes, 1, false);
  return [running_mean, running_var].map((running, i) => {
    const old = running.read(b) as Value;
    const seen = [mean, variance][i];
    const overall = seen.rank > 1 ? b.op(ops.ReduceMean, [seen, [0]], { keepdims: false }) : seen;
    return add(mul(old, 1 - momentum), mul(ops.castTo(b, overall, old.dtype), momentum));
  });
}

function track(layer: Running, axes: readonly number[]): void {
  const { b, heap, running_mean, running_var } = layer;
  for (const [i, value] of updated(layer, axes).entries()) [running_mean, running_var][i]?.write(b, heap, value);
}

const allButChannels = (x: Value): number[] => range(x.rank).filter((axis) => axis !== 1);

/** The result, and the statistics of the batch. Those are empty unless it is in training mode. */
function batchNorm(layer: Running, isTraining: boolean): Value[] {
  const { b, input, eps } = layer;
  const [scale, bias] = perChannel(b, layer);
  if (!isTraining) {
    const running = [layer.running_mean, layer.running_var].map(
      (tensor) => (tensor?.read(b) as Value | undefined) ?? fail('ill-typed', 'the running statistics are missing'),
    );
    const none = full(b, [0], 0, input.dtype);
    return [b.op(ops.BatchNormalization, [input, scale, bias, ...running], { epsilon: eps }), none, none];
  }
  if (layer.running_mean) warnOfTraining(layer, 'its batch norm uses the statistics of each batch');
  const { add, sub, mul } = arithmetic(b);
  const along = (vector: Value) => broadcastAlong(b, vector, 1, input);
  const [mean, inverse] = statistics(b, input, allButChannels(input), eps, false);
  return [add(mul(sub(input, along(mean)), along(mul(inverse, scale))), along(bias)), mean, inverse];
}

function trackedBatchNorm(layer: Running & { readonly training: boolean }): Value[] {
  const results = batchNorm(layer, layer.training);
  if (layer.training) track(layer, allButChannels(layer.input));
  return results;
}

const AFFINE = 'Tensor input, Tensor? weight, Tensor? bias';
const RUNNING = `${AFFINE}, Alias? running_mean, Alias? running_var`;
const BATCH = `${RUNNING}, bool training, float momentum, float eps`;

export const NORMALIZATIONS: readonly Row[] = [
  row('batch_norm', `${BATCH}, bool cudnn_enabled`, (call) => trackedBatchNorm(call)[0]),
  row('native_batch_norm _native_batch_norm_legit', BATCH, trackedBatchNorm),
  row('_native_batch_norm_legit', `${AFFINE}, bool training, float momentum, float eps`, trackedBatchNorm),
  row('_native_batch_norm_legit_no_training', `${RUNNING}, float momentum, float eps`, (call) =>
    batchNorm(call, false),
  ),
  row('_native_batch_norm_legit_functional', BATCH, (call) => [
    ...batchNorm(call, call.training),
    ...updated(call.training ? call : { ...call, momentum: 0 }, allButChannels(call.input)),
  ]),
  row('instance_norm', `${RUNNING}, bool use_input_stats, float momentum, float eps, bool cudnn_enabled`, (call) => {
    const { b, input, eps } = call;
    if (!call.use_input_stats) return batchNorm(call, false)[0];
    track(call, range(input.rank - 2, 2));
    return b.op(ops.InstanceNormalization, [input, ...perChannel(b, call)], { epsilon: eps });
  }),
  row(
    'layer_norm',
    'Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True',
    (call) => layerNorm(call.b, call, call.normalized_shape, call.eps),
  ),
  row(
    'native_layer_norm',
    'Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps',
    (call) => {
      const { b, input, normalized_shape: sizes, eps } = call;
      return [layerNorm(b, call, sizes, eps), ...statistics(b, input, lastAxes(input, sizes.length), eps, true)];
    },
  ),
  row(
    'group_norm',
    'Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True',
    (call) => groupNorm(call.b, call, call.num_groups, call.eps),
  ),
  row('native_group_norm', `${AFFINE}, SymInt N, SymInt C, SymInt HxW, int group, float eps`, (call) => {
    const { b, input, N, group, eps } = call;
    return [groupNorm(b, call, group, eps), ...statistics(b, reshape(b, input, [N, group, -1]), [2], eps, false)];
  }),
  row('rms_norm', 'Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None', (call) => {
    const { b, input, normalized_shape: sizes } = call;
    const epsilon = call.eps ?? (input.dtype === 'float64' ? 2 ** -52 : 2 ** -23);
    return b.op(ops.RMSNormalization, [input, affineOf(b, call, sizes)[0]], { axis: -sizes.length, epsilon });
  }),
  row('_weight_norm', 'Tensor v, Tensor g, int dim=0', ({ b, v, g, dim }) => {
    // Here -1 stands for no axis.
    const axes = range(v.rank).filter((axis) => dim === -1 || axis !== axisOf(v, dim));
    const norms = axes.length > 0 ? vectorNorm(b, v, 2, axes, true) : b.op(ops.Abs, [v]);
    return b.op(ops.Mul, [v, b.op(ops.Div, [g, norms])]);
  }),
];
