// An operator that only picks among its operands' elements gives the same whether they are quantised before or after.
// So between DequantizeLinear and QuantizeLinear, it can work on the integers.
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import { type AnyOp, operandSpec } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { type Quantization, quantizationIn, quantize, sameQuantization } from '../../../ops/quantized/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';

const BY_ORDER: readonly AnyOp[] = [ops.MaxPool, ops.GlobalMaxPool, ops.ReduceMax, ops.ReduceMin, ops.Max, ops.Min];
const BY_PLACE: readonly AnyOp[] = [ops.DepthToSpace, ops.SpaceToDepth];

const isNearest = (node: Node<unknown>): boolean =>
  node.is(ops.Resize) &&
  node.attrs.mode === 'nearest' &&
  node.attrs.coordinate_transformation_mode !== 'tf_crop_and_resize';

/** The operands that a node picks from, if that is all that it does. */
export function pickedFrom(node: Node<unknown> | undefined): Value[] | undefined {
  if (!node || !(node.op.moves || BY_ORDER.includes(node.op) || BY_PLACE.includes(node.op) || isNearest(node)))
    return undefined;
  if (node.outputs.slice(1).some(({ users }) => users.size > 0) && node.op !== ops.Split) return undefined;
  return node.inputs.flatMap((input, i) => (input && operandSpec(node.op, i)?.kind === 'same' ? input : []));
}

/** A copy of such a node, on each of those operands after `convert`. A Pad's zero is converted too. */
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
  const quantized = (source: Value) => {
    const stored = quantize(b, source, how);
    const known = source.constant && evaluateConstant(stored);
    return known ? b.constant(known) : stored;
  };
  return pickAfter(b, producer, quantized)[producer.outputs.indexOf(x)];
});
