// The page's fields: that they reach what is saved, and what happens when they are wrong.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { decodeNpz, encodeNpy } from '../../src/codec/npy.ts';
import { load, toModule, toOnnx, toTflite } from '../../src/node/index.ts';
import { fixture, readCase } from '../support/cases.ts';
import { randomTensor } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph, parseOnnx } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { click, download, downloadModule, drop, field, openWith, outcome, set, written } from './page.ts';
import { openFolder, PHONE, soon } from './support.ts';

const PITCH = 'examples/pitch/pitch.keras';
const onnx = (name, ...graph) => written(`${name}.onnx`, onnxFile(onnxGraph(...graph)));
const doubler = () => onnx('doubler', 'x: float32[N, 2]', ['h = Tanh(x)', 'y = Add(h, h)'], 'y');
const shownTab = (page) => page.locator('.tabs [aria-pressed=true]').textContent();
const errors = (page) => page.locator('.field .error:not(:empty)').allTextContents();
const boxes = (page) => page.locator('#inputs input').evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel));

test('shapes and options reach the picture and the file, and a wrong one is told at its field', async () => {
  const page = await openWith('examples/dates/saved_model');
  expect(await page.locator('#summary').textContent()).toMatch(/forward_lstm\/while: LSTM \(40 units, bidirectional\)/);
  for (const [shape, error] of [
    ['1, 2x', /'2x' is neither a size nor a word/],
    ['1x2x3', /\[1, 2, 3\] does not fit/],
  ]) {
    await page.getByLabel('Shape of text').fill(shape);
    await click(page, 'Download ONNX');
    await soon(() => errors(page)).toEqual([expect.stringMatching(error)]);
  }
  await page.getByLabel('Shape of text').fill('1×letters');
  await set(page, { Opset: '99' });
  await click(page, 'Download ONNX');
  await soon(() => errors(page)).toEqual([expect.stringMatching(/the opset must be from/)]);
  expect([await page.locator('.viewer').count(), await outcome(page)]).toEqual([1, '']);

  await set(page, { Opset: '15', Recurrences: 'scan' });
  const { bytes } = await download(page, 'Download ONNX');
  await page.locator('.label', { hasText: '1×letters' }).first().waitFor();
  const { graph, opset_import } = parseOnnx(bytes);
  expect(Number(opset_import[0].version)).toBe(15);
  expect(graph.node.map(({ op_type }) => op_type)).not.toContain('LSTM');
  const text = { type: 'int32', data: Int32Array.from(Buffer.from('20 July 1969')), dims: [1, 12] };
  expect((await (await onnxruntimeRunner(bytes))({ text })).digits.data.join('')).toBe('19690720');
});

test('a stream with constants, state and frames is saved, and takes a push of any length', async () => {
  const nodes = [
    node('s = ReduceSum(x)', { keepdims: 0 }),
    't = Mul(s, gain)',
    'next = Add(t, total)',
    'y = Neg(next)',
  ];
  const page = await openWith(onnx('sums', 'x: float32[1, n]; gain: float32[]; total: float32[1]', nodes, 'y; next'));
  await set(page, { Constants: 'gain = 2', 'Feed back': 'total=next', Frames: 'x=3:2' });
  const stream = (await downloadModule(page)).createStream();
  const { y } = stream.push({ x: { type: 'float32', dims: [1, 5], data: Float32Array.of(1, 2, 3, 4, 5) } });
  expect([...y.data]).toEqual([-2 * (0 + 1 + 2), -2 * (3 + 2 + 3 + 4)]);
  expect(await boxes(page)).toEqual(['Shape of x', 'Shape of total']);
});

test('only inputs that can be given a shape have a box', async () => {
  const page = await openWith(PITCH);
  const before = await boxes(page);
  await set(page, { 'A chunk at a time': true });
  await page.locator('.box', { hasText: 'state_in.0' }).waitFor();
  expect(await boxes(page)).toEqual(before);

  await drop(page, doubler());
  await page.getByLabel('Shape of x').fill('3, 2');
  await set(page, { 'Start at': 'h' });
  await download(page, 'Download ONNX');
  expect(await boxes(page)).toEqual(['Shape of h']);
});

test('a result goes when a field changes, the picture is what is saved, and the next model starts afresh', async () => {
  const page = await openWith(fixture('tflite/lstm_fused/model.tflite'));
  await download(page, 'Download ONNX');
  await set(page, { Recurrences: 'unroll' });
  expect(await outcome(page)).toBe('');
  const { length } = parseOnnx((await download(page, 'Download ONNX')).bytes).graph.node;
  expect([await shownTab(page), await outcome(page)]).toEqual([
    `ONNX${length}`,
    expect.stringContaining(`${length} nodes`),
  ]);
  expect(await page.locator('.box.recurrent').count()).toBe(0);

  await set(page, { Opset: '99' });
  await drop(page, PITCH);
  await page.locator('.box.recurrent').waitFor();
  expect(await page.locator('#options summary').allTextContents()).not.toContainEqual(expect.stringMatching(/set$/));
});

test('a double click saves one file, and the buttons stay where they are', async () => {
  const page = await openWith(doubler());
  await set(page, { 'Everything in one file': true });
  const saved = [];
  page.on('download', (file) => saved.push(file));
  const button = page.getByRole('button', { name: 'Download module' });
  const place = await button.boundingBox();
  await button.dblclick({ delay: 60 });
  await soon(() => outcome(page)).toContain('Saved doubler.mjs');
  await click(page, 'Verify');
  await soon(() => outcome(page)).toContain('Every form agrees');
  expect([saved.length, await button.boundingBox()]).toEqual([1, place]);
  const path = written('doubler.mjs', readFileSync(await saved[0].path()));
  const model = await (await import(pathToFileURL(path).href)).load();
  const { y } = model.run({ x: { type: 'float32', dims: [1, 2], data: Float32Array.of(0, 1) } });
  expect(y.data[1]).toBeCloseTo(2 * Math.tanh(1));
});

test('a hint marks its field, and one click takes what it proposes', async () => {
  const page = await openWith(onnx('open', 'x: float32', ['y = Neg(x)'], 'y'));
  expect(await page.locator('#summary').textContent()).toMatch(/with “Shapes” \(x=N,A\).*“Constants” \(x=1\)/);
  expect(await page.locator('.wanted:visible label > span').allTextContents()).toEqual(['xfloat32', 'Constants']);
  await click(page, 'Use x=N,A');
  await page.locator('.label', { hasText: 'N×A' }).first().waitFor();
  expect(await page.locator('.problem, .wanted:has([placeholder^=NAME])').count()).toBe(0);
});

test('it says why a loop is no GRU, and takes the way out', async () => {
  const page = await openWith(readCase('recurrences', 'mask-right-padded').path);
  await set(page, { Shapes: 'x:0=B,T,2 mask:0=B,T', 'End at': 'y0:0' });
  await page.keyboard.press('Enter');
  await soon(() => page.locator('#summary').textContent()).toMatch(/stays a Scan, because/);
  await page.getByRole('button', { name: 'Tick “No gaps”' }).first().click();
  await soon(() => page.locator('#summary').textContent()).toMatch(/: (GRU|LSTM) \(/);
});

test('TFLite, quantised files and a worklet are what the library writes', async () => {
  const path = onnx('dense', 'x: float32[1, 64]', ['y = MatMul(x, w)'], 'y', { w: randomTensor('float32', [64, 64]) });
  const x = randomTensor('float32', [1, 64]);
  const page = await openWith(path);
  await set(page, { 'Quantise to': 'int8', 'Calibrate on': [written('x.npy', encodeNpy(x))] });
  const options = { quantize: 'int8', calibrate: [{ x: { type: 'float32', dims: x.dims, data: x.data } }] };
  expect((await download(page, 'Download ONNX')).bytes).toEqual((await toOnnx(await load(path), options)).bytes);
  expect(await page.locator('#summary').textContent()).toMatch(/Rounding.*y, on/);
  await set(page, { 'File format': 'tflite' });
  const { bytes } = await toTflite(await load(path), options);
  expect(await download(page, 'Download TFLite')).toEqual({ name: 'dense.tflite', bytes });
  expect(await page.getByLabel('Opset').isVisible()).toBe(false);

  await drop(page, onnx('mask', 'x: float32[1, 9, 1, 2]', ['y = Tanh(x)'], 'y'));
  await page.locator('.box', { hasText: 'Tanh' }).waitFor();
  await set(page, { STFT: '16:8', 'Spectral output': 'spectrum', AudioWorklet: true });
  await click(page, 'Download module');
  await soon(() => outcome(page)).toContain('“Sample rate”');
  await set(page, { 'Sample rate': '16000' });
  expect(Object.keys(unzipSync((await download(page, 'Download module')).bytes)).join()).toMatch(/processor|worklet/);
});

test('C and WebGPU are what the library writes', async () => {
  const path = doubler();
  const page = await openWith(path);
  for (const target of ['c', 'webgpu'] as const) {
    await set(page, { Target: target });
    const saved = unzipSync((await download(page, target === 'c' ? 'Download C' : 'Download module')).bytes);
    const files = [...(await toModule(await load(path), { target }))];
    expect(saved).toEqual(Object.fromEntries(files.map(([name, data]) => [name, new Uint8Array(Buffer.from(data))])));
  }
});

test('the error that is told is that of the module as it is saved', async () => {
  const weights = { w: randomTensor('float32', [64, 64]), v: randomTensor('float32', [64, 64]) };
  const page = await openWith(onnx('dense', 'x: float32[64, 64]', ['h = MatMul(x, w)', 'y = Mul(h, v)'], 'y', weights));
  await set(page, { 'Quantise to': 'float16' });
  const error = async () => {
    await download(page, 'Download module');
    return page.locator('#outcome .remark', { hasText: 'y, on' }).first().textContent();
  };
  const quantised = await error();
  await set(page, { 'Store weights as': 'int8' });
  expect(await error()).not.toBe(quantised);
});

test('it verifies on given inputs and outputs, and times at the smallest sizes', async () => {
  const page = await openWith(doubler());
  const npy = (name, ...values) => [written(name, encodeNpy(Tensor.of('float32', [1, 2], values)))];
  await set(page, { 'Inputs to run on': npy('x.npy', 0, 1), 'Expected outputs': npy('y.npy', 0, 1) });
  await click(page, 'Verify');
  await soon(() => outcome(page)).toContain('The results differ');
  await set(page, { 'Expected outputs': npy('y.npy', 0, 2 * Math.tanh(1)) });
  await click(page, 'Verify');
  await soon(() => outcome(page)).toMatch(/Every form agrees.*recorded/);

  // The batch is the state's second axis, and nothing says that it is the first of x.
  const nodes = [node('s = ReduceSum(x)', {}), 'h = Add(state, s)', node('y = Concat(h, state)', { axis: 0 })];
  await drop(page, onnx('step', 'x: float32[a, b]; state: float32[2, c, 4]', nodes, 'y'));
  await page.getByLabel('Shape of state').waitFor();
  await set(page, { Seconds: '0.1' });
  await click(page, 'Time it');
  await soon(() => outcome(page)).toMatch(/^(?!0 )[\d.]+ [µm]s a call, on x \[1, 1\], state \[2, 1, 4\]/);
});

test('on a phone, a wrong shape and a result both come into view', async () => {
  const page = await openFolder('dist/site', { device: PHONE });
  await page.getByRole('button', { name: 'Pitch' }).tap();
  const shape = page.locator('#inputs input');
  const isClear = (selector) =>
    page.locator(selector).evaluate((part) => {
      const { left, top, bottom } = part.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) => part.contains(document.elementFromPoint(left + 4, y)));
    });
  await shape.fill('1');
  await (await field(page, 'Seed')).scrollIntoViewIfNeeded();
  await page.getByRole('button', { name: 'Download ONNX' }).tap();
  await soon(() => isClear('.error:not(:empty)')).toBe(true);
  await shape.fill('');
  await page.getByRole('button', { name: 'Verify', exact: true }).tap();
  await soon(() => isClear('#outcome .good')).toBe(true);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
});

// Silero VAD is not ours to keep, so .ci/run names the file where it has one.
test.runIf(process.env.SILERO_VAD)('Silero is saved as a stream, and finds speech', async () => {
  const page = await openWith(process.env.SILERO_VAD);
  await set(page, { Constants: 'sr = 16000', 'Feed back': 'state=stateN', Frames: 'input=576:512' });
  const stream = (await downloadModule(page)).createStream();
  const recorded = decodeNpz(readFileSync(fixture('silero-speech.npz')));
  const data = Float32Array.from(recorded.get('samples').data, (sample) => sample / 2 ** 15);
  const { output } = stream.push({ input: { type: 'float32', dims: [1, data.length], data } });
  const isSpeech = (chances) => Array.from(chances, (chance) => chance > 0.5);
  expect(isSpeech(output.data)).toEqual(isSpeech(recorded.get('16000').data));
  expect(new Set(isSpeech(output.data)).size).toBe(2);
});
