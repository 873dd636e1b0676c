// Symbolic integers in a normal form: sums of products of atoms, interned so that `===` compares them.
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
  typeof dim !== 'number' ? dim.terms : dim === 0 ? [] : [{ coefficient: dim, factors: [] }];

const byKey = (a: { key: string }, b: { key: string }): number => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0);

function multiplyIntervals(a: Interval, b: Interval): Interval {
  // Zero times infinity is zero here, since every value in an interval is finite.
  const corners = [a[0] * b[0] || 0, a[0] * b[1] || 0, a[1] * b[0] || 0, a[1] * b[1] || 0];
  return [Math.min(...corners), Math.max(...corners)];
}

function intervalOfTerms(terms: readonly Term[]): Interval {
  let [min, max] = [0, 0];
  for (const { coefficient, factors } of terms) {
    const [low, high] = factors.map((atom) => atom.interval).reduce(multiplyIntervals, [coefficient, coefficient]);
    min += low;
    max += high;
  }
  return [min, max];
}

export function fromTerms(unmerged: readonly Term[]): Dim {
  const merged = new Map<string, Term & { key: string }>();
  for (const { coefficient, factors } of unmerged) {
    const key = factors.map((atom) => atom.key).join('*');
    merged.set(key, { key, factors, coefficient: coefficient + (merged.get(key)?.coefficient ?? 0) });
  }
  const terms = [...merged.values()].filter((term) => term.coefficient !== 0).sort(byKey);
  if (terms.every((term) => term.factors.length === 0)) return terms[0]?.coefficient ?? 0;
  if (!terms.every((term) => Number.isSafeInteger(term.coefficient))) fail('limit', 'a symbolic size is too large');

  const key = terms.map((term) => `${term.coefficient}${term.key}`).join('+');
  let polynomial = interned.get(key)?.deref();
  if (!polynomial) {
    polynomial = { key, terms, interval: intervalOfTerms(terms) };
    interned.set(key, new WeakRef(polynomial));
    reaper.register(polynomial, key);
  }
  return polynomial;
}

export const fromAtom = (atom: Atom): Dim =>
  atom.interval[0] === atom.interval[1] ? atom.interval[0] : fromTerms([{ coefficient: 1, factors: [atom] }]);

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
  const times = (x: Term, y: Term): Term => ({
    coefficient: x.coefficient * y.coefficient,
    factors: [...x.factors, ...y.factors].sort(byKey),
  });
  return fromTerms(termsOf(a).flatMap((x) => termsOf(b).map((y) => times(x, y))));
}

export const neg = (a: Dim): Dim => mul(a, -1);
export const sub = (a: Dim, b: Dim): Dim => add(a, neg(b));
export const sum = (dims: readonly Dim[]): Dim => dims.reduce(add, 0);
export const product = (dims: readonly Dim[]): Dim => dims.reduce(mul, 1);

/** Writes `dim` as `slope * atom + rest`, unless it holds a power of the atom. Calls are not looked into. */
export function splitOn(dim: Dim, atom: Atom): { slope: Dim; rest: Dim } | undefined {
  const [slope, rest]: Term[][] = [[], []];
  for (const { coefficient, factors } of termsOf(dim)) {
    const others = factors.filter((factor) => factor.key !== atom.key);
    if (others.length < factors.length - 1) return undefined;
    (others.length < factors.length ? slope : rest).push({ coefficient, factors: others });
  }
  return { slope: fromTerms(slope), rest: fromTerms(rest) };
}

/** The distinct atoms of a dim, without those nested inside calls. */
export const atomsOf = (dim: Dim): Atom[] => [
  ...new Map(termsOf(dim).flatMap((term) => term.factors.map((atom) => [atom.key, atom] as const))).values(),
];
