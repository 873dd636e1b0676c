// Rounding a product's input by its own range, as the model runs. Each row has its own, so that no result depends on
// the rest of its batch, or on how a stream is cut.
import { range } from '../../base/arrays.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { arithmetic, withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { perTensor } from '../../ops/quantized/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { scalarValue } from '../match.ts';
import { pickedFrom } from '../picks.ts';
import type { Layer } from './layers.ts';
import { fixed, type Rounding } from './plan.ts';

/** Keeps the reciprocal of a row of zeros finite. */
const LEAST_PEAK = 2 ** -100;

function isRectified({ producer }: Value): boolean {
  if (producer?.op === ops.Clip) return Number(scalarValue(producer.inputs[1])) >= 0;
  const sources = pickedFrom(producer);
  return sources?.length === 1 ? isRectified(sources[0]) : producer?.op === ops.Relu;
}

/** A convolution's row is a whole item of its batch. */
export function onTheFly(layer: Layer): Rounding {
  const { node, weights } = layer;
  const zero = isRectified(node.input(0)) ? 0 : 128;
  const most = 255 - zero;
  const { round } = fixed(layer, perTensor('uint8', 1, zero));
  return {
    layer,
    round(b, x) {
      const { mul, div, max } = arithmetic(b);
      const axes = node.op === ops.MatMul ? [-1] : range(weights.rank - 1, 1);
      const peak = max(b.op(ops.ReduceMax, [zero === 0 ? x : b.op(ops.Abs, [x]), axes]), LEAST_PEAK);
      return mul(round(b, mul(x, div(most, peak))), div(peak, most));
    },
  };
}

/** For a product whose input is rounded so. The steps then scale its results, and it multiplies the integers. */
export const scaleAfterProduct = defineRule(
  'scale-after-product',
  [ops.MatMul, ops.Conv, ops.ConvTranspose] as Op[],
  (node, b) => {
    const { add, mul } = arithmetic(b);
    const [levels, steps] = producerOf(node.input(0), ops.Mul)?.operands ?? [];
    const [, weights, bias] = node.operands;
    const product = mul(b.copy(node, [levels, weights])[0], steps);
    return bias ? add(product, withTrailingAxes(b, bias, weights.rank - 2)) : product;
  },
);
