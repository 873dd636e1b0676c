import { range } from '../../base/arrays.ts';
import { DTYPES, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import type { AxisQuery, Loose } from '../../ir/schema.ts';
import { erased, shapeOf, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened, workingType } from '../build/arithmetic.ts';
import { apartFrom, axesBefore, batchAxis } from '../build/axes.ts';
import { Extents } from '../build/extents.ts';
import { broadcastAlong } from '../build/shapes.ts';
import { requireRankAtLeast } from '../build/types.ts';
import { Pow, Reciprocal, Sqrt } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { ReduceMean, ReduceSum } from '../tensor/reduce.ts';
import { Squeeze } from '../tensor/reshape.ts';
import { foldAxis, normOf } from './pool.ts';
import { windowAxes } from './window.ts';

const epsilon = attr.float(1e-5);
const stash_type = attr.dtype('float32');

/** Two passes, since the mean of squares less the squared mean cancels badly. */
function moments(b: Builder, x: Value, axes: readonly number[]) {
  const { sub, mul } = arithmetic(b);
  const mean = b.op(ReduceMean, [x, axes]);
  const centred = sub(x, mean);
  return { mean, centred, variance: b.op(ReduceMean, [mul(centred, centred), axes]) };
}

const inverseDeviation = (b: Builder, variance: Value, epsilon: number): Value =>
  b.op(Reciprocal, [b.op(Sqrt, [arithmetic(b).add(variance, epsilon)])]);

/** `x` in the working type, or in `stash` where that is more precise. */
const stashed = (b: Builder, x: Value, stash: DType): Value =>
  castTo(b, x, DTYPES[stash].bits > 32 ? stash : workingType(x.dtype));

/** A vector with an entry for each channel, in the type of `like` and ready to broadcast against it. */
const perChannel = (b: Builder, vector: Value, like: Value): Value =>
  broadcastAlong(b, castTo(b, vector, like.dtype), 1, like);

/** Checks that each vector has an entry for each channel. A vector of data is one channel. */
function channelwise([x, ...vectors]: readonly TensorType[], context: InferContext): TensorType {
  for (const { shape } of vectors) {
    if (shape && shape.length !== 1) fail('ill-typed', 'the parameters of a normalisation must be vectors');
    if (shape && x.shape) context.agree(shape[0], x.shape[1] ?? 1, 'the numbers of parameters and of channels');
  }
  return erased(x);
}

/** In training mode, the running mean and variance are two more results. */
export const BatchNormalization = defineOp({
  name: 'BatchNormalization',
  inputs: ['x', 'scale:tensor', 'bias:tensor', 'mean:tensor', 'variance:tensor'],
  attrs: { epsilon, momentum: attr.float(0.9), training_mode: attr.bool(false) },
  mapAxis: (query, _, { training_mode }) => (training_mode ? undefined : apartFrom(query, [1])),
  infer: (inputs, { training_mode }, context) => [
    channelwise(inputs, context),
    ...(training_mode ? inputs.slice(3).map(erased) : []),
  ],
  decompose(b, [x, scale, bias, mean, variance], { epsilon, momentum, training_mode }) {
    const { add, sub, mul } = arithmetic(b);
    const wide = widened(b, x);
    const channels = (vector: Value) => perChannel(b, vector, wide);
    const finish = (centred: Value, spread: Value) =>
      castTo(b, add(mul(centred, mul(channels(scale), inverseDeviation(b, spread, epsilon))), channels(bias)), x.dtype);
    if (!training_mode) return finish(sub(wide, channels(mean)), channels(variance));
    const axes = range(x.rank).filter((axis) => axis !== 1);
    const batch = moments(b, wide, axes);
    const running = (old: Value, current: Value) => {
      const update = mul(b.op(Squeeze, [current, axes]), 1 - momentum);
      return castTo(b, add(mul(castTo(b, old, wide.dtype), momentum), update), old.dtype);
    };
    return [finish(batch.centred, batch.variance), running(mean, batch.mean), running(variance, batch.variance)];
  },
});

export const InstanceNormalization = defineOp({
  name: 'InstanceNormalization',
  inputs: ['x', 'scale', 'bias'],
  attrs: { epsilon },
  mapAxis: batchAxis,
  infer(inputs, _, context) {
    requireRankAtLeast(inputs[0], 3, 'InstanceNormalization');
    return channelwise(inputs, context);
  },
  decompose(b, [x, scale, bias], { epsilon }) {
    const { add, mul } = arithmetic(b);
    const { centred, variance } = moments(b, widened(b, x), range(x.rank - 2, 2));
    const factor = mul(inverseDeviation(b, variance, epsilon), perChannel(b, scale, centred));
    return castTo(b, add(mul(centred, factor), perChannel(b, bias, centred)), x.dtype);
  },
});

/** The scale and the bias have an entry for each channel, not for each group. */
export const GroupNormalization = defineOp({
  name: 'GroupNormalization',
  inputs: ['x', 'scale', 'bias'],
  attrs: { epsilon, num_groups: attr.int(), stash_type },
  mapAxis: batchAxis,
  infer(inputs, { num_groups }, context) {
    const [x] = inputs;
    requireRankAtLeast(x, 2, 'GroupNormalization');
    if (num_groups < 1) fail('ill-typed', 'GroupNormalization needs a group');
    if (x.shape) context.agree(dim.mod(x.shape[1], num_groups), 0, 'the channels left over by the groups and 0');
    return channelwise(inputs, context);
  },
  decompose(b, [x, scale, bias], { epsilon, num_groups, stash_type }) {
    const { add, mul } = arithmetic(b);
    const sizes = new Extents(b);
    const shape = sizes.of(x);
    const groupSize = dim.product([dim.floorDiv(shape[1], num_groups), ...shape.slice(2)]);
    const grouped = sizes.reshape(stashed(b, x, stash_type), [shape[0], num_groups, groupSize]);
    const { centred, variance } = moments(b, grouped, [2]);
    const normal = sizes.reshape(mul(centred, inverseDeviation(b, variance, epsilon)), shape);
    return castTo(b, add(mul(normal, perChannel(b, scale, normal)), perChannel(b, bias, normal)), x.dtype);
  },
});

const axesFrom = (axis: number, rank: number): number[] => range(rank - axis, axis);

/** An axis that is not normalised, and that neither the scale nor the bias reaches. */
function unnormalizedAxis(query: AxisQuery, [, ...parameters]: Loose<TensorType>, { axis }: { axis: number }) {
  const widest = Math.max(...parameters.map((parameter) => (parameter ? shapeOf(parameter).length : 0)));
  return axesBefore(query, Math.min(axis, query.rank - widest));
}

/** Normalises over `axis` and all that follow. The other results are the mean and the inverse standard deviation. */
export const LayerNormalization = defineOp({
  name: 'LayerNormalization',
  inputs: ['x', 'scale', 'bias?'],
  attrs: { axis: attr.axis(-1), epsilon, stash_type },
  mapAxis: unnormalizedAxis,
  infer([x, scale, bias], { axis, stash_type }, context) {
    for (const parameter of [scale, bias]) context.requireBroadcastable(parameter?.shape, x.shape);
    const reduced = x.shape?.map((extent, i) => (i < axis ? extent : 1));
    return [erased(x), tensorType(stash_type, reduced), tensorType(stash_type, reduced)];
  },
  decompose(b, [x, scale, bias], { axis, epsilon, stash_type }, node) {
    const { add, mul } = arithmetic(b);
    const { mean, centred, variance } = moments(b, stashed(b, x, stash_type), axesFrom(axis, x.rank));
    const inverse = inverseDeviation(b, variance, epsilon);
    const scaled = mul(mul(centred, inverse), castTo(b, scale, mean.dtype));
    const y = bias ? add(scaled, castTo(b, bias, mean.dtype)) : scaled;
    const statistics = [mean, inverse].map((value, i) =>
      isUsed(node.outputs[i + 1]) ? castTo(b, value, stash_type) : undefined,
    );
    return [castTo(b, y, x.dtype), ...statistics];
  },
});

/** Over `axis` and all that follow. */
export const inverseRootMeanSquare = (b: Builder, x: Value, axis: number, epsilon: number): Value =>
  inverseDeviation(b, b.op(ReduceMean, [arithmetic(b).mul(x, x), axesFrom(axis, x.rank)]), epsilon);

export const RMSNormalization = defineOp({
  name: 'RMSNormalization',
  inputs: ['x', 'scale:tensor'],
  attrs: { axis: attr.axis(-1), epsilon, stash_type },
  mapAxis: unnormalizedAxis,
  infer([x, scale], _, context) {
    context.requireBroadcastable(scale.shape, x.shape);
    return tensorType(scale.dtype, x.shape);
  },
  decompose(b, [x, scale], { axis, epsilon, stash_type }) {
    const { mul } = arithmetic(b);
    const wide = stashed(b, x, stash_type);
    const inverse = inverseRootMeanSquare(b, wide, axis, epsilon);
    return castTo(b, mul(mul(wide, inverse), castTo(b, scale, wide.dtype)), scale.dtype);
  },
});

/** A vector of zeros stays as it is. */
export const LpNormalization = defineOp({
  name: 'LpNormalization',
  inputs: ['x'],
  attrs: { axis: attr.axis(-1), p: attr.int(2) },
  alongAxis: true,
  infer: ([x], { p }) => (p === 1 || p === 2 ? erased(x) : fail('unsupported', `LpNormalization has no p=${p}`)),
  decompose(b, [x], { axis, p }) {
    const norm = normOf(b, x, p, (terms) => b.op(ReduceSum, [terms, [axis]]));
    return castTo(b, arithmetic(b).div(widened(b, x), b.op(Where, [b.op(Equal, [norm, 0]), 1, norm])), x.dtype);
  },
});

export const MeanVarianceNormalization = defineOp({
  name: 'MeanVarianceNormalization',
  inputs: ['x'],
  attrs: { axes: attr.ints([0, 2, 3]), epsilon: attr.float(1e-9) },
  normalize: ([{ shape }], { axes }) => (shape ? { axes: normalizeAxes(axes, shape.length) } : {}),
  infer: ([x]) => erased(x),
  decompose(b, [x], { axes, epsilon }) {
    const { add, div } = arithmetic(b);
    const { centred, variance } = moments(b, widened(b, x), axes);
    return castTo(b, div(centred, add(b.op(Sqrt, [variance]), epsilon)), x.dtype);
  },
});

export const LRN = defineOp({
  name: 'LRN',
  inputs: ['x'],
  attrs: { size: attr.int(), alpha: attr.float(1e-4), beta: attr.float(0.75), bias: attr.float(1) },
  infer([x], { size }) {
    requireRankAtLeast(x, 2, 'LRN');
    return size < 1 ? fail('ill-typed', 'the size of an LRN must be positive') : erased(x);
  },
  decompose(b, [x], { size, alpha, beta, bias }) {
    const { add, mul } = arithmetic(b);
    const wide = widened(b, x);
    const sizes = new Extents(b);
    const [window] = windowAxes([sizes.of(x)[1]], [size], {
      strides: [],
      dilations: [],
      pads: [(size - 1) >> 1, size >> 1],
    });
    const sums = foldAxis(b, sizes, mul(wide, wide), 1, window, 'sum');
    const factor = b.op(Pow, [add(mul(sums, alpha / size), bias), b.scalar(wide.dtype, -beta)]);
    return castTo(b, mul(wide, factor), x.dtype);
  },
});
