// Weights that model.bin holds narrowed.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test, vi } from 'vitest';
import { DECLARATIONS } from '#runtime-text';
import { sampleFeeds } from '../../src/analysis/samples/index.ts';
import { compile, toModule } from '../../src/api/index.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { modelFrom } from '../compile/support.ts';
import { randomSource } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const [DEPTH, COLUMNS] = [75, 40];
const random = randomSource(5);
const signed = () => 2 * random() - 1;
const constant = (dtype, dims, draw) => `${dtype}[${dims}]{${[...Tensor.generate(dtype, dims, draw).values()]}}`;
const product = (dtype, draw) =>
  modelFrom(`%x: ${dtype}[N, ${DEPTH}]`, `MatMul(%x, ${constant(dtype, [DEPTH, COLUMNS], draw)})`);
const quantised = (dtype, low, zero) =>
  modelFrom(
    `%x: uint8[N, ${DEPTH + 1}]`,
    `MatMulInteger(%x, ${constant(dtype, [DEPTH + 1, COLUMNS], () => low + Math.floor(256 * random()))}, uint8[]{3}, ${dtype}[]{${zero}})`,
  );
const rms = (numbers) => Math.hypot(...numbers) / Math.sqrt(numbers.length);

/** Runs the module as it was written, from bytes at an odd address. */
async function stored(model, options = {}) {
  const files = await toModule(model, options);
  const script = files.get('model.mjs');
  const body = script.replaceAll(/^export /gm, '').replaceAll('import.meta.url', "''");
  const bin = Uint8Array.from([0, ...files.get('model.bin')]).subarray(1);
  const runner = Function(`${body}; return loadSync`)()({ files: { ...Object.fromEntries(files), 'model.bin': bin } });
  const feeds = sampleFeeds(model, { sizes: { N: 9 } });
  return { script, feeds, bytesEach: bin.length / (DEPTH * COLUMNS), y: runner.run(feeds).y0 };
}

test.each([
  ['a float16 model', product('float16', () => signed() ** 5), 2, true],
  ['a bfloat16 model', product('bfloat16', signed), 2, true],
  ['few distinct values', product('float32', () => Math.round(20 * signed()) / 7), 1, true],
  ['int8 weights', quantised('int8', -128, 0), 1],
  ['uint8 weights with a zero point', quantised('uint8', 0, 37), 1],
  ['float32', product('float32', signed), 4],
])('%s keeps its size and every bit', async (_, model, width, isExpanded = false) => {
  const { script, feeds, bytesEach, y } = await stored(model);
  expect(bytesEach).toBeLessThan(width + 0.25);
  expect(y).toEqual((await compile(model)).run(feeds).y0);
  expect(script.includes(DECLARATIONS.expand.code)).toBe(isExpanded);
});

test.each([
  ['float16', 2, 2 ** -11],
  ['int8', 1.1, 2 ** -7],
])('as %s, every column keeps its precision, and the error is reported', async (storeWeights, width, bound) => {
  const model = product('float32', (i) => signed() * 10 ** (((i % COLUMNS) % 5) - 2));
  const onStorage = vi.fn();
  const { feeds, bytesEach, y } = await stored(model, { storeWeights, onStorage });
  expect(bytesEach).toBeLessThan(width + 0.02);
  expect(y).toEqual((await compile(model, { storeWeights })).run(feeds).y0);

  const { y0: exact } = await runInOnnxruntime(model, feeds);
  const errors = exact.data.map((value, i) => value - y.data[i]);
  for (let column = 0; column < COLUMNS; column++) {
    const [error, size] = [errors, exact.data].map((data) => rms(data.filter((_, i) => i % COLUMNS === column)));
    expect(error / size).toBeLessThan(2 * bound);
  }
  const [[report]] = onStorage.mock.calls;
  const measured = rms(errors) / rms(exact.data);
  for (const reported of [report.weights, report.outputs[0].relative])
    expect(Math.abs(Math.log2(reported / measured))).toBeLessThan(1.5);
});

test.each([
  ['float16', 'huge', () => 1e6 * signed()],
  ['float16', 'tiny', () => 1e-9 * signed()],
  ['int8', 'infinite', (i) => (i === 7 ? -Infinity : 1e6 * signed())],
])('%s leaves %s weights as they are', async (storeWeights, _, draw) => {
  const model = product('float32', draw);
  const { feeds, y } = await stored(model, { storeWeights });
  expect(y).toEqual((await compile(model)).run(feeds).y0);
});

test('the command reports the error', async () => {
  const at = scratchFolder();
  writeFileSync(at('m.onnx'), (await toOnnx(product('float32', signed))).bytes);
  const command = [resolve('dist/bin/unspool.js'), ...'compile m.onnx -o out --store-weights int8 --json'.split(' ')];
  const { stdout, stderr } = spawnSync(process.execPath, command, { cwd: at(), encoding: 'utf8' });
  expect(stderr).toMatch(/stored 12 kB of weights in 3\.\d+ kB, with an error of 0\.\d+%.*\n.*\n {2}y0 {2}0\.\d+%/);
  expect(JSON.parse(stdout).storage.outputs).toMatchObject([{ name: 'y0' }]);
});
