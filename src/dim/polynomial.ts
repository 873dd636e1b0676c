// Symbolic integers in a normal form: sums of products of atoms, interned so that `===` compares them.
import { sameItems } from '../base/arrays.ts';
import { fail } from '../base/errors.ts';
import { Home, mix, NONE, newer } from './home.ts';

export type Dim = number | Polynomial;
export type Interval = readonly [min: number, max: number];

/** Atoms are interned too. */
abstract class AtomBase {
  /** It orders atoms. */
  readonly key: string;
  readonly interval: Interval;
  readonly hash: number;
  readonly home: Home;
  #dim?: Dim;

  constructor(key: string, interval: Interval, hash: number, home: Home) {
    this.key = key;
    this.interval = interval;
    this.hash = hash;
    this.home = home;
  }

  /** The dim that consists of it alone. */
  get dim(): Dim {
    this.#dim ??= this.#alone();
    return this.#dim;
  }

  #alone(): Dim {
    const [min, max] = this.interval;
    const terms = [{ coefficient: 1, factors: [this as AtomBase as Atom] }];
    return min === max ? min : new Polynomial(terms, this.interval, this.hash, this.home);
  }
}

export class DimSymbol extends AtomBase {
  readonly kind = 'symbol';
  /** Absent for a symbol that was made fresh. */
  readonly name?: string;
  /** A symbolic upper bound, inclusive: that of a loop counter, say. */
  readonly max?: Dim;

  /** `keyFor` is given a number that grows from each symbol to the next. */
  constructor(keyFor: (serial: number) => string, interval: Interval, { name, max }: { name?: string; max?: Dim }) {
    const home = new Home();
    super(keyFor(home.serial), interval, mix(1, home.serial), home);
    this.name = name;
    this.max = max;
  }
}

/** A modulo is `a - b * floorDiv(a, b)`, so that an index that is split and then rejoined cancels by itself. */
export class DimCall extends AtomBase {
  readonly kind: 'floorDiv' | 'min' | 'max' | 'broadcast';
  readonly operands: readonly [Dim, Dim];

  private constructor(kind: DimCall['kind'], a: Dim, b: Dim, interval: Interval) {
    super(`${kind}(${keyOf(a)},${keyOf(b)})`, interval, hashOfCall(kind, a, b), homeOf(a, b));
    this.kind = kind;
    this.operands = [a, b];
  }

  static of(kind: DimCall['kind'], a: Dim, b: Dim, interval: Interval): DimCall {
    const home = homeOf(a, b);
    const hash = hashOfCall(kind, a, b);
    for (const other of home.bucket(hash))
      if (other instanceof DimCall && other.kind === kind && other.operands[0] === a && other.operands[1] === b)
        return other;
    return home.add(hash, new DimCall(kind, a, b, interval));
  }
}

export type Atom = DimSymbol | DimCall;

export interface Term {
  readonly coefficient: number;
  /** Sorted by key, with repeats for powers. Empty in the constant term. */
  readonly factors: readonly Atom[];
}

export class Polynomial {
  readonly terms: readonly Term[];
  readonly interval: Interval;
  readonly hash: number;
  readonly home: Home;
  /** Whether it is proved not to be negative, once that has been tried. */
  isNonNegative?: boolean;
  #key?: string;
  #symbols?: readonly Dim[];

  constructor(terms: readonly Term[], interval: Interval, hash: number, home: Home) {
    this.terms = terms;
    this.interval = interval;
    this.hash = hash;
    this.home = home;
  }

  /** No other has the same. */
  get key(): string {
    this.#key ??= this.terms.map((term) => term.coefficient + term.factors.map(({ key }) => key).join('*')).join('+');
    return this.#key;
  }

  /** The distinct symbols that it depends on, each as a dim. */
  get symbols(): readonly Dim[] {
    if (this.#symbols) return this.#symbols;
    const symbols = new Set<Dim>();
    for (const { factors } of this.terms) {
      for (const atom of factors) {
        if (atom.kind === 'symbol') symbols.add(atom.dim);
        else for (const operand of atom.operands) for (const symbol of symbolsOf(operand)) symbols.add(symbol);
      }
    }
    this.#symbols = [...symbols];
    return this.#symbols;
  }
}

export const keyOf = (dim: Dim): string => (typeof dim === 'number' ? String(dim) : dim.key);
export const intervalOf = (dim: Dim): Interval => (typeof dim === 'number' ? [dim, dim] : dim.interval);
export const symbolsOf = (dim: Dim): readonly Dim[] => (typeof dim === 'number' ? NONE : dim.symbols);
export const termsOf = (dim: Dim): readonly Term[] =>
  typeof dim !== 'number' ? dim.terms : dim === 0 ? NONE : [{ coefficient: dim, factors: NONE }];

const hashOf = (dim: Dim): number => (typeof dim === 'number' ? dim : dim.hash);
const hashOfCall = (name: string, a: Dim, b: Dim): number => mix(mix(name.charCodeAt(1), hashOf(a)), hashOf(b));

/** One of the two must be symbolic. */
const homeOf = (a: Dim, b: Dim): Home =>
  typeof a === 'number' ? (b as Polynomial).home : newer(typeof b === 'number' ? undefined : b.home, a.home);

class Result {
  readonly operation: unknown;
  readonly a: Dim;
  readonly b: Dim;
  readonly value: Dim;

  constructor(operation: unknown, a: Dim, b: Dim, value: Dim) {
    this.operation = operation;
    this.a = a;
    this.b = b;
    this.value = value;
  }
}

/** For an operation that takes proofs. Its result is kept for as long as both its operands are. */
export const memoized =
  (operation: (a: Dim, b: Dim) => Dim) =>
  (a: Dim, b: Dim): Dim => {
    if (typeof a === 'number' && typeof b === 'number') return operation(a, b);
    const home = homeOf(a, b);
    const hash = mix(hashOf(a), hashOf(b));
    for (const known of home.bucket(hash))
      if (known instanceof Result && known.operation === operation && known.a === a && known.b === b)
        return known.value;
    return home.add(hash, new Result(operation, a, b, operation(a, b))).value;
  };

const byKey = (a: Atom, b: Atom): number => (a === b ? 0 : a.key < b.key ? -1 : 1);

function byFactors({ factors: a }: Term, { factors: b }: Term): number {
  for (let i = 0; i < a.length && i < b.length; i++) if (a[i] !== b[i]) return byKey(a[i], b[i]);
  return a.length - b.length;
}

function intervalOfTerms(terms: readonly Term[]): Interval {
  let min = 0;
  let max = 0;
  for (const { coefficient, factors } of terms) {
    let low = coefficient;
    let high = coefficient;
    for (const { interval } of factors) {
      // Zero times infinity is zero here, since every value in an interval is finite.
      const a = low * interval[0] || 0;
      const b = low * interval[1] || 0;
      const c = high * interval[0] || 0;
      const d = high * interval[1] || 0;
      low = Math.min(a, b, c, d);
      high = Math.max(a, b, c, d);
    }
    min += low;
    max += high;
  }
  return [min, max];
}

function exact(coefficient: number): number {
  if (!Number.isSafeInteger(coefficient)) fail('limit', 'a symbolic size is too large');
  return coefficient;
}

function sameTerms(a: readonly Term[], b: readonly Term[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++)
    if (
      a[i].coefficient !== b[i].coefficient ||
      !(a[i].factors === b[i].factors || sameItems(a[i].factors, b[i].factors))
    )
      return false;
  return true;
}

/** For terms that are already merged and in order. */
function intern(terms: readonly Term[]): Dim {
  const alone = soleAtom(terms);
  if (alone) return alone.dim;
  let hash = 0;
  let home: Home | undefined;
  for (const { coefficient, factors } of terms) {
    hash = mix(hash, coefficient);
    for (const atom of factors) {
      hash = mix(hash, atom.hash);
      home = newer(home, atom.home);
    }
  }
  if (!home) return terms[0]?.coefficient ?? 0;
  for (const other of home.bucket(hash)) if (other instanceof Polynomial && sameTerms(other.terms, terms)) return other;
  for (const { coefficient } of terms) exact(coefficient);
  // The copy has no room to spare.
  return home.add(hash, new Polynomial(terms.slice(), intervalOfTerms(terms), hash, home));
}

/** Up to this many terms, sorting by insertion is much faster than the engine's sort. */
const FEW_TERMS = 24;

export function fromTerms(unmerged: readonly Term[]): Dim {
  const terms: Term[] = [];
  for (const term of unmerged.length > FEW_TERMS ? unmerged.toSorted(byFactors) : unmerged) {
    let at = terms.length;
    let order = 1;
    for (; at > 0; at--) {
      order = byFactors(terms[at - 1], term);
      if (order <= 0) break;
    }
    if (order === 0) {
      terms[at - 1] = { coefficient: terms[at - 1].coefficient + term.coefficient, factors: term.factors };
    } else {
      for (let i = terms.length; i > at; i--) terms[i] = terms[i - 1];
      terms[at] = term;
    }
  }
  return intern(terms.some(isZero) ? terms.filter((term) => !isZero(term)) : terms);
}

const isZero = ({ coefficient }: Term): boolean => coefficient === 0;

export const fromAtom = (atom: Atom): Dim => atom.dim;

function soleAtom(terms: readonly Term[]): Atom | undefined {
  if (terms.length !== 1) return undefined;
  const { coefficient, factors } = terms[0];
  return coefficient === 1 && factors.length === 1 ? factors[0] : undefined;
}

/** The atom that a dim consists of, if it is just one. */
export const asAtom = (dim: Dim): Atom | undefined => (typeof dim === 'number' ? undefined : soleAtom(dim.terms));

export function add(a: Dim, b: Dim): Dim {
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  return a === 0 ? b : b === 0 ? a : fromTerms(termsOf(a).concat(termsOf(b)));
}

export function mul(a: Dim, b: Dim): Dim {
  if (typeof a === 'number' && typeof b === 'number') return a * b || 0;
  if (a === 1 || b === 1) return a === 1 ? b : a;
  if (a === 0 || b === 0) return 0;
  if (typeof a === 'number') return mul(b, a);
  return typeof b === 'number' ? intern(pushProduct([], a, b)) : fromTerms(pushProduct([], a, b));
}

function times(x: Term, y: Term): Term {
  const coefficient = exact(x.coefficient * y.coefficient);
  if (x.factors.length === 0 || y.factors.length === 0)
    return { coefficient, factors: x.factors.length > 0 ? x.factors : y.factors };
  return { coefficient, factors: x.factors.concat(y.factors).sort(byKey) };
}

/** Adds the terms of a product to those of a sum. Interning is most of what arithmetic costs, so it is left for last. */
export function pushProduct(terms: Term[], a: Dim, b: Dim): Term[] {
  const left = termsOf(a);
  for (const y of termsOf(b)) for (const x of left) terms.push(times(x, y));
  return terms;
}

/** The sum of the products of two lists' items. */
export function dot(a: readonly Dim[], b: readonly Dim[]): Dim {
  const terms: Term[] = [];
  let constant = 0;
  for (let i = 0; i < a.length; i++) {
    if (typeof a[i] === 'number' && typeof b[i] === 'number') constant += (a[i] as number) * (b[i] as number);
    else pushProduct(terms, a[i], b[i]);
  }
  return terms.length === 0 ? constant : fromTerms(terms.concat(termsOf(constant)));
}

export const neg = (a: Dim): Dim => mul(a, -1);
export const sub = (a: Dim, b: Dim): Dim =>
  typeof b === 'number' ? add(a, -b || 0) : fromTerms(pushProduct(termsOf(a).slice(), -1, b));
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
    const others = !factors.includes(atom) ? factors : factors.filter((factor) => factor !== atom);
    if (others.length < factors.length - 1) return undefined;
    if (others.length < factors.length) slope.push({ coefficient, factors: others });
    else rest.push(term);
  }
  return { slope: fromTerms(slope), rest };
}

/** The distinct atoms of a dim, without those nested inside calls. */
export function atomsOf(dim: Dim): Atom[] {
  const atoms: Atom[] = [];
  for (const { factors } of termsOf(dim)) for (const atom of factors) if (!atoms.includes(atom)) atoms.push(atom);
  return atoms;
}
