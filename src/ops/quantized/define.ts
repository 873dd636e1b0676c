// A quantised operator takes and gives integers, and stands for a float operator on their real numbers. It has three
// forms: the integer arithmetic of TFLite's reference kernel, which is its meaning; perhaps a faster one that rounds in
// float32; and the float operator between DequantizeLinear and QuantizeLinear, which is what ONNX can say.
import { range } from '../../base/arrays.ts';
import { limitsOf } from '../../base/dtype.ts';
import { type AttrSchema, type Attrs, type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { type AnyOp, asList, defineOp, type Op, type Refusal } from '../../ir/op.ts';
import type { Loose } from '../../ir/schema.ts';
import { type TensorType, type Type, tensorType } from '../../ir/types.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { Clip, Relu } from '../elementwise/activations.ts';
import { castTo } from '../elementwise/cast.ts';
import { type Factors, rescale } from './fixed-point.ts';
import { perTensor, type Quantization, quantize, rangeOf } from './quantization.ts';

/** The least and the greatest real result, as a fused ReLU has them. */
export type Bounds = readonly [number, number];

const UNBOUNDED: Bounds = [-Infinity, Infinity];

/** Of the first operand, the second and the result. Only weights have a scale for each channel. */
const QUANTIZED_ATTRS = {
  a_scale: attr.float(1),
  a_zero: attr.int(0),
  b_scales: attr.floats([]),
  b_zero: attr.int(0),
  y_scale: attr.float(),
  y_zero: attr.int(0),
  to: attr.dtype(),
  bounds: attr.floats([]),
  /** It is a part of an LSTM's cell, within which QDQ does not round. */
  in_cell: attr.bool(false),
};
export type QuantizedAttrs = AttrsOf<typeof QUANTIZED_ATTRS>;

/** How the operands and the result of one use of an operator are quantised. */
export interface Signature {
  readonly operands: readonly Quantization[];
  readonly result: Quantization;
  readonly bounds?: Bounds;
}

/** What each form of an operator is built from. */
export interface Call<A = unknown> extends Required<Signature> {
  readonly b: Builder;
  /** As stored. */
  readonly inputs: readonly Value[];
  /** Those of the float operator, and the definition's own. */
  readonly attrs: A;
}

interface Forms<A> {
  exact(call: Call<A>): Value | Refusal;
  /** It may be a step off where the real result is within float32's rounding of a boundary. */
  fast?(call: Call<A>): Value | Refusal | undefined;
  /** The real result from the real operands, where that is more than the float operator. */
  real?(call: Call<A>, ...reals: Value[]): Value;
  /** The same, moved by a fraction of a step so that QuantizeLinear rounds it as the kernel does. */
  nudged?(call: Call<A>, ...reals: Value[]): Value;
}

interface Definition<A, S extends AttrSchema> extends Forms<A & AttrsOf<S>> {
  /** What follows `Quantized`, by default the float operator's name. */
  readonly name?: string;
  /** By default one operand. The first two of kind `tensor` are the quantised ones. */
  readonly inputs?: readonly string[];
  readonly attrs?: S;
  /** Its result depends on the integers themselves, and not only on the real numbers that they stand for. */
  readonly seesStored?: boolean;
  /** The axis of the second operand that may have a scale for each channel. */
  channelAxis?(rank: number): number;
}

export interface QuantizedOp<A = unknown> extends Op<A & QuantizedAttrs, Attrs> {
  readonly float: AnyOp;
  readonly definition: Definition<Attrs, AttrSchema>;
}

export const isQuantizedOp = (op: AnyOp): op is QuantizedOp<Attrs> => 'float' in op;

/** The operator itself, or the one that it stands for. */
export const floatOf = (op: AnyOp): AnyOp => (isQuantizedOp(op) ? op.float : op);

const picked = (attrs: Attrs, schema: AttrSchema = {}): Attrs =>
  Object.fromEntries(Object.keys(schema).map((name) => [name, attrs[name]]));

export const quantizedCount = ({ inputs }: AnyOp): number =>
  inputs.slice(0, 2).filter(({ kind }) => kind === 'tensor').length;

function callOf(b: Builder, { op, inputs, attrs }: Node<unknown>): Call<Attrs> {
  const { float, definition } = op as QuantizedOp;
  const { a_scale, a_zero, b_scales, b_zero, y_scale, y_zero, to, bounds } = attrs as QuantizedAttrs;
  const [x, y] = inputs as Value[];
  const second = () => ({
    dtype: y.dtype,
    scales: b_scales,
    zeros: b_scales.map(() => b_zero),
    axis: (b_scales.length > 1 && definition.channelAxis?.(y.rank)) || 0,
  });
  return {
    b,
    inputs: inputs as Value[],
    operands: range(quantizedCount(op)).map((i) => (i === 0 ? perTensor(x.dtype, a_scale, a_zero) : second())),
    result: perTensor(to, y_scale, y_zero),
    bounds: bounds.length > 0 ? [bounds[0], bounds[1]] : UNBOUNDED,
    attrs: picked(attrs as Attrs, { ...float.attrs, ...definition.attrs }),
  };
}

export function defineQuantized<A, S extends AttrSchema = Record<never, never>>(
  float: Op<A>,
  definition: Definition<A, S>,
): QuantizedOp<A & AttrsOf<S>> {
  const { name = float.name, inputs = ['x:tensor'], attrs: own } = definition;
  const asReals = (types: Loose<Type>) =>
    types.slice(0, Math.max(float.inputs.length, 2)).map((type, i) => {
      const isReal = type && float.inputs[i]?.kind === 'same';
      return isReal ? tensorType('float32', (type as TensorType).shape) : (type as TensorType | undefined);
    });
  const { elementwise, alongAxis, staticInputs, mapAxis, normalize } = float;
  const op: AnyOp = defineOp({
    name: `Quantized${name}`,
    inputs: inputs as readonly ['...operands'],
    attrs: { ...float.attrs, ...own, ...QUANTIZED_ATTRS },
    elementwise,
    alongAxis,
    staticInputs,
    mapAxis,
    normalize: normalize && ((types, attrs) => normalize(asReals(types), attrs)),
    infer(types, attrs, context) {
      const [real] = asList(float.infer(asReals(types), attrs, context)) as TensorType[];
      return tensorType(attrs.to, real.shape);
    },
    decompose: (b, _inputs, _attrs, node) => (definition as Forms<Attrs>).exact(callOf(b, node)),
  });
  return Object.assign(op, { float, definition }) as unknown as QuantizedOp<A & AttrsOf<S>>;
}

/** Adds a quantised operator. */
export function applyQuantized(
  b: Builder,
  op: QuantizedOp,
  inputs: readonly Input[],
  { operands: [first, second], result, bounds = UNBOUNDED }: Signature,
  attrs: object = {},
): Value {
  return b.node(op, inputs, {
    ...attrs,
    a_scale: first?.scales[0],
    a_zero: first?.zeros[0],
    b_scales: second?.scales,
    b_zero: second?.zeros[0],
    y_scale: result.scales[0],
    y_zero: result.zeros[0],
    to: result.dtype,
    bounds: bounds.some(Number.isFinite) ? bounds : [],
  }).output;
}

export const fastForm = (b: Builder, node: Node<unknown>): Value | Refusal | undefined =>
  (node.op as QuantizedOp).definition.fast?.(callOf(b, node));

/** Adds another operator, with those of the call's attributes that it has. */
export const applyAlike = (op: AnyOp, { b, attrs }: Call, inputs: readonly Input[]): Value =>
  b.node(op, inputs, picked(attrs as Attrs, op.attrs)).output;

/** Whether quantising keeps a result within these bounds anyway. */
export function isImplied([least, most]: Bounds, quantization: Quantization): boolean {
  const [low, high] = rangeOf(quantization);
  const slack = quantization.scales[0] / 2;
  return low > least - slack && high < most + slack;
}

function bounded({ b, result, bounds }: Call, y: Value): Value {
  if (isImplied(bounds, result)) return y;
  const [least, most] = bounds;
  return least === 0 && most === Infinity ? b.op(Relu, [y]) : b.op(Clip, [y, least, most]);
}

/** Gives the real numbers that an operand stands for. */
type ReadOperand = (b: Builder, x: Value, how: Quantization) => Value;

/** The real result, before it is quantised. */
export function realForm(b: Builder, node: Node<unknown>, read: ReadOperand, nudges = true): Value {
  const { float, definition } = node.op as QuantizedOp;
  const call = callOf(b, node);
  const reals = call.inputs.map((x, i) => (call.operands[i] ? read(b, x, call.operands[i]) : x));
  const form = (nudges && definition.nudged) || definition.real;
  const y = form ? form(call, ...reals) : applyAlike(float, call, reals);
  return bounded(call, y);
}

export const qdqForm = (b: Builder, node: Node<unknown>, read: ReadOperand, nudges = true): Value =>
  quantize(b, realForm(b, node, read, nudges), callOf(b, node).result);

/** An operand less its zero point, as int32. */
export function centred({ b, inputs, operands }: Call, position = 0): Value {
  const [zero] = operands[position].zeros;
  const wide = castTo(b, inputs[position], 'int32');
  return zero === 0 ? wide : arithmetic(b).sub(wide, zero);
}

/** The least and the greatest integer that a result may be. */
export function storedBounds({ result: { dtype, scales, zeros }, bounds }: Required<Signature>): Bounds {
  const [least, most] = bounds.map((bound) => Math.sign(bound) * Math.round(Math.abs(Math.fround(bound / scales[0]))));
  const [low, high] = limitsOf(dtype).map(Number);
  return [Math.max(low, least + zeros[0]), Math.min(high, most + zeros[0])];
}

/** The result, from the int32 that it is stored as once that is within bounds. */
export function saturated(call: Call, wide: Value): Value {
  const { b, result } = call;
  return result.dtype === 'int32' ? wide : castTo(b, b.op(Clip, [wide, ...storedBounds(call)]), result.dtype);
}

/** The result, from how many steps it lies above zero. */
export function fromSteps(call: Call, steps: Value): Value {
  const [zero] = call.result.zeros;
  return saturated(call, zero === 0 ? steps : arithmetic(call.b).add(steps, zero));
}

/** Whether a result is never below zero, so that it does not matter how those are rounded that would be. */
export const isRectified = (call: Call): boolean => storedBounds(call)[0] >= call.result.zeros[0];

/** The result, from an int32 that `factors` take to steps above zero. */
export function requantize(call: Call, x: Value, factors: Factors): Value {
  return saturated(call, rescale(call.b, x, factors, { plus: call.result.zeros[0], upwards: isRectified(call) }));
}
