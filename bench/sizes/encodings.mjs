// Just enough of three encodings to write the benchmark's models.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { crc32c } from '../../src/codec/checksums.ts';
import { masked } from '../../src/codec/tensorflow/crc-mask.ts';

export const int32s = (...values) => Buffer.from(Int32Array.from(values).buffer);
export const int64s = (...values) => Buffer.from(BigInt64Array.from(values, BigInt).buffer);

/** A protobuf message from its fields by number. A list is repeated, and `{ fixed32 }` is that type. */
export function protobuf(fields) {
  const writer = new BinaryWriter();
  for (const [number, given] of Object.entries(fields)) {
    for (const value of [given].flat()) {
      if (typeof value === 'number') writer.tag(number, WireType.Varint).int64(value);
      else if (value.fixed32 !== undefined) writer.tag(number, WireType.Bit32).fixed32(value.fixed32);
      else if (typeof value === 'string') writer.tag(number, WireType.LengthDelimited).string(value);
      else writer.tag(number, WireType.LengthDelimited).bytes(value instanceof Uint8Array ? value : protobuf(value));
    }
  }
  return writer.finish();
}

/** A FlatBuffer. A table is an object of slots by number, whose scalars all take four bytes. */
export function flatbuffer(identifier, root) {
  const [pieces, pending] = [[], []];
  let size = 0;
  const append = (piece) => {
    pieces.push(piece, Buffer.alloc(-piece.length & 3));
    size += piece.length + (-piece.length & 3);
  };
  const word = (value) => {
    const piece = int32s(typeof value === 'number' ? value : 0);
    if (typeof value !== 'number') pending.push([piece, size, value]);
    append(piece);
  };
  word(root);
  append(Buffer.from(identifier));
  for (const [pointer, at, value] of pending) {
    const start = size;
    const isTable = value.length === undefined;
    if (isTable) {
      const slots = Object.keys(value).map(Number);
      const offsets = Array.from({ length: Math.max(0, ...slots) + 1 }, (_, slot) =>
        slot in value ? 4 + 4 * slots.indexOf(slot) : 0,
      );
      append(Buffer.from(Uint16Array.of(4 + 2 * offsets.length, 4 + 4 * slots.length, ...offsets).buffer));
    }
    pointer.writeInt32LE(size - at);
    word(isTable ? size - start : value.length);
    if (isTable || Array.isArray(value)) Object.values(value).forEach(word);
    else append(Buffer.from(value));
  }
  return Buffer.concat(pieces);
}

/** The index of a TensorFlow checkpoint, from keys in order and their values. */
export function sortedTable(entries) {
  const varints = (...values) => values.reduce((writer, value) => writer.uint32(value), new BinaryWriter()).finish();
  const block = (rows) => {
    const parts = rows.flatMap(([key, value]) => [varints(0, key.length, value.length), Buffer.from(key), value]);
    const content = Buffer.concat([...parts, int32s(0, 1), Buffer.alloc(1)]);
    return Buffer.concat([content, int32s(masked(crc32c(content)))]);
  };
  const data = block(entries);
  const index = block([['~', varints(0, data.length - 5)]]);
  const handles = Buffer.concat([varints(0, 0, data.length, index.length - 5)], 40);
  return Buffer.concat([data, index, handles, Buffer.from('57fb808b247547db', 'hex')]);
}
