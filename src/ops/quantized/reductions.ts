// Quantised operators whose every result comes from many elements.
import { DTYPES } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { square } from '../build/formulas.ts';
import { productOf, sizesOf, sizeValue } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { LpNormalization } from '../nn/normalization.ts';
import { AveragePool, windowCounts } from '../nn/pool.ts';
import { ReduceL2, ReduceMean, ReduceSum, reducedAxes } from '../tensor/reduce.ts';
import { applyAlike, type Call, centred, defineQuantized, fromSteps, saturated } from './define.ts';
import { headroomOf, inverseRootOf } from './fixed-functions.ts';
import { factorOf, multiplierOf, rescale, rescaleBy, roundAway, shiftLeft } from './fixed-point.ts';
import { blended, rescaled } from './nudges.ts';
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
  nudged(call, x, axes) {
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
  nudged(call, x) {
    const { kernel_shape, pads } = call.attrs;
    const y = applyAlike(AveragePool, call, [x]);
    const count = kernel_shape.reduce((all, size) => all * size);
    const hasTies = typeof pads === 'string' || pads.some(Boolean) || (count % 2 === 0 && count <= MAX_TIED_WINDOW);
    return hasTies ? blended(call.b, y, call.result) : y;
  },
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
