import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { JsonObject } from '../../../codec/json.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { rsqrt, square } from '../../kit/formulas.ts';
import { reshape, sizesOf } from '../../kit/indices.ts';
import type { Call } from '../call.ts';
import type { LayerKind, LayerKinds } from '../layer.ts';
import { plusBias, wrapped } from './core.ts';
import { axesOf, fixedSize } from './settings.ts';

/** Shapes a weight, which has the sizes of some of the input's axes, to broadcast against it. */
export function alongAxes(b: Builder, weight: Value, x: Value, axes: readonly number[]): Value {
  const sizes = sizesOf(b, weight);
  if (weight.rank === x.rank || axes.length === 0) return weight;
  if (weight.rank !== axes.length) fail('invalid-model', `a weight of rank ${weight.rank} cannot lie along [${axes}]`);
  const shape = range(x.rank - axes[0], axes[0]).map((axis) => sizes[axes.indexOf(axis)] ?? 1);
  return shape.length === weight.rank ? weight : reshape(b, weight, shape);
}

/** `epsilon` is the least sum of squares. */
export function unitLength(b: Builder, x: Value, axes: readonly number[], epsilon: number): Value {
  return b.op(ops.Mul, [x, rsqrt(b, b.op(ops.Max, [b.op(ops.ReduceSum, [square(b, x), axes]), epsilon]))]);
}

function moments(b: Builder, x: Value, axes: readonly number[]): Value[] {
  const mean = b.op(ops.ReduceMean, [x, axes]);
  return [mean, b.op(ops.ReduceMean, [square(b, b.op(ops.Sub, [x, mean])), axes])];
}

const inverseSpread = (b: Builder, variance: Value, epsilon: number) => rsqrt(b, b.op(ops.Add, [variance, epsilon]));

function standardized(b: Builder, x: Value, axes: readonly number[], epsilon: number): Value {
  const [mean, variance] = moments(b, x, axes);
  return b.op(ops.Mul, [b.op(ops.Sub, [x, mean]), inverseSpread(b, variance, epsilon)]);
}

const scaled = (b: Builder, x: Value, factor: Value | undefined) => (factor ? b.op(ops.Mul, [x, factor]) : x);

const affineVariables = (config: JsonObject) => ({
  gamma: config.scale !== false || config.rms_scaling === true,
  beta: config.center !== false && config.rms_scaling !== true,
});

function weightsAlong(call: Call, axes: readonly number[], names = ['gamma', 'beta']): (Value | undefined)[] {
  call.config.ignore('scale', 'center');
  return names.map((name) => call.optional(name)).map((weight) => weight && alongAxes(call.b, weight, call.x, axes));
}

const batchNormalization: LayerKind = {
  variables(config) {
    const renorm = config.renorm === true;
    const kept = { moving_stddev: renorm, renorm_mean: renorm, renorm_stddev: renorm };
    return { ...affineVariables(config), moving_mean: true, moving_variance: true, ...kept };
  },
  frozen: ['moving_mean', 'moving_variance', 'moving_stddev', 'renorm_mean', 'renorm_stddev'],
  keepsMask: true,
  call(call) {
    const { b, real: x, config } = call;
    config.ignore('momentum', 'synchronized', 'renorm', 'renorm_clipping', 'renorm_momentum', 'fused');
    const axes = axesOf(config, x);
    const [gamma, beta, ...saved] = weightsAlong(call, axes, ['gamma', 'beta', 'moving_mean', 'moving_variance']);
    // A frozen layer uses its saved statistics even when it is told that it trains.
    const live = call.training && call.layer.spec.config.trainable !== false;
    if (live && (call.mask || call.layer.spec.config.renorm || call.writer.since(3)))
      fail('unsupported', 'training=True is supported only from Keras 2, with no mask and no renorm');
    const others = range(x.rank).filter((axis) => !axes.includes(axis));
    const [mean, variance] = live ? moments(b, x, others) : (saved as Value[]);
    const factor = scaled(b, inverseSpread(b, variance, config.float('epsilon', 1e-3)), gamma);
    const shift = b.op(ops.Sub, [beta ?? 0, b.op(ops.Mul, [mean, factor])]);
    return b.op(ops.Add, [b.op(ops.Mul, [x, factor]), shift]);
  },
};

export const NORMALIZATIONS: LayerKinds = {
  BatchNormalization: batchNormalization,
  BatchNormalizationV1: batchNormalization,
  SyncBatchNormalization: batchNormalization,
  LayerNormalization: {
    variables: affineVariables,
    keepsMask: true,
    call(call) {
      const { b, real: x, config } = call;
      const [axes, epsilon] = [axesOf(config, x), config.float('epsilon', 1e-3)];
      const [gamma, beta] = weightsAlong(call, axes);
      if (config.bool('rms_scaling', false))
        return scaled(b, b.op(ops.Mul, [x, inverseSpread(b, moments(b, x, axes)[1], epsilon)]), gamma);
      if (axes[0] + axes.length < x.rank) return plusBias(b, scaled(b, standardized(b, x, axes, epsilon), gamma), beta);
      const ones = () =>
        Tensor.generate(
          x.dtype,
          axes.map((axis) => fixedSize(x, axis)),
          () => 1,
        );
      return b.op(ops.LayerNormalization, [x, gamma ?? ones(), beta], { axis: axes[0], epsilon, stash_type: x.dtype });
    },
  },
  GroupNormalization: {
    variables: affineVariables,
    keepsMask: true,
    call(call) {
      const { b, real: x, config, writer } = call;
      if (call.mask && !writer.since(3) && writer.since(2, 14)) fail('unsupported', 'a mask is not supported here');
      const [axis] = axesOf(config, x);
      const [sizes, channels, given] = [sizesOf(b, x), fixedSize(x, axis), config.int('groups', 32)];
      const groups = given === -1 ? channels : given;
      if (channels % groups !== 0) fail('ill-typed', `${channels} channels do not make ${groups} groups`);
      const grouped = reshape(b, x, sizes.toSpliced(axis, 1, groups, channels / groups));
      const within = range(x.rank, 1).filter((other) => other !== axis);
      const y = reshape(b, standardized(b, grouped, within, config.float('epsilon', 1e-3)), sizes);
      const [gamma, beta] = weightsAlong(call, [axis]);
      return plusBias(b, scaled(b, y, gamma), beta);
    },
  },
  RMSNormalization: {
    variables: () => ({ scale: true }),
    call(call) {
      const { b, real: x, config } = call;
      const axes = axesOf(config, x);
      const factor = inverseSpread(b, b.op(ops.ReduceMean, [square(b, x), axes]), config.float('epsilon', 1e-6));
      return b.op(ops.Mul, [b.op(ops.Mul, [x, factor]), call.weight('scale')]);
    },
  },
  UnitNormalization: {
    keepsMask: true,
    call: ({ b, real: x, config, writer }) => unitLength(b, x, axesOf(config, x), writer.since(3) ? 1e-24 : 1e-12),
  },
  // Training keeps the inner kernel normalised, so the saved one is ready.
  SpectralNormalization: {
    variables: () => ({ vector_u: true }),
    frozen: ['vector_u'],
    repeatsKernel: true,
    parts: wrapped,
    call(call) {
      call.config.ignore('power_iterations');
      if (call.training) fail('unsupported', 'training=True is not supported here');
      return call.part('layer', call.flow).run();
    },
  },
};
