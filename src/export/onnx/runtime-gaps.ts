// The valid nodes that onnxruntime 1.31 cannot run, or runs wrongly, beyond the element types that the signatures list.
import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Node } from '../../ir/graph.ts';
import { Extents } from '../../ops/extents.ts';
import * as ops from '../../ops/index.ts';
import { type WindowAttrs, windowAxes } from '../../ops/window.ts';
import { defineRule } from '../../rewrite/rule.ts';

const RANDOM = ['RandomNormal', 'RandomNormalLike', 'RandomUniform', 'RandomUniformLike', 'Multinomial', 'Bernoulli'];

/** The last opset at which it has a kernel. */
const LAST_OPSETS = new Map([
  ...['RoiAlign', 'MaxRoiPool', 'GlobalLpPool', ...RANDOM].map((name) => [name, 21] as const),
  ['Swish', 24],
]);

/** It works out "same" padding without the dilations, and lets the amount fall below zero. */
function misjudgesPadding({ pads, strides, dilations }: WindowAttrs, kernel: readonly dim.Dim[] = []): boolean {
  if (typeof pads !== 'string') return false;
  return dilations.some((step) => step > 1) || strides.some((step, i) => !dim.provedAtMost(step, kernel[i] ?? 1));
}

/** Completes "onnxruntime cannot run …", where that is so. */
export function runtimeGap(node: Node, opset: number): string | undefined {
  const { op, inputs, outputs } = node;
  const last = LAST_OPSETS.get(op.name) ?? opset;
  if (opset > last) return `${op.name} after opset ${last}`;
  if (op === ops.BitShift && outputs[0].dtype === 'uint16') return 'BitShift on uint16';
  // It goes through float64.
  if (node.is(ops.Mod) && node.attrs.fmod && node.output.dtype.endsWith('int64')) return 'fmod on 64 bits exactly';
  const isMisjudged = node.is(ops.Conv)
    ? misjudgesPadding(node.attrs, node.input(1).tensor.shape?.slice(2))
    : (node.is(ops.MaxPool) || node.is(ops.AveragePool)) && misjudgesPadding(node.attrs, node.attrs.kernel_shape);
  if (isMisjudged) return `${op.name} with "same" padding, where it is dilated or its strides pass its window`;
  const isPerChannel = op === ops.ConvInteger && inputs[3]?.tensor.shape?.some((size) => size !== 1);
  return isPerChannel ? 'ConvInteger with a zero point for each channel' : undefined;
}

/** The pools have decompositions, which pad for themselves. */
export const padBeforeConv = defineRule('pad-before-conv', ops.Conv, (node, b) => {
  const [x, weights, bias] = node.inputs;
  if (!x?.tensor.shape || !weights?.tensor.shape || typeof node.attrs.pads !== 'string') return undefined;
  const sizes = new Extents(b);
  const axes = windowAxes(sizes.of(x).slice(2), sizes.of(weights).slice(2), node.attrs);
  const amounts = sizes.vector([...axes.map(({ before }) => before), ...axes.map(({ after }) => after)]);
  return b.copy(node, [b.op(ops.Pad, [x, amounts, undefined, range(axes.length, 2)]), weights, bias], { pads: [] });
});
