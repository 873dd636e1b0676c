// The functions of statistics that frameworks have and ONNX lacks. The series are as precise as float32.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic, polynomialAt } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

type Formula = (b: Builder, x: Value) => Value;

const single =
  (name: string, formula: Formula): Formula =>
  (b, x) =>
    x.dtype === 'float64'
      ? fail('unsupported', `${name} of float64 is not supported`)
      : ops.inFloat32(b, [x], (wide) => formula(b, wide));

/** The gamma function's recurrence takes an argument this far up, to where Stirling's series is precise. */
const STEPS = 6;

/** An argument below a half is reflected. `angle` is π times its distance from the nearest integer. */
function reflected(b: Builder, x: Value) {
  const { add, sub, mul } = arithmetic(b);
  const isLow = b.op(ops.Less, [x, 0.5]);
  const z = b.op(ops.Where, [isLow, sub(1, x), x]);
  const far = add(z, STEPS);
  return { isLow, z, far, inverse: b.op(ops.Reciprocal, [far]), angle: mul(sub(x, b.op(ops.Round, [x])), Math.PI) };
}

/** The logarithm of the gamma function's magnitude. */
export const logGamma = single('the gamma function', (b, x) => {
  const { add, sub, mul } = arithmetic(b);
  const { isLow, z, far, inverse, angle } = reflected(b, x);
  const series = mul(polynomialAt(b, mul(inverse, inverse), [1 / 12, -1 / 360, 1 / 1260]), inverse);
  // Each factor of the recurrence is taken over `far`, so that their product cannot overflow.
  const factors = range(STEPS).map((i) => mul(add(z, i), inverse));
  const power = sub(mul(sub(z, 0.5), b.op(ops.Log, [far])), far);
  const high = sub(add(power, add(series, Math.log(2 * Math.PI) / 2)), b.op(ops.Log, [factors.reduce(mul)]));
  const low = sub(sub(Math.log(Math.PI), b.op(ops.Log, [b.op(ops.Abs, [b.op(ops.Sin, [angle])])])), high);
  return b.op(ops.Where, [
    b.op(ops.Equal, [b.op(ops.Abs, [x]), Infinity]),
    Infinity,
    b.op(ops.Where, [isLow, low, high]),
  ]);
});

/** NaN at the negative integers. */
export const digamma = single('digamma', (b, x) => {
  const { add, sub, mul, div } = arithmetic(b);
  const { isLow, z, far, inverse, angle } = reflected(b, x);
  const series = add(mul(inverse, 0.5), polynomialAt(b, mul(inverse, inverse), [0, 1 / 12, -1 / 120, 1 / 252]));
  const high = range(STEPS).reduce((total, i) => sub(total, div(1, add(z, i))), sub(b.op(ops.Log, [far]), series));
  const isPole = b.op(ops.And, [b.op(ops.Equal, [angle, 0]), b.op(ops.Less, [x, 0])]);
  const low = b.op(ops.Where, [isPole, NaN, sub(high, div(Math.PI, b.op(ops.Tan, [angle])))]);
  return b.op(ops.Where, [isLow, low, high]);
});

// Giles, "Approximating the erfinv function", 2010.
const ERF_CENTRE = [
  1.50140941, 0.246640727, -4.17768164e-3, -1.25372503e-3, 2.1858087e-4, -4.39150654e-6, -3.5233877e-6, 3.43273939e-7,
  2.81022636e-8,
];
const ERF_TAILS = [
  2.83297682, 1.00167406, 9.43887047e-3, -7.6224613e-3, 5.73950773e-3, -3.67342844e-3, 1.34934322e-3, 1.00950558e-4,
  -2.00214257e-4,
];

export const inverseErf = single('the inverse error function', (b, x) => {
  const { add, sub, mul } = arithmetic(b);
  const w = sub(0, b.op(ops.Log, [mul(sub(1, x), add(1, x))]));
  const centre = polynomialAt(b, sub(w, 2.5), ERF_CENTRE);
  const tails = b.op(ops.Where, [
    b.op(ops.Equal, [w, Infinity]),
    w,
    polynomialAt(b, sub(b.op(ops.Sqrt, [w]), 3), ERF_TAILS),
  ]);
  return mul(b.op(ops.Where, [b.op(ops.Less, [w, 5]), centre, tails]), x);
});

// Abramowitz and Stegun, 9.8.1 and 9.8.2.
const BESSEL_NEAR = [1, 3.5156229, 3.0899424, 1.2067492, 0.2659732, 0.0360768, 0.0045813];
const BESSEL_FAR = [
  0.39894228, 0.01328592, 0.00225319, -0.00157565, 0.00916281, -0.02057706, 0.02635537, -0.01647633, 0.00392377,
];

/** The modified Bessel function of order 0 over `exp(|x|)`, of which Kaiser's window is made. */
export const scaledBesselI0 = single('a Bessel function', (b, x) => {
  const { sub, mul, div } = arithmetic(b);
  const size = b.op(ops.Abs, [x]);
  const t = div(size, 3.75);
  const near = mul(polynomialAt(b, mul(t, t), BESSEL_NEAR), b.op(ops.Exp, [sub(0, size)]));
  const far = div(polynomialAt(b, div(1, t), BESSEL_FAR), b.op(ops.Sqrt, [size]));
  return b.op(ops.Where, [b.op(ops.Less, [t, 1]), near, far]);
});

export const besselI0: Formula = (b, x) => b.op(ops.Mul, [scaledBesselI0(b, x), b.op(ops.Exp, [b.op(ops.Abs, [x])])]);
