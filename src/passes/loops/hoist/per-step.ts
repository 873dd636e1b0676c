// One large matrix product is much faster than a small one at every step, so those that need no state leave the Scan.
import { isFloat } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, soleUser, type Value } from '../../../ir/graph.ts';
import type { Op } from '../../../ir/op.ts';
import { staticShape } from '../../../ir/types.ts';
import { sliceAxis } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { canonicalize } from '../../../rewrite/canonicalize.ts';
import { decompose } from '../../../rewrite/legalize.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { defineRule, type Outcome, type Rule } from '../../../rewrite/rule.ts';
import { dependents } from '../../match.ts';
import { foldingRules } from '../../simplify/fold.ts';
import { inlineOneStepLoop } from '../legalize/unroll.ts';
import {
  type Copies,
  copyOf,
  outside,
  paramsOf,
  rebuild,
  type ScanLoop,
  scanLoop,
  scanRule,
  varyingIn,
} from '../loop.ts';
import { regionRules } from '../rules.ts';
import { type Batching, batchingOf } from './batching.ts';

type Dependence = 'invariant' | 'slices' | 'state';

/** A rule on the nodes of a Scan's body, which is told what each value there depends on. */
function bodyRule<A>(
  name: string,
  root: Op<A>,
  apply: (node: Node<A>, b: Builder, dependenceOf: (value: Value) => Dependence) => Outcome,
): Rule {
  return defineRule(name, root, (node, b) => {
    const { owner } = node.parent;
    if (!owner?.is(ops.Scan)) return undefined;
    const loop = scanLoop(owner);
    const varying = varyingIn(loop);
    const stateful = dependents(loop.body, paramsOf(loop.state));
    return apply(node, b, (value) => (stateful.has(value) ? 'state' : varying.has(value) ? 'slices' : 'invariant'));
  });
}

const exposeProduct = bodyRule('expose-product', ops.Gemm, (node, b, dependenceOf) =>
  dependenceOf(node.input(1)) === 'invariant' ? decompose.apply(node as Node, b) : undefined,
);

/** `[x, h] W` is `x W₁ + h W₂`. */
const splitProduct = bodyRule('split-product', ops.MatMul, (node, b, dependenceOf) => {
  const [joined, weights] = node.operands;
  const concat = producerOf(joined, ops.Concat);
  if (concat?.attrs.axis !== joined.rank - 1 || weights.rank !== 2 || dependenceOf(weights) !== 'invariant')
    return undefined;
  const parts = concat.operands;
  const widths = staticShape(parts.map((part) => part.shape.at(-1)));
  if (!widths || dependenceOf(joined) !== 'state' || !parts.some((part) => dependenceOf(part) === 'slices'))
    return undefined;
  let end = 0;
  const blocks = parts.map((part, i) => {
    end += widths[i];
    return { part, rows: sliceAxis(b, weights, 0, end - widths[i], end) };
  });
  const products = [false, true].map((stateful) => {
    const half = blocks.filter(({ part }) => (dependenceOf(part) === 'state') === stateful);
    const join = (values: Value[], axis: number) =>
      values.length > 1 ? b.op(ops.Concat, values, { axis }) : values[0];
    return b.op(ops.MatMul, [
      join(
        half.map(({ part }) => part),
        -1,
      ),
      join(
        half.map(({ rows }) => rows),
        0,
      ),
    ]);
  });
  return b.op(ops.Add, products);
});

/** `(x + h) + bias` is `(x + bias) + h`, so that the bias leaves with the product. */
const regroupSum = bodyRule('regroup-sum', ops.Add, (node, b, dependenceOf) => {
  const statefulFirst = ([x, y]: readonly Value[]) => (dependenceOf(x) === 'state' ? [x, y] : [y, x]);
  const [sum, bias] = statefulFirst(node.operands);
  if (!isFloat(sum.dtype) || dependenceOf(bias) === 'state' || soleUser(sum) !== node || sum.producer?.op !== ops.Add)
    return undefined;
  const [recurrent, projected] = statefulFirst(sum.producer.operands);
  if (dependenceOf(recurrent) !== 'state' || dependenceOf(projected) !== 'slices') return undefined;
  return b.op(ops.Add, [b.op(ops.Add, [projected, bias]), recurrent]);
});

/** Nodes of a body, in order, with how each is done for all steps. */
type Batch = Map<Node, Batching>;

/** The products of a batch, and all that follows from them. */
function fromProducts(batch: Batch): Set<Node> {
  const found = new Set<Node | undefined>();
  for (const node of batch.keys())
    if (node.op.multipliesMatrices || node.operands.some(({ producer }) => found.has(producer))) found.add(node);
  return found as Set<Node>;
}

/** Does a batch outside the loop. `all` holds the values of every step, and gains those that the batch makes. */
function runBatch(b: Builder, loop: ScanLoop, batch: Batch, all: Copies): void {
  for (const [node, batching] of batch) {
    const inputs = node.inputs.map((input) => input && (all.get(input) ?? outside(b, loop, [input])[0]));
    for (const [i, output] of batching(b, inputs).entries()) all.set(node.outputs[i], output);
  }
}

const only = (batch: Batch, nodes: ReadonlySet<Node | undefined>): Batch =>
  new Map([...batch].filter(([node]) => nodes.has(node)));

const hoistInputWork = scanRule('hoist-input-work', (loop, b) => {
  const varying = varyingIn(loop);
  const stepped = new Set(paramsOf(loop.sliced));
  const possible: Batch = new Map();
  for (const node of loop.body.nodes()) {
    const inputs = node.operands.filter((operand) => varying.has(operand));
    const batching =
      inputs.length > 0 &&
      inputs.every((input) => stepped.has(input)) &&
      batchingOf(node, (value) => stepped.has(value));
    if (!batching) continue;
    possible.set(node, batching);
    for (const output of node.outputs) stepped.add(output);
  }
  // Rearranging costs nothing inside the loop and a copy outside it, so the batch ends on arithmetic.
  const chosen = new Set<Node | undefined>([...fromProducts(possible)].filter((node) => !node.op.moves));
  if (chosen.size === 0) return undefined;
  for (const node of chosen)
    for (const { producer } of node?.operands ?? []) if (producer && possible.has(producer)) chosen.add(producer);
  const batch = only(possible, chosen);
  const all = new Map(loop.sliced.map(({ param, operand }) => [param, operand]));
  runBatch(b, loop, batch, all);
  const sliced = [...all]
    .filter(([value]) => [...value.users].some((user) => !batch.has(user)))
    .map(([param, operand]) => ({ param, operand }));
  return rebuild(b, { ...loop, sliced: sliced.length > 0 ? sliced : loop.sliced });
});

const sinkOutputWork = scanRule('sink-output-work', (loop, b) => {
  const { body } = loop;
  const varying = varyingIn(loop);
  const carried = new Set(loop.state.map(({ result }) => result));
  const backwards: Batch = new Map();
  for (const inner of body.nodes().reverse()) {
    const onlyCollected = (value: Value) =>
      varying.has(value) &&
      !carried.has(value) &&
      [...value.users].every((user) => user === body.end || backwards.has(user));
    const batching =
      inner.outputs.length > 0 &&
      inner.outputs.every(onlyCollected) &&
      batchingOf(inner, (value) => varying.has(value));
    if (batching) backwards.set(inner, batching);
  }
  const possible: Batch = new Map([...backwards].reverse());
  const batch = only(possible, fromProducts(possible));
  if (batch.size === 0) return undefined;
  const needed = [
    ...loop.collected.map(({ result }) => result),
    ...[...batch.keys()].flatMap(({ operands }) => operands.filter((value) => varying.has(value))),
  ];
  const collected = [...new Set(needed)].filter(({ producer }) => !producer || !batch.has(producer));
  const all = rebuild(b, { ...loop, collected: collected.map((result) => ({ result, output: result })) });
  runBatch(b, loop, batch, all);
  return [...loop.state.map(({ output }) => output), ...loop.collected.map(({ result }) => result)].map((key) =>
    copyOf(all, key),
  );
});

export const perStepRules: readonly Rule[] = [exposeProduct, splitProduct, regroupSum, hoistInputWork, sinkOutputWork];

/** Leaves in each Scan only the products that its state needs. */
export const hoistPerStepWork: Pass = canonicalize([
  ...foldingRules(),
  ...regionRules,
  inlineOneStepLoop,
  ...perStepRules,
]);
