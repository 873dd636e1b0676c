import type { Node } from '../ir/graph.ts';
import { isQuantizedOp, qdqForm } from '../ops/quantized/index.ts';
import type { Pass, Rewriter } from '../rewrite/rewriter.ts';
import { defineRule } from '../rewrite/rule.ts';

const toQdq = defineRule('quantized-to-qdq', 'any', (node, b) => qdqForm(b, node));

/** Writes the quantised operators among some nodes as float ones between DequantizeLinear and QuantizeLinear. */
export function expandQuantized(nodes: readonly Node[], rewriter: Rewriter): void {
  for (const node of nodes) if (isQuantizedOp(node.op)) rewriter.apply(toQdq, node);
}

export const expandAllQuantized: Pass = (graph, rewriter) => expandQuantized(graph.allNodes(), rewriter);
