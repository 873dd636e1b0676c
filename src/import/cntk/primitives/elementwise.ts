// Where ONNX would give an infinity or a NaN, CNTK often gives a number, and models lean on that.
import { fail } from '../../../base/errors.ts';
import { elementType } from '../../../codec/cntk/dictionary.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { arithmetic, filled, notEqual, zeroWhereZero } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Converter, type Converters, takes } from '../call.ts';
import { aligned, inPlaceOf, leaderOf } from '../operand.ts';

type Formula = (b: Builder, ...values: Value[]) => Value;

const formula = (arity: number, build: Formula): Converter =>
  takes(arity, ({ b, operands }) => inPlaceOf(leaderOf(operands), build(b, ...aligned(b, operands))));

const plain = (arity: number, op: AnyOp) => formula(arity, (b, ...values) => b.node(op, values).output);

/** CNTK has no booleans. */
const comparison = (op: AnyOp) => formula(2, (b, x, y) => ops.castTo(b, b.node(op, [x, y]).output, x.dtype));

const identity = takes(1, (_, x) => x);

const SMALLEST_LOGGED = 1e-37;
const LOG_OF_SMALLEST = -85.1;

function power(b: Builder, x: Value, y: Value): Value {
  const result = b.op(ops.Pow, [x, y]);
  if (y.constant?.numbers().every((exponent) => exponent >= 0)) return result;
  const isPole = b.op(ops.And, [b.op(ops.Equal, [x, 0]), b.op(ops.Less, [y, 0])]);
  return b.op(ops.Where, [isPole, 0, result]);
}

/** Where the bounds cross, CNTK prefers the lower and ONNX the upper. */
function clip(b: Builder, x: Value, low: Value, high: Value): Value {
  const [least, most] = [low, high].map((bound) => (bound.rank === 0 ? Number(bound.constant?.numbers()[0]) : NaN));
  if (least <= most) return b.op(ops.Clip, [x, low, high]);
  return b.op(ops.Where, [b.op(ops.Less, [x, low]), low, b.op(ops.Where, [b.op(ops.Greater, [x, high]), high, x])]);
}

function logPlus(b: Builder, x: Value, y: Value): Value {
  if (y.rank === 0 && y.constant?.item() === 0) return b.op(ops.Softplus, [x]);
  const { add, sub, min, max } = arithmetic(b);
  return add(max(x, y), b.op(ops.Log1p, [b.op(ops.Exp, [sub(min(x, y), max(x, y))])]));
}

const { Abs, Acos, Asin, Asinh, Atan, Atanh, Cos, Cosh, Exp, Floor, Sigmoid, Sin, Sinh, Tan, Tanh } = ops;
const UNARY = { Abs, Acos, Asin, Asinh, Atan, Atanh, Cos, Cosh, Exp, Floor, Sigmoid, Sin, Sinh, Tan, Tanh };

export const ELEMENTWISE: Converters = {
  ...Object.fromEntries(Object.entries(UNARY).map(([name, op]) => [name, plain(1, op)])),
  Negate: plain(1, ops.Neg),
  ReLU: plain(1, ops.Relu),
  ELU: plain(1, ops.Elu),
  StableSigmoid: plain(1, ops.Sigmoid),
  Sqrt: formula(1, (b, x) => b.op(ops.Sqrt, [b.op(ops.Where, [b.op(ops.Greater, [x, 0]), x, 0])])),
  Reciprocal: formula(1, (b, x) => zeroWhereZero(b, x, b.op(ops.Reciprocal, [x]))),
  Log: formula(1, (b, x) => {
    const isTiny = b.op(x.dtype === 'float16' ? ops.LessOrEqual : ops.Less, [x, SMALLEST_LOGGED]);
    return b.op(ops.Where, [isTiny, LOG_OF_SMALLEST, b.op(ops.Log, [x])]);
  }),
  StraightThrough: formula(1, (b, x) => b.op(ops.Where, [b.op(ops.LessOrEqual, [x, 0]), b.scalar(x.dtype, -1), 1])),

  Plus: plain(2, ops.Add),
  Minus: plain(2, ops.Sub),
  ElementTimes: plain(2, ops.Mul),
  Pow: formula(2, power),
  LogPlus: formula(2, logPlus),
  Equal: comparison(ops.Equal),
  NotEqual: formula(2, (b, x, y) => ops.castTo(b, notEqual(b, x, y), x.dtype)),
  Less: comparison(ops.Less),
  LessEqual: comparison(ops.LessOrEqual),
  Greater: comparison(ops.Greater),
  GreaterEqual: comparison(ops.GreaterOrEqual),
  Clip: formula(3, clip),
  Select: formula(3, (b, flag, x, y) => b.op(ops.Where, [ops.castTo(b, flag, 'bool'), x, y])),

  NoOp: identity,
  Pass: identity,
  StopGradient: identity,
  Dropout: takes(1, ({ attrs }, x) => {
    attrs.ignore('dropoutRate', 'rngSeed', 'rngOffset');
    return x;
  }),
  Cast: takes(1, ({ b, attrs }, x) => {
    const dtype = elementType(attrs.int('newDataType')) ?? fail('invalid-model', 'it casts to no type');
    return inPlaceOf(x, ops.castTo(b, x.value, dtype));
  }),
  ConstantOp: takes(1, ({ b, attrs }, x) =>
    inPlaceOf(x, filled(b, x.value.dtype, b.op(ops.Shape, [x.value]), attrs.float('fillValue'))),
  ),
};
