import { fail } from '../../../base/errors.ts';
import { Builder } from '../../../ir/builder.ts';
import * as ops from '../../../ops/index.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';

/** Makes a While fail in place of taking more than `most` steps. A Scan needs no bound: a tensor gives its length. */
export const boundSteps =
  (most: number | undefined): Pass =>
  (graph) => {
    if (most === undefined) return;
    if (!Number.isSafeInteger(most) || most < 1) fail('usage', `the most steps must be 1 or more, and is ${most}`);
    // Compiled code carries this to readers who gave no option.
    const message = `a loop takes more than ${most} steps, which is the bound that was set on it`;
    for (const node of graph.allNodes()) {
      if (node.op !== ops.While) continue;
      const [body] = node.regions;
      const b = new Builder(body.first);
      b.from(node.sources, () => b.ops(ops.Assert, [b.op(ops.Less, [body.params[0], most])], { message }));
    }
  };
