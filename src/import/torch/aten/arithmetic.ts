// Elementwise arithmetic, comparisons and logic. Python's own numbers go through the same rows.
import { DTYPES, type DType, isFloat } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  arithmetic,
  atan2,
  floorDiv,
  floorMod,
  hypot,
  notEqual,
  rsqrt,
  square,
  truncate,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { uniformValue } from '../../../passes/match.ts';
import { asType, chosen, floatType, fullLike, isExactly, type Operand, promoted, resultType } from './operands.ts';
import { arithmeticRow, type Context, linearRow, type Row, row } from './row.ts';

type Formula = (b: Builder, ...operands: Value[]) => Value;

export const apply =
  (op: AnyOp, onBools: AnyOp = op): Formula =>
  (b, ...operands) =>
    b.node(operands[0].dtype === 'bool' ? onBools : op, operands).output;

/** PyTorch computes 16-bit floats in float32, so a Python number is not rounded to them first. */
function inType(b: Builder, dtype: DType, operands: readonly Operand[], formula: Formula): Value {
  const widens = DTYPES[dtype].format && operands.some((x) => !(x instanceof Value));
  return ops.castTo(b, formula(b, ...promoted(b, operands, widens ? 'float32' : dtype)), dtype);
}

const compute = ({ b, floats }: Context, operands: readonly Operand[], formula: Formula): Value =>
  inType(b, resultType(operands, floats), operands, formula);

const computeFloat = ({ b, floats }: Context, operands: readonly Operand[], formula: Formula): Value =>
  inType(b, floatType(resultType(operands, floats), floats), operands, formula);

const binary = (names: string, formula: Formula, run = compute): Row =>
  arithmeticRow(names, 'Operand self, Operand other', (call) => run(call, [call.self, call.other], formula));

const comparison = (names: string, formula: Formula): Row =>
  arithmeticRow(names, 'Operand self, Operand other', ({ b, self, other, floats }) => {
    const dtype = resultType([self, other], floats);
    const isOrdered = dtype === 'bool' && !/^(eq|ne)\b/.test(names);
    return formula(b, ...promoted(b, [self, other], isOrdered ? 'int32' : dtype));
  });

const logical = (names: string, op: AnyOp): Row =>
  row(names, 'Tensor self, Tensor other', ({ b, self, other }) => apply(op)(b, ...promoted(b, [self, other], 'bool')));

/** `x + alpha * y`, or the same with a minus. */
function scaledSum(call: Context, op: AnyOp, x: Operand, y: Operand, alpha: Operand): Value {
  if (isExactly(alpha, 1)) return compute(call, [x, y], apply(op, ops.Or));
  const dtype = resultType([x, y], call.floats);
  return inType(call.b, dtype, [x, y, alpha], (b, p, q, factor) => apply(op)(b, p, b.op(ops.Mul, [q, factor])));
}

/** The quotient of the exact remainder, which `floor(x / y)` is not: 1 // 0.1 is 9. */
function floorQuotient(b: Builder, x: Value, y: Value): Value {
  if (!isFloat(x.dtype)) return floorDiv(b, x, y);
  const { sub, mul, div } = arithmetic(b);
  const rest = b.op(ops.Mod, [x, y], { fmod: true });
  const isBelow = b.op(ops.Less, [mul(rest, b.op(ops.Sign, [y])), 0]);
  const quotient = sub(b.op(ops.Round, [div(sub(x, rest), y)]), ops.castTo(b, isBelow, x.dtype));
  return b.op(ops.Where, [b.op(ops.Equal, [y, 0]), div(x, y), quotient]);
}

const truncatedQuotient: Formula = (b, x, y) =>
  isFloat(x.dtype) ? truncate(b, b.op(ops.Div, [x, y])) : b.op(ops.Div, [x, y]);

function power(call: Context, base: Operand, exponent: Operand): Value {
  const withBase = (formula: Formula) => inType(call.b, resultType([base, exponent], call.floats), [base], formula);
  if (isExactly(exponent, 2)) return withBase(square);
  if (isExactly(exponent, 0.5)) return withBase(apply(ops.Sqrt));
  if (isExactly(exponent, -0.5)) return withBase(rsqrt);
  return compute(call, [base, exponent], apply(ops.Pow));
}

function clamp(call: Context, self: Value, min: Operand | undefined, max: Operand | undefined): Value {
  const { b } = call;
  const dtype = resultType([self, ...[min, max].filter((bound) => bound !== undefined)]);
  const [x, low, high] = [self, min, max].map((operand) =>
    operand === undefined ? operand : asType(b, operand, dtype),
  );
  if (!(min instanceof Value || max instanceof Value)) return b.op(ops.Clip, [x, low, high]);
  const raised = low ? b.op(ops.Max, [x, low]) : x;
  return high ? b.op(ops.Min, [raised, high]) : (raised as Value);
}

/** By powers of two. One step takes only those that the type holds, so a second does the rest. */
const shift =
  (op: Formula): Formula =>
  (b, x, count) => {
    const { sub, min } = arithmetic(b);
    const most = DTYPES[x.dtype].bits - 2;
    const by = (y: Value, places: Value) => op(b, y, b.op(ops.Pow, [b.scalar(x.dtype, 2), places]));
    if ((uniformValue(count) ?? Infinity) <= most) return by(x, count);
    const first = min(count, most);
    return by(by(x, first), min(sub(count, first), 2));
  };

const ignoringNaN =
  (op: AnyOp): Formula =>
  (b, x, y) => {
    if (!isFloat(x.dtype)) return apply(op)(b, x, y);
    const orElse = (p: Value, q: Value) => b.op(ops.Where, [b.op(ops.IsNaN, [p]), q, p]);
    return apply(op)(b, orElse(x, y), orElse(y, x));
  };

const copysign: Formula = (b, x, y) => {
  const size = b.op(ops.Abs, [x]);
  const isNegative = b.op(ops.Less, [b.op(ops.Add, [y, b.op(ops.Reciprocal, [y])]), 0]);
  return b.op(ops.Where, [isNegative, b.op(ops.Neg, [size]), size]);
};

const logAddExp: Formula = (b, x, y) => {
  const { add, sub, max } = arithmetic(b);
  // Two equal infinities have no difference.
  const gap = b.op(ops.Where, [b.op(ops.Equal, [x, y]), 0, b.op(ops.Abs, [sub(x, y)])]);
  return add(max(x, y), b.op(ops.Softplus, [b.op(ops.Neg, [gap])]));
};

const xlogy: Formula = (b, x, y) => {
  const isZero = b.op(ops.And, [b.op(ops.Equal, [x, 0]), b.op(ops.Not, [b.op(ops.IsNaN, [y])])]);
  return b.op(ops.Where, [isZero, 0, b.op(ops.Mul, [x, b.op(ops.Log, [y])])]);
};

const where = (b: Builder, condition: Value, x: Operand, y: Operand, dtype?: DType): Value =>
  b.op(ops.Where, [ops.castTo(b, condition, 'bool'), ...promoted(b, [x, y], dtype)]);

export const ARITHMETIC: readonly Row[] = [
  arithmeticRow('add', 'Operand self, Operand other, Scalar alpha=1', (call) =>
    scaledSum(call, ops.Add, call.self, call.other, call.alpha),
  ),
  arithmeticRow('sub subtract', 'Operand self, Operand other, Scalar alpha=1', (call) =>
    scaledSum(call, ops.Sub, call.self, call.other, call.alpha),
  ),
  row('rsub', 'Tensor self, Operand other, Scalar alpha=1', (call) =>
    scaledSum(call, ops.Sub, call.other, call.self, call.alpha),
  ),
  row('_add_relu', 'Tensor self, Operand other, Scalar alpha=1', (call) =>
    call.b.op(ops.Relu, [scaledSum(call, ops.Add, call.self, call.other, call.alpha)]),
  ),
  binary('mul multiply', apply(ops.Mul, ops.And)),
  arithmeticRow('div divide true_divide', 'Operand self, Operand other, *, str? rounding_mode=None', (call) => {
    const { self, other, rounding_mode: mode } = call;
    if (mode === undefined) return computeFloat(call, [self, other], apply(ops.Div));
    return compute(
      call,
      [self, other],
      chosen({ floor: floorQuotient, trunc: truncatedQuotient }, mode, 'rounding mode'),
    );
  }),
  binary('floor_divide floordiv', floorQuotient),
  binary('remainder', floorMod),
  binary('fmod', (b, x, y) => b.op(ops.Mod, [x, y], { fmod: true })),
  arithmeticRow('pow', 'Operand self, Operand exponent', (call) =>
    // In TorchScript a power of Python's numbers is always a float.
    call.floats === 'float64'
      ? computeFloat(call, [call.self, call.exponent], apply(ops.Pow))
      : power(call, call.self, call.exponent),
  ),
  binary('python::pow', apply(ops.Pow)),
  binary('maximum prim::max', apply(ops.Max, ops.Or)),
  binary('minimum prim::min', apply(ops.Min, ops.And)),
  row('max', 'Tensor self, Tensor other', (call) => compute(call, [call.self, call.other], apply(ops.Max, ops.Or))),
  row('min', 'Tensor self, Tensor other', (call) => compute(call, [call.self, call.other], apply(ops.Min, ops.And))),
  binary('fmax', ignoringNaN(ops.Max)),
  binary('fmin', ignoringNaN(ops.Min)),
  binary('atan2 arctan2', atan2, computeFloat),
  binary('hypot', hypot, computeFloat),
  binary('copysign', copysign, computeFloat),
  binary('logaddexp', logAddExp, computeFloat),
  binary('xlogy', xlogy, computeFloat),

  comparison('eq', apply(ops.Equal)),
  comparison('ne not_equal', notEqual),
  comparison('lt less', apply(ops.Less)),
  comparison('le less_equal', apply(ops.LessOrEqual)),
  comparison('gt greater', apply(ops.Greater)),
  comparison('ge greater_equal', apply(ops.GreaterOrEqual)),
  row('isclose', 'Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False', (call) => {
    const { b, self, other, rtol, atol, equal_nan } = call;
    const { add, sub, mul } = arithmetic(b);
    const [x, y] = promoted(b, [self, other], floatType(resultType([self, other])));
    const gap = b.op(ops.Abs, [sub(x, y)]);
    const isNear = b.op(ops.LessOrEqual, [gap, add(mul(b.op(ops.Abs, [y]), rtol), atol)]);
    const isClose = b.op(ops.Or, [b.op(ops.Equal, [x, y]), b.op(ops.And, [isNear, b.op(ops.Less, [gap, Infinity])])]);
    return equal_nan ? b.op(ops.Or, [isClose, b.op(ops.And, [b.op(ops.IsNaN, [x]), b.op(ops.IsNaN, [y])])]) : isClose;
  }),

  binary('bitwise_and __and__', apply(ops.BitwiseAnd, ops.And)),
  binary('bitwise_or __or__', apply(ops.BitwiseOr, ops.Or)),
  binary('bitwise_xor __xor__', apply(ops.BitwiseXor, ops.Xor)),
  binary('bitwise_left_shift __lshift__', shift(apply(ops.Mul))),
  binary(
    'bitwise_right_shift __rshift__',
    shift((b, x, unit) => b.op(ops.Div, [b.op(ops.Sub, [x, floorMod(b, x, unit)]), unit])),
  ),
  row('bitwise_not', 'Tensor self', ({ b, self }) => apply(ops.BitwiseNot, ops.Not)(b, self)),
  logical('logical_and', ops.And),
  logical('logical_or', ops.Or),
  logical('logical_xor', ops.Xor),
  arithmeticRow('logical_not __not__', 'Operand self', ({ b, self }) => b.op(ops.Not, [asType(b, self, 'bool')])),

  row('clamp clip', 'Tensor self, Operand? min=None, Operand? max=None', (call) =>
    clamp(call, call.self, call.min, call.max),
  ),
  row('clamp_min', 'Tensor self, Operand min', (call) => clamp(call, call.self, call.min, undefined)),
  row('clamp_max', 'Tensor self, Operand max', (call) => clamp(call, call.self, undefined, call.max)),
  row('lerp', 'Tensor self, Tensor end, Operand weight', (call) =>
    compute(call, [call.self, call.end, call.weight], (b, from, to, weight) =>
      b.op(ops.Add, [from, b.op(ops.Mul, [weight, b.op(ops.Sub, [to, from])])]),
    ),
  ),
  ...(['addcmul', 'addcdiv'] as const).map((name) =>
    row(name, 'Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1', (call) => {
      const term = compute(call, [call.tensor1, call.tensor2], apply(name === 'addcmul' ? ops.Mul : ops.Div));
      return scaledSum(call, ops.Add, call.self, term, call.value);
    }),
  ),
  linearRow('where', 'Mask condition, Operand self, Operand other', ({ b, condition, self, other }) =>
    where(b, condition, self, other),
  ),
  linearRow('masked_fill', 'Tensor self, Mask mask, Operand value', ({ b, self, mask, value }) =>
    where(b, mask, value, self, self.dtype),
  ),
  linearRow('fill', 'Tensor self, Operand value', ({ b, self, value }) => fullLike(b, self, value)),
  linearRow('zero', 'Tensor self', ({ b, self }) => fullLike(b, self, 0)),
];
