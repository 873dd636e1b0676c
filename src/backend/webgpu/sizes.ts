// Symbolic sizes as int32 arithmetic on their symbols, for the host and for shaders alike.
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

/** One level of a size that is no symbol. The sizes in the result are simpler. */
export function spelledOut(size: Dim): Expr {
  const atom = dim.asAtom(size);
  if (atom) return atomOf(atom);
  const terms = dim.termsOf(size).map(({ coefficient, factors }) => {
    const sizes = factors.map((factor) => e.size(factor.dim));
    return (coefficient === 1 && sizes.length > 0 ? sizes : [...sizes, e.size(coefficient)]).reduce(e.mul);
  });
  return terms.reduce(e.add);
}
