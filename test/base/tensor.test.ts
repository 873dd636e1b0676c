import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { product, range } from '../../src/base/arrays.ts';
import { bytesOf, sourceOf } from '../../src/base/bytes.ts';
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

/** Counts up from 0, in a source that tells how many of its bytes have been read. */
function counting(dims) {
  const bytes = bytesOf(Int32Array.from(range(product(dims))));
  const source = { size: bytes.length, bytesRead: 0 };
  source.read = (offset, length) => {
    source.bytesRead += length;
    return bytes.slice(offset, offset + length);
  };
  return Tensor.fromSource('int32', dims, source);
}

test('transposes of weights in a file are put off, and give what they would at once', () => {
  const dims = [40, 3, 1, 150];
  const order = fc.shuffledSubarray(range(4), { minLength: 4 });
  const check = (first, second, start) => {
    const stored = counting(dims);
    const lazy = stored.transpose(first).transpose(second);
    expect(stored.source.bytesRead).toBe(0);
    const eager = Tensor.of('int32', dims, range(stored.size)).transpose(first).transpose(second);
    expect(listed(lazy.excerpt(start, 16))).toEqual(listed(eager).slice(start, start + 16));
    const written = new Int32Array(stored.size).fill(-1);
    lazy.writeTo(bytesOf(written));
    expect(new Tensor('int32', lazy.dims, written).equals(eager)).toBe(true);
  };
  fc.assert(fc.property(order, order, fc.nat(product(dims) - 16), check), { seed: 1, numRuns: 40 });
});

test('elements that are made for their bytes are kept only once they are wanted again', () => {
  const make = vi.fn(() => Int32Array.of(1, 2));
  const tensor = new Tensor('int32', [2], make);
  const counts = range(4).map(() => tensor.reshape([1, 2]).bytes() && make.mock.calls.length);
  expect(counts).toEqual([1, 2, 2, 2]);
});
