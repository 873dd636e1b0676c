// The padding of a batch may reach a result by its length alone: as the divisor of a mean, say, or a count of ones.
import { isFloat } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { floatOf } from '../../ops/quantized/index.ts';
import { carriedAxis } from '../axes.ts';
import { isZeros } from '../facts.ts';
import { takenOf } from '../match.ts';
import { MEANS, NEUTRAL } from './row-ends.ts';

/** The symbols that the padded length is made of. */
type TimeSizes = readonly dim.Dim[];

const ARITHMETIC: readonly AnyOp[] = [ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Mod, ops.Pow];

const growsWith = (times: TimeSizes, extent: dim.Dim = 0): boolean => times.some((time) => dim.dependsOn(extent, time));

/** Whether a node takes the padded length for a number to compute with, and not for a size. */
export function computesWithLength({ op, operands, outputs: [output] }: Node, times: TimeSizes): boolean {
  const isLength = ({ type }: Value) => type.kind === 'tensor' && type.contents?.some((size) => growsWith(times, size));
  if (op === ops.Cast) return isFloat(output.dtype) && operands.some(isLength);
  if (op === ops.Range) return [operands[0], operands[2]].some(isLength);
  return ARITHMETIC.includes(op) && !output.tensor.contents && operands.some(isLength);
}

function readsToEnd(node: Node<unknown>, operand: number, axis: number): boolean {
  if (carriedAxis(node, operand, axis) !== undefined) return false;
  if (node.is(ops.CumSum) || node.is(ops.CumProd)) return node.attrs.reverse;
  if (node.op === ops.Slice) return (takenOf(node, axis)?.step ?? 1) < 0;
  const op = floatOf(node.op);
  return NEUTRAL.has(op) || MEANS.includes(op) || op === ops.MatMul;
}

/** For a node whose operands have no lengths: whether it combines positions that run on into the padding. */
export const combinesPadding = (node: Node, times: TimeSizes): boolean =>
  node.inputs.some(
    (input, i) =>
      input?.type.kind === 'tensor' &&
      input.type.shape?.some((extent, axis) => growsWith(times, extent) && readsToEnd(node, i, axis)) &&
      !isZeros(input),
  );
