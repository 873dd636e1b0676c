// An exported graph as a dataflow, for cutting it. A node also needs the writes in place that it may see.
import { isDefined } from '../../../base/arrays.ts';
import type { Argument, GraphNode } from '../../../codec/torch/program.ts';
import type { Dataflow } from '../../common/prune.ts';
import { overloadsOf } from '../aten/dispatch.ts';
import { operatorNamed } from './names.ts';

export const namesIn = (argument: Argument): string[] =>
  argument.kind === 'name' ? [argument.name] : argument.kind === 'list' ? argument.items.flatMap(namesIn) : [];

const inputsOf = ({ args, keywords }: GraphNode): string[] => [...args, ...keywords.values()].flatMap(namesIn);
const outputsOf = ({ outputs }: GraphNode): string[] => outputs.flatMap(namesIn);

/** `saved` names the weights and buffers, writes to which outlast the call. */
export function dataflowOf(nodes: readonly GraphNode[], saved: ReadonlySet<string>): Dataflow<GraphNode, string> {
  // The value in whose storage each may lie.
  const roots = new Map<string, string>();
  const rootOf = (name: string) => roots.get(name) ?? name;
  const lastWriters = new Map<string, GraphNode>();
  const controls = new Map<GraphNode, GraphNode[]>();
  const effects = new Set<GraphNode>();
  for (const node of nodes) {
    const inputs = inputsOf(node).map(rootOf);
    controls.set(node, inputs.map((root) => lastWriters.get(root)).filter(isDefined));
    const name = operatorNamed(node.target);
    const takesGraph = node.args.some(({ kind }) => kind === 'graph');
    const writes = takesGraph || /[^_]_$|^__i\w+__$/.test(name);
    const mayAlias = writes || overloadsOf(name).some(([row]) => row.isView || row.parameters.startsWith('Alias'));
    if (mayAlias && inputs.length > 0) for (const output of outputsOf(node)) roots.set(output, inputs[0]);
    if (!writes) continue;
    for (const root of takesGraph ? inputs : inputs.slice(0, 1)) lastWriters.set(root, node);
    if (!takesGraph && saved.has(inputs[0])) effects.add(node);
  }
  return {
    nodes,
    inputsOf,
    outputsOf,
    controlsOf: (node) => controls.get(node) ?? [],
    isEffect: (node) => effects.has(node),
  };
}
