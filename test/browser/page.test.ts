// The web page, served as any static host would serve it, with files dropped on it from disk.
import { copyFileSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { MARKUP, modelNamed, unrolledModel } from '../analysis/diagram/support.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { click, download, downloadModule, drop, field, openWith, outcome, written } from './page.ts';
import { openFolder, soon } from './support.ts';

test.each([
  ['a SavedModel folder', 'tensorflow', 'tensor_lists'],
  ['a .keras file', 'keras', 'k3.16_recurrent'],
  ['a TFLite file', 'tflite', 'lstm_fused'],
  ['a CNTK file', 'cntk', 'lstm_last'],
  ['a .pt2', 'pytorch', 'cells'],
  ['a TorchScript file', 'pytorch', 'packed'],
])("%s becomes ONNX and a module, which give the framework's results", async (_, family, name) => {
  const recorded = readCase(family, name);
  const page = await openWith(recorded.path);
  await page.locator('.box').first().waitFor();

  const onnx = await download(page, 'Download ONNX');
  expect(await outcome(page)).toContain(`Saved ${onnx.name}`);
  await expectCaseResults(recorded, await onnxruntimeRunner(onnx.bytes));

  const model = await downloadModule(page);
  await expectCaseResults(recorded, (feeds) => {
    // Each set is a first call, and TFLite's fused LSTM keeps state.
    model.reset?.();
    return model.run(feeds);
  });
});

test('a model that keeps state is verified and timed, and its module goes on keeping it', async () => {
  const recorded = readCase('stateful', 'lstm');
  const page = await openWith(recorded.path);
  await click(page, 'Verify');
  await soon(() => outcome(page)).toContain('compiled calls');
  await click(page, 'Time it');
  await soon(() => outcome(page)).toContain('a call');

  const model = await downloadModule(page);
  await expectCaseResults(recorded, model.run);
});

test('among loose files, the weights can be named', async () => {
  const recorded = readCase('keras-files', 'k3.16_apart');
  // Under the architecture's own name they would be found.
  const weights = scratchFolder()('best.h5');
  copyFileSync(`${dirname(recorded.path)}/model.weights.h5`, weights);
  const page = await openWith(recorded.path, weights);
  expect(await page.locator('#picture').textContent()).toMatch(/an architecture and no weights/);
  await (await field(page, 'Weights file')).selectOption('best.h5');
  await page.locator('.box').first().waitFor();
  await expectCaseResults(recorded, await onnxruntimeRunner((await download(page, 'Download ONNX')).bytes));
});

test('the buttons choose a folder too, and its signatures are offered', async () => {
  const page = await openFolder('dist/site');
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), click(page, 'Choose a folder')]);
  await chooser.setFiles(fixture('tflite/signatures'));
  await page.locator('#inputs').getByLabel('Signature').selectOption('grow');
  const { bytes } = await download(page, 'Download ONNX');
  await expectCaseResults(readCase('tflite', 'signatures'), await onnxruntimeRunner(bytes));
});

test('a broken file gets its error on the screen, and the next file works', async () => {
  const whole = fixture('tflite/lstm_fused/model.tflite');
  const page = await openWith(written('cut.tflite', readFileSync(whole).subarray(0, 600)));
  expect(await page.locator('#picture [role=alert]').innerText()).toMatch(
    /cannot be read\s+cut\.tflite: [\s\S]*cut off/,
  );
  await drop(page, whole);
  await page.locator('.box').first().waitFor();
  expect(await page.locator('.problem').count()).toBe(0);
  const visible = () => Promise.all(['#welcome', '#workbench'].map((part) => page.locator(part).isVisible()));
  expect(await visible()).toEqual([false, true]);
  await click(page, 'Open another');
  await soon(visible).toEqual([true, false]);
});

test('a model that cannot be converted is drawn with its obstacles, and is not saved', async () => {
  const page = await openWith(fixture('refused.tflite'));
  await page.locator('.box.blocked', { hasText: 'SecretSauce' }).waitFor();
  await click(page, 'Download ONNX');
  await soon(() => outcome(page)).toMatch(/for 5 reasons[\s\S]*SecretSauce/);
});

test('it verifies a model, and times it', async () => {
  const w = randomTensor('float32', [100, 200]);
  const graph = onnxGraph('x: float32[50, 100]', ['product = MatMul(x, w)'], 'product', { w });
  const page = await openWith(written('product.onnx', onnxFile(graph)));
  await click(page, 'Verify');
  await soon(() => outcome(page)).toMatch(/Every form agrees.*simplified.*written.*compiled/);
  await click(page, 'Time it');
  await soon(() => outcome(page)).toMatch(/^[\d.]+ [µm]s a call, on x \[50, 100\].*Time by source node.*product\d+%/);
});

test('long work shows its stage and can be cancelled, and the page goes on', async () => {
  const page = await openFolder('dist/site');
  await drop(page, written('long.onnx', unrolledModel(4000)));
  await page.getByText('Simplifying…').waitFor();
  await click(page, 'Cancel');
  expect(await page.locator('#picture').textContent()).toMatch(/^Cancelled.*Try again$/);
  expect(await page.locator('progress').isVisible()).toBe(false);
  await drop(page, fixture('tflite/lstm_fused/model.tflite'));
  await page.locator('.box').first().waitFor();
});

test('neither the page nor its worker may fetch anything, even from their own host', async () => {
  const page = await openWith(fixture('tflite/lstm_fused/model.tflite'));
  const attempt = (url) =>
    fetch(url).then(
      () => 'fetched',
      () => 'refused',
    );
  expect(await page.evaluate(attempt, page.url())).toBe('refused');
  expect(await page.workers()[0].evaluate(attempt, page.url())).toBe('refused');
});

test("a model's names stay text in the forms and the messages", async () => {
  const page = await openWith(written('named.onnx', modelNamed(MARKUP)));
  expect(await page.locator('#shapes').textContent()).toContain(`x${MARKUP}`);
  await click(page, 'Download module');
  await soon(() => outcome(page)).toContain(`second${MARKUP}`);
  expect(await page.locator('img').count()).toBe(0);
});
