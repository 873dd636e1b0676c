import { isQuantizedOp, qdqForm } from '../../ops/quantized/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';

const toQdq = defineRule('quantized-to-qdq', 'any', (node, b) => qdqForm(b, node));

/** Writes each quantised operator as a float one between DequantizeLinear and QuantizeLinear. */
export const expandQuantized: Pass = (graph, rewriter) => {
  for (const node of graph.allNodes()) if (isQuantizedOp(node.op)) rewriter.apply(toQdq, node);
};
