import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { lengthOf, numberIn, tensorType } from '../../ir/types.ts';
import { countTo } from '../build/coordinates.ts';
import { reshape } from '../build/shapes.ts';
import { Add } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Less, Where } from '../elementwise/logic.ts';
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
