import {
  type Atom,
  asAtom,
  atomsOf,
  type Dim,
  DimSymbol,
  fromAtom,
  type Interval,
  intervalOf,
  splitOn,
  symbolsOf,
} from './polynomial.ts';

/** No axis is longer, which lets a slice "to INT_MAX" mean "to the end". */
export const MAX_EXTENT = 2 ** 31 - 1;
const EXTENTS: Interval = [0, MAX_EXTENT];

const byKey = new Map<string, WeakRef<DimSymbol>>();
const reaper = new FinalizationRegistry<string>((key) => {
  if (!byKey.get(key)?.deref()) byKey.delete(key);
});

function symbolNamed(name: string, key: string): Dim {
  let symbol = byKey.get(key)?.deref();
  if (!symbol) {
    symbol = new DimSymbol(() => key, EXTENTS, { name });
    byKey.set(key, new WeakRef(symbol));
    reaper.register(symbol, key);
  }
  return fromAtom(symbol);
}

/** A size with a name. Equal names are equal sizes. */
export const named = (name: string): Dim => symbolNamed(name, JSON.stringify(name));

/** A size that is shown under the same name, and need not be equal. */
export const namesake = (name: string, serial: number): Dim => symbolNamed(name, JSON.stringify([name, serial]));

export interface Bounds {
  readonly min?: number;
  readonly max?: Dim;
}

/** Padding keeps keys in order of creation, so that normal forms do not depend on what ran before. */
const freshKey = (serial: number): string => `?${String(serial).padStart(12, '0')}`;

/** An integer that is equal to no other. By default it is a size. */
export function fresh({ min = 0, max = MAX_EXTENT }: Bounds = {}): Dim {
  const interval: Interval = [min, Math.max(min, intervalOf(max)[1])];
  return fromAtom(new DimSymbol(freshKey, interval, { max: typeof max === 'number' ? undefined : max }));
}

export function mayOverflow(size: Dim): boolean {
  const [min, max] = intervalOf(size);
  return min < -MAX_EXTENT - 1 || max > MAX_EXTENT;
}

export function asSymbol(dim: Dim): DimSymbol | undefined {
  const atom = asAtom(dim);
  return atom?.kind === 'symbol' ? atom : undefined;
}

/** Whether `dim` holds any of the symbols of `other`, which is mostly one symbol. */
export function dependsOn(dim: Dim, other: Dim): boolean {
  const own = symbolsOf(dim);
  for (const symbol of symbolsOf(other)) if (own.includes(symbol)) return true;
  return false;
}

/** How much `dim` grows when `symbol` grows by one, if that is the same at every value of the symbol. */
export function slopeOf(dim: Dim, symbol: Dim): Dim | undefined {
  const atom = asSymbol(symbol);
  if (!atom || !dependsOn(dim, symbol)) return 0;
  const split = splitOn(dim, atom);
  const isInCall = (other: Atom) => other.kind !== 'symbol' && dependsOn(fromAtom(other), symbol);
  return split && !atomsOf(dim).some(isInCall) ? split.slope : undefined;
}
