// Which part of the graph to read, and what its inputs and outputs are called.

import { fail } from '../../base/errors.ts';
import { sameName, suggestNames } from '../../base/text.ts';
import { type Edge, isVariable, type SymbolGraph, type SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { SessionOptions } from '../common/options.ts';
import { nameOf, operandsOf } from './names.ts';

export interface Endpoint extends Edge {
  readonly name: string;
}

export interface Entry {
  /** The variables that are needed, weights among them, and the cuts. */
  readonly sources: readonly Endpoint[];
  readonly nodes: readonly SymbolNode[];
  readonly outputs: readonly Endpoint[];
}

const ROLES: ReadonlyMap<string, readonly string[]> = new Map([
  ['RNN', ['output', 'state_output', 'statecell_output']],
  ['make_loss', ['loss']],
]);

/** MXNet numbers the results of an operator that has several, even where it hides all but one. */
function isNumbered(node: SymbolNode): boolean {
  const op = nameOf(node);
  if (op === '_sample_multinomial') return Boolean(node.attrs.get('get_prob'));
  if (op === 'topk') return ['value', 'both'].includes(String(node.attrs.get('ret_typ')));
  return (
    ['SliceChannel', '_split_v2', 'sort', '_contrib_box_nms'].includes(op) || Number(node.attrs.get('num_outputs')) > 1
  );
}

/** As `list_outputs` has it. */
function resultName({ node, index }: Edge): string {
  if (isVariable(node)) return node.name;
  const role = ROLES.get(nameOf(node))?.[index] ?? `output${isNumbered(node) || index > 0 ? index : ''}`;
  return node.name ? `${node.name}_${role}` : role;
}

function resolve(graph: SymbolGraph, typed: readonly string[]): Endpoint[] {
  const edges = [...graph.heads, ...graph.nodes.flatMap((node) => [...node.inputs, { node, index: 0 }])];
  return typed.map((name) => {
    const found =
      edges.find((edge) => resultName(edge) === name) ??
      edges.find(({ node, index }) => index === 0 && sameName(node.name, name));
    if (found) return { ...found, name };
    const hint = suggestNames(name, new Set(edges.map(resultName)));
    return fail('unknown-name', `the model has no tensor '${name}'`, { hint });
  });
}

/** Nothing stops two nodes from sharing a name. */
function named(heads: readonly Edge[]): Endpoint[] {
  const taken = new Set<string>();
  return heads.map((edge, position) => {
    let name = resultName(edge);
    while (taken.has(name)) name += `_${position}`;
    taken.add(name);
    return { ...edge, name };
  });
}

/** The nodes that `wanted` needs, in order. */
export function neededNodes(graph: SymbolGraph, wanted: readonly Edge[], cuts: readonly Edge[] = []): SymbolNode[] {
  const needed = new Set<SymbolNode>();
  const need = (edges: readonly Edge[]) => {
    for (const { node, index } of edges)
      if (!cuts.some((cut) => cut.node === node && cut.index === index)) needed.add(node);
  };
  need(wanted);
  for (const node of graph.nodes.toReversed()) if (needed.has(node)) need(operandsOf(node));
  return graph.nodes.filter((node) => needed.has(node));
}

export function chooseEntry(graph: SymbolGraph, options: SessionOptions): Entry {
  const cuts = resolve(graph, options.inputs ?? []);
  const outputs = options.outputs ? resolve(graph, options.outputs) : named(graph.heads);
  const needed = neededNodes(graph, outputs, cuts);
  const variables = needed.filter(isVariable).map((node) => ({ node, index: 0, name: node.name }));
  return { sources: [...cuts, ...variables], nodes: needed.filter((node) => !isVariable(node)), outputs };
}
