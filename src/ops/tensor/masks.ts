// Operators that compare each element's position with something.

import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import { MAX_EXTENT } from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased, formatShape, lengthOf, numberIn, tensorType } from '../../ir/types.ts';
import { countTo } from '../build/coordinates.ts';
import { reshape } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { Add, Max, Min } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Greater, Less, Where } from '../elementwise/logic.ts';
import { Unsqueeze } from './reshape.ts';
import { Gather } from './slice.ts';

/** `values` is the pair (off, on). A negative index counts from the end, and one out of range turns nothing on. */
export const OneHot = defineOp({
  name: 'OneHot',
  inputs: ['indices:tensor', 'depth:tensor', 'values'],
  attrs: { axis: attr.int(-1) },
  normalize: ([{ shape }], { axis }) => ({ axis: shape ? normalizeAxis(axis, shape.length + 1) : axis }),
  infer([{ shape }, depth, values], { axis }, context) {
    if ((lengthOf(depth) ?? 1) !== 1 || (lengthOf(values) ?? 2) !== 2)
      fail('ill-typed', 'OneHot takes one depth and two values');
    const known = numberIn(depth);
    const size = known === undefined ? (depth.contents?.[0] ?? context.fresh()) : Math.trunc(known);
    context.requireAtMost(0, size, 'the depth is negative');
    return tensorType(values.dtype, shape?.toSpliced(axis, 0, size));
  },
  decompose(b, [given, depth, values], { axis }) {
    const size = reshape(b, castTo(b, depth, 'int64'), []);
    const indices = b.op(Unsqueeze, [castTo(b, given, 'int64'), [axis]]);
    const wrapped = b.op(Where, [b.op(Less, [indices, 0]), b.op(Add, [indices, size]), indices]);
    const hot = b.op(Equal, [wrapped, countTo(b, size, given.rank - axis)]);
    return b.op(Where, [hot, b.op(Gather, [values, 1]), b.op(Gather, [values, 0])]);
  },
});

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
