import { expect, test } from 'vitest';
import { compile } from '../../src/api/index.ts';
import { modelFrom } from '../compile/support.ts';

test('a compiled model takes other names, and int32 in place of int64', async () => {
  const options = { int32: true, renameInputs: ['n'], renameOutputs: ['square'] };
  const model = await compile(modelFrom('%x: int64[1]', 'Mul(%x, %x)'), options);
  const squareOf = (n) => model.run({ n: { data: Int32Array.of(n), dims: [1] } }).square.data;
  expect(squareOf(46340)).toEqual(Int32Array.of(2147395600));
  expect(() => squareOf(46341)).toThrow("the output 'square' does not fit int32");
});
