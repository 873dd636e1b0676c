// A Scan keeps its state in the order that the layers in its body read, so no step has to transpose it.
import { invertPermutation, sameItems } from '../../base/arrays.ts';
import { soleUser, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { isLayer, type Permutation, permOf, transposed } from './permutations.ts';

/** The order in which layers, and nothing else, read a parameter. */
function orderForLayers(param: Value): Permutation | undefined {
  const user = soleUser(param);
  const perm = user && permOf(user);
  return perm && [...user.output.users].every((next) => isLayer(next) && next.inputs[0] === user.output)
    ? perm
    : undefined;
}

/** The same order, for a stack of steps. */
const stacked = (perm: Permutation): Permutation => [0, ...perm.map((axis) => axis + 1)];

export const chooseStateLayout = defineRule('choose-state-layout', ops.Scan, (node, b) => {
  const { body, state, sliced, invariants, collected } = ops.scanParts(node);
  const lead = state.map(({ param }) => param).find(orderForLayers);
  const order = lead && orderForLayers(lead);
  // The other states and results of its shape are most likely combined with it, element by element.
  const orderOf = (value: Value) =>
    lead && value.type.kind === 'tensor' && sameItems(value.shape, lead.shape) ? order : undefined;
  const stateOrders = state.map(({ param }) => orderOf(param));
  const sliceOrders = sliced.map(({ param }) => orderForLayers(param));
  const stepOrders = collected.map(({ result }) => orderOf(result));
  if (!order && !sliceOrders.some(Boolean)) return undefined;

  const reorder = (at: typeof b, values: readonly Value[], orders: readonly (Permutation | undefined)[]) =>
    values.map((value, i) => (orders[i] ? transposed(at, value, orders[i]) : value));
  const undone = (orders: typeof stateOrders) => orders.map((perm) => perm && invertPermutation(perm));
  const ofStacks = (orders: typeof stateOrders) => orders.map((perm) => perm && stacked(perm));
  const operands = (passed: readonly ops.Passed[]) => passed.map(({ operand }) => operand);

  const loop = {
    ...node.attrs,
    state: reorder(b, operands(state), stateOrders),
    sliced: reorder(b, operands(sliced), ofStacks(sliceOrders)),
  };
  const results = ops.buildScan(b, loop, (inner, current, slices) => {
    const args = reorder(inner, [...current, ...slices], undone([...stateOrders, ...sliceOrders]));
    const next = reorder(inner, inner.inline(body, [...args, ...operands(invariants)]), [
      ...stateOrders,
      ...stepOrders,
    ]);
    return { state: next.slice(0, state.length), collected: next.slice(state.length) };
  });
  return reorder(b, [...results.state, ...results.collected], undone([...stateOrders, ...ofStacks(stepOrders)]));
});
