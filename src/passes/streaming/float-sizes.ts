// Sizes that a model works out in floats, as in `ceil(length / stride)`, are unknown to the types. These rules work them
// out in integers, which gives the same for every length that float32 can hold.
import { isFloat, isInteger } from '../../base/dtype.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { arithmetic, int64 } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { dimIn, isSingle, scalarValue } from '../match.ts';

interface Fraction {
  /** An int64. */
  readonly numerator: Value;
  readonly denominator: number;
}

/** A float of one element as a fraction of sizes. After a division, only what keeps its whole part exact may follow. */
function fractionOf(b: Builder, value: Value): Fraction | undefined {
  const { add, sub, mul, div } = arithmetic(b);
  const whole = (numerator: Value): Fraction => ({ numerator, denominator: 1 });
  const node = value.producer;
  if (!node || !isSingle(value) || !/^float(32|64)$/.test(value.dtype)) return undefined;
  if (value.constant) return Number.isSafeInteger(scalarValue(value)) ? whole(int64(b, value)) : undefined;
  if (node.op === ops.Cast && dimIn(node.input(0)) !== undefined) return whole(int64(b, node.input(0)));
  if (![ops.Cast, ops.Ceil, ops.Floor, ops.Add, ops.Sub, ops.Mul, ops.Div].some((op) => node.op === op))
    return undefined;
  const [x, y] = node.operands.map((operand) => fractionOf(b, operand));
  if (node.op === ops.Cast) return x?.denominator === 1 ? x : undefined;
  if (x && (node.op === ops.Ceil || node.op === ops.Floor)) {
    const raised = add(x.numerator, node.op === ops.Ceil ? x.denominator - 1 : 0);
    return whole(div(sub(raised, b.op(ops.Mod, [raised, x.denominator])), x.denominator));
  }
  const constant = scalarValue(node.inputs[1]);
  const divisor =
    constant && (node.op === ops.Div ? constant : node.op === ops.Mul && isPowerOfTwo(1 / constant) && 1 / constant);
  if (
    x?.denominator === 1 &&
    divisor &&
    divisor > 0 &&
    Number.isSafeInteger(divisor) &&
    x.numerator.rank === value.rank
  )
    return { numerator: x.numerator, denominator: divisor };
  if (!x || !y || node.op === ops.Div || (x.denominator > 1 && y.denominator > 1)) return undefined;
  const denominator = x.denominator * y.denominator;
  if (node.op === ops.Mul) return denominator === 1 ? whole(mul(x.numerator, y.numerator)) : undefined;
  const combine = node.op === ops.Add ? add : sub;
  return { numerator: combine(mul(x.numerator, y.denominator), mul(y.numerator, x.denominator)), denominator };
}

const isPowerOfTwo = (n: number): boolean => Number.isInteger(Math.log2(n));

const castInIntegers = defineRule('size-in-integers', ops.Cast, (node, b) => {
  const fraction = isInteger(node.output.dtype) ? fractionOf(b, node.input(0)) : undefined;
  return fraction && ops.castTo(b, b.op(ops.Div, [fraction.numerator, fraction.denominator]), node.output.dtype);
});

const countInIntegers = defineRule('count-in-integers', ops.Range, (node, b) => {
  const { dtype } = node.output;
  const [start, , delta] = node.operands.map(({ tensor }) => numberIn(tensor));
  const limit = isFloat(dtype) && Number.isInteger(start) && Number.isInteger(delta) && fractionOf(b, node.input(1));
  return limit && limit.denominator === 1
    ? ops.castTo(b, b.op(ops.Range, [start, limit.numerator, delta]), dtype)
    : undefined;
});

export const floatSizeRules: readonly Rule[] = [castInIntegers, countInIntegers];
