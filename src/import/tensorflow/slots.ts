import { fail } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import { Blocked } from '../kit/values.ts';
import { Complex, type Edge, realTensor } from './converter.ts';

/** An edge; or the mark of a node that could not be converted; or nothing, where the edge is not needed. */
export type Slot = Edge | Blocked | undefined;

export function edgeIn(slot: Slot): Edge {
  if (slot instanceof Blocked) throw slot;
  return slot ?? fail('invalid-model', 'an operand is missing');
}

/** The values that carry edges through a loop or a branch. */
export const flatten = (edges: readonly Edge[]): Value[] =>
  edges.flatMap((edge) => (edge instanceof Complex ? [edge.re, edge.im] : [realTensor(edge)]));

/** Undoes `flatten`, for edges of the same kinds as `like`. */
export function unflatten(values: readonly Value[], like: readonly Edge[]): Edge[] {
  let at = 0;
  return like.map((edge) => (edge instanceof Complex ? new Complex(values[at++], values[at++]) : values[at++]));
}
