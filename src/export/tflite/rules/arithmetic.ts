// Elementwise functions that no builtin computes, from those that one does.
import { isFloat, isInteger } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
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

/** Below this, the series that follow are as exact as float32. */
const NEAR_ZERO = 1 / 8;

const seriesNearZero = (b: Builder, x: Value, series: Value, plain: Value): Value =>
  b.op(ops.Where, [b.op(ops.Less, [b.op(ops.Abs, [x]), NEAR_ZERO]), series, plain]);

// The decompositions of the next two need a logarithm that keeps its digits near 1, and XNNPACK's does not.

const logOfOnePlus = defineRule('log1p-by-series', ops.Log1p, ({ operands: [x] }, b) => {
  if (x.dtype !== 'float32') return undefined;
  const { add, mul, div } = arithmetic(b);
  const ratio = div(x, add(x, 2));
  const series = mul(ratio, polynomialAt(b, square(b, ratio), [2, 2 / 3, 2 / 5]));
  return seriesNearZero(b, x, series, b.op(ops.Log, [add(x, 1)]));
});

const expLessOne = defineRule('expm1-by-series', ops.Expm1, ({ operands: [x] }, b) => {
  if (x.dtype !== 'float32') return undefined;
  const { sub, mul } = arithmetic(b);
  const series = mul(x, polynomialAt(b, x, [1, 1 / 2, 1 / 6, 1 / 24, 1 / 120]));
  return seriesNearZero(b, x, series, sub(b.op(ops.Exp, [x]), 1));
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
  logOfOnePlus,
  expLessOne,
  remainderOfSizes,
  pairwise,
  powerOfOneType,
  selectByArithmetic,
];
