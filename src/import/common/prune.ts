// Which of a source graph's nodes are needed, and in what order. Files are meant to be sorted, and not all are.
import { isDefined } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { reachable, topologicalOrder } from '../../base/traversal.ts';

/** A format's graph. An edge is whatever stands for one value there, and edges are compared by identity. */
export interface Dataflow<Node, Edge> {
  /** In the file's order. */
  readonly nodes: readonly Node[];
  inputsOf(node: Node): readonly Edge[];
  outputsOf(node: Node): readonly Edge[];
  /** The nodes whose effects it may see, in this call or the next. They are kept with it, and not moved for it. */
  controlsOf?(node: Node): readonly Node[];
  /** Whether a node runs though nothing reads its results. */
  isEffect?(node: Node): boolean;
  /** For messages, where an edge is not its own name. */
  nameOf?(edge: Edge): string;
}

export interface Pruned<Node, Edge> {
  /** Each after those whose results it reads, and otherwise in the file's order. */
  readonly nodes: readonly Node[];
  /** Every edge that those nodes or the outputs read. */
  readonly read: ReadonlySet<Edge>;
}

/** What the outputs and the effects need, back to the `given` edges. */
export function prune<Node, Edge>(
  graph: Dataflow<Node, Edge>,
  outputs: readonly Edge[],
  given: ReadonlySet<Edge> = new Set(),
): Pruned<Node, Edge> {
  const { nodes, inputsOf, outputsOf, controlsOf, isEffect, nameOf = String } = graph;
  const producers = new Map<Edge, Node>();
  for (const node of nodes) {
    for (const edge of outputsOf(node)) {
      if (producers.has(edge)) fail('invalid-model', `the value '${nameOf(edge)}' is made twice`);
      if (!given.has(edge)) producers.set(edge, node);
    }
  }
  const producersOf = (edges: readonly Edge[]) => edges.map((edge) => producers.get(edge)).filter(isDefined);
  const before = (node: Node) => producersOf(inputsOf(node));
  const needs = controlsOf ? (node: Node) => [...before(node), ...controlsOf(node)] : before;
  const needed = reachable([...producersOf(outputs), ...(isEffect ? nodes.filter(isEffect) : [])], needs);
  const kept = nodes.filter((node) => needed.has(node));

  const read = new Set<Edge>();
  let isSorted = true;
  for (const node of kept) {
    for (const edge of inputsOf(node)) read.add(edge);
    isSorted &&= !outputsOf(node).some((edge) => read.has(edge));
  }
  for (const edge of outputs) read.add(edge);
  const onCycle = (node: Node) =>
    fail('invalid-model', `the graph has a cycle through '${outputsOf(node).map(nameOf).join(', ')}'`);
  return { nodes: isSorted ? kept : topologicalOrder(kept, before, onCycle), read };
}
