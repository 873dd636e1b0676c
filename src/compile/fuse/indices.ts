// Indices that come from data. One that is out of range stops the program, with a message that names its node.
import { isWide } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { CELLS, TOP_BIT } from '../../runtime/header.ts';
import type { Header } from '../memory/header.ts';

export const OUT_OF_RANGE = 'an index is out of range';

/** Where an index is checked. With a `header`, its value is left there for the message. */
export interface IndexSite {
  readonly place: string;
  readonly header?: Header;
  /** From this size on, an index may have been clamped, and so is not shown. */
  readonly clampedAt: number;
}

export function checkedIndex({ place, header, clampedAt }: IndexSite, index: Expr, length: Dim, wraps: boolean): Expr {
  const wide = isWide(index.dtype) || index.dtype === 'uint32' ? e.cast(index, 'int64') : e.cast(index, 'int32');
  const limit = e.cast(e.size(length), wide.dtype);
  const position = wraps ? e.select(e.lt(wide, 0), e.add(wide, limit), wide) : wide;
  const isShown = e.and(e.lt(-clampedAt, wide), e.lt(wide, clampedAt));
  const shown = e.select(isShown, e.add(e.cast(wide, 'int32'), TOP_BIT), e.literal('int32', 0));
  const report: e.Report | undefined = header && [shown, header.read(CELLS.badIndex)];
  const isWithin = e.and(e.le(0, position), e.lt(position, limit));
  return e.cast(e.check(isWithin, position, `${place}: ${OUT_OF_RANGE}`, report), 'int32');
}
