// Finds where straight-line code may repeat a step. It only proposes one: step-matching.ts proves the repeats.
import { getOrInsert, groupBy } from '../../../base/arrays.ts';
import { sameAttrs } from '../../../ir/attrs.ts';
import { isPure, type Node, type Region, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { dependents, sameShape } from '../../match.ts';

export const MIN_STEPS = 3;
/** Matching recurses over a step, so its size is bounded. No cell comes near. */
export const MAX_STEP_NODES = 500;

const PRODUCTS: ReadonlySet<AnyOp> = new Set<AnyOp>([ops.MatMul, ops.Gemm, ops.Conv, ops.ConvTranspose, ops.Einsum]);

/** The last step of a chain, which serves as the pattern for all. */
export interface Pattern {
  /** In order. */
  readonly nodes: readonly Node[];
  readonly state: readonly { readonly before: Value; readonly after: Value }[];
  /** The other values that the nodes read: weights, and the inputs of the step. */
  readonly leaves: readonly Value[];
  /** What each step gives besides its state, where the nodes make that too. The last is the pattern's own. */
  readonly readouts?: readonly Value[];
}

const isRanked = ({ type }: Value): boolean => type.kind === 'tensor' && type.shape !== undefined;

/** Whether two nodes would give the same results for the same operands. */
export const alike = (a: Node, b: Node): boolean =>
  a.op === b.op &&
  a.regions.length === 0 &&
  isPure(a) &&
  a.outputs.length === b.outputs.length &&
  a.inputs.length === b.inputs.length &&
  a.inputs.every((input, i) => !input === !b.inputs[i]) &&
  sameAttrs(a.attrs, b.attrs) &&
  [a, b].every(({ operands, outputs }) => operands.every(isRanked) && outputs.every(isRanked));

/** The groups of products that share an operand, each in order. */
export function sharedProducts(region: Region): Node[][] {
  const products = region.nodes().filter(({ op }) => PRODUCTS.has(op));
  const groups = [0, 1].flatMap((i) => [...groupBy(products, ({ inputs }) => inputs[i]).values()]);
  const order = new Map(products.map((node, i) => [node, i]));
  return groups
    .filter((group) => group.length >= MIN_STEPS)
    .sort((a, b) => Number(order.get(a[0])) - Number(order.get(b[0])));
}

/** Splits a group into runs in which each product depends on the one before. */
export function chainsOf(group: readonly Node[]): Node[][] {
  const positions = new Map(group.map((node, i) => [node, i]));
  const latest = new Map<Node | undefined, number>();
  const byEnd = new Map<number, Node[]>();
  let left = group.length;
  const [first] = group[0].parent.nodes().filter((node) => positions.has(node));
  for (let node: Node | undefined = first; node && left > 0; node = node.next) {
    const parent = node.operands.reduce((most, { producer }) => Math.max(most, latest.get(producer) ?? -1), -1);
    const own = positions.get(node);
    latest.set(node, own ?? parent);
    if (own === undefined) continue;
    const chain = getOrInsert(byEnd, parent, () => []);
    byEnd.delete(parent);
    chain.push(node);
    byEnd.set(own, chain);
    left--;
  }
  return [...byEnd.values()].filter((chain) => chain.length >= MIN_STEPS);
}

/** Pairs each value of a chain with the one that plays its part a step earlier. */
class Shift {
  readonly earlier = new Map<Value, Value>();
  readonly twins = new Map<Node, Node>();
  /** The nodes that have a twin and are nobody's. */
  readonly last = new Set<Node>();
  readonly #stateful: ReadonlySet<Value>;

  constructor(chain: readonly Node[]) {
    const [before, after] = chain.slice(-2);
    this.#stateful = dependents(after.parent, chain[0].outputs, { byChance: false });
    this.#pairAncestors(after, before);
    const taken = new Set(this.twins.values());
    for (const node of this.twins.keys()) if (!taken.has(node)) this.last.add(node);
    for (const node of after.parent.nodes()) if (!this.twins.has(node) && !taken.has(node)) this.#pairDescendant(node);
  }

  varies = (value: Value): boolean => this.#stateful.has(value) && this.earlier.get(value) !== value;

  #pair(node: Node, twin: Node): void {
    this.twins.set(node, twin);
    for (const [i, output] of node.outputs.entries()) this.earlier.set(output, twin.outputs[i]);
  }

  #pairAncestors(root: Node, rootTwin: Node): void {
    const pending = [[root, rootTwin]];
    for (const [node, twin] of pending) {
      if (this.twins.has(node) || !alike(node, twin)) continue;
      this.#pair(node, twin);
      for (const [i, operand] of node.operands.entries()) {
        if (!this.#stateful.has(operand) || this.earlier.has(operand)) continue;
        const other = twin.operands[i];
        this.earlier.set(operand, other);
        if (operand.producer && other.producer && operand !== other) pending.push([operand.producer, other.producer]);
      }
    }
  }

  /** The end of the last step leads to no further product, so it is found from what it reads. */
  #pairDescendant(node: Node): void {
    const start = node.operands.find(this.varies);
    const fits = (twin: Node) =>
      node.operands.every((operand, i) => {
        const other = twin.operands[i];
        if (this.varies(operand)) return this.earlier.get(operand) === other;
        return this.twins.get(twin)?.operands[i] === other ? operand === other : sameShape(operand, other);
      });
    const candidates = (start && this.earlier.get(start)?.users) ?? [];
    const twin = [...candidates].find((other) => this.last.has(other) && alike(node, other) && fits(other));
    // A join of the state with an input begins a step, so one that nothing follows belongs to another cell.
    if (!twin || (node.op === ops.Concat && !node.operands.every(this.varies) && !this.#goesOn(node, twin))) return;
    this.#pair(node, twin);
    this.last.delete(twin);
    this.last.add(node);
  }

  #goesOn(node: Node, twin: Node): boolean {
    const sharesWeights = (a: Node, b: Node) => alike(a, b) && a.inputs[1] === b.inputs[1];
    return [...node.output.users].some((a) => [...twin.output.users].some((b) => sharesWeights(a, b)));
  }
}

export function lastStepOf(chain: readonly Node[]): Pattern | undefined {
  const shift = new Shift(chain);
  const later = new Map([...shift.last].flatMap(({ outputs }) => outputs.map((v) => [shift.earlier.get(v), v])));
  const state = new Map<Value, Value>();
  const leaves = new Set<Value>();
  const members = new Set([chain[chain.length - 1]]);
  for (const node of members) {
    if (!shift.last.has(node) || members.size > MAX_STEP_NODES) return undefined;
    for (const operand of node.operands) {
      const after = later.get(operand);
      if (after) state.set(operand, after);
      const { producer } = after ?? operand;
      if (producer && (after || shift.varies(operand))) members.add(producer);
      else leaves.add(operand);
    }
  }
  return {
    nodes: chain[0].parent.nodes().filter((node) => members.has(node)),
    state: [...state].map(([before, after]) => ({ before, after })),
    leaves: [...leaves],
  };
}
