// The valid nodes that onnxruntime 1.31 cannot run, or runs wrongly, beyond the element types that the signatures list.

import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import { isUsed, type Node, type Value } from '../../ir/graph.ts';
import type { AttrsOfOp } from '../../ir/op.ts';
import { Extents } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type WindowAttrs, windowAxes } from '../../ops/nn/window.ts';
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

type PoolAttrs = AttrsOfOp<typeof ops.LpPool> | AttrsOfOp<typeof ops.AveragePool> | AttrsOfOp<typeof ops.MaxPool>;

const padsPastWindow = ({ pads, kernel_shape: kernel }: PoolAttrs): boolean =>
  typeof pads !== 'string' && pads.some((amount, i) => amount >= kernel[i % kernel.length]);

/** Whether `ceil_mode` calls for a last window that starts past the data. ONNX's inference counts it before opset 22. */
function dropsLastWindow(x: Value, { ceil_mode, pads, strides, dilations, kernel_shape: kernel }: PoolAttrs): boolean {
  if (!ceil_mode || typeof pads === 'string') return false;
  return kernel.some((taps, i) => {
    const size = x.tensor.shape?.[i + 2];
    if (typeof size !== 'number') return false;
    const stride = strides[i] ?? 1;
    const dataEnd = (pads[i] ?? 0) + size;
    const room = dataEnd + (pads[i + kernel.length] ?? 0) - (taps - 1) * (dilations[i] ?? 1) - 1;
    return Math.ceil(room / stride) * stride >= dataEnd;
  });
}

const isMatrixByVector = ({ op, inputs: [x, y] }: Node<unknown>): boolean =>
  op === ops.MatMul && (x?.tensor.shape?.length ?? 0) > 1 && y?.tensor.shape?.length === 1 && isFloat(y.dtype);

/** It copies only the first string of each row. */
export function gathersRowsOfStrings(node: Node<unknown>): boolean {
  if (!node.is(ops.Gather) || node.output.dtype !== 'string') return false;
  const row = node.input(0).tensor.shape?.slice(node.attrs.axis + 1);
  return row?.some((size) => size !== 1) ?? true;
}

function followsTranspose(x: Value): boolean {
  let node = x.producer;
  while (node?.op.elementwise) node = node.input(0).producer;
  return node?.op === ops.Transpose;
}

/** The nodes that read a value once it has been moved. */
function readersAfterMoves(value: Value): Node[] {
  const reached = new Set([value]);
  const readers: Node[] = [];
  for (const source of reached) {
    for (const user of source.users) {
      if ((user.op.moves || user.op === ops.MaxPool) && user.inputs[0] === source) reached.add(user.output);
      else if (source !== value) readers.push(user);
    }
  }
  return readers;
}

/**
 * The optimiser quantises again what is dequantised and then moved. It has no QuantizeLinear to int32, and ends the
 * process where a subgraph reads the result. It takes int8 for uint8: from opset 21 on where there is a zero point, and
 * before that where there is none.
 */
function isRequantizedWrongly({ operands: [x, , zero], output }: Node, opset: number): boolean {
  if (x.constant) return false;
  const readers = readersAfterMoves(output);
  if (x.dtype === 'int32') return x.producer?.op === ops.Cast || readers.length > 0;
  const mixesSigns = x.dtype === 'int8' && (opset >= 21 ? zero !== undefined : zero === undefined);
  return readers.some(({ op, regions }) => regions.length > 0 || (mixesSigns && op !== ops.QuantizeLinear));
}

/** Its optimiser makes a MatMulNBits of these, and fails where the weights lie in an outer graph, as ours all do. */
function isFusedInSubgraph({ parent, operands: [x], output }: Node): boolean {
  const multipliesFloats = ({ op, operands: [left, right] }: Node) =>
    (op === ops.MatMul || op === ops.Gemm) && right === output && left.producer?.op !== ops.DequantizeLinear;
  return parent.owner !== undefined && x.constant?.rank === 2 && [...output.users].some(multipliesFloats);
}

/** Completes "onnxruntime cannot run …", where that is so. */
export function runtimeGap(node: Node, opset: number): string | undefined {
  const { op, inputs, outputs } = node;
  const last = LAST_OPSETS.get(op.name) ?? opset;
  if (opset > last) return `${op.name} after opset ${last}`;
  if (op === ops.BitShift && outputs[0].dtype === 'uint16') return 'BitShift on uint16';
  if (node.is(ops.Einsum) && ops.hasUnequalEllipses(node.attrs.equation, node.operands))
    return 'Einsum with ellipses of different lengths';
  // Its optimiser takes a Transpose of the matrix into the product, which then ignores it.
  if (isMatrixByVector(node)) return 'MatMul by a vector';
  if (gathersRowsOfStrings(node)) return 'Gather of rows of strings';
  // It goes through float64.
  if (node.is(ops.Mod) && node.attrs.fmod && node.output.dtype.endsWith('int64')) return 'fmod on 64 bits exactly';
  if (op === ops.DequantizeLinear && isRequantizedWrongly(node, opset))
    return 'this DequantizeLinear when it optimises';
  if (op === ops.DequantizeLinear && isFusedInSubgraph(node))
    return 'a product of floats and quantised weights in a subgraph';
  // It writes the new statistics over its operands, which other nodes may share.
  if (node.is(ops.BatchNormalization) && node.attrs.training_mode) return 'BatchNormalization that trains';
  // It leaves the mask all false.
  if (op === ops.Dropout && opset < 12 && isUsed(outputs[1])) return 'Dropout with a mask before opset 12';
  if (op === ops.MeanVarianceNormalization && outputs[0].dtype === 'float16') return `${op.name} on float16`;
  if ((op === ops.HardSwish || op === ops.Mish) && outputs[0].dtype === 'float64') return `${op.name} on float64`;
  // Its optimiser would move the Transpose past it, to a layout for which it has no kernel.
  if (node.is(ops.Resize) && node.attrs.mode === 'cubic' && followsTranspose(node.input(0)))
    return 'a cubic Resize of channels that were last';
  if (op.name.endsWith('Window') && outputs[0].dtype === 'float16') return `${op.name} in float16`;
  // Its optimiser moves a Transpose past a Pad as if every axis had its amounts.
  if (op === ops.Pad && inputs[3]?.constant && node.input(0).tensor.shape) return 'Pad with axes';
  const pool = node.is(ops.MaxPool) || node.is(ops.AveragePool) || node.is(ops.LpPool) ? node.attrs : undefined;
  if (pool && padsPastWindow(pool)) return `${op.name} with padding as wide as its window`;
  if (pool && opset < 22 && dropsLastWindow(node.input(0), pool)) return `${op.name} whose last window is dropped`;
  const isMisjudged = node.is(ops.Conv)
    ? misjudgesPadding(node.attrs, node.input(1).tensor.shape?.slice(2))
    : pool && misjudgesPadding(pool, pool.kernel_shape);
  if (isMisjudged) return `${op.name} with "same" padding, where it is dilated or its strides pass its window`;
  const isPerChannel = op === ops.ConvInteger && inputs[3]?.tensor.shape?.some((size) => size !== 1);
  return isPerChannel ? 'ConvInteger with a zero point for each channel' : undefined;
}

/** It takes no past keys and values without a place for the present ones. */
export const isNeededAnyway = ({ op, inputs }: Node, result: number): boolean =>
  op === ops.Attention && inputs[4] !== undefined && result < 3;

/** The pools have decompositions, which pad for themselves. */
export const padBeforeConv = defineRule('pad-before-conv', ops.Conv, (node, b) => {
  const [x, weights, bias] = node.inputs;
  if (!x?.tensor.shape || !weights?.tensor.shape || typeof node.attrs.pads !== 'string') return undefined;
  const sizes = new Extents(b);
  const axes = windowAxes(sizes.of(x).slice(2), sizes.of(weights).slice(2), node.attrs);
  const amounts = sizes.vector([...axes.map(({ before }) => before), ...axes.map(({ after }) => after)]);
  return b.copy(node, [b.op(ops.Pad, [x, amounts, undefined, range(axes.length, 2)]), weights, bias], { pads: [] });
});

export const multiplyByColumn = defineRule('multiply-by-column', ops.MatMul, (node, b) => {
  if (!isMatrixByVector(node)) return undefined;
  const [x, vector] = node.operands;
  return b.op(ops.Squeeze, [b.op(ops.MatMul, [x, b.op(ops.Unsqueeze, [vector, [1]])]), [x.rank - 1]]);
});
