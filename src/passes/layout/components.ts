// Chooses layouts. Of the nodes that can work in any order of axes, each connected component takes the order
// that leaves the fewest Transposes around it, which cancels them across branches and residual connections too.
import { invertPermutation, permute, repeat, sameItems, sum } from '../../base/arrays.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import type { Shape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { inOrder } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { ownConstant } from '../match.ts';
import { type Movable, movable } from './movable.ts';
import { isIdentity, isLayer, keepsOrder, type Permutation, permOf, transposed, transposeOf } from './permutations.ts';
import { absorbsTranspose } from './transposes.ts';

type Component = ReadonlyMap<Node, Movable>;

/** In Transposes. One that moves no element becomes a Reshape. */
const RESHAPE_PRICE = 1 / 4;
/** Breaks ties, so that pads, scales and biases come to stand beside the layer that can take them in. */
const SEPARATION_PRICE = 1 / 16;
/** How many orders are tried on one component, which keeps the pass linear. */
const MAX_ORDERS = 4;

function price(shape: Shape, perm: Permutation, besideLayer = false): number {
  if (isIdentity(perm)) return 0;
  return (keepsOrder(shape, perm) ? RESHAPE_PRICE : 1) + (besideLayer ? SEPARATION_PRICE : 0);
}

const isIn = (component: Component, node: Node | undefined): boolean => node !== undefined && component.has(node);
const readsAsData = (component: Component, user: Node, value: Value): boolean =>
  component.get(user)?.data.has(value) ?? false;

/** What it adds to bring a value from outside into the new order. */
function entryCost(value: Value, component: Component, perm: Permutation): number {
  if (value.constant) return ownConstant(value) || value.constant.rank < 2 ? 0 : Infinity;
  const missing = perm.length - value.rank;
  if (missing > 0) return RESHAPE_PRICE + price([...repeat(1, missing), ...value.shape], perm);
  const users = [...value.users];
  const source = transposeOf(value);
  if (!source) {
    const staysAnyway = ({ output }: Node) =>
      [...output.users].some((user) => !component.has(user) && user.op !== ops.Shape);
    const isAtHand = users.some((user) => sameItems(permOf(user) ?? [], perm) && staysAnyway(user));
    return isAtHand ? 0 : price(value.shape, perm, isLayer(value.producer));
  }
  const { shape, producer } = source.x;
  if (isIn(component, producer)) return price(value.shape, perm);
  const isFreed = users.every((user) => component.has(user) || user.op === ops.Shape);
  const saved = isFreed ? price(shape, source.perm, isLayer(producer)) : 0;
  return price(shape, permute(source.perm, perm), isLayer(producer)) - saved;
}

/** What it adds to give a result to its users outside in the orders that they read it in. */
function exitCost(value: Value, component: Component, perm: Permutation): number {
  const shape = permute(value.shape, perm);
  const back = invertPermutation(perm);
  const readers: Node[] = [];
  let cost = 0;
  for (const user of value.users) {
    if (readsAsData(component, user, value)) continue;
    const next = permOf(user);
    if (!next) {
      if (!absorbsTranspose(user, value, back)) readers.push(user);
      continue;
    }
    const further = [...user.output.users];
    if (further.some((node) => component.has(node))) cost += 1;
    else {
      const besideLayer = further.some(isLayer);
      cost += price(shape, permute(back, next), besideLayer) - price(value.shape, next, besideLayer);
    }
  }
  return cost + (readers.length > 0 ? price(shape, back, readers.some(isLayer)) : 0);
}

function costOf(component: Component, perm: Permutation): number {
  const entries = [...new Set([...component.values()].flatMap(({ data }) => [...data]))].filter(
    (value) => !isIn(component, value.producer),
  );
  const results = [...component.keys()].flatMap((node) => node.outputs);
  return sum(entries.map((x) => entryCost(x, component, perm))) + sum(results.map((y) => exitCost(y, component, perm)));
}

/** A Transpose beside a member of a component, and the order of that member which would cancel it. */
interface Border {
  readonly member: Node;
  readonly transpose: Node;
  readonly perm: Permutation;
  readonly isEntry: boolean;
}

function bordersOf(component: Component): Border[] {
  const borders: Border[] = [];
  for (const [member, { data }] of component) {
    for (const { producer: transpose } of data) {
      const perm = transpose && permOf(transpose);
      if (perm?.length === member.output.rank && transpose)
        borders.push({ member, transpose, perm: invertPermutation(perm), isEntry: true });
    }
    for (const transpose of member.outputs.flatMap((output) => [...output.users])) {
      const perm = permOf(transpose);
      if (perm) borders.push({ member, transpose, perm, isEntry: false });
    }
  }
  return borders;
}

/** The part of a component that `seeds` lead to. */
function reach(component: Component, seeds: readonly Node[], direction: 'up' | 'down' | 'both'): Component {
  const reached = new Map<Node, Movable>();
  const followed = new Set<Value>();
  const add = (node: Node | undefined) => {
    const how = node && component.get(node);
    if (node && how) reached.set(node, how);
  };
  seeds.forEach(add);
  for (const [node, { data }] of reached) {
    for (const value of [...(direction === 'down' ? [] : data), ...(direction === 'up' ? [] : node.outputs)]) {
      if (followed.has(value) || value.constant || value.rank !== node.output.rank) continue;
      followed.add(value);
      add(value.producer);
      if (direction === 'up') continue;
      for (const user of value.users)
        if (readsAsData(component, user, value) && user.output.rank === value.rank) add(user);
    }
  }
  return reached;
}

/** Where a component fans out towards its edge, it is cheaper to move only what lies between the Transposes. */
function partsToTry(whole: Component, borders: readonly Border[], perm: Permutation): Component[] {
  const component = new Map([...whole].filter(([, how]) => how.allows?.(perm) ?? true));
  const members = (isEntry: boolean) =>
    borders.filter((each) => each.isEntry === isEntry && sameItems(each.perm, perm)).map(({ member }) => member);
  const after = reach(component, members(true), 'down');
  const before = reach(component, members(false), 'up');
  return [new Map([...after].filter(([node]) => before.has(node))), after, before, component];
}

function bestMove(
  component: Component,
  borders: readonly Border[],
): { part: Component; perm: Permutation } | undefined {
  const orders = new Map(borders.map(({ perm }) => [perm.join(), perm]));
  let best: ReturnType<typeof bestMove>;
  let least = 0;
  for (const perm of [...orders.values()].slice(0, MAX_ORDERS)) {
    for (const part of partsToTry(component, borders, perm)) {
      const cost = costOf(part, perm);
      if (cost < least) [best, least] = [{ part, perm }, cost];
    }
  }
  return best;
}

/** The new order of each node that is to move. */
function plan(region: Region): Map<Node, Permutation> {
  const moves = new Map<Node, Permutation>();
  const nodes = region.nodes();
  if (!nodes.some(permOf)) return moves;
  const unplanned = new Map<Node, Movable>();
  for (const node of nodes) {
    const how = movable(node);
    if (how) unplanned.set(node, how);
  }
  // A Transpose between two components can be cancelled by only one of them. The other waits for the next round.
  const claimed = new Set<Node>();
  for (const seed of unplanned.keys()) {
    const component = reach(unplanned, [seed], 'both');
    for (const node of component.keys()) unplanned.delete(node);
    const borders = bordersOf(component);
    const move = borders.some(({ transpose }) => claimed.has(transpose)) ? undefined : bestMove(component, borders);
    if (!move) continue;
    for (const { transpose } of borders) claimed.add(transpose);
    for (const node of move.part.keys()) moves.set(node, move.perm);
  }
  return moves;
}

/** Each node that moves is wrapped in Transposes, which cancel against those of the one before. */
export const chooseLayouts: Pass = inOrder((region) => {
  const moves = plan(region);
  return defineRule('choose-layout', 'any', (node, b) => {
    const perm = moves.get(node);
    const results = perm && movable(node)?.rebuild(b, perm);
    return perm && results?.map((result) => transposed(b, result, invertPermutation(perm)));
  });
});
