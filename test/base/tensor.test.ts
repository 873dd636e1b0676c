import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { sourceOf } from '../../src/base/bytes.ts';
import { Tensor } from '../../src/base/tensor.ts';

const listed = (tensor) => [...tensor.values()];
const matrix = Tensor.of('int32', [2, 3], range(6));

test.each([
  ['int8', [130, -1.9], [-126, -1]],
  ['uint4', [17, -1], [1, 15]],
  ['int2', [2, 1], [-2, 1]],
  ['uint32', [-1n, 2n ** 32n + 5n], [2 ** 32 - 1, 5]],
  ['int64', [2n ** 62n + 1n, -2.5], [2n ** 62n + 1n, -2n]],
  ['bool', [0.25, 0], [1, 0]],
  ['float16', [2049, 1e5], [2048, Infinity]],
])('%s converts as a C cast would', (dtype, given, expected) => {
  expect(listed(Tensor.vector(dtype, given))).toEqual(expected);
});

test('an int64 that a number cannot hold is refused, not rounded', () => {
  expect(() => Tensor.scalar('int64', 2n ** 53n + 1n).numbers()).toThrow(/too large/);
});

test('a source is read only when needed, and may be unaligned', () => {
  const source = sourceOf(Uint8Array.of(9, 1, 0, 2, 1).subarray(1));
  let reads = 0;
  const read = (offset, length) => {
    reads++;
    return source.read(offset, length);
  };
  const tensor = Tensor.fromSource('int16', [2], { size: 4, read }).reshape([2, 1]);
  expect(reads).toBe(0);
  expect(listed(tensor)).toEqual([1, 258]);
  expect(() => Tensor.fromSource('int16', [3], source)).toThrow(/needs 6 bytes/);
});

test('moving elements', () => {
  expect(listed(matrix.transpose([1, 0]))).toEqual([0, 3, 1, 4, 2, 5]);
  expect(listed(Tensor.concat([matrix, Tensor.of('int32', [2, 1], [8, 9])], 1))).toEqual([0, 1, 2, 8, 3, 4, 5, 9]);
  expect(listed(matrix.take([2], [5, -1], Tensor.scalar('int32', 7)))).toEqual([5, 7]);
  expect(listed(matrix.row(1))).toEqual([3, 4, 5]);
  expect(() => Tensor.stack([matrix, matrix.reshape([3, 2])])).toThrow(/cannot be stacked/);
});

test('equality is bit for bit', () => {
  const scalar = (value) => Tensor.scalar('float32', value);
  expect(scalar(Number.NaN).equals(scalar(Number.NaN))).toBe(true);
  expect(scalar(0).equals(scalar(-0))).toBe(false);
  expect(matrix.equals(matrix.reshape([3, 2]))).toBe(false);
});

test.each([[[3, 2, 0, 1]], [[0, 1, 2, 3]], [[1, 3, 0, 2]]])(
  '32-bit elements transpose as others do, by %j',
  (order) => {
    const [narrow, wide] = ['float32', 'float64'].map((dtype) => Tensor.of(dtype, [2, 3, 5, 37], range(1110)));
    expect(listed(narrow.transpose(order))).toEqual(listed(wide.transpose(order)));
  },
);
