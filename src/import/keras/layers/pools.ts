import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Padding } from '../../../ir/attrs.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, sliceAxis, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { pool } from '../../tf-ops/channels-last.ts';
import type { LayerKind, LayerKinds } from '../call.ts';
import { accumulatorType, floatType, quotientType } from '../types.ts';
import { asWeights, multipliedBy } from './masks.ts';
import { fixedSize, inRanks, isChannelsFirst, spatialAxes, tupleOf } from './settings.ts';

type Kind = 'max' | 'average';

const REDUCTION = { max: ops.ReduceMax, average: ops.ReduceMean };
const MAX_ADAPTIVE_SIZE = 4096;

/** Keras puts nearly all of the "same" padding in front. */
function theanoPadding(size: readonly number[]): Padding {
  const after = size.map((taps) => (taps > 2 ? taps % 2 : 0));
  return [...size.map((taps, i) => taps - 1 - after[i]), ...after];
}

const windowed =
  (kind: Kind) =>
  (rank: number): LayerKind => ({
    call({ b, x, config, writer }) {
      const size = tupleOf(config, 'pool_size', rank, [2]);
      const isSame = config.choice('padding', { valid: false, same: true }, 'valid');
      if (isSame && kind === 'average' && writer.since(2) && writer.isTheano)
        fail(
          'unsupported',
          'under Theano, the versions of Keras 2 disagree on whether "same" padding counts in an average',
        );
      const pads = !isSame ? [] : writer.isTheano ? theanoPadding(size) : 'same_upper';
      return pool(b, x, kind, size, {
        strides: tupleOf(config, 'strides', rank, size),
        pads,
        channelsFirst: isChannelsFirst(config),
      });
    },
  });

const whole =
  (kind: Kind) =>
  (rank: number): LayerKind => ({
    parameters: ['mask'],
    call(call) {
      const { b, x, config, writer } = call;
      const channelsFirst = isChannelsFirst(config);
      const keepdims = config.bool('keepdims', false);
      const axes = spatialAxes(x, rank, channelsFirst);
      const [mask] = kind === 'average' && rank === 1 && !writer.isTfjs ? call.givenMasks : [];
      // Keras 2 averages integers as integers.
      const isReal = kind === 'average' && (x.dtype === 'bool' || writer.since(3));
      if (!mask)
        return b.op(REDUCTION[kind], [isReal ? ops.castTo(b, x, floatType(writer, x.dtype)) : x, axes], { keepdims });
      const counted = unsqueeze(b, asWeights(call, mask), [channelsFirst ? 1 : 2]);
      const dtype = writer.since(3) ? accumulatorType(x.dtype) : x.dtype;
      const sums = [multipliedBy(b, x, counted), ops.castTo(b, counted, x.dtype)].map((term) =>
        b.op(ops.ReduceSum, [ops.castTo(b, term, dtype), axes], { keepdims }),
      );
      return b.op(
        ops.Div,
        sums.map((sum) => ops.castTo(b, sum, quotientType(dtype))),
      );
    },
  });

/** Windows of nearly equal size that cover each axis, one axis at a time. */
export function poolAdaptively(b: Builder, x: Value, kind: Kind, rank: number, config: Attributes): Value {
  const channelsFirst = isChannelsFirst(config);
  const counts = tupleOf(config, 'output_size', rank);
  if (counts.some((count) => count < 1 || count > MAX_ADAPTIVE_SIZE))
    fail('limit', `output_size=[${counts}] is out of range`);
  const axes = spatialAxes(x, rank, channelsFirst);
  const ratios = axes.map((axis, i) => fixedSize(x, axis) / counts[i]);
  if (ratios.every(Number.isInteger)) return pool(b, x, kind, ratios, { strides: ratios, channelsFirst });
  return axes.reduce((y, axis, i) => {
    const edge = (k: number) => (k * fixedSize(x, axis)) / counts[i];
    const windows = range(counts[i]).map((k) => sliceAxis(b, y, axis, Math.floor(edge(k)), Math.ceil(edge(k + 1))));
    return concat(
      b,
      windows.map((window) => b.op(REDUCTION[kind], [window, [axis]])),
      axis,
    );
  }, x);
}

const adaptive =
  (kind: Kind) =>
  (rank: number): LayerKind => ({ call: ({ b, x, config }) => poolAdaptively(b, x, kind, rank, config) });

export const POOLS: LayerKinds = {
  ...inRanks('MaxPooling#', windowed('max')),
  ...inRanks('AveragePooling#', windowed('average')),
  ...inRanks('GlobalMaxPooling#', whole('max')),
  ...inRanks('GlobalAveragePooling#', whole('average')),
  ...inRanks('AdaptiveMaxPooling#', adaptive('max')),
  ...inRanks('AdaptiveAveragePooling#', adaptive('average')),
};
