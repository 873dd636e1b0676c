// Index arithmetic as graph nodes, for the decompositions of operators that pick or place elements.
import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Add, Mul } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Reshape, Transpose, Unsqueeze } from '../tensor/reshape.ts';
import { Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { sizeOf, vectorOf } from './sizes.ts';

export type Extent = number | Value;

/** The sizes of some axes, or of all, as int64 scalars. */
export const sizesOf = (b: Builder, x: Value, axes: readonly number[] = range(x.rank)): Value[] =>
  axes.map((axis) => sizeOf(b, x, axis));

export const productOf = (b: Builder, sizes: readonly Value[]): Extent =>
  sizes.length === 0 ? 1 : sizes.reduce((total, size) => b.op(Mul, [total, size]));

/** Reshapes to sizes of which any may be zero. Adds nothing where the shape stays. */
export function withShape(b: Builder, x: Value, sizes: readonly Extent[]): Value {
  const extents = sizes.map((size) => (typeof size === 'number' ? size : size.tensor.contents?.[0]));
  const { shape } = x.tensor;
  if (shape?.length === sizes.length && shape.every((extent, axis) => extent === extents[axis])) return x;
  // A zero that would only copy a zero needs no `allowzero`, which old targets lack.
  const plain = extents.every(
    (extent, axis) => extent !== undefined && (extent === shape?.[axis] || dim.provedLess(0, extent)),
  );
  return b.op(Reshape, [x, vectorOf(b, sizes)], { allowzero: !plain });
}

/** Adds a Transpose only where an axis moves. */
export const withOrder = (b: Builder, x: Value, perm: readonly number[]): Value =>
  perm.every((axis, i) => axis === i) ? x : b.op(Transpose, [x], { perm });

export const moveAxis = (b: Builder, x: Value, from: number, to: number): Value =>
  withOrder(b, x, range(x.rank).toSpliced(from, 1).toSpliced(to, 0, from));

/** 0, 1, 2 and so on, followed by `trailing` axes of size 1 so that it broadcasts along an inner axis. */
export function countTo(b: Builder, size: Extent, trailing = 0): Value {
  const counts = b.op(Range, [0, size, 1]);
  return trailing > 0 ? b.op(Unsqueeze, [counts, range(trailing, 1)]) : counts;
}

/** Each element's own position along an axis of `x`, in a shape that broadcasts to that of `x`. */
export const positionsAlong = (b: Builder, x: Value, axis: number): Value =>
  countTo(b, sizeOf(b, x, axis), x.rank - 1 - axis);

/** Indices from data, made non-negative. Looking them up keeps the range check, which an offset would hide. */
export const checkedIndices = (b: Builder, indices: Value, size: Value): Value =>
  b.op(Gather, [countTo(b, size), castTo(b, indices, 'int64')]);

/** Merges the leading axes of `x`, one for each coordinate, and gives the offsets along the merged axis. */
export function linearize(b: Builder, x: Value, coordinates: readonly Value[]): [merged: Value, offsets: Value] {
  const sizes = sizesOf(b, x);
  const offsets = coordinates.reduce((outer, inner, axis) => b.op(Add, [b.op(Mul, [outer, sizes[axis]]), inner]));
  const count = coordinates.length;
  return [withShape(b, x, [productOf(b, sizes.slice(0, count)), ...sizes.slice(count)]), offsets];
}
