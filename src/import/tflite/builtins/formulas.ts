// Small builtins that no TensorFlow operator matches.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import { bucketize, floorDiv, signOrZero } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { updateSlice } from '../../tf-ops/update-slice.ts';
import type { Converters } from '../call.ts';
import { activate, RELU, RELU_N1_TO_1, RELU6 } from './activation.ts';

export const FORMULAS: Converters = {
  DEQUANTIZE(call) {
    const { b } = call;
    const x = call.input(0);
    if (x.dtype === 'float32') return x;
    if (!isFloat(x.dtype)) fail('invalid-model', 'the operand has no scale');
    const { constant } = x;
    if (!constant) return ops.castTo(b, x, 'float32');
    return b.constant(new Tensor('float32', constant.dims, () => ops.castTensor(constant, 'float32').data));
  },
  // Reading the operand as real numbers, and storing the result, is all that this does.
  QUANTIZE: (call) => call.input(0),
  RELU: (call) => activate(call.b, call.input(0), RELU),
  RELU6: (call) => activate(call.b, call.input(0), RELU6),
  RELU_N1_TO_1: (call) => activate(call.b, call.input(0), RELU_N1_TO_1),
  RELU_0_TO_1: (call) => call.b.op(ops.Clip, [call.input(0), 0, 1]),
  LEAKY_RELU: (call) => call.b.op(ops.LeakyRelu, [call.input(0)], call.options(options.LeakyRelu)),
  PRELU: (call) => call.b.op(ops.PRelu, [call.input(0), call.input(1)]),
  SIGN: (call) => signOrZero(call.b, call.input(0)),
  // The kernel divides in float64, where 0.5 over the float32 nearest to 0.1 is below 5.
  FLOOR_DIV(call) {
    const { b } = call;
    const { dtype } = call.input(0);
    const [x, y] = [0, 1].map((i) => ops.castTo(b, call.input(i), isFloat(dtype) ? 'float64' : dtype));
    return ops.castTo(b, floorDiv(b, x, y), dtype);
  },
  HARD_SWISH: (call) => call.b.op(ops.HardSwish, [call.input(0)]),
  GELU: (call) =>
    call.b.op(ops.Gelu, [call.input(0)], { approximate: call.options(options.Gelu).approximate ? 'tanh' : 'none' }),
  BUCKETIZE: (call) => bucketize(call.b, call.input(0), Array.from(call.options(options.Bucketize).boundaries)),
  DYNAMIC_UPDATE_SLICE: (call) => updateSlice(call.b, call.input(0), call.input(1), call.input(2)),
};
