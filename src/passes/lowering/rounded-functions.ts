// In float32, compiled functions may be a few units off in the last place, which would make floor(log(8) / log(2)) 2.
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { scalarValue } from '../match.ts';
import { isRoundedSoon } from '../rounding.ts';

/** Tanh, Sigmoid and Erf are left out: they are exact at zero and where they level off, and reach no other whole number. */
const FUNCTIONS = [ops.Exp, ops.Log, ops.Pow, ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan];

/** Computes a function in float64 where its result soon becomes a whole number, so that it is correctly rounded. */
export const widenRoundedFunctions = defineRule('widen-rounded-function', FUNCTIONS, (node, b) => {
  const isMultiplied = node.op === ops.Pow && Number.isInteger(2 * (scalarValue(node.input(1)) ?? Number.NaN));
  if (node.output.dtype !== 'float32' || isMultiplied || !isRoundedSoon(node.output)) return undefined;
  const [wide] = b.copy(
    node,
    node.operands.map((operand) => ops.castTo(b, operand, 'float64')),
  );
  return ops.castTo(b, wide, 'float32');
});
