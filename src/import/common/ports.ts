// Which edges of a source graph are the model's inputs and outputs, and what they are called.
//
//   x → conv → relu → add → y      With the inputs ['relu'], the model's inputs are relu and then z, which add
//                  z ↗             still needs. Pruning from y back to those two leaves only add.
import { fail } from '../../base/errors.ts';
import { sameName, suggestNames } from '../../base/text.ts';
import type { CommonOptions } from './options.ts';
import { type Dataflow, prune } from './prune.ts';

export interface NamedEdge<Edge> {
  readonly name: string;
  readonly edge: Edge;
}

export interface Ports<Edge> {
  readonly inputs: readonly NamedEdge<Edge>[];
  readonly outputs: readonly NamedEdge<Edge>[];
}

/** A graph with the ports that its file declares. */
export interface SourceGraph<Node, Edge> extends Dataflow<Node, Edge>, Ports<Edge> {
  /** The format's word for an edge. */
  readonly noun: string;
  /** The final values of its state, which are needed wherever it is cut. */
  readonly stateOutputs?: readonly Edge[];
  /** Every edge that the user may name. */
  edges(): readonly NamedEdge<Edge>[];
  /** Further names, which are accepted and not suggested. */
  aliases?(): readonly NamedEdge<Edge>[];
}

export const unknownName = (noun: string, name: string, known: Iterable<string>): never =>
  fail('unknown-name', `the model has no ${noun} '${name}'`, { hint: suggestNames(name, new Set(known)) });

/** The edges that the user's names stand for, under those names. The first of several with one name is meant. */
function resolve<Node, Edge>(
  graph: SourceGraph<Node, Edge>,
  side: keyof Ports<Edge>,
  names: readonly string[],
): NamedEdge<Edge>[] {
  const known = [...graph[side], ...graph.edges()];
  const all = [...known, ...(graph.aliases?.() ?? [])];
  const suggested = known.map(({ name }) => name);
  return names.map((name) => {
    const found = all.find((port) => port.name === name) ?? all.find((port) => sameName(port.name, name));
    return found ? { name, edge: found.edge } : unknownName(graph.noun, name, suggested);
  });
}

export const isCut = ({ inputs, outputs }: Pick<CommonOptions, 'inputs' | 'outputs'>): boolean =>
  Boolean(inputs || outputs);

export const edgesOf = <Edge>(ports: readonly NamedEdge<Edge>[]): Edge[] => ports.map(({ edge }) => edge);

/** The inputs of a graph that is cut are those that the user names, and then those of its own that are still needed. */
export function choosePorts<Node, Edge>(
  graph: SourceGraph<Node, Edge>,
  options: Pick<CommonOptions, 'inputs' | 'outputs'>,
): Ports<Edge> {
  if (!isCut(options)) return graph;
  const named = resolve(graph, 'inputs', options.inputs ?? []);
  const outputs = options.outputs ? resolve(graph, 'outputs', options.outputs) : graph.outputs;
  const cuts = edgesOf(named);
  const { read } = prune(graph, [...edgesOf(outputs), ...(graph.stateOutputs ?? [])], new Set(cuts));
  const distinct = named.filter(({ edge }, i) => cuts.indexOf(edge) === i);
  const others = graph.inputs.filter(({ edge }) => read.has(edge) && !cuts.includes(edge));
  return { inputs: [...distinct, ...others], outputs };
}

/** A port whose name is taken gains its position, or whatever `suffixOf` gives for its second, third, … try. */
export function withUniqueNames<Port extends { readonly name: string }>(
  ports: readonly Port[],
  suffixOf = (attempt: number, position: number) => `_${position}`.repeat(attempt),
): Port[] {
  const taken = new Set<string>();
  return ports.map((port, position) => {
    let { name } = port;
    for (let attempt = 1; taken.has(name); attempt++) name = port.name + suffixOf(attempt, position);
    taken.add(name);
    return { ...port, name };
  });
}
