// Where a model's spectrum has its bins, frames and parts, and the moves to and from [batch, frames, bins, parts].
import { isDefined, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { formatType } from '../../ir/types.ts';
import { reshape, sizesOf, transpose } from '../../ops/build/index.ts';

/** The axes of a tensor. Any other has size 1. One with no `parts` holds magnitudes or gains. */
export interface Layout {
  readonly rank: number;
  readonly batch?: number;
  readonly frames?: number;
  readonly bins: number;
  readonly parts?: number;
}

const axesOf = ({ batch, frames, bins, parts }: Layout) => [batch, frames, bins, parts];

export const hasBins = ({ type }: Value, bins: number): boolean =>
  type.kind === 'tensor' && (type.shape?.includes(bins) ?? false);

/** `time` is the axis that is known to be time, if any. */
export function layoutOf(name: string, { shape, type, rank }: Value, binCount: number, time?: number): Layout {
  const unclear = (what: string, hint: string) =>
    fail('usage', `'${name}' is ${formatType(type)}, and it is not plain which axis holds ${what}`, { hint });
  const others = range(rank).filter((axis) => axis !== time);
  const [bins, ...moreBins] = others.filter((axis) => shape[axis] === binCount);
  const [parts, ...moreParts] = others.filter((axis) => axis !== bins && shape[axis] === 2);
  const shapeHint = `Give its shape with ${option('shapes', { [name]: '…' })}`;
  if (bins === undefined || moreBins.length > 0) unclear(`the ${binCount} bins`, shapeHint);
  const timeAxis = option('timeAxes', { [name]: 'AXIS' });
  if (moreParts.length > 0)
    unclear('the real and imaginary parts', `${shapeHint}, or if one axis holds two frames, name it with ${timeAxis}.`);
  const left = others.filter((axis) => axis !== bins && axis !== parts);
  const wide = left.filter((axis) => shape[axis] !== 1);
  // Where time comes first, the batch comes next.
  const batch = left.find((axis) => axis === Number(time === 0));
  const [frames, ...stray] = [time, ...wide.filter((axis) => axis !== batch)].filter(isDefined);
  if (stray.length > 0) unclear('the frames', `Name it with ${timeAxis}, and fix the others at 1.`);
  return { rank, batch, frames, bins, parts };
}

export function toLayout(b: Builder, spectrum: Value, layout: Layout): Value {
  const axes = axesOf(layout);
  const sizes = sizesOf(b, spectrum);
  const order = range(4).sort((i, j) => (axes[i] ?? -1) - (axes[j] ?? -1));
  return reshape(
    b,
    transpose(b, spectrum, order),
    range(layout.rank).map((axis) => sizes[axes.indexOf(axis)] ?? 1),
  );
}

export function fromLayout(b: Builder, x: Value, layout: Layout): Value {
  const axes = axesOf(layout);
  const sizes = sizesOf(b, x);
  const order = [...new Set([...axes.filter(isDefined), ...range(layout.rank)])];
  return reshape(
    b,
    transpose(b, x, order),
    axes.map((axis) => (axis === undefined ? 1 : sizes[axis])),
  );
}
