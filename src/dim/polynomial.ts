// Symbolic integers in a normal form: sums of products of atoms, interned so that `===` compares them.
import { getOrInsert } from '../base/arrays.ts';
import { fail } from '../base/errors.ts';

export type Dim = number | Polynomial;
export type Interval = readonly [min: number, max: number];

export interface DimSymbol {
  readonly kind: 'symbol';
  readonly key: string;
  readonly interval: Interval;
  /** Absent for a symbol that was made fresh. */
  readonly name?: string;
  /** A symbolic upper bound, inclusive: that of a loop counter, say. */
  readonly max?: Dim;
}

/** A modulo is `a - b * floorDiv(a, b)`, so that an index that is split and then rejoined cancels by itself. */
export interface DimCall {
  readonly kind: 'floorDiv' | 'min' | 'max' | 'broadcast';
  readonly key: string;
  readonly interval: Interval;
  readonly operands: readonly [Dim, Dim];
}

export type Atom = DimSymbol | DimCall;

export interface Term {
  readonly coefficient: number;
  /** Sorted by key, with repeats for powers. Empty in the constant term. */
  readonly factors: readonly Atom[];
  /** Of the factors alone. */
  readonly key: string;
}

export interface Polynomial {
  readonly key: string;
  readonly terms: readonly Term[];
  readonly interval: Interval;
}

const interned = new Map<string, WeakRef<Polynomial>>();
const reaper = new FinalizationRegistry<string>((key) => {
  if (!interned.get(key)?.deref()) interned.delete(key);
});

export const keyOf = (dim: Dim): string => (typeof dim === 'number' ? String(dim) : dim.key);
export const intervalOf = (dim: Dim): Interval => (typeof dim === 'number' ? [dim, dim] : dim.interval);
export const termsOf = (dim: Dim): readonly Term[] =>
  typeof dim !== 'number' ? dim.terms : dim === 0 ? [] : [{ coefficient: dim, factors: [], key: '' }];

const byKey = (a: { key: string }, b: { key: string }): number => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0);

function multiplyIntervals(a: Interval, b: Interval): Interval {
  // Zero times infinity is zero here, since every value in an interval is finite.
  const corners = [a[0] * b[0] || 0, a[0] * b[1] || 0, a[1] * b[0] || 0, a[1] * b[1] || 0];
  return [Math.min(...corners), Math.max(...corners)];
}

function intervalOfTerms(terms: readonly Term[]): Interval {
  let min = 0;
  let max = 0;
  for (const { coefficient, factors } of terms) {
    const [low, high] = factors.map((atom) => atom.interval).reduce(multiplyIntervals, [coefficient, coefficient]);
    min += low;
    max += high;
  }
  return [min, max];
}

function exact(coefficient: number): number {
  if (!Number.isSafeInteger(coefficient)) fail('limit', 'a symbolic size is too large');
  return coefficient;
}

/** For terms that are already merged and in order. */
function intern(terms: readonly Term[]): Dim {
  if (terms.length <= 1 && !terms[0]?.key) return terms[0]?.coefficient ?? 0;
  let key = '';
  for (const term of terms) key += `${key && '+'}${exact(term.coefficient)}${term.key}`;
  let polynomial = interned.get(key)?.deref();
  if (!polynomial) {
    polynomial = { key, terms, interval: intervalOfTerms(terms) };
    interned.set(key, new WeakRef(polynomial));
    reaper.register(polynomial, key);
  }
  return polynomial;
}

/** `factors` must be in order. */
export const termOf = (coefficient: number, factors: readonly Atom[]): Term => ({
  coefficient,
  factors,
  key: factors.map((atom) => atom.key).join('*'),
});

const scaled = ({ factors, key }: Term, coefficient: number): Term => ({ coefficient, factors, key });

export function fromTerms(unmerged: readonly Term[]): Dim {
  const terms: Term[] = [];
  for (const term of unmerged.toSorted(byKey)) {
    const total =
      terms.at(-1)?.key === term.key ? scaled(term, term.coefficient + (terms.pop() as Term).coefficient) : term;
    if (total.coefficient !== 0) terms.push(total);
  }
  return intern(terms);
}

const lone = new WeakMap<Atom, Dim>();

export const fromAtom = (atom: Atom): Dim =>
  atom.interval[0] === atom.interval[1] ? atom.interval[0] : getOrInsert(lone, atom, () => intern([termOf(1, [atom])]));

/** The atom that a dim consists of, if it is just one. */
export function asAtom(dim: Dim): Atom | undefined {
  if (typeof dim === 'number' || dim.terms.length > 1) return undefined;
  const [{ coefficient, factors }] = dim.terms;
  return coefficient === 1 && factors.length === 1 ? factors[0] : undefined;
}

export function add(a: Dim, b: Dim): Dim {
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  return a === 0 ? b : b === 0 ? a : fromTerms([...termsOf(a), ...termsOf(b)]);
}

export function mul(a: Dim, b: Dim): Dim {
  if (typeof a === 'number' && typeof b === 'number') return a * b || 0;
  if (a === 1 || b === 1) return a === 1 ? b : a;
  if (a === 0 || b === 0) return 0;
  if (typeof a === 'number') return mul(b, a);
  return typeof b === 'number' ? intern(productTerms(a, b)) : fromTerms(productTerms(a, b));
}

function times(x: Term, y: Term): Term {
  const coefficient = exact(x.coefficient * y.coefficient);
  if (!x.key || !y.key) return scaled(x.key ? x : y, coefficient);
  return termOf(coefficient, [...x.factors, ...y.factors].sort(byKey));
}

/** For a product that is only a step towards a sum. Interning is most of what arithmetic costs, so it is left for last. */
export function productTerms(a: Dim, b: Dim): readonly Term[] {
  if (a === 1 || (typeof a === 'number' && typeof b === 'number')) return termsOf(mul(a, b));
  const terms: Term[] = [];
  for (const y of termsOf(b)) for (const x of termsOf(a)) terms.push(times(x, y));
  return terms;
}

/** The sum of the products of two lists' items. */
export const dot = (a: readonly Dim[], b: readonly Dim[]): Dim => fromTerms(a.flatMap((x, i) => productTerms(x, b[i])));

export const neg = (a: Dim): Dim => mul(a, -1);
export const sub = (a: Dim, b: Dim): Dim =>
  typeof b === 'number'
    ? add(a, -b || 0)
    : fromTerms([...termsOf(a), ...b.terms.map((term) => scaled(term, -term.coefficient))]);
export const sum = (dims: readonly Dim[]): Dim =>
  dims.length > 2 && dims.some((dim) => typeof dim !== 'number')
    ? fromTerms(dims.flatMap(termsOf))
    : dims.reduce(add, 0);
export const product = (dims: readonly Dim[]): Dim => dims.reduce(mul, 1);

/** Writes `dim` as `slope * atom + rest`, unless it holds a power of the atom. Calls are not looked into. */
export function splitOn(dim: Dim, atom: Atom): { slope: Dim; rest: readonly Term[] } | undefined {
  const slope: Term[] = [];
  const rest: Term[] = [];
  for (const term of termsOf(dim)) {
    const { coefficient, factors } = term;
    const others = factors.filter((factor) => factor.key !== atom.key);
    if (others.length < factors.length - 1) return undefined;
    if (others.length < factors.length) slope.push(termOf(coefficient, others));
    else rest.push(term);
  }
  return { slope: fromTerms(slope), rest };
}

/** The distinct atoms of a dim, without those nested inside calls. */
export function atomsOf(dim: Dim): Atom[] {
  const atoms: Atom[] = [];
  for (const { factors } of termsOf(dim))
    for (const atom of factors) if (!atoms.some(({ key }) => key === atom.key)) atoms.push(atom);
  return atoms;
}
