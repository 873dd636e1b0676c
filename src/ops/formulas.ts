// Elementwise operators that are short formulas in the primitive ones.
import { fail } from '../base/errors.ts';
import { attr } from '../ir/attrs.ts';
import type { Builder } from '../ir/builder.ts';
import type { Value } from '../ir/graph.ts';
import { defineOp, type InferContext } from '../ir/op.ts';
import { erased, type TensorType, tensorType } from '../ir/types.ts';
import { Gelu, Swish } from './activations.ts';
import { Abs, Add, Div, Exp, Log, Mul, Sub } from './arithmetic.ts';
import { castTo, inFloat32 } from './cast.ts';
import { Equal, Greater, Less, Where } from './logic.ts';

const ofTotal = (name: string, finish: (b: Builder, total: Value, count: number) => Value) =>
  defineOp({
    name,
    inputs: ['...terms'],
    elementwise: true,
    commutative: true,
    infer(terms, _, context) {
      if (terms.length === 0) fail('ill-typed', `${name} needs an operand`);
      return tensorType(terms[0].dtype, context.broadcast(...terms.map((term) => term.shape)));
    },
    decompose(b, terms) {
      const total = terms.reduce((sum, term) => b.op(Add, [sum, term]));
      return finish(b, total, terms.length);
    },
  });

export const Sum = ofTotal('Sum', (_, total) => total);
export const Mean = ofTotal('Mean', (b, total, count) => (count === 1 ? total : b.op(Div, [total, count])));

const LARGEST_FLOAT32 = 2 ** 128 - 2 ** 104;

export const IsInf = defineOp({
  name: 'IsInf',
  inputs: ['x'],
  attrs: { detect_negative: attr.bool(true), detect_positive: attr.bool(true) },
  elementwise: true,
  infer: ([x]) => tensorType('bool', x.shape),
  decompose(b, [given], { detect_negative: negative, detect_positive: positive }) {
    // Some of the narrow types have no infinity to compare with.
    const [x, largest] =
      given.dtype === 'float64' ? [given, Number.MAX_VALUE] : [castTo(b, given, 'float32'), LARGEST_FLOAT32];
    if (positive) return b.op(Greater, [negative ? b.op(Abs, [x]) : x, largest]);
    return b.op(Less, [x, negative ? -largest : -Infinity]);
  },
});

/** `formula` is Kahan's, in which the rounding error of an intermediate cancels. */
const exactNearZero = (name: string, formula: (b: Builder, x: Value) => Value) =>
  defineOp({
    name,
    inputs: ['x'],
    elementwise: true,
    infer: ([x]) => erased(x),
    decompose: (b, [x]) => inFloat32(b, [x], (wide) => formula(b, wide)),
  });

const nearZero = (b: Builder, x: Value, near: Value, far: Value) =>
  b.op(Where, [b.op(Less, [b.op(Abs, [x]), 0.5]), near, far]);

export const Expm1 = exactNearZero('Expm1', (b, x) => {
  const power = b.op(Exp, [x]);
  const plain = b.op(Sub, [power, 1]);
  const corrected = b.op(Mul, [plain, b.op(Div, [x, b.op(Log, [power])])]);
  return nearZero(b, x, b.op(Where, [b.op(Equal, [plain, 0]), x, corrected]), plain);
});

export const Log1p = exactNearZero('Log1p', (b, x) => {
  const sum = b.op(Add, [x, 1]);
  const [plain, kept] = [b.op(Log, [sum]), b.op(Sub, [sum, 1])];
  const corrected = b.op(Mul, [plain, b.op(Div, [x, kept])]);
  return nearZero(b, x, b.op(Where, [b.op(Equal, [kept, 0]), x, corrected]), plain);
});

function gatedType([gate, value]: readonly TensorType[], _: unknown, context: InferContext): TensorType {
  const [a, b] = [gate.shape, value.shape];
  if (!a || !b) return tensorType(gate.dtype, a ?? b);
  context.agree(a.length, b.length, 'the ranks of the gate and the value');
  return tensorType(
    gate.dtype,
    a.map((extent, axis) => context.agree(extent, b[axis], 'the shapes of the gate and the value')),
  );
}

export const SwiGLU = defineOp({
  name: 'SwiGLU',
  inputs: ['gate', 'value'],
  attrs: { alpha: attr.float(1) },
  infer: gatedType,
  decompose: (b, [gate, value], attrs) => b.op(Mul, [b.op(Swish, [gate], attrs), value]),
});

export const GeGLU = defineOp({
  name: 'GeGLU',
  inputs: ['gate', 'value'],
  attrs: { approximate: attr.oneOf('none', 'tanh') },
  infer: gatedType,
  decompose: (b, operands, attrs) =>
    inFloat32(b, operands, (gate, value) => b.op(Mul, [b.op(Gelu, [gate], attrs), value])),
});
