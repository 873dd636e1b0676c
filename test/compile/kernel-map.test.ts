// Kernels are printed once only where one function serves for them all.
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { newBuffer } from '../../src/compile/memory/buffers.ts';
import * as dim from '../../src/dim/index.ts';
import { Code } from '../../src/loop-ir/code.ts';
import * as e from '../../src/loop-ir/expr.ts';
import { KernelMap } from '../../src/loop-ir/kernel-map.ts';

const USUAL = { dtype: 'int32', factor: 2, step: 3, min: 0, message: 'no', load: e.load, pick: (_, b) => b };

/** Each has names of its own. */
function kernelWith(changes = {}) {
  const { dtype, factor, step, min, max, message, load, pick, constant, isInPlace, reuses } = { ...USUAL, ...changes };
  const x = newBuffer(dtype, constant);
  const y = isInPlace ? x : newBuffer('int32');
  const length = dim.fresh({ min, max });
  const start = dim.fresh();
  const code = new Code();
  code.kernel('map', () =>
    code.repeat(length, (i) => {
      const index = dim.floorDiv(dim.add(i, reuses ? length : start), step);
      const a = code.variable(load({ buffer: x, index }));
      const b = code.variable(e.mul(a, factor));
      code.store({ buffer: y, index: i }, e.cast(e.check(e.lt(a, b), pick(a, b), message), 'int32'));
    }),
  );
  return code.statements[0];
}

const lookUp = (...kernels) => {
  const map = new KernelMap();
  return kernels.map((kernel, i) => map.getOrInsert(kernel, () => i));
};

test('kernels that differ only in their names are one', () => {
  expect(lookUp(kernelWith(), kernelWith({ factor: 5 }), kernelWith(), kernelWith({ factor: 5 }))).toEqual([
    0, 1, 0, 1,
  ]);
});

test('a long chain of bounds is not followed', () => {
  const chained = () => Array.from({ length: 5000 }).reduce((max) => dim.fresh({ max }), dim.fresh());
  expect(lookUp(kernelWith({ max: chained() }), kernelWith({ max: chained() }))).toEqual([0, 1]);
});

test.each([
  ['a type', { dtype: 'uint32' }],
  ['the sign of a zero', { dtype: 'float32', factor: -0 }, { dtype: 'float32', factor: 0 }],
  ['a divisor', { step: 5 }],
  ["a symbol's bounds", { min: 1 }],
  ['a message', { message: 'never' }],
  ['which variable is read', { pick: (a) => a }],
  ['which symbol is read', { reuses: true }],
  ['which buffer is written', { isInPlace: true }],
  ['whether a buffer holds weights', { constant: Tensor.vector('int32', [1]) }],
  ['a field that only one has', { load: e.loadWord }],
])('those that differ in %s are not', (_, changes, base = {}) => {
  expect(lookUp(kernelWith(base), kernelWith(changes))).toEqual([0, 1]);
  expect(lookUp(kernelWith(changes), kernelWith(base))).toEqual([0, 1]);
});
