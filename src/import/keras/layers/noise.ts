// Layers that do nothing unless they are called with `training=True`. They draw from Keras's distributions.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { filled, type Size, sizeOf, sizesOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { showValue } from '../../common/attributes.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { inRanks, isChannelsFirst, spatialAxes } from './settings.ts';

/** Which elements stay. They share one draw along an axis at which `shape` is 1. */
function kept(b: Builder, x: Value, rate: number, shape?: readonly Size[]): Value {
  const like = shape ? filled(b, x.dtype, vectorOf(b, shape)) : x;
  return b.op(ops.GreaterOrEqual, [b.op(ops.RandomUniformLike, [like]), rate]);
}

function reportSeed({ layer, context }: Call): void {
  if (typeof layer.spec.config.seed === 'number')
    context.session.notify('random-seed', "it has a seed, and its numbers will not be Keras's");
}

export function dropout(call: Call, x: Value, rate: number, shape?: readonly Size[]): Value {
  const { b } = call;
  if (rate === 0) return x;
  reportSeed(call);
  return b.op(ops.Where, [kept(b, x, rate, shape), b.op(ops.Div, [x, 1 - rate]), 0]);
}

/** A setting that is a share, as far as the call applies it: it is 0 unless the call trains. */
export function rateOf({ config, training }: Call, setting: string): number {
  config.ignore(setting);
  const rate = training ? config.float(setting, 0) : 0;
  return rate >= 0 && rate <= 1 ? rate : fail('invalid-model', `${setting}=${rate} is not between 0 and 1`);
}

/** `None` stands for the input's own size. */
function noiseShape({ b, config }: Call, x: Value): Size[] | undefined {
  const given = config.raw('noise_shape');
  if (given === undefined) return undefined;
  if (!Array.isArray(given) || !given.every((size) => size === null || (Number.isSafeInteger(size) && size > 0)))
    fail('invalid-model', `noise_shape=${showValue(given)} is not a shape`);
  return given.map((size, axis) => size ?? sizeOf(b, x, axis));
}

type Noise = (call: Call, x: Value, amount: number) => Value;

/** Where the amount of noise is 0, the layer hands back the tensor that it was given. */
const noisy = (apply: Noise, amountOf = (call: Call) => rateOf(call, 'rate')): LayerKind => ({
  keepsMask: true,
  call(call) {
    call.config.ignore('noise_shape', 'data_format', 'stddev');
    const amount = amountOf(call);
    if (amount === 0) return call.tensor;
    reportSeed(call);
    return apply(call, call.real, amount);
  },
});

/** The value to which SELU tends on the left. */
const SATURATION = -1.6732632423543772 * 1.0507009873554805;

/** Keeps the mean and the variance of a standard normal input. */
function alphaDropout(call: Call, x: Value, rate: number): Value {
  const { b } = call;
  const scale = 1 / Math.sqrt((1 - rate) * (1 + rate * SATURATION ** 2));
  const dropped = b.op(ops.Where, [kept(b, x, rate, noiseShape(call, x)), x, SATURATION]);
  return b.op(ops.Add, [b.op(ops.Mul, [dropped, scale]), -scale * SATURATION * rate]);
}

/** Keras 2 leaves out the layers whose formulas fail at a rate of 1. */
const belowOne =
  (apply: Noise): Noise =>
  (call, x, rate) =>
    rate === 1 ? x : apply(call, x, rate);

const spatialDropout = (rank: number) =>
  noisy((call, x, rate) => {
    const { b, config } = call;
    const axes = spatialAxes(x, rank, isChannelsFirst(config));
    const shape = sizesOf(b, x).map((size, axis) => (axes.includes(axis) ? 1 : size));
    return dropout(call, x, rate, shape);
  });

export const NOISE: LayerKinds = {
  Dropout: noisy((call, x, rate) => dropout(call, x, rate, noiseShape(call, x))),
  ...inRanks('SpatialDropout#', spatialDropout),
  AlphaDropout: noisy(belowOne(alphaDropout)),
  GaussianDropout: noisy(
    belowOne(({ b }, x, rate) =>
      b.op(ops.Mul, [x, b.op(ops.RandomNormalLike, [x], { mean: 1, scale: Math.sqrt(rate / (1 - rate)) })]),
    ),
  ),
  GaussianNoise: noisy(
    ({ b }, x, scale) => b.op(ops.Add, [x, b.op(ops.RandomNormalLike, [x], { scale })]),
    ({ config, training }) => (training ? config.float('stddev') : 0),
  ),
};

/** ConvNeXt's, which drops whole rows of the batch. */
export const STOCHASTIC_DEPTH: LayerKind = {
  call(call) {
    const { b, x } = call;
    const rate = rateOf(call, 'drop_path_rate');
    return rate === 0 ? call.tensor : dropout(call, x, rate, [sizeOf(b, x, 0), ...range(x.rank - 1).fill(1)]);
  },
};

/** Fails where a call trains a layer whose behaviour in training we lack. */
export function refuseTraining({ training, writer }: Call, what: string): void {
  if (!training) return;
  const spreads = writer.since(3, 16)
    ? ' From Keras 3.16, one call with training=True holds for every later layer.'
    : '';
  fail('unsupported', `${what} is not supported under training=True`, {
    hint: `Call the layer with training=False.${spreads}`,
  });
}
