import { expect, test } from 'vitest';
import { latencyOf } from '../../src/analysis/bench/timing.ts';
import { bench, load, toModule } from '../../src/api/index.ts';
import { range, sum } from '../../src/base/arrays.ts';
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

test.each(['wasm', 'reference'])('%s shares the time out among the source nodes', async (engine) => {
  const { inputs, latency, profile } = await bench(await load(FILE), { engine, seconds: 0.02, sizes: { T: 20 } });
  expect(inputs).toEqual({ x: [1, 20, 64] });
  expect(profile.flatMap(({ node }) => node?.op ?? []).sort()).toEqual(['MatMul', 'Softmax']);
  expect(sum(profile.map(({ milliseconds }) => milliseconds))).toBeCloseTo(latency.median, 6);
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
