import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { sourceOf } from '../../base/bytes.ts';
import { fail, UnspoolError } from '../../base/errors.ts';
import { checkSyntaxDepth } from '../../base/limits.ts';
import { safeNumber } from '../../base/tensor.ts';
import { create, type Message, resolveType, type ScalarKind } from './schema.ts';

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

function readMessage(schema: Message<unknown>, reader: BinaryReader, end: number, depth: number): unknown {
  checkSyntaxDepth(depth);
  const record = create(schema) as Record<string, unknown>;
  while (reader.pos < end) {
    const [number, wireType] = reader.tag();
    const entry = schema.byNumber.get(number);
    if (!entry) {
      reader.skip(wireType, number);
      continue;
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
    const items = repeated && (record[name] as unknown[]);
    if (wireType === expected) {
      if (items) items.push(read(reader));
      else record[name] = read(reader);
    } else if (items && wireType === WireType.LengthDelimited) {
      for (const packedEnd = endOfField(reader, end); reader.pos < packedEnd; ) items.push(read(reader));
    } else {
      throw new RangeError(`${schema.name}.${name} has the wrong wire type`);
    }
  }
  if (reader.pos !== end) throw new RangeError(`a ${schema.name} runs past its end`);
  return record;
}

/** Byte fields in the result are views of `bytes`. */
export function decode<T>(schema: Message<T>, bytes: Uint8Array): T {
  try {
    return readMessage(schema, new BinaryReader(bytes), bytes.length, 0) as T;
  } catch (cause) {
    if (cause instanceof UnspoolError) throw cause;
    return fail('invalid-model', `this is not a whole ${schema.name}: ${(cause as Error).message}`, {
      hint: 'The file is cut off or damaged. Download or save it again.',
      cause,
    });
  }
}
