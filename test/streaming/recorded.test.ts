// Against the outputs of TensorFlow and Keras.
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { compile, load, toOnnx, whyNoStream } from '../../src/node/index.ts';
import { referenceStream, runThrough } from '../../src/pipelines/run-stream.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { expectClose } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { expectStreams, join, part, planIn } from './support.ts';

test.each(readdirSync(fixture('streams')))('%s streams', async (name) => {
  const { path, options, sets, stream = {} } = readCase('streams', name);
  const { latency, states } = await expectStreams(
    await load(path, { ...options, stream: true }),
    sets[0].in,
    sets[0].out,
  );
  expect({ latency, growing: states.filter(({ grows }) => grows).length }).toMatchObject(stream);
});

test('heads that share their keys share their cache', async () => {
  const { path, options } = readCase('streams', 'mistral');
  const { stream } = await load(path, { ...options, stream: true });
  const cache = [{ input: 0, axis: 0 }, 2, 1, 4, 4];
  expect(stream.states.map(({ shape }) => shape).filter(({ length }) => length > 1)).toEqual([cache, cache]);
});

test('a decoder refuses a row that its mask hides, and a position past its table', async () => {
  const { path, options, sets } = readCase('streams', 'gpt2-masked');
  const stream = (await compile(await load(path, { ...options, stream: true }))).createStream();
  const { x, mask } = sets[0].in;
  expect(() => stream.push({ x, mask: { ...mask, data: mask.data.with(0, 0n) } })).toThrow(/hides every key/);
  expectClose(stream.push({ x, mask }).y, sets[0].out.y);
  expect(() => stream.push({ x, mask })).toThrow(/out of range/);
});

test('an empty push is no row that the mask hides', async () => {
  const { path, options, sets } = readCase('streams', 'gpt2-masked');
  const stream = referenceStream(await load(path, { ...options, stream: true }));
  expectClose(runThrough(stream, sets[0].in, [0, 0.5]).y, sets[0].out.y);
});

test('a time axis that the user fixes is the length of a chunk', async () => {
  const { path, sets } = readCase('streams', 'causal');
  const model = await load(path, { stream: true, shapes: { x: [2, 8, 3] } });
  expect((await toOnnx(model, { static: true })).report.inputs[0].type).toBe('float32[2, 8, 3]');
  expect(await expectStreams(model, sets[0].in, sets[0].out)).toMatchObject({ stepsPerCall: 2 });
  const shorter = { x: part(sets[0].in.x, 1, 0, sets[0].in.x.dims[1] - 5) };
  await expectStreams(model, shorter, await (await onnxruntimeRunner(await load(path)))(shorter));
  await expect(load(path, { stream: true, shapes: { x: [2, 6, 3] } })).rejects.toThrow(/whole steps of 4/);
});

test.each(['causal-graph', 'spectrogram', 'padded-spectrogram'])(
  '%s ends within a step as its source does',
  async (name) => {
    const { path, options, sets } = readCase('streams', name);
    const [whole, model] = [await load(path, options), await load(path, { ...options, stream: true })];
    const run = await onnxruntimeRunner(whole);
    const [[input, x]] = Object.entries(sets[0].in);
    for (const cut of [1, 2, 3]) {
      const feeds = { [input]: part(x, 1, 0, x.dims[1] - cut) };
      await expectStreams(model, feeds, await run(feeds));
    }
  },
);

test('a written stream is one again when it is read', async () => {
  const { path, sets } = readCase('streams', 'causal');
  const { bytes } = await toOnnx(await load(path, { stream: true }));
  const model = await load(bytes);
  expect(model.inputs.map(({ name }) => name)).toEqual(['x', ...[0, 1, 2, 3, 4].map((n) => `state_in.${n}`)]);
  expect(await expectStreams(model, sets[0].in, sets[0].out)).toEqual(planIn(bytes));
  expectClose(runThrough(referenceStream(model), sets[0].in).y, sets[0].out.y);
});

test.each([
  ['"version":1', '"version":7', /version 7/],
  ['"input":"state_in.0"', '"input":"state_no.0"', /names the input 'state_no.0'/],
  ['"step":4', '"step":0', /no fitting 'step'/],
  ['"states":[', '"states":{', /not JSON/],
])('metadata with %s as %s is refused', async (good, bad, message) => {
  const { bytes } = await toOnnx(await load(readCase('streams', 'causal').path, { stream: true }));
  const damaged = Buffer.from(Buffer.from(bytes).toString('latin1').replace(good, bad), 'latin1');
  await expect(load(damaged)).rejects.toThrow(message);
});

describe('a stateful LSTM', () => {
  const recorded = readCase('stateful', 'lstm');

  test('matches Keras over ten calls, from ONNX too', async () => {
    const model = await load(recorded.path, { stream: true });
    expect(model.notices).toEqual([]);
    for (const source of [model, await load((await toOnnx(model)).bytes)]) {
      const stream = (await compile(source)).createStream();
      await expectCaseResults(recorded, (feeds) => stream.push(feeds));
    }
  });

  test('takes all ten at once', async () => {
    const stream = (await compile(await load(recorded.path, { stream: true }))).createStream();
    const [x, y] = [recorded.sets.map((set) => set.in.x), recorded.sets.map((set) => set.out.y)];
    expectClose(stream.push({ x: join(x, 1) }).y, join(y, 0));
  });

  test('is known to stream without the option', async () => {
    expect(whyNoStream(await load(recorded.path))).toBeUndefined();
  });
});
