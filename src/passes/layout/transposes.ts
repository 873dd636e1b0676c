// Rules about one Transpose and its neighbour.
import { permute } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import { listedAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { soleProducer } from '../match.ts';
import { isReshape, reshapeTo } from '../simplify/reshapes.ts';
import { denseAfter, permuteDenseWeights } from './dense.ts';
import { isIdentity, keepsOrder, type Permutation, transposed, transposeOf, withoutAxes } from './permutations.ts';

export const mergeTransposes = defineRule('merge-transposes', ops.Transpose, (node, b) => {
  const x = node.input(0);
  const { perm } = node.attrs;
  // Where the operand has no rank, this may be all that gives the result one.
  if (!x.tensor.shape) return undefined;
  return perm && (transposeOf(x) || isIdentity(perm)) ? transposed(b, x, perm) : undefined;
});

/** A node that drops axes of its first operand, and how to drop others instead. */
interface Dropping {
  readonly axes: readonly number[];
  build(b: Builder, x: Value, axes: readonly number[]): Value;
}

const DROPPERS: readonly AnyOp[] = [ops.Squeeze, ops.Gather, ops.ArgMax, ops.ArgMin, ...ops.REDUCTIONS];

function droppingOf(node: Node): Dropping | undefined {
  if (!DROPPERS.includes(node.op) || node.attrs.keepdims) return undefined;
  const { axis } = node.attrs;
  if (typeof axis === 'number') {
    if (node.inputs[1] && node.inputs[1].tensor.shape?.length !== 0) return undefined;
    return { axes: [axis], build: (b, x, [moved]) => b.copy(node, node.inputs.with(0, x), { axis: moved })[0] };
  }
  const axes = listedAxes(node.inputs[1]?.tensor, node.input(0).rank);
  return axes && { axes, build: (b, x, moved) => b.copy(node, [x, moved.toSorted((p, q) => p - q)])[0] };
}

/** A Transpose goes to the side that has fewer axes, where it costs less, meets others, or vanishes. */
const sinkPastDroppedAxes = defineRule('sink-transpose-past-dropped-axes', DROPPERS as Op[], (node, b) => {
  const source = transposeOf(node.input(0));
  const dropping = source && droppingOf(node);
  if (!source || !dropping) return undefined;
  const rest = withoutAxes(source.perm, dropping.axes);
  if (!isIdentity(rest) && node.input(0).users.size > 1) return undefined;
  return transposed(b, dropping.build(b, source.x, permute(source.perm, dropping.axes)), rest);
});

const hoistPastAddedAxes = defineRule('hoist-transpose-past-added-axes', ops.Transpose, (node, b) => {
  const unsqueeze = soleProducer(node.input(0), ops.Unsqueeze);
  const { perm } = node.attrs;
  const added = perm && unsqueeze && listedAxes(unsqueeze.input(1).tensor, perm.length);
  if (!added) return undefined;
  const moved = added.map((axis) => perm.indexOf(axis)).sort((p, q) => p - q);
  return b.op(ops.Unsqueeze, [transposed(b, unsqueeze.input(0), withoutAxes(perm, moved)), moved]);
});

const transposeOfFill = defineRule('transpose-of-fill', ops.Transpose, (node, b) => {
  const fill = producerOf(node.input(0), ops.ConstantOfShape);
  const { perm } = node.attrs;
  return fill && perm && b.copy(fill, [b.op(ops.Gather, [fill.input(0), perm])]);
});

/** Whether the rules here let `user` read `value` through this Transpose at no cost. */
export function absorbsTranspose(user: Node, value: Value, perm: Permutation): boolean {
  if (user.inputs[0] !== value || user.inputs.includes(value, 1)) return false;
  const dropping = droppingOf(user);
  if (dropping) return isIdentity(withoutAxes(perm, dropping.axes));
  return user.op === ops.Shape || (isReshape(user) && perm[0] === 0 && denseAfter(user) !== undefined);
}

/** Reading its shape is no reason to keep a Transpose. */
const shapeOfTranspose = defineRule('shape-of-transpose', ops.Shape, (node, b) => {
  const source = transposeOf(node.input(0));
  if (!source) return undefined;
  for (const user of node.input(0).users) if (user.op !== ops.Shape) return undefined;
  return b.op(ops.Gather, [b.op(ops.Shape, [source.x]), source.perm.slice(node.attrs.start, node.attrs.end)]);
});

const transposeIntoGemm = defineRule('transpose-into-gemm', ops.Gemm, (node, b) => {
  const [left, right] = node.operands.map((operand) => soleProducer(operand, ops.Transpose));
  const [x, y] = [left, right].map((flip) => (flip?.attrs.perm?.[0] === 1 ? flip.input(0) : undefined));
  if (!x && !y) return undefined;
  const { transA, transB } = node.attrs;
  const attrs = { transA: x ? !transA : transA, transB: y ? !transB : transB };
  return b.copy(node, [x ?? node.input(0), y ?? node.input(1), node.inputs[2]], attrs);
});

/** Weights are transposed while they are integers, so that it folds and DequantizeLinear stays next to their user. */
const transposeQuantizedWeights = defineRule('transpose-quantized-weights', ops.Transpose, (node, b) => {
  const source = producerOf(node.input(0), ops.DequantizeLinear);
  const { perm } = node.attrs;
  if (!perm || !source?.input(0).constant || source.attrs.block_size > 0) return undefined;
  const { axis } = source.attrs;
  const moved = perm.indexOf(axis < 0 ? axis + perm.length : axis);
  const weights = b.op(ops.Transpose, [source.input(0)], { perm });
  return b.copy(source, source.inputs.with(0, weights), source.input(1).rank > 0 && moved >= 0 ? { axis: moved } : {});
});

export const transposeRules: readonly Rule[] = [
  mergeTransposes,
  transposeQuantizedWeights,
  sinkPastDroppedAxes,
  hoistPastAddedAxes,
  shapeOfTranspose,
  transposeOfFill,
  permuteDenseWeights,
  transposeIntoGemm,
];

/** It comes once Transposes have cancelled, since a Reshape hides which axis went where. */
export const transposeToReshape = defineRule('transpose-to-reshape', ops.Transpose, (node, b) => {
  const x = node.input(0);
  const { perm } = node.attrs;
  return perm && keepsOrder(x.shape, perm) ? reshapeTo(b, x, node.output.shape) : undefined;
});
