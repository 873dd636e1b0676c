import { isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { roundHalfEven } from '../../base/minifloat.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import * as math from '../../loop-ir/math/elementary.ts';
import * as power from '../../loop-ir/math/power.ts';
import { binary, mapContents, mapElements, unary, variadic } from './define.ts';
import { lowerRemainder } from './remainder.ts';
import { erf, pow } from './special-functions.ts';

const nonZero = (divisor: bigint): bigint =>
  divisor === 0n ? fail('runtime', 'an integer is divided by zero') : divisor;
/** Where truncating and flooring agree. */
const dividesPlainly = (a: Dim, b: Dim): boolean =>
  b !== 0 && dim.provedAtMost(0, b) && (dim.provedAtMost(0, a) || dim.mod(a, b) === 0);

export const Add = binary('Add', {
  float: (a, b) => a + b,
  int: (a, b) => a + b,
  symbolic: dim.add,
  commutative: true,
  lower: e.add,
});
export const Sub = binary('Sub', { float: (a, b) => a - b, int: (a, b) => a - b, symbolic: dim.sub, lower: e.sub });
export const Mul = binary('Mul', {
  float: (a, b) => a * b,
  int: (a, b) => a * b,
  symbolic: dim.mul,
  commutative: true,
  lower: e.mul,
});
/** Integers divide towards zero. */
export const Div = binary('Div', {
  float: (a, b) => a / b,
  int: (a, b) => a / nonZero(b),
  symbolic: (a, b) => (dividesPlainly(a, b) ? dim.floorDiv(a, b) : undefined),
  lower: e.div,
});
export const Max = variadic('Max', {
  float: Math.max,
  int: (...args) => args.reduce((a, b) => (a > b ? a : b)),
  symbolic: (...args) => args.reduce(dim.max),
  commutative: true,
  lower: (...args) => args.reduce(e.max),
});
export const Min = variadic('Min', {
  float: Math.min,
  int: (...args) => args.reduce((a, b) => (a < b ? a : b)),
  symbolic: (...args) => args.reduce(dim.min),
  commutative: true,
  lower: (...args) => args.reduce(e.min),
});

export const Neg = unary('Neg', { float: (x) => -x, int: (x) => -x, symbolic: dim.neg, lower: e.neg });
export const Abs = unary('Abs', {
  float: Math.abs,
  int: (x) => (x < 0n ? -x : x),
  symbolic: (x) => dim.max(x, dim.neg(x)),
  lower: e.abs,
});
export const Sign = unary('Sign', {
  float: Math.sign,
  int: (x) => BigInt(Math.sign(Number(x))),
  lower: (x) => e.select(e.lt(0, x), 1, e.select(e.lt(x, 0), -1, x)),
});
export const Floor = unary('Floor', { float: Math.floor, lower: e.floor });
export const Ceil = unary('Ceil', { float: Math.ceil, lower: e.ceil });
export const Round = unary('Round', { float: roundHalfEven, lower: e.round });
export const Reciprocal = unary('Reciprocal', { float: (x) => 1 / x, lower: (x) => e.div(1, x) });
export const Sqrt = unary('Sqrt', { float: Math.sqrt, lower: e.sqrt });
export const Exp = unary('Exp', { float: Math.exp, lower: math.exp });
export const Log = unary('Log', { float: Math.log, lower: math.log });
export const Tanh = unary('Tanh', { float: Math.tanh, lower: math.tanh });
export const Sigmoid = unary('Sigmoid', { float: (x) => 1 / (1 + Math.exp(-x)), lower: math.sigmoid });
export const Erf = unary('Erf', { float: erf, lower: math.erf });

/** With `fmod` the remainder has the sign of the dividend, and otherwise that of the divisor. */
export const Mod = defineOp({
  name: 'Mod',
  inputs: ['a', 'b'],
  attrs: { fmod: attr.bool(false) },
  elementwise: true,
  infer: ([a, b], _, context) => tensorType(a.dtype, context.broadcast(a.shape, b.shape)),
  contents: (operands, { fmod }, result) =>
    mapContents(result, operands, ([a, b]) =>
      a !== undefined && b !== undefined && (dividesPlainly(a, b) || (!fmod && dim.provedLess(0, b)))
        ? dim.mod(a, b)
        : undefined,
    ),
  evaluate(operands, { fmod }, { dims }) {
    const { dtype } = operands[0];
    const wraps = (rest: number | bigint, divisor: number | bigint) =>
      !fmod && Math.sign(Number(rest)) === -Math.sign(Number(divisor));
    if (isFloat(dtype))
      return mapElements<number>(dtype, dims(), operands, (a, b) => (wraps(a % b, b) ? (a % b) + b : a % b));
    return mapElements(dtype, dims(), operands, (a, b) => {
      const rest = BigInt(a) % nonZero(BigInt(b));
      return wraps(rest, BigInt(b)) ? rest + BigInt(b) : rest;
    });
  },
  lower(operands, { fmod }, context) {
    const isOpposed = (rest: Expr, b: Expr) => e.and(e.not(e.eq(rest, 0)), e.xor(e.lt(rest, 0), e.lt(b, 0)));
    const finish = (rest: Expr, b: Expr) => (fmod ? rest : e.select(isOpposed(rest, b), e.add(rest, b), rest));
    return lowerRemainder(operands, finish, context);
  },
});

/** Squares and multiplies, keeping only the 64 bits that any result type has room for. */
function integerPower(base: bigint, exponent: bigint): bigint {
  if (exponent === 0n) return 1n;
  const root = integerPower(base, exponent / 2n);
  return BigInt.asIntN(64, root * root * (exponent % 2n === 1n ? base : 1n));
}

export const Pow = defineOp({
  name: 'Pow',
  inputs: ['base', 'exponent:tensor'],
  elementwise: true,
  infer: ([base, exponent], _, context) => tensorType(base.dtype, context.broadcast(base.shape, exponent.shape)),
  evaluate(operands, _, { dims }) {
    const exact = !operands.some((operand) => isFloat(operand.dtype));
    return mapElements<number | bigint>(operands[0].dtype, dims(), operands, (base, exponent) =>
      exact && exponent >= 0 ? integerPower(BigInt(base), BigInt(exponent)) : pow(Number(base), Number(exponent)),
    );
  },
  lower: (operands, _, context) => context.elementwise(operands, power.pow),
});
