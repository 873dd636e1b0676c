// In float32, compiled functions may be a few units off in the last place, and give zero for a denormal. Where
// that would show, as in floor(log(8) / log(2)) or log(exp(-100)), they are computed more precisely.
import { type Node, soleUser, type Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { isRoundedSoon } from '../../passes/rounding.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { ExactPow } from './operators.ts';

/** Tanh, Sigmoid and Erf are left out: they are exact at zero and where they level off, and reach no other whole number. */
const FUNCTIONS = [ops.Exp, ops.Softplus, ops.Log, ops.Pow, ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan];

const SCALINGS: readonly AnyOp[] = [ops.Abs, ops.Neg, ops.Mul, ops.Div];

/** Whether a value is only scaled or moved on its way into a logarithm. */
function endsInLog(value: Value): boolean {
  let user = soleUser(value);
  while (user && (SCALINGS.includes(user.op) || user.op.moves)) user = soleUser(user.output);
  return user?.op === ops.Log;
}

function needsPrecision({ op, output }: Node<unknown>): boolean {
  if ((op === ops.Exp || op === ops.Softplus) && endsInLog(output)) return true;
  // The last bits of a sum, such as a softmax's, depend on its order anyway.
  const isSummed = [...output.users].some((user) => user.op === ops.ReduceSum);
  return !isSummed && isRoundedSoon(output);
}

/** For use before decomposing: a model cannot rely on how an operator such as QuantizeLinear rounds within itself. */
export const widenRoundedFunctions = defineRule('widen-rounded-function', FUNCTIONS, (node, b) => {
  if (node.output.dtype !== 'float32' || !needsPrecision(node)) return undefined;
  if (node.op === ops.Pow) return b.op(ExactPow, [node.input(0), ops.castTo(b, node.input(1), 'float32')]);
  const [wide] = b.copy(
    node,
    node.operands.map((operand) => ops.castTo(b, operand, 'float64')),
  );
  return ops.castTo(b, wide, 'float32');
});
