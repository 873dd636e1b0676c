import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { Add, Div } from './arithmetic.ts';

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
