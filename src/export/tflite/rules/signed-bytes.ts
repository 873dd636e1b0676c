// TFLite's kernels with a scale for each channel are for signed bytes, so unsigned activations move to those.

import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Region, type Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { dequantize, type Quantization, quantizationIn, quantize } from '../../../ops/quantized/index.ts';
import type { Rewriter } from '../../../rewrite/rewriter.ts';
import { defineRule } from '../../../rewrite/rule.ts';

const OFFSET = 128;

const signed = (how: Quantization): Quantization => ({
  ...how,
  dtype: 'int8',
  zeros: how.zeros.map((zero) => zero - OFFSET),
});

function unsignedIn(node: Node<unknown> | undefined): Quantization | undefined {
  const how = quantizationIn(node);
  return how?.dtype === 'uint8' ? how : undefined;
}

/** The integers of `x`, less the offset. */
function shifted(b: Builder, x: Value, how: Quantization): Value {
  const { constant, producer } = x;
  const levels = constant?.numbers();
  if (constant && levels) return b.constant(Tensor.generate('int8', constant.dims, (i) => levels[i] - OFFSET));
  const made = unsignedIn(producerOf(x, ops.QuantizeLinear));
  if (producer && made) return quantize(b, producer.input(0), signed(made));
  if (producer?.op.moves && producer.op !== ops.Pad && producer.outputs.length === 1)
    return b.copy(
      producer,
      producer.inputs.map((input, i) =>
        input?.dtype === 'uint8' && (i === 0 || producer.op === ops.Concat) ? shifted(b, input, how) : input,
      ),
    )[0];
  return quantize(b, dequantize(b, x, how), signed(how));
}

const readSigned = defineRule('read-signed', ops.DequantizeLinear, (node, b) => {
  const how = unsignedIn(node);
  const x = node.input(0);
  return how && (x.constant || how.scales.length === 1) ? dequantize(b, shifted(b, x, how), signed(how)) : undefined;
});

const writeSigned = defineRule('write-signed', ops.QuantizeLinear, (node, b) => {
  const how = unsignedIn(node);
  return how?.scales.length === 1
    ? quantize(b, dequantize(b, quantize(b, node.input(0), signed(how)), signed(how)), how)
    : undefined;
});

/** A model whose weights are all unsigned has kernels of its own in LiteRT, which take any zero point. */
export function signActivations(graph: Region, rewriter: Rewriter, isMicro: boolean): void {
  const nodes = graph.allNodes();
  const conversions = nodes.filter(({ op }) => op === ops.DequantizeLinear);
  if (!isMicro && !conversions.some(({ operands: [x] }) => x.constant && x.dtype === 'int8')) return;
  for (const node of conversions) rewriter.apply(readSigned, node);
  for (const node of nodes) if (node.op === ops.QuantizeLinear && !node.erased) rewriter.apply(writeSigned, node);
}
