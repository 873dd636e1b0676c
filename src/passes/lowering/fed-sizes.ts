// A decomposition counts up to a size, and so would take a negative one for zero. Primitives check their own.
import { Builder } from '../../ir/builder.ts';
import type { AnyOp } from '../../ir/op.ts';
import { dimsIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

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

export const checkFedSizes: Pass = (graph) => {
  for (const node of graph.allNodes()) {
    const sizes = node.inputs[SIZE_OPERANDS.get(node.op) ?? -1];
    if (!sizes || sizes.constant || dimsIn(sizes.tensor)) continue;
    const b = new Builder(node);
    const least = b.op(ops.ReduceMin, [ops.castTo(b, sizes, 'int64')], { keepdims: false });
    b.ops(ops.Assert, [b.op(ops.Less, [-1, least])], { message: `a size that ${node.op.name} is given is negative` });
  }
};
