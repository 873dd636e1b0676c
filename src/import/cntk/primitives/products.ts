// The file has the operands of a product in column-major order: its Times(W, x) is x @ W.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { producerOf, type Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import { arithmetic, productOf, type Size, square, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Call, type Converters, takes } from '../call.ts';
import {
  flattened,
  laidOut,
  leaderOf,
  type Operand,
  padded,
  rankOf,
  requireSequence,
  sampleSizes,
  withSampleShape,
} from '../operand.ts';

/** The `inferInputRankToMap` that sums the products of a sequence. */
const SUMS_OVER_SEQUENCE = -2;

/**
 * An embedding is written as a product with one-hot rows, which is a look-up. An index out of range gives zeros.
 * A table that is wider than it is long stays a product: that is cheap, and a recurrence can take it in as its own.
 */
function lookUp(b: Builder, rows: Value, table: Value): Value | undefined {
  const hot = producerOf(rows, ops.OneHot);
  const [depth, width] = table.shape;
  if (hot?.attrs.axis !== rows.rank - 1 || typeof depth !== 'number' || numberIn(hot.input(1).tensor) !== depth)
    return undefined;
  if (dim.provedAtMost(depth, width)) return undefined;
  const indices = hot.input(0);
  const found = b.op(ops.Gather, [table, b.op(ops.Min, [indices, depth - 1])]);
  return b.op(ops.Where, [unsqueeze(b, b.op(ops.Less, [indices, depth]), [indices.rank]), found, 0]);
}

function multiply(b: Builder, weights: Operand, x: Operand, outputRank: number): Operand {
  const summed = rankOf(weights) - outputRank;
  if (outputRank < 0 || summed < 0) fail('ill-typed', `outputRank=${outputRank} does not fit the operands`);
  const left = sampleSizes(b, x);
  const right = sampleSizes(b, weights);
  const kept = left.slice(0, Math.max(left.length - summed, 0));
  const outputs = right.slice(summed);
  const grouped = (operand: Operand, groups: readonly (readonly Size[])[]) =>
    groups.every(({ length }) => length === 1)
      ? operand.value
      : withSampleShape(
          b,
          operand,
          groups.map((sizes) => productOf(b, sizes)),
        ).value;
  // Weights that are the same for every sample broadcast over any number of leading axes.
  const leading = weights.dynamic > 0 ? [kept] : kept.map((size) => [size]);
  const rows = grouped(x, [...leading, left.slice(kept.length)]);
  const matrix = grouped(weights, [right.slice(0, summed), outputs]);
  const value = (weights.dynamic === 0 && lookUp(b, rows, matrix)) || b.op(ops.MatMul, [rows, matrix]);
  const result = laidOut(leaderOf([x, weights]), value);
  return outputRank === 1 && leading.length === kept.length
    ? result
    : withSampleShape(b, result, [...kept, ...outputs]);
}

function times({ b, attrs }: Call, weights: Operand, x: Operand): Operand {
  const result = multiply(b, weights, x, attrs.int('outputRank'));
  if (attrs.int('inferInputRankToMap', -1) !== SUMS_OVER_SEQUENCE) return result;
  return { value: b.op(ops.ReduceSum, [padded(b, requireSequence(result)), [0]], { keepdims: false }), dynamic: 1 };
}

function transposeTimes({ b, attrs }: Call, weights: Operand, x: Operand): Operand {
  const { value, dynamic } = weights;
  if (rankOf(weights) > 2) fail('ill-typed', 'only a vector or a matrix can be transposed');
  const turned =
    rankOf(weights) === 2
      ? transpose(b, value, [...range(dynamic), dynamic + 1, dynamic])
      : unsqueeze(b, flattened(b, weights).value, [dynamic + 1]);
  return multiply(b, laidOut(weights, turned), x, attrs.int('outputRank'));
}

/** The least that CNTK divides by. */
const LEAST_NORM = 1e-30;

/** CNTK's norms neither overflow nor vanish, which takes float64 here. */
function cosDistance({ b, operands }: Call): Operand {
  const [x, y] = operands.map((operand) => ops.castTo(b, flattened(b, operand).value, 'float64'));
  const { mul, div, max } = arithmetic(b);
  const sum = (terms: Value) => b.op(ops.ReduceSum, [terms, [-1]], { keepdims: false });
  const norm = (vector: Value) => max(b.op(ops.Sqrt, [sum(square(b, vector))]), LEAST_NORM);
  const leader = leaderOf(operands);
  return laidOut(leader, ops.castTo(b, div(sum(mul(x, y)), mul(norm(x), norm(y))), leader.value.dtype));
}

export const PRODUCTS: Converters = {
  Times: takes(2, times),
  TransposeTimes: takes(2, transposeTimes),
  CosDistance: takes(2, cosDistance),
};
