// Chromium as a host: one page times a specimen's module beside onnxruntime-web and, for TFLite, LiteRT.js.
import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { launchChromium, serveFolder } from '../scripts/chromium.mjs';
import { flags } from './specimens.mjs';
import { liteRtForPages, ownFile } from './supplies.mjs';

const IMPORTS = { '@litertjs/wasm-utils': '/litert/wasm-utils/dist/index.js' };

/** Serves a specimen's folder, with onnxruntime-web in `ort/`, while `action` runs on its URL. */
export async function withSite({ folder }, action) {
  const page = `<!doctype html><script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;
  writeFileSync(join(folder, 'index.html'), page);
  copyFileSync(ownFile('timing.mjs'), join(folder, 'timing.mjs'));
  symlinkSync(dirname(createRequire(import.meta.url).resolve('onnxruntime-web')), join(folder, 'ort'), 'junction');
  const server = await serveFolder(folder, { isolated: true });
  try {
    return await action(server.url);
  } finally {
    server.close();
  }
}

async function inPage({ specimen, withLiteRt }) {
  const { feeds, threads } = specimen;
  const served = (path) => import(path);
  const { onnxruntimeTimer, race, timerFor } = await served('/timing.mjs');
  const model = await (await served('/model.mjs')).load();
  const ort = await served('/ort/ort.wasm.min.mjs');
  ort.env.wasm.numThreads = threads;
  const timers = {
    unspool: timerFor(() => model.run(feeds)),
    'onnxruntime-web': await onnxruntimeTimer(ort, '/model.onnx', specimen, model),
  };
  if (withLiteRt) {
    const { loadAndCompile, loadLiteRt, Tensor } = await served('/litert/core/dist/index.js');
    await loadLiteRt('/litert/core/wasm/', { threads: threads > 1 });
    const compiled = await loadAndCompile('/model.tflite', {
      accelerator: 'wasm',
      cpuOptions: { numThreads: threads },
    });
    const tensors = Object.values(feeds).map(({ data, dims }) => new Tensor(data, dims));
    timers.LiteRT = timerFor(async () => {
      const outputs = await compiled.run(tensors);
      await Promise.all(outputs.map((output) => output.data()));
      for (const output of outputs) output.delete();
    });
  }
  return race(timers, threads);
}

export async function timeInChromium(specimen) {
  const withLiteRt = specimen.isTflite && !flags['only-onnxruntime'];
  if (withLiteRt) symlinkSync(await liteRtForPages(), join(specimen.folder, 'litert'), 'junction');
  return withSite(specimen, async (url) => {
    const browser = await launchChromium();
    try {
      const page = await browser.newPage();
      await page.goto(url);
      return await page.evaluate(inPage, { specimen, withLiteRt });
    } finally {
      await browser.close();
    }
  });
}
