import { getOrInsert } from '../base/arrays.ts';
import type { Region } from '../ir/graph.ts';
import type { Pass } from './rewriter.ts';
import { indexRules, type Rule } from './rule.ts';

const MAX_SWEEPS = 12;
/** Far more than sound rules need. It only ends a pair of rules that undo each other. */
const REWRITES_PER_NODE = 200;

/** Applies rules until none applies. It is bounded, and never needed for a right result. */
export function canonicalize(rules: readonly Rule[]): Pass {
  const rulesFor = indexRules(rules);
  return (graph: Region, rewriter) => {
    const limit = rewriter.count + REWRITES_PER_NODE * (graph.allNodes().length + 100);
    for (let sweeps = 0; sweeps < MAX_SWEEPS; sweeps++) {
      const changed = rewriter.sweep(
        graph,
        (node) => rewriter.count < limit && rulesFor(node.op).some((rule) => rewriter.attempt(rule, node)),
      );
      if (!changed) return;
    }
  };
}

/**
 * One sweep of a rule that remembers what it has seen. Each region gets a rule of its own, so the nodes that it
 * has seen come before the one in hand, unless they have since been erased.
 */
export function inOrder(ruleFor: (region: Region) => Rule): Pass {
  return (graph, rewriter) => {
    const rules = new Map<Region, Rule>();
    rewriter.sweep(graph, (node) => {
      const rule = getOrInsert(rules, node.parent, () => ruleFor(node.parent));
      return (rule.roots?.includes(node.op) ?? true) && rewriter.attempt(rule, node);
    });
  };
}

/** Runs passes in turn, round after round, until each has had a turn at the graph as it stands. */
export function untilStable(passes: readonly Pass[]): Pass {
  return (graph, rewriter) => {
    for (let turn = 0, quiet = 0; quiet < passes.length && turn < MAX_SWEEPS * passes.length; turn++) {
      const before = rewriter.count;
      passes[turn % passes.length](graph, rewriter);
      quiet = rewriter.count === before ? quiet + 1 : 0;
    }
  };
}

/** Runs `main`, and again whenever `late` has changed the graph: for rules that would hide a match from it. */
export function withLate(main: Pass, late: readonly Pass[]): Pass {
  return (graph, rewriter) => {
    for (let rounds = 0; rounds < MAX_SWEEPS; rounds++) {
      main(graph, rewriter);
      const before = rewriter.count;
      rewriter.run(graph, late);
      if (rewriter.count === before) return;
    }
  };
}
