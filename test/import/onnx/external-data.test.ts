import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readAll } from '../../../src/base/bytes.ts';
import { load, runReference, toOnnx } from '../../../src/node/index.ts';
import { folderOf } from '../../support/files.ts';
import { expectClose, randomTensor } from '../../support/graphs.ts';
import { externalTensor, onnxFile, onnxGraph } from '../../support/onnx.ts';
import { runInOnnxruntime } from '../../support/onnxruntime.ts';

const w = randomTensor('float32', [20, 30]);
const DATA = Buffer.concat([Buffer.alloc(6), w.bytes()]);
const feeds = { x: { type: 'float32', data: randomTensor('float32', [2, 20]).data, dims: [2, 20] } };

const product = (weights) => onnxFile(onnxGraph('x: float32[N, 20]', ['y = MatMul(x, w)'], 'y', { w: weights }));
const modelAt = (location, entries = {}) => product(externalTensor(w.dims, { location, offset: 6, ...entries }));

const expectProduct = async ({ y }) => expectClose(y, (await runInOnnxruntime(product(w), feeds)).y);

test('it is found beside the file, in the folder, among bytes, or where the user says', async () => {
  const files = { 'm.onnx': modelAt('sub/w.bin'), 'sub/w.bin': DATA };
  const at = folderOf(files);
  for (const source of [at('m.onnx'), at(), files]) await expectProduct(runReference(await load(source), feeds));
  await expectProduct(runReference(await load(files['m.onnx'], { weights: at('sub/w.bin') }), feeds));
});

test('it is written where asked, for onnxruntime to read', async () => {
  const { bytes, externalData } = await toOnnx(await load(product(w)), { externalData: true, externalDataName: 'w' });
  expect(bytes.length).toBeLessThan(500);
  const at = folderOf({ 'm.onnx': bytes, w: readAll(externalData.get('w')) });
  await expectProduct(await runInOnnxruntime(at('m.onnx'), feeds));
});

test('it is brought inside a model that is small', async () => {
  const { bytes, externalData } = await toOnnx(await load({ 'm.onnx': modelAt('w'), w: DATA }));
  expect(externalData.size).toBe(0);
  await expectProduct(await runInOnnxruntime(bytes, feeds));
});

test("a path that leaves the model's folder is refused", async () => {
  const at = folderOf({ 'w.bin': DATA, 'model/link': { linkTo: 'w.bin' } });
  for (const location of ['../w.bin', 'a/../../w.bin', '..\\w.bin', at('w.bin'), 'link']) {
    writeFileSync(at('model/m.onnx'), modelAt(location));
    for (const source of [at('model/m.onnx'), at('model')])
      await expect(load(source)).rejects.toThrow(/leaves the model's folder/);
  }
  const options = { externalData: true, externalDataName: '../w' };
  await expect(toOnnx(await load(product(w)), options)).rejects.toThrow(/leaves the model's folder/);
});

test('a model and its data may both be links into one cache', async () => {
  const links = { 'snapshot/m.onnx': { linkTo: 'blobs/1' }, 'snapshot/w': { linkTo: 'blobs/2' } };
  const at = folderOf({ 'blobs/1': modelAt('w'), 'blobs/2': DATA, ...links });
  await expectProduct(runReference(await load(at('snapshot/m.onnx')), feeds));
});

test.each([
  [modelAt('other'), /'other' belongs to the model and is missing/],
  [modelAt('w', { offset: 10 }), /ends early/],
  [modelAt('w', { offset: -1 }), /offset of external data/],
  [modelAt('w', { length: 8 }), /needs 2400 bytes/],
])('data that is missing or does not fit is refused: %#', async (bytes, message) => {
  await expect(load({ 'm.onnx': bytes, w: DATA })).rejects.toThrow(message);
});
