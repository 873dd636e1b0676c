import { groupBy } from '../../base/arrays.ts';
import { reachable } from '../../base/traversal.ts';
import { type Graph, nodeAt, predecessors, producers, type TfNode } from './graph.ts';

/** Walks over a graph's edges, in both directions. */
export function walksOver(graph: Graph) {
  const nodes = [...graph.values()];
  const usersBy = (before: (node: TfNode) => string[]) => {
    const edges = nodes.flatMap((node) => before(node).map((from) => ({ from, to: node.name })));
    const users = groupBy(edges, ({ from }) => from);
    return (name: string) => users.get(name)?.map(({ to }) => to) ?? [];
  };
  const users = usersBy(producers);
  const followers = usersBy(predecessors);
  const where = (test: (node: TfNode) => boolean) => nodes.filter(test).map(({ name }) => name);
  return {
    where,
    users,
    followers,
    upstream: (names: Iterable<string>) => reachable(names, (name) => producers(nodeAt(graph, name))),
    downstream: (isRoot: (node: TfNode) => boolean, next = users) => reachable(where(isRoot), next),
  };
}

export type Walks = ReturnType<typeof walksOver>;
