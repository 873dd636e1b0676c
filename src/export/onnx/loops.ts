// What If, While and Scan need before ONNX can say them and onnxruntime can run them.
import { range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { isUsed } from '../../ir/graph.ts';
import { sizeOf, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { computeSize } from '../common/sizes.ts';

/** A size that is an axis of a known tensor takes one node, as a vector. */
function axisOfSize(b: Builder, size: Dim, known: readonly Value[]): Value | undefined {
  if (typeof size === 'number') return undefined;
  const holder = known.find(({ type }) => type.kind === 'tensor' && type.shape?.includes(size));
  const start = holder?.shape.indexOf(size) ?? 0;
  return holder && b.op(ops.Shape, [holder], { start, end: start + 1 });
}

/** The shape of what a loop of no steps collects. A size that only a step could give is 0. */
const emptyShape = (b: Builder, loop: Node<unknown>, collected: Value): Value =>
  vectorOf(b, [
    0,
    ...(collected.tensor.shape ?? [])
      .slice(1)
      .map((size) => axisOfSize(b, size, loop.operands) ?? computeSize(b, size, loop.operands) ?? 0),
  ]);

const mayBeEmpty = (steps: Dim | undefined): boolean => !dim.provedAtMost(1, steps ?? 0);

/** onnxruntime fails on a Scan of no steps, and aborts on a GRU of none. */
function unlessEmpty<A>(node: Node<A>, b: Builder, sequence: Value, idle: (b: Builder) => Value[]): readonly Value[] {
  const hasSteps = b.op(ops.Cast, [b.op(ops.Shape, [sequence], { end: 1 })], { to: 'bool' });
  const used = range(node.outputs.length).filter((i) => isUsed(node.outputs[i]));
  const pick = (values: readonly Value[]) => used.map((i) => values[i]);
  const results = ops.buildIf(
    b,
    hasSteps,
    (inner) => pick(inner.copy(node, node.inputs, { allow_empty: false } as unknown as Partial<A>)),
    (inner) => pick(idle(inner)),
  );
  return node.outputs.map((_, i) => results[used.indexOf(i)]);
}

const zeros = (b: Builder, like: Value, shape: Value) => b.op(ops.Expand, [Tensor.zeros(like.dtype, []), shape]);

const guardEmptyScan = defineRule('guard-empty-scan', ops.Scan, (node, b) => {
  const { state, sliced, collected } = ops.scanParts(node);
  return unlessEmpty(node, b, sliced[0].operand, (inner) => [
    ...state.map(({ operand }) => operand),
    ...collected.map(({ output }) => zeros(inner, output, emptyShape(inner, node, output))),
  ]);
});

const guardEmptyGru = defineRule('guard-empty-gru', ops.GRU, (node, b) => {
  const x = node.input(0);
  const { direction, hidden_size } = node.attrs;
  return unlessEmpty(node, b, x, (inner) => {
    const state = [direction === 'bidirectional' ? 2 : 1, sizeOf(inner, inner.local(x), 1), hidden_size];
    return [[0, ...state], state].map((sizes) => zeros(inner, x, vectorOf(inner, sizes)));
  });
});

/** onnxruntime gives 0 for each size that is not fixed when a Loop takes no step. A 0 in the shape keeps the steps. */
const shapeEmptyLoop = defineRule('shape-empty-loop', ops.While, (node, b) => {
  const { state, collected } = ops.whileParts(node);
  const isOpen = ({ tensor: { shape } }: Value) =>
    mayBeEmpty(shape?.[0]) && shape?.slice(1).some((size) => typeof size !== 'number');
  const shapes = collected.map(({ output }) =>
    isUsed(output) && isOpen(output) ? emptyShape(b, node, output) : undefined,
  );
  if (shapes.every((shape) => !shape || shape.constant)) return undefined;
  return b.copy(node, node.inputs).map((result, i) => {
    const shape = shapes[i - state.length];
    return shape ? b.op(ops.Reshape, [result, shape]) : result;
  });
});

/** Whether onnxruntime needs an If around the node to run it wherever the source ran. */
export const needsGuard = (node: Node): boolean =>
  node.is(ops.Scan)
    ? node.attrs.allow_empty && ops.scanParts(node).sliced.every(({ operand }) => mayBeEmpty(operand.tensor.shape?.[0]))
    : node.op === ops.GRU && Boolean(node.attrs.allow_empty) && mayBeEmpty(node.input(0).tensor.shape?.[0]);

/** Makes loops work with no steps. The source's own Loops behave as they did, so they are left as they are. */
export function guardEmptyLoops(graph: Region, rewriter: Rewriter, mayBranch: boolean): void {
  // Inner loops come first, since guarding a loop copies its body.
  for (const node of graph.allNodes().reverse()) {
    if (mayBranch && needsGuard(node)) rewriter.apply(node.op === ops.Scan ? guardEmptyScan : guardEmptyGru, node);
    else if (node.op === ops.While && node.sources[0]?.op !== 'Loop') rewriter.apply(shapeEmptyLoop, node);
  }
}
