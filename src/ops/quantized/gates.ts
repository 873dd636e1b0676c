// The functions within TFLite's integer LSTM. They take and give int16.
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { square } from '../build/formulas.ts';
import { Sigmoid, Tanh } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { LayerNormalization } from '../nn/normalization.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { type Call, centred, defineQuantized, fromSteps } from './define.ts';
import { FixedGate, FixedPoint, inverseRootOf } from './fixed-functions.ts';
import { factorOf, rescale, rescaleBy, roundingShift } from './fixed-point.ts';
import { dequantize, perTensor } from './quantization.ts';

/** The operand's scale is a power of two, and the result's is 2^−15. */
const gateForms = (name: 'sigmoid' | 'tanh') => ({
  exact(call: Call): Value {
    const integer_bits = 15 + Math.round(Math.log2(call.operands[0].scales[0]));
    const ofMagnitude = (x: Value) => call.b.op(FixedGate, [x], { name, integer_bits });
    return castTo(call.b, new FixedPoint(call.b, 16).bySymmetry(name, centred(call), ofMagnitude), 'int16');
  },
});

export const QuantizedGateSigmoid = defineQuantized(Sigmoid, { name: 'GateSigmoid', ...gateForms('sigmoid') });
export const QuantizedGateTanh = defineQuantized(Tanh, { name: 'GateTanh', ...gateForms('tanh') });

/** What TFLite's float kernel adds to a variance. */
export const GATE_EPSILON = 1e-8;

/** A normalised element has ten bits after the point. */
const UNIT = 2 ** 10;

/** Normalises the last axis, and applies weights and a bias. */
export const QuantizedGateNormalization = defineQuantized(LayerNormalization, {
  name: 'GateNormalization',
  inputs: ['x:tensor', 'weights:tensor', 'bias:int'],
  exact(call) {
    const { b, inputs, operands, result } = call;
    const { add, sub, mul, div } = arithmetic(b);
    const [scale] = operands[1].scales;
    const x = centred(call);
    const count = Number(inputs[1].shape[0]);
    const total = (terms: Value) => b.op(ReduceSum, [castTo(b, terms, 'int64'), [-1]]);
    const mean = div(mul(total(x), UNIT), count);
    const spread = sub(mul(total(square(b, x)), Math.floor(UNIT ** 2 / count)), square(b, mean));
    const variance = castTo(b, div(spread, UNIT ** 2), 'int32');
    const guard = Math.max(1, Math.floor(Math.fround(10000 * scale)));
    const { fraction, exponent } = inverseRootOf(b, b.op(Where, [b.op(Less, [variance, 1]), guard, variance]));
    const normal = rescaleBy(b, sub(mul(x, UNIT), castTo(b, mean, 'int32')), fraction, exponent);
    const weighted = roundingShift(b, add(mul(normal, centred(call, 1)), inputs[2]), Math.log2(UNIT));
    return fromSteps(call, rescale(b, weighted, factorOf(scale / result.scales[0])));
  },
  real({ b, operands }, x, weights, bias) {
    const offsets = dequantize(b, bias, perTensor(bias.dtype, operands[1].scales[0] / UNIT));
    return b.op(LayerNormalization, [x, weights, offsets], { epsilon: GATE_EPSILON });
  },
});
