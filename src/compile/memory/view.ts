// Strided windows on buffers.
import { complete, invertPermutation, permute, range, sameItems } from '../../base/arrays.ts';
import { stridedOffsets } from '../../base/indexing.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Shape, staticShape } from '../../ir/types.ts';
import type { Access, Buffer, Expr, Load } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Index, rowMajorStrides } from '../../loop-ir/indices.ts';
import type { AxisOrder } from '../../loop-ir/lowering.ts';
import { bind, dimsOf, loadsOf, ownDim } from '../../loop-ir/transform.ts';

export interface View {
  readonly buffer: Buffer;
  readonly offset: Dim;
  readonly strides: Index;
}

export function denseView(buffer: Buffer, shape: Shape, order: AxisOrder = range(shape.length)): View {
  return { buffer, offset: 0, strides: permute(rowMajorStrides(permute(shape, order)), invertPermutation(order)) };
}

export function isDense({ buffer, strides }: View, shape: Shape, order?: AxisOrder): boolean {
  return denseView(buffer, shape, order).strides.every((stride, axis) => shape[axis] === 1 || stride === strides[axis]);
}

export const isSameView = (a: View, b: View): boolean =>
  a.buffer === b.buffer && a.offset === b.offset && sameItems(a.strides, b.strides);

export const shifted = (view: View, origin: Index): View => ({
  ...view,
  offset: dim.dot([view.offset, ...origin], [1, ...view.strides]),
});

/** With the axes of `extents`, from `first` on, as one. They must lie at even steps. */
export function withRun(view: View, first: number, extents: Shape): View {
  const innermost = extents.findLastIndex((extent) => extent !== 1);
  const stride = innermost < 0 ? 1 : view.strides[first + innermost];
  return { ...view, strides: view.strides.toSpliced(first, extents.length, stride) };
}

/** One step of the first axis. */
export const rowOf = (view: View, row: Dim): View => ({ ...shifted(view, [row]), strides: view.strides.slice(1) });

export function accessAt(view: View, index: readonly (Dim | Expr)[]): Access {
  const fixed = index.map((i) => (e.isExpr(i) ? 0 : i));
  const moving = index.flatMap((i, axis) => (e.isExpr(i) ? [e.mul(i, e.size(view.strides[axis]))] : []));
  return {
    buffer: view.buffer,
    index: shifted(view, fixed).offset,
    offset: moving.length > 0 ? moving.reduce(e.add) : undefined,
  };
}

/** The view that an expression of `counters` amounts to, if all that it does is load at even steps. */
export function asView(element: Expr, counters: Index): View | undefined {
  if (element.kind !== 'load' || element.offset) return undefined;
  const strides: Dim[] = [];
  for (const counter of counters) {
    const stride = dim.slopeOf(element.index, counter);
    if (stride === undefined || counters.some((other) => dim.dependsOn(stride, other))) return undefined;
    strides.push(stride);
  }
  return {
    buffer: element.buffer,
    offset: bind(element.index, new Map(counters.map((counter) => [counter, 0]))),
    strides,
  };
}

/** Whether a view is of weights, at a place and of a shape that do not depend on the inputs. */
export const isKnownAhead = ({ buffer, offset, strides }: View, shape: Shape): boolean =>
  Boolean(buffer.constant && staticShape([offset, ...strides, ...shape]));

/** The elements of a view of weights. */
export function constantOf({ buffer, offset, strides }: View, shape: Shape): Tensor | undefined {
  const dims = staticShape(shape);
  const steps = staticShape(strides);
  return dims && steps && typeof offset === 'number'
    ? buffer.constant?.take(dims, stridedOffsets(dims, steps, offset))
    : undefined;
}

const TYPICAL_SIZE = 60;

/** A stand-in for a size that is known only at run time, for choices that affect only speed. */
export const estimate = (size: Dim): number => Math.abs(Number(dim.substitute(size, () => TYPICAL_SIZE)));

/** Axes by falling stride. */
export const orderOf = (strides: Index): AxisOrder => {
  const steps = strides.map((stride) => estimate(stride) || Infinity);
  return range(strides.length).sort((a, b) => steps[b] - steps[a] || a - b);
};

/** How far a load moves with a counter. Where data picks the position, it is the stride of the axis that is picked from. */
function strideAlong({ index, offset }: Load, counter: Dim): Dim | undefined {
  const terms = (sum: Expr): Expr[] => (sum.kind === 'apply' && sum.op === 'add' ? sum.args.flatMap(terms) : [sum]);
  const picking = offset && terms(offset).find((term) => dimsOf(term).some((size) => dim.dependsOn(size, counter)));
  if (!picking) return dim.slopeOf(index, counter);
  const stride = picking.kind === 'apply' && picking.op === 'mul' ? picking.args[1] : undefined;
  return stride?.kind === 'literal' ? Number(stride.value) : stride && ownDim(stride);
}

/** The order in which an expression's main input lies in memory, so that a result can follow it. */
export function naturalOrder(element: Expr, counters: Index): AxisOrder {
  for (const load of loadsOf(element)) {
    const strides = load.buffer.constant ? undefined : complete(counters.map((counter) => strideAlong(load, counter)));
    if (strides?.every((stride, axis) => stride !== 0 || typeof counters[axis] === 'number')) return orderOf(strides);
  }
  return range(counters.length);
}
