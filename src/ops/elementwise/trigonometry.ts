import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { withDecomposition } from '../../ir/op.ts';
import * as circular from '../../loop-ir/math/trigonometry.ts';
import { Abs, Add, Div, Exp, Log, Mul, Neg, Sign, Sqrt, Sub, Tanh } from './arithmetic.ts';
import { inFloat32 } from './cast.ts';
import { unary } from './define.ts';
import { Log1p } from './exponentials.ts';
import { Greater, Where } from './logic.ts';

const periodic = (name: string, float: (x: number) => number, lower: typeof circular.sin) =>
  unary(name, { float, lower: (x) => lower(x), lowerOnGpu: (x) => lower(x, circular.inIntegers) });

export const Sin = periodic('Sin', Math.sin, circular.sin);
export const Cos = periodic('Cos', Math.cos, circular.cos);
export const Tan = periodic('Tan', Math.tan, circular.tan);
export const Asin = unary('Asin', { float: Math.asin, lower: circular.asin });
export const Acos = unary('Acos', { float: Math.acos, lower: circular.acos });
export const Atan = unary('Atan', { float: Math.atan, lower: circular.atan });

/** The formulas are arranged so that nothing cancels near zero, and nothing overflows before the result does. */
const hyperbolic = (name: string, float: (x: number) => number, formula: (b: Builder, x: Value) => Value): typeof Sin =>
  withDecomposition(unary(name, { float }), (b, _inputs, _attrs, node) =>
    inFloat32(b, node.operands, (x) => formula(b, x)),
  );

/** Past this, 1 is lost beside a square even in float64, and both inverses are log(2x). */
const HUGE = 1e8;

const logUnlessHuge = (b: Builder, x: Value, excess: Value) =>
  b.op(Where, [b.op(Greater, [x, HUGE]), b.op(Add, [b.op(Log, [x]), Math.LN2]), b.op(Log1p, [excess])]);

export const Cosh = hyperbolic('Cosh', Math.cosh, (b, x) => {
  const root = b.op(Exp, [b.op(Mul, [b.op(Abs, [x]), 0.5])]);
  const half = b.op(Mul, [b.op(Mul, [root, 0.5]), root]);
  return b.op(Add, [half, b.op(Div, [0.25, half])]);
});

export const Sinh = hyperbolic('Sinh', Math.sinh, (b, x) => b.op(Mul, [b.op(Tanh, [x]), b.op(Cosh, [x])]));

export const Asinh = hyperbolic('Asinh', Math.asinh, (b, x) => {
  const size = b.op(Abs, [x]);
  const square = b.op(Mul, [x, x]);
  const rest = b.op(Div, [square, b.op(Add, [b.op(Sqrt, [b.op(Add, [square, 1])]), 1])]);
  return b.op(Mul, [b.op(Sign, [x]), logUnlessHuge(b, size, b.op(Add, [size, rest]))]);
});

export const Acosh = hyperbolic('Acosh', Math.acosh, (b, x) => {
  const above = b.op(Sub, [x, 1]);
  return logUnlessHuge(b, x, b.op(Add, [above, b.op(Mul, [b.op(Sqrt, [above]), b.op(Sqrt, [b.op(Add, [x, 1])])])]));
});

export const Atanh = hyperbolic('Atanh', Math.atanh, (b, x) =>
  b.op(Mul, [b.op(Sub, [b.op(Log1p, [x]), b.op(Log1p, [b.op(Neg, [x])])]), 0.5]),
);
