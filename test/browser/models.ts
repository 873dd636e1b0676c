// A model for the browser tests, with onnxruntime's result, and code that runs it in each kind of scope.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { toModule } from '../../src/analysis/measured.ts';
import { modelFrom } from '../compile/support.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

export async function sample(nodes) {
  const model = modelFrom('%x: float32[N, 70]', nodes);
  const feeds = feedsOf(model, argumentsFor(model.graph, { N: 40 }));
  const { y0: expected } = await runInOnnxruntime(model, feeds);
  return {
    model,
    feeds: `{ x: { type: 'float32', data: Float32Array.of(${feeds.x.data}), dims: [${feeds.x.dims}] } }`,
    check: (results) => expectClose(results.y0, expected),
  };
}

/** Large enough for threads to share. */
export const DENSE = await sample('%p = MatMul(%x, random[70, 300]) Tanh(%p)');

/** A folder with these files, and the model's module under `model/`. */
export async function site(model, options, files = {}) {
  const at = scratchFolder();
  const module = [...(await toModule(model, options))].map(([name, content]) => [`model/${name}`, content]);
  for (const [name, content] of [...module, ...Object.entries(files)]) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  return at;
}

export const INDEX = '<link rel="icon" href="data:,"><script type="module" src="./main.js"></script>';

/** The scripts below leave a promise of the results in `outcome`. */
export async function outcomeOf(page) {
  await page.waitForFunction('globalThis.outcome !== undefined');
  return page.evaluate('outcome');
}

export const inPage = (feeds) => ({
  'index.html': INDEX,
  'main.js': `import { load } from './model/model.mjs';
    globalThis.outcome = load().then((model) => (globalThis.model = model).run(${feeds}));`,
});

export const inWorker = (feeds) => ({
  'index.html': INDEX,
  'main.js': `const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    globalThis.outcome = new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => (data instanceof Error ? reject(data) : resolve(data));
      worker.onerror = reject;
    });`,
  'worker.js': `import { load } from './model/model.mjs';
    load().then((model) => model.run(${feeds})).then(postMessage, postMessage);`,
});

/** `head` defines `processorUrl`, and `files` as a function that gives the module's files. */
export const inWorklet = (feeds, head) => ({
  'index.html': INDEX,
  'main.js': `${head}
    async function main() {
      const context = new OfflineAudioContext(1, 128, 16000);
      await context.audioWorklet.addModule(processorUrl);
      const node = new AudioWorkletNode(context, 'model', { processorOptions: { files: await files() } });
      node.connect(context.destination);
      return new Promise((resolve, reject) => {
        node.port.onmessage = ({ data }) => resolve(data);
        node.onprocessorerror = ({ message }) => reject(new Error(message));
        context.startRendering();
      });
    }
    globalThis.outcome = main();`,
  'processor.js': `import { loadSync } from './model/model.mjs';
    registerProcessor('model', class extends AudioWorkletProcessor {
      constructor({ processorOptions }) {
        super();
        this.model = loadSync(processorOptions);
      }
      process() {
        this.port.postMessage(this.model.run(${feeds}));
        return false;
      }
    });`,
});
