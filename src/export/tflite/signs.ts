// What can be proved of a value's sign. TFLite takes no negative index and no negative padding.
import { DTYPES } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { dimsIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { Take } from './operators.ts';

const NEVER_NEGATIVE: readonly AnyOp[] = [ops.Relu, ops.ArgMax, ops.ArgMin, ops.NonZero, ops.Shape];
const KEEP_SIGNS: readonly AnyOp[] = [ops.Add, ops.Mul, ops.Min, ops.Concat];
/** How many nodes back the proof may look. */
const MAX_DEPTH = 8;

export function isNeverNegative(x: Value, depth = MAX_DEPTH): boolean {
  const entries = dimsIn(x.tensor);
  if (x.constant) return Array.from(x.constant.values()).every((number) => Number(number) >= 0);
  if (x.dtype === 'bool' || entries?.every((entry) => dim.provedAtMost(0, entry))) return true;
  const node = x.producer;
  if (!node || depth === 0) return false;
  const holds = (operand: Value | undefined) => operand !== undefined && isNeverNegative(operand, depth - 1);
  const { op, operands, inputs } = node;
  if (NEVER_NEGATIVE.includes(op) || (op === ops.TopK && x !== node.output)) return true;
  if (KEEP_SIGNS.includes(op)) return operands.every(holds);
  if (op === ops.Clip) return holds(inputs[1]) && (!inputs[2] || holds(inputs[2]));
  if (op === ops.Max) return operands.some(holds);
  if (op === ops.Range) return holds(inputs[0]) && holds(inputs[2]);
  if (op === ops.Cast) return DTYPES[x.dtype].bits >= 32 && holds(inputs[0]);
  return (op === Take || (Boolean(op.moves) && op !== ops.Pad)) && holds(inputs[0]);
}
