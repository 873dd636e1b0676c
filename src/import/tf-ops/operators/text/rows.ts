// Rows of strings that differ in length, in the two forms that the text operators work with.
import type { Builder } from '../../../../ir/builder.ts';
import type { Value } from '../../../../ir/graph.ts';
import { concat, countTo, reshape, sizeOf, unsqueeze } from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import { compacted, longest } from '../sparse.ts';

/** A matrix of which only the first `counts` of each row count. */
export type Padded = readonly [items: Value, counts: Value];

/** Each row is a run of the vector `items`. */
export interface Runs {
  readonly items: Value;
  readonly starts: Value;
  readonly counts: Value;
}

export const column = (b: Builder, vector: Value): Value => unsqueeze(b, vector, [-1]);

/** Runs that follow each other. */
export const runsOf = (b: Builder, items: Value, counts: Value): Runs => ({
  items,
  starts: b.op(ops.CumSum, [counts, 0], { exclusive: true }),
  counts,
});

export const runsIn = (b: Builder, [items, counts]: Padded): Runs => ({
  items: reshape(b, items, [-1]),
  starts: b.op(ops.Mul, [countTo(b, sizeOf(b, items, 0)), sizeOf(b, items, 1)]),
  counts,
});

/** The item at each of some places in each row. One before a row's start is `before`, and one past its end `after`. */
export function itemsAt(b: Builder, { items, starts, counts }: Runs, places: Value, before = '', after = ''): Value {
  const ends = [before, after].map((item) => reshape(b, b.scalar(items.dtype, item), [1]));
  const offsets = b.op(ops.Add, [b.op(ops.Add, [column(b, starts), places]), ends.length]);
  const within = b.op(ops.Where, [b.op(ops.Less, [places, column(b, counts)]), offsets, 1]);
  return b.op(ops.Gather, [concat(b, [...ends, items], 0), b.op(ops.Where, [b.op(ops.Less, [places, 0]), 0, within])]);
}

export const placesUpTo = (b: Builder, counts: Value): Value => countTo(b, longest(b, counts));

const isCounted = (b: Builder, [items, counts]: Padded): Value =>
  b.op(ops.Less, [countTo(b, sizeOf(b, items, -1)), column(b, counts)]);

/** The indices, the values and the shape. */
export const asSparse = (b: Builder, rows: Padded): Value[] => compacted(b, rows[0], isCounted(b, rows));

export const joinRuns = (b: Builder, runs: Runs, separator: string): Value =>
  ops.joinLast(b, itemsAt(b, runs, placesUpTo(b, runs.counts)), separator, runs.counts);
