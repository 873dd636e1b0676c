// Small builtins that no TensorFlow operator matches.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  bucketize,
  countTo,
  floorDiv,
  larger,
  minus,
  signOrZero,
  sizeOf,
  sizesIn,
  smaller,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Converter, Converters } from '../call.ts';
import { activate, RELU, RELU_N1_TO_1, RELU6 } from './activation.ts';

/** Writes `update` into `x` at a corner, which is moved so that all of it fits. */
const updateSlice: Converter = (call) => {
  const { b } = call;
  const x = call.input(0);
  const update = call.input(1);
  const corner = sizesIn(b, call.input(2), 'the corner');
  if (corner.length !== x.rank || update.rank !== x.rank) fail('ill-typed', 'the operands differ in rank');
  const partial = range(x.rank).filter((axis) => x.shape[axis] !== update.shape[axis]);
  const positions = partial.map((axis) => {
    const length = sizeOf(b, update, axis);
    const start = larger(b, smaller(b, corner[axis], minus(b, sizeOf(b, x, axis), length)), 0);
    return b.op(ops.Add, [countTo(b, length), start]);
  });
  // The slab around the update is cut out axis by axis, and put back in the opposite order.
  const put = (whole: Value, i: number): Value => {
    if (i === partial.length) return update;
    const axis = partial[i];
    const slab = i + 1 < partial.length ? put(b.op(ops.Gather, [whole, positions[i]], { axis }), i + 1) : update;
    const along = unsqueeze(b, positions[i], range(x.rank - 1 - axis, 1));
    return b.op(ops.ScatterElements, [whole, b.op(ops.Expand, [along, b.op(ops.Shape, [slab])]), slab], { axis });
  };
  return put(x, 0);
};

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
  DYNAMIC_UPDATE_SLICE: updateSlice,
};
