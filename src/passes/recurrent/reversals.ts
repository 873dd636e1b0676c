// Reversing time, as a whole or within each row's length.
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { reversed } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { soleSlicedAxis } from '../match.ts';

export interface Reversal {
  readonly time: number;
  /** Each row along the axis `batch` is reversed only up to its length. */
  readonly lengths?: Value;
  readonly batch?: number;
}

/** How a value's producer reverses its operand, if that is all it does. */
export function reversalOf({ producer: node }: Value): Reversal | undefined {
  if (node?.is(ops.ReverseSequence))
    return { time: node.attrs.time_axis, batch: node.attrs.batch_axis, lengths: node.input(1) };
  const taken = node?.op === ops.Slice ? soleSlicedAxis(node) : undefined;
  if (!node || taken?.step !== -1 || taken.length === undefined) return undefined;
  return dim.equal(taken.length, node.input(0).shape[taken.axis]) ? { time: taken.axis } : undefined;
}

export const reverse = (b: Builder, x: Value, { time, batch, lengths }: Reversal): Value =>
  lengths ? b.op(ops.ReverseSequence, [x, lengths], { time_axis: time, batch_axis: batch }) : reversed(b, x, time);
