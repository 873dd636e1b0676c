// A large message is read through a window, which its fields may cross anywhere.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readAll, sourceOf } from '../../src/base/bytes.ts';
import { decode, decodeSource } from '../../src/codec/protobuf/decode.ts';
import { encode } from '../../src/codec/protobuf/encode.ts';
import { create, message } from '../../src/codec/protobuf/schema.ts';

const KNOWN = { name: [1, 'string'], data: [2, 'blob'], sizes: [3, 'int64', 'repeated'] };
const Part = message('Part', { ...KNOWN, note: [4, 'string'] });
const Whole = message('Whole', { parts: [1, Part, 'repeated'] });
const WithoutNotes = message('Whole', { parts: [1, message('Part', KNOWN), 'repeated'] });

const partOf = ([name, data, sizes, note]) =>
  create(Part, {
    name: 'n'.repeat(name),
    data: sourceOf(Uint8Array.from({ length: data }, (_, i) => i * 7)),
    sizes: Array.from({ length: sizes >> 3 }, (_, i) => BigInt(-i)),
    note: 'x'.repeat(note),
  });
const fileOf = (lengths) => readAll(encode(Whole, { parts: lengths.map(partOf) }));
const textOf = ({ parts }) => parts.map(({ name, data, sizes }) => `${name};${readAll(data)};${sizes}`).join('\n');

test('it gives what reading it whole gives', () => {
  const length = fc.oneof(fc.nat(20), fc.integer({ min: 16_340, max: 16_400 }), fc.nat(40_000));
  const check = (lengths) => {
    const file = fileOf(lengths);
    return textOf(decodeSource(WithoutNotes, sourceOf(file))) === textOf(decode(WithoutNotes, file));
  };
  fc.assert(fc.property(fc.array(fc.tuple(length, length, length, length), { maxLength: 4 }), check), { seed: 1 });
});

test('large blobs are not read, and a file that is cut off in one is refused', () => {
  const file = fileOf([[5, 1e6, 0, 0]]);
  let bytesRead = 0;
  const read = (offset, length) => {
    bytesRead += length;
    return file.subarray(offset, offset + length);
  };
  expect(decodeSource(Whole, { size: file.length, read }).parts[0].data.size).toBe(1e6);
  expect(bytesRead).toBeLessThan(1e5);
  expect(() => decodeSource(Whole, sourceOf(file.subarray(0, 5e5)))).toThrow(/not a whole Whole/);
});
