// Where time lies in a tensor, when reshapes merge it with other axes.

import * as dim from '../../dim/index.ts';
import type { AnyOp } from '../../ir/schema.ts';
import type { Shape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { QuantizedConv } from '../../ops/quantized/index.ts';

export const WINDOWS: readonly AnyOp[] = [ops.Conv, ops.MaxPool, ops.AveragePool, ops.LpPool];

/** With the convolutions of integers, whose padding is their zero point. */
export const slides = (op: AnyOp): boolean =>
  [...WINDOWS, ops.ConvInteger, ops.QLinearConv, QuantizedConv].includes(op);

/** A reshape that may merge or split axes, and so has no `mapAxis`. */
export const regroups = (op: AnyOp): boolean => ops.RESHAPES.some((reshape) => reshape === op) && !op.mapAxis;

/** An axis that holds time. A reshape may have merged others into it: `outer` sequences, of `inner` entries a position. */
export interface TracedAxis {
  readonly axis: number;
  readonly outer: dim.Dim;
  readonly inner: dim.Dim;
}

export const plainAxis = (axis: number): TracedAxis => ({ axis, outer: 1, inner: 1 });

function quotient(a: dim.Dim, b: dim.Dim): dim.Dim | undefined {
  const whole = b === 0 ? undefined : dim.floorDiv(a, b);
  return whole !== undefined && dim.mul(whole, b) === a ? whole : undefined;
}

/** Where time lies after a reshape, and how many positions each new one takes up. */
export function reshapedAxis(
  traced: TracedAxis,
  before: Shape,
  after: Shape,
): (TracedAxis & { group: number }) | undefined {
  const leading = dim.mul(dim.product(before.slice(0, traced.axis)), traced.outer);
  const trailing = dim.mul(dim.product(before.slice(traced.axis + 1)), traced.inner);
  const axis = after.findIndex((_, i) => quotient(leading, dim.product(after.slice(0, i + 1))) === undefined);
  const outer = axis < 0 ? undefined : quotient(leading, dim.product(after.slice(0, axis)));
  if (outer === undefined) return undefined;
  const rest = dim.product(after.slice(axis + 1));
  const inner = quotient(trailing, rest);
  const group = quotient(rest, trailing);
  if (inner !== undefined) return { axis, outer, inner, group: 1 };
  return typeof group === 'number' ? { axis, outer, inner: 1, group } : undefined;
}

/** A sequence is taken to be at least this long, which settles the sizes that only matter to a short one. */
export const LONG = 2 ** 20;

/** The number of steps in such a sequence. */
export const longSize = (step = 1): dim.Dim =>
  dim.fresh({ min: Math.ceil(LONG / step), max: Math.ceil((2 * LONG) / step) + 1 });

/** The least count that passes a test which all larger ones pass too. It is infinite where that is not far below `LONG`. */
export function leastPassing(passes: (count: number) => boolean): number {
  let failed = -1;
  let passed = 0;
  for (; !passes(passed); passed = Math.max(2 * passed, 1)) {
    if (passed >= LONG / 4) return Infinity;
    failed = passed;
  }
  while (passed - failed > 1) {
    const middle = Math.floor((failed + passed) / 2);
    if (passes(middle)) passed = middle;
    else failed = middle;
  }
  return passed;
}
