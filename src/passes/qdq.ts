import { DTYPES } from '../base/dtype.ts';
import type { Builder } from '../ir/builder.ts';
import type { Node, Value } from '../ir/graph.ts';
import { Clip } from '../ops/index.ts';
import {
  dequantize,
  isQuantizedOp,
  type Quantization,
  type QuantizedAttrs,
  QuantizedGateSigmoid,
  QuantizedGateTanh,
  qdqForm,
  rangeOf,
  realForm,
} from '../ops/quantized/index.ts';
import type { Pass, Rewriter } from '../rewrite/rewriter.ts';
import { defineRule } from '../rewrite/rule.ts';

const isInCell = (node: Node<unknown> | undefined): boolean =>
  node !== undefined && isQuantizedOp(node.op) && (node.attrs as QuantizedAttrs).in_cell;

/** What only passes between the parts of an LSTM's cell is not rounded. That would take most of the cell's nodes. */
const staysReal = ({ producer, users, dtype }: Value): boolean =>
  isInCell(producer) && DTYPES[dtype].bits > 8 && [...users].every(isInCell);

const isGateFunction = (node: Node | undefined): boolean =>
  node?.op === QuantizedGateSigmoid || node?.op === QuantizedGateTanh;

/** Sixteen bits saturate, which shows unless a gate's function levels off there anyway. */
const mayBeSeenToSaturate = ({ producer, users, dtype }: Value): boolean =>
  dtype === 'int16' && !isGateFunction(producer) && ![...users].every(isGateFunction);

function realOf(b: Builder, x: Value, how: Quantization): Value {
  if (!staysReal(x)) return dequantize(b, x, how);
  const y = realForm(b, x.producer as Node, realOf);
  return mayBeSeenToSaturate(x) ? b.op(Clip, [y, ...rangeOf(how)]) : y;
}

const toQdq = defineRule('quantized-to-qdq', 'any', (node, b) =>
  staysReal(node.output) ? undefined : qdqForm(b, node, realOf),
);

/** Writes the quantised operators among some nodes as float ones between DequantizeLinear and QuantizeLinear. */
export function expandQuantized(nodes: readonly Node[], rewriter: Rewriter): void {
  for (const node of nodes) if (isQuantizedOp(node.op)) rewriter.apply(toQdq, node);
}

const toPlainQdq = defineRule('quantized-to-plain-qdq', 'any', (node, b) => qdqForm(b, node, dequantize, false));

/** The same for a target that will run TFLite's own kernels again, so that nothing need make up for how they round. */
export const expandForKernels: Pass = (graph, rewriter) => {
  for (const node of graph.allNodes()) if (isQuantizedOp(node.op)) rewriter.apply(toPlainQdq, node);
};

export const expandAllQuantized: Pass = (graph, rewriter) => expandQuantized(graph.allNodes(), rewriter);
