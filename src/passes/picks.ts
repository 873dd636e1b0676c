// Operators whose every result is one of their operands' elements, and which can therefore work on integers.
import { evaluateConstant } from '../interp/constants.ts';
import type { Builder } from '../ir/builder.ts';
import type { Node, Value } from '../ir/graph.ts';
import { type AnyOp, operandSpec } from '../ir/op.ts';
import * as ops from '../ops/index.ts';
import { type Quantization, quantize } from '../ops/quantized/index.ts';

const BY_ORDER: readonly AnyOp[] = [ops.MaxPool, ops.GlobalMaxPool, ops.ReduceMax, ops.ReduceMin, ops.Max, ops.Min];
const BY_PLACE: readonly AnyOp[] = [ops.DepthToSpace, ops.SpaceToDepth];

const isNearest = (node: Node<unknown>): boolean =>
  node.is(ops.Resize) &&
  node.attrs.mode === 'nearest' &&
  node.attrs.coordinate_transformation_mode !== 'tf_crop_and_resize';

/** The operands that a node picks from, if that is all that it does. */
export function pickedFrom(node: Node<unknown> | undefined): Value[] | undefined {
  if (!node || !(node.op.moves || BY_ORDER.includes(node.op) || BY_PLACE.includes(node.op) || isNearest(node)))
    return undefined;
  if (node.outputs.slice(1).some(({ users }) => users.size > 0) && node.op !== ops.Split) return undefined;
  return node.inputs.flatMap((input, i) => (input && operandSpec(node.op, i)?.kind === 'same' ? input : []));
}

/** The integers for `x`. Those of a constant are a constant. */
export function storedAs(b: Builder, x: Value, how: Quantization): Value {
  const stored = quantize(b, x, how);
  const known = x.constant && evaluateConstant(stored);
  return known ? b.constant(known) : stored;
}
