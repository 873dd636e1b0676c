// An operator that only picks among its operands' elements gives the same whether they are quantised before or after.
// So between DequantizeLinear and QuantizeLinear, it can work on the integers.
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import { operandSpec } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { type Quantization, quantizationIn, sameQuantization } from '../../../ops/quantized/index.ts';
import { pickedFrom, storedAs } from '../../../passes/picks.ts';
import { defineRule } from '../../../rewrite/rule.ts';

/** A copy of a node that only picks, on each operand that it picks from after `convert`. A Pad's zero is converted too. */
export function pickAfter(b: Builder, node: Node, convert: (x: Value) => Value): readonly Value[] {
  const isZeroPadded = node.op === ops.Pad && !node.inputs[2];
  const inputs = isZeroPadded ? node.inputs.with(2, b.scalar(node.output.dtype, 0)) : node.inputs;
  return b.copy(
    node,
    inputs.map((input, i) => (input && operandSpec(node.op, i)?.kind === 'same' ? convert(input) : input)),
  );
}

/** How far back to look for DequantizeLinear. */
const MAX_STEPS = 6;

function isDequantized(x: Value, steps = MAX_STEPS): boolean {
  if (quantizationIn(producerOf(x, ops.DequantizeLinear))?.scales.length === 1) return true;
  const sources = steps > 0 ? pickedFrom(x.producer)?.filter(({ constant }) => !constant) : undefined;
  return sources !== undefined && sources.length > 0 && sources.every((source) => isDequantized(source, steps - 1));
}

/** Of 8 or 16 bits, with one scale. */
export const isNarrow = ({ dtype, scales }: Quantization): boolean =>
  /int(8|16)$/.test(dtype) && scales.length === 1 && scales[0] > 0;

export const pickIntegers = defineRule('pick-integers', ops.QuantizeLinear, (node, b) => {
  const x = node.input(0);
  const how = quantizationIn(node);
  const { producer } = x;
  if (!how || !isNarrow(how) || !producer || !isDequantized(x)) return undefined;
  const given = quantizationIn(producer);
  if (given) return sameQuantization(given, how) ? producer.input(0) : undefined;
  return pickAfter(b, producer, (source) => storedAs(b, source, how))[producer.outputs.indexOf(x)];
});
