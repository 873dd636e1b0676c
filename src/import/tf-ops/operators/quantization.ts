// Fake quantisation, as arithmetic: QuantizeLinear rounds halves to even, and TensorFlow mostly rounds them up.
import { range } from '../../../base/arrays.ts';
import { limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { arithmetic, broadcastAlong, scalarOf, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';

const FLOAT32_MAX = (2 - 2 ** -23) * 2 ** 127;

const roundHalfUp = (b: Builder, x: Value): Value => b.op(ops.Floor, [b.op(ops.Add, [x, 0.5])]);

const clamp = (b: Builder, x: Value, low: Value, high: Value): Value =>
  low.tensor.shape?.length === 0 ? b.op(ops.Clip, [x, low, high]) : b.op(ops.Min, [b.op(ops.Max, [x, low]), high]);

/** The range is nudged so that zero is one of its levels. Each step is TensorFlow's own, since rounding decides ties. */
function fakeQuantize({ op, b, attrs }: Call, x: Value, min: Value, max: Value): Value {
  const first = Number(attrs.bool('narrow_range', false));
  const last = 2 ** attrs.int('num_bits', 8) - 1;
  const width = b.op(ops.Sub, [max, min]);
  // A range that was never trained is empty, and gives zeros.
  const usable = b.op(ops.Where, [b.op(ops.Equal, [width, 0]), 1, width]);
  const [step, divisor] = [width, usable].map((span) => b.op(ops.Div, [span, last - first]));
  const exactZero = b.op(ops.Sub, [first, b.op(ops.Div, [min, divisor])]);
  const zero = roundHalfUp(b, b.op(ops.Clip, [exactZero, first, last]));
  const [low, high] = [first, last].map((level) => b.op(ops.Mul, [b.op(ops.Sub, [level, zero]), step]));
  const shifted = b.op(ops.Sub, [clamp(b, x, low, high), low]);
  const levels =
    op === 'FakeQuantWithMinMaxVars'
      ? b.op(ops.Div, [shifted, divisor])
      : b.op(ops.Mul, [shifted, b.op(ops.Div, [last - first, usable])]);
  return b.op(ops.Mul, [roundHalfUp(b, b.op(ops.Sub, [levels, b.op(ops.Sub, [zero, first])])), step]);
}

const withFedRange: Converter = (call) => fakeQuantize(call, call.inputs[0], call.inputs[1], call.inputs[2]);

/** The scale is symmetric, and the widest that covers the range. */
const quantizeAndDequantize: Converter = ({ b, inputs: [x, min, max, fedBits], attrs }) => {
  const bits = fedBits ? requireNumber(fedBits, 'the number of bits') : attrs.int('num_bits', 8);
  const signed = attrs.bool('signed_input', true);
  const narrow = attrs.bool('narrow_range', false);
  const given = attrs.bool('range_given', Boolean(fedBits));
  const axis = attrs.int('axis', -1);
  if (axis < -1) fail('invalid-model', `axis=${axis} is out of range`);
  const levels = signed ? [Number(narrow) - 2 ** (bits - 1), 2 ** (bits - 1) - 1] : [0, 2 ** bits - 1];
  const measured = (op: typeof ops.ReduceMin) =>
    axis < 0
      ? b.op(op, [x], { keepdims: false })
      : b.op(op, [x, range(x.rank).toSpliced(axis, 1)], { noop_with_empty_axes: true });
  const ends = given
    ? [min, max].map((end) => (axis < 0 ? end : unsqueeze(b, end, range(x.rank - axis - 1, 1))))
    : [ops.ReduceMin, ops.ReduceMax].map(measured);
  const scales = ends.map((end, i) => {
    const reaches = b.op(ops.Greater, [b.op(ops.Mul, [end, levels[i]]), 0]);
    return b.op(ops.Where, [reaches, b.op(ops.Div, [levels[i], end]), FLOAT32_MAX]);
  });
  const steps = ends.map((end, i) => b.op(ops.Div, [end, levels[i] || 1]));
  const step = b.op(ops.Where, [b.op(ops.Less, scales), ...steps]);
  const [low, high] = levels.map((level) => b.op(ops.Mul, [step, level]));
  const scaled = b.op(ops.Mul, [given ? clamp(b, x, low, high) : x, b.op(ops.Min, scales)]);
  const toEven = attrs.choice('round_mode', { HALF_TO_EVEN: true, HALF_UP: false }, 'HALF_TO_EVEN');
  return b.op(ops.Mul, [toEven ? b.op(ops.Round, [scaled]) : roundHalfUp(b, scaled), step]);
};

/** TensorFlow 1's tools store weights so: integers, with the range that they span. */
const dequantize: Converter = ({ b, inputs: [x, ...ends], attrs }) => {
  const { add, sub, mul, div, max } = arithmetic(b);
  const axis = attrs.int('axis', -1);
  const [low, high] = ends.map((end) => (axis < 0 ? scalarOf(b, end) : broadcastAlong(b, end, axis, x)));
  const [first, last] = limitsOf(x.dtype).map(Number);
  const narrow = Number(attrs.bool('narrow_range', false));
  const levels = ops.castTo(b, x, 'float32');
  const step = div(sub(high, low), last - first);
  const from = (start: Value) => add(mul(sub(levels, first), step), start);
  const modes = {
    MIN_COMBINED: () => from(low),
    // The range is moved so that zero is one of its levels.
    MIN_FIRST() {
      const moved = mul(mul(b.op(ops.Sign, [low]), roundHalfUp(b, div(b.op(ops.Abs, [low]), step))), step);
      return from(b.op(ops.Where, [b.op(ops.Equal, [step, 0]), low, moved]));
    },
    SCALED: () => mul(levels, first === 0 ? div(high, last) : max(div(low, first + narrow), div(high, last))),
  };
  return ops.castTo(b, attrs.choice('mode', modes, 'MIN_COMBINED')(), attrs.dtype('dtype', 'float32'));
};

export const QUANTIZATION: Converters = {
  FakeQuantWithMinMaxArgs(call) {
    const min = call.attrs.float('min', -6);
    const max = call.attrs.float('max', 6);
    return fakeQuantize(call, call.inputs[0], call.b.scalar('float32', min), call.b.scalar('float32', max));
  },
  FakeQuantWithMinMaxVars: withFedRange,
  FakeQuantWithMinMaxVarsPerChannel: withFedRange,
  Dequantize: dequantize,
  QuantizeAndDequantizeV2: quantizeAndDequantize,
  QuantizeAndDequantizeV3: quantizeAndDequantize,
  QuantizeAndDequantizeV4: quantizeAndDequantize,
};
