// What each node depends on: its operands, and whatever its subgraphs read from outside.
import { getOrInsert } from '../../base/arrays.ts';
import { ASSERTION_PREFIX } from '../../codec/onnx/opsets.ts';
import { type GraphProto, type NodeProto, subgraphsOf } from '../../codec/onnx/schema.ts';
import type { Dataflow } from '../common/prune.ts';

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

/** A graph that is cut loses its assertions, which may need what lay outside. */
export const dataflowOf = (nodes: readonly NodeProto[], keepsAssertions = true): Dataflow<NodeProto, string> => ({
  nodes,
  inputsOf: namesReadBy,
  outputsOf: ({ output }) => output.filter(Boolean),
  isEffect: keepsAssertions ? asserts : undefined,
});
