import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { type ByteSource, sliceSource, sourceOf } from '../../base/bytes.ts';
import { fail, UnspoolError } from '../../base/errors.ts';
import { checkSyntaxDepth } from '../../base/limits.ts';
import { safeNumber } from '../../base/tensor.ts';
import { create, type Field, type Message, resolveType, type ScalarKind } from './schema.ts';

const READERS: Record<ScalarKind, readonly [WireType, (reader: BinaryReader) => unknown]> = {
  int32: [WireType.Varint, (reader) => reader.int32()],
  uint32: [WireType.Varint, (reader) => reader.uint32()],
  fixed32: [WireType.Bit32, (reader) => reader.fixed32()],
  int64: [WireType.Varint, (reader) => BigInt(reader.int64())],
  uint64: [WireType.Varint, (reader) => BigInt(reader.uint64())],
  size: [WireType.Varint, (reader) => safeNumber(BigInt(reader.int64()))],
  bool: [WireType.Varint, (reader) => reader.bool()],
  float: [WireType.Bit32, (reader) => reader.float()],
  double: [WireType.Bit64, (reader) => reader.double()],
  string: [WireType.LengthDelimited, (reader) => reader.string()],
  bytes: [WireType.LengthDelimited, (reader) => reader.bytes()],
  blob: [WireType.LengthDelimited, (reader) => sourceOf(reader.bytes())],
};

function endOfField(reader: BinaryReader, limit: number): number {
  const end = reader.uint32() + reader.pos;
  if (end > limit) throw new RangeError('a field runs past the end');
  return end;
}

const putOff = (schema: Message<unknown>, bytes: Uint8Array) => () => decode(schema, bytes);

type Fields = Record<string, unknown>;

function setField(record: Fields, [name, [, , repeated]]: readonly [string, Field], value: unknown): void {
  if (repeated) (record[name] as unknown[]).push(value);
  else record[name] = value;
}

function readField(schema: Message<unknown>, record: Fields, reader: BinaryReader, end: number, depth: number): void {
  const [number, wireType] = reader.tag();
  const entry = schema.byNumber.get(number);
  if (!entry) {
    reader.skip(wireType, number);
    return;
  }
  const [name, [, fieldType, repeated]] = entry;
  const type = resolveType(fieldType);
  const [expected, read] =
    typeof type === 'string'
      ? READERS[type]
      : 'values' in type
        ? READERS.int32
        : [
            WireType.LengthDelimited,
            () =>
              type.isDeferred
                ? putOff(type, reader.bytes())
                : readMessage(type, reader, endOfField(reader, end), depth + 1),
          ];
  if (wireType === expected) {
    setField(record, entry, read(reader));
  } else if (repeated && wireType === WireType.LengthDelimited) {
    const items = record[name] as unknown[];
    for (const packedEnd = endOfField(reader, end); reader.pos < packedEnd; ) items.push(read(reader));
  } else {
    throw new RangeError(`${schema.name}.${name} has the wrong wire type`);
  }
}

function readMessage(schema: Message<unknown>, reader: BinaryReader, end: number, depth: number): unknown {
  checkSyntaxDepth(depth);
  const record = create(schema) as Fields;
  while (reader.pos < end) readField(schema, record, reader, end, depth);
  if (reader.pos !== end) throw new RangeError(`a ${schema.name} runs past its end`);
  return record;
}

const WINDOW_BYTES = 2 ** 14;
/** A tag, and then a number or a length. */
const MOST_HEAD_BYTES = 15;

/** The same through a window that moves along. A blob that reaches past the window is not read. */
function readInWindows(schema: Message<unknown>, source: ByteSource, depth: number): unknown {
  checkSyntaxDepth(depth);
  const record = create(schema) as Fields;

  const readLong = (number: number, start: number, contentStart: number, end: number) => {
    if (end > source.size) throw new RangeError('a field runs past the end');
    const entry = schema.byNumber.get(number);
    if (!entry) return;
    const type = resolveType(entry[1][1]);
    const content = sliceSource(source, contentStart, end - contentStart);
    if (type === 'blob') setField(record, entry, content);
    else if (typeof type === 'object' && 'fields' in type && !type.isDeferred)
      setField(record, entry, readInWindows(type, content, depth + 1));
    else readField(schema, record, new BinaryReader(source.read(start, end - start)), end - start, depth);
  };

  for (let at = 0; at < source.size; ) {
    const length = Math.min(WINDOW_BYTES, source.size - at);
    const reader = new BinaryReader(source.read(at, length));
    const last = at + length < source.size ? length - MOST_HEAD_BYTES : length;
    while (reader.pos < last) {
      const start = reader.pos;
      const [number, wireType] = reader.tag();
      const end = (wireType === WireType.LengthDelimited ? reader.uint32() : 0) + reader.pos;
      if (end > length) {
        readLong(number, at + start, at + reader.pos, at + end);
        reader.pos = end;
      } else {
        reader.pos = start;
        readField(schema, record, reader, length, depth);
      }
    }
    at += reader.pos;
  }
  return record;
}

function whole<T>({ name }: Message<T>, read: () => unknown): T {
  try {
    return read() as T;
  } catch (cause) {
    if (cause instanceof UnspoolError) throw cause;
    return fail('invalid-model', `this is not a whole ${name}: ${(cause as Error).message}`, {
      hint: 'The file is cut off or damaged. Download or save it again.',
      cause,
    });
  }
}

/** Byte fields in the result are views of `bytes`. */
export const decode = <T>(schema: Message<T>, bytes: Uint8Array): T =>
  whole(schema, () => readMessage(schema, new BinaryReader(bytes), bytes.length, 0));

/** Large blobs stay where they lie. */
export const decodeSource = <T>(schema: Message<T>, source: ByteSource): T =>
  whole(schema, () => readInWindows(schema, source, 0));
