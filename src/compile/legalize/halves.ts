// Compiled code computes in float32 what a model computes in sixteen bits, as onnxruntime does on a CPU.
import type { DType } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { isHalf } from '../../loop-ir/math/half.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { RoundToHalf } from './operators.ts';

function widenedAttrs({ op, attrs }: Node): Node['attrs'] {
  const entries = Object.entries(attrs).map(([name, value]) => {
    const kind = value === undefined ? undefined : op.attrs[name].kind;
    if (kind === 'tensor') return [name, ops.castTensor(value as Tensor, 'float32')];
    return [name, kind === 'dtype' && isHalf(value as DType) ? 'float32' : value];
  });
  return Object.fromEntries(entries);
}

/**
 * For one compilation. Each widened node is followed by a cast back, which this remembers, and the next widened node
 * reads past that. So a chain stays in float32, and only the casts that the model asked for round.
 */
export class HalfChains {
  readonly #castsBack = new Set<Node>();

  readonly rule: Rule = defineRule('widen-halves', 'any', (node, b) => {
    const hasHalves = [...node.operands, ...node.outputs].some((value) => isHalf(value.dtype));
    if (!hasHalves || !node.op.lower || node.op === ops.Cast || node.op === ops.BitCast) return undefined;
    const inputs = node.inputs.map((input) => input && this.widened(b, input));
    return b.copy(node, inputs, widenedAttrs(node)).map((result, i) => this.narrowed(b, result, node.outputs[i].dtype));
  });

  widened(b: Builder, x: Value): Value {
    if (!isHalf(x.dtype)) return x;
    return x.producer && this.#castsBack.has(x.producer) ? x.producer.input(0) : ops.castTo(b, x, 'float32');
  }

  narrowed(b: Builder, x: Value, dtype: DType): Value {
    const result = ops.castTo(b, x, dtype);
    if (result !== x && result.producer) this.#castsBack.add(result.producer);
    return result;
  }
}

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
