// Compiled code computes in float32 what a model computes in sixteen bits, as onnxruntime does on a CPU.
import type { DType } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { isHalf, roundToHalf } from '../../loop-ir/math/half.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** The casts that stand only between one widened node and the next, and that the model did not ask for. */
const bridges = new WeakSet<Node>();

function widened(b: Builder, x: Value): Value {
  if (!isHalf(x.dtype)) return x;
  return x.producer && bridges.has(x.producer) ? x.producer.input(0) : ops.castTo(b, x, 'float32');
}

export const widenHalves = defineRule('widen-halves', 'any', (node, b) => {
  const hasHalves = [...node.operands, ...node.outputs].some((value) => isHalf(value.dtype));
  if (!hasHalves || !node.op.lower || node.op === ops.Cast || node.op === ops.BitCast) return undefined;
  const attrs = Object.entries(node.attrs).map(([name, value]) => {
    const kind = value === undefined ? undefined : node.op.attrs[name].kind;
    if (kind === 'tensor') return [name, ops.castTensor(value as Tensor, 'float32')];
    return [name, kind === 'dtype' && isHalf(value as Value['dtype']) ? 'float32' : value];
  });
  const results = b.copy(
    node,
    node.inputs.map((input) => input && widened(b, input)),
    Object.fromEntries(attrs),
  );
  return results.map((result, i) => {
    const narrowed = ops.castTo(b, result, node.outputs[i].dtype);
    if (narrowed !== result && narrowed.producer) bridges.add(narrowed.producer);
    return narrowed;
  });
});

/** A cast of float32 to sixteen bits and back. Unlike the two, it runs in vectors and within a product's kernel. */
const RoundToHalf = defineOp({
  name: 'RoundToHalf',
  inputs: ['x'],
  attrs: { to: attr.dtype() },
  elementwise: true,
  infer: ([x]) => erased(x),
  evaluate: ([x], { to }) => ops.castTensor(ops.castTensor(x, to), x.dtype),
  lower: ([x], { to }, context) => context.elementwise([x], (element) => roundToHalf(element, to)),
});

/** These give only numbers that their operands hold, and zero. */
const SELECTORS: readonly Node['op'][] = [ops.Relu, ops.Clip, ops.MaxPool, ops.Pad, ops.Reshape, ops.Transpose];

/** Whether float32 holds only numbers that `dtype` does. */
function isRounded({ constant, producer }: Value, dtype: DType): boolean {
  if (constant) return constant.size === 1 && ops.castTensor(constant, dtype).item() === constant.item();
  if (producer?.is(RoundToHalf)) return producer.attrs.to === dtype;
  if (!producer || !SELECTORS.includes(producer.op)) return false;
  return producer.operands.every((operand) => operand.dtype !== 'float32' || isRounded(operand, dtype));
}

export const roundInPlace = defineRule('round-in-place', ops.Cast, ({ operands: [half], attrs: { to } }, b) => {
  const x = isHalf(half.dtype) && to === 'float32' ? producerOf(half, ops.Cast)?.input(0) : undefined;
  if (x?.dtype !== 'float32') return undefined;
  return isRounded(x, half.dtype) ? x : b.op(RoundToHalf, [x], { to: half.dtype });
});
