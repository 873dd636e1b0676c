// State that stays inside a compiled model's memory, which all its streams share.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { wasmBackend } from '../../src/backend/wasm/backend.ts';
import { startWasm } from '../../src/backend/wasm/build.ts';
import { compile, toModule } from '../../src/node/compile.ts';
import { build, compiledModel } from '../../src/pipelines/compile.ts';
import { referenceStream } from '../../src/pipelines/run-stream.ts';
import { Cache } from '../../src/runtime/state/cache.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { scratchFolder } from '../support/onnx.ts';
import { streamed } from './support.ts';

beforeEach(() => vi.stubEnv('XDG_CACHE_HOME', scratchFolder()()));
afterEach(() => vi.unstubAllEnvs());

const floats = (values, dims = [values.length]) => ({ type: 'float32', data: Float32Array.from(values), dims });
const valuesOf = ({ data }) => [...data];

/** Adds up the table's entries at the positions in each frame. A position past 3 is an error. */
const lookUp = () =>
  streamed(
    '%x: float32[1, W], %total: float32[1, 2]',
    `%at = Cast(%x, to="int64") %found = Gather(float32[4]{0, 1, 10, 100}, %at)
     %next = Add(%total, %found) %shown = Neg(%next) return %shown, %next`,
    { states: { total: 'y1' }, frames: { x: { size: 2, hop: 1 } }, overlapAdd: { y0: 1 } },
  );
/** Adds its input to each element of the state, and gives the state's largest and least. */
const accumulator = (size) =>
  streamed(
    `%x: float32[1], %s: float32[${size}]`,
    '%next = Add(%s, %x) %most = ReduceMax(%next) %least = ReduceMin(%next) return %most, %least, %next',
    { states: { s: 'y2' } },
  );
/** Remembers all that it is given, or with `Compress` only what is positive, and gives the sum. */
const cache = (keeping = 'Identity(%x)') =>
  streamed(
    '%x: float32[T], %past: float32[P]',
    `%zero = Sub(%x, %x) %positive = Greater(%x, %zero) %kept = ${keeping}
     %all = Concat(%past, %kept, axis=0) %sum = ReduceSum(%all) return %sum, %all`,
    { states: { past: 'y1' } },
  );

async function started(model) {
  const compiled = build(model, wasmBackend({}), {});
  const engine = await startWasm(compiled);
  return { runner: compiledModel(compiled.manifest, engine), engine, manifest: compiled.manifest };
}

async function moduleOf(model, options) {
  const at = scratchFolder();
  for (const [name, content] of await toModule(model, options)) writeFileSync(at(name), content);
  return (await import(pathToFileURL(at('model.mjs')).href)).load();
}

async function expectFailureUndone(createStream) {
  const pushed = (stream, ...values) => valuesOf(stream.push({ x: floats(values, [1, values.length]) }).y0);
  const stream = createStream();
  const twin = createStream();
  expect(pushed(stream, 1, 2)).toEqual([0, -2]);
  pushed(twin, 1, 2);
  const before = stream.getState();
  for (const values of [[9], [3, 9], [3, 1, 2, 9]]) {
    expect(() => pushed(stream, ...values)).toThrow(expect.objectContaining({ code: 'runtime' }));
    expect(stream.getState()).toEqual(before);
  }
  expect(pushed(stream, 3, 1, 2)).toEqual(pushed(twin, 3, 1, 2));
  expect(stream.flush()).toEqual(twin.flush());
}

function holdsFor(start) {
  test('a push that fails in any of its steps leaves the stream as it was', async () =>
    expectFailureUndone((await start(await lookUp())).createStream));

  test('caches grow side by side, between runs that are fed their state', async () => {
    const model = await start(await cache());
    const streams = [model.createStream(), model.createStream()];
    const pushed = [[], []];
    for (let i = 0; i < 60; i++) {
      const which = Number(i % 3 === 0);
      const values = Array.from({ length: 1 + i * i }, (_, k) => (i + k) % 7);
      pushed[which].push(...values);
      const sum = pushed[which].reduce((a, b) => a + b);
      expect(valuesOf(streams[which].push({ x: floats(values) }).y0)).toEqual([sum]);
      expect(valuesOf(model.run({ x: floats([1]), past: floats(values) }).y1)).toEqual([...values, 1]);
    }
    model.dispose();
    expect(streams.map((stream) => valuesOf(stream.getState().tensors[0]))).toEqual(pushed);
  });

  test('streams go on rightly when they are too large to stay in memory together', async () => {
    const model = await start(await accumulator(2 ** 20));
    const streams = Array.from({ length: 6 }, () => model.createStream());
    for (let round = 1; round <= 3; round++)
      for (const [i, stream] of streams.entries())
        expect(Object.values(stream.push({ x: floats([i + 1]) })).flatMap(valuesOf)).toEqual([
          round * (i + 1),
          round * (i + 1),
        ]);
    model.dispose();
  });
}

describe('in WebAssembly', () => holdsFor((model) => compile(model)));
describe('with threads', () => holdsFor((model) => compile(model, { threads: 2 })));
describe('in a standalone module', () => holdsFor((model) => moduleOf(model, {})));
describeWithCompiler('in a native module', () => holdsFor((model) => moduleOf(model, { target: 'native' })));

test('the interpreter undoes a failed push too', async () => {
  const model = await lookUp();
  await expectFailureUndone(() => referenceStream(model));
});

test('a step copies no state, and a saved one is a copy', async () => {
  const { runner, engine, manifest } = await started(await accumulator(4));
  const stream = runner.createStream();
  stream.push({ x: floats([5]) });
  stream.getState().tensors[0].data.fill(0);
  const header = new Int32Array(engine.memory.buffer, manifest.headerStart);
  const { cell, baseCell } = manifest.outputs[2];
  new Float32Array(header.buffer, header.byteOffset + header[baseCell] + header[cell], 4)[0] = 70;
  expect(Object.values(stream.push({ x: floats([1]) })).flatMap(valuesOf)).toEqual([71, 6]);
});

test('streams that are dropped do not add up, though the collector never runs', async () => {
  const { runner, engine } = await started(await accumulator(2 ** 16));
  const lasting = runner.createStream();
  lasting.push({ x: floats([3]) });
  for (let i = 0; i < 300; i++) runner.createStream().push({ x: floats([i]) });
  expect(engine.memory.buffer.byteLength).toBeLessThan(2 ** 25 + 2 ** 20);
  expect(valuesOf(lasting.push({ x: floats([4]) }).y0)).toEqual([7]);
});

test('a state whose shape depends on the data is carried outside the memory', async () => {
  const model = await cache('Compress(%x, %positive, axis=0)');
  expect((await started(model)).manifest.stateCells).toBeUndefined();
  const stream = (await moduleOf(model, {})).createStream();
  expect([floats([1, -2, 3]), floats([-4, 5])].flatMap((x) => valuesOf(stream.push({ x }).y0))).toEqual([4, 9]);
  expect(valuesOf(stream.getState().tensors[0])).toEqual([1, 3, 5]);
});

test('states that pass through, change places or are shown keep their values', async () => {
  const model = await streamed(
    '%x: float32[1], %a: float32[1], %b: float32[1]',
    '%sum = Add(%b, %x) return %sum, %b, %sum, %a',
    { states: { a: 'y2', b: 'y3' } },
  );
  const stream = (await compile(model)).createStream();
  const pushes = [1, 10, 100, 1000].map((x) => Object.values(stream.push({ x: floats([x]) })).flatMap(valuesOf));
  expect(pushes).toEqual([
    [1, 0],
    [10, 0],
    [101, 1],
    [1010, 10],
  ]);
});

describe('a cache in a stream', () => {
  /** Two rows, so that each has its own room to spare. A position past 3 is an error, after the cache has grown. */
  const decoder = () =>
    streamed(
      '%x: float32[2, T], %past: float32[2, P], %count: float32[1]',
      `%all = Concat(%past, %x, axis=1) %at = Cast(%all, to="int64") %found = Gather(float32[4]{0, 1, 10, 100}, %at)
       %sum = ReduceSum(%found, [1], keepdims=false) %next = Add(%count, float32[]{1}) %y = Add(%sum, %next)
       return %y, %all, %next`,
      { states: { past: 'y1', count: 'y2' } },
    );
  const push = (stream, ...pair) => valuesOf(stream.push({ x: floats(pair, [2, 1]) }).y0);

  test('is as it was after a push that fails, and resumes from a saved state', async () => {
    const runner = await moduleOf(await decoder(), {});
    const stream = runner.createStream();
    push(stream, 1, 2);
    expect(() => push(stream, 3, 7)).toThrow('out of range');
    expect(push(stream, 2, 3)).toEqual([13, 112]);
    const saved = stream.getState();
    expect(saved.tensors[0]).toEqual(floats([1, 2, 2, 3], [2, 2]));
    const other = runner.createStream();
    other.setState(saved);
    expect([push(stream, 1, 1), push(other, 0, 0)]).toEqual([
      [15, 114],
      [14, 113],
    ]);
  });

  test('is never copied out, and seldom moved, while streams take turns', async () => {
    const { runner } = await started(await decoder());
    const streams = [runner.createStream(), runner.createStream()];
    const reads = vi.spyOn(Cache.prototype, 'read');
    const moves = vi.spyOn(Cache.prototype, 'moveTo');
    for (let step = 1; step <= 400; step++)
      for (const stream of streams) expect(push(stream, 0, 1)).toEqual([step, 2 * step]);
    expect(reads).not.toHaveBeenCalled();
    expect(moves.mock.calls.length).toBeLessThan(40);
    vi.restoreAllMocks();
  });
});
