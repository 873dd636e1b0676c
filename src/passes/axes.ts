// Where an axis goes through a node. Each operator says so in its definition, and all the passes ask here.

import type { Attrs } from '../ir/attrs.ts';
import type { Node } from '../ir/graph.ts';
import { isUsed } from '../ir/graph.ts';
import type { AnyOp, AxisQuery } from '../ir/schema.ts';
import { apartFrom, broadcastAxis } from '../ops/build/index.ts';
import * as ops from '../ops/index.ts';

function axisInResult(node: Node<unknown>, query: AxisQuery): number | undefined {
  const { op, inputs } = node;
  const attrs = node.attrs as Attrs;
  if (op.elementwise) return broadcastAxis(query);
  if (op.alongAxis) return apartFrom(query, [Number(attrs.axis)]);
  return op.mapAxis?.(
    query,
    inputs.map((input) => input?.type),
    attrs,
  );
}

/** The axis on which `axis` of an operand lies, position for position, in the first result and all that are used. */
export function carriedAxis(node: Node<unknown>, operand: number, axis: number): number | undefined {
  const { op, outputs } = node;
  if (!op.elementwise && !op.alongAxis && !op.mapAxis) return undefined;
  const { rank } = node.input(operand);
  const [first, ...others] = outputs.flatMap((output, result) =>
    result === 0 || isUsed(output)
      ? [axisInResult(node, { axis, operand, rank, result, resultRank: output.rank })]
      : [],
  );
  return others.every((other) => other === first) ? first : undefined;
}

/**
 * For each axis of the results, the axis of the first operand that is carried to it, and none for a new axis of size 1.
 * There is no answer where a longer axis comes from elsewhere.
 */
export function sourceAxes(node: Node<unknown>): (number | undefined)[] | undefined {
  const before = node.input(0).tensor.shape;
  const after = node.output.tensor.shape;
  if (!before || !after) return undefined;
  const carried = before.map((_, axis) => carriedAxis(node, 0, axis));
  if (after.some((extent, axis) => extent !== 1 && !carried.includes(axis))) return undefined;
  return after.map((_, axis) => (carried.includes(axis) ? carried.indexOf(axis) : undefined));
}

/** Whether an operator leaves every element in its place in memory. */
export const keepsElementOrder = (op: AnyOp): boolean =>
  op === ops.Identity || ops.RESHAPES.some((reshape) => reshape === op);
