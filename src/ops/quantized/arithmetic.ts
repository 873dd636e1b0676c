// Quantised operators of two operands that broadcast.
import { DTYPES } from '../../base/dtype.ts';
import { attr } from '../../ir/attrs.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { square, squaredDifference } from '../build/formulas.ts';
import { PRelu } from '../elementwise/activations.ts';
import { Abs, Add, Div, Mul, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { applyAlike, type Call, centred, defineQuantized, fromSteps, requantize } from './define.ts';
import { headroomOf, reciprocalOf } from './fixed-functions.ts';
import { factorOf, mulHigh, multiplierOf, rescale, roundingShift, shiftLeft } from './fixed-point.ts';
import { requantizeAsFloats, roundSteps, Scale, suitsFloats, tiesAway } from './float-rounding.ts';
import { moved, movesFor, rescaled } from './nudges.ts';
import { factorsOf, KERNEL_ATTRS, requantizeProduct } from './products.ts';

const { fround } = Math;
const inputs = ['a:tensor', 'b:tensor'];

const scalesOf = ({ operands, result }: Call): number[] => [...operands, result].map(({ scales }) => scales[0]);

/** Both operands in one `unit`, which is `bits` finer than twice the coarser of theirs. */
function aligned(call: Call, bits: number): { terms: Value[]; unit: number } {
  const { b } = call;
  const scales = scalesOf(call).slice(0, 2);
  const common = 2 * Math.max(...scales);
  const terms = scales.map((scale, i) => rescale(b, shiftLeft(b, centred(call, i), bits), factorOf(scale / common)));
  return { terms, unit: common / 2 ** bits };
}

/** With `shifts`, each operand's scale is the result's over a power of two, and each is rounded apart. */
const additive = (float: typeof Add, sign: number) =>
  defineQuantized(float, {
    inputs,
    attrs: { shifts: attr.bool(false) },
    exact(call) {
      const { b, result } = call;
      const shifted = (scale: number, i: number) =>
        roundingShift(b, centred(call, i), Math.round(Math.log2(result.scales[0] / scale)));
      if (call.attrs.shifts) return fromSteps(call, b.op(float, scalesOf(call).slice(0, 2).map(shifted)));
      const { terms, unit } = aligned(call, DTYPES[result.dtype].bits === 8 ? 20 : 15);
      return requantize(call, b.op(float, terms), factorOf(unit / result.scales[0]));
    },
    fast(call) {
      const { b, operands } = call;
      if (!suitsFloats(call)) return undefined;
      const [first, second, step] = scalesOf(call);
      const factors = [first / step, (sign * second) / step];
      const offset = b.scalar('float32', -factors[0] * operands[0].zeros[0] - factors[1] * operands[1].zeros[0]);
      const steps = factors.reduce((total, factor, i) => b.op(Scale, [call.inputs[i], factor, total]), offset);
      return roundSteps(call, steps, tiesAway(factors));
    },
  });

export const QuantizedAdd = additive(Add, 1);
export const QuantizedSub = additive(Sub, -1);

const productOf = (call: Call): Value => arithmetic(call.b).mul(centred(call, 0), centred(call, 1));

export const QuantizedMul = defineQuantized(Mul, {
  inputs,
  attrs: KERNEL_ATTRS,
  exact: (call) => requantizeProduct(call, productOf(call), call.attrs.kernel),
  fast: (call) =>
    suitsFloats(call) && call.inputs[0].dtype !== 'int16'
      ? requantizeAsFloats(call, productOf(call), factorsOf(call, call.attrs.kernel), 2)
      : undefined,
  nudged(call, x, y) {
    const [first, second] = scalesOf(call);
    return rescaled(call.b, applyAlike(Mul, call, [x, y]), call.result, first * second);
  },
});

function quotientFactor(call: Call): number {
  const [first, second, step] = scalesOf(call);
  return fround(first / fround(second * step));
}

export const QuantizedDiv = defineQuantized(Div, {
  inputs,
  exact(call) {
    const { b } = call;
    const { sub, min, max } = arithmetic(b);
    const { fraction, exponent } = multiplierOf(quotientFactor(call));
    const [given, divisor] = [0, 1].map((i) => centred(call, i));
    const x = b.op(Where, [b.op(Less, [divisor, 0]), sub(0, given), given]);
    const inverse = reciprocalOf(b, b.op(Abs, [divisor]));
    const headroom = headroomOf(b, max(x, sub(-1, x)));
    const quotient = mulHigh(b, shiftLeft(b, x, headroom), inverse.fraction);
    const shift = min(max(sub(sub(headroom, inverse.exponent), exponent), 0), 32);
    return fromSteps(call, roundingShift(b, mulHigh(b, quotient, fraction), shift));
  },
  fast(call) {
    const { b } = call;
    const factor = quotientFactor(call);
    // The last bits of the kernel's reciprocal decide its ties.
    if (!suitsFloats(call) || tiesAway([factor])) return undefined;
    const [x, divisor] = [0, 1].map((i) => castTo(b, centred(call, i), 'float32'));
    return roundSteps(call, b.op(Div, [b.op(Mul, [x, factor]), divisor]));
  },
});

export const QuantizedSquaredDifference = defineQuantized(Sub, {
  name: 'SquaredDifference',
  inputs,
  exact(call) {
    const { b, result } = call;
    const { terms, unit } = aligned(call, 7);
    return fromSteps(call, rescale(b, square(b, b.op(Sub, terms)), factorOf(unit ** 2 / result.scales[0])));
  },
  real: ({ b }, x, y) => squaredDifference(b, x, y),
});

export const QuantizedPRelu = defineQuantized(PRelu, {
  inputs,
  exact(call) {
    const { b } = call;
    const [scale, , step] = scalesOf(call);
    const x = centred(call);
    const below = rescale(b, productOf(call), factorsOf(call, 'usual'));
    return fromSteps(call, b.op(Where, [b.op(Less, [x, 0]), below, rescale(b, x, factorOf(scale / step))]));
  },
  nudged(call, x, slopes) {
    const { b, result } = call;
    const [first, second] = scalesOf(call);
    const { positive, negative } = movesFor(result, first * second);
    const above = movesFor(result, first).positive;
    const y = b.op(PRelu, [x, slopes]);
    if (positive === above && negative === above) return moved(b, y, above);
    const below = b.op(Where, [b.op(Less, [slopes, 0]), b.scalar(x.dtype, positive), negative]);
    return b.op(Add, [y, b.op(Where, [b.op(Less, [x, 0]), below, above])]);
  },
});
