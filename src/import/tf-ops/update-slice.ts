// XLA's DynamicUpdateSlice, which TFLite and keras.ops both have.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { countTo, larger, minus, sizeOf, sizesIn, smaller, unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** Writes `update` into `x` at a corner, which is moved so that all of it fits. */
export function updateSlice(b: Builder, x: Value, update: Value, starts: Value): Value {
  const corner = sizesIn(b, starts, 'the corner');
  if (corner.length !== x.rank || update.rank !== x.rank) fail('ill-typed', 'the operands differ in rank');
  const partial = range(x.rank).filter((axis) => x.shape[axis] !== update.shape[axis]);
  const positions = partial.map((axis) => {
    const length = sizeOf(b, update, axis);
    const start = larger(b, smaller(b, corner[axis], minus(b, sizeOf(b, x, axis), length)), 0);
    return b.op(ops.Add, [countTo(b, length), start]);
  });
  // The slab around the update is cut out axis by axis, and put back in the opposite order.
  const put = (whole: Value, i: number): Value => {
    if (i === partial.length) return update;
    const axis = partial[i];
    const slab = i + 1 < partial.length ? put(b.op(ops.Gather, [whole, positions[i]], { axis }), i + 1) : update;
    const along = unsqueeze(b, positions[i], range(x.rank - 1 - axis, 1));
    return b.op(ops.ScatterElements, [whole, b.op(ops.Expand, [along, b.op(ops.Shape, [slab])]), slab], { axis });
  };
  return put(x, 0);
}
