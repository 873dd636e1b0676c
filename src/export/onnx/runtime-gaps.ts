// The valid nodes that onnxruntime 1.31 cannot run, beyond the element types that the signatures list.
import type { Node } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';

const RANDOM = ['RandomNormal', 'RandomNormalLike', 'RandomUniform', 'RandomUniformLike', 'Multinomial', 'Bernoulli'];

/** The last opset at which it has a kernel. */
const LAST_OPSETS = new Map([
  ...['RoiAlign', 'MaxRoiPool', 'GlobalLpPool', ...RANDOM].map((name) => [name, 21] as const),
  ['Swish', 24],
]);

/** Completes "onnxruntime cannot run …", where that is so. */
export function runtimeGap({ op, inputs, outputs }: Node, opset: number): string | undefined {
  const last = LAST_OPSETS.get(op.name) ?? opset;
  if (opset > last) return `${op.name} after opset ${last}`;
  if (op === ops.BitShift && outputs[0].dtype === 'uint16') return 'BitShift on uint16';
  const isPerChannel = op === ops.ConvInteger && inputs[3]?.tensor.shape?.some((size) => size !== 1);
  return isPerChannel ? 'ConvInteger with a zero point for each channel' : undefined;
}
