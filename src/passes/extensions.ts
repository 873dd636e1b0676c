// Operators from other domains, for a target that takes none.
import { failOnObstacles } from '../base/obstacles.ts';
import type { AnyOp } from '../ir/op.ts';
import { Foreign, whyForeign } from '../ops/index.ts';
import { canonicalize } from '../rewrite/canonicalize.ts';
import { decompose } from '../rewrite/legalize.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import { defineRule } from '../rewrite/rule.ts';

/** Legalisation would do this too, but only after the passes that look for standard operators. */
export const decomposeExtensions = (kept: readonly AnyOp[] = []): Pass =>
  canonicalize([
    defineRule('decompose-extension', 'any', (node, b) =>
      node.op.extension && !kept.includes(node.op) ? decompose.apply(node, b) : undefined,
    ),
  ]);

/** Names the unknown operators alone. The types that they leave open would be obstacles too, but no option settles those. */
export const refuseForeign =
  (task: string): Pass =>
  (graph) =>
    failOnObstacles(
      graph
        .allNodes()
        .flatMap((node) =>
          node.is(Foreign) ? [{ code: 'unsupported', reason: whyForeign(node.attrs), node: node.sources[0] }] : [],
        ),
      task,
    );
