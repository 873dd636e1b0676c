// Quantised functions of one element.
import { DTYPES } from '../../base/dtype.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { rsqrt } from '../build/formulas.ts';
import { Clip, Elu, Gelu, HardSwish, LeakyRelu, Relu } from '../elementwise/activations.ts';
import { Abs, Exp, Log, Neg, Sigmoid, Sqrt, Tanh } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Less, Where } from '../elementwise/logic.ts';
import { applyAlike, type Call, centred, defineQuantized, fromSteps, requantize } from './define.ts';
import { FixedPoint, inverseRootOf } from './fixed-functions.ts';
import {
  factorOf,
  multiplierOf,
  rescale,
  rescaleBy,
  roundAway,
  roundingShift,
  saturatingShift,
  shiftLeft,
  shiftRight,
} from './fixed-point.ts';
import { requantizeAsFloats, suitsFloats } from './float-rounding.ts';
import { sample, wideSigmoid, wideTanh } from './interpolation.ts';
import { moved, movesFor, rescaled, stagesFor } from './nudges.ts';
import { dequantize, quantize } from './quantization.ts';
import { tabulated } from './table.ts';

const { fround } = Math;

const scaleOf = ({ operands }: Call): number => operands[0].scales[0];
const ratioOf = (call: Call): number => scaleOf(call) / call.result.scales[0];

/** A kernel that gives steps above zero, as a table. */
const byTable =
  <A>(steps: (call: Call<A>) => Value) =>
  (call: Call<A>): Value =>
    tabulated(call.b, call.inputs[0], (bytes) => fromSteps(call, steps({ ...call, inputs: [bytes] })));

/** The entries are the function's, in float32. Computing that in float64 makes them the same wherever they are folded. */
const sampledBytes = (float: AnyOp) =>
  byTable((call) => {
    const { b, result } = call;
    const { mul } = arithmetic(b);
    const x = mul(castTo(b, centred(call), 'float32'), scaleOf(call));
    const y = castTo(b, applyAlike(float, call, [castTo(b, x, 'float64')]), 'float32');
    return roundAway(b, mul(y, 1 / result.scales[0]));
  });

/** A function that kernels read from a table. `wide` gives its steps for an operand of 16 bits. */
const sampled = <A>(float: Op<A>, wide?: (call: Call<A>) => Value) =>
  defineQuantized(float, {
    exact: (call) => (wide && isWide(call) ? fromSteps(call, wide(call)) : sampledBytes(float)(call)),
  });

const isWide = ({ inputs }: Call): boolean => inputs[0].dtype === 'int16';

const interpolated = (call: Call, at: (x: number) => number): Value =>
  sample(call.b, centred(call), { scale: scaleOf(call), step: call.result.scales[0], at, rounded: fround });

export const QuantizedSigmoid = sampled(Sigmoid, (call) => wideSigmoid(call.b, centred(call), scaleOf(call)));
export const QuantizedTanh = sampled(Tanh, (call) => wideTanh(call.b, centred(call), scaleOf(call)));
export const QuantizedElu = sampled(Elu);
export const QuantizedGelu = sampled(Gelu);
export const QuantizedExp = sampled(Exp, (call) => interpolated(call, Math.exp));

export const QuantizedLog = sampled(Log);

/** Of floats. Unlike QuantizeLinear, it rounds halves away from zero. */
export const QuantizedFloat = defineQuantized(Neg, {
  name: 'Float',
  inputs: ['x'],
  exact(call) {
    const { b, inputs, result } = call;
    return fromSteps(call, roundAway(b, arithmetic(b).div(inputs[0], result.scales[0])));
  },
  real: (_, x) => x,
});

/** For a result that is never negative. */
const raised = (call: Call, y: Value): Value => moved(call.b, y, movesFor(call.result, scaleOf(call)).positive);

/** Changes the scale, and nothing else. With bounds, it is any of the ReLUs. */
export const QuantizedIdentity = defineQuantized(Relu, {
  name: 'Identity',
  exact: (call) =>
    ratioOf(call) === 1 ? fromSteps(call, centred(call)) : requantize(call, centred(call), factorOf(ratioOf(call))),
  fast: (call) =>
    suitsFloats(call) && DTYPES[call.inputs[0].dtype].bits === 8 && ratioOf(call) !== 1
      ? requantizeAsFloats(call, centred(call), factorOf(ratioOf(call)), 2)
      : undefined,
  real: (_, x) => x,
  nudged: (call, x) => (call.bounds[0] < 0 ? rescaled(call.b, x, call.result, scaleOf(call)) : raised(call, x)),
});

/** How a concatenation changes the scale of a part: in float32, with halves rounded away from zero. */
export const QuantizedPart = defineQuantized(Neg, {
  name: 'Part',
  seesStored: true,
  exact(call) {
    const { b, inputs, operands, result } = call;
    const { add, mul } = arithmetic(b);
    const factor = fround(scaleOf(call) * fround(1 / result.scales[0]));
    const scaled = mul(castTo(b, inputs[0], 'float32'), factor);
    return fromSteps(call, roundAway(b, add(scaled, -operands[0].zeros[0] * factor)));
  },
  real: (_, x) => x,
});

/** A comparison sees real numbers with this many bits after the point, as int32. */
export const COMPARED_BITS = 8;

export const QuantizedComparand = defineQuantized(Neg, {
  name: 'Comparand',
  exact: (call) => rescale(call.b, shiftLeft(call.b, centred(call), COMPARED_BITS), factorOf(scaleOf(call))),
  real: (_, x) => x,
  nudged: (call, x) => rescaled(call.b, x, call.result, scaleOf(call) / 2 ** COMPARED_BITS),
});

export const QuantizedAbs = defineQuantized(Abs, {
  exact: (call) => requantize(call, call.b.op(Abs, [centred(call)]), factorOf(ratioOf(call))),
  nudged: (call, x) => raised(call, call.b.op(Abs, [x])),
});

export const QuantizedLeakyRelu = defineQuantized(LeakyRelu, {
  exact(call) {
    const { b, attrs, result } = call;
    const x = centred(call);
    const slope = (scaleOf(call) * attrs.alpha) / result.scales[0];
    const below = rescale(b, x, factorOf(Math.abs(slope)));
    const above = rescale(b, x, factorOf(ratioOf(call)));
    return fromSteps(call, b.op(Where, [b.op(Less, [x, 0]), slope < 0 ? b.op(Neg, [below]) : below, above]));
  },
  // Each rounding is a LeakyRelu between two conversions, which onnxruntime runs as a table of 256 entries.
  nudged({ b, inputs, operands: [given], result, attrs: { alpha } }, x) {
    const leaky = (y: Value, slope: number) => b.op(LeakyRelu, [y], { alpha: slope });
    const [scale] = given.scales;
    const scaledBy = (factor: number) => ({ ...given, scales: [scale * factor] });
    const above = stagesFor(result, scale, 1);
    const below = stagesFor(result, scale * alpha, -Math.sign(alpha));
    const stored =
      above.first === 1 && below.first === 1
        ? inputs[0]
        : quantize(b, leaky(x, below.first / above.first), scaledBy(1 / above.first));
    return leaky(dequantize(b, stored, scaledBy(above.second)), (alpha * below.second) / above.second);
  },
});

/** The kernel works in 16 bits, on an operand that is made 128 times finer. */
export const QuantizedHardSwish = defineQuantized(HardSwish, {
  exact: byTable((call) => {
    const { b, result } = call;
    const { add, mul, div } = arithmetic(b);
    const fixed = new FixedPoint(b, 16);
    const [toResult, toRamp] = [result.scales[0], 3 / 2 ** 15].map((unit) => {
      const { fraction, exponent } = multiplierOf(fround(scaleOf(call) / 128 / unit));
      return { fraction: Math.min(Math.round(fraction / 2 ** 16), fixed.one), exponent };
    });
    const x = shiftLeft(b, centred(call), 7);
    const grown = b.op(Clip, [mul(x, 2 ** Math.min(Math.max(toRamp.exponent - 1, 0), 15)), -fixed.one - 1, fixed.one]);
    const product = fixed.times(grown, toRamp.fraction);
    const third =
      toRamp.exponent > 0 ? saturatingShift(b, product, 1, 16) : roundingShift(b, product, -toRamp.exponent);
    const ramp = shiftRight(b, add(third, 2 ** 15), 1);
    const y = div(mul(ramp, fixed.times(x, toResult.fraction)), 2 ** 15);
    return roundingShift(b, y, Math.max(-toResult.exponent, 0));
  }),
});

export const QuantizedRsqrt = defineQuantized(Sqrt, {
  name: 'Rsqrt',
  exact: byTable((call) => {
    const { b, result } = call;
    const x = centred(call);
    const { fraction, exponent } = inverseRootOf(b, x);
    const root = rescaleBy(b, b.scalar('int32', 1), fraction, arithmetic(b).add(exponent, 20));
    const factor = 2 ** -20 / fround(fround(Math.sqrt(scaleOf(call))) * result.scales[0]);
    return b.op(Where, [b.op(Equal, [x, 0]), 2 ** 16, rescale(b, root, factorOf(factor))]);
  }),
  real: ({ b }, x) => rsqrt(b, x),
});
