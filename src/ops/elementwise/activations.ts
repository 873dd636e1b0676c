// Each activation is defined by its formula alone, which serves the interpreter, old opsets and the compiler.

import { type AttrSchema, type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased, tensorType } from '../../ir/types.ts';
import * as math from '../../loop-ir/math/elementary.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { Abs, Add, Div, Erf, Exp, Max, Min, Mul, Neg, Sigmoid, Sub, Tanh } from './arithmetic.ts';
import { castTo } from './cast.ts';
import { Log1p } from './exponentials.ts';
import { Greater, Less, Where } from './logic.ts';

function activation<S extends AttrSchema>(
  name: string,
  attrs: S,
  formula: (b: Builder, x: Value, attrs: AttrsOf<S>) => Value,
) {
  return defineOp({
    name,
    inputs: ['x'],
    attrs,
    elementwise: true,
    infer: ([x]) => erased(x),
    decompose: (b, [x], values) => formula(b, x, values),
  });
}

const belowZero = (b: Builder, x: Value, negative: Value, positive = x) =>
  b.op(Where, [b.op(Less, [x, 0]), negative, positive]);
const expMinusOne = (b: Builder, x: Value) => b.op(Sub, [b.op(Exp, [x]), 1]);

/** Where the bounds cross, `max` wins. */
export const Clip = defineOp({
  name: 'Clip',
  inputs: ['x', 'min?', 'max?'],
  elementwise: true,
  infer: ([x]) => erased(x),
  decompose(b, [x, min, max]) {
    const raised = min ? b.op(Max, [x, min]) : x;
    return max ? b.op(Min, [raised, max]) : raised;
  },
});

export const PRelu = defineOp({
  name: 'PRelu',
  inputs: ['x', 'slope'],
  elementwise: true,
  infer([x, slope], _, context) {
    context.requireBroadcastable(slope.shape, x.shape);
    return tensorType(x.dtype, x.shape);
  },
  decompose: (b, [x, slope]) => belowZero(b, x, b.op(Mul, [x, slope])),
});

export const Relu = activation('Relu', {}, (b, x) => b.op(Max, [x, 0]));

export const LeakyRelu = activation('LeakyRelu', { alpha: attr.float(0.01) }, (b, x, { alpha }) =>
  belowZero(b, x, b.op(Mul, [x, alpha])),
);

export const ThresholdedRelu = activation('ThresholdedRelu', { alpha: attr.float(1) }, (b, x, { alpha }) =>
  b.op(Where, [b.op(Greater, [x, alpha]), x, 0]),
);

export const Elu = activation('Elu', { alpha: attr.float(1) }, (b, x, { alpha }) =>
  belowZero(b, x, b.op(Mul, [expMinusOne(b, x), alpha])),
);

export const Selu = activation(
  'Selu',
  { alpha: attr.float(1.6732632423543772), gamma: attr.float(1.0507009873554805) },
  (b, x, { alpha, gamma }) => b.op(Mul, [b.op(Elu, [x], { alpha }), gamma]),
);

export const Celu = activation('Celu', { alpha: attr.float(1) }, (b, x, { alpha }) =>
  b.op(Add, [b.op(Max, [x, 0]), b.op(Min, [b.op(Mul, [expMinusOne(b, b.op(Div, [x, alpha])), alpha]), 0])]),
);

export const HardSigmoid = activation(
  'HardSigmoid',
  { alpha: attr.float(0.2), beta: attr.float(0.5) },
  (b, x, { alpha, beta }) => b.op(Clip, [b.op(Add, [b.op(Mul, [x, alpha]), beta]), 0, 1]),
);

export const HardSwish = activation('HardSwish', {}, (b, x) =>
  b.op(Mul, [x, b.op(HardSigmoid, [x], { alpha: 1 / 6 })]),
);

export const Softsign = activation('Softsign', {}, (b, x) => b.op(Div, [x, b.op(Add, [b.op(Abs, [x]), 1])]));

/** Written so that a large input does not overflow, and a very negative one does not vanish. */
export const Softplus = defineOp({
  name: 'Softplus',
  inputs: ['x'],
  elementwise: true,
  infer: ([x]) => erased(x),
  decompose: (b, [x]) => b.op(Add, [b.op(Max, [x, 0]), b.op(Log1p, [b.op(Exp, [b.op(Neg, [b.op(Abs, [x])])])])]),
  lower: (operands, _, context) => context.elementwise(operands, math.softplus),
});

export const Mish = activation('Mish', {}, (b, x) => b.op(Mul, [x, b.op(Tanh, [b.op(Softplus, [x])])]));

export const Swish = activation('Swish', { alpha: attr.float(1) }, (b, x, { alpha }) =>
  b.op(Mul, [x, b.op(Sigmoid, [alpha === 1 ? x : b.op(Mul, [x, alpha])])]),
);

export const Gelu = activation('Gelu', { approximate: attr.oneOf('none', 'tanh') }, (b, x, { approximate }) => {
  const cubic = () => b.op(Add, [x, b.op(Mul, [b.op(Mul, [b.op(Mul, [x, x]), x]), 0.044715])]);
  const step =
    approximate === 'tanh'
      ? b.op(Tanh, [b.op(Mul, [cubic(), Math.sqrt(2 / Math.PI)])])
      : b.op(Erf, [b.op(Mul, [x, Math.SQRT1_2])]);
  return b.op(Mul, [b.op(Mul, [x, 0.5]), b.op(Add, [step, 1])]);
});

export const Shrink = defineOp({
  name: 'Shrink',
  inputs: ['x'],
  attrs: { bias: attr.float(0), lambd: attr.float(0.5) },
  elementwise: true,
  infer: ([x]) => erased(x),
  decompose(b, [given], { bias, lambd }) {
    const { add, sub } = arithmetic(b);
    const x = widened(b, given);
    const upper = b.op(Where, [b.op(Greater, [x, lambd]), sub(x, bias), 0]);
    return castTo(b, b.op(Where, [b.op(Less, [x, -lambd]), add(x, bias), upper]), given.dtype);
  },
});
