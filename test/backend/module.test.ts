// The standalone module, as its users meet it: in a process of its own, with no package in reach.
import { spawnSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { toModule } from '../../src/analysis/measured.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { modelFrom } from '../compile/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { RELAXED_SIMD_FLAGS } from './relaxed-simd.ts';

const AWKWARD = '</script>`\u0024{x}`\'"\u2028é';
const model = modelFrom('%x: float32[N, 70], %gain: float32[N, 1]', '%p = MatMul(%x, random[70, 300]) Mul(%p, %gain)');
model.outputs = [{ name: AWKWARD }];
const feeds = feedsOf(model, argumentsFor(model.graph, { N: 20 }));

async function written(options) {
  const at = scratchFolder();
  for (const [name, content] of await toModule(model, options)) writeFileSync(at(name), content);
  return at;
}

const PRECOMPILED = "new WebAssembly.Module(read('model.wasm'))";
const FROM_BYTES = "loadSync({ files: { 'model.wasm': read('model.wasm'), 'model.bin': read('model.bin') } })";

test.each([
  ['load', {}, 'await load()', 6],
  ['loadSync', {}, FROM_BYTES, 6],
  ['a binary that is compiled already', {}, `await load({ files: { 'model.wasm': ${PRECOMPILED} } })`, 6],
  ['the same, at once', {}, FROM_BYTES.replace("read('model.wasm')", PRECOMPILED), 6],
  ['a single file', { singleFile: true }, 'loadSync()', 2],
  ['threads', { threads: 2 }, 'await load()', 6],
  ['relaxed SIMD', { relaxedSimd: true }, 'await load()', 6],
  ['a single file with relaxed SIMD', { relaxedSimd: true, singleFile: true }, 'await load()', 2],
  ['no relaxed SIMD', { relaxedSimd: false }, 'await load()', 5],
])('%s', async (_, options, start, fileCount) => {
  const at = await written(options);
  expect(readdirSync(at())).toHaveLength(fileCount);
  const tensors = Object.entries(feeds).map(
    ([name, { data, dims }]) => `${name}: { data: Float32Array.of(${data}), dims: [${dims}] }`,
  );
  writeFileSync(
    at('main.mjs'),
    `import { readFileSync as read } from 'node:fs';
    import { load, loadSync } from './model.mjs';
    const [[name, { type, data, dims }]] = Object.entries((${start}).run({ ${tensors} }));
    console.log(JSON.stringify({ name, type, dims, data: [...data] }));`,
  );
  const flags = options.relaxedSimd ? RELAXED_SIMD_FLAGS : [];
  const { stdout, stderr } = spawnSync(process.execPath, [...flags, 'main.mjs'], { cwd: at(), encoding: 'utf8' });
  expect(stderr).toBe('');
  const result = JSON.parse(stdout);
  const expected = await (await onnxruntimeRunner(model))(feeds);
  expectClose({ ...result, data: Float32Array.from(result.data) }, expected[result.name]);
});

test('its declarations type this model', async () => {
  const at = await written({});
  writeFileSync(
    at('main.mts'),
    `import { load } from './model.mjs';
    const [model, x] = [await load(), { data: new Float32Array(70), dims: [1, 70] }];
    export const width: 300 = model.run({ x, gain: x })[${JSON.stringify(AWKWARD)}].dims[1];
    model.run({ x: { ...x, dims: [2, 70] }, gain: x });
    // @ts-expect-error
    model.run({ x: { ...x, dims: [1, 71] }, gain: x });
    // @ts-expect-error
    model.run({ x: { ...x, dims: [70] }, gain: x });
    { using other = await load(); other.reset(); }
    // @ts-expect-error
    model.run({ x });
    // @ts-expect-error
    model.run({ x, gain: { data: new Int32Array(1), dims: [1, 1] } });`,
  );
  const args = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', 'main.mts'];
  const { stdout, status } = spawnSync(process.execPath, [resolve('node_modules/typescript/bin/tsc'), ...args], {
    cwd: at(),
    encoding: 'utf8',
  });
  expect([stdout, status]).toEqual(['', 0]);
});

test('`using` disposes of it, and it refuses the compiled binary of another', async () => {
  const at = await written({});
  const { load } = await import(pathToFileURL(at('model.mjs')).href);
  const loaded = await load();
  loaded[Symbol.dispose]();
  expect(() => loaded.run(feeds)).toThrow('the model has been disposed');
  const other = await toModule(modelFrom('%x: float32[1]', 'Neg(%x)'));
  const files = { 'model.wasm': new WebAssembly.Module(other.get('model.wasm')) };
  await expect(load({ files })).rejects.toThrow("model.wasm is another module's");
});

test("it fills the caller's tensors, and its own results stay as they were", async () => {
  const runner = await compile(model);
  expect(runner.inputs[0]).toEqual({ name: 'x', type: 'float32', dims: ['N', 70] });
  expect(runner.outputShapes(feeds)).toEqual({ [AWKWARD]: [20, 300] });
  const kept = runner.run(feeds);
  runner.run(feedsOf(model, argumentsFor(model.graph, { N: 900 })));
  const outputs = { [AWKWARD]: { type: 'float32', data: new Float32Array(6000), dims: [20, 300] } };
  expect(runner.run(feeds, outputs)).toBe(outputs);
  expect(outputs).toEqual(kept);
  runner.dispose();
  expect(() => runner.run(feeds)).toThrow(/disposed/);
});

test.each([
  [{ gain: undefined }, /'gain' \(float32\[N, 1\]\) is missing/],
  [{ x: { data: new Float32Array(6), dims: [2, 3] } }, /'x' must have shape \[N, 70\], and has \[2, 3\]/],
  [{ gain: { data: new Float32Array(2), dims: [2, 1] } }, /'gain' must have shape \[20, 1\], and has \[2, 1\]/],
  [{ gain: { data: new Float64Array(20), dims: [20, 1] } }, /'gain' must be float32/],
  [{ gain: { data: new Float32Array(19), dims: [20, 1] } }, /19 elements for shape \[20, 1\]/],
])('a wrong input is named (%#)', async (change, message) => {
  const runner = await compile(model);
  expect(() => runner.run({ ...feeds, ...change })).toThrow(message);
  expect(runner.run(feeds)[AWKWARD].dims).toEqual([20, 300]);
});
