// Elementwise operators that are short formulas in the primitive ones.
import { fail } from '../base/errors.ts';
import { attr } from '../ir/attrs.ts';
import type { Builder } from '../ir/builder.ts';
import type { Value } from '../ir/graph.ts';
import { defineOp } from '../ir/op.ts';
import { tensorType } from '../ir/types.ts';
import { Abs, Add, Div } from './arithmetic.ts';
import { castTo } from './cast.ts';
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
