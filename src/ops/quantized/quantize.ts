import { DTYPES, type DType, isInteger, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import type { AxisQuery, Loose } from '../../ir/schema.ts';
import { lengthOf, staticShape, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened, workingType } from '../build/arithmetic.ts';
import { apartFrom } from '../build/axes.ts';
import { Extents } from '../build/extents.ts';
import { broadcastAlong, withTrailingAxes } from '../build/shapes.ts';
import { resultOf, shapeOfRank } from '../build/types.ts';
import { Clip } from '../elementwise/activations.ts';
import { Round } from '../elementwise/arithmetic.ts';
import { Cast, castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { Conv } from '../nn/conv.ts';
import { MatMul } from '../nn/matmul.ts';
import { WINDOW_ATTRS } from '../nn/window.ts';
import { ReduceMax, ReduceMin } from '../tensor/reduce.ts';
import { Reshape } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';

/** `axis` means nothing for a single scale, and may then be out of range. */
const GRANULARITY = { axis: attr.int(1), block_size: attr.int(0), output_dtype: attr.optional(attr.dtype()) };
type Granularity = AttrsOf<typeof GRANULARITY>;
type Operands = readonly [x: TensorType, scale: TensorType, zero: TensorType | undefined];

const asScalar = (b: Builder, x: Value): Value => (x.rank === 0 ? x : b.op(Reshape, [x, []]));
const isSingle = (x: Value): boolean => lengthOf(x.tensor) === 1;

function checkParameters([x, ...parameters]: Operands, attrs: Granularity, context: InferContext): void {
  if (attrs.block_size < 0) fail('ill-typed', "'block_size' is negative");
  for (const parameter of parameters) {
    if (!x.shape || !parameter?.shape || lengthOf(parameter) === 1) continue;
    const axis = normalizeAxis(attrs.axis, x.shape.length);
    const wanted = attrs.block_size
      ? x.shape.with(axis, dim.ceilDiv(x.shape[axis], attrs.block_size))
      : [x.shape[axis]];
    context.requireBroadcastable(shapeOfRank(parameter, wanted.length, 'a scale or zero point', context), wanted);
  }
}

/** A scale or a zero point, ready to broadcast against `x`. */
function spreadOver(b: Builder, parameter: Value, x: Value, { axis: given, block_size }: Granularity): Value {
  if (isSingle(parameter)) return asScalar(b, parameter);
  const axis = normalizeAxis(given, x.rank);
  if (block_size === 0) return broadcastAlong(b, parameter, axis, x);
  const sizes = new Extents(b);
  return b.op(Gather, [parameter, arithmetic(b).div(sizes.positions(sizes.of(x)[axis]), block_size)], { axis });
}

/** Rounds half to even, adds the zero point, and saturates. */
function toInteger(b: Builder, scaled: Value, zero: Value | undefined, dtype: DType): Value {
  const rounded = b.op(Round, [scaled]);
  const shifted = zero ? arithmetic(b).add(rounded, castTo(b, zero, scaled.dtype)) : rounded;
  return castTo(b, b.op(Clip, [shifted, ...limitsOf(dtype)]), dtype);
}

/** Scales in blocks have all the axes of the data, and others have one at most. */
function unscaledAxis(
  query: AxisQuery,
  [, ...parameters]: Loose<TensorType>,
  attrs: { axis: number; block_size: number },
) {
  if (parameters.every((parameter) => !parameter || lengthOf(parameter) === 1)) return apartFrom(query, []);
  const scaled = normalizeAxis(attrs.axis, query.resultRank);
  if (attrs.block_size === 0) return apartFrom(query, [scaled]);
  return query.axis === scaled ? undefined : query.axis;
}

export const QuantizeLinear = defineOp({
  name: 'QuantizeLinear',
  inputs: ['x', 'scale:tensor', 'zero_point:tensor?'],
  attrs: { ...GRANULARITY, saturate: attr.bool(true), precision: attr.optional(attr.dtype()) },
  mapAxis: unscaledAxis,
  infer(inputs, attrs, context) {
    const [x, , zero] = inputs;
    const dtype = attrs.output_dtype ?? zero?.dtype ?? 'uint8';
    if (zero && zero.dtype !== dtype) fail('ill-typed', `a zero point of ${zero.dtype} does not fit ${dtype}`);
    checkParameters(inputs, attrs, context);
    return tensorType(dtype, x.shape);
  },
  decompose(b, [x, scale, zero], attrs, { output: { dtype } }) {
    const { add, div } = arithmetic(b);
    const precision = attrs.precision ?? workingType(scale.dtype);
    const scaled = widened(b, div(castTo(b, x, precision), spreadOver(b, castTo(b, scale, precision), x, attrs)));
    const offset = zero && spreadOver(b, castTo(b, zero, scaled.dtype), x, attrs);
    if (isInteger(dtype)) return toInteger(b, scaled, offset, dtype);
    return b.op(Cast, [offset ? add(scaled, offset) : scaled], { to: dtype, saturate: attrs.saturate });
  },
});

export const DequantizeLinear = defineOp({
  name: 'DequantizeLinear',
  inputs: ['x', 'scale:tensor', 'zero_point?'],
  attrs: GRANULARITY,
  mapAxis: unscaledAxis,
  infer(inputs, attrs, context) {
    checkParameters(inputs, attrs, context);
    return tensorType(attrs.output_dtype ?? inputs[1].dtype, inputs[0].shape);
  },
  decompose(b, [x, scale, zero], attrs, { output: { dtype } }) {
    const { sub, mul } = arithmetic(b);
    const float = (value: Value) => castTo(b, value, workingType(dtype));
    const centred = zero ? sub(float(x), spreadOver(b, float(zero), x, attrs)) : float(x);
    return castTo(b, mul(centred, spreadOver(b, float(scale), x, attrs)), dtype);
  },
});

/** Gives the quantised data, its scale and its zero point. Data that is all zeros has the scale 1. */
export const DynamicQuantizeLinear = defineOp({
  name: 'DynamicQuantizeLinear',
  inputs: ['x'],
  infer: ([x]) => [tensorType('uint8', x.shape), tensorType(x.dtype, []), tensorType('uint8', [])],
  decompose(b, [x]) {
    const { sub, div, min, max } = arithmetic(b);
    const low = min(b.op(ReduceMin, [x], { keepdims: false }), 0);
    const width = sub(max(b.op(ReduceMax, [x], { keepdims: false }), 0), low);
    const scale = b.op(Where, [b.op(Equal, [width, 0]), 1, div(width, 255)]);
    const zero = toInteger(b, div(sub(0, low), scale), undefined, 'uint8');
    return [b.op(QuantizeLinear, [x, scale, zero]), scale, zero];
  },
});

/** A single parameter as a scalar, and a vector of them with `trailing` more axes. */
const aligned = (b: Builder, parameter: Value, trailing: number): Value =>
  isSingle(parameter) ? asScalar(b, parameter) : withTrailingAxes(b, parameter, parameter.rank === 1 ? trailing : 0);

function centred(b: Builder, x: Value, zero: Value | undefined, trailing: number, dtype: DType): Value {
  const wide = castTo(b, x, dtype);
  return zero ? arithmetic(b).sub(wide, aligned(b, castTo(b, zero, dtype), trailing)) : wide;
}

/** The quantised result of a product that has been divided by its scale already. */
const fromScaled = (b: Builder, scaled: Value, zero: Value): Value =>
  zero.rank === 0
    ? b.op(QuantizeLinear, [scaled, b.scalar(scaled.dtype, 1), zero])
    : toInteger(b, scaled, zero, zero.dtype);

/** Sums of this many products of two bytes are exact in float32. */
const MAX_FLOAT32_TERMS = Math.floor(2 ** 24 / 255 ** 2);

/** A vector of zero points goes with the rows of `a`, or the columns of `b`. */
export const MatMulInteger = defineOp({
  name: 'MatMulInteger',
  inputs: ['a:int', 'b:int', 'a_zero_point:int?', 'b_zero_point:int?'],
  infer: ([a, b], _, context) => tensorType('int32', resultOf(MatMul, [a, b], {}, context).shape),
  decompose(b, [left, right, leftZero, rightZero]) {
    const areBytes = [left, right].every(({ dtype }) => DTYPES[dtype].bits === 8);
    // Floats are multiplied in tiles, so they serve where they are exact.
    const exact = areBytes && dim.provedAtMost(left.shape[left.rank - 1], MAX_FLOAT32_TERMS) ? 'float32' : 'int32';
    return castTo(
      b,
      b.op(MatMul, [centred(b, left, leftZero, 1, exact), centred(b, right, rightZero, 0, exact)]),
      'int32',
    );
  },
});

export const QLinearMatMul = defineOp({
  name: 'QLinearMatMul',
  inputs: [
    'a:tensor',
    'a_scale',
    'a_zero_point:tensor',
    'b:tensor',
    'b_scale',
    'b_zero_point:tensor',
    'y_scale',
    'y_zero_point:tensor',
  ],
  infer: ([a, , , b, , , , zero], _, context) => tensorType(zero.dtype, resultOf(MatMul, [a, b], {}, context).shape),
  decompose(b, [left, leftScale, leftZero, right, rightScale, rightZero, scale, zero]) {
    const { mul, div } = arithmetic(b);
    const sums = [left, right].every((operand) => isInteger(operand.dtype))
      ? castTo(b, b.op(MatMulInteger, [left, right, leftZero, rightZero]), 'float32')
      : b.op(MatMul, [centred(b, left, leftZero, 1, 'float32'), centred(b, right, rightZero, 0, 'float32')]);
    const factor = (value: Value, trailing: number) => aligned(b, castTo(b, value, 'float32'), trailing);
    const scaled = mul(sums, div(mul(factor(leftScale, 1), factor(rightScale, 0)), factor(scale, 1)));
    return fromScaled(b, scaled, aligned(b, zero, 1));
  },
});

const CONV_ATTRS = { ...WINDOW_ATTRS, group: attr.int(1) };

/** A vector of zero points for the weights has one for each filter. */
export const ConvInteger = defineOp({
  name: 'ConvInteger',
  inputs: ['x:int', 'weights:int', 'x_zero_point:int?', 'w_zero_point:int?'],
  attrs: CONV_ATTRS,
  normalize: ([x, weights], attrs) => Conv.normalize?.([x, weights], attrs) ?? {},
  infer: ([x, weights], attrs, context) => tensorType('int32', resultOf(Conv, [x, weights], attrs, context).shape),
  decompose(b, [x, weights, xZero, weightsZero], attrs) {
    // Conv takes only floats.
    const terms = staticShape(weights.shape) ? Number(dim.product(weights.shape.slice(1))) : Infinity;
    const exact = terms <= MAX_FLOAT32_TERMS ? 'float32' : 'float64';
    const operands = [centred(b, x, xZero, x.rank - 2, exact), centred(b, weights, weightsZero, x.rank - 1, exact)];
    return castTo(b, b.op(Conv, operands, attrs), 'int32');
  },
});

export const QLINEAR_CONV_INPUTS = [
  'x:int',
  'x_scale',
  'x_zero_point:int',
  'weights:int',
  'w_scale',
  'w_zero_point:int',
  'y_scale',
  'y_zero_point:int',
  'bias:int?',
] as const;

export const QLinearConv = defineOp({
  name: 'QLinearConv',
  inputs: QLINEAR_CONV_INPUTS,
  attrs: CONV_ATTRS,
  normalize: ([x, , , weights], attrs) => Conv.normalize?.([x, weights], attrs) ?? {},
  infer: ([x, , , weights, , , , zero, bias], attrs, context) =>
    tensorType(zero.dtype, resultOf(Conv, [x, weights, bias], attrs, context).shape),
  decompose(b, [x, xScale, xZero, weights, weightsScale, weightsZero, scale, zero, bias], attrs) {
    const { add, mul, div } = arithmetic(b);
    const perFilter = (parameter: Value) => aligned(b, parameter, x.rank - 2);
    const sums = b.op(ConvInteger, [x, weights, xZero, weightsZero], attrs);
    const biased = castTo(b, bias ? add(sums, perFilter(bias)) : sums, scale.dtype);
    const factor = div(mul(perFilter(xScale), perFilter(weightsScale)), perFilter(scale));
    return fromScaled(b, mul(biased, factor), perFilter(zero));
  },
});
