// Which indices need no check of their sign. A check costs little, but stands in the way of streaming and of rolling up.
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AnyOp, operandSpec } from '../../../ir/op.ts';
import { dimsIn, numberIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';

const COUNTING: readonly AnyOp[] = [ops.Shape, ops.Size, ops.ArgMax, ops.ArgMin, ops.NonZero, ops.NonMaxSuppression];
const KEEPING_SIGNS: readonly AnyOp[] = [
  ops.Add,
  ops.Mul,
  ops.Div,
  ops.Min,
  ops.Max,
  ops.Clip,
  ops.Cast,
  ops.Floor,
  ops.Ceil,
  ops.Round,
  ops.Where,
];

function isKnownNatural({ constant, tensor, dtype }: Value): boolean {
  if (dtype === 'bool' || dtype.startsWith('uint')) return true;
  if (constant) return Array.from(constant.values(), Number).every((element) => element >= 0);
  return dimsIn(tensor)?.every((entry) => dim.provedAtMost(0, entry)) ?? false;
}

/** The operands that must not be negative for a result not to be. Nothing, where that is not enough. */
function premisesOf({ op, inputs, operands, outputs, attrs }: Node, result: Value): readonly Value[] | undefined {
  if (COUNTING.includes(op) || (op === ops.TopK && result === outputs[1])) return [];
  if ((op === ops.Max && operands.some(isKnownNatural)) || op === ops.Abs || op === ops.Relu) return [];
  if (op === ops.Mod) return [operands[attrs.fmod ? 0 : 1]];
  if (op === ops.Range) {
    const [start, limit, delta] = operands;
    return numberIn(delta.tensor) === -1 && numberIn(limit.tensor) === -1 ? [] : [start, delta];
  }
  if (op.moves) return inputs.flatMap((input, i) => (input && operandSpec(op, i)?.kind === 'same' ? input : []));
  return KEEPING_SIGNS.includes(op) ? operands : undefined;
}

/** Whether no element can be negative, short of an overflow. */
export function isNatural(value: Value): boolean {
  const needed = new Set([value]);
  for (const each of needed) {
    if (isKnownNatural(each)) continue;
    const premises = each.producer && !each.constant ? premisesOf(each.producer, each) : undefined;
    if (!premises) return false;
    for (const premise of premises) needed.add(premise);
  }
  return true;
}
