// What model.mjs holds of the runtime, which is minified there, and that it does what the library does.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { DECLARATIONS } from '#runtime-text';
import { internalProperties } from '../../scripts/runtime-properties.mjs';
import { toModule } from '../../src/analysis/measured.ts';
import { wasmBackend } from '../../src/backend/wasm/backend.ts';
import { build, compile } from '../../src/pipelines/compile.ts';
import { modelFrom } from '../compile/support.ts';
import { streamed } from '../streaming/support.ts';
import { argumentsFor, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';

const INPUT = '%x: float32[N, 1, T]';
/** It looks ahead at two layers, so it must be told where the sequence ends. Its second output has no time axis. */
const NODES = `%a = Conv(%x, random[2, 1, 3], random[2], pads=[1, 1]) %y = Conv(%a, random[1, 2, 3], pads=[1, 1])
  %last = Gather(%x, int64[]{-1}, axis=2) return %y, %last`;
const OPTIONAL = [
  'Sequence',
  'SummingCollector',
  'LatestCollector',
  'ResidentState',
  'copiedState',
  'keepState',
  'linkThreads',
  'fetchFile',
  'fromBase64',
  'loadAddon',
  'expand',
];

const scriptOf = async (model, options) => (await toModule(model, options)).get('model.mjs');
const partsIn = (script) => OPTIONAL.filter((name) => script.includes(DECLARATIONS[name].code));

test('a module holds only the parts that it uses', async () => {
  const plain = modelFrom(INPUT, NODES);
  expect(partsIn(await scriptOf(plain))).toEqual(['fetchFile']);
  expect(partsIn(await scriptOf(plain, { threads: 2, singleFile: true }))).toEqual(['linkThreads', 'fromBase64']);
  expect(partsIn(await scriptOf(await streamed(INPUT, NODES)))).toEqual([
    'Sequence',
    'LatestCollector',
    'ResidentState',
    'fetchFile',
  ]);
});

test('and those stay small', async () => {
  const gzipped = async (model) => gzipSync(await scriptOf(model)).length;
  expect(await gzipped(modelFrom(INPUT, 'Neg(%x)'))).toBeLessThan(4000);
  expect(await gzipped(await streamed(INPUT, NODES))).toBeLessThan(8700);
});

test('no property is shortened that a user or a manifest has', async () => {
  const model = await streamed(INPUT, NODES);
  const types = (await toModule(model)).get('model.d.mts');
  const { manifest, threading } = build(model, wasmBackend({ threads: 2 }), {});
  const seen = `${types} ${JSON.stringify([manifest, threading])}`.match(/\w+(?="?\??[:(])/g);
  expect(seen).toEqual(expect.arrayContaining(['getState', 'timeAxis', 'segmentBytes', 'maxima']));
  expect(internalProperties()).toContain('port');
  expect(internalProperties().filter((name) => seen.includes(name))).toEqual([]);
});

test('ports may be named like any property, or like JSON', async () => {
  const names = [...'abcdefghijklmnopqrstuvwxyz', 'port', 'target', '"name":', '\\",name":'];
  const model = modelFrom(
    names.map((_, i) => `%x${i}: float32[1]`).join(),
    `Concat(${names.map((_, i) => `%x${i}`)}, axis=0)`,
  );
  const path = scratchFolder()('model.mjs');
  writeFileSync(path, await scriptOf({ ...model, inputs: names.map((name) => ({ name })) }, { singleFile: true }));
  const { run } = (await import(pathToFileURL(path).href)).loadSync();
  const feeds = Object.fromEntries(names.map((name, i) => [name, { data: Float32Array.of(i), dims: [1] }]));
  expect([...run(feeds).y0.data]).toEqual([...names.keys()]);
});

test.each([
  ['a whole sequence', NODES, {}],
  ['frames that are summed', 'Neg(%x)', { frames: { x: { size: 4, hop: 2 } }, overlapAdd: { y0: 2 } }],
])("a module streams %s as the library does, and each takes the other's state", async (_, nodes, options) => {
  const model = await streamed(INPUT, nodes, options);
  const path = scratchFolder()('model.mjs');
  writeFileSync(path, await scriptOf(model, { singleFile: true }));
  const { loadSync, UnspoolError } = await import(pathToFileURL(path).href);
  const shipped = loadSync().createStream();
  const library = (await compile(model)).createStream();
  const whole = modelFrom(INPUT, nodes);
  expect([shipped.inputs, shipped.outputs]).toEqual([library.inputs, library.outputs]);
  for (const T of [1, 6, 0, 4]) {
    const feeds = feedsOf(whole, argumentsFor(whole.graph, { N: 2, T }));
    expect(shipped.push(feeds)).toEqual(library.push(feeds));
    const saved = shipped.getState();
    expect(saved).toEqual(library.getState());
    shipped.setState(library.getState());
    library.setState(saved);
  }
  expect(shipped.flush()).toEqual(library.flush());
  expect(() => shipped.push({})).toThrow(UnspoolError);
});
