// Guesses where a graph's inference begins and ends, for a user who has not said.
import { groupBy } from '../../base/arrays.ts';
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
  reach,
  type TfNode,
} from './graph.ts';
import { fillsTable, outline, plan } from './plan.ts';

const LOSS = /CrossEntropyWithLogits$|^CTCLoss/;
const HOUSEKEEPING =
  /^(Save|Restore|MergeV2Checkpoints|ShardedFile|Assert$|NoOp$|ControlTrigger|Print|Queue(Enq|Close|Size)|Stack(Push|Pop|V2))|Summary|Apply[A-Z]|Grad(V\d)?$|Initialized(Op)?$|^BroadcastGradientArgs/;
const TRAINING_SCOPE = /(^|\/)(gradients|gradient_tape|save|report_uninitialized_\w+)(_\d+)?\//;
/** What libraries build on the way and leave unused. */
const BYPRODUCT =
  /^(Shape|Size|Rank|(Ref)?(Switch|Enter|NextIteration)|_SwitchN|LoopCond|TensorArray(V|Size|Write|Scatter)|Assign|Placeholder|Const$)/;
const READS_OUTSIDE = /^(Decode|Parse|ReadFile|Reader|QueueDequeue|IteratorGetNext|StringToNumber|StringToHash)/;

function usersIn(graph: Graph): (name: string) => string[] {
  const edges = [...graph.values()].flatMap((node) => producers(node).map((from) => ({ from, to: node.name })));
  const users = groupBy(edges, ({ from }) => from);
  return (name) => users.get(name)?.map(({ to }) => to) ?? [];
}

/** The results that nothing uses but training, saving and logging. `losses` are those that the graph lists as such. */
export function findOutputs(graph: Graph, losses: readonly string[]): Ref[] {
  const nodes = [...graph.values()];
  const users = usersIn(graph);
  const upstream = (names: Iterable<string>) => reach(names, (name) => producers(nodeAt(graph, name)));
  const downstream = (isRoot: (node: TfNode) => boolean) =>
    reach(
      nodes.filter(isRoot).map(({ name }) => name),
      users,
    );
  const criteria = nodes.filter(({ op }) => LOSS.test(op));
  const operands = (position: number) => upstream(criteria.flatMap((node) => producers(node)[position] ?? []));
  const [predictions, labels] = [operands(0), operands(1)];
  const isLabel = (node: TfNode) => isPlaceholder(node) && labels.has(node.name) && !predictions.has(node.name);
  const training = downstream(
    (node) =>
      [LOSS, HOUSEKEEPING].some((kind) => kind.test(node.op)) ||
      TRAINING_SCOPE.test(node.name) ||
      losses.includes(node.name) ||
      fillsTable(node) ||
      isLabel(node),
  );
  const fed = downstream(({ op }) => op.startsWith('Placeholder') || READS_OUTSIDE.test(op));
  const weighted = downstream(isVariable);
  const asserted = upstream(nodes.filter(({ op }) => op === 'Assert').map(({ name }) => name));
  const isByproduct = (node: TfNode) =>
    BYPRODUCT.test(node.op) ||
    (node.op === 'Identity' && /SwitchN?$/.test(nodeAt(graph, producers(node)[0] ?? node.name).op));
  const useful = new Set(
    nodes.filter((node) => !training.has(node.name) && !isByproduct(node)).map(({ name }) => name),
  );
  const inner = upstream([...useful].flatMap((name) => producers(nodeAt(graph, name))));
  let ends = nodes.filter(({ name }) => useful.has(name) && !inner.has(name));
  const preferences: ((node: TfNode) => boolean)[] = [
    ({ name }) => fed.has(name),
    ({ name }) => !asserted.has(name),
    ({ name }) => weighted.has(name),
    ({ name }) => users(name).every((user) => HOUSEKEEPING.test(nodeAt(graph, user).op)),
    ({ name }) => criteria.length === 0 || predictions.has(name) || users(name).length === 0,
    ({ op }) => !/^(Ref)?(Exit|Merge)$/.test(op),
  ];
  for (const isPreferred of preferences) if (ends.some(isPreferred)) ends = ends.filter(isPreferred);
  return ends.map(({ name }) => firstResult(name));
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
  const earlier = reach([...decoding].flatMap(before), before);
  const last = steps.filter(({ node }) => decoding.has(node.name) && !earlier.has(node.name));
  // A function that decodes computes much else too, and has no edge to cut inside it.
  if (last.some(({ node }) => node.bodies)) return [];
  return last.flatMap(({ node, results }) =>
    [...results].sort((a, b) => a - b).map((index) => keyOf({ node: node.name, index })),
  );
}
