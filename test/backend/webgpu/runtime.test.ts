import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { toModule } from '../../../src/analysis/measured.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { load } from '../../../src/node/index.ts';
import { compile } from '../../../src/pipelines/compile.ts';
import { requestDevice } from '../../../src/runtime/webgpu/device.ts';
import { modelFrom } from '../../compile/support.ts';
import { part, streamed } from '../../streaming/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../../support/onnx.ts';
import { describeOnGpu, device, onGpu } from './support.ts';

const floats = (...values) => ({ data: Float32Array.from(values), dims: [values.length] });
const negation = () => modelFrom('%x: float32[N]', 'Neg(%x)');

async function moduleOf(model) {
  const at = scratchFolder();
  for (const [name, content] of await toModule(model, { target: 'webgpu' })) writeFileSync(at(name), content);
  return (await import(pathToFileURL(at('model.mjs')).href)).load({ device });
}

describeOnGpu('a model on a GPU', () => {
  test('gives a buffer, and takes it again', async () => {
    const runner = await onGpu(negation());
    const { y0 } = await runner.run({ x: floats(1, -2, 3) }, { keepOnDevice: ['y0'] });
    expect([y0.type, y0.dims, 'data' in y0]).toEqual(['float32', [3], false]);
    const [again, other] = await Promise.all([runner.run({ x: y0 }), runner.run({ x: floats(5) })]);
    expect([[...again.y0.data], [...other.y0.data]]).toEqual([[1, -2, 3], [-5]]);
    await expect(runner.run({ x: { ...y0, dims: [9] } })).rejects.toThrow(/takes 36 bytes, and its buffer has 16/);
    await expect(runner.run({ x: y0 }, { keepOnDevice: ['z'] })).rejects.toMatchObject({ code: 'unknown-name' });
    y0.buffer.destroy();
    await expect(runner.run({ x: y0 })).rejects.toThrow(/WebGPU has failed/);
    expect([...(await runner.run({ x: floats(4) })).y0.data]).toEqual([-4]);
    runner.dispose();
    await expect(runner.run({ x: floats(4) })).rejects.toThrow(/disposed/);
  });

  test('takes its inputs as they are when it is called', async () => {
    const runner = await onGpu(negation());
    const stream = (
      await onGpu(await streamed('%x: float32[1, 1, T]', 'Conv(%x, float32[1, 1, 1]{-1})'))
    ).createStream();
    const data = new Float32Array(1);
    const calls = [1, 2].flatMap((value) => [
      runner.run({ x: { data: data.fill(value), dims: [1] } }),
      stream.push({ x: { data, dims: [1, 1, 1] } }),
    ]);
    expect((await Promise.all(calls)).map(({ y0 }) => y0.data[0])).toEqual([-1, -1, -2, -2]);
    await expect(runner.run({ x: { data: [1], dims: [1] } })).rejects.toThrow(/must be float32 in a Float32Array/);
    await expect(runner.run()).rejects.toThrow(/is missing/);
  });

  test('refuses a bad index, even one that looks sound in 32 bits, and then goes on', async () => {
    const runner = await onGpu(modelFrom('%x: float32[N], %i: int64[1]', 'Gather(%x, %i)'));
    const run = (index) => runner.run({ x: floats(7, 8), i: { data: BigInt64Array.of(index), dims: [1] } });
    for (const index of [2n, -3n, 2n ** 32n]) await expect(run(index)).rejects.toThrow('an index is out of range');
    expect([...(await run(-1n)).y0.data]).toEqual([8]);
  });

  test('loops for as long as the data says', async () => {
    const nodes = `%last, %all = While(_, bool[]{1}, %n, states=1) (%t: int64[], %s: float32[]) {
      %next = Sub(%s, float32[]{1}) %going = Less(float32[]{0}, %next) return %going, %next, %next } return %all`;
    const runner = await onGpu(modelFrom('%n: float32[]', nodes), { maxSteps: 30 });
    const run = (n) => runner.run({ n: { data: Float32Array.of(n), dims: [] } });
    expect([...(await run(20)).y0.data]).toEqual(Array.from({ length: 20 }, (_, i) => 19 - i));
    await expect(run(31)).rejects.toThrow(/more than 30 steps/);
  });

  test('names a tensor that is too large, a missing adapter and a lost device', async () => {
    await expect(requestDevice({ requestAdapter: async () => null })).rejects.toThrow('WebGPU has no adapter');
    const own = await (await navigator.gpu.requestAdapter()).requestDevice();
    const runner = await onGpu(modelFrom('%x: float32[N]', '%u = Unsqueeze(%x, int64[1]{1}) Add(%u, %x)'), {
      device: own,
    });
    await expect(runner.run({ x: floats(...new Array(6000).fill(0)) })).rejects.toThrow(/binds at most 134217728/);
    expect([...(await runner.run({ x: floats(1) })).y0.data]).toEqual([2]);
    own.destroy();
    await expect(runner.run({ x: floats(1) })).rejects.toThrow(/device is lost/);
  });

  test('looks up a table that is larger than the default limit on a binding', async () => {
    const table = new Float32Array(2 ** 25 + 2048);
    for (let row = 0; row < table.length / 1024; row++) table.fill(row, 1024 * row, 1024 * (row + 1));
    const weights = { w: new Tensor('float32', [table.length / 1024, 1024], table) };
    const file = onnxFile(onnxGraph('i: int32[3]', ['y = Gather(w, i)'], 'y: float32[3, 1024]', weights));
    const own = await (await navigator.gpu.requestAdapter()).requestDevice();
    const runner = await onGpu(await load(file), { device: own });
    const { y } = await runner.run({ i: { data: Int32Array.of(32769, 5, 32767), dims: [3] } });
    expect([...new Set(y.data)]).toEqual([32769, 5, 32767]);
    own.destroy();
  });

  test('keeps state from run to run, until it is reset', async () => {
    const model = modelFrom('%x: float32[2], %s: float32[2]', '%y = Add(%x, %s) %next = Neg(%y) return %y, %next');
    const runner = await onGpu({
      ...model,
      kept: [{ input: 1, output: 1, initial: Tensor.vector('float32', [1, 2]) }],
    });
    const run = async () => [...(await runner.run({ x: floats(10, 10) })).y0.data];
    expect([await run(), await run()]).toEqual([
      [11, 12],
      [-1, -2],
    ]);
    runner.reset();
    expect(await run()).toEqual([11, 12]);
  });

  test("is a module whose stream does what WebAssembly's does", async () => {
    const nodes = `%c = Conv(%x, random[4, 2, 3], pads=[1, 1]) %t = Transpose(%c, perm=[2, 0, 1])
      %y, %h = GRU(%t, random[1, 12, 4], random[1, 12, 4], hidden_size=4) return %y`;
    const model = await streamed('%x: float32[1, 2, T]', nodes);
    const { x } = feedsOf(
      modelFrom('%x: float32[1, 2, T]', nodes),
      argumentsFor(modelFrom('%x: float32[1, 2, T]', nodes).graph, { T: 9 }),
    );
    const loaded = await moduleOf(model);
    const expected = (await compile(model)).createStream();
    let stream = loaded.createStream();
    for (const [from, to] of [
      [0, 0],
      [0, 1],
      [1, 5],
      [5, 9],
    ]) {
      const chunk = { x: part(x, 2, from, to) };
      expectClose((await stream.push(chunk)).y0, expected.push(chunk).y0);
      if (to !== 5) continue;
      const saved = structuredClone(await stream.getState());
      stream = loaded.createStream();
      await stream.setState(saved);
    }
    expectClose((await stream.flush()).y0, expected.flush().y0);
  });
});
