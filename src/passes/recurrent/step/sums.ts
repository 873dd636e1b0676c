// What a row of a step computes, as a sum of products. Two spellings of one formula give equal sums.
import { getOrInsert } from '../../../base/arrays.ts';
import type { Attrs } from '../../../ir/attrs.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { reject } from './backtracking.ts';
import { type Place, rowAxes } from './places.ts';

/** Some rows and columns of a loop-invariant matrix. */
export interface Block {
  readonly value: Value;
  /** The matrix is [columns, rows]. */
  readonly transposed: boolean;
  readonly rows: readonly number[];
  readonly columns: readonly number[];
}

type Meaning =
  /** The state that the step starts from. */
  | { readonly kind: 'state'; readonly place: Place }
  /** What the loop is given: an input where it has a time or batch axis, and otherwise a weight. */
  | { readonly kind: 'given'; readonly place: Place }
  /** The new hidden state of a cell that is already recognised. */
  | { readonly kind: 'output'; readonly cell: number }
  | { readonly kind: 'product'; readonly operand: Sum; readonly weights: Block }
  | { readonly kind: 'clamp'; readonly operand: Sum; readonly low: number; readonly high: number }
  /** A sum that is kept whole as a factor. */
  | { readonly kind: 'group'; readonly operand: Sum }
  /** Any other elementwise operator. */
  | { readonly kind: 'apply'; readonly op: AnyOp; readonly attrs: Attrs; readonly operands: readonly Sum[] };

export type Atom = Meaning & {
  readonly id: number;
  readonly width: number;
  /** It differs between rows or steps, as no weight does. */
  readonly varies: boolean;
  readonly stateful: boolean;
};

export interface Term {
  readonly scale: number;
  /** In the order of their ids. */
  readonly factors: readonly Atom[];
}

/** No two terms have the same factors. The empty sum is zero. */
export type Sum = readonly Term[];

/** Far more than any cell has. */
const MAX_TERMS = 256;

/** Equal but for the rounding of float32 constants, so that 6 times a stored 1/6 is 1. */
export const near = (a: number, b: number): boolean =>
  a === b || Math.abs(a - b) <= 2e-7 * Math.min(Math.abs(a), Math.abs(b));

const idsOf = ({ factors }: Term) => factors.map(({ id }) => id).join('*');

export const keyOf = (sum: Sum): string => sum.map((term) => `${Math.fround(term.scale)}:${idsOf(term)}`).join('+');

export function add(...sums: Sum[]): Sum {
  const terms = new Map<string, Term>();
  for (const term of sums.flat()) {
    const key = idsOf(term);
    const before = terms.get(key)?.scale ?? 0;
    if (near(before, -term.scale)) terms.delete(key);
    else terms.set(key, { ...term, scale: before + term.scale });
  }
  if (terms.size > MAX_TERMS) reject('its step is far longer than that of a cell');
  return [...terms].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, term]) => term);
}

export const constant = (scale: number): Sum => (scale === 0 ? [] : [{ scale, factors: [] }]);
export const only = (atom: Atom): Sum => [{ scale: 1, factors: [atom] }];
export const scaled = (sum: Sum, factor: number): Sum =>
  factor === 0 ? [] : sum.map((term) => ({ ...term, scale: term.scale * factor }));
export const subtract = (a: Sum, b: Sum): Sum => add(a, scaled(b, -1));
export const affine = (sum: Sum, slope: number, offset: number): Sum => add(scaled(sum, slope), constant(offset));
export const equal = (a: Sum, b: Sum): boolean => subtract(a, b).length === 0;

export const distribute = (a: Sum, b: Sum): Sum =>
  add(
    ...a.map((left) =>
      b.map((right) => ({
        scale: left.scale * right.scale,
        factors: [...left.factors, ...right.factors].sort((x, y) => x.id - y.id),
      })),
    ),
  );

export const atomsIn = (sum: Sum): Atom[] => [...new Set(sum.flatMap(({ factors }) => factors))];
export const varies = (sum: Sum): boolean => atomsIn(sum).some((atom) => atom.varies);
export const isStateful = (sum: Sum): boolean => atomsIn(sum).some((atom) => atom.stateful);
export const varyingIn = ({ factors }: Term): Atom[] => factors.filter((atom) => atom.varies);
export const weightOf = ({ scale, factors }: Term): Term => ({ scale, factors: factors.filter((f) => !f.varies) });

export const asNumber = (sum: Sum): number | undefined => (atomsIn(sum).length > 0 ? undefined : (sum[0]?.scale ?? 0));

/** The sum as `atom * quotient + rest`. */
export function divide(sum: Sum, atom: Atom): { quotient: Sum; rest: Sum } {
  const divided = sum.flatMap(({ scale, factors }) =>
    factors.includes(atom) ? [{ scale, factors: factors.toSpliced(factors.indexOf(atom), 1) }] : [],
  );
  return { quotient: add(divided), rest: sum.filter(({ factors }) => !factors.includes(atom)) };
}

/** The sum as `slope * core + offset`. */
export function asAffineIn(sum: Sum, core: Sum): { slope: number; offset: number } | undefined {
  const lead = core.find(({ factors }) => factors.length > 0);
  const match = lead && sum.find((term) => idsOf(term) === idsOf(lead));
  if (!match) return undefined;
  const slope = match.scale / lead.scale;
  const offset = asNumber(subtract(sum, scaled(core, slope)));
  return offset === undefined ? undefined : { slope, offset };
}

/** The sum as `slope * atom + offset`. */
export function asAffine(sum: Sum): { atom: Atom; slope: number; offset: number } | undefined {
  const [atom] = atomsIn(sum);
  const line = atom && asAffineIn(sum, only(atom));
  return line && { atom, ...line };
}

/** Opens each group that has nothing but weights for other factors. */
export const ungrouped = (sum: Sum): Sum =>
  add(
    ...sum.map((term) => {
      const [atom, other] = varyingIn(term);
      return atom?.kind === 'group' && !other ? distribute([weightOf(term)], atom.operand) : [term];
    }),
  );

/** The range of `slope * x + offset`, for x in a range. */
export function imageOf({ low, high }: { low: number; high: number }, slope: number, offset: number) {
  const ends = [low, high].map((end) => (near(end * slope, -offset) ? 0 : end * slope + offset));
  return { low: Math.min(...ends), high: Math.max(...ends) };
}

export const operandsOf = (meaning: Meaning): readonly Sum[] =>
  'operand' in meaning ? [meaning.operand] : meaning.kind === 'apply' ? meaning.operands : [];

/** Makes atoms, so that equal ones are identical. */
export class Algebra {
  readonly #atoms = new Map<string, Atom>();
  readonly #ids = new Map<Value, number>();

  #atom(meaning: Meaning, width: number, details: readonly unknown[]): Sum {
    const operands = operandsOf(meaning);
    const key = JSON.stringify([meaning.kind, width, operands.map(keyOf), details]);
    const stateful = meaning.kind === 'state' || operands.some(isStateful);
    const isInput = meaning.kind === 'output' || (meaning.kind === 'given' && rowAxes(meaning.place).length > 0);
    const traits = { id: this.#atoms.size, width, stateful, varies: stateful || isInput || operands.some(varies) };
    return only(getOrInsert(this.#atoms, key, () => ({ ...meaning, ...traits })));
  }

  #id = (value: Value): number => getOrInsert(this.#ids, value, () => this.#ids.size);

  placeKey = ({ value, time, batch, columns }: Place): string => `${this.#id(value)}/${time}/${batch}/${columns}`;

  leaf(kind: 'state' | 'given', place: Place): Sum {
    return this.#atom({ kind, place }, place.columns.length, [this.placeKey(place)]);
  }

  output(cell: number, width: number): Sum {
    return this.#atom({ kind: 'output', cell }, width, [cell]);
  }

  apply(op: AnyOp, attrs: Attrs, operands: readonly Sum[], width: number): Sum {
    return this.#atom({ kind: 'apply', op, attrs, operands }, width, [op.name, attrs]);
  }

  /** Weights are multiplied out. Anything else stays a product of whole factors, which is how gates are found. */
  times(a: Sum, b: Sum, width: number): Sum {
    const factor = (operand: Sum) => (operand.length > 1 ? this.#atom({ kind: 'group', operand }, width, []) : operand);
    return varies(a) && varies(b) ? distribute(factor(a), factor(b)) : distribute(a, b);
  }

  /** A row times a matrix. Each term that reads the state gets a product of its own. */
  product(row: Sum, weights: Block): Sum {
    const { value, transposed, rows, columns } = weights;
    const times = (operand: Sum): Sum => {
      if (operand.length === 0) return [];
      const scale = operand.length === 1 ? operand[0].scale : 1;
      const meaning = { kind: 'product', operand: scaled(operand, 1 / scale), weights } as const;
      return scaled(this.#atom(meaning, columns.length, [this.#id(value), transposed, rows, columns]), scale);
    };
    const recurrent = row.filter((term) => isStateful([term]));
    return add(times(row.filter((term) => !recurrent.includes(term))), ...recurrent.map((term) => times([term])));
  }

  /** A bound on each side is one clamp however it was applied, and one from zero is scaled to end at 1. */
  clamp(operand: Sum, low: number, high: number, width: number): Sum {
    const inner = asAffine(operand);
    if (inner?.atom.kind === 'clamp') {
      const had = imageOf(inner.atom, inner.slope, inner.offset);
      const closes =
        (had.low === -Infinity && high === Infinity && low < had.high) ||
        (had.high === Infinity && low === -Infinity && had.low < high);
      const unbounded = affine(inner.atom.operand, inner.slope, inner.offset);
      if (closes) return this.clamp(unbounded, Math.max(low, had.low), Math.min(high, had.high), width);
    }
    const unit = low === 0 && Number.isFinite(high) ? high : 1;
    const meaning = { kind: 'clamp', operand: scaled(operand, 1 / unit), low, high: high / unit } as const;
    return scaled(this.#atom(meaning, width, [String(low), String(meaning.high)]), unit);
  }
}
