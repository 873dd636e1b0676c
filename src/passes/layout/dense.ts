// Features that are flattened for a dense layer may come in any order, if the rows of its weights do too.
import { invertPermutation } from '../../base/arrays.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type Node, soleUser, type Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { isSingle, ownConstant, soleProducer } from '../match.ts';
import { isReshape } from '../simplify/reshapes.ts';
import { transposeOf } from './permutations.ts';

const isPerTensor = (node: Node | undefined): node is Node =>
  node?.op === ops.DequantizeLinear && isSingle(node.input(1));

/** The stored matrix of a dense layer, and the node that dequantises it, if that treats all features alike. */
function weightsOf(dense: Node): { matrix: Tensor; dequantize?: Node<unknown> } | undefined {
  const dequantize = soleProducer(dense.inputs[1], ops.DequantizeLinear);
  const matrix = ownConstant(dequantize ? dequantize.input(0) : dense.inputs[1]);
  const isAlike =
    !dequantize ||
    isSingle(dequantize.input(1)) ||
    (!dequantize.attrs.block_size && [0, -2].includes(dequantize.attrs.axis) === Boolean(dense.attrs.transB));
  return matrix?.rank === 2 && isAlike ? { matrix, dequantize } : undefined;
}

/** The dense layer that alone reads the rows which `flatten` makes, perhaps once they are dequantised. */
export function denseAfter(flatten: Node<unknown>): Node | undefined {
  const { shape } = flatten.input(0).tensor;
  const rows = flatten.output.tensor.shape;
  if (!shape || !staticShape(shape.slice(1)) || rows?.length !== 2 || rows[0] !== shape[0]) return undefined;
  if (flatten.inputs[1] && !flatten.inputs[1].constant) return undefined;
  const next = soleUser(flatten.output);
  const features: Value = isPerTensor(next) ? next.output : flatten.output;
  const dense = soleUser(features);
  const isDense = dense?.op === ops.MatMul || (dense?.op === ops.Gemm && !dense.attrs.transA);
  return isDense && dense.inputs.lastIndexOf(features) === 0 && weightsOf(dense) ? dense : undefined;
}

export const permuteDenseWeights = defineRule('permute-dense-weights', [ops.MatMul, ops.Gemm] as Op[], (node, b) => {
  const before = node.input(0).producer;
  const between = isPerTensor(before) ? before : undefined;
  const flatten = (between ?? node).input(0).producer;
  const source = flatten && isReshape(flatten) ? transposeOf(flatten.input(0)) : undefined;
  const weights = flatten && source?.perm[0] === 0 && denseAfter(flatten) === node && weightsOf(node);
  if (!weights) return undefined;
  const { matrix, dequantize } = weights;
  const features = flatten.input(0).shape.slice(1).map(Number);
  const back = invertPermutation(source.perm);
  const permuted = node.attrs.transB
    ? matrix.reshape([matrix.dims[0], ...features]).transpose(back)
    : matrix
        .reshape([...features, matrix.dims[1]])
        .transpose([...back.slice(1).map((axis) => axis - 1), features.length]);
  const through = (step: Node<unknown> | undefined, x: Value) => (step ? b.copy(step, step.inputs.with(0, x))[0] : x);
  return b.copy(node, [
    through(between, b.op(ops.Flatten, [source.x])),
    through(dequantize, b.constant(permuted.reshape(matrix.dims))),
    ...node.inputs.slice(2),
  ]);
});
