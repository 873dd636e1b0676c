import { type ByteSource, concatSources, dataViewOf, encodeText, readAll, sourceOf } from '../../base/bytes.ts';
import { type Message, resolveType, type ScalarKind } from './schema.ts';

const WIRE = { varint: 0, bit64: 1, delimited: 2, bit32: 5 };
const PAGE_BYTES = 2 ** 16;
/** A blob this large is referred to, and not copied. */
const LARGE_BLOB_BYTES = 2 ** 12;

/** Writes from the end to the start, so that a message's length is known by the time its header is due. */
class BackwardWriter {
  size = 0;
  readonly #pieces: ByteSource[] = [];
  #page = new Uint8Array(PAGE_BYTES);
  #view = dataViewOf(this.#page);
  #start = PAGE_BYTES;
  #end = PAGE_BYTES;

  #flush(): void {
    if (this.#start < this.#end) this.#pieces.push(sourceOf(this.#page.subarray(this.#start, this.#end)));
    this.#end = this.#start;
  }

  /** Makes room in the page, which it may replace, and gives the position. */
  #reserve(length: number): number {
    if (length > this.#start) {
      this.#flush();
      this.#page = new Uint8Array(Math.max(length, PAGE_BYTES));
      this.#view = dataViewOf(this.#page);
      this.#start = this.#end = this.#page.length;
    }
    this.size += length;
    this.#start -= length;
    return this.#start;
  }

  varint(value: number | bigint): void {
    if (value >= 0 && value < 0x80) {
      const at = this.#reserve(1);
      this.#page[at] = Number(value);
      return;
    }
    const groups: number[] = [];
    for (let rest = BigInt.asUintN(64, BigInt(value)); rest > 0n; rest >>= 7n)
      groups.push(Number(rest & 0x7fn) | (rest > 0x7fn ? 0x80 : 0));
    this.bytes(groups);
  }

  fixed(method: 'setFloat32' | 'setFloat64' | 'setUint32', value: number): void {
    const at = this.#reserve(method === 'setFloat64' ? 8 : 4);
    this.#view[method](at, value, true);
  }

  bytes(bytes: ArrayLike<number>): void {
    const at = this.#reserve(bytes.length);
    this.#page.set(bytes, at);
  }

  text(text: string): void {
    // TextEncoder costs far more than this for the short ASCII names that fill a model.
    if (/[\u0080-\uffff]/.test(text)) {
      this.bytes(encodeText(text));
      return;
    }
    const at = this.#reserve(text.length);
    for (let i = 0; i < text.length; i++) this.#page[at + i] = text.charCodeAt(i);
  }

  blob(source: ByteSource): void {
    if (source.size < LARGE_BLOB_BYTES) {
      this.bytes(readAll(source));
      return;
    }
    this.#flush();
    this.#pieces.push(source);
    this.size += source.size;
  }

  finish(): ByteSource {
    this.#flush();
    return concatSources(this.#pieces.reverse());
  }
}

type ScalarWriter = readonly [wireType: number, write: (writer: BackwardWriter, value: never) => void];
const INTEGER: ScalarWriter = [WIRE.varint, (writer, value) => writer.varint(value)];

const WRITERS: Record<ScalarKind, ScalarWriter> = {
  int32: INTEGER,
  uint32: INTEGER,
  int64: INTEGER,
  uint64: INTEGER,
  size: INTEGER,
  bool: [WIRE.varint, (writer, value) => writer.varint(Number(value))],
  fixed32: [WIRE.bit32, (writer, value) => writer.fixed('setUint32', value)],
  float: [WIRE.bit32, (writer, value) => writer.fixed('setFloat32', value)],
  double: [WIRE.bit64, (writer, value) => writer.fixed('setFloat64', value)],
  string: [WIRE.delimited, (writer, value) => writer.text(value)],
  bytes: [WIRE.delimited, (writer, value) => writer.bytes(value)],
  blob: [WIRE.delimited, (writer, value) => writer.blob(value)],
};

type FieldWriter = readonly [name: string, repeated: boolean, tag: number, write: ScalarWriter[1]];
const plans = new WeakMap<Message<unknown>, readonly FieldWriter[]>();

/** How to write each field of a message, the highest number first. */
function planFor(schema: Message<unknown>): readonly FieldWriter[] {
  const fields = [...schema.byNumber].sort(([a], [b]) => b - a);
  const plan = fields.map(([number, [name, [, fieldType, label]]]): FieldWriter => {
    const type = resolveType(fieldType);
    const [wireType, write]: ScalarWriter =
      typeof type === 'string'
        ? WRITERS[type]
        : 'values' in type
          ? INTEGER
          : [WIRE.delimited, (writer, value) => writeMessage(writer, type, value)];
    return [name, label !== undefined, number * 8 + wireType, write];
  });
  plans.set(schema, plan);
  return plan;
}

function writeField(writer: BackwardWriter, tag: number, write: ScalarWriter[1], value: unknown): void {
  const before = writer.size;
  write(writer, value as never);
  if (tag % 8 === WIRE.delimited) writer.varint(writer.size - before);
  writer.varint(tag);
}

function writeMessage(writer: BackwardWriter, schema: Message<unknown>, record: Record<string, unknown>): void {
  for (const [name, repeated, tag, write] of plans.get(schema) ?? planFor(schema)) {
    const value = record[name];
    if (value === undefined) continue;
    if (!repeated) writeField(writer, tag, write, value);
    else for (let items = value as unknown[], i = items.length; i-- > 0; ) writeField(writer, tag, write, items[i]);
  }
}

/** The same message always gives the same bytes. Large blobs are read only when the result is. */
export function encode<T>(schema: Message<T>, value: T): ByteSource {
  const writer = new BackwardWriter();
  writeMessage(writer, schema, value as Record<string, unknown>);
  return writer.finish();
}
