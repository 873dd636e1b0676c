// What is left of QuantizeLinear, once products and picks have taken their integers.
import { limitsOf } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import { soleUser, type Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { type Quantization, quantizationIn, RoundToInteger, Scale } from '../../../ops/quantized/index.ts';
import { scalarValue, soleProducer } from '../../../passes/match.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { isNarrow } from './selection.ts';

/** What is quantised only for one elementwise operator to read is never stored, so it is rounded as a float. */
export const roundAsFloats = defineRule('round-as-floats', ops.DequantizeLinear, (node, b) => {
  const quantize = soleProducer(node.input(0), ops.QuantizeLinear);
  const [made, read] = [quantize, node].map(quantizationIn);
  if (!quantize || !made || !read || !isNarrow(made) || !isNarrow(read)) return undefined;
  const [zero] = made.zeros;
  if (zero !== read.zeros[0] || !soleUser(node.output)?.op.elementwise) return undefined;
  const [low, high] = limitsOf(made.dtype).map((limit) => Number(limit) - zero);
  const steps = b.op(ops.Round, [b.op(ops.Div, [quantize.input(0), made.scales[0]])]);
  return b.op(ops.Mul, [b.op(ops.Clip, [steps, low, high]), read.scales[0]]);
});

/** The operand of a Relu or a Clip, and its bounds. Anything else is its own operand, and has none. */
function unbounded(y: Value): { x: Value; bounds: readonly number[] } {
  const relu = soleProducer(y, ops.Relu);
  if (relu) return { x: relu.input(0), bounds: [0, Infinity] };
  const clip = soleProducer(y, ops.Clip);
  const bounds = [-Infinity, Infinity].map((none, i) =>
    clip?.inputs[i + 1] ? Number(scalarValue(clip.inputs[i + 1])) : none,
  );
  return clip && bounds[0] <= bounds[1] ? { x: clip.input(0), bounds } : { x: y, bounds: [-Infinity, Infinity] };
}

function quantizedBound(bound: number, { dtype, scales, zeros }: Quantization): number {
  const [low, high] = limitsOf(dtype).map(Number);
  const steps = Math.fround(bound / scales[0]);
  const rounded = Math.abs(steps % 1) === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps);
  return Math.min(Math.max(rounded + zeros[0], low), high);
}

export const roundToIntegers = defineRule('round-to-integers', ops.QuantizeLinear, (node, b) => {
  const how = quantizationIn(node);
  if (!how || !isNarrow(how) || node.input(0).constant) return undefined;
  const [step] = how.scales;
  const { x, bounds } = unbounded(node.input(0));
  const [low, high] = bounds.map((bound) => quantizedBound(bound, how));
  // The sums of a product are scaled once, as QLinearConv has it.
  const [sums, ...terms] = soleProducer(x, Scale)?.operands ?? [];
  const [factor, offset] = terms.map(evaluateConstant);
  const divided = (terms: Tensor) =>
    Tensor.of(
      'float32',
      terms.dims,
      Array.from(terms.numbers(), (term) => term / step),
    );
  const steps =
    factor && offset
      ? b.op(Scale, [sums, divided(factor), divided(offset)])
      : step === 1
        ? x
        : b.op(ops.Div, [x, step]);
  return b.op(RoundToInteger, [steps], { to: how.dtype, zero: how.zeros[0], low, high });
});
