// Compiled code works sizes out in int32, where a sum or a product of sound ones may wrap round.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';

/** The sums and products within a size that may not fit, the innermost first. */
export function riskyParts(size: Dim): Dim[] {
  const inner = dim.atomsOf(size).flatMap((atom) => (atom.kind === 'symbol' ? [] : atom.operands.flatMap(riskyParts)));
  return dim.mayOverflow(size) && !dim.asAtom(size) ? [...inner, size] : inner;
}

function sumOfProducts(size: Dim, dtype: 'int64' | 'float64', factor: (atom: dim.Atom) => Expr): Expr {
  const terms = dim
    .termsOf(size)
    .map(({ coefficient, factors }) => factors.map(factor).reduce(e.mul, e.literal(dtype, coefficient)));
  return terms.reduce(e.add, e.literal(dtype, 0));
}

const CALLS: Record<dim.DimCall['kind'], (a: Expr, b: Expr) => Expr> = {
  floorDiv(a, b) {
    const rest = e.rem(a, b);
    const roundedUp = e.and(e.not(e.eq(rest, 0)), e.xor(e.lt(rest, 0), e.lt(b, 0)));
    return e.sub(e.div(a, b), e.cast(roundedUp, 'int64'));
  },
  min: e.min,
  max: e.max,
  broadcast: (a, b) => e.select(e.eq(a, 1), b, a),
};

/** For arithmetic on sizes that is read as data, and need not fit an int32. */
export const inInt64 = (size: Dim): Expr =>
  sumOfProducts(size, 'int64', (atom) =>
    atom.kind === 'symbol'
      ? e.cast(e.size(dim.fromAtom(atom)), 'int64')
      : CALLS[atom.kind](inInt64(atom.operands[0]), inInt64(atom.operands[1])),
  );

export function fitsInt32(size: Dim): Expr {
  const wide = sumOfProducts(size, 'float64', (atom) => e.cast(e.size(dim.fromAtom(atom)), 'float64'));
  return e.le(e.abs(wide), dim.MAX_EXTENT);
}
