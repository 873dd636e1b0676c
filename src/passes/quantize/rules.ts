// Moves conversions to where a runtime wants them. No result changes.
import { repeat } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import { type Node, producerOf, soleUser, type Value } from '../../ir/graph.ts';
import { withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { dequantize, type Quantization, quantizationIn, sameQuantization } from '../../ops/quantized/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { copyOf, loopRule, rebuild } from '../loops/loop.ts';
import { storedAs } from '../picks.ts';

/** Dequantises only the rows that are looked up. The table is symmetric, with a scale for each row. */
export const lookUpLevels = defineRule('look-up-levels', ops.Gather, (node, b) => {
  const [levels, scales] = producerOf(node.input(0), ops.DequantizeLinear)?.operands ?? [];
  if (!scales?.constant || scales.rank === 0) return undefined;
  const byRow = scales.constant.reshape([scales.constant.size, ...repeat(1, levels.rank - 1)]);
  const halves = ops.castTensor(byRow, 'float16');
  const tables = [levels, ops.castTensor(halves, 'float32').equals(byRow) ? halves : byRow];
  return b.op(
    ops.Mul,
    tables.map((table) => ops.castTo(b, b.op(ops.Gather, [table, node.input(1)]), 'float32')),
  );
});

/** For a Conv of two dequantised operands and no bias. Every onnxruntime has this kernel for unsigned weights. */
export const convolveLevels = defineRule('convolve-levels', ops.Conv, (node, b) => {
  const [input, weights] = node.operands.map((operand) => producerOf(operand, ops.DequantizeLinear));
  const levels = weights?.input(0).constant;
  if (!input || !weights || !levels) return undefined;
  const signed = levels.numbers();
  const unsigned = Tensor.generate('uint8', levels.dims, (i) => signed[i] + 128);
  const sums = b.op(ops.ConvInteger, [input.input(0), unsigned, input.input(2), b.scalar('uint8', 128)], node.attrs);
  const scales = b.op(ops.Mul, [input.input(1), weights.input(1)]);
  return b.op(ops.Mul, [ops.castTo(b, sums, 'float32'), withTrailingAxes(b, scales, levels.rank - 2)]);
});

const dropRoundTrip = defineRule('drop-round-trip', ops.QuantizeLinear, (node) => {
  const source = producerOf(node.input(0), ops.DequantizeLinear);
  const [given, wanted] = [source, node].map(quantizationIn);
  return given && wanted && sameQuantization(given, wanted) ? source?.input(0) : undefined;
});

const readAs = (param: Value): Quantization | undefined => {
  const user = soleUser(param);
  return user?.op === ops.QuantizeLinear ? quantizationIn(user) : undefined;
};

const madeAs = (result: Value) => quantizationIn(producerOf(result, ops.DequantizeLinear));

/** What a loop's body quantises first or dequantises last, it takes or gives as integers. */
const carryThroughLoop = loopRule('carry-integers', (loop, b) => {
  const leaving = new Map<Value, Quantization>();
  const enter = <Slot extends ops.Passed>(slot: Slot, how: Quantization | undefined): Slot =>
    how ? { ...slot, param: (soleUser(slot.param) as Node).output, operand: storedAs(b, slot.operand, how) } : slot;
  const leave = <Slot extends ops.Returned>(slot: Slot, how: Quantization | undefined): Slot => {
    if (!how) return slot;
    leaving.set(slot.output, how);
    return { ...slot, result: (slot.result.producer as Node).input(0) };
  };
  const state = loop.state.map((slot) => {
    const [before, after] = [readAs(slot.param), madeAs(slot.result)];
    return before && after && sameQuantization(before, after) ? leave(enter(slot, before), after) : slot;
  });
  const sliced = loop.sliced.map((slot) => enter(slot, readAs(slot.param)));
  const collected = loop.collected.map((slot) => leave(slot, madeAs(slot.result)));
  if (leaving.size === 0 && sliced.every((slot, i) => slot === loop.sliced[i])) return undefined;
  const outputs = rebuild(b, { ...loop, state, sliced, collected });
  for (const [output, how] of leaving) outputs.set(output, dequantize(b, copyOf(outputs, output), how));
  return outputs;
});

export const carryIntegers: readonly Rule[] = [dropRoundTrip, carryThroughLoop];
