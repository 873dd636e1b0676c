// What unspool/ort keeps between sessions: when it is used, and that it never changes a result.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { sessionClass } from '../../src/ort/create.ts';
import { envFor } from '../../src/ort/env.ts';
import { nodeHost } from '../../src/ort/node/host.ts';
import * as ort from '../../src/ort/node.ts';
import { wasmTarget } from '../../src/ort/wasm.ts';
import { externalTensor, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { floats, integers, tensors, useScratchCache } from './support.ts';

useScratchCache();

const folder = () => join(process.env.XDG_CACHE_HOME, 'unspool', 'ort');
const entries = () => readdirSync(folder()).map((name) => join(folder(), name));
const bytesKept = () => entries().reduce((sum, path) => sum + statSync(path).size, 0);

/** A table of `length` numbers, which are all 0 but for the last. */
const table = (last, length = 1000) => Tensor.generate('float32', [length], (i) => (i === length - 1 ? last : 0));
const lookUp = (w) => onnxFile(onnxGraph('i: int64[N]', ['y = Gather(w, i)'], 'y', { w }));
const LAST = { i: integers(-1) };

/** Runs a model in a new session, and tells whether that needed the compiler. */
async function visit(source, { feeds = LAST, options = {}, env = envFor('node'), identity, between } = {}) {
  const compilerFor = vi.fn(wasmTarget.compilerFor);
  const target = { ...wasmTarget, compilerFor, ...(identity && { identity }) };
  const session = await sessionClass({ env, host: nodeHost, target }).create(source, options);
  between?.();
  const { y } = await session.run(tensors(ort, feeds));
  await session.release();
  return [[...y.data], compilerFor.mock.calls.length > 0 ? 'compiled' : 'kept'];
}

const boundedTo = (maxBytes) => ({ env: { ...envFor('node'), cache: { maxBytes } } });

function warnings() {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return warn.mock.calls;
}

test('a model is known by its content, wherever that comes from', async () => {
  const at = scratchFolder();
  writeFileSync(at('m.onnx'), lookUp(table(1)));
  expect(await visit(lookUp(table(1)))).toEqual([[1], 'compiled']);
  expect(await visit(at('m.onnx'))).toEqual([[1], 'kept']);
  expect(await visit(lookUp(table(2)))).toEqual([[2], 'compiled']);
  expect(await visit(new Blob([lookUp(table(1))]), { feeds: { i: integers(0, -1) } })).toEqual([[0, 1], 'kept']);
});

test('its external data is part of it', async () => {
  const model = lookUp(externalTensor([1000], { location: 'w.bin' }));
  const given = (last) => ({ options: { externalData: [{ path: 'w.bin', data: table(last).bytes() }] } });
  expect(await visit(model, given(1))).toEqual([[1], 'compiled']);
  expect(await visit(model, given(2))).toEqual([[2], 'compiled']);
  expect(await visit(model, given(1))).toEqual([[1], 'kept']);
  await expect(visit(model)).rejects.toThrow("'w.bin' belongs to the model and is missing");
});

test.each([
  ['a fixed size', { options: { freeDimensionOverrides: { N: 1 } } }],
  ['relaxed SIMD', { env: { ...envFor('node'), wasm: { simd: 'fixed' } } }],
  ['the processor', { identity: () => 'another' }],
])('the code depends on %s', async (_, settings) => {
  const model = lookUp(table(1));
  await visit(model);
  expect([await visit(model, settings), await visit(model, settings)]).toEqual([
    [[1], 'compiled'],
    [[1], 'kept'],
  ]);
});

test('a large file is hashed again when it changes, though its size and its date do not', async () => {
  const path = scratchFolder()('m.onnx');
  for (const last of [1, 2]) {
    writeFileSync(path, lookUp(table(last, 1_200_000)));
    utimesSync(path, 1000, 1000);
    await sleep(60);
    expect(await visit(path)).toEqual([[last], 'compiled']);
    expect(await visit(path)).toEqual([[last], 'kept']);
  }
});

test.each([10, 1_200_000])('a file of %i weights may be removed before a variant is compiled', async (length) => {
  const path = scratchFolder()('m.onnx');
  writeFileSync(path, onnxFile(onnxGraph('i: int64', ['y = Gather(w, i)'], 'y', { w: table(3, length) })));
  expect(await visit(path, { between: () => rmSync(path) })).toEqual([[3], 'compiled']);
});

const SUM = ['p = Gather(w, i)', 'q = Gather(w, j)', 'y = Add(p, q)'];
const adder = (inputs) => onnxFile(onnxGraph(inputs, SUM, 'y', { w: table(3, 1_200_000) }));
const unequal = { i: integers(-1), j: integers(0, -1) };

describe.each([
  ['overwritten', (bytes) => bytes.fill(0)],
  ['transferred', ({ buffer }) => structuredClone(buffer, { transfer: [buffer] })],
])('large bytes that are %s after a session has found their code', (_, change) => {
  async function visitAgain(model, feeds, isChanged = true, settings = {}) {
    await visit(model, { feeds: { i: integers(0), j: integers(0) }, ...settings });
    const bytes = Uint8Array.from(model);
    return visit(bytes, { feeds, between: () => isChanged && change(bytes), ...settings });
  }

  test('change no result', async () => {
    const feeds = { i: integers(-1), j: integers(-1) };
    expect(await visitAgain(adder('i: int64[N]; j: int64[N]'), feeds)).toEqual([[6], 'kept']);
  });

  test('have been copied where variants are to be expected', async () => {
    const feeds = { i: ['int64', [-1], [1, 1]], j: integers(0) };
    expect(await visitAgain(adder('i: int64; j: int64'), feeds)).toEqual([[3], 'compiled']);
  });

  test('are otherwise compiled from the copy in the cache', async () => {
    expect(await visitAgain(adder('i: int64[N]; j: int64[N]'), unequal)).toEqual([[3, 6], 'compiled']);
  });

  test('are never compiled where the cache has no room for a copy', async () => {
    const model = adder('i: int64[N]; j: int64[N]');
    await expect(visitAgain(model, unequal, true, boundedTo(15e6))).rejects.toThrow(/have changed/);
    expect(await visitAgain(model, unequal, false, boundedTo(15e6))).toEqual([[3, 6], 'compiled']);
  });
});

describe('a session from large bytes', () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');

  const opening = (bytes) => [new WeakRef(bytes.buffer), ort.InferenceSession.create(bytes)];

  /** It settles once nothing holds the bytes. */
  async function start() {
    const [reference, creating] = opening(Uint8Array.from(adder('i: int64[N]; j: int64[N]')));
    const session = await creating;
    await vi.waitFor(() => {
      collectGarbage();
      expect(reference.deref()?.byteLength).toBeUndefined();
    }, 3000);
    return session;
  }

  test('lets go of them, and can compile again though the cache is deleted', async () => {
    await (await start()).release();
    const session = await start();
    warnings();
    rmSync(folder(), { recursive: true });
    const { y } = await session.run(tensors(ort, unequal));
    expect([...y.data]).toEqual([3, 6]);
  });

  test('never compiles a damaged copy, and the next session mends it', async () => {
    await (await start()).release();
    const session = await start();
    const copy = entries().find((path) => statSync(path).size > 4e6 && !readFileSync(path).includes('manifest'));
    writeFileSync(copy, readFileSync(copy).fill(1, 2e6, 2e6 + 1));
    await expect(session.run(tensors(ort, unequal))).rejects.toThrow('Create the session again');
    expect(await visit(adder('i: int64[N]; j: int64[N]'), { feeds: unequal })).toEqual([[3, 6], 'compiled']);
  });
});

test('variants are kept, but none that holds the values of feeds', async () => {
  const anyRank = onnxFile(onnxGraph('i: int64', ['y = Gather(w, i)'], 'y', { w: table(1) }));
  await visit(anyRank);
  expect(await visit(anyRank)).toEqual([[1], 'kept']);

  const fedAxis = onnxFile(onnxGraph('x: float32[2, 3]; axes: int64[1]', ['y = ReduceSum(x, axes)'], 'y'));
  const along = (axis) => ({ feeds: { x: floats(2, 3), axes: integers(axis) } });
  await visit(fedAxis, along(0));
  const before = entries();
  await visit(fedAxis, along(1));
  expect(entries()).toEqual(before);
});

test('an entry that is damaged anywhere is compiled again, and mended', async () => {
  const model = lookUp(table(7));
  await visit(model);
  const DAMAGES = {
    flip: (bytes, at) => bytes.map((byte, i) => (i === at ? byte ^ 1 : byte)),
    cut: (bytes, at) => bytes.subarray(0, at),
    extend: (bytes) => Buffer.concat([bytes, Buffer.of(0)]),
  };
  const cases = [fc.constantFrom(...entries()), fc.constantFrom(...Object.keys(DAMAGES)), fc.nat()];
  const property = fc.asyncProperty(...cases, async (path, damage, place) => {
    const bytes = readFileSync(path);
    writeFileSync(path, DAMAGES[damage](bytes, place % bytes.length));
    expect(await visit(model)).toEqual([[7], 'compiled']);
    expect(await visit(model)).toEqual([[7], 'kept']);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("an entry under another's name is not used", async () => {
  const largest = () => entries().sort((a, b) => statSync(b).size - statSync(a).size)[0];
  await visit(lookUp(table(1)));
  const first = largest();
  await visit(lookUp(table(2, 2000)));
  writeFileSync(first, readFileSync(largest()));
  expect(await visit(lookUp(table(1)))).toEqual([[1], 'compiled']);
});

test("the least recently used entries make room, and the user's files stay", async () => {
  const models = [1, 2, 3].map((last) => lookUp(table(last, 25_000)));
  const bounded = boundedTo(250_000);
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  writeFileSync(join(folder(), 'notes.txt'), 'text');
  const outcomes = [];
  for (const i of [0, 1, 0, 2, 0, 1]) {
    outcomes.push((await visit(models[i], bounded))[1]);
    expect(bytesKept()).toBeLessThanOrEqual(250_000);
    await sleep(15);
  }
  expect(outcomes).toEqual(['compiled', 'compiled', 'kept', 'compiled', 'kept', 'compiled']);
  expect(entries()).toContain(join(folder(), 'notes.txt'));
});

test('a model that is larger than the bound runs, and pushes no other out', async () => {
  const warned = warnings();
  await visit(lookUp(table(1)), boundedTo(50_000));
  expect(await visit(lookUp(table(2, 25_000)), boundedTo(50_000))).toEqual([[2], 'compiled']);
  expect(await visit(lookUp(table(1)), boundedTo(50_000))).toEqual([[1], 'kept']);
  expect(warned).toEqual([[expect.stringContaining('env.cache.maxBytes')]]);
});

test('a bound of 0 leaves no trace', async () => {
  expect(await visit(lookUp(table(1)), boundedTo(0))).toEqual([[1], 'compiled']);
  expect(readdirSync(process.env.XDG_CACHE_HOME)).toEqual([]);
});

test('sessions may race to write an entry, and to push it out', async () => {
  const lasts = [1, 2, 3, 1, 2, 3, 1, 2, 3];
  for (let round = 0; round < 3; round++) {
    const outcomes = await Promise.all(lasts.map((last) => visit(lookUp(table(last, 25_000)), boundedTo(250_000))));
    expect(outcomes.map(([[y]]) => y)).toEqual(lasts);
    expect(bytesKept()).toBeLessThanOrEqual(250_000);
  }
});

test('where the usual folder cannot be made a temporary one serves, and without either there is a warning', async () => {
  const at = scratchFolder();
  const warned = warnings();
  writeFileSync(at('file'), '');
  vi.stubEnv('XDG_CACHE_HOME', at('file'));
  vi.stubEnv('TMPDIR', at());
  await visit(lookUp(table(1)));
  expect([await visit(lookUp(table(1))), warned]).toEqual([[[1], 'kept'], []]);
  vi.stubEnv('TMPDIR', at('file'));
  expect(await visit(lookUp(table(1)))).toEqual([[1], 'compiled']);
  expect(warned).toEqual([[expect.stringContaining('cannot be kept')]]);
});
