// Quantised convolutions and matrix products: sums of products of bytes, a bias, and a factor for each channel.
import { repeat } from '../../base/arrays.ts';
import { aroundAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp, AttrsOfOp } from '../../ir/op.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { withTrailingAxes } from '../build/shapes.ts';
import { BitwiseAnd } from '../elementwise/bitwise.ts';
import { castTo } from '../elementwise/cast.ts';
import { Conv } from '../nn/conv.ts';
import { byPhases, ConvTranspose } from '../nn/conv-transpose.ts';
import { MatMul } from '../nn/matmul.ts';
import { applyAlike, type Call, centred, defineQuantized, fromSteps, requantize } from './define.ts';
import { type Factors, rescaleWide, roundAway, roundingShift, shiftRight } from './fixed-point.ts';
import { requantizeAsFloats, suitsFloats } from './float-rounding.ts';
import { dequantize } from './quantization.ts';
import { ConvInteger, MatMulInteger } from './quantize.ts';

const { fround } = Math;

/** The ways in which kernels work out a result's factor from the three scales, and how often they then round. */
const KERNELS = {
  usual: { factor: (x: number, w: number, y: number) => (x * w) / y, roundings: 2 },
  dense: { factor: (x: number, w: number, y: number) => (x * w) / y, roundings: 1 },
  perTensor: { factor: (x: number, w: number, y: number) => fround(x * w) / y, roundings: 2 },
  recurrent: { factor: (x: number, w: number, y: number) => fround(fround(x * w) / y), roundings: 2 },
} as const;
type Kernel = keyof typeof KERNELS;

export const KERNEL_ATTRS = { kernel: attr.oneOf<Kernel>('usual', 'perTensor', 'dense', 'recurrent') };

export function factorsOf({ operands: [x, weights], result }: Call, kernel: Kernel, trailing = 0): Factors {
  const factors = weights.scales.map((scale) => KERNELS[kernel].factor(x.scales[0], scale, result.scales[0]));
  return Tensor.of('float64', factors.length > 1 ? [factors.length, ...repeat(1, trailing)] : [], factors);
}

/** The result, from a product of the two operands. `isWide` says that the kernel holds that in int64. */
export function requantizeProduct(call: Call, product: Value, kernel: Kernel, trailing = 0, isWide = false): Value {
  const { b } = call;
  const factors = factorsOf(call, kernel, trailing);
  if (KERNELS[kernel].roundings === 1) return fromSteps(call, roundOnce(b, product, factors));
  return isWide ? fromSteps(call, rescaleWide(b, product, factors)) : requantize(call, product, factors);
}

function roundOnce(b: Builder, product: Value, factors: Factors): Value {
  const shift = -Math.log2(factors.numbers()[0]);
  const isShift = factors.size === 1 && product.dtype === 'int32' && Number.isInteger(shift) && shift > 1 && shift < 32;
  if (isShift) return roundingShift(b, product, shift);
  return roundAway(b, arithmetic(b).mul(castTo(b, product, 'float64'), factors));
}

type SumType = 'int32' | 'int64';

/** The sums of products of bytes, each less its zero point. */
type Multiply<A> = (call: Call<A>, x: Value, weights: Value, zeros: readonly [Value, Value]) => Value;

function sumsOf<A>(call: Call<A>, multiply: Multiply<A>, dtype: SumType = 'int32'): Value {
  const { b, inputs, operands } = call;
  const { add, mul } = arithmetic(b);
  /** An integer of 16 bits has no zero point, and its two bytes are multiplied apart. */
  const wide = inputs.slice(0, 2).findIndex(({ dtype }) => dtype === 'int16');
  if (wide < 0) {
    const [x, w] = operands.map(({ zeros }, i) => b.scalar(inputs[i].dtype, zeros[0]));
    return castTo(b, multiply(call, inputs[0], inputs[1], [x, w]), dtype);
  }
  const whole = castTo(b, inputs[wide], 'int32');
  const bytes = [castTo(b, shiftRight(b, whole, 8), 'int8'), castTo(b, b.op(BitwiseAnd, [whole, 255]), 'uint8')];
  const sumsWith = (x: Value) => sumsOf({ ...call, inputs: inputs.with(wide, x) }, multiply, dtype);
  const [high, low] = bytes.map(sumsWith);
  return add(mul(high, 256), low);
}

/** Whether no input of 16 bits can take a sum with its bias out of int32. `axis` has the channels of the weights. */
function fitsInt32({ inputs: [, { constant }, bias], operands }: Call, axis: number): boolean {
  if (!constant || (bias && !bias.constant)) return false;
  const [, channels, inner] = aroundAxis(constant.dims, axis);
  const [zero] = operands[1].zeros;
  const biases = bias?.constant?.numbers() ?? [0];
  const most = Float64Array.from({ length: channels }, (_, i) => Math.abs(biases[i % biases.length]));
  const weights = constant.numbers();
  for (let i = 0; i < weights.length; i++)
    most[Math.floor(i / inner) % channels] += Math.abs(weights[i] - zero) * 2 ** 15;
  return most.every((sum) => sum < 2 ** 31);
}

/** The bias has the scale of the sums. */
function realBias({ b, inputs, operands: [x, weights] }: Call): Value | undefined {
  const scales = weights.scales.map((scale) => scale * x.scales[0]);
  const bias = inputs.at(2);
  return bias && dequantize(b, bias, { dtype: bias.dtype, scales, zeros: scales.map(() => 0), axis: 0 });
}

/** `trailing` counts the axes of a result after its channels. */
function productForms<A extends { kernel: Kernel }>(
  multiply: Multiply<A>,
  trailing: (x: Value) => number,
  float: AnyOp,
  channelAxis: (rank: number) => number,
) {
  return {
    inputs: ['x:tensor', 'weights:tensor', 'bias:int?'],
    attrs: KERNEL_ATTRS,
    channelAxis,
    exact(call: Call<A>): Value {
      const { b, inputs } = call;
      const after = trailing(inputs[0]);
      const bias = inputs.at(2);
      // The kernels for 16 bits sum in the type of their bias.
      const isWide = bias ? bias.dtype === 'int64' : call.operands.some(({ dtype }) => dtype === 'int16');
      const dtype = isWide && !fitsInt32(call, channelAxis(inputs[1].rank)) ? 'int64' : 'int32';
      const sums = sumsOf(call, multiply, dtype);
      const biased = bias ? arithmetic(b).add(sums, withTrailingAxes(b, castTo(b, bias, dtype), after)) : sums;
      return requantizeProduct(call, biased, call.attrs.kernel, after, isWide);
    },
    fast(call: Call<A>): Value | undefined {
      const [x, weights, bias] = call.inputs;
      if (!suitsFloats(call) || x.dtype === 'int16' || (bias && !bias.constant)) return undefined;
      const { kernel } = call.attrs;
      const after = trailing(x);
      const biases = bias?.constant?.reshape([bias.constant.size, ...repeat(1, after)]);
      const factors = factorsOf(call, kernel, after);
      // Only constant weights are packed for the dot product of bytes.
      const inFloats = () =>
        applyAlike(
          float,
          call,
          [0, 1].map((i) => castTo(call.b, centred(call, i), 'float32')),
        );
      const sums = weights.constant ? sumsOf(call, multiply) : inFloats();
      return requantizeAsFloats(call, sums, factors, KERNELS[kernel].roundings, biases);
    },
  };
}

const spatialRank = (x: Value): number => x.rank - 2;

export const QuantizedConv = defineQuantized(Conv, {
  ...productForms(
    (call, x, weights, zeros) => applyAlike(ConvInteger, call, [x, weights, ...zeros]),
    spatialRank,
    Conv,
    () => 0,
  ),
  real: (call, x, weights) => applyAlike(Conv, call, [x, weights, realBias(call)]),
});

export const QuantizedConvTranspose = defineQuantized(ConvTranspose, {
  ...productForms<AttrsOfOp<typeof ConvTranspose> & { kernel: Kernel }>(
    ({ b, attrs }, x, weights, zeros) =>
      byPhases(b, x, weights, attrs, {
        fill: zeros[0],
        dtype: 'int32',
        convolve: (part, kernel, window) => b.op(ConvInteger, [part, kernel, ...zeros], window),
      }),
    spatialRank,
    ConvTranspose,
    () => 1,
  ),
  real: (call, x, weights) => applyAlike(ConvTranspose, call, [x, weights, realBias(call)]),
});

export const QuantizedMatMul = defineQuantized(MatMul, {
  ...productForms(
    ({ b }, x, weights, zeros) => b.op(MatMulInteger, [x, weights, ...zeros]),
    () => 0,
    MatMul,
    (rank) => rank - 1,
  ),
  real(call, x, weights) {
    const product = call.b.op(MatMul, [x, weights]);
    const bias = realBias(call);
    return bias ? arithmetic(call.b).add(product, bias) : product;
  },
});
