// What the browser benchmarks share: their options, and a served folder with a module and onnxruntime-web in it.
import { copyFileSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { serveFolder } from '../scripts/chromium.mjs';
import { load, sampleFeeds, toModule } from '../src/node/index.ts';
import { mapValues } from './timing.mjs';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    shape: { type: 'string', multiple: true, default: [] },
    pin: { type: 'string', multiple: true, default: [] },
    threads: { type: 'string', default: '1' },
    'no-relaxed-simd': { type: 'boolean' },
  },
});
export const paths = positionals;
export const threads = Number(flags.threads);

/** Seeded feeds, and the options that fix the model to them. `--shape` and `--pin` hold where it has such an input. */
async function specimen(path) {
  const names = (await load(path)).inputs.map(({ name }) => name);
  const given = (pairs) =>
    Object.fromEntries(pairs.map((pair) => pair.split('=')).filter(([name]) => names.includes(name)));
  const [shapes, pins] = [mapValues(given(flags.shape), (dims) => JSON.parse(`[${dims}]`)), given(flags.pin)];
  const feeds = sampleFeeds(await load(path, { shapes }));
  for (const [name, value] of Object.entries(pins)) feeds[name].data.fill(value);
  return { feeds, options: { shapes: mapValues(feeds, ({ dims }) => dims), pins } };
}

/** Serves the module, `model.onnx` and `ort/` while `action` runs. */
export async function withSite(path, action) {
  const { feeds, options } = await specimen(path);
  const files = await toModule(await load(path, options), { threads, relaxedSimd: !flags['no-relaxed-simd'] });
  const folder = mkdtempSync(join(tmpdir(), 'unspool-bench-'));
  const server = await serveFolder(folder, { isolated: true });
  try {
    for (const [name, content] of files) writeFileSync(join(folder, name), content);
    copyFileSync(path, join(folder, 'model.onnx'));
    copyFileSync(fileURLToPath(new URL('timing.mjs', import.meta.url)), join(folder, 'timing.mjs'));
    symlinkSync(dirname(createRequire(import.meta.url).resolve('onnxruntime-web')), join(folder, 'ort'), 'junction');
    return await action({ folder, url: server.url, feeds });
  } finally {
    server.close();
    rmSync(folder, { recursive: true });
  }
}
