// Functions of one element, and activations.
import { DTYPES, type DType, isFloat, LARGEST_FLOAT32 } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  arithmetic,
  broadcastAlong,
  relu6,
  reshape,
  rsqrt,
  signOrZero,
  square,
  truncate,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { besselI0, digamma, inverseErf, logGamma, scaledBesselI0 } from '../../common/special-functions.ts';
import { apply } from './arithmetic.ts';
import { asType, axisOf, chosen, floatType, fullLike, resultType, withAnAxis } from './operands.ts';
import { arithmeticRow, type Row, row } from './row.ts';

type Formula = (b: Builder, x: Value) => Value;

const formulaOf = (given: Formula | AnyOp): Formula => (typeof given === 'function' ? given : apply(given));

/** It makes floats of integers. */
const ofFloats = (names: string, formula: Formula | AnyOp): Row =>
  arithmeticRow(names, 'Operand self', ({ b, self, floats }) =>
    formulaOf(formula)(b, asType(b, self, floatType(resultType([self], floats), floats))),
  );

const keepingType = (names: string, formula: Formula | AnyOp): Row =>
  arithmeticRow(names, 'Operand self', ({ b, self, floats }) =>
    formulaOf(formula)(b, asType(b, self, resultType([self], floats))),
  );

const rounding = (names: string, formula: Formula | AnyOp): Row =>
  row(names, 'Tensor self', ({ b, self }) => (isFloat(self.dtype) ? formulaOf(formula)(b, self) : self));

/** Python's `math.floor` and `math.ceil` give an int. */
const pythonRounding = (name: string, op: AnyOp): Row =>
  arithmeticRow(name, 'Scalar a', ({ b, a }) => {
    const x = asType(b, a, resultType([a], 'float64'));
    return isFloat(x.dtype) ? ops.castTo(b, apply(op)(b, x), 'int64') : x;
  });

const test = (name: string, formula: Formula, ofIntegers = false): Row =>
  arithmeticRow(name, 'Operand self', ({ b, self, floats }) => {
    const x = asType(b, self, resultType([self], floats));
    return isFloat(x.dtype) ? formula(b, x) : fullLike(b, x, ofIntegers, 'bool');
  });

const scaled =
  (op: AnyOp, factor: number): Formula =>
  (b, x) =>
    b.op(ops.Mul, [apply(op)(b, x), factor]);

const LARGEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: 2 ** 128 - 2 ** 120,
  float64: Number.MAX_VALUE,
};

/** It is exact for the powers of two, since buckets and scales are often cut there. */
function log2(b: Builder, x: Value): Value {
  const y = b.op(ops.Div, [b.op(ops.Log, [x]), Math.LN2]);
  const whole = b.op(ops.Round, [y]);
  return b.op(ops.Where, [b.op(ops.Equal, [b.op(ops.Pow, [b.scalar(x.dtype, 2), whole]), x]), whole, y]);
}

/** ONNX's makes 0 of NaN. */
const shrink = (b: Builder, x: Value, lambd: number, bias: number): Value =>
  b.op(ops.Where, [b.op(ops.IsNaN, [x]), x, b.op(ops.Shrink, [x], { lambd, bias })]);

const leakyRelu = (b: Builder, x: Value, alpha: number) => b.op(ops.LeakyRelu, [x], { alpha });

const softmaxes = (name: string, op: typeof ops.Softmax): Row[] => {
  const along = (b: Builder, self: Value, dim: number, dtype = self.dtype) =>
    withAnAxis(b, ops.castTo(b, self, dtype), (x) => b.op(op, [x], { axis: dim }));
  return [
    row(name, 'Tensor self, int dim, ScalarType? dtype=None', ({ b, self, dim, dtype }) => along(b, self, dim, dtype)),
    row(`_${name}`, 'Tensor self, int dim, bool half_to_float', ({ b, self, dim, half_to_float }) =>
      along(b, self, dim, half_to_float ? 'float32' : undefined),
    ),
  ];
};

export const FUNCTIONS: readonly Row[] = [
  keepingType('abs absolute prim::abs', ops.Abs),
  keepingType('neg negative', ops.Neg),
  keepingType('square', square),
  keepingType('sign sgn', (b, x) => (x.dtype === 'bool' ? x : signOrZero(b, x))),
  rounding('floor', ops.Floor),
  rounding('ceil', ops.Ceil),
  rounding('trunc fix', truncate),
  rounding('frac', (b, x) => b.op(ops.Sub, [x, truncate(b, x)])),
  pythonRounding('floor', ops.Floor),
  pythonRounding('ceil', ops.Ceil),
  arithmeticRow('round', 'Operand self, *, int decimals=0', ({ b, self, decimals, floats }) => {
    const { mul, div } = arithmetic(b);
    const x = asType(b, self, resultType([self], floats));
    if (!isFloat(x.dtype) || decimals === 0) return isFloat(x.dtype) ? b.op(ops.Round, [x]) : x;
    const [there, back] = decimals > 0 ? [mul, div] : [div, mul];
    const unit = 10 ** Math.abs(decimals);
    return back(b.op(ops.Round, [there(x, unit)]), unit);
  }),
  ofFloats('reciprocal', ops.Reciprocal),
  ofFloats('sqrt', ops.Sqrt),
  ofFloats('rsqrt', rsqrt),
  ofFloats('exp', ops.Exp),
  ofFloats('exp2', (b, x) => b.op(ops.Pow, [b.scalar(x.dtype, 2), x])),
  ofFloats('expm1 special_expm1', ops.Expm1),
  ofFloats('log', ops.Log),
  ofFloats('log2', log2),
  ofFloats('log10', scaled(ops.Log, Math.LOG10E)),
  ofFloats('log1p special_log1p', ops.Log1p),
  ofFloats('sin', ops.Sin),
  ofFloats('cos', ops.Cos),
  ofFloats('tan', ops.Tan),
  ofFloats('asin arcsin', ops.Asin),
  ofFloats('acos arccos', ops.Acos),
  ofFloats('atan arctan', ops.Atan),
  ofFloats('sinh', ops.Sinh),
  ofFloats('cosh', ops.Cosh),
  ofFloats('tanh', ops.Tanh),
  ofFloats('asinh arcsinh', ops.Asinh),
  ofFloats('acosh arccosh', ops.Acosh),
  ofFloats('atanh arctanh', ops.Atanh),
  ofFloats('erf special_erf', ops.Erf),
  ofFloats('erfc special_erfc', ops.Erfc),
  ofFloats('erfinv special_erfinv', inverseErf),
  ofFloats('lgamma special_gammaln', logGamma),
  ofFloats('digamma special_digamma', digamma),
  ofFloats('i0 special_i0', besselI0),
  ofFloats('special_i0e', scaledBesselI0),
  ofFloats('deg2rad', (b, x) => b.op(ops.Mul, [x, Math.PI / 180])),
  ofFloats('rad2deg', (b, x) => b.op(ops.Mul, [x, 180 / Math.PI])),
  ofFloats('sinc', (b, x) => {
    const angle = b.op(ops.Mul, [x, Math.PI]);
    return b.op(ops.Where, [b.op(ops.Equal, [x, 0]), 1, b.op(ops.Div, [b.op(ops.Sin, [angle]), angle])]);
  }),
  row('logit', 'Tensor self, float? eps=None', ({ b, self, eps }) => {
    const x = eps === undefined ? self : b.op(ops.Clip, [self, eps, 1 - eps]);
    return b.op(ops.Log, [b.op(ops.Div, [x, b.op(ops.Sub, [1, x])])]);
  }),
  test('isnan', apply(ops.IsNaN)),
  test('isinf', apply(ops.IsInf)),
  test('isposinf', (b, x) => b.op(ops.Equal, [x, Infinity])),
  test('isneginf', (b, x) => b.op(ops.Equal, [x, -Infinity])),
  test('isfinite', (b, x) => b.op(ops.Less, [b.op(ops.Abs, [x]), Infinity]), true),
  row('nan_to_num', 'Tensor self, float? nan=None, float? posinf=None, float? neginf=None', (call) => {
    const { b, self, nan = 0 } = call;
    if (DTYPES[self.dtype].kind !== 'float') return self;
    const largest = LARGEST[self.dtype] ?? LARGEST_FLOAT32;
    const above = b.op(ops.Where, [b.op(ops.Equal, [self, Infinity]), call.posinf ?? largest, self]);
    const below = b.op(ops.Where, [b.op(ops.Equal, [self, -Infinity]), call.neginf ?? -largest, above]);
    return b.op(ops.Where, [b.op(ops.IsNaN, [self]), nan, below]);
  }),

  keepingType('relu', ops.Relu),
  keepingType('relu6', relu6),
  ofFloats('sigmoid special_expit', ops.Sigmoid),
  ofFloats('silu', ops.Swish),
  ofFloats('mish', ops.Mish),
  ofFloats('selu', ops.Selu),
  ofFloats('hardswish', ops.HardSwish),
  ofFloats('hardsigmoid', (b, x) => b.op(ops.HardSigmoid, [x], { alpha: 1 / 6, beta: 0.5 })),
  ofFloats('log_sigmoid', (b, x) => b.op(ops.Neg, [b.op(ops.Softplus, [b.op(ops.Neg, [x])])])),
  row('gelu', 'Tensor self, *, str approximate="none"', ({ b, self, approximate }) =>
    b.op(ops.Gelu, [self], {
      approximate: chosen({ none: 'none', tanh: 'tanh' } as const, approximate, 'approximation'),
    }),
  ),
  row(
    'elu',
    'Tensor self, float alpha=1, float scale=1, float input_scale=1',
    ({ b, self, alpha, scale, input_scale }) => {
      const x = input_scale === 1 ? self : leakyRelu(b, self, input_scale);
      return scale === 1 ? b.op(ops.Elu, [x], { alpha }) : b.op(ops.Selu, [x], { alpha, gamma: scale });
    },
  ),
  row('celu', 'Tensor self, float alpha=1.0', ({ b, self, alpha }) => b.op(ops.Celu, [self], { alpha })),
  row('leaky_relu', 'Tensor self, float negative_slope=0.01', ({ b, self, negative_slope }) =>
    leakyRelu(b, self, negative_slope),
  ),
  row('prelu', 'Tensor self, Tensor weight', ({ b, self, weight }) =>
    b.op(ops.PRelu, [
      self,
      self.rank > 1 && weight.rank > 0 ? broadcastAlong(b, weight, 1, self) : reshape(b, weight, []),
    ]),
  ),
  row('hardtanh', 'Tensor self, Scalar min_val=-1, Scalar max_val=1', ({ b, self, min_val, max_val }) =>
    b.op(ops.Clip, [self, asType(b, min_val, self.dtype), asType(b, max_val, self.dtype)]),
  ),
  row('hardshrink', 'Tensor self, float lambd=0.5', ({ b, self, lambd }) => shrink(b, self, lambd, 0)),
  row('softshrink', 'Tensor self, float lambd=0.5', ({ b, self, lambd }) => shrink(b, self, lambd, lambd)),
  row('threshold', 'Tensor self, Scalar threshold, Scalar value', ({ b, self, threshold, value }) =>
    b.op(ops.Where, [
      b.op(ops.LessOrEqual, [self, asType(b, threshold, self.dtype)]),
      asType(b, value, self.dtype),
      self,
    ]),
  ),
  row('softplus', 'Tensor self, float beta=1, float threshold=20', ({ b, self, beta, threshold }) => {
    const x = beta === 1 ? self : b.op(ops.Mul, [self, beta]);
    const smooth = beta === 1 ? b.op(ops.Softplus, [x]) : b.op(ops.Div, [b.op(ops.Softplus, [x]), beta]);
    // Past 20, the two differ by less than float32 can tell.
    return threshold >= 20 && self.dtype !== 'float64'
      ? smooth
      : b.op(ops.Where, [b.op(ops.Greater, [x, threshold]), self, smooth]);
  }),
  row('glu', 'Tensor self, int dim=-1', ({ b, self, dim }) => {
    const [value, gate] = b.ops(ops.Split, [self], { axis: axisOf(self, dim), num_outputs: 2, even: true });
    return b.op(ops.Mul, [value, b.op(ops.Sigmoid, [gate])]);
  }),
  ...softmaxes('softmax', ops.Softmax),
  ...softmaxes('log_softmax', ops.LogSoftmax),
  row('_safe_softmax', 'Tensor self, int dim, ScalarType? dtype=None', ({ b, self, dim, dtype }) => {
    const x = ops.castTo(b, self, dtype ?? self.dtype);
    const isHidden = b.op(ops.Equal, [b.op(ops.ReduceMax, [x, [dim]]), -Infinity]);
    return b.op(ops.Where, [isHidden, 0, b.op(ops.Softmax, [x], { axis: dim })]);
  }),
];
