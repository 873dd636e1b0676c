import { range, sameItems } from '../../../base/arrays.ts';
import { DTYPES, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { JsonObject } from '../../../codec/json.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { reshape, rsqrt, sizesOf, square, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { floatType } from '../types.ts';
import { plusBias, wrapped } from './core.ts';
import { refuseTraining } from './noise.ts';
import { axesOf, fixedSize, intsOf, someAxes } from './settings.ts';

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
  return b.op(ops.Mul, [x, rsqrt(b, b.op(ops.Max, [b.op(ops.ReduceSum, [square(b, x), someAxes(axes)]), epsilon]))]);
}

export function moments(b: Builder, x: Value, axes: readonly number[]): Value[] {
  const mean = b.op(ops.ReduceMean, [x, axes]);
  return [mean, b.op(ops.ReduceMean, [square(b, b.op(ops.Sub, [x, mean])), axes])];
}

/** The moments of the steps that a mask keeps. */
function maskedMoments(b: Builder, x: Value, axes: readonly number[], mask: Value): Value[] {
  const counted = b.op(ops.Expand, [unsqueeze(b, mask, [-1]), b.op(ops.Shape, [x])]);
  const count = b.op(ops.Add, [b.op(ops.ReduceSum, [ops.castTo(b, counted, x.dtype), axes]), 1e-7]);
  const meanOf = (terms: Value) =>
    b.op(ops.Div, [b.op(ops.ReduceSum, [b.op(ops.Where, [counted, terms, 0]), axes]), count]);
  const mean = meanOf(x);
  return [mean, meanOf(square(b, b.op(ops.Sub, [x, mean])))];
}

const inverseSpread = (b: Builder, variance: Value, epsilon: number) => rsqrt(b, b.op(ops.Add, [variance, epsilon]));

export function standardized(b: Builder, x: Value, axes: readonly number[], epsilon: number): Value {
  const [mean, variance] = moments(b, x, axes);
  return b.op(ops.Mul, [b.op(ops.Sub, [x, mean]), inverseSpread(b, variance, epsilon)]);
}

const scaled = (b: Builder, x: Value, factor: Value | undefined) => (factor ? b.op(ops.Mul, [x, factor]) : x);

const affineVariables = (config: JsonObject) => ({
  gamma: config.scale !== false || config.rms_scaling === true,
  beta: config.center !== false && config.rms_scaling !== true,
});

function weightsAlong(call: Call, axes: readonly number[], names = ['gamma', 'beta']): (Value | undefined)[] {
  const { b, x, config } = call;
  config.ignore('scale', 'center');
  // Keras 2 makes a weight in the order in which the axes are listed, and then reshapes it.
  const listed = intsOf(config, 'axis', [-1]).map((axis) => normalizeAxis(axis, x.rank));
  const sizes = () => axes.map((axis) => fixedSize(x, axis));
  return names.map((name) => {
    const weight = call.optional(name);
    return weight && alongAxes(b, sameItems(listed, axes) ? weight : reshape(b, weight, sizes()), x, axes);
  });
}

/** A frozen layer uses its saved statistics even when it is told that it trains. */
function usesBatch({ training, layer, context: { trained } }: Call): boolean {
  const live = training && layer.spec.config.trainable !== false;
  // The one call would move the statistics that the other reads.
  if (trained.get(layer) === !live) fail('unsupported', 'calls both with and without training=True are not supported');
  trained.set(layer, live);
  return live;
}

function batchMoments(call: Call, axes: readonly number[]): Value[] {
  const { b, real: x, mask, writer } = call;
  if (call.layer.spec.config.renorm) refuseTraining(call, 'renorm');
  if (mask && !writer.since(3)) refuseTraining(call, 'a mask');
  const others = someAxes(range(x.rank).filter((axis) => !axes.includes(axis)));
  return mask ? maskedMoments(b, x, others, mask) : moments(b, x, others);
}

const batchNormalization: LayerKind = {
  variables(config) {
    const renorm = config.renorm === true;
    const kept = { moving_stddev: renorm, renorm_mean: renorm, renorm_stddev: renorm };
    return { ...affineVariables(config), moving_mean: true, moving_variance: true, ...kept };
  },
  frozen: ['moving_mean', 'moving_variance', 'moving_stddev', 'renorm_mean', 'renorm_stddev'],
  keepsMask: true,
  keepsWeights: true,
  call(call) {
    const { b, real: x, config } = call;
    config.ignore('momentum', 'synchronized', 'renorm', 'renorm_clipping', 'renorm_momentum', 'fused');
    const axes = axesOf(config, x);
    const [gamma, beta, ...saved] = weightsAlong(call, axes, ['gamma', 'beta', 'moving_mean', 'moving_variance']);
    const [mean, variance] = usesBatch(call) ? batchMoments(call, axes) : (saved as Value[]);
    const factor = scaled(b, inverseSpread(b, variance, config.float('epsilon', 1e-3)), gamma);
    const shift = b.op(ops.Sub, [beta ?? 0, b.op(ops.Mul, [mean, factor])]);
    return b.op(ops.Add, [b.op(ops.Mul, [x, factor]), shift]);
  },
};

function layerNormalization(call: Call): Value {
  const { b, real: x, config } = call;
  const axes = axesOf(config, x);
  const epsilon = config.float('epsilon', 1e-3);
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
}

function groupNormalization(call: Call): Value {
  const { b, real: x, config, writer } = call;
  if (call.mask && !writer.since(3) && writer.since(2, 14)) fail('unsupported', 'a mask is not supported here');
  const [axis] = axesOf(config, x);
  const sizes = sizesOf(b, x);
  const channels = fixedSize(x, axis);
  const given = config.int('groups', 32);
  const groups = given === -1 ? channels : given;
  if (channels % groups !== 0) fail('ill-typed', `${channels} channels do not make ${groups} groups`);
  const grouped = reshape(b, x, sizes.toSpliced(axis, 1, groups, channels / groups));
  const within = range(x.rank, 1).filter((other) => other !== axis);
  const y = reshape(b, standardized(b, grouped, within, config.float('epsilon', 1e-3)), sizes);
  const [gamma, beta] = weightsAlong(call, [axis]);
  return plusBias(b, scaled(b, y, gamma), beta);
}

/** From Keras 3.`minor`, a layer that was given integers casts its result to their type, and then to the type `to`. */
function truncated(call: Call, y: Value, minor: number, to = y.dtype): Value {
  const { b, x, writer } = call;
  call.resultType = call.policy;
  if (isFloat(x.dtype) || !writer.since(3, minor)) return y;
  if (DTYPES[x.dtype].kind === 'uint')
    fail('unsupported', `Keras casts the result to ${x.dtype}, which cannot hold it`, {
      hint: 'Cast the input to floats.',
    });
  return ops.castTo(b, ops.castTo(b, y, x.dtype), to);
}

export const NORMALIZATIONS: LayerKinds = {
  BatchNormalization: batchNormalization,
  BatchNormalizationV1: batchNormalization,
  SyncBatchNormalization: batchNormalization,
  LayerNormalization: {
    variables: affineVariables,
    keepsMask: true,
    keepsWeights: true,
    autocasts: (writer) => !writer.since(3),
    call: (call) => truncated(call, layerNormalization(call), 11),
  },
  GroupNormalization: {
    variables: affineVariables,
    keepsMask: true,
    keepsWeights: true,
    autocasts: (writer) => !writer.since(3, 15),
    call(call) {
      const staysInteger = !isFloat(call.x.dtype) && !call.writer.since(3, 15);
      return truncated(call, groupNormalization(call), 7, staysInteger ? call.x.dtype : call.dtype);
    },
  },
  RMSNormalization: {
    variables: () => ({ scale: true }),
    call(call) {
      const { b, real: x, config } = call;
      const axes = axesOf(config, x);
      const factor = inverseSpread(b, b.op(ops.ReduceMean, [square(b, x), axes]), config.float('epsilon', 1e-6));
      const y = b.op(ops.Mul, [b.op(ops.Mul, [x, factor]), call.weight('scale')]);
      return truncated(call, y, 11, call.x.dtype);
    },
  },
  UnitNormalization: {
    keepsMask: true,
    call(call) {
      const { b, writer } = call;
      const x = writer.since(3, 6) ? ops.castTo(b, call.x, floatType(writer, call.x.dtype)) : call.converted;
      return unitLength(b, x, axesOf(call.config, x), writer.since(3, 6) ? 1e-24 : 1e-12);
    },
  },
  // Training keeps the inner kernel normalised, so the saved one is ready.
  SpectralNormalization: {
    variables: () => ({ vector_u: true }),
    frozen: ['vector_u'],
    repeatsKernel: true,
    parts: wrapped,
    isWrapper: true,
    call(call) {
      call.config.ignore('power_iterations');
      refuseTraining(call, 'spectral normalisation');
      const [y] = call.part('layer', call.tensor).run();
      const { dtype } = call.tensor.value;
      return y.value.dtype !== dtype && call.writer.since(3) ? new KerasTensor(ops.castTo(call.b, y.value, dtype)) : y;
    },
  },
};
