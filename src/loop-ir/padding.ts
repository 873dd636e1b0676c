import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Expr } from './expr.ts';
import type { Index } from './indices.ts';
import type { AxisOrder, LowerContext, Operand } from './lowering.ts';

export interface Margin {
  readonly before: Dim;
  readonly after: Dim;
}

/**
 * An operand with margins around it, whose elements `outside` gives by their index in the operand. It is
 * assembled from slabs, so the operand can be computed straight into its place and no element is tested.
 */
export function withMargins(
  x: Operand,
  margins: readonly Margin[],
  outside: (index: Index) => Expr,
  context: LowerContext,
  order?: AxisOrder,
): Operand {
  const shape = margins.map(({ before, after }, axis) => dim.sum([before, x.shape[axis], after]));
  const corner = margins.map(({ before }) => before);
  const slab = (axis: number, start: Dim, thickness: Dim) => {
    const origin = corner.map((inside, k) => (k < axis ? inside : k === axis ? start : 0));
    const extents = shape.map((whole, k) => (k < axis ? x.shape[k] : k === axis ? thickness : whole));
    const element = (index: Index) => outside(index.map((i, k) => dim.sub(dim.add(i, origin[k]), corner[k])));
    return thickness === 0 ? [] : [{ operand: context.map(extents, [], element), origin }];
  };
  const slabs = margins.flatMap(({ before, after }, axis) => [
    ...slab(axis, 0, before),
    ...slab(axis, dim.add(before, x.shape[axis]), after),
  ]);
  return slabs.length === 0 ? x : context.assemble({ shape, parts: [{ operand: x, origin: corner }, ...slabs], order });
}
