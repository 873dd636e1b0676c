// Constant folding. Inference has already evaluated what is small, so most of this only collects its results.

import { getOrInsert, sum } from '../../base/arrays.ts';
import { bytesPerElement, isFloat } from '../../base/dtype.ts';
import { isError } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { aheadOfTime, evaluateNode } from '../../interp/interpret.ts';
import { hasEffect, isUsed, type Node, type Value } from '../../ir/graph.ts';
import { expansionOf, Refusal, refuse } from '../../ir/op.ts';
import { numberIn, staticShape } from '../../ir/types.ts';
import { Constant, ContribDequantizeLinear, DequantizeLinear, Identity, If } from '../../ops/index.ts';
import { Transpose } from '../../ops/tensor/reshape.ts';
import { defineRule, forwarding, type Rule } from '../../rewrite/rule.ts';
import { SMALL_BYTES } from '../match.ts';

export interface FoldBudget {
  /** How many bytes the results of one node may add to those of the constants that it frees. */
  readonly growth: number;
  /** Besides which they may be this many times as large. */
  readonly factor?: number;
  /** How many bytes its operands may have. */
  readonly work: number;
  /** Quantised weights stay so, however small: runtimes choose their integer kernels by that pattern. */
  readonly keepsQuantized?: boolean;
}

/** Keeps a file from growing, and large weights in their files. */
const FILE_BUDGET: FoldBudget = { growth: 4096, work: 256 * 2 ** 20, keepsQuantized: true };

function bytesOf({ type }: Value): number {
  const size = type.kind === 'tensor' && type.shape && dim.product(type.shape);
  return typeof size === 'number' ? size * (bytesPerElement(type.dtype) || 8) : Infinity;
}

const isRunnable = (node: Node): boolean =>
  !node.op.impure &&
  Boolean(node.op.evaluate ?? expansionOf(node.op).decompose) &&
  node.regions.every((region) => region.nodes().every(isRunnable));

const MOST_NAMES_JOINED = 4;

/** A result with no name of its own goes by those of the weights that it is made of. */
function nameFor(output: Value, { operands }: Node): string | undefined {
  const weights = operands.filter(({ constant }) => constant && constant.rank > 0 && constant.dtype === output.dtype);
  const names = isFloat(output.dtype) ? new Set(weights.flatMap(({ name }) => name?.split('+') ?? [])) : [];
  return output.name ?? ([...names].slice(0, MOST_NAMES_JOINED).join('+') || undefined);
}

export const foldKnownResults = forwarding(
  defineRule('fold-known-results', 'any', (node, b) => {
    if (node.is(Constant) || !node.outputs.some((output) => output.constant)) return undefined;
    return node.outputs.map((output) =>
      output.constant ? b.constant(output.constant, nameFor(output, node)) : output,
    );
  }),
);

/** There is only one tensor of an empty shape, and runtimes are at their worst on them. */
const foldEmptyResult = defineRule('fold-empty-result', 'any', ({ op, outputs }, b) => {
  const dims =
    outputs.length === 1 && outputs[0].type.kind === 'tensor' ? staticShape(outputs[0].type.shape) : undefined;
  const isFolded = op !== Constant && dims?.includes(0) && outputs[0].dtype !== 'unknown';
  return dims && isFolded ? b.constant(Tensor.zeros(outputs[0].dtype, dims)) : undefined;
});

/** Each sweep would otherwise run a long loop up to the limit again. */
const refusals = new WeakMap<Node, Refusal>();

function evaluated(node: Node) {
  try {
    return (
      refusals.get(node) ??
      evaluateNode(
        node,
        node.inputs.map((input) => input?.constant),
        aheadOfTime(),
      )
    );
  } catch (error) {
    // An assertion that fails is left to do so if it is ever reached.
    if (!isError(error, 'limit') && !(isError(error, 'runtime') && hasEffect(node))) throw error;
    return getOrInsert(refusals, node, () => refuse(error.reason));
  }
}

/** Whether a constant goes once the nodes that read it are folded. A weight that another layer reads stays. */
const isFreed = ({ users }: Value): boolean =>
  [...users].every((user) => user.outputs.length > 0 && user.operands.every(({ constant }) => constant));

const foldConstants = (budget: FoldBudget): Rule =>
  defineRule('fold-constants', 'any', (node, b) => {
    const { operands } = node;
    if (operands.length === 0 || !operands.every((operand) => operand.constant) || !isRunnable(node)) return undefined;
    if (!node.outputs.every((output) => output.type.kind === 'tensor')) return undefined;
    if (budget.keepsQuantized && (node.op === DequantizeLinear || node.op === ContribDequantizeLinear))
      return undefined;
    const given = sum([...new Set(operands)].map(bytesOf));
    const made = sum(node.outputs.filter(isUsed).map(bytesOf));
    if (given > budget.work) return refuse(`its operands have ${given} bytes`);
    const freed = sum(
      [...new Set(operands)].filter((operand) => bytesOf(operand) <= SMALL_BYTES || isFreed(operand)).map(bytesOf),
    );
    // A product reads its weights in either order.
    if (node.op === Transpose && freed === 0) return refuse('another node needs its operand as it is');
    const tooLarge = (bytes: number) =>
      bytes > freed * (budget.factor ?? 1) + budget.growth && refuse(`it would add ${bytes - freed} bytes`);
    // A size that depends on the data is known only once the node has run.
    const early = made < Infinity && tooLarge(made);
    if (early) return early;
    const results = evaluated(node);
    if (results instanceof Refusal) return results;
    const tensors = node.outputs.map((output, i) =>
      isUsed(output) && results[i]?.kind === 'tensor' ? results[i] : undefined,
    );
    return (
      tooLarge(sum(tensors.map((tensor) => tensor?.byteLength ?? 0))) ||
      tensors.map((tensor, i) => tensor && b.constant(tensor, nameFor(node.outputs[i], node)))
    );
  });

const foldKnownBranch = defineRule('fold-known-branch', If, (node, b) => {
  const [condition, ...captured] = node.operands;
  const taken = numberIn(condition.tensor);
  return taken === undefined ? undefined : b.inline(node.regions[taken ? 0 : 1], captured);
});

const dropIdentity = defineRule('drop-identity', Identity, (node) => (node.attrs.opaque ? undefined : node.input(0)));

export const foldingRules = (budget: FoldBudget = FILE_BUDGET): Rule[] => [
  dropIdentity,
  foldKnownBranch,
  foldKnownResults,
  forwarding(foldEmptyResult),
  foldConstants(budget),
];
