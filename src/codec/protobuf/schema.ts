// Protobuf messages declared as plain tables. Their TypeScript types derive from the tables.
import type { ByteSource } from '../../base/bytes.ts';

type Scalars = {
  int32: number;
  uint32: number;
  fixed32: number;
  int64: bigint;
  uint64: bigint;
  /** An int64 that must fit a number: a dimension, an offset, a version. */
  size: number;
  bool: boolean;
  float: number;
  double: number;
  string: string;
  bytes: Uint8Array;
  /** Bytes that are copied only when the encoded message is read. */
  blob: ByteSource;
};

export type ScalarKind = keyof Scalars;

/** The values are numbers; the names serve the text format. */
export interface Enumeration {
  readonly values: Readonly<Record<string, number>>;
}

/** A function defers a message that refers to itself. */
export type FieldType = ScalarKind | Enumeration | Message<unknown> | (() => Message<unknown>);
export type Field = readonly [number: number, type: FieldType, label?: 'repeated'];

export interface Message<T> {
  readonly name: string;
  readonly fields: Readonly<Record<string, Field>>;
  readonly byNumber: ReadonlyMap<number, readonly [name: string, field: Field]>;
  readonly isDeferred?: boolean;
  /** Never set: it carries the decoded type. */
  readonly decoded?: T;
}

type ValueOf<T> = T extends ScalarKind
  ? Scalars[T]
  : T extends Enumeration
    ? number
    : T extends Message<infer M> | (() => Message<infer M>)
      ? M
      : never;

type RepeatedKeys<F> = { [K in keyof F]: F[K] extends readonly [number, unknown, 'repeated'] ? K : never }[keyof F];

/** Repeated fields are always there; any other is there only where the file sets it. A map is repeated entries. */
type Shape<F extends Record<string, Field>> = { [K in RepeatedKeys<F>]: ValueOf<F[K][1]>[] } & {
  [K in Exclude<keyof F, RepeatedKeys<F>>]?: ValueOf<F[K][1]>;
};

export type Decoded<M> = M extends Message<infer T> ? T : never;

/** Fields take the names that they have in the `.proto` file. Those that are left out are skipped when read. */
export function message<const F extends Record<string, Field>>(name: string, fields: F): Message<Shape<F>> {
  return { name, fields, byNumber: new Map(Object.entries(fields).map((entry) => [entry[1][0], entry])) };
}

/** A message that is read as a function which gives it, and so costs little until it is wanted. It cannot be encoded. */
export const deferred = <T>({ name, fields, byNumber }: Message<T>): Message<() => T> => ({
  name,
  fields,
  byNumber,
  isDeferred: true,
});

export const resolveType = (type: FieldType): ScalarKind | Enumeration | Message<unknown> =>
  typeof type === 'function' ? type() : type;

/** A message with the given fields, and its other repeated fields empty. */
export function create<T>(schema: Message<T>, values: Partial<T> = {}): T {
  const record: Record<string, unknown> = { ...values };
  for (const [name, field] of schema.byNumber.values()) if (field[2]) record[name] ??= [];
  return record as T;
}
