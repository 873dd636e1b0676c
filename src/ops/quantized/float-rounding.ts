// Requantising in float32, which takes a third of the instructions of fixed point where there are vectors.
import { DTYPES } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { roundToNarrow } from '../../loop-ir/math/narrow.ts';
import { type Call, isRectified, storedBounds } from './define.ts';
import { type Factors, multiplierOf } from './fixed-point.ts';

/** x × factor + offset, as float32. It may be rounded once or twice. */
export const Scale = defineOp({
  name: 'Scale',
  inputs: ['x:tensor', 'factor', 'offset'],
  elementwise: true,
  infer: (operands, _, context) => tensorType('float32', context.broadcast(...operands.map(({ shape }) => shape))),
  lower: (operands, _, context) =>
    context.elementwise(operands, (x, factor, offset) => e.addProduct(offset, e.mul(e.cast(x, 'float32'), factor))),
});

const SIGN_BIT = -(2 ** 31);

/** Moves `x` away from 0 by `outwards`, rounds it, adds the zero point, and keeps it from `low` to `high`. */
export const RoundToInteger = defineOp({
  name: 'RoundToInteger',
  inputs: ['x', 'outwards?'],
  attrs: { to: attr.dtype(), zero: attr.int(), low: attr.int(), high: attr.int() },
  elementwise: true,
  infer: ([x], { to }) => tensorType(to, x.shape),
  lower: ([x, outwards], { to, zero, low, high }, context) =>
    context.elementwise(outwards ? [x, outwards] : [x], (y, by) => {
      const sign = e.and(e.bitcast(y, 'int32'), SIGN_BIT);
      const moved = by ? e.add(y, e.bitcast(e.or(sign, e.bitcast(by, 'int32')), 'float32')) : y;
      return roundToNarrow(moved, to, zero, [low, high]);
    }),
});

/** In steps: more than float32 loses in a byte, so that it decides a tie. */
const TIE_BREAK = 2 ** -15;

/** Whether a factor has so few bits that its products are often halves. */
const makesTies = (factor: number): boolean => Number.isInteger(factor * 2 ** 14);

/** Only in a byte is float32's error rarely enough to cross a boundary. */
export const suitsFloats = ({ result }: Call): boolean => DTYPES[result.dtype].bits === 8;

/** The result, from steps above zero that are still to be rounded. */
export function roundSteps(call: Call, steps: Value, outwards?: Input): Value {
  const { dtype, zeros } = call.result;
  const [low, high] = storedBounds(call);
  return call.b.op(RoundToInteger, [steps, outwards], { to: dtype, zero: zeros[0], low, high });
}

export const tiesAway = (factors: readonly number[]): number | undefined =>
  factors.some(makesTies) ? TIE_BREAK : undefined;

/** The result of (`sums` + `bias`) × `factors`, where a kernel rounds that once, or twice as `rescale` does. */
export function requantizeAsFloats(call: Call, sums: Value, factors: Factors, roundings: 1 | 2, bias?: Tensor): Value {
  const given = factors.numbers();
  const biases = bias?.numbers() ?? [0];
  const like = biases.length > given.length && bias ? bias : factors;
  const each = (dims: readonly number[], element: (factor: number, i: number) => number) =>
    Tensor.generate('float32', dims, (i) => element(given[i % given.length], i));
  const tieBreak = (factor: number) => (makesTies(factor) ? TIE_BREAK : 0);
  // Rounding twice moves each boundary towards zero by half a step of the first rounding, which takes halves up.
  const upwards = (factor: number) => (roundings === 2 ? tieBreak(factor) : 0);
  const outwards = (factor: number) => {
    const { exponent } = multiplierOf(factor);
    return roundings === 1 ? tieBreak(factor) : exponent < 0 ? 2 ** (exponent - 1) : 0;
  };
  const isSigned = !isRectified(call);
  const offset = (factor: number, i: number) =>
    biases[i % biases.length] * factor + upwards(factor) + (isSigned ? 0 : outwards(factor));
  const steps = call.b.op(Scale, [sums, each(factors.dims, (factor) => factor), each(like.dims, offset)]);
  return roundSteps(call, steps, isSigned && given.some(outwards) ? each(factors.dims, outwards) : undefined);
}
