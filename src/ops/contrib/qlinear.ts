// Operators on bytes. Each is the standard operator between a DequantizeLinear and a QuantizeLinear.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { reshape } from '../build/shapes.ts';
import { LeakyRelu } from '../elementwise/activations.ts';
import { Add, Mul, Sigmoid } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Where } from '../elementwise/logic.ts';
import { Gemm } from '../nn/matmul.ts';
import { AveragePool, GlobalAveragePool, MaxPool } from '../nn/pool.ts';
import { Softmax } from '../nn/softmax.ts';
import { WINDOW_ATTRS } from '../nn/window.ts';
import { DequantizeLinear, QLINEAR_CONV_INPUTS, QLinearConv, QuantizeLinear } from '../quantized/quantize.ts';
import { Concat } from '../tensor/concat.ts';
import { Flatten } from '../tensor/reshape.ts';
import { Shape } from '../tensor/shape.ts';
import { domain } from './domain.ts';
import { CONV_ATTRS, inLayout } from './fused.ts';

const dequantized = (b: Builder, ...operands: readonly (Value | undefined)[]): Value =>
  b.op(DequantizeLinear, operands);

/** Without a zero point, the result has the type of `like`. */
const quantized = (b: Builder, y: Value, scale: Value, zero: Value | undefined, like: Value): Value =>
  b.op(QuantizeLinear, [y, scale, zero ?? b.scalar(like.dtype, 0)]);

const UNARY = {
  inputs: ['x', 'x_scale:tensor', 'x_zero_point?', 'y_scale:tensor', 'y_zero_point?'],
  listsAllOperands: true,
} as const;
type Unary = readonly [Value, Value, Value | undefined, Value, Value | undefined];

const inFloats = (
  b: Builder,
  [x, xScale, xZero, scale, zero]: Unary,
  build: (x: Value) => Value,
  channelsLast = false,
) => inLayout(b, x, channelsLast, (codes) => quantized(b, build(dequantized(b, codes, xScale, xZero)), scale, zero, x));

const binary = (type: string, op: AnyOp) =>
  defineExtension({
    domain,
    type,
    inputs: [
      'a',
      'a_scale:tensor',
      'a_zero_point?',
      'b',
      'b_scale:tensor',
      'b_zero_point?',
      'c_scale:tensor',
      'c_zero_point?',
    ],
    decompose(b, [x, xScale, xZero, y, yScale, yZero, scale, zero]) {
      const result = b.node(op, [dequantized(b, x, xScale, xZero), dequantized(b, y, yScale, yZero)]).output;
      return quantized(b, result, scale, zero, x);
    },
  });

export const QLinearAdd = binary('QLinearAdd', Add);
export const QLinearMul = binary('QLinearMul', Mul);

export const QLinearSigmoid = defineExtension({
  domain,
  type: 'QLinearSigmoid',
  ...UNARY,
  decompose: (b, inputs) => inFloats(b, inputs, (x) => b.op(Sigmoid, [x])),
});

export const QLinearLeakyRelu = defineExtension({
  domain,
  type: 'QLinearLeakyRelu',
  ...UNARY,
  attrs: { alpha: attr.float(0.01) },
  decompose: (b, inputs, attrs) => inFloats(b, inputs, (x) => b.op(LeakyRelu, [x], attrs)),
});

/** Before `opset` 13, Softmax took all the axes from `axis` on as one. */
export const QLinearSoftmax = defineExtension({
  domain,
  type: 'QLinearSoftmax',
  ...UNARY,
  attrs: { axis: attr.int(-1), opset: attr.int() },
  decompose: (b, inputs, { axis, opset }) =>
    inFloats(b, inputs, (x) =>
      opset >= 13
        ? b.op(Softmax, [x], { axis })
        : reshape(b, b.op(Softmax, [b.op(Flatten, [x], { axis })]), b.op(Shape, [x])),
    ),
});

const POOL_ATTRS = { ...WINDOW_ATTRS, kernel_shape: attr.ints(), ceil_mode: attr.bool(false) };

export const QLinearAveragePool = defineExtension({
  domain,
  type: 'QLinearAveragePool',
  ...UNARY,
  attrs: { ...POOL_ATTRS, count_include_pad: attr.bool(false), channels_last: attr.bool(false) },
  decompose: (b, inputs, { channels_last, ...attrs }) =>
    inFloats(b, inputs, (x) => b.op(AveragePool, [x], attrs), channels_last),
});

export const QLinearGlobalAveragePool = defineExtension({
  domain,
  type: 'QLinearGlobalAveragePool',
  ...UNARY,
  attrs: { channels_last: attr.bool(false) },
  decompose: (b, inputs, { channels_last }) => inFloats(b, inputs, (x) => b.op(GlobalAveragePool, [x]), channels_last),
});

export const NhwcMaxPool = defineExtension({
  domain,
  type: 'NhwcMaxPool',
  inputs: ['x'],
  attrs: POOL_ATTRS,
  decompose: (b, [x], attrs) => inLayout(b, x, true, (data) => b.op(MaxPool, [data], attrs)),
});

/** Each part comes with its scale and its zero point. */
export const QLinearConcat = defineExtension({
  domain,
  type: 'QLinearConcat',
  inputs: ['y_scale:tensor', 'y_zero_point', '...parts:tensor'],
  attrs: { axis: attr.int() },
  decompose(b, [scale, zero, ...rest], attrs) {
    if (rest.length % 3 !== 0) fail('ill-typed', 'each part of a QLinearConcat needs a scale and a zero point');
    const parts = range(rest.length / 3).map((i) => dequantized(b, ...rest.slice(3 * i, 3 * i + 3)));
    return b.op(QuantizeLinear, [b.op(Concat, parts, attrs), scale, zero]);
  },
});

export const QLinearWhere = defineExtension({
  domain,
  type: 'QLinearWhere',
  inputs: [
    'condition:bool',
    'x',
    'x_scale:tensor',
    'x_zero_point',
    'y',
    'y_scale:tensor',
    'y_zero_point',
    'z_scale:tensor',
    'z_zero_point',
  ],
  decompose(b, [condition, x, xScale, xZero, y, yScale, yZero, scale, zero]) {
    const chosen = b.op(Where, [condition, dequantized(b, x, xScale, xZero), dequantized(b, y, yScale, yZero)]);
    return b.op(QuantizeLinear, [chosen, scale, zero]);
  },
});

/** `c` is added to the integer sums. Without `y_scale` the result is in floats. */
export const QGemm = defineExtension({
  domain,
  type: 'QGemm',
  inputs: [
    'a:int',
    'a_scale',
    'a_zero_point:int',
    'b:int',
    'b_scale',
    'b_zero_point:int',
    'c:int?',
    'y_scale?',
    'y_zero_point:int?',
  ],
  attrs: { alpha: attr.float(1), transA: attr.bool(false), transB: attr.bool(false) },
  dtypes: ([x, , , , , , , scale, zero]) => [scale ? (zero ?? x).dtype : 'float32'],
  decompose(b, [x, xScale, xZero, w, wScale, wZero, bias, scale, zero], attrs) {
    const weights = b.op(DequantizeLinear, [w, wScale, wZero], { axis: attrs.transB ? 0 : 1 });
    const unit = b.op(Mul, [xScale, wScale]);
    const isByColumn = bias?.rank === 1 && bias.shape[0] === weights.shape[attrs.transB ? 0 : 1];
    const offset =
      bias &&
      (isByColumn ? b.op(DequantizeLinear, [bias, unit], { axis: 0 }) : b.op(Mul, [castTo(b, bias, unit.dtype), unit]));
    const y = b.op(Gemm, [dequantized(b, x, xScale, xZero), weights, offset], { ...attrs, beta: attrs.alpha });
    return scale ? quantized(b, y, scale, zero, x) : y;
  },
});

export const ContribQLinearConv = defineExtension({
  domain,
  type: 'QLinearConv',
  inputs: QLINEAR_CONV_INPUTS,
  attrs: { ...CONV_ATTRS, channels_last: attr.bool(false) },
  decompose: (b, [x, ...rest], { channels_last, kernel_shape: _, ...attrs }) =>
    inLayout(b, x, channels_last, (data) => b.op(QLinearConv, [data, ...rest], attrs)),
});
