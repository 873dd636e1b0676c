import { range } from '../../../base/arrays.ts';
import { DTYPES, type DType, isDType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  atan2,
  floorDiv,
  floorMod,
  notEqual,
  relu6,
  rsqrt,
  square,
  squaredDifference,
  truncate,
  unsqueeze,
  zeroWhereZero,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { besselI0, digamma, inverseErf, logGamma, scaledBesselI0 } from '../../common/special-functions.ts';
import type { Converter, Converters } from '../converter.ts';

const direct =
  (op: AnyOp): Converter =>
  ({ b, inputs }) =>
    b.node(op, inputs).output;

const formula =
  (build: (b: Builder, ...operands: Value[]) => Value): Converter =>
  ({ b, inputs }) =>
    build(b, ...inputs);

const add = formula((b, x, y) => b.node(x.dtype === 'string' ? ops.StringConcat : ops.Add, [x, y]).output);

/** Integers are whole already. */
const rounding = (op: typeof ops.Round) => formula((b, x) => (isFloat(x.dtype) ? b.op(op, [x]) : x));

const equality =
  (build: (b: Builder, x: Value, y: Value) => Value): Converter =>
  ({ b, inputs: [x, y], attrs }) => {
    // With this off, shapes that do not broadcast give a scalar. Here they stay an error.
    attrs.ignore('incompatible_shape_error');
    return build(b, x, y);
  };

/** TensorFlow clamps the count to the width. A signed number shifts as its product with a power of two would. */
const shift = (direction: 'LEFT' | 'RIGHT') =>
  formula((b, x, count) => {
    const { kind, bits } = DTYPES[x.dtype];
    const clamped = b.op(ops.Clip, [count, 0, bits - 1]);
    if (kind === 'uint') return b.op(ops.BitShift, [x, clamped], { direction });
    const shifted = (value: Value) => {
      const wide = [value, clamped].map((operand) => ops.castTo(b, operand, 'uint64'));
      return ops.castTo(b, b.op(ops.BitShift, wide, { direction }), x.dtype);
    };
    if (direction === 'LEFT') return shifted(x);
    const sign = b.op(ops.Neg, [ops.castTo(b, b.op(ops.Less, [x, 0]), x.dtype)]);
    return b.op(ops.BitwiseXor, [shifted(b.op(ops.BitwiseXor, [x, sign])), sign]);
  });

const addAll: Converter = ({ b, inputs }) => inputs.reduce((total, term) => b.op(ops.Add, [total, term]));

/** A wide element is a last axis of narrow ones, the lowest first. */
function bitcast(b: Builder, x: Value, to: DType): Value {
  const readAs = (value: Value, dtype: DType) =>
    value.dtype === dtype ? value : b.op(ops.BitCast, [value], { to: dtype });
  const [from, into] = [x.dtype, to].map((dtype) => DTYPES[dtype].bits);
  if (from === into) return readAs(x, to);
  const [whole, result] = [from, into].map((bits) => `uint${bits}`).filter(isDType);
  if (!result || Math.min(from, into) < 8) fail('unsupported', `the bits of ${x.dtype} cannot be read as ${to}`);
  const bits = ops.castTo(b, readAs(x, whole), 'uint64');
  const narrow = Math.min(from, into);
  const shifts = Tensor.generate('uint64', [Math.max(from, into) / narrow], (i) => i * narrow);
  const moved = () => b.op(ops.BitShift, [bits, shifts], { direction: 'LEFT' });
  const regrouped =
    from > into
      ? b.op(ops.BitShift, [unsqueeze(b, bits, [-1]), shifts], { direction: 'RIGHT' })
      : range(shifts.size)
          .map((i) => b.op(ops.Gather, [moved(), i], { axis: -1 }))
          .reduce((all, part) => b.op(ops.BitwiseOr, [all, part]));
  return readAs(ops.castTo(b, regrouped, result), to);
}

const SAME_NAME = [
  ...[ops.Abs, ops.Neg, ops.Sign, ops.Exp, ops.Log, ops.Sqrt, ops.Reciprocal, ops.Erf, ops.Floor, ops.Ceil],
  ...[ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan, ops.Sinh, ops.Cosh, ops.Asinh, ops.Acosh, ops.Atanh],
  ...[ops.Tanh, ops.Sigmoid, ops.Relu, ops.Elu, ops.Selu, ops.Softplus, ops.Softsign, ops.Softmax, ops.LogSoftmax],
  ...[ops.Sub, ops.Mul, ops.Div, ops.Pow, ops.Less, ops.Greater, ops.IsInf],
  ...[ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor],
];

export const ELEMENTWISE: Converters = {
  ...Object.fromEntries(SAME_NAME.map((op) => [op.name, direct(op)])),
  Add: add,
  AddV2: add,
  RealDiv: direct(ops.Div),
  Inv: direct(ops.Reciprocal),
  Maximum: direct(ops.Max),
  Minimum: direct(ops.Min),
  LessEqual: direct(ops.LessOrEqual),
  GreaterEqual: direct(ops.GreaterOrEqual),
  LogicalNot: direct(ops.Not),
  LogicalAnd: direct(ops.And),
  LogicalOr: direct(ops.Or),
  Invert: direct(ops.BitwiseNot),
  IsNan: direct(ops.IsNaN),
  SelectV2: direct(ops.Where),
  Round: rounding(ops.Round),
  Rint: rounding(ops.Round),
  Equal: equality((b, x, y) => b.op(ops.Equal, [x, y])),
  NotEqual: equality(notEqual),
  LeftShift: shift('LEFT'),
  RightShift: shift('RIGHT'),
  Square: formula(square),
  Rsqrt: formula(rsqrt),
  Relu6: formula(relu6),
  SquaredDifference: formula(squaredDifference),
  FloorDiv: formula(floorDiv),
  FloorMod: formula(floorMod),
  Atan2: formula(atan2),
  Mod: formula((b, x, y) => b.op(ops.Mod, [x, y], { fmod: true })),
  TruncateMod: formula((b, x, y) => b.op(ops.Mod, [x, y], { fmod: true })),
  TruncateDiv: formula((b, x, y) => {
    const quotient = b.op(ops.Div, [x, y]);
    return isFloat(x.dtype) ? truncate(b, quotient) : quotient;
  }),
  DivNoNan: formula((b, x, y) => zeroWhereZero(b, y, b.op(ops.Div, [x, y]))),
  MulNoNan: formula((b, x, y) => zeroWhereZero(b, y, b.op(ops.Mul, [x, y]))),
  Xdivy: formula((b, x, y) => zeroWhereZero(b, x, b.op(ops.Div, [x, y]))),
  Xlogy: formula((b, x, y) => zeroWhereZero(b, x, b.op(ops.Mul, [x, b.op(ops.Log, [y])]))),
  Xlog1py: formula((b, x, y) => zeroWhereZero(b, x, b.op(ops.Mul, [x, b.op(ops.Log1p, [y])]))),
  Log1p: formula((b, x) => b.op(ops.Log1p, [x])),
  Expm1: formula((b, x) => b.op(ops.Expm1, [x])),
  Erfc: formula((b, x) => b.op(ops.Erfc, [x])),
  IsFinite: formula((b, x) => b.op(ops.Less, [b.op(ops.Abs, [x]), Infinity])),
  Lgamma: formula(logGamma),
  Digamma: formula(digamma),
  Erfinv: formula(inverseErf),
  BesselI0e: formula(scaledBesselI0),
  BesselI0: formula(besselI0),
  ApproximateEqual: ({ b, inputs, attrs }) =>
    b.op(ops.Less, [b.op(ops.Abs, [b.op(ops.Sub, inputs)]), attrs.float('tolerance', 1e-5)]),
  Bitcast: ({ b, inputs: [x], attrs }) => bitcast(b, x, attrs.dtype('type')),
  AddN: addAll,
  AccumulateNV2(call) {
    call.attrs.ignore('shape');
    return addAll(call);
  },
  LeakyRelu: ({ b, inputs, attrs }) => b.op(ops.LeakyRelu, inputs, { alpha: attrs.float('alpha', 0.2) }),
  Prelu: direct(ops.PRelu),
  ClipByValue: formula((b, x, low, high) => {
    const scalars = [low, high].every((bound) => bound.tensor.shape?.length === 0);
    const ordered = scalars && low.constant && high.constant && low.constant.item() <= high.constant.item();
    // Where the bounds cross, the lower one wins.
    return ordered ? b.op(ops.Clip, [x, low, high]) : b.op(ops.Max, [b.op(ops.Min, [x, high]), low]);
  }),
  // A vector of conditions chooses whole rows.
  Select: formula((b, condition, x, y) => {
    const spare = condition.rank === 1 ? (x.tensor.shape ?? y.shape).length - 1 : 0;
    return b.op(ops.Where, [unsqueeze(b, condition, range(spare, 1)), x, y]);
  }),
};
