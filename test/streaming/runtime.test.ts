import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { compile, load, toModule, toOnnx, whyNoStream } from '../../src/api/index.ts';
import { decodeNpz, encodeNpy } from '../../src/codec/npy.ts';
import { referenceStream } from '../../src/pipelines/run-stream.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { modelFrom } from '../compile/support.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { join, part, planIn, streamed, tensorOf } from './support.ts';

const floats = (values, dims = [1, values.length]) => ({ type: 'float32', data: Float32Array.from(values), dims });
const noise = (...dims) => toOutput(randomTensor('float32', dims));
const streamOf = async (...args) => (await compile(await streamed(...args))).createStream();

const FILTER = ['%x: float32[N, 1, T]', '%y = Conv(%x, float32[1, 1, 3]{1, 10, 100}, strides=[2])'] as const;
/** Gives each frame as it is, and counts the frames. */
const FRAMES = [
  '%x: float32[N, W], %count: float32[B, 1]',
  '%n = Add(%count, float32[]{1}) return %x, %n, %count',
] as const;
const FRAMING = { states: { count: 'y1' }, frames: { x: { size: 4, hop: 2 } } };

describe('frames', () => {
  test('overlap, start from zeros, wait until they are whole, and are stacked', async () => {
    const stream = await streamOf(...FRAMES, FRAMING);
    expect(stream.latency).toBe(1);
    expect(stream.push({ x: floats([1]) })).toEqual({ y0: floats([], [0, 1, 4]), y2: floats([], [0, 1, 1]) });
    expect(stream.push({ x: floats([2, 3, 4, 5]) })).toEqual({
      y0: floats([0, 0, 1, 2, 1, 2, 3, 4], [2, 1, 4]),
      y2: floats([0, 1], [2, 1, 1]),
    });
    expect(stream.flush()).toEqual({ y0: floats([3, 4, 5, 0], [1, 1, 4]), y2: floats([2], [1, 1, 1]) });
    expect(stream.flush().y0.dims[0]).toBe(0);
    expect(stream.push({ x: floats([7, 8]) }).y0).toEqual(floats([0, 0, 7, 8], [1, 1, 4]));
  });

  test('add up to the signal again, in each row', async () => {
    const stream = await streamOf(...FRAMES, { ...FRAMING, overlapAdd: { y0: 2 } });
    expect(stream).toMatchObject({ latency: 3, delay: 2 });
    const parts = [
      stream.push({ x: floats([1, 2, 3, -1, -2, -3], [2, 3]) }),
      stream.push({ x: floats([4, -4], [2, 1]) }),
      stream.flush(),
    ];
    expect(
      join(
        parts.map(({ y0 }) => y0),
        1,
      ),
    ).toEqual(floats([0, 0, 2, 4, 6, 8, 0, 0, -2, -4, -6, -8], [2, 6]));
  });

  test.each([
    [{ frames: { x: { size: 4, hop: 5 } } }, /advance by 1 to 4/],
    [{ frames: { z: { size: 4, hop: 2 } } }, /no input 'z'/],
    [{ ...FRAMING, overlapAdd: { y0: 9 } }, /advance by 1 to 4/],
    [{ ...FRAMING, timeAxes: { x: 2 } }, /no axis 2/],
    [{ states: { count: 'y1' }, frames: { count: { size: 1, hop: 1 } } }, /'count' is state/],
  ])('%j is refused', (options, message) => expect(streamed(...FRAMES, options)).rejects.toThrow(message));
});

test('a key-value cache grows', async () => {
  const attend = (past) => `%k = MatMul(%x, random[4, 4]) %v = MatMul(%x, random[4, 4])
    %y, %keys, %values = Attention(%x, %k, %v, _, ${past}, is_causal=true) return %y, %keys, %values`;
  const params = '%x: float32[N, 2, T, 4], %pk: float32[N, 2, P, 4], %pv: float32[N, 2, P, 4]';
  const [x, none] = [noise(3, 2, 7, 4), noise(3, 2, 0, 4)];
  const whole = await onnxruntimeRunner(modelFrom(params, attend('%pk, %pv')), { opset: 23 });
  const stream = await streamOf(params, attend('%pk, %pv'), { states: { pk: 'y1', pv: 'y2' } });
  const parts = [0, 3, 4, 5].map((from, i) => stream.push({ x: part(x, 2, from, [3, 4, 5, 7][i]) }).y0);
  expectClose(join(parts, 2), (await whole({ x, pk: none, pv: none })).y0);
  expect(stream.getState().tensors[0].dims).toEqual([3, 2, 7, 4]);
});

test("a push writes into the caller's tensors, and one that is refused changes nothing", async () => {
  const stream = await streamOf(...FILTER);
  const x = floats([1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 1, 1], [2, 1, 6]);
  expect(() => stream.push({ x }, { y0: floats([0, 0], [2, 1, 1]) })).toThrow(/must be float32\[2, 1, 2\]/);
  expect(() => stream.push({ x: floats([1, 2], [1, 2]) })).toThrow(/must have shape \[N, 1, any length\]/);
  const y0 = floats([9, 9, 9, 9, 9, 9], [2, 1, 3]);
  expect(stream.push({ x }, { y0 })).toBe(2);
  expect(y0).toEqual(floats([321, 543, 9, 0, 100, 9], [2, 1, 3]));
  expect(stream.push({ x: part(x, 2, 0, 1) }, { y0 })).toBe(0);
  expect(() => stream.push({ x: noise(3, 1, 2) })).toThrow(/reset it first/);
  stream.reset();
  expect(stream.push({ x: noise(3, 1, 4) }).y0.dims).toEqual([3, 1, 1]);
});

test('streams are independent, and one goes on from the state of another', async () => {
  const model = await compile(await streamed(...FRAMES, { ...FRAMING, overlapAdd: { y0: 2 } }));
  const [first, second] = [model.createStream(), model.createStream()];
  const fresh = first.getState();
  const start = first.push({ x: noise(2, 5) });
  second.push({ x: noise(1, 9) });
  const saved = structuredClone(first.getState());
  const expected = [first.push({ x: noise(2, 4) }), first.flush()];
  second.setState(saved);
  expect([second.push({ x: noise(2, 4) }), second.flush()]).toEqual(expected);
  second.setState(saved);
  second.setState(fresh);
  expect(second.push({ x: noise(2, 5) })).toEqual(start);
  expect(() => second.setState({ ...saved, tensors: saved.tensors.slice(1) })).toThrow(/no state of this model/);
});

test('a state from a stream with other frames is refused', async () => {
  const longer = await streamOf(...FRAMES, { ...FRAMING, frames: { x: { size: 6, hop: 2 } } });
  const stream = await streamOf(...FRAMES, FRAMING);
  for (const each of [longer, stream]) each.push({ x: floats([1, 2, 3]) });
  for (const state of [longer.getState(), { ...stream.getState(), waiting: [4] }])
    expect(() => stream.setState(state)).toThrow(/no state of this model/);
});

test('a state with another history is refused', async () => {
  const longer = await streamOf(FILTER[0], '%y = Conv(%x, float32[1, 1, 5]{1, 1, 1, 1, 1}, strides=[2])');
  longer.push({ x: noise(1, 1, 6) });
  const stream = await streamOf(...FILTER);
  expect(() => stream.setState(longer.getState())).toThrow(/no state of this model/);
});

test.each([
  [
    ['mix', 'conv_cache', 'tra_cache'],
    ['enh', 'conv_cache_out', 'tra_cache_out'],
    "conv_cache: 'conv_cache_out', tra_cache: 'tra_cache_out'",
  ],
  [['input', 'state', 'other'], ['output', 'stateN', 'more'], "state: 'stateN'"],
  [['audio_in', 'h0', 'c0'], ['audio_out', 'hn', 'cn'], "h0: 'hn', c0: 'cn'"],
  [['x', 'past_key_values.0.key', 'v'], ['y', 'present.0.key', 'w'], "'past_key_values.0.key': 'present.0.key'"],
])('state that is passed by hand is proposed, from %j', async (inputs, outputs, pairs) => {
  const step = modelFrom(
    '%x: float32[1, 1, 1], %a: float32[1, 1, 2], %b: float32[1, 1, 3]',
    `%j = Concat(%a, %x, axis=2) %c = Conv(%j, random[1, 1, 3]) %k = Concat(%b, %c, axis=2) %y = Conv(%k, random[1, 1, 4])
     %p = Slice(%j, int64[1]{1}, int64[1]{3}, int64[1]{2}) %q = Slice(%k, int64[1]{1}, int64[1]{4}, int64[1]{2}) return %y, %p, %q`,
  );
  const ports = (names) => names.map((name) => ({ name }));
  const model = { ...step, inputs: ports(inputs), outputs: ports(outputs) };
  expect(whyNoStream(model).message).toContain(`\`states: { ${pairs} }\``);
});

test('windows that are pushed whole end in the rest of their sums', async () => {
  const model = await compile(await streamed('%x: float32[1, 4]', 'Neg(%x)', { overlapAdd: { y0: 2 } }));
  const stream = model.createStream();
  expect(stream.push({ x: floats([1, 2, 3, 4]) }).y0).toEqual(floats([-1, -2]));
  expect(stream.push({ x: floats([10, 20, 30, 40]) }).y0).toEqual(floats([-13, -24]));
  const resumed = model.createStream();
  resumed.setState(stream.getState());
  for (const each of [stream, resumed]) expect(each.flush().y0).toEqual(floats([-30, -40]));
});

test("a flush takes an input with no time axis as it was in the stream's own last push", async () => {
  const options = { frames: { x: { size: 2, hop: 2 } } };
  const model = await compile(await streamed('%x: float32[1, W], %gain: float32[1, 1]', 'Mul(%x, %gain)', options));
  const streams = Array.from({ length: 3 }, () => model.createStream());
  const [stream, used, fresh] = streams;
  const feeds = { x: floats([3]), gain: floats([2]) };
  stream.push(feeds);
  feeds.gain.data[0] = 100;
  used.push(feeds);
  for (const each of [used, fresh]) each.setState(stream.getState());
  for (const each of streams) expect(each.flush().y0).toEqual(floats([6, 0], [1, 1, 2]));
});

test("metadata may list a state's output among those of a push", async () => {
  const sum = await streamed('%x: float32[1], %s: float32[1]', '%n = Add(%s, %x) %m = Neg(%n) return %m, %n', {
    states: { s: 'y1' },
  });
  const written = Buffer.from((await toOnnx(sum)).bytes).toString('latin1');
  const model = await load(Buffer.from(written.replace('"output":"y0"', '"output":"y1"'), 'latin1'));
  for (const stream of [(await compile(model)).createStream(), referenceStream(model)])
    expect([1, 2, 4].map((x) => stream.push({ x: floats([x], [1]) }))).toEqual(
      [1, 3, 7].map((total) => ({ y1: floats([total], [1]) })),
    );
});

test('what only version 2 can say is written and read', async () => {
  const model = await streamed(
    '%x: float32[N, 2, T]',
    `%p = Pad(%x, int64[6]{0, 0, 3, 0, 0, 0}) %a = Conv(%p, random[2, 2, 2]) %n = Shape(%a, start=2)
     %s = Concat(int64[2]{-1, 1}, %n, axis=0) %r = Reshape(%a, %s) %y = Conv(%r, random[1, 1, 4], pads=[0, 2])
     %l = Gather(%y, int64[]{-1}, axis=2) return %y, %l`,
  );
  const { bytes } = await toOnnx(model);
  const plan = planIn(bytes);
  expect(plan).toMatchObject({ version: 2, priming: 2, outputs: [{ skip: 1 }, { kind: 'latest', tail: 2 }] });
  expect(plan.states.some(({ shape }) => shape[0].times === 2)).toBe(true);
  expect(planIn((await toOnnx(await load(bytes))).bytes)).toEqual(plan);
});

test('the interpreter streams strings', async () => {
  const options = { frames: { x: { size: 2, hop: 2 } } };
  const stream = referenceStream(await streamed('%x: string[W], %word: string[1]', 'Equal(%x, %word)', options));
  const strings = (...data) => ({ data, dims: [data.length] });
  stream.push({ x: strings('a'), word: strings('b') });
  expect([...stream.push({ x: strings('b'), word: strings('b') }).y0.data]).toEqual([0, 1]);
});

test('in ONNX, a chunk that is not whole steps is an error', async () => {
  const run = await onnxruntimeRunner(await streamed(...FILTER));
  await expect(run({ x: noise(1, 1, 5), 'state_in.0': noise(1, 1, 2) })).rejects.toThrow(/multiple of 2/);
});

test('only a module that streams carries the code for it', async () => {
  const [plain, files] = [
    await toModule(modelFrom(...FILTER)),
    await toModule(await streamed(...FILTER), { singleFile: true }),
  ];
  expect(`${plain.get('model.mjs')}${plain.get('model.d.mts')}`).not.toMatch(/stream/i);
  expect(files.get('model.d.mts')).toMatch(/createStream\(\): Stream/);
  const path = scratchFolder()('model.mjs');
  writeFileSync(path, files.get('model.mjs'));
  const { loadSync } = await import(pathToFileURL(path).href);
  expect(
    loadSync()
      .createStream()
      .push({ x: floats([1, 2, 3, 4], [1, 1, 4]) }).y0,
  ).toEqual(floats([321], [1, 1, 1]));
  await expect(async () => (await compile(modelFrom(...FILTER))).createStream()).rejects.toThrow(/not a stream/);
});

test('`run` pushes its inputs and flushes', async () => {
  const at = scratchFolder();
  const [model, x, y] = ['frames.onnx', 'x.npy', 'y.npz'].map((name) => at(name));
  writeFileSync(model, (await toOnnx(modelFrom(...FRAMES))).bytes);
  writeFileSync(x, encodeNpy(tensorOf(floats([1, 2, 3]))));
  const flags = ['--state', 'count=y1', '--frame', 'x=4:2', '--overlap-add', 'y0=2', '--input', `x=${x}`, '-o', y];
  execFileSync(process.execPath, ['dist/bin/unspool.js', 'run', model, '--quiet', ...flags]);
  const results = decodeNpz(readFileSync(y));
  expect([...results.keys()]).toEqual(['y0', 'y2']);
  expectClose(results.get('y0'), floats([0, 0, 2, 4, 6, 0]));
});
