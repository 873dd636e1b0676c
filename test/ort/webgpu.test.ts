// The execution provider 'webgpu', beside onnxruntime on the processor.
import * as theirs from 'onnxruntime-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fail } from '../../src/base/errors.ts';
import { nodeHost } from '../../src/ort/node/host.ts';
import * as ort from '../../src/ort/node.ts';
import { describeOnGpu } from '../backend/webgpu/support.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';
import { floats, tensors, useScratchCache } from './support.ts';

useScratchCache();

const MODEL = onnxFile(
  onnxGraph('x: float32[N, 6]', ['y = Add(x, w)'], 'y: float32[N, 6]', { w: randomTensor('float32', [6]) }),
);

describeOnGpu('a session on a GPU', () => {
  test.each(['compiled', 'cached'])('leaves an output there, and is fed it again, when %s', async (how) => {
    const options = { executionProviders: ['webgpu'], preferredOutputLocation: { y: 'gpu-buffer' } };
    if (how === 'cached') await (await ort.InferenceSession.create(MODEL, options)).release();
    const ours = await ort.InferenceSession.create(MODEL, options);
    const their = await theirs.InferenceSession.create(MODEL);
    const feeds = { x: floats(3, 6) };
    const once = (await ours.run(tensors(ort, feeds))).y;
    expect(once.location).toBe('gpu-buffer');
    expect(() => once.data).toThrow(/on the GPU/);
    const twice = (await ours.run({ x: ort.Tensor.fromGpuBuffer(once.gpuBuffer, { dims: once.dims }) })).y;
    await twice.getData(true);
    expectClose(twice, (await their.run({ x: (await their.run(tensors(theirs, feeds))).y })).y);
    once.dispose();
    await ours.release();
  });
});

test('with no adapter, the processor stands in only where it is listed', async () => {
  ort.env.webgpu.device = undefined;
  const requesting = vi.spyOn(nodeHost, 'requestDevice');
  onTestFinished(() => requesting.mockRestore());
  requesting.mockImplementation(async () => fail('unsupported', 'no adapter'));
  await expect(ort.InferenceSession.create(MODEL, { executionProviders: ['webgpu'] })).rejects.toThrow(/List 'wasm'/);
  const session = await ort.InferenceSession.create(MODEL, { executionProviders: [{ name: 'webgpu' }, 'wasm'] });
  expect((await session.run(tensors(ort, { x: floats(1, 6) }))).y.location).toBe('cpu');
});
