import { limitsOf } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Gather } from '../tensor/slice.ts';

const ENTRIES = 256;

const leastOf = ({ dtype }: Pick<Tensor, 'dtype'>): number => Number(limitsOf(dtype)[0]);

/** The table has an entry for each value that the narrow integer `x` takes, from the least of its type. */
export const Lookup = defineOp({
  name: 'Lookup',
  inputs: ['x:int', 'table:tensor'],
  infer: ([x, table]) => tensorType(table.dtype, x.shape),
  evaluate([x, table]) {
    const least = leastOf(x);
    return table.take(
      x.dims,
      Int32Array.from(x.numbers(), (byte) => byte - least),
    );
  },
  decompose: (b, [x, table]) => b.op(Gather, [table, b.op(Sub, [castTo(b, x, 'int32'), leastOf(x)])]),
  lower([x, given], _, context) {
    const table = context.stored(given);
    const least = leastOf(x);
    return context.elementwise([x], (byte) => e.load(table.access([e.sub(e.cast(byte, 'int32'), least)])));
  },
});

/** A function of the bytes in `x`, which is built for every byte once, and so folds to a table. */
export function tabulated(b: Builder, x: Value, compute: (bytes: Value) => Value): Value {
  const least = leastOf(x);
  return b.op(Lookup, [x, compute(b.constant(Tensor.generate(x.dtype, [ENTRIES], (i) => least + i)))]);
}
