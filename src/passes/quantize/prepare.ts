// What comes before quantising. It changes no result by more than rounding.
import { DTYPES, isFloat } from '../../base/dtype.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import { swapLast } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import type { AssumingModel } from '../assumptions.ts';
import { perStepRules, recurrentToScans, regionRules } from '../loops/index.ts';
import { composeOperators } from '../patterns/index.ts';
import { foldingRules } from '../simplify/fold.ts';
import { simplifyWith, tidy } from '../simplify/index.ts';
import { layerAt } from './layers.ts';
import { isIntegerOnly, isRoundedByRuntime, type Recipe } from './recipe.ts';

/** They are layers by other names, or have some inside. */
const WITH_LAYERS: readonly AnyOp[] = [
  ...[ops.Gemm, ops.Einsum, ops.FusedConv, ops.NhwcConv, ops.FusedGemm, ops.FusedMatMul, ops.TransposeMatMul],
  ...[ops.GemmFastGelu, ops.ContribAttention, ops.EmbedLayerNormalization],
];

const hidesLayers = ({ op, operands }: Node): boolean =>
  WITH_LAYERS.includes(op) && operands.some(({ constant }) => constant && constant.rank >= 2);

const decomposing = (isWanted: (node: Node) => boolean): Pass =>
  canonicalize([
    defineRule('expose-layer', 'any', (node, b) => (isWanted(node) ? decompose.apply(node, b) : undefined)),
  ]);

/** Kernels take a product's weights on the right, and W·x is (xᵀ·Wᵀ)ᵀ. */
const weightsToRight = defineRule('weights-to-right', ops.MatMul, (node, b) => {
  const [weights, x] = node.operands;
  if (!x.tensor.shape || !layerAt(node, 0) || layerAt(node, 1)) return undefined;
  const swapped = (matrix: Value) => (x.rank === 1 ? matrix : swapLast(b, matrix));
  return swapped(b.op(ops.MatMul, [swapped(x), swapLast(b, weights)]));
});

/** Integers stand for float32, so a layer of halves works in that. It has the same sums. */
const widenLayer = defineRule(
  'widen-layer',
  [ops.MatMul, ops.Conv, ops.ConvTranspose, ops.Gather] as Op[],
  (node, b) => {
    const { dtype } = node.output;
    const weights = node.input(node.op === ops.Gather ? 0 : 1).constant;
    if (!weights || weights.rank < 2 || !isFloat(dtype) || DTYPES[dtype].bits !== 16) return undefined;
    const operands = node.inputs.map((input) => (input?.dtype === dtype ? ops.castTo(b, input, 'float32') : input));
    return ops.castTo(b, b.copy(node, operands)[0], dtype);
  },
);

/** Leaves each layer a plain product, with its scales and its bias folded in. */
export function preparation(model: AssumingModel, recipe: Recipe): Pass[] {
  const { type, consumer, isCalibrated } = recipe;
  const opensCells = isCalibrated || isRoundedByRuntime(recipe) || (type === 'int8' && !consumer.hasRecurrences);
  const inCells = [recurrentToScans, tidy, canonicalize([...foldingRules(), ...regionRules, ...perStepRules])];
  // A normalisation that is spelt out would be rounded after each of its steps.
  const whole = [composeOperators((op) => op !== ops.Gemm), decomposing(({ op }) => op === ops.BatchNormalization)];
  return [
    simplifyWith(model),
    decomposing(hidesLayers),
    ...(opensCells ? inCells : []),
    canonicalize([weightsToRight]),
    ...(type === 'float16' ? [] : [tidy, canonicalize([widenLayer])]),
    tidy,
    ...(isIntegerOnly(recipe) ? whole : []),
  ];
}
