import { checkLimit } from './limits.ts';

/** What an item of a plain array counts for. Those lie on the engine's own heap, which is small and cannot fail gently. */
export const ITEM_BYTES = 128;

function bounded(length: number): number {
  checkLimit('tensor', length * ITEM_BYTES, 'a list of sizes or positions takes');
  return length;
}

export function range(length: number, start = 0): number[] {
  const numbers: number[] = [];
  for (let i = 0, end = Math.floor(bounded(length)); i < end; i++) numbers.push(start + i);
  return numbers;
}

export const repeat = <T>(item: T, length: number): T[] => new Array<T>(bounded(length)).fill(item);

export const sum = (numbers: readonly number[]): number => numbers.reduce((total, n) => total + n, 0);

export const product = (numbers: readonly number[]): number => numbers.reduce((total, n) => total * n, 1);

export const gcd = (a: number, b: number): number => (b === 0 ? Math.abs(a) : gcd(b, a % b));

export const sameItems = <T>(a: readonly T[], b: readonly T[]): boolean =>
  a.length === b.length && a.every((item, i) => item === b[i]);

export const isDefined = <T>(item: T | undefined): item is T => item !== undefined;

/** The list itself where no item is missing. */
export const complete = <T>(items: readonly (T | undefined)[] | undefined): readonly T[] | undefined =>
  items?.every(isDefined) ? items : undefined;

export const permute = <T>(items: readonly T[], order: readonly number[]): T[] => order.map((i) => items[i]);

/** From lists of one length, to a list for each position. */
export const columnsOf = <T>(rows: readonly (readonly T[])[]): T[][] =>
  rows[0].map((_, i) => rows.map((row) => row[i]));

export const invertPermutation = (order: readonly number[]): number[] => order.map((_, i) => order.indexOf(i));

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrInsert(groups, keyOf(item), () => []).push(item);
  return groups;
}

interface Table<K, V> {
  get(key: K): V | undefined;
  set(key: K, value: V): unknown;
}

export function getOrInsert<K, V>(table: Table<K, V>, key: K, make: () => V): V {
  let value = table.get(key);
  if (value === undefined) {
    value = make();
    table.set(key, value);
  }
  return value;
}
