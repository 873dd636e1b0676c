// Quantising a graph. The result is QDQ: float operators, with conversions to integers and back around them.
import { eraseDeadNodes } from '../../ir/edit.ts';
import type { Model } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { mergeDuplicates } from '../simplify/duplicates.ts';
import { planIntegerOnly } from './integer-only.ts';
import { type Layer, layersIn } from './layers.ts';
import { onTheFly, scaleAfterProduct } from './on-the-fly.ts';
import { type Choice, Plan, type RangeOf } from './plan.ts';
import { hasKernel, planProducts } from './products.ts';
import { isIntegerOnly, isRoundedByRuntime, type Recipe } from './recipe.ts';
import { carryIntegers, convolveLevels, lookUpLevels } from './rules.ts';
import type { Weights } from './weights.ts';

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

function suitsOnTheFly(layer: Layer, how: Quantizing): boolean {
  const { node, weights, channels } = layer;
  const { type, consumer, ignoresLength, isMeasured = false } = how;
  if (!hasKernel(layer, consumer)) return false;
  if (isRoundedByRuntime(how)) return isMeasured;
  if (type !== 'int8' || weights.size / weights.dims[channels] < MIN_DEPTH) return false;
  // A convolution's range is that of all its positions.
  return node.op === ops.MatMul || !ignoresLength;
}

export interface Quantizing extends Recipe {
  readonly rangeOf: RangeOf;
  readonly weights: Weights;
  /** The graph is then to say all the rounding, with that which its runtime would do by itself. */
  readonly isMeasured?: boolean;
  /** With this, each rounding may be switched off, and nothing is moved to suit a kernel. */
  readonly choose?: Choice;
}

/** Quantises some layers of a prepared model, in place. */
export function quantizeLayers(model: Model, layers: readonly Layer[], how: Quantizing, rewriter: Rewriter): void {
  const { consumer, rangeOf, weights, choose } = how;
  const { graph } = model;
  const plan = planActivations(model, layers, how, rangeOf);
  const lacksRange = ({ node }: Layer) => !plan.quantizationAt({ node, position: 0 });
  const ranging = layers.filter((layer) => suitsOnTheFly(layer, how) && lacksRange(layer));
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
