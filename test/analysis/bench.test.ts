import { expect, onTestFinished, test, vi } from 'vitest';
import { latencyOf, typicalGains } from '../../src/analysis/bench/timing.ts';
import { bench, load, toModule } from '../../src/api/index.ts';
import { range } from '../../src/base/arrays.ts';
import { bench as benchInNode } from '../../src/node/bench.ts';
import * as ops from '../../src/ops/index.ts';
import { randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';

const weights = { w: randomTensor('float32', [64, 128]) };
const FILE = onnxFile(onnxGraph('x: float32[N, T, 64]', ['h = MatMul(x, w)', 'y = Softmax(h)'], 'y', weights));

test('percentiles are by rank', () => {
  const readings = range(200, 1).reverse();
  expect(latencyOf(readings, 2)).toEqual({
    calls: 400,
    callsPerReading: 2,
    min: 0.5,
    median: 50,
    p90: 90,
    p99: 99,
    max: 100,
  });
});

/** Puts a clock in place that moves only when it is read, by `tick`, or when the function returned is called. */
function fakeClock(tick) {
  let now = 0;
  const spend = (milliseconds) => (now += milliseconds);
  vi.spyOn(performance, 'now').mockImplementation(() => spend(tick));
  onTestFinished(() => vi.restoreAllMocks());
  return spend;
}

test('the gains of tallies leave out the rounds that were held up', () => {
  const spend = fakeClock(2 ** -12);
  const tallies = [0, 0];
  let calls = 0;
  const call = () => {
    for (const [i, milliseconds] of [30, ++calls % 4 === 0 ? 500 : 10].entries()) {
      tallies[i] += milliseconds;
      spend(milliseconds);
    }
  };
  expect(typicalGains(call, () => [...tallies], 5000)).toEqual({ milliseconds: expect.closeTo(40), gains: [30, 10] });
});

test('each node is given the time that it took', async () => {
  const model = await load(onnxFile(onnxGraph('x: float32[2]', ['h = Neg(x)', 'y = Abs(h)'], 'y')));
  const spend = fakeClock(2 ** -12);
  for (const [op, milliseconds] of new Map([
    [ops.Neg, 1],
    [ops.Abs, 3],
  ])) {
    const { evaluate } = op;
    vi.spyOn(op, 'evaluate').mockImplementation((...args) => spend(milliseconds) && evaluate(...args));
  }
  const { latency, profile } = await bench(model, { engine: 'reference', seconds: 0.1 });
  expect(latency.median).toBeCloseTo(4);
  expect(profile.filter(({ node }) => node)).toMatchObject([
    { node: { op: 'Abs' }, share: expect.closeTo(0.75), milliseconds: expect.closeTo(3) },
    { node: { op: 'Neg' }, share: expect.closeTo(0.25), milliseconds: expect.closeTo(1) },
  ]);
});

test.each(['wasm', 'reference'])('%s shares the time out among the source nodes', async (engine) => {
  const { inputs, profile } = await bench(await load(FILE), { engine, seconds: 0.02, sizes: { T: 20 } });
  expect(inputs).toEqual({ x: [1, 20, 64] });
  expect(profile.flatMap(({ node }) => node?.op ?? []).sort()).toEqual(['MatMul', 'Softmax']);
});

test.each(['wasm', 'native'])('%s counts the work of each product, and measures its limits', async (engine) => {
  const { profile, limits } = await benchInNode(await load(FILE), { engine, seconds: 0.02, sizes: { T: 20 } });
  const workOf = (op) => profile.find(({ node }) => node?.op === op).work;
  const { operations, weightBytes, leastMilliseconds } = workOf('MatMul');
  expect([operations, weightBytes]).toEqual([2 * 20 * 64 * 128, 4 * 64 * 128]);
  const seconds = Math.max(operations / limits.operations.float32, weightBytes / limits.weightBytes);
  expect(leastMilliseconds / seconds).toBeCloseTo(1000);
  expect(workOf('Softmax')).toBeUndefined();
});

test('a convolution answers for its kernel, whatever is fused after it', async () => {
  const constants = { w: randomTensor('float32', [16, 8, 3, 3]), b: randomTensor('float32', [16]) };
  const graph = onnxGraph('x: float32[1, 8, 32, 32]', ['h = Conv(x, w, b)', 'y = Relu(h)'], 'y', constants);
  const { profile } = await bench(await load(onnxFile(graph)), { seconds: 0.01 });
  expect(profile.map(({ node }) => node?.op)).toContain('Conv');
});

test('the sizes are those of the module, and its memory holds the weights and a call', async () => {
  const model = await load(FILE);
  const [{ files, memoryBytes, profile }, module] = [
    await bench(model, { seconds: 0.01, profile: false }),
    await toModule(model),
  ];
  for (const name of ['model.bin', 'model.wasm'])
    expect(files.find((file) => file.name === name).bytes).toBe(module.get(name).length);
  expect(memoryBytes).toBeGreaterThan(4 * (64 * 128 + 64 * 64 + 64 * 128));
  expect(profile).toBeUndefined();
});

test.each([{ engine: 'native' }, { seconds: 0 }, { engine: 'reference', threads: 2 }])(
  '%o is refused',
  async (options) => {
    await expect(bench(await load(FILE), options)).rejects.toMatchObject({ code: 'usage' });
  },
);
