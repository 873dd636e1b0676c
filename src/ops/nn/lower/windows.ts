// How compiled code sees the windows of a convolution or a pool.
import { range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import type { Index } from '../../../loop-ir/indices.ts';
import type { AxisOrder, LowerContext, Operand } from '../../../loop-ir/lowering.ts';
import { withMargins } from '../../../loop-ir/padding.ts';
import type { WindowAxis } from '../window.ts';

export interface Windows {
  /** How many taps count on each axis. Those that only ever see padding are left out. */
  readonly taps: Index;
  /** The position in the kernel of one of those. */
  inKernel(tap: Index): Dim[];
  /** The element that a tap sees for an output position. */
  at(batch: Dim, channel: Dim, position: Index, tap: Index): Expr;
}

export const channelsLast = (rank: number): AxisOrder => [0, ...range(rank - 2, 2), 1];

function reachingTaps({ input, kernel, stride, dilation, before, output }: WindowAxis): { first: number; count: Dim } {
  if (
    typeof input !== 'number' ||
    typeof kernel !== 'number' ||
    typeof before !== 'number' ||
    typeof output !== 'number'
  )
    return { first: 0, count: kernel };
  const first = Math.max(Math.ceil((before - (output - 1) * stride) / dilation), 0);
  const end = Math.min(Math.ceil((before + input) / dilation), kernel);
  return first < end ? { first, count: end - first } : { first: 0, count: kernel };
}

/** Stores `x`, with `fill` around it as far as the windows reach. `everyTap` is for a fill that changes the result. */
export function windowsOver(
  x: Operand,
  axes: readonly WindowAxis[],
  fill: Expr,
  context: LowerContext,
  order?: AxisOrder,
  { everyTap = false } = {},
): Windows {
  const reaches = axes.map((axis) => {
    const { first, count } = everyTap ? { first: 0, count: axis.kernel } : reachingTaps(axis);
    const start = dim.sub(first * axis.dilation, axis.before);
    const end = dim.sum([
      start,
      dim.mul(dim.sub(axis.output, 1), axis.stride),
      dim.mul(dim.sub(count, 1), axis.dilation),
      1,
    ]);
    const before = dim.max(dim.neg(start), 0);
    return {
      ...axis,
      first,
      count,
      before,
      after: dim.max(dim.sub(end, axis.input), 0),
      start: dim.add(start, before),
    };
  });
  const none = { before: 0, after: 0 };
  const source = context.stored(
    withMargins(x, [none, none, ...reaches], () => fill, context),
    order,
  );
  return {
    taps: reaches.map(({ count }) => count),
    inKernel: (tap) => tap.map((i, axis) => dim.add(i, reaches[axis].first)),
    at: (batch, channel, position, tap) =>
      source.at([
        batch,
        channel,
        ...reaches.map(({ start, stride, dilation }, axis) =>
          dim.sum([start, dim.mul(position[axis], stride), dim.mul(tap[axis], dilation)]),
        ),
      ]),
  };
}
