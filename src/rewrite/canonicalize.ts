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
