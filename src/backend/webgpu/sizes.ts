// Symbolic sizes as int32 arithmetic on their symbols, for the host and for shaders alike.
import { groupBy } from '../../base/arrays.ts';
import type { Atom, Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';

/** It never traps. */
function floorDiv(dividend: Dim, divisor: Dim): Expr {
  const [a, b] = [dividend, divisor].map(e.size);
  if (typeof divisor === 'number' && Number.isInteger(Math.log2(divisor)))
    return e.shr(a, Math.min(Math.log2(divisor), 31));
  if ([dividend, divisor].every((size) => dim.intervalOf(size)[0] >= 0))
    return e.cast(e.apply('div', [e.cast(a, 'uint32'), e.cast(b, 'uint32')], 'uint32'), 'int32');
  const quotient = e.apply('div', [a, b], 'int32');
  const rest = e.sub(a, e.mul(quotient, b));
  return e.sub(quotient, e.cast(e.and(e.not(e.eq(rest, 0)), e.lt(e.xor(rest, b), 0)), 'int32'));
}

function atomOf(atom: Atom): Expr {
  if (atom.kind === 'symbol') return e.size(atom.dim);
  if (atom.kind === 'floorDiv') return floorDiv(...atom.operands);
  const [a, b] = atom.operands.map(e.size);
  return atom.kind === 'broadcast' ? e.select(e.eq(a, 1), b, a) : e.apply(atom.kind, [a, b], 'int32');
}

/**
 * One level of a size that is no symbol. The sizes in the result are simpler. Terms that differ only in factors that
 * are `steady` are gathered, so that each has one such factor, for the caller to work out ahead.
 */
export function spelledOut(size: Dim, isSteady = (_: Dim) => false): Expr {
  const atom = dim.asAtom(size);
  if (atom) return atomOf(atom);
  const parts = dim.termsOf(size).map(({ coefficient, factors }) => {
    const sizes = factors.map((factor) => factor.dim);
    return {
      steady: dim.product([coefficient, ...sizes.filter(isSteady)]),
      moving: sizes.filter((each) => !isSteady(each)),
    };
  });
  const terms = [...groupBy(parts, ({ moving }) => dim.product(moving)).values()].map((alike) => {
    const [{ moving }] = alike;
    const steady = dim.sum(alike.map((part) => part.steady));
    return (steady === 1 && moving.length > 0 ? moving : [...moving, steady]).map(e.size).reduce(e.mul);
  });
  return terms.reduce(e.add);
}
