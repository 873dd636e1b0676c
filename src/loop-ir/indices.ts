// Symbolic index arithmetic.
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';

export type Index = readonly Dim[];

export const rowMajorStrides = (shape: Index): Dim[] => shape.map((_, axis) => dim.product(shape.slice(axis + 1)));

export const flatten = (index: Index, shape: Index): Dim => dim.dot(index, rowMajorStrides(shape));

/** The inverse of `flatten`, in a form that cancels when it is flattened again. */
export function unflatten(position: Dim, shape: Index): Dim[] {
  const first = shape.findIndex((extent) => extent !== 1);
  let outer: Dim = 0;
  return rowMajorStrides(shape).map((stride, axis) => {
    if (shape[axis] === 1 || stride === 0) return 0;
    const steps = dim.floorDiv(position, stride);
    const index = axis === first ? steps : dim.sub(steps, dim.mul(outer, shape[axis]));
    outer = steps;
    return index;
  });
}

/** Where an operand of shape `shape` is read, for the element `index` of the shape `target` that it broadcasts to. */
export function broadcastIndex(index: Index, shape: Index, target: Index): Dim[] {
  const skipped = target.length - shape.length;
  return shape.map((extent, axis) => {
    const i = index[skipped + axis];
    if (extent === target[skipped + axis]) return i;
    // Whether a symbolic size is 1 is known only at run time, and then scales the index by 0 or 1.
    return dim.mul(i, dim.clamp(dim.sub(extent, 1), 0, 1));
  });
}

/** The index in `from` of the element that lies at `index` in `to`, where the two have the same size. */
export function reshapeIndex(index: Index, from: Index, to: Index): Dim[] {
  // Axes are matched in groups of equal size, so that most need no division.
  const result: Dim[] = [];
  let start = 0;
  for (let end = 1; end <= to.length; end++) {
    const size = dim.product(to.slice(start, end));
    const rest = from.slice(result.length);
    const count =
      end === to.length ? rest.length : rest.findIndex((_, i) => dim.product(rest.slice(0, i + 1)) === size) + 1;
    if (count === 0) continue;
    result.push(...unflatten(flatten(index.slice(start, end), to.slice(start, end)), rest.slice(0, count)));
    start = end;
  }
  return from.map((_, axis) => result[axis] ?? 0);
}

/** The element of an operand that has just one. */
export const onlyElement = <T>(x: { shape: Index; at(index: Index): T }): T => x.at(x.shape.map(() => 0));
