import { DTYPES, isFloat, limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  arithmetic,
  floorMod,
  hypot,
  notEqual,
  rsqrt,
  signOrZero,
  square,
  truncate,
  zeroWhereZero,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { inverseErf, logGamma } from '../../common/special-functions.ts';
import type { Call, Converter, Converters } from '../call.ts';

export type Formula = (b: Builder, ...operands: Value[]) => Value;

export const plain =
  (op: AnyOp): Formula =>
  (b, ...operands) =>
    b.node(op, operands).output;

const scaled =
  (factor: number, formula: Formula = (_, x) => x): Formula =>
  (b, x) =>
    b.op(ops.Mul, [formula(b, x), factor]);

/** Truth is 1 or 0, in the type of the operands. */
const test =
  (formula: Formula): Formula =>
  (b, ...operands) =>
    ops.castTo(b, formula(b, ...operands), operands[0].dtype);

const logical = (op: AnyOp): Formula =>
  test((b, ...operands) => plain(op)(b, ...operands.map((operand) => ops.castTo(b, operand, 'bool'))));

export const cubeRoot: Formula = (b, x) =>
  b.op(ops.Mul, [b.op(ops.Sign, [x]), b.op(ops.Pow, [b.op(ops.Abs, [x]), b.scalar(x.dtype, 1 / 3)])]);

export const roundHalfAway: Formula = (b, x) => {
  const whole = truncate(b, x);
  const isHalfway = b.op(ops.GreaterOrEqual, [b.op(ops.Abs, [b.op(ops.Sub, [x, whole])]), 0.5]);
  return b.op(ops.Where, [isHalfway, b.op(ops.Add, [whole, b.op(ops.Sign, [x])]), whole]);
};

/** Integers go through a function of real numbers as floats, and the result is cut back to their type. */
const real =
  (formula: Formula): Formula =>
  (b, ...operands) => {
    const { dtype } = operands[0];
    if (isFloat(dtype)) return formula(b, ...operands);
    return ops.castTo(b, formula(b, ...operands.map((operand) => ops.castTo(b, operand, 'float64'))), dtype);
  };

const EXACT: Readonly<Record<string, Formula>> = {
  abs: plain(ops.Abs),
  logical_not: logical(ops.Not),
  negative: plain(ops.Neg),
  relu: plain(ops.Relu),
  sign: signOrZero,
  square,
};

const REAL: Readonly<Record<string, Formula>> = {
  arccos: plain(ops.Acos),
  arccosh: plain(ops.Acosh),
  arcsin: plain(ops.Asin),
  arcsinh: plain(ops.Asinh),
  arctan: plain(ops.Atan),
  arctanh: plain(ops.Atanh),
  cbrt: cubeRoot,
  ceil: plain(ops.Ceil),
  cos: plain(ops.Cos),
  cosh: plain(ops.Cosh),
  degrees: scaled(180 / Math.PI),
  erf: plain(ops.Erf),
  erfinv: inverseErf,
  exp: plain(ops.Exp),
  expm1: plain(ops.Expm1),
  fix: truncate,
  floor: plain(ops.Floor),
  gammaln: logGamma,
  log: plain(ops.Log),
  log10: scaled(Math.LOG10E, plain(ops.Log)),
  log1p: plain(ops.Log1p),
  log2: scaled(Math.LOG2E, plain(ops.Log)),
  radians: scaled(Math.PI / 180),
  rcbrt: (b, x) => b.op(ops.Reciprocal, [cubeRoot(b, x)]),
  reciprocal: plain(ops.Reciprocal),
  // Unlike C's, it rounds a half down.
  rint(b, x) {
    const floor = b.op(ops.Floor, [x]);
    return b.op(ops.Add, [floor, ops.castTo(b, b.op(ops.Greater, [b.op(ops.Sub, [x, floor]), 0.5]), x.dtype)]);
  },
  round: roundHalfAway,
  rsqrt,
  sigmoid: plain(ops.Sigmoid),
  sin: plain(ops.Sin),
  sinh: plain(ops.Sinh),
  softsign: plain(ops.Softsign),
  sqrt: plain(ops.Sqrt),
  tan: plain(ops.Tan),
  tanh: plain(ops.Tanh),
  trunc: truncate,
};

/** The remainder of a division by zero is zero. */
const modulo: Formula = (b, x, y) =>
  zeroWhereZero(b, y, floorMod(b, x, isFloat(y.dtype) ? y : b.op(ops.Where, [b.op(ops.Equal, [y, 0]), 1, y])));

/** An infinity outweighs NaN. */
const length: Formula = (b, x, y) =>
  b.op(ops.Where, [b.op(ops.Or, [b.op(ops.IsInf, [x]), b.op(ops.IsInf, [y])]), Infinity, hypot(b, x, y)]);

/** The bounds are floats whatever the operand is. Where they cross, the upper one is asked first. */
function clip({ b, attrs, x }: Call): Value {
  const [least, greatest] = limitsOf(x.dtype);
  const [low, high] = ['a_min', 'a_max'].map((name) => {
    const bound = attrs.float(name);
    return bound < least ? least : bound > greatest ? greatest : bound;
  });
  if (low <= high) return b.op(ops.Clip, [x, low, high]);
  return b.op(ops.Where, [b.op(ops.Greater, [x, high]), high, b.op(ops.Max, [x, low])]);
}

/** Each comes in three forms: for equal shapes, broadcasting, and with a scalar attribute. */
export const BINARY: Readonly<Record<string, Formula>> = {
  add: plain(ops.Add),
  sub: plain(ops.Sub),
  mul: plain(ops.Mul),
  div: plain(ops.Div),
  mod: modulo,
  power: plain(ops.Pow),
  maximum: plain(ops.Max),
  minimum: plain(ops.Min),
  hypot: real(length),
  equal: test(plain(ops.Equal)),
  not_equal: test(notEqual),
  greater: test(plain(ops.Greater)),
  greater_equal: test(plain(ops.GreaterOrEqual)),
  lesser: test(plain(ops.Less)),
  lesser_equal: test(plain(ops.LessOrEqual)),
  logical_and: logical(ops.And),
  logical_or: logical(ops.Or),
  logical_xor: logical(ops.Xor),
};

const SCALAR_SPELLINGS: Readonly<Record<string, string>> = { add: 'plus', sub: 'minus' };

function scalarOperand({ b, attrs, x }: Call): Value {
  if (!attrs.bool('is_int', true) && !isFloat(x.dtype))
    fail('unsupported', 'a scalar that turns integers into floats is not supported');
  return b.scalar(x.dtype, attrs.float('scalar', 1));
}

const table = (
  formulas: Readonly<Record<string, Formula>>,
  row: (name: string, formula: Formula) => [string, Converter],
) => Object.fromEntries(Object.entries(formulas).map(([name, formula]) => row(name, formula)));

const ofTwo =
  (formula: Formula): Converter =>
  (call) =>
    formula(call.b, call.x, call.input(1));

const { sub, div, mod, power } = BINARY;

const ACTIVATIONS = {
  relu: ops.Relu,
  sigmoid: ops.Sigmoid,
  tanh: ops.Tanh,
  softrelu: ops.Softplus,
  softsign: ops.Softsign,
};

const identity =
  (...inert: string[]): Converter =>
  ({ attrs, x }) => {
    attrs.ignore(...inert);
    return x;
  };

/** Brings floats to the widest of their types, or to the narrowest. */
const castAlike: Converter = ({ b, attrs, inputs }) => {
  attrs.ignore('num_outputs');
  const types = inputs.map(({ dtype }) => dtype).sort((p, q) => DTYPES[p].bits - DTYPES[q].bits);
  const floats = types.filter(isFloat);
  const to = floats.at(attrs.bool('cast_narrow', false) ? 0 : -1);
  return inputs.map((x) => (to && isFloat(x.dtype) ? ops.castTo(b, x, to) : x));
};

export const BROADCASTING: Converters = {
  ...table(BINARY, (name, formula) => [`broadcast_${name}`, ofTwo(formula)]),
  amp_multicast: castAlike,
};

export const ELEMENTWISE: Converters = {
  ...table(EXACT, (name, formula) => [name, ({ b, x }) => formula(b, x)]),
  ...table(REAL, (name, formula) => [name, ({ b, x }) => real(formula)(b, x)]),
  ...table(BINARY, (name, formula) => [
    /^(add|sub|mul|div)$/.test(name) ? `elemwise_${name}` : `_${name}`,
    ofTwo(formula),
  ]),
  ...table(BINARY, (name, formula) => [
    `_${SCALAR_SPELLINGS[name] ?? name}_scalar`,
    (call) => formula(call.b, call.x, scalarOperand(call)),
  ]),
  ...table({ minus: sub, div, mod, power }, (name, formula) => [
    `_r${name}_scalar`,
    (call) => formula(call.b, scalarOperand(call), call.x),
  ]),
  add_n: ({ b, x, inputs }) => inputs.slice(1).reduce((total, term) => b.op(ops.Add, [total, term]), x),
  clip,
  hard_sigmoid: ({ b, attrs, x }) =>
    b.op(ops.HardSigmoid, [x], { alpha: attrs.float('alpha', 0.2), beta: attrs.float('beta', 0.5) }),
  Activation: ({ b, attrs, x }) => b.op(attrs.choice('act_type', ACTIVATIONS), [x]),
  Dropout(call) {
    call.attrs.choice('mode', { training: true }, 'training');
    return identity('p', 'axes')(call);
  },
  smooth_l1({ b, attrs, x }) {
    const { sub: less, mul } = arithmetic(b);
    const steepness = attrs.float('scalar', 1) ** 2;
    const size = b.op(ops.Abs, [x]);
    const isNear = b.op(ops.LessOrEqual, [size, 1 / steepness]);
    return b.op(ops.Where, [isNear, mul(square(b, x), steepness / 2), less(size, 0.5 / steepness)]);
  },
  _contrib_gradientmultiplier: identity('scalar', 'is_int'),
  IdentityAttachKLSparseReg: identity('sparseness_target', 'penalty', 'momentum'),
  _copy: identity(),
  BlockGrad: identity(),
  MakeLoss: identity('grad_scale', 'valid_thresh', 'normalization'),
  make_loss: identity(),
  // Sparse arrays are made dense as they are read.
  cast_storage: identity('stype'),
};
