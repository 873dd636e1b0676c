// Functions that exist to keep the digits which their plain formulas lose: near zero, or in a tail.

import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { polynomialAt } from '../build/arithmetic.ts';
import { Abs, Add, Div, Exp, Log, Mul, Sub } from './arithmetic.ts';
import { inFloat32 } from './cast.ts';
import { Equal, Less, Where } from './logic.ts';

const precise = (name: string, formula: (b: Builder, x: Value) => Value) =>
  defineOp({
    name,
    inputs: ['x'],
    elementwise: true,
    infer: ([x]) => erased(x),
    decompose: (b, [x]) => inFloat32(b, [x], (wide) => formula(b, wide)),
  });

const nearZero = (b: Builder, x: Value, near: Value, far: Value) =>
  b.op(Where, [b.op(Less, [b.op(Abs, [x]), 0.5]), near, far]);

/** This formula and the next are Kahan's, in which the rounding error of an intermediate cancels. */
export const Expm1 = precise('Expm1', (b, x) => {
  const power = b.op(Exp, [x]);
  const plain = b.op(Sub, [power, 1]);
  const corrected = b.op(Mul, [plain, b.op(Div, [x, b.op(Log, [power])])]);
  return nearZero(b, x, b.op(Where, [b.op(Equal, [plain, 0]), x, corrected]), plain);
});

export const Log1p = precise('Log1p', (b, x) => {
  const sum = b.op(Add, [x, 1]);
  const plain = b.op(Log, [sum]);
  const kept = b.op(Sub, [sum, 1]);
  const corrected = b.op(Mul, [plain, b.op(Div, [x, kept])]);
  return nearZero(b, x, b.op(Where, [b.op(Equal, [kept, 0]), x, corrected]), plain);
});

/** Chebyshev fits of log(erfc(z) e^(z²) / t) in 2t - 1, where t = 2 / (2 + z), up to the z at which erfc underflows. */
const ERFC_FITS = {
  single: [
    -0.671794064, 0.672642694, 0.0473417077, -0.0468823059, -0.00985490144, 0.00872747912, 0.0017041349, -0.00205001138,
    -0.000125574734, 0.000290892424,
  ],
  double: [
    -0.6717940840566922, 0.6726432239776571, 0.047343306841887436, -0.04689561023122331, -0.009872689365358457,
    0.008824938558728177, 0.0017589335330641808, -0.00234581252632908, -0.00014624655384822748, 0.0006736790084618764,
    -9.37373433733289e-5, -0.00017430394358941234, 7.14121159242756e-5, 3.174774647557238e-5, -3.0223577179426657e-5,
    1.352700884054186e-7, 8.640908395474737e-6, -2.953185648442866e-6, -1.3894195206632637e-6, 1.2711361080624144e-6,
    -5.151087779827863e-8, -2.8187870530986397e-7, 7.922315668075907e-8, 2.7806434719464e-8, -1.2534036349453746e-8,
  ],
};

/** 1 - erf(x). ONNX has no such operator. */
export const Erfc = precise('Erfc', (b, x) => {
  const z = b.op(Abs, [x]);
  const t = b.op(Div, [2, b.op(Add, [z, 2])]);
  const fit = polynomialAt(
    b,
    b.op(Sub, [b.op(Add, [t, t]), 1]),
    ERFC_FITS[x.dtype === 'float64' ? 'double' : 'single'],
  );
  const tail = b.op(Mul, [t, b.op(Exp, [b.op(Sub, [fit, b.op(Mul, [z, z])])])]);
  // The fit is a rounding error off at zero.
  const bounded = b.op(Where, [b.op(Equal, [t, 1]), t, tail]);
  return b.op(Where, [b.op(Less, [x, 0]), b.op(Sub, [2, bounded]), bounded]);
});
