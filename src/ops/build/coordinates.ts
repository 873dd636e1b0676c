// Index arithmetic as graph nodes, for the decompositions of operators that pick or place elements.
import { range } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Add, Mul } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { reshape } from './shapes.ts';
import type { Size } from './sizes.ts';
import { productOf, sizeOf, sizesOf } from './sizes.ts';

/** 0, 1, 2 and so on, followed by `trailing` axes of size 1 so that it broadcasts along an inner axis. */
export function countTo(b: Builder, size: Size, trailing = 0): Value {
  const counts = b.op(Range, [0, size, 1]);
  return trailing > 0 ? b.op(Unsqueeze, [counts, range(trailing, 1)]) : counts;
}

/** Each element's own position along an axis of `x`, in a shape that broadcasts to that of `x`. */
export const positionsAlong = (b: Builder, x: Value, axis: number): Value =>
  countTo(b, sizeOf(b, x, axis), x.rank - 1 - axis);

/** Indices from data, made non-negative. Looking them up keeps the range check, which an offset would hide. */
export const checkedIndices = (b: Builder, indices: Value, size: Size): Value =>
  b.op(Gather, [countTo(b, size), castTo(b, indices, 'int64')]);

/** Merges the leading axes of `x`, one for each coordinate, and gives the offsets along the merged axis. */
export function linearize(b: Builder, x: Value, coordinates: readonly Value[]): [merged: Value, offsets: Value] {
  const sizes = sizesOf(b, x);
  const offsets = coordinates.reduce((outer, inner, axis) => b.op(Add, [b.op(Mul, [outer, sizes[axis]]), inner]));
  const count = coordinates.length;
  return [reshape(b, x, [productOf(b, sizes.slice(0, count)), ...sizes.slice(count)]), offsets];
}
