// What a recurrence carries from step to step. Its errors add up, so it gets 16 bits.
import { reachable } from '../../base/traversal.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { loopOf } from '../loops/loop.ts';
import { pickedFrom } from '../picks.ts';
import { isProduct } from './layers.ts';

export interface State {
  readonly param: Value;
  readonly result: Value;
}

export const isLoop = ({ op }: Node): boolean => op === ops.Scan || op === ops.While;

/** Those of the loops, and those that go from one call to the next. */
export function statesIn({ graph, stream, kept = [] }: Model): State[] {
  const ports = (stream?.states ?? kept).map(({ input, output }) => ({
    param: graph.params[input],
    result: graph.results[output],
  }));
  const carried = graph.allNodes().flatMap((node) => (isLoop(node) ? loopOf(node).state : []));
  return [...ports, ...carried].filter(({ param }) => param.dtype === 'float32' && param.type.kind === 'tensor');
}

export const isReal = ({ dtype, type }: Value): boolean => dtype === 'float32' && type.kind === 'tensor';

/** The nodes on the ways from a state to its next value, which `mayPass` bounds. There are none where it only shifts. */
export function cycleOf({ param, result }: State, mayPass: (node: Node) => boolean = () => true): Node[] {
  const after = reachable([param], ({ users }) =>
    [...users].filter(mayPass).flatMap(({ outputs }) => outputs.filter(isReal)),
  );
  const between = reachable(after.has(result) ? [result] : [], ({ producer }) =>
    (producer?.operands ?? []).filter((operand) => after.has(operand)),
  );
  const nodes = [...between].flatMap(({ producer }) => producer ?? []);
  return nodes.every(pickedFrom) ? [] : nodes;
}

/** A cell has a product or a gate on its cycle. Without either it counts or adds up, which must not be rounded. */
export const isCell = (cycle: readonly Node[]): boolean =>
  cycle.some((node) => isProduct(node) || (node.op === ops.Mul && !node.operands.some(({ constant }) => constant)));
