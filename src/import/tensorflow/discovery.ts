// Guesses where a graph's inference begins and ends, for a user who has not said.
import { reachable } from '../../base/traversal.ts';
import { isPlaceholder } from './declared-types.ts';
import {
  type Body,
  firstResult,
  type Graph,
  isVariable,
  keyOf,
  nodeAt,
  producers,
  type Ref,
  type TfNode,
} from './graph.ts';
import { isGradient, LAYER, LOSS, Losses } from './losses.ts';
import { assignedOperands, fillsTable, outline, plan } from './plan.ts';
import { walksOver } from './walks.ts';

const HOUSEKEEPING =
  /^(Save|Restore|MergeV2Checkpoints|ShardedFile|Assert$|NoOp$|ControlTrigger|Print|Queue(Enq|Close|Size)|Stack(Push|Pop|V2))|Summary|Apply[A-Z]|Grad(V\d)?$|Initialized(Op)?$|^BroadcastGradientArgs/;
const SAVING_SCOPE = /(^|\/)(save|report_uninitialized_\w+)(_\d+)?\//;
/** What libraries build on the way and leave unused. */
const BYPRODUCT =
  /^(Shape|Size|Rank|(Ref)?(Switch|Enter|NextIteration)|_SwitchN|LoopCond|TensorArray(V|Size|Write|Scatter)|ReadVariableOp|Placeholder|Const$)/;
const READS_OUTSIDE = /^(Decode|Parse|ReadFile|Reader|QueueDequeue|IteratorGetNext|StringToNumber|StringToHash)/;
const SWITCH = /SwitchN?$/;
const JOIN = /^(Ref)?(Exit|Merge)$/;

/** The results that nothing uses but training, saving and logging. `losses` are those that the graph lists as such. */
export function findOutputs(graph: Graph, losses: readonly string[]): Ref[] {
  const walks = walksOver(graph);
  const { where, users, followers, upstream, downstream } = walks;
  const opOf = (name: string) => nodeAt(graph, name).op;
  const criteria = where(({ op }) => LOSS.test(op));
  const operands = (position: number) =>
    upstream(criteria.flatMap((name) => producers(nodeAt(graph, name))[position] ?? []));
  const predictions = operands(0);
  const labels = operands(1);
  const trained = upstream(where(isGradient));
  const weighted = downstream(isVariable);
  const features = upstream(where((node) => LAYER.test(node.op) && weighted.has(node.name) && !isGradient(node)));
  // Where the loss is spelt out, a label is what training needs and no layer does.
  const isLabel = (name: string) =>
    criteria.length > 0
      ? labels.has(name) && !predictions.has(name)
      : features.size > 0 && trained.has(name) && !features.has(name);
  const fed = downstream(({ op }) => op.startsWith('Placeholder') || READS_OUTSIDE.test(op), followers);
  const spelled = new Losses(graph, walks, fed).nodes();
  const training = downstream(
    (node) =>
      [LOSS, HOUSEKEEPING].some((kind) => kind.test(node.op)) ||
      isGradient(node) ||
      SAVING_SCOPE.test(node.name) ||
      losses.includes(node.name) ||
      spelled.has(node.name) ||
      fillsTable(node) ||
      (isPlaceholder(node) && isLabel(node.name)),
  );
  const asserted = upstream(where(({ op }) => op === 'Assert'));
  const enclosed = downstream(
    ({ op }) => SWITCH.test(op),
    (name) => followers(name).filter((next) => !JOIN.test(opOf(next))),
  );
  const isByproduct = (node: TfNode) =>
    BYPRODUCT.test(node.op) ||
    (!node.bodies && assignedOperands(node).length > 0) ||
    (node.op === 'Identity' && SWITCH.test(opOf(producers(node)[0] ?? node.name)));
  const useful = where((node) => !training.has(node.name) && !isByproduct(node));
  const inner = upstream(useful.flatMap((name) => producers(nodeAt(graph, name))));
  let ends = useful.filter((name) => !inner.has(name));
  const isJudged = (name: string) => users(name).some((user) => spelled.has(user));
  const preferences: ((name: string) => boolean)[] = [
    (name) => fed.has(name),
    (name) => !enclosed.has(name),
    (name) => !asserted.has(name),
    (name) => weighted.has(name),
    (name) =>
      users(name).every((user) => HOUSEKEEPING.test(opOf(user))) ||
      (criteria.length === 0 && (trained.has(name) || isJudged(name))),
    (name) => criteria.length === 0 || predictions.has(name) || isJudged(name) || users(name).length === 0,
    (name) => !JOIN.test(opOf(name)),
  ];
  for (const isPreferred of preferences) if (ends.some(isPreferred)) ends = ends.filter(isPreferred);
  return ends.map(firstResult);
}

/** The results of queues and iterators. Those inside a loop or a branch are left out: one input cannot stand for them. */
export function dequeuedEdges(graph: Graph): Ref[] {
  return [...graph.values()].flatMap((node) => {
    const isDirect = /Queue|Iterator/.test(graph.get(producers(node)[0])?.op ?? '');
    if (!isDirect || !/^(QueueDequeue|IteratorGetNext(Sync)?$)/.test(node.op)) return [];
    const types = node.attrs.get('component_types') ?? node.attrs.get('output_types');
    return types?.list?.type.map((_, index) => ({ node: node.name, index })) ?? [];
  });
}

export const readsOutside = (node: TfNode): boolean =>
  READS_OUTSIDE.test(node.op) || Boolean(node.bodies?.().some((body) => outline(body).nodes.some(readsOutside)));

/** The edges just past a body's decoders, parsers and queues: feeding them leaves those out. */
export function cutPastDecoding(body: Body): string[] {
  const steps = plan(body, body.results.keys()).steps();
  const decoding = new Set<string>();
  for (const { node } of steps) {
    const handsOn =
      /^(Identity$|TensorArray|TensorList)/.test(node.op) && producers(node).some((name) => decoding.has(name));
    if (handsOn || readsOutside(node)) decoding.add(node.name);
  }
  const before = (name: string) => producers(nodeAt(body.graph, name));
  const earlier = reachable([...decoding].flatMap(before), before);
  const last = steps.filter(({ node }) => decoding.has(node.name) && !earlier.has(node.name));
  // A function that decodes computes much else too, and has no edge to cut inside it.
  if (last.some(({ node }) => node.bodies)) return [];
  return last.flatMap(({ node, results }) =>
    [...results].sort((a, b) => a - b).map((index) => keyOf({ node: node.name, index })),
  );
}
