// The answers to `mapAxis` that many operators share.

import { normalizeAxes } from '../../base/indexing.ts';
import type { AxisQuery } from '../../ir/schema.ts';
import type { TensorType } from '../../ir/types.ts';
import { numbersIn } from '../../ir/types.ts';

export const broadcastAxis = ({ axis, rank, resultRank }: AxisQuery): number => axis + resultRank - rank;

/** For an operator that works along some axes of its first operand, and may drop those. */
export function apartFrom(query: AxisQuery, worked: readonly number[] | undefined): number | undefined {
  const { axis, operand, rank, resultRank } = query;
  if (operand > 0 || !worked || worked.includes(axis)) return undefined;
  return resultRank < rank ? axis - worked.filter((other) => other < axis).length : axis;
}

/** For an operator that works along all the axes of its first operand from `first` on. */
export const axesBefore = ({ axis, operand }: AxisQuery, first: number): number | undefined =>
  operand === 0 && axis < first ? axis : undefined;

export const batchAxis = (query: AxisQuery): number | undefined => axesBefore(query, 1);

/** The axes that an operand lists, where they are known and there are some. */
export function listedAxes(list: TensorType | undefined, rank: number): number[] | undefined {
  const given = numbersIn(list);
  return given?.length ? normalizeAxes(given, rank) : undefined;
}
