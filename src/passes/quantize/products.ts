// The least rounding that puts products on integer kernels. All else stays in float32.
import { type Node, soleUser, type Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import * as ops from '../../ops/index.ts';
import { pickedFrom } from '../picks.ts';
import type { Consumer } from './consumers.ts';
import { type Layer, resultOf } from './layers.ts';
import { covering, type FixedRounding, fixed, type Plan, type RangeOf } from './plan.ts';
import { cycleOf, statesIn } from './states.ts';

function soleSource({ producer }: Value): Value | undefined {
  const sources = pickedFrom(producer);
  return sources?.length === 1 ? sources[0] : undefined;
}

/** What is picked from integers needs no other scale. */
function inherited(plan: Plan, x: Value | undefined): FixedRounding | undefined {
  return x && (plan.roundingOf(x) ?? inherited(plan, soleSource(x)));
}

/** A convolution's input is large, so it is held only as bytes, from where it is made and for all who read it. */
function holdAsBytes(plan: Plan, x: Value, rounding: FixedRounding): void {
  plan.roundValue(x, rounding);
  const source = soleSource(x);
  if (source?.producer && soleUser(source) && x.producer?.outputs.length === 1) holdAsBytes(plan, source, rounding);
}

/** A state that lasts without passing through a product, as an LSTM's cell state and a GRU's output do. */
function roundCellStates(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf): void {
  const products = new Set<Node>(layers.map(({ node }) => node));
  for (const state of statesIn(model)) {
    const { result } = state;
    const layer = result.region.owner && layers.find(({ node }) => node.parent === result.region);
    const range = layer && cycleOf(state, (node) => !products.has(node)).length > 0 && rangeOf(result);
    if (range) plan.roundValue(result, fixed(layer, covering('int16', range)));
  }
}

export function planProducts(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf, consumer: Consumer) {
  const products = layers.filter(({ kind, node }) => kind === 'product' && node.op !== ops.ConvTranspose);
  for (const layer of products) {
    const { node } = layer;
    const ownRounding = (value: Value) => {
      const range = rangeOf(value);
      return range && fixed(layer, covering(consumer.bytes, range));
    };
    const x = node.input(0);
    const own = ownRounding(x);
    const rounding = own && (inherited(plan, x) ?? own);
    if (!rounding) continue;
    if (node.op === ops.Conv && x.producer) holdAsBytes(plan, x, rounding);
    plan.roundOperand({ node, position: 0 }, { ...rounding, layer });
    const after = node.op === ops.Conv && consumer.roundsConvolutions && ownRounding(resultOf(layer));
    if (after) plan.roundValue(resultOf(layer), after);
  }
  roundCellStates(plan, model, products, rangeOf);
}
