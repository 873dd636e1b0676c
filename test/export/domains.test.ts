// Nodes from other domains that are beyond our definitions.
import { describe, expect, test } from 'vitest';
import { compile, load, runReference, toOnnx } from '../../src/api/index.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { node, nodesOf, onnxFile, onnxGraph, parseOnnx } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const feeds = { x: { type: 'float32', data: Float32Array.of(1, 2, 3, 5), dims: [2, 2] } };

const fileWith = (middle) =>
  onnxFile(onnxGraph('x: float32[2, 2]', ['a = Identity(x)', middle, 'y = Softmax(g)'], 'y: float32[2, 2]'), {
    domains: { 'com.microsoft': 1 },
  });

test('an unknown operator passes through, with a note', async () => {
  const unknown = node('g = com.microsoft.CDist(a, a)', { metric: 'euclidean' });
  const bytes = fileWith(unknown);
  const model = await load(bytes);
  expect(model.notices).toMatchObject([{ level: 'note', message: expect.stringContaining('com.microsoft.CDist') }]);
  for (const opset of [13, 21]) {
    const written = (await toOnnx(model, { opset })).bytes;
    expect(nodesOf(parseOnnx(written).graph)[0]).toMatchObject({ ...unknown, input: ['x', 'x'] });
    expectClose((await runInOnnxruntime(written, feeds)).y, (await runInOnnxruntime(bytes, feeds)).y);
  }
});

describe.each([
  [node('g = com.microsoft.CDist(a, a)'), 'the operator com.microsoft.CDist is not supported'],
  [
    node('g = com.microsoft.QuickGelu(a)', { beta: 2 }),
    'com.microsoft.QuickGelu: the attribute beta=2 is not supported',
  ],
  [node('g = com.microsoft.QuickGelu(a, a)'), 'com.microsoft.QuickGelu: its operand 2 is not supported'],
  [node('h, g = com.microsoft.QuickGelu(a)'), 'com.microsoft.QuickGelu: its result 2 is not supported'],
])('%#: a node that cannot run', (middle, reason) => {
  test('is written back', async () => {
    const { bytes } = await toOnnx(await load(fileWith(middle)));
    expect(parseOnnx(bytes).graph.node[0]).toMatchObject({ op_type: middle.op_type, attribute: middle.attribute });
  });

  test.each([
    ['interpreting', async (model) => runReference(model, feeds)],
    ['compiling', compile],
    ['writing standard operators', (model) => toOnnx(model, { standardOps: true })],
  ])('is the one obstacle to %s, with no advice', async (_, attempt) => {
    const error = await attempt(await load(fileWith(middle))).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'unsupported', hint: undefined, message: expect.stringContaining(reason) });
    expect(error.message).not.toMatch(/Foreign|rank|unknown/);
  });
});

test.each([2, 4, 8])('weights of %i bits stay so in standard operators, whatever opset the model had', async (bits) => {
  const K = 512;
  const N = 256;
  const weights = {
    w: Tensor.generate('uint8', [N, K / 32, 4 * bits], (i) => (i * 37) % 251),
    scales: randomTensor('float32', [(N * K) / 32]),
  };
  const product = node('y = com.microsoft.MatMulNBits(x, w, scales)', { K, N, bits, block_size: 32 });
  const bytes = onnxFile(onnxGraph(`x: float32[1, ${K}]`, [product], `y: float32[1, ${N}]`, weights), {
    opset: 14,
    domains: { 'com.microsoft': 1 },
  });
  const written = (await toOnnx(await load(bytes), { standardOps: true })).bytes;
  expect(written.length).toBeLessThan(1.1 * bytes.length);
  const x = { type: 'float32', data: Float32Array.from({ length: K }, (_, i) => +(i % 100 === 0)), dims: [1, K] };
  expectClose((await runInOnnxruntime(written, { x })).y, (await runInOnnxruntime(bytes, { x })).y, { atol: 1e-3 });
});
