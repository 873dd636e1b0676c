// The memory that a module with threads asks for, and what it does without.
import { expect, onTestFinished, test } from 'vitest';
import { compile } from '../../src/pipelines/compile.ts';
import { modelFrom } from '../compile/support.ts';
import { streamed } from '../streaming/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const MIB = 2 ** 20;

/** Plays a device that gives no shared memory past a size. It lists the maxima of those that it gave, in MiB. */
function deviceWith(mostBytes) {
  const given = [];
  const construct = (Memory, [descriptor]) => {
    const bytes = descriptor.maximum * 2 ** 16;
    if (descriptor.shared && bytes > mostBytes) throw new RangeError('Out of memory');
    given.push(descriptor.shared ? Math.floor(bytes / MIB) : 'unshared');
    return new Memory(descriptor);
  };
  const { Memory } = WebAssembly;
  WebAssembly.Memory = new Proxy(Memory, { construct });
  onTestFinished(() => {
    WebAssembly.Memory = Memory;
  });
  return given;
}

test.each([
  ['fixed sizes', 200, Infinity, [0]],
  ['open sizes', 'N', Infinity, [256]],
  ['no shared memory', 'N', 0, ['unshared']],
])('with %s', async (_, rows, mostBytes, memories) => {
  const model = modelFrom(`%x: float32[${rows}, 70]`, 'MatMul(%x, random[70, 300])');
  const feeds = feedsOf(model, argumentsFor(model.graph, { N: 200 }));
  const expected = await (await onnxruntimeRunner(model))(feeds);
  const given = deviceWith(mostBytes);
  const runner = await compile(model, { threads: 2 });
  expectClose(runner.run(feeds).y0, expected.y0);
  expect(given).toEqual(memories);
  runner.dispose();
});

test.each([
  ['the inputs', 'Shape(%like)', Infinity, [256, 1024]],
  ['the data', 'Abs(%size)', Infinity, [256, 1024]],
  ['the data', 'Abs(%size)', 300 * MIB, [256, 'unshared']],
])('a memory that %s outgrow is replaced (%#)', async (_, measuring, mostBytes, memories) => {
  const model = modelFrom(
    '%x: float32[], %like: float32[N, 1], %size: int64[2]',
    `%shape = ${measuring} %row = Expand(%x, int64[2]{1, 1024}) %grid = Expand(%row, %shape)
     %sums = CumSum(%grid, int64[]{1}) ReduceMax(%sums, keepdims=false)`,
  );
  const given = deviceWith(mostBytes);
  const runner = await compile(model, { threads: 2 });
  const run = (x, rows, columns = 1n) =>
    runner.run({
      x: { data: Float32Array.of(x), dims: [] },
      like: { data: new Float32Array(rows), dims: [rows, 1] },
      size: { data: BigInt64Array.of(BigInt(rows), columns), dims: [2] },
    }).y0.data[0];
  expect(run(1, 3)).toBe(1024);
  if (measuring.startsWith('Abs')) expect(() => run(1, 3, 5n)).toThrow(expect.objectContaining({ code: 'runtime' }));
  expect(given).toEqual([256]);
  expect([run(2, 66_000), run(3, 5)]).toEqual([2048, 3072]);
  expect(given).toEqual(memories);
  runner.dispose();
});

test('streams keep their state when a step moves the model to a larger memory', async () => {
  const model = await streamed(
    '%size: int64[2], %total: float32[]',
    `%shape = Abs(%size) %row = Expand(%total, int64[2]{1, 1024}) %grid = Expand(%row, %shape)
     %sums = CumSum(%grid, int64[]{1}) %most = ReduceMax(%sums, keepdims=false)
     %next = Add(%total, float32[]{1}) return %most, %next`,
    { states: { total: 'y1' } },
  );
  const given = deviceWith(Infinity);
  const runner = await compile(model, { threads: 2 });
  const streams = [runner.createStream(), runner.createStream()];
  const push = (which, rows) =>
    streams[which].push({ size: { data: BigInt64Array.of(rows, 1n), dims: [2] } }).y0.data[0];
  expect([push(0, 1n), push(0, 1n), push(1, 1n)]).toEqual([0, 1024, 0]);
  expect([push(0, 66_000n), push(1, 1n), push(0, 1n)]).toEqual([2048, 1024, 3072]);
  expect(given).toEqual([256, 1024]);
  runner.dispose();
});
