import * as ops from '../../../src/ops/index.ts';
import { listRecurrences } from '../../../src/passes/recurrent/index.ts';
import { simplifyWith } from '../../../src/passes/simplify.ts';
import { canonicalize } from '../../../src/rewrite/canonicalize.ts';
import { defineRule } from '../../../src/rewrite/rule.ts';
import { opsOf, rewritten } from '../../support/graphs.ts';

export const lower = canonicalize([
  defineRule('lower', ops.RECURRENT_OPS, (node, b) => node.op.decompose(b, node.inputs, node.attrs, node)),
]);

export const simplifyAll = (options = {}) => simplifyWith(options);

/** The graph after the passes, which must give what it gave before, with what became of its recurrences. */
export function after(text, passes = simplifyAll(), options = {}) {
  const graph = rewritten(text, passes, { sizes: [{ T: 3, B: 2 }], ...options });
  return {
    graph,
    ops: opsOf(graph),
    recurrences: listRecurrences(graph),
    operators: graph.allNodes().filter(ops.isRecurrent),
  };
}
