// Operators that keep what lies on, above or below a diagonal.

import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { MAX_EXTENT } from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased, formatShape, tensorType } from '../../ir/types.ts';
import { countTo } from '../build/coordinates.ts';
import { sizeOf } from '../build/sizes.ts';
import { Add, Max, Min } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Greater, Less, Where } from '../elementwise/logic.ts';

/** The columns of a matrix, and for each row the column in which diagonal `k` crosses it. */
function columnsAndDiagonal(b: Builder, x: Value, k: Input): Value[] {
  const rows = countTo(b, sizeOf(b, x, -2), 1);
  // The far ends of int64 stand for "all", and must not wrap round.
  const bounded = k && b.op(Min, [b.op(Max, [k, -MAX_EXTENT]), MAX_EXTENT]);
  return [countTo(b, sizeOf(b, x, -1)), bounded ? b.op(Add, [rows, bounded]) : rows];
}

export const Trilu = defineOp({
  name: 'Trilu',
  inputs: ['x', 'k:int64?'],
  attrs: { upper: attr.bool(true) },
  infer([x]) {
    if (x.shape && x.shape.length < 2) fail('ill-typed', `Trilu takes matrices, and got ${formatShape(x.shape)}`);
    return erased(x);
  },
  decompose: (b, [x, k], { upper }) =>
    b.op(Where, [b.op(upper ? Less : Greater, columnsAndDiagonal(b, x, k)), Tensor.zeros(x.dtype, []), x]),
});

export const EyeLike = defineOp({
  name: 'EyeLike',
  inputs: ['x'],
  attrs: { dtype: attr.optional(attr.dtype()), k: attr.int(0) },
  infer([x], { dtype = x.dtype }, context) {
    if (x.shape && x.shape.length !== 2) fail('ill-typed', `EyeLike takes a matrix, and got ${formatShape(x.shape)}`);
    return tensorType(dtype, x.shape ?? context.freshShape(2));
  },
  decompose: (b, [x], { dtype = x.dtype, k }) => castTo(b, b.op(Equal, columnsAndDiagonal(b, x, k)), dtype),
});
