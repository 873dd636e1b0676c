// Compiled code computes in float32 what a model computes in sixteen bits, as onnxruntime does on a CPU.
import type { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { isHalf } from '../../kernel/half.ts';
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
