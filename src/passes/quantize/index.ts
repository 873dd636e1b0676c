// Quantising a graph. The result is QDQ: float operators, with conversions to integers and back around them.
import { eraseDeadNodes } from '../../ir/edit.ts';
import type { Node } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Pass, Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import type { AssumingModel } from '../assumptions.ts';
import { perStepRules, recurrentToScans, regionRules } from '../loops/index.ts';
import { composeOperators } from '../patterns/index.ts';
import { mergeDuplicates } from '../simplify/duplicates.ts';
import { foldingRules } from '../simplify/fold.ts';
import { simplifyWith, tidy } from '../simplify/index.ts';
import type { Consumer } from './consumers.ts';
import { planIntegerOnly } from './integer-only.ts';
import { type Layer, layersIn } from './layers.ts';
import { onTheFly, scaleAfterProduct } from './on-the-fly.ts';
import { type Choice, Plan, type RangeOf } from './plan.ts';
import { planProducts } from './products.ts';
import { carryIntegers, convolveLevels, lookUpLevels } from './rules.ts';
import type { Weights, WeightType } from './weights.ts';

/** What is asked for. */
export interface Recipe {
  readonly type: WeightType;
  readonly consumer: Consumer;
  /** Activations get fixed ranges. */
  readonly isCalibrated: boolean;
}

const isIntegerOnly = ({ isCalibrated, consumer }: Recipe): boolean => isCalibrated && Boolean(consumer.isIntegerOnly);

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
    tidy,
    ...(isIntegerOnly(recipe) ? whole : []),
  ];
}

/** Of a model that has been prepared. */
export const layersOf = ({ graph }: Model, recipe: Recipe): Layer[] =>
  layersIn(graph, ({ op }) => isIntegerOnly(recipe) || (recipe.isCalibrated && op === ops.Conv));

/** The roundings of those activations that have a range. */
export function planActivations(model: Model, layers: readonly Layer[], recipe: Recipe, rangeOf: RangeOf): Plan {
  const plan = new Plan({ roundsOutputs: isIntegerOnly(recipe) });
  if (isIntegerOnly(recipe)) planIntegerOnly(plan, model, layers, rangeOf);
  else if (recipe.isCalibrated) planProducts(plan, model, layers, rangeOf, recipe.consumer);
  return plan;
}

/** A convolution with little depth gains less than finding a range costs. */
const MIN_DEPTH = 16;

function suitsOnTheFly({ kind, node, weights, channels }: Layer, { stream }: Model): boolean {
  if (kind !== 'product' || weights.size / weights.dims[channels] < MIN_DEPTH) return false;
  // A convolution's range would depend on how its stream is cut.
  return node.op === ops.MatMul || (node.op === ops.Conv && (!stream || stream.stepsPerCall !== undefined));
}

export interface Quantizing extends Recipe {
  readonly rangeOf: RangeOf;
  readonly weights: Weights;
  /** With this, it is to be measured: each rounding may be switched off, and nothing is moved to suit a kernel. */
  readonly choose?: Choice;
}

/** Quantises some layers of a prepared model, in place. */
export function quantizeLayers(model: Model, layers: readonly Layer[], how: Quantizing, rewriter: Rewriter): void {
  const { type, consumer, rangeOf, weights, choose } = how;
  const { graph } = model;
  const plan = planActivations(model, layers, how, rangeOf);
  const lacksRange = ({ node }: Layer) => !plan.quantizationAt({ node, position: 0 });
  const roundsHere = type === 'int8' && !consumer.roundsOnTheFly;
  const ranging = roundsHere ? layers.filter((layer) => suitsOnTheFly(layer, model) && lacksRange(layer)) : [];
  for (const layer of ranging) plan.roundOperand({ node: layer.node, position: 0 }, onTheFly(layer));
  for (const layer of layers) weights.addTo(plan, layer);
  plan.carryOut(choose);
  eraseDeadNodes(graph);
  if (choose) return;
  for (const { node } of ranging) {
    const [levels] = node.input(0).producer?.operands ?? [];
    rewriter.apply(scaleAfterProduct, node);
    if (node.op === ops.Conv && consumer.roundsConvolutions) rewriter.apply(convolveLevels, [...levels.users][0]);
  }
  if (consumer.dequantizesTables)
    for (const { node, kind } of layers) if (kind === 'table') rewriter.apply(lookUpLevels, node);
  mergeDuplicates(graph, rewriter);
  if (isIntegerOnly(how)) rewriter.run(graph, [canonicalize(carryIntegers)]);
}
