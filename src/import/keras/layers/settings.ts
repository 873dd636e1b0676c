// Readers for the settings that many layers share.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import { option } from '../../../base/option-names.ts';
import type { JsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { formatShape } from '../../../ir/types.ts';
import type { Attributes } from '../../common/attributes.ts';
import type { LayerKind, LayerKinds } from '../call.ts';

/** A list, which may be given as its one entry. */
export const intsOf = (config: Attributes, name: string, fallback?: readonly number[]): readonly number[] =>
  typeof config.raw(name) === 'number' ? [config.int(name)] : config.ints(name, fallback);

/** One entry for each spatial axis, which may be given once for all. */
export function tupleOf(
  config: Attributes,
  name: string,
  rank: number,
  fallback?: readonly number[],
): readonly number[] {
  const given = intsOf(config, name, fallback);
  if (given.length === 1) return repeat(given[0], rank);
  return given.length === rank ? given : fail('invalid-model', `${name}=[${given}] needs ${rank} entries`);
}

/** To ONNX an empty list of axes is all of them, and to Keras none. */
export const someAxes = (axes: readonly number[]): readonly number[] =>
  axes.length > 0 ? axes : fail('unsupported', 'an empty list of axes is not supported');

export const axesOf = (config: Attributes, x: Value, name = 'axis'): number[] =>
  someAxes(intsOf(config, name, [-1]))
    .map((axis) => normalizeAxis(axis, x.rank))
    .sort((a, b) => a - b);

export const isChannelsFirst = (config: Attributes): boolean =>
  config.choice('data_format', { channels_last: false, channels_first: true }, 'channels_last');

/** The spatial axes of an input, which must have `rank` of them. */
export function spatialAxes(x: Value, rank: number, channelsFirst: boolean | undefined): number[] {
  if (x.rank !== rank + 2) fail('ill-typed', `the input must have ${rank + 2} axes, and is ${formatShape(x.shape)}`);
  return range(rank, channelsFirst ? 2 : 1);
}

export function fixedSize(x: Value, axis: number): number {
  const size = x.shape.at(axis);
  if (typeof size === 'number') return size;
  return fail('needs-constant', `axis ${axis} of the input must have a fixed size`, {
    hint: `Give it with ${option('shapes')}.`,
  });
}

export const hasBias = (config: JsonObject): boolean => config.use_bias !== false;

/** A family of layers, such as Conv1D to Conv3D. `#` in the name stands for the rank. */
export const inRanks = (name: string, kind: (rank: number) => LayerKind, ranks = [1, 2, 3]): LayerKinds =>
  Object.fromEntries(ranks.map((rank) => [name.replace('#', `${rank}D`), kind(rank)]));
