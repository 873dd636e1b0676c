import { range, repeat } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { reshape, type Size, sizeOf, sizesOf, times, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { showValue } from '../../common/attributes.ts';
import { toChannelsLast } from '../../tf-ops/channels-last.ts';
import { resize } from '../../tf-ops/resize.ts';
import { subscript } from '../../tf-ops/strided-slice.ts';
import type { LayerKind, LayerKinds } from '../call.ts';
import { INTERPOLATIONS, saturated } from './images.ts';
import { inRanks, isChannelsFirst, spatialAxes, tupleOf } from './settings.ts';

/** The amounts before and after each axis of the input, which are zeros for the batch and the channels. */
function marginsOf(config: Attributes, name: string, x: Value, rank: number): number[][] {
  const given = [config.raw(name) ?? 1].flat();
  const perAxis = rank === 1 ? [given.flat()] : given.length === 1 ? repeat(given[0], rank) : given;
  const pairs = perAxis.map((amounts) => [amounts].flat()).map((pair) => [pair[0], pair.at(-1)]);
  const isAmount = (amount: unknown): amount is number => Number.isSafeInteger(amount) && (amount as number) >= 0;
  if (pairs.length !== rank || !pairs.flat().every(isAmount))
    fail('invalid-model', `${name}=${showValue(given)} is not ${rank} pairs of amounts`);
  const axes = spatialAxes(x, rank, isChannelsFirst(config));
  return range(x.rank).map((axis) => (pairs[axes.indexOf(axis)] as number[] | undefined) ?? [0, 0]);
}

const zeroPadding = (rank: number): LayerKind => ({
  call({ b, x, config }) {
    const margins = marginsOf(config, 'padding', x, rank);
    return b.op(ops.Pad, [x, [0, 1].flatMap((side) => margins.map((pair) => pair[side]))]);
  },
});

const cropping = (rank: number): LayerKind => ({
  call: ({ b, x, config }) =>
    subscript(
      b,
      x,
      marginsOf(config, 'cropping', x, rank).map(([start, end]) => ({ start, end: -end || undefined, step: 1 })),
    ),
});

const upSampling = (rank: number): LayerKind => ({
  call(call) {
    const { b, x, config, writer } = call;
    const channelsFirst = isChannelsFirst(config);
    const factors = tupleOf(config, 'size', rank, [2]);
    const sizes = spatialAxes(x, rank, channelsFirst).map((axis, i) => times(b, sizeOf(b, x, axis), factors[i]));
    const method = config.choice('interpolation', INTERPOLATIONS, 'nearest');
    // TensorFlow 1 and TF.js put pixels' corners on the grid, and TensorFlow 2 their centres.
    const exact = !isFloat(x.dtype) && writer.since(3, 6);
    const y = resize(b, x, sizes, { method, channelsFirst, halfPixelCenters: !writer.isStandalone, exact });
    if (method === 'nearest' || call.tensor.value.dtype === 'float32') return y;
    // TensorFlow interpolates in float32, whatever it is given. From 3.6, Keras casts back.
    if (writer.since(3, 6)) return saturated(b, y, x.dtype);
    call.resultType = 'float32';
    return y;
  },
});

/** Gives the batch another shape. The free size is worked out from one row, so that an empty batch has one too. */
function reshapeRows(b: Builder, x: Value, row: readonly number[]): Value {
  const [batch, ...sizes] = sizesOf(b, x);
  const total = sizes.reduce<Size>((count, size) => times(b, count, size), 1);
  const known = row.reduce((count, size) => (size === -1 ? count : count * size), 1);
  return reshape(b, x, [
    batch,
    ...row.map((size) => (size === -1 && typeof total === 'number' ? Math.floor(total / known) : size)),
  ]);
}

export const RESHAPING: LayerKinds = {
  Reshape: { call: ({ b, x, config }) => reshapeRows(b, x, config.ints('target_shape')) },
  Flatten: {
    call: ({ b, x, config }) => reshapeRows(b, isChannelsFirst(config) && x.rank > 2 ? toChannelsLast(b, x) : x, [-1]),
  },
  Permute: { call: ({ b, x, config }) => transpose(b, x, [0, ...config.ints('dims')]) },
  RepeatVector: { call: ({ b, x, config }) => b.op(ops.Expand, [unsqueeze(b, x, [1]), [1, config.int('n'), 1]]) },
  ...inRanks('ZeroPadding#', zeroPadding),
  ...inRanks('Cropping#', cropping),
  ...inRanks('UpSampling#', upSampling),
};
