// What stands in the graph for source nodes that could not be read, where a model is loaded only to be looked at.
import type { Obstacle } from '../../base/obstacles.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, type Region, Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { Blocked } from './values.ts';

/** Its one result stands for all of the source node's. It has no obstacles where it only lies behind one that has. */
export const Unread = defineOp({
  name: 'Unread',
  inputs: ['...operands:any'],
  attrs: { obstacles: attr.opaque(), bodies: attr.opaque() },
  effectful: true,
  infer: () => tensorType('unknown', undefined),
});

/** Why a node blocks the model. There is nothing for one that does not. */
export const obstaclesAt = (node: Node<unknown>): readonly Obstacle[] =>
  node.is(Unread) ? (node.attrs.obstacles as readonly Obstacle[]) : [];

/** The regions of a loop or a branch, as far as they were built. They have no results, so no pass may see them. */
export const unfinishedBodiesOf = (node: Node<unknown>): readonly Region[] =>
  node.is(Unread) ? (node.attrs.bodies as readonly Region[]) : [];

/** Adds an `Unread` node. Of `operands`, only the values and the marks that `b` can see become edges. */
export function standIn(
  b: Builder,
  operands: readonly unknown[],
  obstacles: readonly Obstacle[],
  bodies: readonly Region[] = [],
): Value {
  const values = operands
    .map((operand) => (operand instanceof Blocked ? operand.standIn : operand))
    .filter((value): value is Value => value instanceof Value && value.region === b.region);
  return b.op(Unread, [...new Set(values)], { obstacles, bodies });
}
