// The operations that leave polynomials. Each becomes an atom only where it cannot be simplified away.
import { gcd } from '../base/arrays.ts';
import { fail } from '../base/errors.ts';
import {
  type Atom,
  add,
  asAtom,
  type Dim,
  DimCall,
  fromAtom,
  fromTerms,
  type Interval,
  intervalOf,
  keyOf,
  memoized,
  mul,
  product,
  pushProduct,
  sub,
  symbolsOf,
  type Term,
  termsOf,
} from './polynomial.ts';
import { provedAtMost, provedLess } from './prove.ts';

function call(kind: DimCall['kind'], a: Dim, b: Dim, interval: Interval): Dim {
  const isInOrder = kind === 'floorDiv' || keyOf(a) < keyOf(b);
  return fromAtom(isInOrder ? DimCall.of(kind, a, b, interval) : DimCall.of(kind, b, a, interval));
}

function divideTerm(term: Term, divisor: Term): Term | undefined {
  const factors = [...term.factors];
  for (const atom of divisor.factors) {
    const position = factors.indexOf(atom);
    if (position < 0) return undefined;
    factors.splice(position, 1);
  }
  const coefficient = term.coefficient / divisor.coefficient;
  return Number.isInteger(coefficient) ? { coefficient, factors } : undefined;
}

/** Long division: `a = quotient * b + remainder`, with as much in the quotient as divides evenly. */
function divide(a: Dim, b: Dim): { quotient: Dim; remainder: Dim } {
  const leading = termsOf(b).reduce((best, term) => (term.factors.length >= best.factors.length ? term : best));
  const quotient = fromTerms(termsOf(a).flatMap((term) => divideTerm(term, leading) ?? []));
  const remainder = sub(a, mul(quotient, b));
  return termsOf(remainder).length <= termsOf(a).length ? { quotient, remainder } : { quotient: 0, remainder: a };
}

function floorDivByNumber(a: Dim, b: number): Dim {
  const [min, max] = intervalOf(a);
  const terms = termsOf(a);
  const offset = terms.find((term) => term.factors.length === 0)?.coefficient ?? 0;
  const whole = Math.floor(offset / b);
  if (whole !== 0) return add(whole, floorDiv(sub(a, whole * b), b));

  const variable = terms.filter((term) => term.factors.length > 0);
  const common = variable.reduce((factor, term) => gcd(factor, term.coefficient), b);
  if (common > 1) {
    const reduced = fromTerms(variable.map((term) => ({ ...term, coefficient: term.coefficient / common })));
    return floorDiv(add(reduced, Math.floor(offset / common)), b / common);
  }
  const inner = asAtom(sub(a, offset));
  if (inner?.kind === 'floorDiv' && typeof inner.operands[1] === 'number') {
    const [dividend, divisor] = inner.operands;
    return floorDiv(add(dividend, offset * divisor), divisor * b);
  }
  return call('floorDiv', a, b, [Math.floor(min / b), Math.floor(max / b)]);
}

/** A factor of every term of both, such as the batch in the sizes before and after a reshape. */
function sharedFactor(a: Dim, b: Dim): Dim | undefined {
  const terms = [...termsOf(a), ...termsOf(b)];
  const atom = terms[0].factors.find(({ key }) =>
    terms.every(({ factors }) => factors.some((factor) => factor.key === key)),
  );
  return atom && fromAtom(atom) !== b ? fromAtom(atom) : undefined;
}

/** Rounds down. A symbolic divisor is taken not to be zero: whoever divides must guard against that. */
export const floorDiv = memoized((a, b): Dim => {
  if (b === 0) fail('ill-typed', 'a size is divided by zero');
  if (typeof a === 'number' && typeof b === 'number') return Math.floor(a / b) || 0;
  if (typeof b === 'number' && b < 0) return floorDiv(mul(a, -1), -b);
  const { quotient, remainder } = divide(a, b);
  if (remainder === 0 || (provedAtMost(0, remainder) && provedLess(remainder, b))) return quotient;
  if (typeof b === 'number') {
    return add(quotient, typeof remainder === 'number' ? Math.floor(remainder / b) : floorDivByNumber(remainder, b));
  }
  const shared = sharedFactor(remainder, b);
  if (shared) return add(quotient, floorDiv(floorDiv(remainder, shared), floorDiv(b, shared)));
  const [min, max] = intervalOf(remainder);
  const reach = Math.max(-min, max);
  return add(quotient, call('floorDiv', remainder, b, [min >= 0 && provedAtMost(0, b) ? 0 : -reach, reach]));
});

/** For a positive divisor. */
export const ceilDiv = (a: Dim, b: Dim): Dim => floorDiv(add(a, sub(b, 1)), b);

/** Has the sign of the divisor. */
export const mod = (a: Dim, b: Dim): Dim => sub(a, mul(b, floorDiv(a, b)));

function extremum(kind: 'min' | 'max', a: Dim, b: Dim): Dim {
  if (provedAtMost(a, b)) return kind === 'min' ? a : b;
  if (provedAtMost(b, a)) return kind === 'min' ? b : a;
  const x = intervalOf(a);
  const y = intervalOf(b);
  return call(kind, a, b, [Math[kind](x[0], y[0]), Math[kind](x[1], y[1])]);
}

export const min = memoized((a, b) => extremum('min', a, b));
export const max = memoized((a, b) => extremum('max', a, b));
export const clamp = (dim: Dim, low: Dim, high: Dim): Dim => min(max(dim, low), high);

/** The sizes that were broadcast together to give `dim`. */
export function broadcastParts(dim: Dim): Dim[] {
  const atom = asAtom(dim);
  return atom?.kind === 'broadcast' ? atom.operands.flatMap(broadcastParts) : [dim];
}

/** The size that two compatible sizes broadcast to. It differs from `max`: 0 and 1 give 0. */
export const broadcast = memoized((a, b): Dim => {
  if (a === b || b === 1) return a;
  if (a === 1 || typeof b === 'number') return b;
  if (typeof a === 'number' || provedLess(1, a)) return a;
  if (provedLess(1, b)) return b;
  const parts = [...new Set([a, b].flatMap(broadcastParts))].sort((x, y) => (keyOf(x) < keyOf(y) ? -1 : 1));
  return parts.reduce((x, y) => {
    const p = intervalOf(x);
    const q = intervalOf(y);
    return call('broadcast', x, y, [Math.min(p[0], q[0]), Math.max(p[1], q[1])]);
  });
});

export const CALLS = { floorDiv, min, max, broadcast } as const;

/**
 * Replaces the symbols that `lookUp` knows, and simplifies. A quotient whose divisor becomes 0 is 0: the values may be
 * only a trial, at which the model need not run.
 */
export function substitute(dim: Dim, lookUp: (symbol: Dim) => Dim | undefined): Dim {
  const isReplaced = (symbol: Dim) => (lookUp(symbol) ?? symbol) !== symbol;
  if (typeof dim === 'number' || !symbolsOf(dim).some(isReplaced)) return dim;
  const replacement = (atom: Atom): Dim => {
    if (atom.kind === 'symbol') return lookUp(atom.dim) ?? atom.dim;
    const a = substitute(atom.operands[0], lookUp);
    const b = substitute(atom.operands[1], lookUp);
    if (atom.kind === 'floorDiv' && b === 0) return 0;
    return a === atom.operands[0] && b === atom.operands[1] ? atom.dim : CALLS[atom.kind](a, b);
  };
  const terms: Term[] = [];
  for (const term of dim.terms) {
    const values = term.factors.map(replacement);
    if (values.every((value, i) => value === term.factors[i].dim)) terms.push(term);
    // A plain number need not be exact: it may be an estimate.
    else if (values.every((value) => typeof value === 'number'))
      terms.push(...termsOf(mul(term.coefficient, product(values))));
    else pushProduct(terms, term.coefficient, product(values));
  }
  return fromTerms(terms);
}
