// Reshape, Flatten, Squeeze and Unsqueeze: constant targets, and one node for a chain of them.
import { range, sameItems } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Shape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { sameShape, soleProducer } from '../match.ts';

export const isReshape = (node: Node<unknown>): boolean => ops.RESHAPES.some((reshape) => reshape === node.op);

/** The node that makes a value by reshaping another. */
const reshaperOf = (value: Value): Node | undefined =>
  value.producer && isReshape(value.producer) ? value.producer : undefined;

/** The unit axes of `longer` without which it is `shorter`. */
function extraUnitAxes(longer: Shape, shorter: Shape): number[] | undefined {
  let matched = 0;
  const extra = range(longer.length).filter((axis) => {
    if (longer[axis] !== shorter[matched]) return true;
    matched++;
    return false;
  });
  return matched === shorter.length && extra.every((axis) => longer[axis] === 1) ? extra : undefined;
}

/**
 * A constant operand for Reshape, where 0 copies an axis and -1 takes the rest. The rest is ambiguous beside an
 * empty axis, so each other size must be proved positive, or be among those that the model needs to be.
 */
function constantTarget(from: Shape, to: Shape, positive: readonly Dim[] = []): number[] | undefined {
  const target = to.map((extent, axis) =>
    typeof extent === 'number' && extent > 0 ? extent : extent === from[axis] ? 0 : -1,
  );
  const open = target.indexOf(-1);
  const isSettled = (extent: Dim, axis: number) =>
    axis === open || (target[axis] !== -1 && (positive.includes(extent) || dim.provedAtMost(1, extent)));
  return open < 0 || to.every(isSettled) ? target : undefined;
}

/** `x` in another shape of as many elements, by at most one node and with no shape arithmetic. */
export function reshapeTo(b: Builder, x: Value, shape: Shape, positive: readonly Dim[] = []): Value | undefined {
  const from = x.tensor.shape;
  if (from && sameItems(from, shape)) return x;
  const dropped = from && extraUnitAxes(from, shape);
  if (dropped) return b.op(ops.Squeeze, [x, dropped]);
  const added = from && extraUnitAxes(shape, from);
  if (added) return b.op(ops.Unsqueeze, [x, added]);
  const target = constantTarget(from ?? [], shape, positive);
  if (target) return b.op(ops.Reshape, [x, target]);
  const axis = range(from?.length ?? 0).find((cut) =>
    sameItems(shape, [dim.product(from?.slice(0, cut) ?? []), dim.product(from?.slice(cut) ?? [])]),
  );
  return axis === undefined ? undefined : b.op(ops.Flatten, [x], { axis });
}

/** The sizes that stand beside a -1, so that the model fails where they are 0. */
function positiveSizes(node: Node | undefined): Dim[] {
  const open = node?.is(ops.Reshape) ? (node.input(1).tensor.contents?.indexOf(-1) ?? -1) : -1;
  return node && open >= 0 ? node.output.shape.toSpliced(open, 1) : [];
}

const dropReshape = defineRule('drop-reshape', ops.RESHAPES, (node) =>
  sameShape(node.input(0), node.output) ? node.input(0) : undefined,
);

const fixReshapeTarget = defineRule('fix-reshape-target', ops.Reshape, (node, b) =>
  node.input(1).constant ? undefined : reshapeTo(b, node.input(0), node.output.shape, positiveSizes(node)),
);

/** Whether a Reshape's target means the same for `x` as for its own operand: an entry of 0 copies an axis. */
function targetSuits(node: Node, x: Value): boolean {
  if (!node.is(ops.Reshape)) return false;
  const { contents } = node.input(1).tensor;
  const neverCopies = (entry: Dim | undefined) => entry !== undefined && dim.equal(entry, 0) === false;
  const suits = (entry: Dim | undefined, axis: number) =>
    neverCopies(entry) || (axis < x.rank && x.shape[axis] === node.input(0).shape[axis]);
  return node.attrs.allowzero || (contents?.every(suits) ?? false);
}

const mergeReshapes = defineRule('merge-reshapes', ops.RESHAPES, (node, b) => {
  const inner = reshaperOf(node.input(0));
  if (!inner) return undefined;
  const x = inner.input(0);
  const direct = reshapeTo(b, x, node.output.shape, [node, inner].flatMap(positiveSizes));
  return direct ?? (targetSuits(node, x) ? b.copy(node, node.inputs.with(0, x)) : undefined);
});

/** Reshapes on both sides of an operator that does not care for the shape become one, or none. */
const mergeReshapesAround = defineRule('merge-reshapes-around', ops.RESHAPES, (node, b) => {
  const middle = node.input(0).producer;
  if (!middle?.op.elementwise || middle.output.users.size > 1 || middle.outputs.length > 1) return undefined;
  const [data, ...others] = middle.operands.filter((operand) => operand.rank > 0);
  const inner = data && others.length === 0 && data.users.size === 1 && reshaperOf(data);
  const x = inner && reshapeTo(b, inner.input(0), node.output.shape, positiveSizes(node));
  return x
    ? b.copy(
        middle,
        middle.inputs.map((input) => (input === data ? x : input)),
      )
    : undefined;
});

/** A product of rows that were flattened only to be put back, as `tensordot` and dense layers write it. */
const unflattenProduct = defineRule('unflatten-product', ops.RESHAPES, (node, b) => {
  const gemm = soleProducer(node.input(0), ops.Gemm);
  const product = gemm ?? soleProducer(node.input(0), ops.MatMul);
  const x = product && reshaperOf(product.input(0))?.input(0);
  if (!x || x.rank < 2 || product.input(0).rank !== 2 || product.input(1).rank !== 2) return undefined;
  const weights = product.input(1);
  const bias = product.inputs[2];
  if (x.shape.at(-1) !== product.input(0).shape[1]) return undefined;
  if (!sameItems(node.output.shape, x.shape.with(-1, product.output.shape[1]))) return undefined;
  const { alpha = 1, beta = 1, transA = false, transB = false } = gemm?.attrs ?? {};
  if (alpha !== 1 || beta !== 1 || transA || (transB && !weights.constant)) return undefined;
  if (bias && bias.rank > 1 && bias.shape[0] !== 1) return undefined;
  const result = b.op(ops.MatMul, [x, transB ? b.op(ops.Transpose, [weights]) : weights]);
  return bias ? b.op(ops.Add, [result, bias]) : result;
});

const SELECTING_REDUCTIONS = [ops.ReduceSum, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin, ops.ReduceProd];

const reduceUnitAxes = defineRule('reduce-unit-axes', SELECTING_REDUCTIONS, (node, b) => {
  const x = node.input(0);
  const axes = ops.reducedAxes(x.rank, node.inputs[1]?.tensor, node.attrs);
  return axes?.every((axis) => x.shape[axis] === 1) ? reshapeTo(b, x, node.output.shape) : undefined;
});

/** A reduction whose axes are put back, or taken away, by the next node. */
const reshapeReduction = defineRule('reshape-reduction', ops.RESHAPES, (node, b) => {
  const reduction = node.input(0).producer;
  if (!reduction || !ops.REDUCTIONS.some((op) => reduction.op === op) || reduction.output.users.size > 1)
    return undefined;
  const [other] = b.copy(reduction, reduction.inputs, { keepdims: !reduction.attrs.keepdims });
  return sameShape(other, node.output) ? other : undefined;
});

export const reshapeRules: readonly Rule[] = [
  dropReshape,
  mergeReshapes,
  unflattenProduct,
  reshapeReduction,
  mergeReshapesAround,
  fixReshapeTarget,
  reduceUnitAxes,
];
