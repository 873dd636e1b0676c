import { fail } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import { Complex } from '../common/complex.ts';
import { Blocked } from '../common/values.ts';
import { type Edge, Ragged, realTensor } from './converter.ts';

/** An edge; or the mark of a node that could not be converted; or nothing, where the edge is not needed. */
export type Slot = Edge | Blocked | undefined;

export function edgeIn(slot: Slot): Edge {
  if (slot instanceof Blocked) throw slot;
  return slot ?? fail('invalid-model', 'an operand is missing');
}

function partsOf(edge: Edge): Value[] {
  if (edge instanceof Ragged) return [...edge.lengths, ...(edge.values ? [edge.values] : [])];
  return edge instanceof Complex ? [edge.re, edge.im] : [realTensor(edge)];
}

/** The values that carry edges through a loop or a branch. */
export const flatten = (edges: readonly Edge[]): Value[] => edges.flatMap(partsOf);

/** Undoes `flatten`, for edges of the same kinds as `like`. */
export function unflatten(values: readonly Value[], like: readonly Edge[]): Edge[] {
  let at = 0;
  const next = () => values[at++];
  return like.map((edge) => {
    if (edge instanceof Ragged) return new Ragged(edge.lengths.map(next), edge.values && next());
    return edge instanceof Complex ? new Complex(next(), next()) : next();
  });
}
