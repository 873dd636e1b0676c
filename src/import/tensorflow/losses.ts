// Finds the losses and metrics that a graph spells out in ordinary operators, so that none is taken for an output.
//
//   layers → y → Sub(y, target) → Square → Mean      The Mean is a total over the batch, and all back to the Sub are
//                                                    its terms. What is left ends at y.
import { Tensor } from '../../base/tensor.ts';
import { reachable } from '../../base/traversal.ts';
import { tensorFrom } from '../../codec/tensorflow/tensor.ts';
import { type Graph, keyOf, nodeAt, producers, type Ref, type TfNode } from './graph.ts';
import type { Walks } from './walks.ts';

export const LOSS = /CrossEntropyWithLogits$|^CTCLoss/;
export const LAYER = /MatMul|Conv|Gather|Einsum|LSTM|GRU|RNN|BatchNorm/;
const DIFFERENCE = /^(Sub|SquaredDifference)$/;
const TERM =
  /^(Abs|ArgMax|Cast|ClipByValue|Equal|Exp|Greater|Log(1p|Softmax)?|M(ax|in)imum|Mean|Neg|Pow|Round|Sqrt|Square|Sum)$/;
/** These are terms only of other terms, since a layer's bias is added by one too. */
const ARITHMETIC = /^(Add(N|V2)?|Mul|RealDiv)$/;
const MAX_ARITHMETIC = 3;
const LOGISTIC_LOSS = /(^|\/)logistic_loss(_\d+)?(\/|$)/;

export const isGradient = ({ name }: TfNode): boolean => /(^|\/)(gradients|gradient_tape)(_\d+)?\//.test(name);

const isLayer = (node: TfNode): boolean => LAYER.test(node.op) && !isGradient(node);

const isFunctionResult = ({ name, op }: TfNode): boolean => op === 'Identity' && /^Identity(_\d+)?$/.test(name);

const scopeOf = (name: string): string => name.slice(0, name.lastIndexOf('/') + 1);

function sumsOverBatch(graph: Graph, { op, inputs, attrs }: TfNode): boolean {
  if (op === 'L2Loss') return true;
  const axes = /^(Mean|Sum)$/.test(op) && !attrs.get('keep_dims')?.b ? graph.get(inputs[1]?.node) : undefined;
  const proto = axes?.attrs.get('value')?.tensor;
  const listed = proto && tensorFrom(proto);
  // Where the rank is unknown, a Range lists every axis.
  return listed instanceof Tensor ? [...listed.values()].some((axis) => Number(axis) === 0) : axes?.op === 'Range';
}

export class Losses {
  readonly #graph: Graph;
  readonly #walks: Walks;
  readonly #fed: ReadonlySet<string>;
  readonly #beforeLayers: ReadonlySet<string>;
  readonly #afterLayers: ReadonlySet<string>;

  /** `fed` are the nodes that depend on an input. */
  constructor(graph: Graph, walks: Walks, fed: ReadonlySet<string>) {
    this.#graph = graph;
    this.#walks = walks;
    this.#fed = fed;
    this.#beforeLayers = walks.upstream(walks.where(isLayer));
    this.#afterLayers = walks.downstream(isLayer);
  }

  /** Their terms, whatever else reads their targets, and what prepares for those under the same scope. */
  nodes(): Set<string> {
    const { where, users } = this.#walks;
    const trains = where(isGradient).length > 0;
    // A frozen function has said what its results are, whatever they look like.
    if (!trains && where((node) => isFunctionResult(node) && users(node.name).length === 0).length > 0)
      return new Set();
    const totals = where(
      (node) => this.#isAfterModel(node.name) && !isGradient(node) && sumsOverBatch(this.#graph, node),
    );
    const losses = totals.map((total) => this.#termsOf(total));
    const terms = losses.filter((each) => trains || each.some((term) => this.#targetsOf(term).length > 0)).flat();
    const found = [...terms, ...this.#readersOfLabels(terms.flatMap((term) => this.#targetsOf(term)))];
    const inModel = [...new Set([...this.#beforeLayers].map(scopeOf))];
    const fused = where(({ op }) => LOSS.test(op)).map((name) => `${name}/`);
    const scopes = new Set(
      [...new Set([...found.map(scopeOf), ...fused])].filter((scope) => !inModel.some((own) => own.startsWith(scope))),
    );
    const prepares = ({ name }: TfNode) => scopes.has(scopeOf(name)) && this.#fed.has(name) && users(name).length > 0;
    return new Set([...found, ...(inModel.length > 0 ? where(prepares) : [])]);
  }

  #isAfterModel(name: string): boolean {
    return this.#fed.has(name) && !this.#beforeLayers.has(name);
  }

  #operandsOf(name: string): string[] {
    return producers(nodeAt(this.#graph, name)).filter((operand) => this.#fed.has(operand));
  }

  /** The small number that is added before a logarithm is taken. */
  #keepsLogFinite(name: string): boolean {
    const { op, inputs } = nodeAt(this.#graph, name);
    const isScalar = ({ node }: Ref) =>
      nodeAt(this.#graph, node).attrs.get('value')?.tensor?.tensor_shape?.dim.length === 0;
    const isLog = (user: string) => nodeAt(this.#graph, user).op === 'Log';
    return /^Add(V2)?$/.test(op) && inputs.some(isScalar) && this.#walks.users(name).some(isLog);
  }

  #isTerm(name: string, depth = 0): boolean {
    const { op } = nodeAt(this.#graph, name);
    if (!this.#isAfterModel(name)) return false;
    if (this.#keepsLogFinite(name)) return true;
    if (TERM.test(op) || DIFFERENCE.test(op) || LOGISTIC_LOSS.test(name)) return true;
    const isOfTerms = () => this.#operandsOf(name).some((operand) => this.#isTerm(operand, depth + 1));
    return ARITHMETIC.test(op) && depth < MAX_ARITHMETIC && isOfTerms();
  }

  /** They reach back to the difference from a target, or in a graph with no layers to any of two things that are fed. */
  #termsOf(total: string): string[] {
    const further = (name: string) => {
      const operands = this.#operandsOf(name);
      const compares = operands.length === 2 && !operands.every((operand) => this.#afterLayers.has(operand));
      const isLast = compares && DIFFERENCE.test(nodeAt(this.#graph, name).op);
      return isLast ? [] : operands.filter((operand) => this.#isTerm(operand));
    };
    return [...reachable([total], further)];
  }

  /** What a term holds against a result of the layers. */
  #targetsOf(term: string): Ref[] {
    const { inputs } = nodeAt(this.#graph, term);
    const isComputed = ({ node }: Ref) => this.#afterLayers.has(node);
    // In a loop or a branch, a constant follows from the inputs too, by a control edge.
    const isData = ({ node }: Ref) => this.#fed.has(node) && nodeAt(this.#graph, node).op !== 'Const';
    return inputs.some(isComputed) ? inputs.filter((ref) => isData(ref) && !isComputed(ref)) : [];
  }

  /** A label is an edge that a target comes from, and that no layer needs. One iterator may give features too. */
  #readersOfLabels(targets: readonly Ref[]): string[] {
    const edgesInto = (names: Iterable<string>) => [...names].flatMap((name) => nodeAt(this.#graph, name).inputs);
    const features = new Set(edgesInto(this.#beforeLayers).map(keyOf));
    const sources = [...targets, ...edgesInto(this.#walks.upstream(targets.map(({ node }) => node)))];
    const labels = new Set(
      sources
        .filter(({ node }) => this.#fed.has(node))
        .map(keyOf)
        .filter((key) => !features.has(key)),
    );
    return this.#walks.where(
      ({ name, inputs }) => !this.#beforeLayers.has(name) && inputs.some((ref) => labels.has(keyOf(ref))),
    );
  }
}
