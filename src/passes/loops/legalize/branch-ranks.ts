// Compiled code needs every rank, and an If whose branches give different ranks hides them.
import { Builder } from '../../../ir/builder.ts';
import { erase, eraseIfDead, replaceUses } from '../../../ir/edit.ts';
import type { Node } from '../../../ir/graph.ts';
import { lacksRank } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { canonicalize } from '../../../rewrite/canonicalize.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { foldingRules } from '../../simplify/fold.ts';
import { copyOf } from '../loop.ts';
import { rebuildIf, tidyingRules } from '../tidy.ts';

/** Each If that has to keep both branches doubles what follows it. */
const MAX_COPIED_NODES = 50_000;

/** An If with a branch that only traps is a check, and then the other branch. */
export const assertInsteadOfTrap = defineRule('assert-instead-of-trap', ops.If, (node, b) => {
  const trap = node.regions.findIndex((branch) => branch.traps);
  if (trap < 0) return undefined;
  const [condition, ...captured] = node.operands;
  const holds = trap === 0 ? b.op(ops.Not, [condition]) : condition;
  b.node(ops.Assert, [holds], { message: node.regions[trap].first.attrs.message });
  return b.inline(node.regions[1 - trap], captured);
});

/** The nodes that depend on an If, up to the last that reads a value whose rank the If has hidden. */
function blindedBy(node: Node): Node[] {
  const hidden = new Set(
    node.outputs.filter(
      (output, i) =>
        lacksRank(output.type) && node.regions.every(({ traps, results }) => !traps && !lacksRank(results[i].type)),
    ),
  );
  const reached = new Set(node.outputs);
  const following: Node[] = [];
  let count = 0;
  for (let next = node.next; hidden.size > 0 && next?.next; next = next.next) {
    if (!next.operands.some((operand) => reached.has(operand))) continue;
    following.push(next);
    for (const output of next.outputs) reached.add(output);
    if (!next.operands.some((operand) => hidden.has(operand))) continue;
    count = following.length;
    for (const output of next.outputs) if (lacksRank(output.type)) hidden.add(output);
  }
  return following.slice(0, count);
}

/** Moves nodes into both branches of the If that they follow. A branch in which they are ill-typed becomes a trap. */
function sink(node: Node, following: readonly Node[]): void {
  const replaced = new Set([node, ...following]);
  const escaping = [...replaced]
    .flatMap(({ outputs }) => outputs)
    .filter((value) => [...value.users].some((user) => !replaced.has(user)));
  const b = new Builder(following[following.length - 1]);
  b.sources = node.sources;
  const outputs = rebuildIf(b, node, (inner, branch, known) => {
    const results = inner.transplant(branch, known, branch.results, { effects: true });
    const copies = new Map(node.outputs.map((output, i) => [output, results[i]]));
    for (const next of following) {
      const inputs = next.inputs.map((input) => input && (copies.get(input) ?? input));
      for (const [i, output] of inner.copy(next, inputs).entries()) copies.set(next.outputs[i], output);
    }
    return escaping.map((value) => copyOf(copies, value));
  });
  for (const [i, value] of escaping.entries()) replaceUses(value, outputs[i]);
  replaced.forEach(erase);
  for (const { operands } of replaced) for (const { producer } of operands) if (producer) eraseIfDead(producer);
}

const cleanUp = canonicalize([...foldingRules(), assertInsteadOfTrap, ...tidyingRules]);

/** Sinks what follows such an If into its branches, until one of them is ill-typed or their ranks agree. */
export const resolveBranchRanks: Pass = (graph, rewriter) => {
  let budget = MAX_COPIED_NODES;
  const visit = (node: Node): boolean => {
    const following = node.op === ops.If ? blindedBy(node) : [];
    if (following.length === 0 || following.length > budget) return false;
    budget -= following.length;
    sink(node, following);
    return true;
  };
  do cleanUp(graph, rewriter);
  while (rewriter.sweep(graph, visit));
};
