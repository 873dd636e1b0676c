// Checks of the lengths and positions that an operator is fed.
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { dimsIn } from '../../ir/types.ts';
import { Assert } from '../control/control.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Less, Or } from '../elementwise/logic.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import type { Size } from './sizes.ts';

/** Stops the model if any of some flags is set. There may be none. */
export function assertNone(b: Builder, flags: Value, message: string, optional = false): void {
  const count = b.op(ReduceSum, [castTo(b, flags, 'int32')], { keepdims: false });
  b.node(Assert, [b.op(Equal, [count, 0])], { message, optional });
}

/** Stops the model unless every element of `values` is from 0 to `most`. */
export function requireUpTo(b: Builder, values: Value, most: Size, complaint: string): void {
  const limit = typeof most === 'number' ? most : (most.tensor.contents?.[0] ?? -1);
  if (dimsIn(values.tensor)?.every((value) => dim.provedAtMost(0, value) && dim.provedAtMost(value, limit))) return;
  const wide = castTo(b, values, 'int64');
  const isOutside = b.op(Or, [b.op(Less, [wide, 0]), b.op(Less, [most, wide])]);
  assertNone(b, isOutside, complaint);
}

export const WRONG_LENGTH = 'a length is negative, or more than the steps that there are';

export const requireLengths = (b: Builder, lengths: Value, steps: Size): void =>
  requireUpTo(b, lengths, steps, WRONG_LENGTH);
