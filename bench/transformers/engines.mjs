// The places where a visit runs. Each gives a function that makes one visit, with `profile` as its cache.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'vite';
import { launchChromiumWith, serveFolder } from '../../scripts/chromium.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export function inNode(folder, entry) {
  const alias = entry && createRequire(import.meta.url).resolve(entry);
  return {
    async visit(settings, profile) {
      const input = JSON.stringify({ ...settings, folder, alias });
      const env = { ...process.env, XDG_CACHE_HOME: profile };
      return JSON.parse(execFileSync(process.execPath, [here('in-node.mjs')], { input, env, stdio: 'pipe' }));
    },
    close() {},
  };
}

/** The stock package would fetch its WebAssembly from another host. Here it comes from loopback, as the models do. */
const pageScript = (isStock) => `import { visit } from './tasks.mjs';
globalThis.visit = async (settings) => {
  const held = [];
  new PerformanceObserver((list) => held.push(...list.getEntries())).observe({ type: 'longtask' });
  // The browser joins a download's bytes in one task, and settles its promise just after that. No engine has a say.
  const downloads = [];
  const { arrayBuffer } = Response.prototype;
  Response.prototype.arrayBuffer = function () {
    return arrayBuffer.call(this).finally(() => downloads.push(performance.now()));
  };
  const start = performance.now();
  const transformers = await import('@huggingface/transformers');
  const { env } = transformers;
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: '/models/', useBrowserCache: false });
  const stem = location.origin + '/ort/ort-wasm-simd-threaded.asyncify';
  if (${isStock}) env.backends.onnx.wasm.wasmPaths = { mjs: stem + '.mjs', wasm: stem + '.wasm' };
  const outcome = await visit(transformers, settings, start);
  await new Promise((resolve) => setTimeout(resolve, 50));
  const longest = (marks) => Math.max(0, ...held.map(({ startTime, duration }) => {
    const end = Math.min(startTime + duration, outcome.loaded);
    return end - Math.max(startTime, ...marks.filter((mark) => mark <= end + 20));
  }));
  return { ...outcome, held: longest([]), heldBesidesDownloads: longest(downloads) };
};`;

export async function inPage(folder, isStock) {
  const root = join(folder, isStock ? 'stock-page' : 'unspool-page');
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root);
  writeFileSync(join(root, 'index.html'), '<!doctype html><script type="module" src="./main.js"></script>');
  writeFileSync(join(root, 'main.js'), pageScript(isStock));
  copyFileSync(here('tasks.mjs'), join(root, 'tasks.mjs'));
  const alias = isStock ? {} : { 'onnxruntime-web/webgpu': here('../../dist/ort/bundle/web.js') };
  await build({ root, configFile: false, logLevel: 'error', resolve: { alias } });
  symlinkSync(join(folder, 'models'), join(root, 'dist/models'), 'junction');
  symlinkSync(join(folder, 'node_modules/onnxruntime-web/dist'), join(root, 'dist/ort'), 'junction');
  const server = await serveFolder(join(root, 'dist'));
  return {
    async visit(settings, profile) {
      const browser = await launchChromiumWith(profile);
      try {
        const page = await browser.newPage();
        await page.goto(server.url);
        return await page.evaluate((given) => globalThis.visit(given), settings);
      } finally {
        await browser.close();
      }
    },
    close: server.close,
  };
}
