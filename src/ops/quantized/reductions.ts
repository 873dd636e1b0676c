// Quantised operators whose every result comes from many elements.
import { DTYPES, limitsOf } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { square } from '../build/formulas.ts';
import { productOf, sizesOf, sizeValue } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { LpNormalization } from '../nn/normalization.ts';
import { AveragePool, windowCounts } from '../nn/pool.ts';
import { Softmax } from '../nn/softmax.ts';
import { ReduceL2, ReduceMax, ReduceMean, ReduceSum, reducedAxes } from '../tensor/reduce.ts';
import { applyAlike, type Call, centred, defineQuantized, fromSteps, saturated } from './define.ts';
import { FixedPoint, headroomOf, inverseRootOf, reciprocalOf } from './fixed-functions.ts';
import {
  factorOf,
  mulHigh,
  multiplierOf,
  rescale,
  rescaleBy,
  roundAway,
  roundingShift,
  shiftLeft,
} from './fixed-point.ts';
import { blended, rescaled } from './nudges.ts';
import { tabulated } from './table.ts';
import { WindowSum } from './window-sum.ts';

const ratioOf = ({ operands, result }: Call): number => operands[0].scales[0] / result.scales[0];
const sumOf = (call: Call): Value => applyAlike(ReduceSum, call, [centred(call), call.inputs[1]]);

const inputs = ['x:tensor', 'axes:int64?'];

export const QuantizedReduceSum = defineQuantized(ReduceSum, {
  inputs,
  exact: (call) => fromSteps(call, rescale(call.b, sumOf(call), factorOf(ratioOf(call)))),
});

export const QuantizedReduceMean = defineQuantized(ReduceMean, {
  inputs,
  // The count divides the multiplier, which is first shifted by its logarithm.
  exact(call) {
    const { b, attrs } = call;
    const { sub, div, min, max } = arithmetic(b);
    const [x, listed] = call.inputs;
    const axes = reducedAxes(x.rank, listed?.tensor, attrs);
    if (!axes) return refuse('its axes are not known');
    const count = max(sizeValue(b, productOf(b, sizesOf(b, x, axes))), 1);
    const { fraction, exponent } = multiplierOf(ratioOf(call));
    const shift = min(sub(30, headroomOf(b, castTo(b, count, 'int32'))), 31 + exponent);
    const divided = div(shiftLeft(b, fraction, castTo(b, shift, 'int64')), count);
    return fromSteps(call, rescaleBy(b, sumOf(call), castTo(b, divided, 'int32'), sub(exponent, shift)));
  },
  real(call, x, axes) {
    const y = applyAlike(ReduceMean, call, [x, axes]);
    const [given, left] = [x, y].map(({ tensor }) => tensor.shape && dim.product(tensor.shape));
    const count = given !== undefined && left ? dim.floorDiv(given, left) : undefined;
    const isKnown = typeof count === 'number' && count > 0;
    return isKnown ? rescaled(call.b, y, call.result, call.operands[0].scales[0], count) : y;
  },
});

/** Past this many elements, fewer than one mean in a hundred is a tie that goes the wrong way. */
const MAX_TIED_WINDOW = 50;

/** It averages the stored integers, whatever their scale. */
export const QuantizedAveragePool = defineQuantized(AveragePool, {
  seesStored: true,
  exact(call) {
    const { b, attrs } = call;
    const [x] = call.inputs;
    const count = attrs.kernel_shape.reduce((all, size) => all * size);
    // Within 23 bits no quotient is rounded to a half that it is not.
    const dtype = count * 2 ** DTYPES[x.dtype].bits < 2 ** 23 ? 'float32' : 'float64';
    const sums = castTo(b, applyAlike(WindowSum, call, [x]), dtype);
    return saturated(call, roundAway(b, arithmetic(b).div(sums, windowCounts(b, x, attrs, dtype))));
  },
  real(call, x) {
    const { kernel_shape, pads } = call.attrs;
    const y = applyAlike(AveragePool, call, [x]);
    const count = kernel_shape.reduce((all, size) => all * size);
    const hasTies = typeof pads === 'string' || pads.some(Boolean) || (count % 2 === 0 && count <= MAX_TIED_WINDOW);
    return hasTies ? blended(call.b, y, call.result) : y;
  },
});

/** The integer bits of an exponent, and of the sum of the powers. */
const EXPONENT_BITS = 5;
const SUM_BITS = 12;

/** Of bytes. The result's range is from 0 to 1, whatever its scale says. */
export const QuantizedSoftmax = defineQuantized(Softmax, {
  attrs: { beta: attr.float(1) },
  exact(call) {
    const { b, operands, result, attrs } = call;
    const { add, sub, min } = arithmetic(b);
    const [x] = call.inputs;
    const factor = Math.min(attrs.beta * operands[0].scales[0] * 2 ** (31 - EXPONENT_BITS), 2 ** 31 - 1);
    const reach = Math.floor((2 ** EXPONENT_BITS - 1) * 2 ** (31 - EXPONENT_BITS - multiplierOf(factor).exponent));
    const wide = castTo(b, x, 'int32');
    const distances = castTo(b, sub(b.op(ReduceMax, [wide, [attrs.axis]]), wide), 'uint8');
    const powers = tabulated(b, distances, (bytes) => {
      const distance = castTo(b, bytes, 'int32');
      const exponent = sub(0, rescale(b, sub(0, min(distance, reach)), factorOf(factor)));
      return b.op(Where, [b.op(Less, [reach, distance]), 0, new FixedPoint(b, 32).decay(exponent, EXPONENT_BITS)]);
    });
    const inverse = reciprocalOf(b, b.op(ReduceSum, [roundingShift(b, powers, SUM_BITS), [attrs.axis]]));
    const shift = min(sub(SUM_BITS - DTYPES[result.dtype].bits, inverse.exponent), 32);
    const steps = roundingShift(b, mulHigh(b, powers, inverse.fraction), shift);
    return saturated(call, add(steps, limitsOf(result.dtype)[0]));
  },
  real: ({ b, attrs: { axis, beta } }, x) => b.op(Softmax, [beta === 1 ? x : arithmetic(b).mul(x, beta)], { axis }),
});

/** What TFLite's float kernel divides by at least. */
export const NORM_FLOOR = 1e-6;

/** Of bytes. The result's range is from −1 to 1. */
export const QuantizedL2Normalization = defineQuantized(LpNormalization, {
  name: 'L2Normalization',
  seesStored: true,
  exact(call) {
    const { b, attrs } = call;
    const x = centred(call);
    const { fraction, exponent } = inverseRootOf(b, b.op(ReduceSum, [square(b, x), [attrs.axis]]));
    const { add } = arithmetic(b);
    const isUnsigned = call.result.dtype === 'uint8';
    return fromSteps(
      call,
      isUnsigned ? rescaleBy(b, shiftLeft(b, x, 7), fraction, exponent) : rescaleBy(b, x, fraction, add(exponent, 7)),
    );
  },
  real({ b, attrs }, x) {
    const { div, max } = arithmetic(b);
    return div(x, max(b.op(ReduceL2, [x, [attrs.axis]]), NORM_FLOOR));
  },
});
