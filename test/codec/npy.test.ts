import { expect, test } from 'vitest';
import { fromText } from '../../src/base/byte-strings.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { decodeNpy, decodeNpz, encodeNpy, encodeNpz } from '../../src/codec/npy.ts';

/** A file as `numpy.save` writes it. */
const saved = (descr, fortran, shape, hex) =>
  Buffer.concat([
    Buffer.from('\x93NUMPY\x01\x00v\x00', 'latin1'),
    Buffer.from(`${`{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': (${shape}), }`.padEnd(117)}\n`),
    Buffer.from(hex, 'hex'),
  ]);

const WORDS = [
  saved('<U2', 'False', '2,', '6100000000000000e900000000f60100'),
  Tensor.vector('string', ['a', fromText('é😀')]),
];
const HALF = [saved('<f2', 'False', '', '003e'), Tensor.scalar('float16', 1.5)];

test.each([WORDS, HALF])('reads and writes the bytes that NumPy does (%#)', (bytes, tensor) => {
  expect(decodeNpy(bytes).equals(tensor)).toBe(true);
  expect(Buffer.from(encodeNpy(tensor))).toEqual(bytes);
});

test('reads big-endian, column-major data', () => {
  const tensor = decodeNpy(saved('>i2', 'True', '2, 3', '000000030001000400020005'));
  expect(tensor.equals(Tensor.of('int16', [2, 3], [0, 1, 2, 3, 4, 5]))).toBe(true);
});

test('an archive survives a round trip', () => {
  const tensors = new Map([
    ['a/b', Tensor.vector('int64', [2n ** 60n])],
    ['empty', Tensor.zeros('bool', [0, 2])],
  ]);
  const read = decodeNpz(encodeNpz(tensors));
  expect([...tensors].map(([name, tensor]) => read.get(name).equals(tensor))).toEqual([true, true]);
});

test.each([
  [Buffer.from('just some text here'), /not a \.npy file/],
  [saved('<f4', 'False', '1000000,', '00'), /cut off/],
  [saved('<c8', 'False', '1,', '0000000000000000'), /unsupported type/],
])('says what is wrong with a file (%#)', (bytes, message) => {
  expect(() => decodeNpy(bytes)).toThrow(message);
});
