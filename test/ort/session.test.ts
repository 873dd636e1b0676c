// unspool/ort beside onnxruntime: the same calls must give the same results.
import { writeFileSync } from 'node:fs';
import * as theirs from 'onnxruntime-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import * as ours from '../../src/ort/node.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { externalTensor, node, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { floats, integers, tensors, useScratchCache } from './support.ts';

useScratchCache();

const sessions = (source, options = {}) =>
  Promise.all([ours, theirs].map((ort) => ort.InferenceSession.create(source, { logSeverityLevel: 4, ...options })));

async function expectSame([our, their], feeds, ...rest) {
  const [got, want] = [await our.run(tensors(ours, feeds), ...rest), await their.run(tensors(theirs, feeds), ...rest)];
  expect(Object.keys(got)).toEqual(Object.keys(want));
  for (const name of Object.keys(want)) expectClose(got[name], want[name]);
}

const W = randomTensor('float32', [3, 2]);
const affine = (w) =>
  onnxFile(
    onnxGraph(
      'x: float32[N, 3]; gain: float32[]',
      ['p = MatMul(x, w)', 'y = Mul(p, gain)'],
      'p: float32[N, 2]; y: float32[N, 2]',
      { w },
    ),
  );
const FEEDS = { x: floats(4, 3), gain: ['float32', [3]] };

test.each([
  ['open sizes', 'x: float32[N, 3]', ['y = Tanh(x)'], 'y', [{ x: floats(2, 3) }, { x: floats(5, 3) }], 1],
  [
    'a rank that follows a size',
    'x: float32[N, 3]',
    ['y = Squeeze(x)'],
    'y',
    [{ x: floats(2, 3) }, { x: floats(1, 3) }],
    2,
  ],
  [
    'unknown ranks',
    'x',
    ['y = Softmax(x)'],
    'y',
    [{ x: floats(2, 3) }, { x: floats(4, 5) }, { x: floats(2, 3, 4) }, { x: floats(1, 7) }],
    2,
  ],
  [
    'sizes that share a name and differ',
    'a: float32[N, 2]; b: float32[N, 2]',
    [node('y = Concat(a, b)', { axis: 0 })],
    'y',
    [2, 3, 4].map((rows) => ({ a: floats(2, 2), b: floats(rows, 2) })),
    2,
  ],
  [
    'a fed axis, beside integers that are data',
    'x: float32[N, 3]; rows: int64[2]; axes: int64[1]',
    ['g = Gather(x, rows)', 'y = ReduceSum(g, axes)'],
    'y',
    [0, 0, 1, 0].map((axis, i) => ({ x: floats(4 + i, 3), rows: integers(i, 1), axes: integers(axis) })),
    3,
  ],
  [
    'a shape of open length',
    'x: float32[12]; shape: int64[R]',
    ['y = Reshape(x, shape)'],
    'y',
    [integers(3, 4), integers(6, 2), integers(2, 3, 2)].map((shape) => ({ x: floats(12), shape })),
    2,
  ],
  [
    'a slice whose operands have an open length',
    'x: float32[A, B, C]; starts: int64[n]; ends: int64[n]; axes: int64[n]; steps: int64[n]',
    ['y = Slice(x, starts, ends, axes, steps)'],
    'y',
    [
      { starts: integers(1, 0), ends: integers(3, 4), axes: integers(0, 2), steps: integers(1, 2) },
      { starts: integers(3), ends: integers(0), axes: integers(1), steps: integers(-1) },
    ].map((bounds) => ({ x: floats(3, 4, 5), ...bounds })),
    undefined,
  ],
  [
    'a slice with no axes, and bounds of an open length',
    'x: float32[3, 4]; starts: int64[n]; ends: int64[n]',
    ['y = Slice(x, starts, ends)'],
    'y',
    [integers(1), integers(2), integers(0, 1)].map((starts) => ({
      x: floats(3, 4),
      starts,
      ends: ['int64', starts[1].map(() => 3)],
    })),
    2,
  ],
  [
    'pads of an open length',
    'x: float32[3]; pads: int64[n]',
    ['y = Pad(x, pads)'],
    'y',
    [integers(1, 0), integers(2, 2)].map((pads) => ({ x: floats(3), pads })),
    1,
  ],
  [
    'a scalar that is fed with dims, which its result then has',
    'x: float32[3, 2]; i: int64[]',
    ['y = Gather(x, i)', 'z = Neg(i)'],
    'y; z: int64',
    [['int64', [1], []], integers(2), integers(0)].map((i) => ({ x: floats(3, 2), i })),
    2,
  ],
  [
    'a scalar that is fed with dims, to no effect',
    'x: float32[N]; gain: float32[]',
    ['half = Neg(gain)', 'y = Mul(x, half)'],
    'y',
    [{ x: floats(3), gain: floats(1) }],
    1,
  ],
  [
    'float16',
    'x: float16[2]',
    [node('y = Cast(x)', { to: 1 })],
    'y',
    [{ x: ['float16', Uint16Array.of(0x3c00, 0xc100)] }],
    1,
  ],
  ['strings', 'x: string[N]', [node('y = Concat(x, x)', { axis: 0 })], 'y: string', [{ x: [['a', 'bé']] }], 1],
])('%s', async (_, inputs, nodes, outputs, calls, compilations) => {
  const instantiate = vi.spyOn(WebAssembly, 'instantiate');
  onTestFinished(() => instantiate.mockRestore());
  const pair = await sessions(onnxFile(onnxGraph(inputs, nodes, outputs)));
  for (const feeds of calls) await expectSame(pair, feeds);
  if (compilations !== undefined) expect(instantiate).toHaveBeenCalledTimes(compilations);
});

test('calls at once, on more variants than are kept', async () => {
  const pair = await sessions(onnxFile(onnxGraph('x', ['y = Neg(x)'], 'y')));
  const ranks = [...Array(11).keys(), 0, 1];
  await Promise.all(ranks.map((rank) => expectSame(pair, { x: floats(...Array(rank).fill(1)) })));
});

test('a feed may be reused as soon as run has been called', async () => {
  const graph = onnxGraph('x: float32[2, 3]; axes: int64[1]', ['y = ReduceSum(x, axes)'], 'y');
  const [session] = await sessions(onnxFile(graph));
  const feeds = tensors(ours, { x: floats(2, 3), axes: integers(0) });
  const first = session.run(feeds);
  feeds.axes.data[0] = 1n;
  expect([(await first).y.dims, (await session.run(feeds)).y.dims]).toEqual([
    [1, 3],
    [2, 1],
  ]);
});

test("so may one that lies in Node's Buffer", async () => {
  const [session] = await sessions(onnxFile(onnxGraph('x: uint8', ['y = Add(x, x)'], 'y: uint8')));
  const bytes = Buffer.of(3);
  const running = session.run({ x: new ours.Tensor('uint8', bytes) });
  bytes[0] = 9;
  expect([...(await running).y.data]).toEqual([6]);
});

test('freeDimensionOverrides fixes a size', async () => {
  const pair = await sessions(affine(W), { freeDimensionOverrides: { N: 4, unused: 1 } });
  await expectSame(pair, FEEDS);
  await expect(pair[0].run(tensors(ours, { ...FEEDS, x: floats(5, 3) }))).rejects.toThrow('must have shape [4, 3]');
});

test('names and metadata', async () => {
  const [our, their] = await sessions(affine(W));
  for (const key of ['inputNames', 'outputNames', 'inputMetadata', 'outputMetadata'])
    expect(our[key], key).toEqual(their[key]);
});

test('fetches', async () => {
  const pair = await sessions(affine(W));
  for (const fetches of [['y'], ['y', 'p'], { y: null, p: null }, { p: null }, { tag: 'options' }])
    await expectSame(pair, FEEDS, fetches);
  const y = new ours.Tensor(new Float32Array(8), [4, 2]);
  expect((await pair[0].run(tensors(ours, FEEDS), { y })).y).toBe(y);
  expectClose(y, (await pair[1].run(tensors(theirs, FEEDS))).y);
});

test('an initializer that is an input takes a feed, and any other refuses one', async () => {
  const constants = { gain: Tensor.of('float32', [1], [2]), bias: Tensor.of('float32', [1], [1]) };
  const graph = onnxGraph('x: float32[1]; gain: float32[G]', ['p = Mul(x, gain)', 'y = Add(p, bias)'], 'y', constants);
  const [session] = await sessions(onnxFile(graph));
  const run = async (feeds) => [...(await session.run(tensors(ours, { x: ['float32', [3]], ...feeds }))).y.data];
  // These are the results of onnxruntime in Python. Its binding for Node drops such a feed.
  expect(await run({ gain: ['float32', [10]] })).toEqual([31]);
  expect(await run({ gain: ['float32', [5, 0]] })).toEqual([16, 1]);
  expect(await run({ unknown: floats(1) })).toEqual([7]);
  await expect(run({ gain: integers(1) })).rejects.toThrow("'gain' must be float32");
  await expect(run({ bias: floats(1) })).rejects.toThrow("'bias' cannot be fed");
});

test('a sequence among the outputs is in the way only of a call that fetches it', async () => {
  const graph = onnxGraph('x: float32[2]', ['y = Neg(x)', 's = SequenceConstruct(x)'], 'y; s');
  graph.output[1].type = { sequence_type: { elem_type: graph.output[1].type } };
  const pair = await sessions(onnxFile(graph));
  expect(pair[0].outputMetadata).toEqual(pair[1].outputMetadata);
  await expectSame(pair, { x: floats(2) }, ['y']);
  await expect(pair[0].run(tensors(ours, { x: floats(2) }))).rejects.toThrow("'s' is not a tensor");
});

test('what programs ask of the module, its sessions and its tensors', async () => {
  const pair = await sessions(affine(W), { intraOpNumThreads: 128 });
  await expectSame(pair, FEEDS);
  expect([pair[0] instanceof ours.InferenceSession, {} instanceof ours.InferenceSession]).toEqual([true, false]);
  expect(Object.keys(ours.env.versions)).toEqual(Object.keys(theirs.env.versions));
  expect(ours.listSupportedBackends()[0]).toEqual(theirs.listSupportedBackends()[0]);
  const { y } = await pair[0].run(tensors(ours, FEEDS));
  for (const copy of [{ ...y }, structuredClone(y)]) expect(copy).toMatchObject({ data: y.data, cpuData: y.data });
  await expect(pair[0].run(tensors(ours, FEEDS), { activeLoraAdapters: [{}] })).rejects.toThrow('LoRA');
  await Promise.all(pair.map((session) => session.handler.dispose()));
  await expect(pair[0].run(tensors(ours, FEEDS))).rejects.toThrow('released');
});

test('paths, parts of a buffer and external data', async () => {
  const [at, bytes] = [scratchFolder(), affine(externalTensor([3, 2], { location: 'w.bin' }))];
  writeFileSync(at('m.onnx'), bytes);
  writeFileSync(at('w.bin'), W.bytes());
  const [our, their] = await sessions(at('m.onnx'));
  const { create } = ours.InferenceSession;
  const given = (data) => ({ externalData: [{ path: './w.bin', data }] });
  const padded = Uint8Array.from([9, ...bytes, 9]).buffer;
  for (const session of [our, create(bytes, given(at('w.bin'))), create(padded, 1, bytes.length, given(W.bytes()))])
    await expectSame([await session, their], FEEDS);
  await expect(create(bytes)).rejects.toThrow("'w.bin' belongs to the model and is missing");
  await expect(create(at('absent.onnx'))).rejects.toThrow('there is no such file');
});

test('wrong calls', async () => {
  const [session] = await sessions(affine(W));
  const run = (feeds, ...rest) => expect(session.run(tensors(ours, { ...FEEDS, ...feeds }), ...rest)).rejects;
  await run({ x: floats(4, 2) }).toThrow("'x' must have shape [N, 3], and has [4, 2]");
  await run({ gain: integers(1) }).toThrow("'gain' must be float32, and is int64");
  await run({}, ['z']).toThrow("no output 'z'");
  await run({}, { y: new ours.Tensor(...floats(2, 4)) }).toThrow("'y' must be float32[4, 2]");
  await expect(session.run({})).rejects.toThrow("'x' (float32[N, 3]) is missing");
  await session.release();
  await run({}).toThrow('released');
});

test('an operator from another domain is refused on creation', async () => {
  const bytes = onnxFile(onnxGraph('x: float32[2]', ['y = my.Thing(x)'], 'y: float32[2]'), { domains: { my: 1 } });
  await expect(ours.InferenceSession.create(bytes)).rejects.toThrow(/Thing/);
});

test.each([
  [['float32', [1, 2.5], [2, 1]]],
  [['int64', [1, 2n]]],
  [['bool', [true, false]]],
  [['int32', [7], []]],
  [['uint8', Uint8ClampedArray.of(1, 2)]],
  [[Float64Array.of(1, 2), [1, 2]]],
  [[[true]]],
  [[['a', 'b']]],
  [[[1, 2]]],
  [[[]]],
  [['float32', Int32Array.of(1)]],
  [['float32', [1, 2], [3]]],
  [['float32', [], [-1]]],
  [['float32', [1], [0.5]]],
  [['complex', [1]]],
])('new Tensor(...%o)', (args) => {
  const [our, their] = [ours, theirs].map(({ Tensor }) => {
    try {
      const tensor = new Tensor(...args);
      const { type, data, dims, size, location } = tensor;
      tensor.dispose();
      expect(() => tensor.data).toThrow();
      return { type, data, dims, size, location, afterwards: tensor.location };
    } catch (error) {
      return error.name;
    }
  });
  expect(our).toEqual(their);
});
