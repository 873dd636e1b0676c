// An exported graph as a dataflow, for cutting it. A node also needs the writes in place that it may see.
import { isDefined } from '../../../base/arrays.ts';
import type { Argument, Graph, GraphNode } from '../../../codec/torch/program.ts';
import type { Dataflow } from '../../common/prune.ts';
import { overloadsOf } from '../aten/dispatch.ts';
import { operatorNamed } from './names.ts';

export const namesIn = (argument: Argument): string[] =>
  argument.kind === 'name' ? [argument.name] : argument.kind === 'list' ? argument.items.flatMap(namesIn) : [];

const inputsOf = ({ args, keywords }: GraphNode): string[] => [...args, ...keywords.values()].flatMap(namesIn);
const outputsOf = ({ outputs }: GraphNode): string[] => outputs.flatMap(namesIn);

const graphsOf = ({ args }: GraphNode): Graph[] => args.flatMap((arg) => (arg.kind === 'graph' ? arg.graph : []));

/** The values that a node may write to. */
function targetsOf(node: GraphNode): string[] {
  const name = operatorNamed(node.target);
  const out = node.keywords.get('out');
  if (out) return namesIn(out);
  if (/[^_]_$|^__i\w+__$/.test(name)) return inputsOf(node).slice(0, 1);
  const holdsWrite = graphsOf(node).some(({ nodes }) => nodes.some((inner) => targetsOf(inner).length > 0));
  return holdsWrite ? inputsOf(node) : [];
}

/** The values in whose storage a node's results may lie, besides those that it writes. */
function sourcesOf(node: GraphNode): string[] {
  const rows = overloadsOf(operatorNamed(node.target)).map(([row]) => row);
  if (graphsOf(node).length > 0 || rows.some(({ parameters }) => parameters.includes('Alias[]'))) return inputsOf(node);
  return rows.some((row) => row.isView || row.parameters.startsWith('Alias')) ? inputsOf(node).slice(0, 1) : [];
}

/** `saved` names the weights and buffers, writes to which outlast the call. */
export function dataflowOf(nodes: readonly GraphNode[], saved: ReadonlySet<string>): Dataflow<GraphNode, string> {
  // The values in whose storage each may lie.
  const roots = new Map<string, string[]>();
  const rootsOf = (names: readonly string[]) => [...new Set(names.flatMap((name) => roots.get(name) ?? name))];
  const lastWriters = new Map<string, GraphNode>();
  const controls = new Map<GraphNode, GraphNode[]>();
  const effects = new Set<GraphNode>();
  for (const node of nodes) {
    const writers = rootsOf(inputsOf(node)).map((root) => lastWriters.get(root));
    controls.set(node, writers.filter(isDefined));
    const written = rootsOf(targetsOf(node));
    const shared = [...written, ...rootsOf(sourcesOf(node))];
    if (shared.length > 0) for (const output of outputsOf(node)) roots.set(output, shared);
    for (const root of written) lastWriters.set(root, node);
    if (written.some((root) => saved.has(root))) effects.add(node);
  }
  return {
    nodes,
    inputsOf,
    outputsOf,
    controlsOf: (node) => controls.get(node) ?? [],
    isEffect: (node) => effects.has(node),
  };
}
