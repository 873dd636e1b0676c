// Which edges are the model's inputs and outputs, and what they are called.

import { isDefined } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { quoteAll, suggestNames } from '../../base/text.ts';
import { reachable } from '../../base/traversal.ts';
import type { Primitive } from '../../codec/cntk/composite.ts';
import type { NamedEdge } from '../common/ports.ts';
import type { ImportSession } from '../common/session.ts';
import type { Graph } from './graph.ts';

const LOSSES = new Set([
  ...['SquaredError', 'CrossEntropyWithSoftmax', 'BinaryCrossEntropy', 'WeightedBinaryCrossEntropy', 'Logistic'],
  ...['ClassificationError', 'LambdaRank', 'NDCG', 'EditDistanceError', 'ForwardBackward'],
  ...['LatticeSequenceWithSoftmax', 'NCE', 'NCELoss'],
]);

const isLoss = ({ op, block }: Primitive) => LOSSES.has(block?.op ?? op);

const nameOf = (graph: Graph, uid: string) =>
  graph.ownerOf(uid)?.owner.name ?? graph.composite.variables.get(uid)?.name ?? '';

/** CNTK's names are optional and may repeat. A uid stands in for one that is missing or shared. */
function named(graph: Graph, uids: readonly string[]): NamedEdge<string>[] {
  const variables = [...graph.composite.variables.values()];
  const ofInputs = new Set(variables.flatMap(({ kind, name }) => (kind === 'input' ? [name] : [])));
  const names = uids
    .map((uid) => nameOf(graph, uid))
    .map((name, i) => (graph.ownerOf(uids[i]) && ofInputs.has(name) ? '' : name));
  const isUnique = (name: string) => name !== '' && names.indexOf(name) === names.lastIndexOf(name);
  return uids.map((uid, i) => ({ name: isUnique(names[i]) ? names[i] : uid, edge: graph.edge(uid) }));
}

/** By the name or the uid of a variable, a function or one of a function's outputs. */
export function findEdge(graph: Graph, name: string): NamedEdge<string> {
  const { variables, functions } = graph.composite;
  const candidates = [
    ...[...variables.values()].map((variable) => ({ ...variable, uids: [variable.uid] })),
    ...[...functions.values()].map((node) => ({ ...node, uids: graph.outputsOf(node) })),
  ];
  const matches = candidates.flatMap((item) =>
    item.name === name || item.uid === name ? item.uids : item.uids.filter((uid) => uid === name),
  );
  const uids = new Map(matches.map((uid) => [graph.edge(uid), uid]));
  if (uids.size === 1) return { name, edge: graph.edge(matches[0]) };
  const known = new Set(candidates.map((item) => item.name || item.uid));
  if (uids.size === 0) fail('unknown-name', `the model has no '${name}'`, { hint: suggestNames(name, known) });
  return fail('unknown-name', `'${name}' names several values`, { hint: suggestNames(name, uids.values()) });
}

/** The losses that a uid depends on. Blocks stay closed, since most losses are blocks. */
function lossesBehind(graph: Graph, start: string): Primitive[] {
  const ownerOf = (uid: string) => graph.ownerOf(uid)?.owner;
  const uids = reachable([start], (uid) => {
    const node = ownerOf(uid);
    return node && !isLoss(node) ? node.inputs : [];
  });
  return [...new Set([...uids].map(ownerOf))].filter(isDefined).filter(isLoss);
}

/** The operands of a loss that were learnt, as opposed to its labels. */
function predictionsOf(graph: Graph, loss: Primitive): string[] {
  const isParameter = (edge: string) => graph.composite.variables.get(edge)?.kind === 'parameter';
  return loss.inputs.filter((uid) => graph.ownerOf(uid) && [...graph.upstreamOf([graph.edge(uid)])].some(isParameter));
}

export function chooseOutputs(graph: Graph, session: ImportSession): NamedEdge<string>[] {
  const { outputs } = session.options;
  if (outputs) return outputs.map((name) => findEdge(graph, name));
  const saved = [...new Set(graph.outputsOf(graph.function(graph.composite.root)))];
  const losses = saved.map((uid) => lossesBehind(graph, uid));
  const plain = saved.filter((_, i) => losses[i].length === 0);
  const kept = plain.length > 0 ? plain : [...new Set(losses.flat().flatMap((loss) => predictionsOf(graph, loss)))];
  if (kept.length === 0 || plain.length === saved.length) return named(graph, saved);
  const dropped = named(graph, saved).flatMap(({ name }, i) => (losses[i].length > 0 ? [name] : []));
  session.notify(
    'outputs-chosen',
    `only the prediction is kept, without the training criteria ${quoteAll(dropped)}. ${option('outputs')} adds them.`,
  );
  return named(graph, kept);
}

/** The inputs and free placeholders among `edges`, in the file's order. */
export function argumentsAmong(graph: Graph, edges: ReadonlySet<string>): NamedEdge<string>[] {
  const free = [...graph.composite.variables.values()].filter(
    ({ uid, value }) => !value && edges.has(uid) && !graph.ownerOf(uid),
  );
  return named(
    graph,
    free.map(({ uid }) => uid),
  );
}
