import { assert, type ErrorCode } from '../base/errors.ts';
import { failOnObstacles, type Obstacle } from '../base/obstacles.ts';
import type { Node, Region } from '../ir/graph.ts';
import { expansionOf } from '../ir/op.ts';
import type { Pass, Rewriter } from './rewriter.ts';
import { defineRule, indexRules, type Rule } from './rule.ts';

export interface Objection {
  readonly reason: string;
  /** `unsupported` unless given. */
  readonly code?: ErrorCode;
  readonly hint?: string;
}

/** What a consumer of the graph accepts, and how to get there. */
export interface Target {
  /** Completes "cannot …": "write opset 11", say. */
  readonly task: string;
  /** Why the target cannot take this node as it is. */
  objection(node: Node): Objection | undefined;
  /** Tried on a node that is objected to, before its operator's own decomposition. */
  readonly rules?: readonly Rule[];
  /** Optional rules for the nodes that are accepted: folding what decompositions leave, say. */
  readonly cleanups?: readonly Rule[];
}

export const decompose = defineRule('decompose', 'any', (node, b) =>
  expansionOf(node.op).decompose?.(b, node.inputs, node.attrs, node),
);

const MAX_SWEEPS = 100;

/** Rewrites all that the target objects to, and returns what could not be. */
export function tryToLegalize(graph: Region, rewriter: Rewriter, target: Target): Obstacle[] {
  const rulesFor = indexRules([...new Set([...(target.rules ?? []), decompose])]);
  const cleanupsFor = indexRules(target.cleanups ?? []);
  for (let sweeps = 0; ; sweeps++) {
    assert(sweeps < MAX_SWEEPS, `the rules to ${target.task} do not converge`);
    const obstacles: Obstacle[] = [];
    const changed = rewriter.sweep(graph, (node) => {
      if (cleanupsFor(node.op).some((rule) => rewriter.attempt(rule, node))) return true;
      const objection = target.objection(node);
      if (!objection) return false;
      let { reason } = objection;
      for (const rule of rulesFor(node.op)) {
        const outcome = rewriter.apply(rule, node);
        if (outcome === true) return true;
        if (outcome) reason += `; ${outcome.reason}`;
      }
      obstacles.push({
        code: 'unsupported',
        ...objection,
        reason,
        node: node.sources[0] ?? { name: '', op: node.op.name },
      });
      return false;
    });
    if (!changed) return obstacles;
  }
}

/** Mandatory: fails with every obstacle at once where the graph cannot be made to fit. */
export const legalize =
  (target: Target): Pass =>
  (graph, rewriter) =>
    failOnObstacles(tryToLegalize(graph, rewriter, target), target.task);
