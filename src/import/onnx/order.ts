// Which of a graph's nodes are needed, and in what order. Files are meant to be sorted, and not all are.
import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { ASSERTION_PREFIX } from '../../codec/onnx/opsets.ts';
import { type GraphProto, type NodeProto, subgraphsOf } from '../../codec/onnx/schema.ts';

const freeNames = new WeakMap<GraphProto, readonly string[]>();

/** The names that a subgraph reads from the graphs around it. */
export function capturedBy(graph: GraphProto): readonly string[] {
  return getOrInsert(freeNames, graph, () => {
    const declared = [...graph.input, ...graph.initializer, ...graph.sparse_initializer.map(({ values }) => values)];
    const own = new Set([...declared.map((entry) => entry?.name), ...graph.node.flatMap((node) => node.output)]);
    const read = new Set([...graph.node.flatMap(namesReadBy), ...graph.output.map(({ name = '' }) => name)]);
    return [...read].filter((name) => name !== '' && !own.has(name));
  });
}

const namesReadBy = (node: NodeProto): readonly string[] =>
  node.attribute.length === 0 ? node.input : [...node.input, ...subgraphsOf(node).flatMap(capturedBy)];

export const isAssertion = (node: NodeProto): boolean =>
  node.op_type === 'Gather' && Boolean(node.name?.startsWith(ASSERTION_PREFIX));

const asserts = (node: NodeProto): boolean =>
  isAssertion(node) || (node.attribute.length > 0 && subgraphsOf(node).some((graph) => graph.node.some(asserts)));

export interface Schedule {
  readonly nodes: readonly NodeProto[];
  /** Every name that those nodes or the outputs read. */
  readonly read: ReadonlySet<string>;
}

/** The nodes that `outputs` need beyond the `given` names, each after those that it reads, and else in file order. */
export function schedule(
  nodes: readonly NodeProto[],
  outputs: readonly string[],
  given: ReadonlySet<string>,
  keepAssertions: boolean,
): Schedule {
  const producers = new Map<string, NodeProto>();
  for (const node of nodes) {
    for (const name of node.output) {
      if (producers.has(name)) fail('invalid-model', `the value '${name}' is made twice`);
      if (name && !given.has(name)) producers.set(name, node);
    }
  }
  const needed = new Set(keepAssertions ? nodes.filter(asserts) : []);
  const read = new Set([...outputs, ...[...needed].flatMap(namesReadBy)]);
  for (const name of read) {
    const node = producers.get(name);
    if (!node || needed.has(node)) continue;
    needed.add(node);
    for (const input of namesReadBy(node)) read.add(input);
  }

  const [ordered, entered] = [new Set<NodeProto>(), new Set<NodeProto>()];
  const pending = nodes.filter((node) => needed.has(node)).reverse();
  for (let node = pending.at(-1); node; node = pending.at(-1)) {
    const height = pending.length;
    for (const name of ordered.has(node) ? [] : namesReadBy(node)) {
      const producer = producers.get(name);
      if (!producer || ordered.has(producer)) continue;
      if (entered.has(producer)) fail('invalid-model', `the graph has a cycle through '${name}'`);
      pending.push(producer);
    }
    if (pending.length > height) entered.add(node);
    else ordered.add(pending.pop() as NodeProto);
  }
  return { nodes: [...ordered], read };
}
