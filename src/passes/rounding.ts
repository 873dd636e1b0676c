// Where a model may rely on how its floats are rounded. Every rewrite that regroups float arithmetic asks here.

import { isFloat } from '../base/dtype.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Node, Value } from '../ir/graph.ts';
import type { AnyOp } from '../ir/op.ts';
import * as ops from '../ops/index.ts';
import { scalarValue, successors } from './match.ts';

/** Adding this much leaves a float32 so few bits that it can only be meant to round. */
const ROUNDING_TERM = 2 ** 16;

export const isRoundingTerm = (term: number): boolean => Math.abs(term) >= ROUNDING_TERM;

/** Whether a term is so much larger than the total that adding it first drops bits that would show: `x + 2^23 - 2^23`. */
export const cancels = (term: number, total: number): boolean =>
  !(Math.abs(term) <= 128 * Math.max(Math.abs(total), 1));

/** Whether a term, such as an epsilon, is lost in the rounded sum of itself and another. */
export const isSwallowed = (term: number, other: number, total: number): boolean =>
  !(Math.abs(total - other - term) <= 0.01 * Math.abs(term));

/** A factor outside this range is there to overflow or to vanish. */
export const isModerate = (factor: number): boolean => Math.abs(factor) > 1e-12 && Math.abs(factor) < 1e12;

export const SAMPLED_WEIGHTS = 64;
const MIN_IRREGULAR_WEIGHTS = 8;

export const isIrregular = (weight: number): boolean => !Number.isInteger(weight * 2 ** 8);

/**
 * Whether weights are as irregular as training leaves them. The last bits of a product with such weights depend
 * on the order of its sum, so no model can rely on them. It can with a box filter, or with small whole numbers.
 */
export function isLearnt(weights: Tensor | undefined): boolean {
  if (!weights) return false;
  const sample = weights.excerpt(0, Math.min(weights.size, SAMPLED_WEIGHTS)).numbers();
  return new Set(Array.from(sample).filter(isIrregular)).size >= MIN_IRREGULAR_WEIGHTS;
}

const PRODUCTS: readonly AnyOp[] = [ops.MatMul, ops.Gemm, ops.Conv, ops.ConvTranspose];
const MAX_FOLLOWED = 48;

/** Whether one of the nearest nodes that a float flows into is such a node. */
function flowsInto(value: Value, isSought: (node: Node) => boolean): boolean {
  const reached = new Set([value]);
  for (const source of reached) {
    if (source.users.size > MAX_FOLLOWED) continue;
    for (const user of source.users) {
      if (isSought(user)) return true;
      if (reached.size > MAX_FOLLOWED || (PRODUCTS.includes(user.op) && isLearnt(user.inputs[1]?.constant))) continue;
      for (const next of successors(user, source)) if (isFloat(next.dtype)) reached.add(next);
    }
  }
  return false;
}

const ROUNDINGS: readonly AnyOp[] = [ops.Floor, ops.Ceil, ops.Round, ops.Mod, ops.Range, ops.OneHot];

function rounds({ op, inputs, outputs }: Node): boolean {
  if (op === ops.Add || op === ops.Sub) return inputs.some((term) => isRoundingTerm(scalarValue(term) ?? 0));
  if (op === ops.Cast || op === ops.CastLike || op === ops.BitCast) return !isFloat(outputs[0].dtype);
  return ROUNDINGS.includes(op);
}

const THRESHOLDS: readonly AnyOp[] = [
  ops.Equal,
  ops.Less,
  ops.LessOrEqual,
  ops.Greater,
  ops.GreaterOrEqual,
  ops.Sign,
  ops.NonZero,
  ops.ThresholdedRelu,
  ops.Shrink,
  ops.QuantizeLinear,
];

/** Whether a float soon becomes a whole number, such as an index, which its last bit can change by one. */
export const isRoundedSoon = (value: Value): boolean => flowsInto(value, rounds);

/** Whether the last bit of a float may soon decide a whole number, or the side of a threshold. */
export const lastBitMatters = (value: Value): boolean =>
  flowsInto(value, (node) => rounds(node) || THRESHOLDS.includes(node.op));
