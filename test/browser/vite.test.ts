// Modules and the library in a Vite app that has no configuration.
import { mkdirSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, test } from 'vitest';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { DENSE, INDEX, inPage, inWorker, inWorklet, outcomeOf, sample, site } from './models.ts';
import { VITE_MODES } from './support.ts';

// The recipes in docs/deployment.md.
const SINGLE_FILE = `import processorUrl from './processor.js?worker&url';
  const files = () => ({});`;
const SEPARATE_FILES = `import processorUrl from './processor.js?worker&url';
  import binUrl from './model/model.bin?url';
  import wasmUrl from './model/model.wasm?url';
  const bytes = async (url) => (await fetch(url)).arrayBuffer();
  const files = async () => ({ 'model.wasm': await bytes(wasmUrl), 'model.bin': await bytes(binUrl) });`;

// Vite turns files under 4 kB into data: URLs.
const [SMALL, WEIGHTLESS] = [await sample('MatMul(%x, random[70, 3])'), await sample('Tanh(%x)')];

describe.each(Object.keys(VITE_MODES))('%s', (mode) => {
  test.each([
    ['a page', DENSE, inPage, {}],
    ['small files', SMALL, inPage, {}],
    ['no weights', WEIGHTLESS, inPage, {}],
    ['threads and relaxed SIMD', DENSE, inPage, { threads: 2, relaxedSimd: true }],
    ['a worker', DENSE, inWorker, {}],
    ['an AudioWorklet', DENSE, (feeds) => inWorklet(feeds, SEPARATE_FILES), {}],
    ['an AudioWorklet, from a single file', DENSE, (feeds) => inWorklet(feeds, SINGLE_FILE), { singleFile: true }],
  ])('%s', async (_, { model, feeds, check }, scripts, options) => {
    check(await outcomeOf(await VITE_MODES[mode](await site(model, options, scripts(feeds)))));
  });

  test('the library, and unspool/ort', async () => {
    const at = await site(
      DENSE.model,
      {},
      {
        'index.html': INDEX,
        'public/m.onnx': (await toOnnx(DENSE.model)).bytes,
        'main.js': `import { compile, load, toModule, toOnnx } from 'unspool';
        import { InferenceSession, Tensor } from 'unspool/ort/wasm';
        async function main() {
          const [feeds, model] = [${DENSE.feeds}, await load('m.onnx')];
          const session = await InferenceSession.create((await toOnnx(model)).bytes);
          const { type, data, dims } = (await session.run({ x: new Tensor(feeds.x.data, feeds.x.dims) })).y0;
          const script = (await toModule(model, { singleFile: true })).get('model.mjs');
          const written = await import(/* @vite-ignore */ URL.createObjectURL(new Blob([script], { type: 'text/javascript' })));
          return [(await compile(model)).run(feeds), written.loadSync().run(feeds), { y0: { type, data, dims } }];
        }
        globalThis.outcome = main();`,
      },
    );
    mkdirSync(at('node_modules'));
    symlinkSync(resolve('.'), at('node_modules', 'unspool'), 'junction');
    const [compiled, written, throughOrt] = await outcomeOf(await VITE_MODES[mode](at));
    for (const results of [compiled, written, throughOrt]) DENSE.check(results);
  });
});
