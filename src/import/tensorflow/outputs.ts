// Guesses a graph's outputs, for a user who has not said: its ends, once training, saving and logging are set aside.
import { reachable } from '../../base/traversal.ts';
import { isPlaceholder } from './declared-types.ts';
import { READS_OUTSIDE } from './discovery.ts';
import { firstResult, type Graph, isVariable, nodeAt, producers, type Ref, type TfNode } from './graph.ts';
import { isGradient, LAYER, LOSS, Losses } from './losses.ts';
import { assignedOperands, fillsTable } from './plan.ts';
import { type Walks, walksOver } from './walks.ts';

const HOUSEKEEPING =
  /^(Save|Restore|MergeV2Checkpoints|ShardedFile|Assert$|NoOp$|ControlTrigger|Print|Queue(Enq|Close|Size)|Stack(Push|Pop|V2))|Summary|Grad(V\d)?$|Initialized(Op)?$|^BroadcastGradientArgs|Apply[A-Z]/;
const UPDATE = /Apply[A-Z]/;
const SAVING_SCOPE = /(^|\/)(save|report_uninitialized_\w+)(_\d+)?\//;
const LOSS_SCOPE = /(^|\/)(loss|losses|cost)(_\d+)?(\/|$)/i;
/** What libraries build on the way and leave unused. */
const BYPRODUCT =
  /^(Shape|Size|Rank|(Ref)?(Switch|Enter|NextIteration)|_SwitchN|LoopCond|TensorArray(V|Close|Size|Write|Scatter)|ReadVariableOp|Placeholder|Const$)/;
const READS_SHAPE = /^(ShapeN?|Size|Rank|ZerosLike|OnesLike)$/;
const SWITCH = /SwitchN?$/;
const JOIN = /^(Ref)?(Exit|Merge)$/;

type Names = ReadonlySet<string>;

/** What follows from the inputs. */
interface Flow {
  readonly fed: Names;
  /** Those that follow from their elements, and not only from their shapes. */
  readonly data: Names;
  /** Where the data meets weights. */
  readonly layers: readonly string[];
}

function flowOf(graph: Graph, { where, users, followers, downstream }: Walks): Flow {
  const isSource = ({ op }: TfNode) => op.startsWith('Placeholder') || READS_OUTSIDE.test(op);
  const data = downstream(isSource, (name) => users(name).filter((user) => !READS_SHAPE.test(nodeAt(graph, user).op)));
  const weights = downstream(isVariable, (name) => users(name).filter((user) => !data.has(user)));
  const isLayer = (node: TfNode) =>
    LAYER.test(node.op) &&
    !isGradient(node) &&
    !LOSS_SCOPE.test(node.name) &&
    producers(node).some((name) => weights.has(name));
  return { fed: downstream(isSource, followers), data, layers: where(isLayer) };
}

interface Training {
  /** The nodes that serve only training, saving or logging. */
  readonly nodes: Names;
  /** Whether there is an operator for the loss, such as a cross entropy. */
  readonly hasCriteria: boolean;
  /** What those operators' predictions come from. */
  readonly predictions: Names;
  /** What the gradients come from. */
  readonly trained: Names;
  /** The losses that are spelt out in ordinary operators. */
  readonly spelled: Names;
}

function trainingOf(graph: Graph, walks: Walks, { fed, layers }: Flow, losses: readonly string[]): Training {
  const { where, followers, upstream, downstream } = walks;
  const criteria = where(({ op }) => LOSS.test(op));
  const hasCriteria = criteria.length > 0;
  const operands = (position: number) =>
    upstream(criteria.flatMap((name) => producers(nodeAt(graph, name))[position] ?? []));
  const predictions = operands(0);
  const labels = operands(1);
  const trained = upstream(where(isGradient));
  const features = upstream(layers);
  // Where the loss is spelt out, a label is what training needs and no layer does.
  const isLabel = (name: string) =>
    hasCriteria
      ? labels.has(name) && !predictions.has(name)
      : features.size > 0 && trained.has(name) && !features.has(name);
  // An optimiser's own arithmetic may hang on its updates by control edges alone.
  const updates = downstream(({ op }) => UPDATE.test(op), followers);
  const spelled = new Losses(graph, walks, fed).nodes();
  const nodes = downstream(
    (node) =>
      [LOSS, HOUSEKEEPING].some((kind) => kind.test(node.op)) ||
      isGradient(node) ||
      SAVING_SCOPE.test(node.name) ||
      losses.includes(node.name) ||
      spelled.has(node.name) ||
      updates.has(node.name) ||
      fillsTable(node) ||
      (isPlaceholder(node) && isLabel(node.name)),
  );
  return { nodes, hasCriteria, predictions, trained, spelled };
}

/** The results that nothing uses but training, saving and logging. `losses` are those that the graph lists as such. */
export function findOutputs(graph: Graph, losses: readonly string[]): Ref[] {
  const walks = walksOver(graph);
  const { where, users, followers, upstream, downstream } = walks;
  const opOf = (name: string) => nodeAt(graph, name).op;
  const lastOf = (names: readonly string[]) => {
    const earlier = upstream(names.flatMap((name) => producers(nodeAt(graph, name))));
    return names.filter((name) => !earlier.has(name));
  };
  const flow = flowOf(graph, walks);
  const { nodes: training, hasCriteria, predictions, trained, spelled } = trainingOf(graph, walks, flow, losses);

  const isByproduct = (node: TfNode) =>
    BYPRODUCT.test(node.op) ||
    (!node.bodies && assignedOperands(node).length > 0) ||
    (node.op === 'Identity' && SWITCH.test(opOf(producers(node)[0] ?? node.name)));
  const isForAccuracy = ({ op, name }: TfNode) =>
    op === 'ArgMax' && users(name).length > 0 && users(name).every((user) => training.has(user));
  let ends = lastOf(where((node) => !training.has(node.name) && !isByproduct(node) && !isForAccuracy(node)));

  const trains = hasCriteria || trained.size > 0;
  const afterLayers = reachable(
    lastOf(flow.layers.filter((name) => flow.data.has(name) && !training.has(name))),
    users,
  );
  const weighted = downstream(isVariable);
  const asserted = upstream(where(({ op }) => op === 'Assert'));
  const enclosed = downstream(
    ({ op }) => SWITCH.test(op),
    (name) => followers(name).filter((next) => !JOIN.test(opOf(next))),
  );
  const isJudged = (name: string) => users(name).some((user) => spelled.has(user));
  const preferences: ((name: string) => boolean)[] = [
    (name) => flow.fed.has(name),
    // Unlike a frozen graph, one that trains has loose ends along its way, such as pictures of its layers.
    (name) => !trains || (afterLayers.has(name) && flow.data.has(name)),
    (name) => !enclosed.has(name),
    (name) => !asserted.has(name),
    (name) => weighted.has(name),
    (name) => !LOSS_SCOPE.test(name),
    (name) =>
      users(name).every((user) => HOUSEKEEPING.test(opOf(user))) ||
      (!hasCriteria && (trained.has(name) || isJudged(name))),
    (name) => !hasCriteria || predictions.has(name) || isJudged(name) || users(name).length === 0,
    (name) => !JOIN.test(opOf(name)),
  ];
  for (const isPreferred of preferences) if (ends.some(isPreferred)) ends = ends.filter(isPreferred);
  return ends.map(firstResult);
}
