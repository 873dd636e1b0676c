// The main job, as a program that has installed the package does it. scripts/check-package.mjs runs this.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { compile, load, toDiagram, toHtml, toOnnx, UnspoolError } from 'unspool';
import { InferenceSession } from 'unspool/ort';
import { load as loadModule } from './module/model.mjs';
import * as inBrowser from './web/library.js';

const { Tensor } = createRequire(import.meta.url)('unspool/ort/wasm');
const codes = Int32Array.from('the 3rd of feb 2031', (character) => character.charCodeAt(0));
const feeds = { text: new Tensor('int32', codes, [1, codes.length]) };

const model = await load('dates');
const { bytes } = await toOnnx(model);
assert.deepEqual(Buffer.from(bytes), readFileSync('dates.onnx'));

const runners = {
  'the library': await compile(model),
  'the library, bundled for a browser': await inBrowser.compile(await inBrowser.load(bytes)),
  'the compiled module': await loadModule(),
  'unspool/ort': await InferenceSession.create('dates.onnx'),
};
for (const [name, runner] of Object.entries(runners))
  assert.equal((await runner.run(feeds)).digits.data.join(''), '20310203', name);

assert.match(await toHtml(toDiagram(model)), /LSTM/);
await assert.rejects(load('absent'), (error) => error instanceof UnspoolError && error.code === 'io');
