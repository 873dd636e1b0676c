// Elementwise operators that are short formulas in the primitive ones.
import { LARGEST_FLOAT32 } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import { broadcastAxis } from '../build/axes.ts';
import { Gelu, Swish } from './activations.ts';
import { Abs, Add, Div, Mul } from './arithmetic.ts';
import { castTo, inFloat32 } from './cast.ts';
import { Greater, Less } from './logic.ts';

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
  mapAxis: broadcastAxis,
  infer: gatedType,
  decompose: (b, [gate, value], attrs) => b.op(Mul, [b.op(Swish, [gate], attrs), value]),
});

export const GeGLU = defineOp({
  name: 'GeGLU',
  inputs: ['gate', 'value'],
  attrs: { approximate: attr.oneOf('none', 'tanh') },
  mapAxis: broadcastAxis,
  infer: gatedType,
  decompose: (b, operands, attrs) =>
    inFloat32(b, operands, (gate, value) => b.op(Mul, [b.op(Gelu, [gate], attrs), value])),
});
