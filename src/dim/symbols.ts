import { getOrInsert } from '../base/arrays.ts';
import {
  type Atom,
  asAtom,
  atomsOf,
  type Dim,
  type DimSymbol,
  fromAtom,
  type Interval,
  intervalOf,
  type Polynomial,
  splitOn,
} from './polynomial.ts';

/** No axis is longer, which lets a slice "to INT_MAX" mean "to the end". */
export const MAX_EXTENT = 2 ** 31 - 1;
const EXTENTS: Interval = [0, MAX_EXTENT];

/** A size with a name. Equal names are equal sizes. */
export const named = (name: string): Dim =>
  fromAtom({ kind: 'symbol', key: JSON.stringify(name), name, interval: EXTENTS });

/** A size that is shown under the same name, and need not be equal. */
export const namesake = (name: string, serial: number): Dim =>
  fromAtom({ kind: 'symbol', key: JSON.stringify([name, serial]), name, interval: EXTENTS });

export interface Bounds {
  readonly min?: number;
  readonly max?: Dim;
}

let freshCount = 0;

/** An integer that is equal to no other. By default it is a size. */
export function fresh({ min = 0, max = MAX_EXTENT }: Bounds = {}): Dim {
  // Padding keeps keys in order of creation, so that normal forms do not depend on what ran before.
  const key = `?${String(freshCount++).padStart(12, '0')}`;
  const interval: Interval = [min, Math.max(min, intervalOf(max)[1])];
  return fromAtom({ kind: 'symbol', key, interval, max: typeof max === 'number' ? undefined : max });
}

export function mayOverflow(size: Dim): boolean {
  const [min, max] = intervalOf(size);
  return min < -MAX_EXTENT - 1 || max > MAX_EXTENT;
}

export function asSymbol(dim: Dim): DimSymbol | undefined {
  const atom = asAtom(dim);
  return atom?.kind === 'symbol' ? atom : undefined;
}

const knownSymbols = new WeakMap<Polynomial, readonly Dim[]>();

/** The distinct symbols that a dim depends on, each as a dim. */
export function symbolsOf(dim: Dim): readonly Dim[] {
  if (typeof dim === 'number') return [];
  const within = (atom: Atom) => (atom.kind === 'symbol' ? [fromAtom(atom)] : atom.operands.flatMap(symbolsOf));
  return getOrInsert(knownSymbols, dim, () => [...new Set(atomsOf(dim).flatMap(within))]);
}

function mentions(dim: Dim, key: string): boolean {
  if (typeof dim === 'number') return false;
  for (const { factors } of dim.terms)
    for (const atom of factors)
      if (atom.kind === 'symbol' ? atom.key === key : atom.operands.some((operand) => mentions(operand, key)))
        return true;
  return false;
}

/** Whether `dim` holds any of the symbols of `other`, which is mostly one symbol. */
export function dependsOn(dim: Dim, other: Dim): boolean {
  const symbol = asSymbol(other);
  return symbol ? mentions(dim, symbol.key) : symbolsOf(other).some((each) => dependsOn(dim, each));
}

/** How much `dim` grows when `symbol` grows by one, if that is the same at every value of the symbol. */
export function slopeOf(dim: Dim, symbol: Dim): Dim | undefined {
  const atom = asSymbol(symbol);
  if (!atom || !dependsOn(dim, symbol)) return 0;
  const split = splitOn(dim, atom);
  const isInCall = (other: Atom) => other.kind !== 'symbol' && dependsOn(fromAtom(other), symbol);
  return split && !atomsOf(dim).some(isInCall) ? split.slope : undefined;
}
