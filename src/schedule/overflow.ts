// Compiled code works sizes out in int32, where a sum or a product of sound ones may wrap round.
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Expr } from '../kernel/expr.ts';
import * as e from '../kernel/expr.ts';

export function mayOverflow(size: Dim): boolean {
  const [min, max] = dim.intervalOf(size);
  return min < -dim.MAX_EXTENT - 1 || max > dim.MAX_EXTENT;
}

/** The sums and products within a size that may not fit, the innermost first. */
export function riskyParts(size: Dim): Dim[] {
  const inner = dim.atomsOf(size).flatMap((atom) => (atom.kind === 'symbol' ? [] : atom.operands.flatMap(riskyParts)));
  return mayOverflow(size) && !dim.asAtom(size) ? [...inner, size] : inner;
}

/** A size with its outermost sum and products worked out in a wider type. */
export function widened(size: Dim, dtype: 'int64' | 'float64'): Expr {
  const terms = dim
    .termsOf(size)
    .map(({ coefficient, factors }) =>
      factors.map((atom) => e.cast(e.size(dim.fromAtom(atom)), dtype)).reduce(e.mul, e.literal(dtype, coefficient)),
    );
  return terms.reduce(e.add, e.literal(dtype, 0));
}

export const fitsInt32 = (size: Dim): Expr => e.le(e.abs(widened(size, 'float64')), dim.MAX_EXTENT);
