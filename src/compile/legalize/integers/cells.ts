// An integer LSTM's gates take several times as long in fixed point as in float32, which is finer than their 16 bits.
// So only its products take integers, and only what it keeps is rounded.
import { DTYPES } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import * as quantized from '../../../ops/quantized/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';

const isInCell = (node: Node<unknown> | undefined): node is Node<unknown> =>
  node !== undefined && quantized.isQuantizedOp(node.op) && (node.attrs as quantized.QuantizedAttrs).in_cell;

/** Whether a value only passes from one part of a cell to others, and is no byte for a product to take. */
const staysReal = ({ producer, users, dtype }: Value): boolean =>
  isInCell(producer) && DTYPES[dtype].bits > 8 && [...users.keys()].every(isInCell);

function realOf(b: Builder, x: Value, how: quantized.Quantization): Value {
  if (!staysReal(x)) return quantized.dequantize(b, x, how);
  const y = quantized.realForm(b, x.producer as Node, realOf);
  return x.dtype === 'int32' ? y : b.op(ops.Clip, [y, ...quantized.rangeOf(how)]);
}

export const cellsInFloats = defineRule('cells-in-floats', 'any', (node, b) =>
  isInCell(node) && !staysReal(node.output) ? quantized.qdqForm(b, node, realOf) : undefined,
);
