// FlatBuffers tables, declared as plain lists of fields and read with every offset checked. Only the pages that hold
// the structure are loaded, so weights stay in their file.
import { getOrInsert, range } from '../../base/arrays.ts';
import { type ByteSource, checkRange, dataViewOf, decodeText, readAll, sliceSource } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';

export const NUMBERS = {
  int8: [1, (view, at) => view.getInt8(at)],
  uint8: [1, (view, at) => view.getUint8(at)],
  uint16: [2, (view, at) => view.getUint16(at, true)],
  int32: [4, (view, at) => view.getInt32(at, true)],
  uint32: [4, (view, at) => view.getUint32(at, true)],
  /** Inexact past 2^53, which no size or offset reaches. */
  int64: [8, (view, at) => Number(view.getBigInt64(at, true))],
  float32: [4, (view, at) => view.getFloat32(at, true)],
} satisfies Record<string, readonly [bytes: number, read: (view: DataView, at: number) => number]>;

export type NumberKind = keyof typeof NUMBERS;

interface Leaves extends Record<NumberKind, number> {
  bool: boolean;
  string: string;
  bytes: ByteSource;
  /** The value of a union. The field before it says which table it is. */
  union: Table | undefined;
  unread: undefined;
}

/** `[kind]` is a vector, and `[kind, value]` is a number or bool whose default is not zero. */
export type Field =
  keyof Leaves | Schema<unknown> | readonly [NumberKind | Schema<unknown>] | readonly [NumberKind | 'bool', number];
export type Fields = Readonly<Record<string, Field>>;

export interface Schema<T> {
  readonly fields: Fields;
  /** Never set: it carries the decoded type. */
  readonly decoded?: T;
}

export type Decoded<S> = S extends Schema<infer T> ? T : never;

type ValueOf<F> = F extends keyof Leaves
  ? Leaves[F]
  : F extends readonly [infer Item]
    ? readonly NonNullable<ValueOf<Item>>[]
    : F extends readonly [infer Kind, number]
      ? ValueOf<Kind>
      : Decoded<F> | undefined;

export type RecordOf<F extends Fields> = { readonly [K in keyof F]: ValueOf<F[K]> };

/** The fields in the order of their slots. An absent vector or string is empty. */
export const table = <const F extends Fields>(fields: F): Schema<RecordOf<F>> => ({ fields });

const PAGE = 2 ** 14;
/** Tables may be shared, so a small file could otherwise unfold without end. */
const MAX_UNFOLDING = 16;

class Pages {
  readonly source: ByteSource;
  readonly #loaded = new Map<number, DataView>();
  #budget: number;

  constructor(source: ByteSource) {
    this.source = source;
    this.#budget = MAX_UNFOLDING * source.size;
  }

  number(kind: NumberKind, at: number): number {
    const [bytes, read] = NUMBERS[kind];
    const { size } = this.source;
    checkRange(size, at, bytes);
    const start = at - (at % PAGE);
    // Pages overlap by the widest number, so that none is split.
    const load = () => dataViewOf(this.source.read(start, Math.min(PAGE + 8, size - start)));
    return read(getOrInsert(this.#loaded, start, load), at - start);
  }

  follow(at: number): number {
    return at + this.number('uint32', at);
  }

  /** The content of the vector that the offset at `at` points to. */
  vector(at: number, itemBytes: number): { start: number; length: number } {
    const head = this.follow(at);
    const length = this.number('uint32', head);
    checkRange(this.source.size, head + 4, length * itemBytes);
    return { start: head + 4, length };
  }

  spend(items: number): void {
    this.#budget -= items;
    if (this.#budget < 0) fail('invalid-model', 'the file is damaged: it refers to far more than it holds');
  }
}

export class Table {
  readonly #pages: Pages;
  readonly #start: number;
  readonly #slots: number;
  readonly #slotCount: number;

  private constructor(pages: Pages, pointer: number) {
    this.#pages = pages;
    this.#start = pages.follow(pointer);
    const vtable = this.#start - pages.number('int32', this.#start);
    this.#slots = vtable + 4;
    this.#slotCount = Math.max((pages.number('uint16', vtable) >> 1) - 2, 0);
  }

  static root(source: ByteSource): Table {
    return new Table(new Pages(source), 0);
  }

  read<T>({ fields }: Schema<T>): T {
    const entries = Object.entries(fields).map(([name, field], slot) => [name, this.#field(field, slot)]);
    this.#pages.spend(entries.length);
    return Object.fromEntries(entries);
  }

  /** Whether the writer set a field that came after those of the schema. */
  exceeds({ fields }: Schema<unknown>): boolean {
    return range(this.#slotCount)
      .slice(Object.keys(fields).length)
      .some((slot) => this.#position(slot) !== undefined);
  }

  #position(slot: number): number | undefined {
    const offset = slot < this.#slotCount ? this.#pages.number('uint16', this.#slots + 2 * slot) : 0;
    return offset === 0 ? undefined : this.#start + offset;
  }

  #field(field: Field, slot: number): unknown {
    const pages = this.#pages;
    const at = this.#position(slot);
    if (at === undefined || field === 'unread') return defaultOf(field);
    if (field === 'union') return new Table(pages, at);
    if (field === 'bool') return pages.number('uint8', at) !== 0;
    if (field === 'bytes' || field === 'string') {
      const { start, length } = pages.vector(at, 1);
      const bytes = sliceSource(pages.source, start, length);
      if (field === 'bytes') return bytes;
      pages.spend(length);
      return decodeText(readAll(bytes));
    }
    if (typeof field === 'string') return pages.number(field, at);
    if ('fields' in field) return new Table(pages, at).read(field);
    if (field.length === 2) return this.#field(field[0], slot);
    const [item] = field;
    const bytes = typeof item === 'string' ? NUMBERS[item][0] : 4;
    const { start, length } = pages.vector(at, bytes);
    pages.spend(length);
    return Array.from({ length }, (_, i) =>
      typeof item === 'string' ? pages.number(item, start + i * bytes) : new Table(pages, start + i * bytes).read(item),
    );
  }
}

const ABSENT: Partial<Leaves> = {
  bool: false,
  string: '',
  bytes: { size: 0, read: () => new Uint8Array() },
  union: undefined,
  unread: undefined,
};

export function defaultOf(field: Field): unknown {
  if (typeof field === 'string') return field in ABSENT ? ABSENT[field] : 0;
  if ('fields' in field) return undefined;
  return field.length === 1 ? [] : field[0] === 'bool' ? field[1] !== 0 : field[1];
}

/** What a table holds where it sets no field. */
export const defaultsOf = <T>({ fields }: Schema<T>): T =>
  Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, defaultOf(field)])) as T;
