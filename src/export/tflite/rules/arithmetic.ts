// Elementwise functions that no builtin computes, from those that one does.
import { isFloat, isInteger } from '../../../base/dtype.ts';
import type { Value } from '../../../ir/graph.ts';
import { ERF_FIT } from '../../../loop-ir/math/elementary.ts';
import { arithmetic, polynomialAt, square } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { scalarValue } from '../../../passes/match.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';

const tangent = defineRule('tangent-by-quotient', ops.Tan, ({ operands }, b) =>
  b.op(ops.Div, [b.op(ops.Sin, operands), b.op(ops.Cos, operands)]),
);

const arcsine = defineRule('arcsine-by-arctangent', ops.Asin, ({ operands: [x] }, b) => {
  const { add, sub, mul, div } = arithmetic(b);
  return b.op(ops.Atan, [div(x, b.op(ops.Sqrt, [mul(sub(1, x), add(x, 1))]))]);
});

const arccosine = defineRule('arccosine-by-arctangent', ops.Acos, ({ operands: [x] }, b) => {
  const { add, sub, mul, div } = arithmetic(b);
  return mul(b.op(ops.Atan, [b.op(ops.Sqrt, [div(sub(1, x), add(x, 1))])]), 2);
});

const errorFunction = defineRule('erf-by-fit', ops.Erf, ({ operands: [x] }, b) => {
  if (x.dtype !== 'float32') return undefined;
  const { mul, div } = arithmetic(b);
  const { limit, p, q } = ERF_FIT;
  const bounded = b.op(ops.Clip, [x, -limit, limit]);
  const squared = square(b, bounded);
  return b.op(ops.Clip, [div(mul(bounded, polynomialAt(b, squared, p)), polynomialAt(b, squared, q)), -1, 1]);
});

/** FLOOR_MOD is exact where both operands are positive. */
const remainderOfSizes = defineRule('remainder-of-sizes', ops.Mod, ({ operands: [x, y], attrs }, b) => {
  if (!attrs.fmod || x.dtype !== 'float32') return undefined;
  const rest = b.op(ops.Mod, [b.op(ops.Abs, [x]), b.op(ops.Abs, [y])], { fmod: false });
  return b.op(ops.Where, [b.op(ops.Less, [x, 0]), b.op(ops.Neg, [rest]), rest]);
});

const pairwise = defineRule('pairwise', [ops.Max, ops.Min], ({ op, operands }, b) =>
  operands.length === 2 ? undefined : operands.reduce((all, x) => b.node(op, [all, x]).output),
);

const sizeOfInteger = defineRule('size-of-integer', ops.Abs, ({ operands: [x] }, b) =>
  x.dtype === 'int64' ? b.op(ops.Max, [x, b.op(ops.Neg, [x])]) : undefined,
);

/** The highest whole power that is written as products. */
const MAX_FACTORS = 4;

/** POW is slow, and takes neither mixed types nor integers. */
export const powerByProducts = defineRule('power-by-products', ops.Pow, ({ operands: [x, y], output }, b) => {
  const exponent = output.rank === x.rank ? scalarValue(y) : undefined;
  const most = isInteger(x.dtype) ? 64 : MAX_FACTORS;
  if (exponent === undefined || !Number.isInteger(exponent) || exponent < 1 || exponent > most) return undefined;
  const power = (n: number): Value =>
    n === 1 ? x : n % 2 === 0 ? square(b, power(n / 2)) : b.op(ops.Mul, [power(n - 1), x]);
  return power(exponent);
});

const powerOfOneType = defineRule('power-of-one-type', ops.Pow, ({ operands: [x, y] }, b) =>
  isFloat(x.dtype) && x.dtype !== y.dtype ? b.op(ops.Pow, [x, ops.castTo(b, y, x.dtype)]) : undefined,
);

/** Integers wrap, so this is exact. */
const selectByArithmetic = defineRule('select-by-arithmetic', ops.Where, ({ operands: [condition, x, y] }, b) => {
  const { add, sub, mul } = arithmetic(b);
  if (x.dtype === 'bool')
    return b.op(ops.Or, [b.op(ops.And, [condition, x]), b.op(ops.And, [b.op(ops.Not, [condition]), y])]);
  return ['int32', 'int64'].includes(x.dtype) && Math.max(condition.rank, x.rank, y.rank) <= 4
    ? add(y, mul(ops.castTo(b, condition, x.dtype), sub(x, y)))
    : undefined;
});

export const ARITHMETIC_RULES: readonly Rule[] = [
  tangent,
  arcsine,
  arccosine,
  errorFunction,
  remainderOfSizes,
  pairwise,
  sizeOfInteger,
  powerOfOneType,
  selectByArithmetic,
];
