// What comes before quantising. It changes no result by more than rounding.
import { DTYPES, isFloat } from '../../base/dtype.ts';
import type { Node } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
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
import { isIntegerOnly, type Recipe } from './recipe.ts';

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
  const opensCells = type === 'int8' && (isCalibrated || !consumer.hasRecurrences);
  const inCells = [recurrentToScans, tidy, canonicalize([...foldingRules(), ...regionRules, ...perStepRules])];
  // A normalisation that is spelt out would be rounded after each of its steps.
  const whole = [composeOperators((op) => op !== ops.Gemm), decomposing(({ op }) => op === ops.BatchNormalization)];
  return [
    simplifyWith(model),
    decomposing(hidesLayers),
    ...(opensCells ? inCells : []),
    ...(type === 'float16' ? [] : [tidy, canonicalize([widenLayer])]),
    tidy,
    ...(isIntegerOnly(recipe) ? whole : []),
  ];
}
