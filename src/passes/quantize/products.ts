// The least rounding that puts products on integer kernels. All else stays in float32.
import { reachable } from '../../base/traversal.ts';
import { soleUser, type Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { pickedFrom } from '../picks.ts';
import type { Consumer } from './consumers.ts';
import { isProduct, type Layer, resultOf } from './layers.ts';
import { covering, type FixedRounding, fixed, type Plan, type RangeOf } from './plan.ts';
import { cycleOf, isCell, statesIn } from './states.ts';

/** Whether a layer would multiply integers if its input were rounded. */
export const hasKernel = ({ kind, node }: Layer, { hasTransposedConvolutions = false }: Consumer): boolean =>
  kind === 'product' && (node.op !== ops.ConvTranspose || hasTransposedConvolutions);

function soleSource({ producer }: Value): Value | undefined {
  const sources = pickedFrom(producer);
  return sources?.length === 1 ? sources[0] : undefined;
}

/** What is picked from integers needs no other scale. */
function inherited(plan: Plan, x: Value | undefined): FixedRounding | undefined {
  return x && (plan.roundingOf(x) ?? inherited(plan, soleSource(x)));
}

/**
 * What reaches a layer that stays in floats. That is to see no rounding, and besides, onnxruntime would quantise its
 * weights if it lay between two conversions.
 */
function exactInputs({ graph }: Model, layers: readonly Layer[]): Set<Value> {
  const rounded = new Set(layers.map(({ node }) => node));
  const others = graph.allNodes().filter((node) => isProduct(node) && node.input(1).constant && !rounded.has(node));
  return reachable(
    others.map((node) => node.input(0)),
    ({ producer }) => pickedFrom(producer) ?? [],
  );
}

/** The value, and those that are made only for it to be picked from. */
function withSources(x: Value): Value[] {
  const source = soleSource(x);
  return source?.producer && soleUser(source) && x.producer?.outputs.length === 1 ? [x, ...withSources(source)] : [x];
}

/** A state that lasts without passing through a product, as an LSTM's cell state and a GRU's output do. */
function roundCellStates(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf): void {
  for (const state of statesIn(model)) {
    const { result } = state;
    const layer = result.region.owner && layers.find(({ node }) => node.parent === result.region);
    const range = layer && isCell(cycleOf(state, (node) => !isProduct(node))) && rangeOf(result, 'int16');
    if (range) plan.roundValue(result, fixed(layer, covering('int16', range)));
  }
}

export function planProducts(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf, consumer: Consumer) {
  const products = layers.filter((layer) => hasKernel(layer, consumer));
  const exact = exactInputs(model, layers);
  const inBytes = (layer: Layer, value: Value) => {
    const range = rangeOf(value, consumer.bytes);
    return range && fixed(layer, covering(consumer.bytes, range));
  };
  for (const layer of products) {
    const { node } = layer;
    const x = node.input(0);
    const own = inBytes(layer, x);
    const rounding = own && (inherited(plan, x) ?? own);
    if (!rounding) continue;
    plan.roundOperand({ node, position: 0 }, { ...rounding, layer });
    // A convolution's input is large, so it is held only as bytes, from where it is made and for all who read it.
    const held = node.op !== ops.MatMul && x.producer ? withSources(x) : [];
    for (const value of held) if (!exact.has(value)) plan.roundValue(value, rounding);
  }
  for (const layer of consumer.roundsConvolutions ? products : []) {
    const result = resultOf(layer);
    const rounding = layer.node.op === ops.Conv && !exact.has(result) && inBytes(layer, result);
    if (rounding) plan.roundValue(result, rounding);
  }
  roundCellStates(plan, model, products, rangeOf);
}
