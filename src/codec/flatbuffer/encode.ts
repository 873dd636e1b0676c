// Writes FlatBuffers tables. An offset may only point forwards, so each table comes before what it refers to. Byte
// vectors come last of all, and are not read until the file is.
import { getOrInsert } from '../../base/arrays.ts';
import { type ByteSource, concatSources, dataViewOf, encodeText, sourceOf } from '../../base/bytes.ts';
import { defaultOf, type Field, NUMBERS, type NumberKind, type Schema, type Table } from './table.ts';

/** The value of a union. */
interface Member {
  readonly schema: Schema<unknown>;
  readonly value: object;
}

/** What is written for a table that reads as `T`. A field that is left out has its default. */
export type Given<T> = T extends Table
  ? Member
  : T extends ByteSource | number | string | boolean | undefined
    ? T
    : T extends readonly (infer Item)[]
      ? readonly Given<Item>[]
      : { readonly [K in keyof T]?: Given<T[K]> };

const WRITERS: Record<NumberKind, (view: DataView, at: number, value: number) => void> = {
  int8: (view, at, value) => view.setInt8(at, value),
  uint8: (view, at, value) => view.setUint8(at, value),
  uint16: (view, at, value) => view.setUint16(at, value, true),
  int32: (view, at, value) => view.setInt32(at, value, true),
  uint32: (view, at, value) => view.setUint32(at, value, true),
  int64: (view, at, value) => view.setBigInt64(at, BigInt(value), true),
  float32: (view, at, value) => view.setFloat32(at, value, true),
};

/** Kernels read weights in place, with vector instructions. */
const BYTES_ALIGNMENT = 16;

const roundUp = (at: number, alignment: number): number => Math.ceil(at / alignment) * alignment;

/** How a field is held in its table, unless that is by an offset. */
function inlineKind(field: Field): NumberKind | undefined {
  const kind = typeof field === 'object' && !('fields' in field) && field.length === 2 ? field[0] : field;
  if (kind === 'bool') return 'uint8';
  return typeof kind === 'string' && kind in NUMBERS ? (kind as NumberKind) : undefined;
}

class Encoder {
  #bytes = new Uint8Array(2 ** 12);
  #view = dataViewOf(this.#bytes);
  #size = 0;
  readonly #vtables = new Map<string, number>();
  readonly #blobs: { readonly pointer: number; readonly data: ByteSource }[] = [];

  /** Makes room for `length` bytes, of which the one at `offset` is aligned. */
  reserve(length: number, alignment: number, offset = 0): number {
    const start = roundUp(this.#size + offset, alignment) - offset;
    this.#size = start + length;
    if (this.#size > this.#bytes.length) {
      const larger = new Uint8Array(2 * this.#size);
      larger.set(this.#bytes);
      this.#bytes = larger;
      this.#view = dataViewOf(larger);
    }
    return start;
  }

  put(at: number, bytes: Uint8Array): void {
    this.#bytes.set(bytes, at);
  }

  point(pointer: number, target: number): void {
    this.#number('uint32', pointer, target - pointer);
  }

  table({ fields }: Schema<unknown>, record: object): number {
    let size = 4;
    const slots = Object.entries(fields).map(([name, field]) => {
      const value: unknown = Reflect.get(record, name);
      if (value === undefined || value === defaultOf(field)) return undefined;
      const kind = inlineKind(field);
      const width = kind ? NUMBERS[kind][0] : 4;
      const offset = roundUp(size, width);
      size = offset + width;
      return { field, value, kind, width, offset };
    });
    const offsets = slots.slice(0, slots.findLastIndex(Boolean) + 1).map((slot) => slot?.offset ?? 0);
    const vtable = this.#vtable([4 + 2 * offsets.length, size, ...offsets]);
    const present = slots.filter((slot) => slot !== undefined);
    const start = this.reserve(size, Math.max(4, ...present.map(({ width }) => width)));
    this.#number('int32', start, start - vtable);
    for (const { field, value, kind, offset } of present) {
      if (kind) this.#number(kind, start + offset, Number(value));
      else if (field === 'bytes') this.#blobs.push({ pointer: start + offset, data: value as ByteSource });
      else this.point(start + offset, this.#referent(field, value));
    }
    return start;
  }

  finish(): ByteSource {
    let end = this.#size;
    const tail = this.#blobs.flatMap(({ pointer, data }) => {
      const head = new Uint8Array(roundUp(end + 4, BYTES_ALIGNMENT) - end);
      dataViewOf(head).setUint32(head.length - 4, data.size, true);
      this.point(pointer, end + head.length - 4);
      end += head.length + data.size;
      return [sourceOf(head), data];
    });
    return concatSources([sourceOf(this.#bytes.subarray(0, this.#size)), ...tail]);
  }

  #number(kind: NumberKind, at: number, value: number): void {
    WRITERS[kind](this.#view, at, value);
  }

  #vtable(entries: readonly number[]): number {
    return getOrInsert(this.#vtables, entries.join(), () => {
      const start = this.reserve(2 * entries.length, 2);
      for (const [i, entry] of entries.entries()) this.#number('uint16', start + 2 * i, entry);
      return start;
    });
  }

  /** Gives where the length lies. The items follow it. */
  #vector(length: number, itemBytes: number, extra = 0): number {
    const start = this.reserve(4 + length * itemBytes + extra, Math.max(4, itemBytes), 4);
    this.#number('uint32', start, length);
    return start;
  }

  #referent(field: Field, value: unknown): number {
    if (field === 'union') return this.table((value as Member).schema, (value as Member).value);
    if (typeof field === 'string') {
      const text = encodeText(value as string);
      const start = this.#vector(text.length, 1, 1);
      this.put(start + 4, text);
      return start;
    }
    if ('fields' in field) return this.table(field, value as object);
    const kind = field[0] as NumberKind | Schema<unknown>;
    const items = value as readonly unknown[];
    const width = typeof kind === 'string' ? NUMBERS[kind][0] : 4;
    const start = this.#vector(items.length, width);
    for (const [i, item] of items.entries()) {
      const at = start + 4 + i * width;
      if (typeof kind === 'string') this.#number(kind, at, item as number);
      else this.point(at, this.table(kind, item as object));
    }
    return start;
  }
}

/** `identifier` is the four letters that say what kind of file it is. */
export function encode<T>(schema: Schema<T>, root: Given<T> & object, identifier: string): ByteSource {
  const encoder = new Encoder();
  encoder.put(encoder.reserve(8, 4) + 4, encodeText(identifier));
  encoder.point(0, encoder.table(schema, root));
  return encoder.finish();
}
