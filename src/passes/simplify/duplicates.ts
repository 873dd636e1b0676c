// Common subexpressions and duplicate weights.
import { getOrInsert } from '../../base/arrays.ts';
import { fingerprintOf } from '../../base/tensor-pool.ts';
import { sameAttrs } from '../../ir/attrs.ts';
import { isPure, type Node, type Region, type Value } from '../../ir/graph.ts';
import { Constant } from '../../ops/index.ts';
import { inOrder } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** How many look-alikes a node is compared with, which keeps the pass linear. */
const MAX_CANDIDATES = 16;

const sameOperation = (a: Node, b: Node): boolean =>
  a.op === b.op &&
  a.outputs.length === b.outputs.length &&
  sameAttrs(a.attrs, b.attrs) &&
  a.regions.every((region, i) => sameRegion(region, b.regions[i]));

function sameRegion(a: Region, b: Region): boolean {
  const [ours, theirs] = [a, b].map((region) => [...region.nodes(), region.end]);
  if (a.params.length !== b.params.length || ours.length !== theirs.length) return false;
  const twins = new Map<Value | undefined, Value>(a.params.map((param, i) => [param, b.params[i]]));
  return ours.every((node, position) => {
    const twin = theirs[position];
    for (const [i, output] of node.outputs.entries()) twins.set(output, twin.outputs[i]);
    const sameInputs =
      node.inputs.length === twin.inputs.length && node.inputs.every((input, i) => twins.get(input) === twin.inputs[i]);
    return sameInputs && sameOperation(node, twin);
  });
}

export const mergeDuplicates: Pass = inOrder(() => {
  const serials = new Map<Value, number>();
  const seen = new Map<string, Node[]>();

  function keyOf(node: Node): string {
    if (node.is(Constant)) return fingerprintOf(node.attrs.value);
    const operands = node.inputs.map((input) => (input ? getOrInsert(serials, input, () => serials.size) : -1));
    if (node.op.commutative) operands.sort((a, b) => a - b);
    return `${node.op.name}(${operands})`;
  }

  return defineRule('merge-duplicates', 'any', (node) => {
    if (!isPure(node)) return undefined;
    const candidates = getOrInsert(seen, keyOf(node), () => []);
    const twin = candidates.find((other) => !other.erased && sameOperation(other, node));
    if (!twin && candidates.push(node) > MAX_CANDIDATES) candidates.shift();
    return twin?.outputs;
  });
});
