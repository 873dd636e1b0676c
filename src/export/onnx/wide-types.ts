// Exact ways to write operators on 64-bit elements, where an opset or onnxruntime has them only for narrower ones.

import { range, repeat } from '../../base/arrays.ts';
import { isInteger } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { dimsIn, numberIn, numbersIn } from '../../ir/types.ts';
import { factorial } from '../../loop-ir/math/elementary.ts';
import {
  arithmetic,
  broadcastAlong,
  Extents,
  polynomialAt,
  productOf,
  reshape,
  sizesOf,
  transpose,
  withTrailingAxes,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { windowAxes } from '../../ops/nn/window.ts';
import type { Outcome, Rule } from '../../rewrite/rule.ts';
import { defineRule } from '../../rewrite/rule.ts';

const inFloat64 = <A>(name: string, op: Op<A>, apply: (node: Node<A>, b: Builder) => Outcome): Rule =>
  defineRule(name, op, (node, b) => (node.output.dtype === 'float64' ? apply(node, b) : undefined));

/** Gathers the windows, and multiplies each group's by its filters. */
const convByProduct = inFloat64('conv-by-product', ops.Conv, (node, b) => {
  const [given, weights, bias] = node.operands;
  const { group } = node.attrs;
  const { add, mul } = arithmetic(b);
  const sizes = new Extents(b);
  const [batch, , ...spatial] = sizes.of(given);
  const [filters, channels, ...kernel] = sizes.of(weights);
  const axes = windowAxes(spatial, kernel, node.attrs);
  const amounts = [0, 0, ...axes.map(({ before }) => before), 0, 0, ...axes.map(({ after }) => after)];
  const padded = amounts.every((amount) => amount === 0) ? given : b.op(ops.Pad, [given, sizes.vector(amounts)]);
  // Each spatial axis becomes two: the taps, and then the results.
  const windows = axes.reduceRight((x, { kernel: taps, dilation, output, stride }, i) => {
    const offsets = withTrailingAxes(b, mul(sizes.positions(taps), dilation), 1);
    return b.op(ops.Gather, [x, add(offsets, mul(sizes.positions(output), stride))], { axis: 2 + i });
  }, padded);
  const tapsFirst = transpose(b, windows, [0, 1, ...[2, 3].flatMap((first) => axes.map((_, i) => first + 2 * i))]);
  const outputs = axes.map(({ output }) => output);
  const depth = dim.product([channels, ...kernel]);
  const sums = b.op(ops.MatMul, [
    sizes.reshape(weights, [group, dim.floorDiv(filters, group), depth]),
    sizes.reshape(tapsFirst, [batch, group, depth, dim.product(outputs)]),
  ]);
  const y = sizes.reshape(sums, [batch, filters, ...outputs]);
  return bias ? add(y, broadcastAlong(b, bias, 1, y)) : y;
});

const ERF_SERIES = range(12).map((n) => ((-1) ** n * 2) / (Math.sqrt(Math.PI) * factorial(n) * (2 * n + 1)));

/** Near zero, where 1 - erfc would cancel, it is Taylor's series. */
const erfByComplement = inFloat64('erf-by-complement', ops.Erf, ({ operands: [x] }, b) => {
  const { sub, mul } = arithmetic(b);
  const near = mul(x, polynomialAt(b, mul(x, x), ERF_SERIES));
  return b.op(ops.Where, [b.op(ops.Less, [b.op(ops.Abs, [x]), 0.5]), near, sub(1, b.op(ops.Erfc, [x]))]);
});

/** The float32 angle, plus the tangent of what it is off by. */
const atanByCorrection = inFloat64('atan-by-correction', ops.Atan, (node, b) => {
  const { add, sub, mul, div } = arithmetic(b);
  const x = b.op(ops.Clip, [node.input(0), -(2 ** 100), 2 ** 100]);
  const rough = ops.castTo(b, b.op(ops.Atan, [ops.castTo(b, x, 'float32')]), 'float64');
  const [sin, cos] = [ops.Sin, ops.Cos].map((op) => b.op(op, [rough]));
  return add(rough, div(sub(mul(x, cos), sin), add(mul(x, sin), cos)));
});

const circularRules = [
  atanByCorrection,
  inFloat64('tan-by-quotient', ops.Tan, ({ operands }, b) =>
    b.op(ops.Div, [b.op(ops.Sin, operands), b.op(ops.Cos, operands)]),
  ),
  inFloat64('asin-by-atan', ops.Asin, ({ operands: [x] }, b) => {
    const { add, sub, mul, div } = arithmetic(b);
    return b.op(ops.Atan, [div(x, b.op(ops.Sqrt, [mul(sub(1, x), add(x, 1))]))]);
  }),
  inFloat64('acos-by-atan', ops.Acos, ({ operands: [x] }, b) => {
    const { add, sub, mul, div } = arithmetic(b);
    return mul(b.op(ops.Atan, [b.op(ops.Sqrt, [div(sub(1, x), add(x, 1))])]), 2);
  }),
];

/** Whether float64 holds a value's integers, with room to spare. */
const isSmall = ({ tensor }: Value): boolean =>
  (numbersIn(tensor) ?? dimsIn(tensor)?.flatMap(dim.intervalOf))?.every((n) => Math.abs(n) < 2 ** 53) ?? false;

/** Rounding keeps the order of integers. Where it makes two equal they are near, so their difference decides. */
const orderByFloats = defineRule('order-by-floats', [ops.Less, ops.Greater], ({ op, operands }, b) => {
  if (!operands[0].dtype.endsWith('int64')) return undefined;
  const [low, high] = op === ops.Less ? operands : operands.toReversed();
  const [x, y] = [low, high].map((side) => ops.castTo(b, side, 'float64'));
  const isLess = b.op(ops.Less, [x, y]);
  if (operands.some(isSmall)) return isLess;
  const gap = b.op(ops.Sub, [ops.castTo(b, low, 'int64'), ops.castTo(b, high, 'int64')]);
  const isJustLess = b.op(ops.And, [
    b.op(ops.Not, [b.op(ops.Less, [y, x])]),
    b.op(ops.Less, [ops.castTo(b, gap, 'float64'), 0]),
  ]);
  return b.op(ops.Or, [isLess, isJustLess]);
});

const MAX_MULTIPLIED = 8;

const powerByProducts = defineRule('power-by-products', ops.Pow, ({ operands: [x, exponent] }, b) => {
  const count = exponent.rank === 0 ? numberIn(exponent.tensor) : undefined;
  if (!isInteger(x.dtype) || !count || !range(MAX_MULTIPLIED, 1).includes(count)) return undefined;
  return repeat(x, count).reduce(arithmetic(b).mul);
});

/** A power of a float and an integer is defined in float64. A small constant exponent needs no more than the base has. */
const mixedPower = defineRule('mixed-power', ops.Pow, ({ operands: [x, exponent] }, b) => {
  if (isInteger(x.dtype) === isInteger(exponent.dtype)) return undefined;
  const fitsBase = isInteger(exponent.dtype) && numbersIn(exponent.tensor)?.every((n) => Math.abs(n) <= 2 ** 8);
  const common = [x, exponent].map((operand) => ops.castTo(b, operand, fitsBase ? x.dtype : 'float64'));
  return ops.castTo(b, b.op(ops.Pow, common), x.dtype);
});

const flattenByReshape = defineRule('flatten-by-reshape', ops.Flatten, ({ operands: [x], attrs: { axis } }, b) => {
  const sizes = sizesOf(b, x);
  return reshape(b, x, [productOf(b, sizes.slice(0, axis)), productOf(b, sizes.slice(axis))]);
});

export const WIDE_TYPE_RULES: readonly Rule[] = [
  convByProduct,
  erfByComplement,
  ...circularRules,
  orderByFloats,
  powerByProducts,
  mixedPower,
  flattenByReshape,
  defineRule('nonzero-of-bools', ops.NonZero, (node, b) =>
    node.input(0).dtype === 'bool' ? undefined : b.copy(node, [ops.castTo(b, node.input(0), 'bool')]),
  ),
];
