// Finds attention in a legalised graph, however it was spelt, and writes it in the one form that the fuser tiles:
//
//   MatMul(queries, keys) → elementwise work → AttentionWeights → elementwise work → MatMul(…, values)
//
// The elementwise work may be anything: scales, caps, biases and masks. What has to go is the reshaping and transposing
// between the two products. It moves to their operands, where it is a view. There, heads that were merged with the batch
// or repeated are split again, so that neither is a copy.
import { getOrInsert, range, sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { reshape, sizesOf, swapLast } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { isSingle, operandOrders, sameShape } from '../../passes/match.ts';
import { spelledSoftmax } from '../../passes/patterns/activations.ts';
import { isReshape } from '../../passes/simplify/reshapes.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { readsElements } from '../fuse/uses.ts';
import { finestBatch, type Split, withBatch } from './batches.ts';
import { AttentionWeights } from './operators.ts';
import { rowRules } from './rows.ts';

/** The most nodes between a product and the softmax. */
const MAX_STEPS = 12;

/** Matrices with so few keys, or so few scores, are faster in plain kernels, which take all the heads at once. */
const FEW_KEYS = 32;
const FEW_SCORES = 128;

function weightsOf(b: Builder, scores: Value): Value {
  const [queries, keys] = scores.shape.slice(-2);
  const isSmall = dim.provedAtMost(keys, FEW_KEYS) || dim.provedAtMost(dim.mul(queries, keys), FEW_SCORES);
  return isSmall ? b.op(ops.Softmax, [scores]) : b.op(AttentionWeights, [scores]);
}

/** A value with one element for each query and key. Where it is transposed, the keys come first. */
interface Scores {
  readonly value: Value;
  readonly transposed: boolean;
}

function swapsLast(node: Node<unknown>): boolean {
  const perm = node.is(ops.Transpose) ? node.attrs.perm : undefined;
  return perm !== undefined && sameItems(perm, [...range(perm.length - 2), perm.length - 1, perm.length - 2]);
}

const keepsMatrices = (node: Node): boolean =>
  isReshape(node) && sameItems(node.input(0).shape.slice(-2), node.output.shape.slice(-2));

/** The operands of which a value may be the scores at a later step. */
function stepsBack({ value, transposed }: Scores): Scores[] {
  const node = value.producer;
  if (!node) return [];
  if (swapsLast(node)) return [{ value: node.input(0), transposed: !transposed }];
  if (keepsMatrices(node)) return [{ value: node.input(0), transposed }];
  const aligned = node.op.elementwise ? node.operands.filter((operand) => sameShape(operand, value)) : [];
  return aligned.map((operand) => ({ value: operand, transposed }));
}

/** The values on every way back from `start` to one that `isSource`. It is empty where there is no way. */
function pathsBack(start: Scores, isSource: (scores: Scores) => boolean): Set<Value> {
  const found = new Set<Value>();
  const known = new Map<Value, boolean>();
  const leads = (scores: Scores, steps: number): boolean =>
    getOrInsert(known, scores.value, () => {
      const earlier = () => (steps < MAX_STEPS ? stepsBack(scores) : []).filter((back) => leads(back, steps + 1));
      if (!isSource(scores) && earlier().length === 0) return false;
      found.add(scores.value);
      return true;
    });
  leads(start, 0);
  return found;
}

const isMatrices = (x: Value): boolean => x.dtype === 'float32' && x.rank >= 2 && !x.constant;

const isProduct = (node: Node<unknown> | undefined): boolean =>
  node?.op === ops.MatMul && node.operands.every(isMatrices);

/** The softmax over the keys that makes a value, with the values that lead to it from a product. */
function softmaxOver({ value, transposed }: Scores) {
  const softmax = value.dtype === 'float32' ? spelledSoftmax(producerOf(value, ops.Div)) : undefined;
  if (softmax?.axis !== value.rank - (transposed ? 2 : 1)) return undefined;
  const before = pathsBack({ value: softmax.x, transposed }, (scores) => isProduct(scores.value.producer));
  return before.size > 0 ? { ...softmax, before } : undefined;
}

/** The values between the two products, if there is one softmax among them and nothing else reads any. */
function chainTo(product: Node, weights: Scores): Set<Value> | undefined {
  const softmaxes: NonNullable<ReturnType<typeof softmaxOver>>[] = [];
  const after = pathsBack(weights, (scores) => {
    const softmax = softmaxOver(scores);
    if (softmax) softmaxes.push(softmax);
    return softmax !== undefined;
  });
  if (softmaxes.length !== 1) return undefined;
  const [{ before, inner }] = softmaxes;
  const chain = new Set([...before, ...inner, ...after]);
  const isWithin = (user: Node) => user === product || chain.has(user.output) || !readsElements(user);
  return [...chain].every(({ users }) => [...users].every(isWithin)) ? chain : undefined;
}

/** Builds a chain again with one batch throughout, and with the keys last. */
class Rebuilder {
  readonly #b: Builder;
  readonly #chain: ReadonlySet<Value>;
  readonly #batch: Split;
  readonly #built = [new Map<Value, Value>(), new Map<Value, Value>()];

  constructor(b: Builder, chain: ReadonlySet<Value>, batch: Split) {
    this.#b = b;
    this.#chain = chain;
    this.#batch = batch;
  }

  /** An operand of the node that makes `result`. */
  operand(value: Value, result: Value, transposed: boolean): Value {
    if (this.#chain.has(value))
      return getOrInsert(this.#built[Number(transposed)], value, () => this.#step(value, transposed));
    if (value.rank === 0) return value;
    const matrices = withBatch(this.#b, value, result, this.#batch);
    return transposed ? swapLast(this.#b, matrices) : matrices;
  }

  #step(value: Value, transposed: boolean): Value {
    const node = value.producer as Node;
    const rebuilt = (operand: Value) => this.operand(operand, value, transposed);
    if (isProduct(node)) return this.#product(node, transposed);
    const softmax = softmaxOver({ value, transposed });
    if (softmax) return weightsOf(this.#b, rebuilt(softmax.x));
    if (swapsLast(node)) return this.operand(node.input(0), value, !transposed);
    return isReshape(node) ? rebuilt(node.input(0)) : this.#b.copy(node, node.operands.map(rebuilt))[0];
  }

  /** A scale moves from the keys to the queries, so that a cache of keys is read where it lies. */
  #product({ operands, output }: Node<unknown>, transposed: boolean): Value {
    const [queries, given] = transposed ? operands.toReversed() : operands;
    const [keys = given, scale] = operandOrders(producerOf(given, ops.Mul)).find(isScaling) ?? [];
    const left = this.operand(queries, output, transposed);
    const right = this.operand(keys, output, transposed);
    return this.#b.op(ops.MatMul, [scale ? this.#b.op(ops.Mul, [left, scale]) : left, right]);
  }
}

const isScaling = ([x, scale]: readonly Value[]): boolean => isSingle(scale) && scale.rank <= 2 && x.rank >= 2;

const alignAttention = defineRule('align-attention', ops.MatMul, (node, b) => {
  if (!isProduct(node)) return undefined;
  for (const transposed of [false, true]) {
    const [weights, values] = transposed ? node.operands.toReversed() : node.operands;
    const chain = chainTo(node, { value: weights, transposed });
    if (!chain) continue;
    const products = [...chain, node.output].filter(({ producer }) => isProduct(producer));
    const factors = products.flatMap(({ producer }) => producer?.operands ?? []);
    const batch = finestBatch([...chain, node.output], factors);
    if (!batch) continue;
    const rebuilder = new Rebuilder(b, chain, batch);
    const rebuilt = [weights, values].map((operand) => rebuilder.operand(operand, node.output, transposed));
    const sums = b.op(ops.MatMul, rebuilt);
    const result = transposed ? swapLast(b, sums) : sums;
    return reshape(b, result, [...sizesOf(b, weights, range(weights.rank - 2)), ...sizesOf(b, result, [-2, -1])]);
  }
  return undefined;
});

/** Where the weights are wanted whole, the first product and the softmax still make one kernel. */
const findWeights = defineRule('find-attention-weights', ops.Div, ({ output }, b) => {
  const softmax = softmaxOver({ value: output, transposed: false });
  return softmax && weightsOf(b, softmax.x);
});

/** Whether a value counts positions along an axis, which are from 0 to 2^31 - 2. */
function isPositions({ producer, constant }: Value): boolean {
  if (constant) return (constant.data as BigInt64Array).every((at) => at >= 0 && at < dim.MAX_EXTENT);
  if (producer && isReshape(producer)) return isPositions(producer.input(0));
  const [start, limit, step] = producer?.is(ops.Range) ? producer.operands.map((x) => x.tensor.contents?.[0]) : [];
  return (
    step === 1 && start !== undefined && limit !== undefined && dim.provedAtMost(0, start) && !dim.mayOverflow(limit)
  );
}

const COMPARISONS = [ops.Less, ops.LessOrEqual, ops.Greater, ops.GreaterOrEqual, ops.Equal];

/** A mask that compares every key's position with every query's does so in int32, which vectors can hold. */
const narrowPositions = defineRule('narrow-positions', COMPARISONS, (node, b) => {
  const { operands, output } = node;
  const isTable = operands.every((x) => x.dtype === 'int64' && !sameShape(x, output));
  if (!isTable || !operands.some(isPositions)) return undefined;
  const bounded = (x: Value) => (isPositions(x) ? x : b.op(ops.Min, [b.op(ops.Max, [x, -1]), dim.MAX_EXTENT]));
  return b.copy(
    node,
    operands.map((x) => ops.castTo(b, bounded(x), 'int32')),
  );
});

/** For a GPU, after `findAttention`: plain kernels would each be a dispatch. */
export const fuseSmallAttention = defineRule('fuse-small-attention', ops.Softmax, (node, b) =>
  b.op(AttentionWeights, [node.input(0)]),
);

export const findAttention: Pass = (graph, rewriter) => {
  if (!graph.allNodes().some((node) => node.is(ops.Div) && spelledSoftmax(node))) return;
  rewriter.run(graph, [
    canonicalize(rowRules),
    canonicalize([alignAttention, narrowPositions]),
    canonicalize([findWeights]),
  ]);
};
