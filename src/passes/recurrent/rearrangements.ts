// Seeing through the transposes and unit axes that lie between a recurrence and what is done to its sequences.
import { isDefined, range, sameItems } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { transpose } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { keepsElementOrder, sourceAxes } from '../axes.ts';

/** A value as a rearrangement of another. */
export interface Rearrangement {
  readonly source: Value;
  /** The source's axis for each of the value's, and none for a unit axis that was added. */
  readonly axes: readonly (number | undefined)[];
}

/** The axes of a reshaped value in its operand, where only unit axes come and go. */
function axesBeforeReshape({ shape }: Value, { shape: before }: Value): Rearrangement['axes'] | undefined {
  const kept = range(before.length).filter((axis) => before[axis] !== 1);
  const sizes = kept.map((axis) => before[axis]);
  const fits = sameItems(
    shape.filter((extent) => extent !== 1),
    sizes,
  );
  return fits ? shape.map((extent) => (extent === 1 ? undefined : kept.shift())) : undefined;
}

function axesBefore(value: Value): Rearrangement['axes'] | undefined {
  const node = value.producer;
  if (!node || !(node.op === ops.Transpose || keepsElementOrder(node.op))) return undefined;
  // Squeeze and Unsqueeze say which axes they touch, so a batch of 1 is not mistaken for one of them.
  return node.op.mapAxis ? sourceAxes(node) : axesBeforeReshape(value, node.input(0));
}

export function rearrangementOf(value: Value): Rearrangement {
  let rearranged: Rearrangement = { source: value, axes: range(value.rank) };
  for (let before = axesBefore(value); before; before = axesBefore(rearranged.source)) {
    const axes = before;
    rearranged = {
      source: rearranged.source.producer?.inputs[0] as Value,
      axes: rearranged.axes.map((axis) => (axis === undefined ? axis : axes[axis])),
    };
  }
  return rearranged;
}

/** Builds the value that a rearrangement describes. */
export function arrange(b: Builder, { source, axes }: Rearrangement): Value {
  const kept = axes.filter(isDefined);
  const dropped = range(source.rank).filter((axis) => !kept.includes(axis));
  const added = range(axes.length).filter((axis) => axes[axis] === undefined);
  const squeezed = dropped.length > 0 ? b.op(ops.Squeeze, [source, dropped]) : source;
  const ordered = transpose(
    b,
    squeezed,
    kept.map((axis) => kept.filter((other) => other < axis).length),
  );
  return added.length > 0 ? b.op(ops.Unsqueeze, [ordered, added]) : ordered;
}
