// How files come to the page, what the saved ones are called, and what happens when something goes wrong on the way.
import { cpSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { scratchFolder } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { click, download, drop, field, openWith, outcome, set, written } from './page.ts';
import { openFolder, soon } from './support.ts';

const PITCH = 'examples/pitch/pitch.keras';
const TFLITE = fixture('tflite/lstm_fused/model.tflite');
const savedName = async (page) => (await download(page, 'Download ONNX')).name;

function copied(from, to) {
  const at = scratchFolder();
  cpSync(from, at(to), { recursive: true });
  return at(to.split('/')[0]);
}

test('each sample opens', async () => {
  const page = await openFolder('dist/site');
  const samples = await page.locator('[data-sample]').all();
  expect(samples.length).toBe(3);
  for (const sample of samples) {
    await sample.click();
    await soon(() => page.title()).toBe(`${await sample.getAttribute('data-sample')} · unspool`);
    await soon(() => page.locator('#summary').textContent()).toMatch(/(LSTM|GRU) \(\d+ units/);
    await click(page, 'Open another');
  }
});

test('files add up until they are a model', async () => {
  const recorded = readCase('mxnet', 'gluon_classifier');
  const folder = fixture('mxnet', 'gluon_classifier');
  const [symbol, params] = ['-symbol.json', '.params'].map((end) =>
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(end)),
    ),
  );
  const page = await openWith(symbol);
  await page.locator('.problem').first().waitFor();
  await drop(page, params);
  await page.getByText('2 files').waitFor();
  await expectCaseResults(recorded, await onnxruntimeRunner((await download(page, 'Download ONNX')).bytes));
});

test('what is saved has the name of the model', async () => {
  const page = await openWith(written('LICENSE', 'MIT'), copied(PITCH, 'net_v1.2.keras'));
  expect(await savedName(page)).toBe('net_v1.2.onnx');
  const tfjs = fixture('tensorflow/tfjs_graph');
  const files = readdirSync(tfjs, { recursive: true }).filter((name) => /model\.json$|shard|\.bin$/.test(name));
  await drop(page, ...files.toSorted().map((name) => join(tfjs, name)));
  await soon(() => page.title()).toBe('model · unspool');
  await drop(page, copied(dirname(TFLITE), 'keywords'));
  await soon(() => page.title()).toBe('keywords · unspool');
  expect(await savedName(page)).toBe('keywords.onnx');
});

test('two models are a choice, and a folder stands for the one below it', async () => {
  const page = await openWith(PITCH, copied(TFLITE, 'fused.tflite'));
  const choice = page.getByLabel('Which of the 2 models');
  for (const name of ['fused.tflite', 'pitch.keras']) {
    await choice.selectOption(name);
    expect(await savedName(page)).toBe(name.replace(/\w+$/, 'onnx'));
  }
  await drop(page, copied('examples/dates/saved_model', 'exports/reader'));
  await soon(() => page.title()).toBe('reader · unspool');
  await page.getByLabel('Shape of text').waitFor();
  expect(await choice.count()).toBe(0);
});

test('each model keeps its fields as files are added', async () => {
  const page = await openWith(PITCH);
  const add = async (path) => {
    const [chooser] = await Promise.all([page.waitForEvent('filechooser'), click(page, 'Add files')]);
    await chooser.setFiles(path);
  };
  const opset = async () => (await field(page, 'Opset')).inputValue();
  await page.getByLabel('Shape of samples').fill('1, 7, 16');
  await set(page, { Opset: '15' });
  await add(written('LICENSE', 'MIT'));
  await page.getByText('2 files').waitFor();
  await page.locator('.box').first().waitFor();
  await download(page, 'Download ONNX');
  expect(await outcome(page)).toContain('opset 15');

  await add(copied(TFLITE, 'fused.tflite'));
  await soon(() => page.title()).toBe('fused · unspool');
  expect(await opset()).toBe('');
  await page.getByLabel('Which of the 2 models').selectOption('pitch.keras');
  await page.locator('.label', { hasText: '1×7×16' }).first().waitFor();
  expect(await opset()).toBe('15');
});

test('an empty folder, Back and a lost server each lose no work', async () => {
  const page = await openWith(PITCH);
  await set(page, { Opset: '15' });
  const empty = scratchFolder()('empty');
  mkdirSync(empty);
  await drop(page, empty);
  await soon(() => outcome(page)).toBe('That folder holds no files.');

  await page.goBack();
  await click(page, 'Back to pitch');
  expect(await (await field(page, 'Opset')).inputValue()).toBe('15');

  // The importer of TFLite has yet to be fetched.
  await page.context().setOffline(true);
  await drop(page, TFLITE);
  await soon(() => page.locator('#picture').textContent()).toContain('its server has stopped');
  await page.context().setOffline(false);
  await click(page, 'Try again');
  await page.locator('.box.recurrent').first().waitFor();
});
