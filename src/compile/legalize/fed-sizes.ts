// Sizes and lengths that are fed at run time, and what compiled code needs to know and to check of them.

import { sameItems } from '../../base/arrays.ts';
import { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { expansionOf } from '../../ir/op.ts';
import { dimsIn, lengthOf } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** The composites that are given sizes, and which operand holds them. */
const SIZE_OPERANDS = new Map<AnyOp, number>([
  [ops.AffineGrid, 1],
  [ops.BlackmanWindow, 0],
  [ops.CenterCropPad, 1],
  [ops.HammingWindow, 0],
  [ops.HannWindow, 0],
  [ops.OneHot, 1],
  [ops.Resize, 3],
]);

/** A decomposition counts up to a size, and so would take a negative one for zero. Primitives check their own. */
export const checkFedSizes: Pass = (graph) => {
  for (const node of graph.allNodes()) {
    expansionOf(node.op).check?.(new Builder(node), node.inputs, node.attrs);
    const sizes = node.inputs[SIZE_OPERANDS.get(node.op) ?? -1];
    if (!sizes || sizes.constant || dimsIn(sizes.tensor)) continue;
    const b = new Builder(node);
    const least = b.op(ops.ReduceMin, [ops.castTo(b, sizes, 'int64')], { keepdims: false });
    b.ops(ops.Assert, [b.op(ops.Less, [-1, least])], { message: `a size that ${node.op.name} is given is negative` });
  }
};

/** How many axes an operand names, or else how many there are. */
const axisCount = ({ inputs: [x] }: Node, axes: Value | undefined): number | undefined =>
  axes ? lengthOf(axes.tensor) : x?.tensor.shape?.length;

const listedAxes = (node: Node): number | undefined =>
  (node.attrs.axes as number[] | undefined)?.length ?? axisCount(node, undefined);

/** For each operand that is a list of numbers, the length that the rest of the node calls for. */
const OPERAND_LENGTHS = new Map<AnyOp, (node: Node) => Record<number, number | undefined>>([
  [ops.Pad, (node) => ({ 1: 2 * (axisCount(node, node.inputs[3]) ?? Number.NaN) })],
  [ops.Tile, (node) => ({ 1: axisCount(node, undefined) })],
  [ops.Split, ({ outputs }) => ({ 1: outputs.length })],
  [ops.TopK, () => ({ 1: 1 })],
  [ops.NonMaxSuppression, () => ({ 2: 1, 3: 1, 4: 1 })],
  [ops.OneHot, () => ({ 1: 1, 2: 2 })],
  [ops.MaxUnpool, (node) => ({ 2: axisCount(node, undefined) })],
  [ops.CenterCropPad, (node) => ({ 1: listedAxes(node) })],
  [ops.Resize, (node) => ({ [node.inputs[3] ? 3 : 2]: listedAxes(node) })],
  [
    ops.Slice,
    ({ operands }) => {
      const length = operands
        .slice(1)
        .map(({ tensor }) => lengthOf(tensor))
        .find(Number.isInteger);
      return { 1: length, 2: length };
    },
  ],
]);

/** Gives a list of an open length the one that it must have. The Reshape checks that it does. */
export const fixOperandLengths: Pass = (graph, rewriter) => {
  const rule = defineRule('fix-operand-length', 'any', (node, b) => {
    const lengths = OPERAND_LENGTHS.get(node.op)?.(node) ?? {};
    const inputs = node.inputs.map((input, i) => {
      const length = lengths[i];
      return input && length && lengthOf(input.tensor) === undefined ? b.op(ops.Reshape, [input, [length]]) : input;
    });
    return sameItems(inputs, node.inputs) ? undefined : b.copy(node, inputs);
  });
  rewriter.sweep(graph, (node) => OPERAND_LENGTHS.has(node.op) && rewriter.apply(rule, node) === true);
};
