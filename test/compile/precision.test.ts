// `precision` rounds the operands of products, and nothing else. The oracle is onnxruntime on operands that are rounded.
import { describe, expect, test, vi } from 'vitest';
import { handleOf } from '../../src/api/handles.ts';
import * as anywhere from '../../src/api/index.ts';
import { cBackend } from '../../src/backend/c/backend.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/node/compile.ts';
import { compile as compileHandle } from '../../src/node/index.ts';
import { build, toProgram } from '../../src/pipelines/compile.ts';

import { describeWithCompiler } from '../backend/native/support.ts';
import { streamed } from '../streaming/support.ts';
import { buildDriver } from '../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { modelFrom } from './support.ts';

const weights = (...dims) =>
  `float32[${dims}]{${Array.from({ length: dims.reduce((a, b) => a * b) }, (_, i) => Math.fround(Math.sin(i * i) / 8))}}`;
const rounded = (name, value, dtype) =>
  dtype
    ? `%${name}16 = Cast(${value}, to="${dtype}") %${name} = Cast(%${name}16, to="float32")`
    : `%${name} = Identity(${value})`;

const LAYERS = [
  ['%in: float32[N, 67]', weights(67, 70), 'MatMul(%x, %w)'],
  ['%in: float32[1, 17, N, 6]', weights(32, 17, 3, 3), `Conv(%x, %w, ${weights(32)}, pads=[1, 1, 1, 1])`],
];
const layer = ([params, w, node], inputAs, weightsAs) =>
  modelFrom(params, `${rounded('x', '%in', inputAs)} ${rounded('w', w, weightsAs)} ${node}`);

async function expectLike(run, reference) {
  const feeds = feedsOf(reference, argumentsFor(reference.graph, { N: 9 }));
  const { y0 } = await (await onnxruntimeRunner(reference, { optimize: false }))(feeds);
  expectClose(run(feeds), y0, { atol: 1e-5 });
}

describe.each(['bfloat16', 'float16'])('%s in WebAssembly', (precision) => {
  test.each(LAYERS.map((row) => [row[0], row]))('rounds the weights alone, and halves them, on %s', async (_, row) => {
    const model = layer(row);
    const runner = await compile(model, { precision });
    await expectLike((feeds) => runner.run(feeds).y0, layer(row, undefined, precision));
    expect(toProgram(model, { precision }).weights.bytes).toBeLessThan(0.55 * toProgram(model).weights.bytes);
  });
});

describeWithCompiler('bfloat16 on a machine with its dot product', () => {
  test.each(LAYERS.map((row) => [row[0], row]))('rounds both operands on %s', async (_, row) => {
    const c = cBackend({ cpu: 'avx512' });
    const files = build(layer(row), { ...c, machine: { ...c.machine, bfloat16Dots: true } }, { precision: 'bfloat16' });
    const driver = buildDriver(files, scratchFolder()(), { options: process.arch === 'x64' ? ['-march=native'] : [] });
    await expectLike((feeds) => driver([Object.values(feeds)])[0].outputs[0], layer(row, 'bfloat16', 'bfloat16'));
  });
});

test('the error is reported', async () => {
  const onWarning = vi.fn();
  await compileHandle(handleOf(layer(LAYERS[0])), { precision: 'bfloat16', onWarning });
  const [[message, { code }]] = onWarning.mock.calls;
  expect(code).toBe('precision-error');
  // bfloat16 has eight bits, and so rounds by about a 600th.
  expect(message).toMatch(/on seeded inputs: 'y0' 0\.1\d%, at most 0\.00/);
});

test.each([
  ['a module', (model, options) => anywhere.toModule(model, options)],
  ['C', (model, options) => anywhere.toModule(model, { ...options, target: 'c' })],
  ["a page's benchmark", (model, options) => anywhere.bench(model, { ...options, seconds: 0.001, profile: false })],
])('the error is reported once for %s', async (_, call) => {
  const onWarning = vi.fn();
  await call(handleOf(layer(LAYERS[0])), { precision: 'bfloat16', onWarning });
  expect(onWarning.mock.calls).toEqual([[expect.stringMatching(/'y0' 0\.1\d%/), expect.anything()]]);
});

test('the error is reported for a model that keeps state, though that starts as zeros', async () => {
  const cell = modelFrom(
    '%x: float32[1, 64], %h: float32[1, 64]',
    `%p = MatMul(%h, ${weights(64, 64)}) %y = Add(%p, %x) %next = Tanh(%y) return %y, %next`,
  );
  const kept = [{ input: 1, output: 1, initial: Tensor.zeros('float32', [1, 64]) }];
  const onWarning = vi.fn();
  await compileHandle(handleOf({ ...cell, kept }), { precision: 'bfloat16', onWarning });
  expect(onWarning.mock.calls[0][0]).toMatch(/on seeded inputs: 'y0' 0\.\d+%, at most [\d.]+$/);
});

test('a stream rounds as the whole sequence does', async () => {
  const filter = ['%x: float32[1, 40, T]', `Conv(%x, ${weights(40, 40, 3)}, pads=[2, 0])`];
  const whole = modelFrom(...filter);
  const options = { precision: 'bfloat16' };
  const feeds = feedsOf(whole, argumentsFor(whole.graph, { T: 9 }));
  const stream = (await compile(await streamed(...filter), options)).createStream();
  expectClose(stream.push(feeds).y0, (await compile(whole, options)).run(feeds).y0, { atol: 1e-5 });
});

test('whole numbers are not rounded', async () => {
  const model = modelFrom('%x: float32[N, 64]', `MatMul(%x, float32[64, 64]{${[...Array(4096).keys()]}})`);
  const runner = await compile(model, { precision: 'bfloat16' });
  const last = Float32Array.from({ length: 64 }, (_, i) => Number(i === 63));
  expect(runner.run({ x: { data: last, dims: [1, 64] } }).y0.data[63]).toBe(4095);
});

test('another precision is refused', () =>
  expect(compile(layer(LAYERS[0]), { precision: 'int8' })).rejects.toThrow(/must be one of float32, bfloat16/));

test('a product of bytes wraps, and takes unsigned weights for unsigned', async () => {
  const runner = await compile(
    modelFrom('%x: uint8[N, 4]', `MatMul(%x, uint8[4, 4]{${[200, 1, 2, 3, ...Array(12).fill(0)]}})`),
  );
  expect([...runner.run({ x: { data: Uint8Array.of(3, 9, 9, 9), dims: [1, 4] } }).y0.data]).toEqual([
    600 % 256,
    3,
    6,
    9,
  ]);
});
