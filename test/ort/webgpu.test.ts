// The execution provider 'webgpu', beside onnxruntime on the processor.
import * as theirs from 'onnxruntime-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fail } from '../../src/base/errors.ts';
import { nodeHost } from '../../src/ort/node/host.ts';
import * as ort from '../../src/ort/node.ts';
import { requestDevice } from '../../src/runtime/webgpu/device.ts';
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

  test('takes the bytes of a Buffer as they are when it is run, and frees what is not fetched', async () => {
    const graph = onnxGraph('x: uint8[2]', ['y = Add(x, x)', 'z = Mul(x, x)'], 'y: uint8[2], z: uint8[2]');
    const options = { executionProviders: ['webgpu'], preferredOutputLocation: { z: 'gpu-buffer' } };
    const session = await ort.InferenceSession.create(onnxFile(graph), options);
    const creating = vi.spyOn(ort.env.webgpu.device, 'createBuffer');
    onTestFinished(() => creating.mockRestore());
    const bytes = Buffer.from([3, 4]);
    const running = session.run({ x: new ort.Tensor('uint8', bytes) }, ['y']);
    bytes.fill(0);
    expect([...(await running).y.data]).toEqual([6, 8]);

    await session.release();
    await new Promise(setImmediate);
    for (const { value: buffer } of creating.mock.results) {
      ort.env.webgpu.device.pushErrorScope('validation');
      ort.env.webgpu.device.queue.writeBuffer(buffer, 0, new Uint8Array(4));
      expect((await ort.env.webgpu.device.popErrorScope())?.message).toMatch(/destroyed/);
    }
  });

  test('shares its device with one that is created at the same time', async () => {
    ort.env.webgpu.device = undefined;
    const devices = [];
    const requesting = vi.spyOn(nodeHost, 'requestDevice');
    onTestFinished(() => requesting.mockRestore());
    requesting.mockImplementation(async () => {
      await vi.waitUntil(() => requesting.mock.calls.length === 2, 30_000);
      devices.push(await requestDevice());
      return devices.at(-1);
    });
    const options = { executionProviders: ['webgpu'], preferredOutputLocation: 'gpu-buffer' };
    const [first, second] = await Promise.all([0, 1].map(() => ort.InferenceSession.create(MODEL, options)));
    const { y } = await first.run(tensors(ort, { x: floats(1, 6) }));
    expect((await second.run({ x: y })).y.dims).toEqual([1, 6]);
    for (const device of devices) device.destroy();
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
