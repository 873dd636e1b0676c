import { expect, test } from 'vitest';
import { compile } from '../../src/api/index.ts';
import { modelFrom } from '../compile/support.ts';
import { loaded } from '../streaming/support.ts';

test('a compiled model takes other names, and int32 in place of int64', async () => {
  const options = { int32: true, renameInputs: ['n'], renameOutputs: ['square'] };
  const model = await compile(modelFrom('%x: int64[1]', 'Mul(%x, %x)'), options);
  const squareOf = (n) => model.run({ n: { data: Int32Array.of(n), dims: [1] } }).square.data;
  expect(squareOf(46340)).toEqual(Int32Array.of(2147395600));
  expect(() => squareOf(46341)).toThrow("the output 'square' does not fit int32");
});

test('so does a stream, whose state needs no name and keeps its width', async () => {
  const source = await loaded(modelFrom('%x: int64[T]', '%s = CumSum(%x, int64[]{0}) Div(%s, int64[]{4})'), {
    stream: true,
  });
  const stream = (
    await compile(source, { int32: true, renameInputs: ['n'], renameOutputs: ['quarter'] })
  ).createStream();
  const { quarter } = stream.push({ n: { data: new Int32Array(3).fill(2 ** 30), dims: [3] } });
  expect(quarter.data).toEqual(Int32Array.of(2 ** 28, 2 ** 29, 3 * 2 ** 28));
});
