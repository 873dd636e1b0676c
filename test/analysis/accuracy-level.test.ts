import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { installedRuntimes, load, runReference, sampleFeeds, verify } from '../../src/node/index.ts';
import { randomSource, randomTensor } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';

function modelAt(accuracy_level) {
  const random = randomSource(2);
  const constants = {
    w: Tensor.generate('uint8', [32, 2, 16], () => 256 * random()),
    s: randomTensor('float32', [32, 2]),
  };
  const product = node('y = com.microsoft.MatMulNBits(x, w, s)', { K: 64, N: 32, block_size: 32, accuracy_level });
  return load(onnxFile(onnxGraph('x: float32[4, 64]', [product], 'y', constants), { domains: { 'com.microsoft': 1 } }));
}

test('verify allows for the rounding that a product is permitted', async () => {
  const { passed, checks } = await verify(await modelAt(4), { runtimes: await installedRuntimes() });
  expect(checks.find(({ stage }) => stage === 'onnxruntime')).toMatchObject({ status: 'passed' });
  expect(passed).toBe(true);
});

test.each([
  [4, 1.002, true],
  [4, 1.05, false],
  [0, 1.002, false],
])('at accuracy_level %i, results that are %f times too large pass: %s', async (level, factor, passed) => {
  const model = await modelAt(level);
  const feeds = sampleFeeds(model);
  const { y } = runReference(model, feeds);
  const expected = { y: { ...y, data: y.data.map((value) => value * factor) } };
  expect(await verify(model, { feeds, expected })).toMatchObject({ passed });
});
