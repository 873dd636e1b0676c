import { type Edge, isVariable, resultOf, type SymbolGraph, type SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { SessionOptions } from '../common/options.ts';
import { choosePorts, edgesOf, type NamedEdge, withUniqueNames } from '../common/ports.ts';
import { type Dataflow, prune } from '../common/prune.ts';
import { nameOf, operandsOf } from './names.ts';

export interface Entry {
  /** The cuts, and then the variables that are needed, weights among them. */
  readonly sources: readonly NamedEdge<Edge>[];
  readonly nodes: readonly SymbolNode[];
  readonly outputs: readonly NamedEdge<Edge>[];
}

const ROLES: ReadonlyMap<string, readonly string[]> = new Map([
  ['RNN', ['output', 'state_output', 'statecell_output']],
  ['_contrib_MultiProposal', ['output', 'score']],
  ['_contrib_Proposal', ['output', 'score']],
  ['_npi_concatenate', ['out']],
  ['_npi_matmul', ['out']],
  ['_npi_std', ['std']],
  ['_npi_var', ['var']],
  ['make_loss', ['loss']],
]);

/** MXNet numbers the results of an operator that has several, even where it hides all but one. */
function isNumbered(node: SymbolNode): boolean {
  const op = nameOf(node);
  if (op === '_sample_multinomial') return Boolean(node.attrs.get('get_prob'));
  if (op === 'topk') return ['value', 'both'].includes(String(node.attrs.get('ret_typ')));
  return (
    ['SliceChannel', '_split_v2', 'sort', 'moments', '_contrib_box_nms', '_linalg_det', '_linalg_slogdet'].includes(
      op,
    ) || Number(node.attrs.get('num_outputs')) > 1
  );
}

/** As `list_outputs` has it. */
function resultName({ node, index }: Edge): string {
  if (isVariable(node)) return node.name;
  const role = ROLES.get(nameOf(node))?.[index] ?? `output${isNumbered(node) || index > 0 ? index : ''}`;
  return node.name ? `${node.name}_${role}` : role;
}

const named = (edge: Edge): NamedEdge<Edge> => ({ name: resultName(edge), edge });

export const dataflowOf = ({ nodes }: SymbolGraph): Dataflow<SymbolNode, Edge> => ({
  nodes,
  inputsOf: operandsOf,
  outputsOf: ({ results }) => [...results.values()],
});

export function chooseEntry(symbol: SymbolGraph, options: SessionOptions): Entry {
  const dataflow = dataflowOf(symbol);
  const graph = {
    ...dataflow,
    noun: 'tensor',
    // A symbol does not tell its inputs from its weights or its labels.
    inputs: [],
    outputs: withUniqueNames(symbol.heads.map(named)),
    edges: () => symbol.nodes.flatMap(dataflow.outputsOf).map(named),
    aliases: () => symbol.nodes.map((node) => ({ name: node.name, edge: resultOf(node) })),
  };
  const { inputs: cuts, outputs } = choosePorts(graph, options);
  const { nodes } = prune(dataflow, edgesOf(outputs), new Set(edgesOf(cuts)));
  const variables = nodes.filter(isVariable).map((node) => named(resultOf(node)));
  return { sources: [...cuts, ...variables], nodes: nodes.filter((node) => !isVariable(node)), outputs };
}
