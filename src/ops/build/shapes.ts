// Rearranging a tensor. Each helper adds no node where nothing would change.

import { range, repeat, sameItems } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { dimsIn } from '../../ir/types.ts';
import { Concat } from '../tensor/concat.ts';
import { Reshape, Squeeze, Transpose, Unsqueeze } from '../tensor/reshape.ts';
import { Expand } from '../tensor/shape.ts';
import { Slice } from '../tensor/slice.ts';
import type { Size } from './sizes.ts';
import { int64, sizesOf, times, vectorOf } from './sizes.ts';

/** A zero in the shape is a size of zero, as everywhere but in ONNX. */
export function reshape(b: Builder, x: Value, sizes: Value | readonly Size[]): Value {
  const target = 'dtype' in sizes ? int64(b, sizes) : vectorOf(b, sizes);
  const wanted = dimsIn(target.tensor);
  const { shape } = x.tensor;
  if (wanted && shape && sameItems(wanted, shape)) return x;
  // A zero that would only copy a zero needs no `allowzero`, which old targets lack.
  const plain = wanted?.every((extent, axis) => extent === -1 || extent === shape?.[axis] || dim.provedLess(0, extent));
  return b.op(Reshape, [x, target], { allowzero: !plain });
}

export const transpose = (b: Builder, x: Value, perm: readonly number[]): Value =>
  perm.every((axis, i) => axis === i) ? x : b.op(Transpose, [x], { perm });

export const moveAxis = (b: Builder, x: Value, from: number, to: number): Value =>
  transpose(b, x, range(x.rank).toSpliced(from, 1).toSpliced(to, 0, from));

export const swapLast = (b: Builder, x: Value): Value =>
  x.rank < 2 ? fail('ill-typed', 'a batch of matrices needs two axes or more') : moveAxis(b, x, x.rank - 1, x.rank - 2);

export const unsqueeze = (b: Builder, x: Value, axes: readonly number[]): Value =>
  axes.length > 0 ? b.op(Unsqueeze, [x, axes]) : x;

/** Adds axes of size 1 at the end. */
export const withTrailingAxes = (b: Builder, x: Value, count: number): Value =>
  count > 0 ? unsqueeze(b, x, range(count, x.rank)) : x;

/** A vector, shaped so that it broadcasts along one axis of `like`. */
export const broadcastAlong = (b: Builder, vector: Value, axis: number, like: Value): Value =>
  withTrailingAxes(b, vector, like.rank - 1 - axis);

export const concat = (b: Builder, parts: readonly Value[], axis: number): Value =>
  parts.length === 1 ? parts[0] : b.op(Concat, parts, { axis });

export const stack = (b: Builder, parts: readonly Value[], axis: number): Value =>
  concat(
    b,
    parts.map((part) => unsqueeze(b, part, [axis])),
    axis,
  );

/** Positions `start` up to `end` of one axis. */
export const sliceAxis = (b: Builder, x: Value, axis: number, start: Size, end: Size): Value =>
  b.op(Slice, [x, vectorOf(b, [start]), vectorOf(b, [end]), [axis]]);

export const reversed = (b: Builder, x: Value, axis = 0): Value => b.op(Slice, [x, [-1], [-(2n ** 63n)], [axis], [-1]]);

/** Each position along an axis, `count` times over. */
export function repeatEach(b: Builder, x: Value, axis: number, count: number): Value {
  const sizes = sizesOf(b, x);
  const copies = b.op(Expand, [unsqueeze(b, x, [axis + 1]), repeat(1, x.rank + 1).with(axis + 1, count)]);
  return reshape(b, copies, sizes.with(axis, times(b, sizes[axis], count)));
}

/** The slices along the first axis of `rows`, joined along an axis of theirs. */
export function joinRows(b: Builder, rows: Value, axis: number): Value {
  if (rows.shape[axis + 1] === 1) return moveAxis(b, b.op(Squeeze, [rows, [axis + 1]]), 0, axis);
  const moved = moveAxis(b, rows, 0, axis);
  const sizes = sizesOf(b, moved);
  const merged = sizes.toSpliced(axis, 2, times(b, sizes[axis], sizes[axis + 1]));
  return reshape(b, moved, merged);
}
