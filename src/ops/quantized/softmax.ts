// The quantised softmaxes. Their kernels fix the result's range, whatever its scale says.
import { DTYPES, limitsOf } from '../../base/dtype.ts';
import { attr } from '../../ir/attrs.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { LogSoftmax, Softmax } from '../nn/softmax.ts';
import { ReduceMax, ReduceSum } from '../tensor/reduce.ts';
import { type Call, centred, defineQuantized, saturated } from './define.ts';
import { FixedLog, FixedPoint, headroomOf, reciprocalOf } from './fixed-functions.ts';
import { factorOf, mulHigh, multiplierOf, rescale, roundingShift, shiftLeft } from './fixed-point.ts';
import { roundSteps, suitsFloats } from './float-rounding.ts';
import { sample } from './interpolation.ts';
import { tabulated } from './table.ts';

type AlongAxis = Call<{ readonly axis: number }>;

/** The integer bits of an exponent, and of the sum of the powers. */
const EXPONENT_BITS = 5;
const SUM_BITS = 12;

const sumOf = ({ b, attrs }: AlongAxis, terms: Value): Value => b.op(ReduceSum, [terms, [attrs.axis]]);

/** How many steps each element lies below the greatest. */
function distancesOf({ b, inputs: [x], attrs }: AlongAxis): Value {
  const wide = castTo(b, x, 'int32');
  return arithmetic(b).sub(b.op(ReduceMax, [wide, [attrs.axis]]), wide);
}

/** The powers of e for bytes, and what they were worked out from. Those beyond `reach` steps are 0. */
function powersOf(call: AlongAxis, beta: number) {
  const { b, operands } = call;
  const { sub, min } = arithmetic(b);
  const factor = Math.min(beta * operands[0].scales[0] * 2 ** (31 - EXPONENT_BITS), 2 ** 31 - 1);
  const reach = Math.floor((2 ** EXPONENT_BITS - 1) * 2 ** (31 - EXPONENT_BITS - multiplierOf(factor).exponent));
  const exponentAt = (distance: Value) => rescale(b, sub(0, min(distance, reach)), factorOf(factor));
  const distances = distancesOf(call);
  const powers = tabulated(b, castTo(b, distances, 'uint8'), (bytes) => {
    const distance = castTo(b, bytes, 'int32');
    const power = new FixedPoint(b, 32).decay(sub(0, exponentAt(distance)), EXPONENT_BITS);
    return b.op(Where, [b.op(Less, [reach, distance]), 0, power]);
  });
  return { factor, reach, exponentAt, distances, powers, total: sumOf(call, roundingShift(b, powers, SUM_BITS)) };
}

function softmaxOfBytes(call: AlongAxis, beta: number): Value {
  const { b, result } = call;
  const { add, sub, min } = arithmetic(b);
  const { powers, total } = powersOf(call, beta);
  const inverse = reciprocalOf(b, total);
  const shift = min(sub(SUM_BITS - DTYPES[result.dtype].bits, inverse.exponent), 32);
  return add(roundingShift(b, mulHigh(b, powers, inverse.fraction), shift), limitsOf(result.dtype)[0]);
}

/** The kernel for 16 bits has a table of e^x from −10 to 0, and one of 1 / (1 + x) from 0 to 1. */
const SPAN = 2 ** 16 - 1;
const WIDE_POWER = { scale: 10 / SPAN, zero: 2 ** 15 - 1, step: 2 / SPAN, at: Math.exp, rounded: Number };
const WIDE_INVERSE = { ...WIDE_POWER, scale: 1 / SPAN, zero: -(2 ** 15), at: (x: number) => 1 / (1 + x) };

function wideSoftmax(call: AlongAxis, beta: number): Value {
  const { b, operands } = call;
  const { add, sub, mul, min, max } = arithmetic(b);
  const factor = Math.fround(operands[0].scales[0] * beta) / WIDE_POWER.scale;
  const exponent = max(rescale(b, sub(0, distancesOf(call)), factorOf(factor)), -SPAN);
  const powers = sample(b, add(exponent, WIDE_POWER.zero), WIDE_POWER);
  const total = sumOf(call, powers);
  const headroom = headroomOf(b, total);
  const excess = roundingShift(b, sub(shiftLeft(b, total, headroom), 2 ** 30), 14);
  const inverse = sample(b, add(min(excess, SPAN), WIDE_INVERSE.zero), WIDE_INVERSE);
  return max(roundingShift(b, mul(powers, inverse), sub(30, headroom)), 0);
}

export const QuantizedSoftmax = defineQuantized(Softmax, {
  attrs: { beta: attr.float(1) },
  exact: (call) =>
    saturated(call, (call.inputs[0].dtype === 'int16' ? wideSoftmax : softmaxOfBytes)(call, call.attrs.beta)),
  fast(call) {
    const { b, attrs, operands } = call;
    if (!suitsFloats(call)) return undefined;
    const { mul } = arithmetic(b);
    const scores = mul(castTo(b, centred(call), 'float32'), attrs.beta * operands[0].scales[0]);
    return roundSteps(call, mul(b.op(Softmax, [scores], { axis: attrs.axis }), 2 ** 8));
  },
  real: ({ b, attrs: { axis, beta } }, x) => b.op(Softmax, [beta === 1 ? x : arithmetic(b).mul(x, beta)], { axis }),
});

/** Its results reach down to −16. */
const LOG_BITS = 4;

export const QuantizedLogSoftmax = defineQuantized(LogSoftmax, {
  exact(call) {
    const { b, result } = call;
    const { add, sub, max } = arithmetic(b);
    const { factor, reach, exponentAt, distances, total } = powersOf(call, 1);
    const logarithm = b.op(FixedLog, [total], { integer_bits: SUM_BITS, result_bits: EXPONENT_BITS });
    const { fraction, exponent } = multiplierOf(factor);
    const lowest = max(rescale(b, add(logarithm, -(2 ** 31)), factorOf(2 ** (31 - exponent) / fraction)), -reach - 1);
    const steps = roundingShift(b, sub(exponentAt(distances), logarithm), 31 - EXPONENT_BITS - LOG_BITS);
    const [least, most] = limitsOf(result.dtype);
    return saturated(call, b.op(Where, [b.op(Less, [lowest, sub(0, distances)]), add(steps, most), least]));
  },
});
