// Each bundler builds the app for a page and for Node. Both run with the model and the plugin's cache out of reach.
import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { launchChromium, serveFolder } from '../chromium.mjs';
import { checkout, run } from '../installed.mjs';
import { ANSWER, answering, write } from './app.mjs';

const APP = `import { load } from '../dates?unspool';\n${answering('load()')}.then(console.log);\n`;
const WEIGHTS = 'variables.data-00000-of-00001';

const TYPED = `import { load } from '../dates?unspool';
export async function rank(): Promise<number> {
  using model = await load();
  // @ts-expect-error
  model.run({ text: { data: new Float32Array(1), dims: [1, 1] } });
  return Object.values(model.outputShapes({ text: { data: new Int32Array(1), dims: [1, 1] } }))[0].length;
}`;

async function printedBy(folder) {
  const [browser, server] = await Promise.all([launchChromium(), serveFolder(folder)]);
  try {
    const page = await browser.newPage();
    const printed = page.waitForEvent('console');
    const failed = page.waitForEvent('pageerror').then((error) => Promise.reject(error));
    const [message] = await Promise.all([Promise.race([printed, failed]), page.goto(server.url)]);
    return message.text();
  } finally {
    await Promise.all([browser.close(), server.close()]);
  }
}

/** `script` builds out/page/app.js and out/node/app.mjs or app.cjs, and prints any files that it would watch. */
const building = (script, { type = 'module', watches = true, files } = {}) =>
  async function check(project) {
    const at = (path) => join(project, path);
    for (const path of ['out', 'src', 'node_modules/.cache']) rmSync(at(path), { recursive: true, force: true });
    write(project, { 'src/app.js': APP, 'src/typed.ts': TYPED, 'build.mjs': script, ...files });
    const watched = run(project, process.execPath, 'build.mjs');
    assert.ok(!watches || watched.includes(WEIGHTS), 'the weights are not watched');
    const tsc = [join(checkout, 'node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--target', 'es2022'];
    run(project, process.execPath, ...tsc, '--module', 'preserve', 'src/typed.ts', 'src/dates.unspool.d.ts');

    rmSync(at('node_modules/.cache/unspool'), { recursive: true });
    renameSync(at('dates'), at('hidden'));
    const program = ['out/node/app.mjs', 'out/node/app.cjs'].map(at).find(existsSync);
    assert.equal(run(at('src'), process.execPath, program), ANSWER);
    write(project, {
      'out/page/index.html': `<link rel="icon" href="data:,"><script type="${type}" src="app.js"></script>`,
    });
    assert.equal(await printedBy(at('out/page')), ANSWER);
    renameSync(at('hidden'), at('dates'));
  };

/** esbuild does not say what it watches, so a model that is absent, then damaged, must each time start a new build. */
const WATCHING = `import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { context } from 'esbuild';
import unspool from 'unspool/esbuild';
rmSync('late.onnx', { force: true });
let onEnd;
const nextError = async () => (await new Promise((resolve) => (onEnd = resolve))).errors[0].text;
const plugins = [unspool(), { name: 'listener', setup: (build) => build.onEnd((result) => onEnd(result)) }];
const stdin = { contents: "import './late.onnx?unspool';", resolveDir: '.' };
const watcher = await context({ stdin, bundle: true, write: false, logLevel: 'silent', plugins });
setTimeout(() => assert.fail('no build was started'), 30_000).unref();
await Promise.all([nextError(), watcher.watch()]);
for (const text of ['cut', 'cut again']) {
  writeFileSync('late.onnx', text);
  assert.match(await nextError(), /late.onnx/);
}
await watcher.dispose();`;

export const BUNDLERS = {
  vite: {
    packages: ['vite'],
    check: building(
      `import { build } from 'vite';
      import unspool from 'unspool/vite';
      const building = (options, entryFileNames) => build({
        logLevel: 'warn',
        plugins: [unspool()],
        build: { ...options, rollupOptions: { input: 'src/app.js', output: { entryFileNames } } },
      });
      await building({ outDir: 'out/page' }, 'app.js');
      await building({ outDir: 'out/node', ssr: true }, 'app.mjs');`,
      { watches: false },
    ),
  },
  webpack: {
    packages: ['webpack'],
    check: building(`import { resolve } from 'node:path';
      import { promisify } from 'node:util';
      import unspool from 'unspool/webpack';
      import webpack from 'webpack';
      for (const [target, folder, filename] of [['web', 'page', 'app.js'], ['node', 'node', 'app.cjs']]) {
        const output = { path: resolve('out', folder), filename };
        const stats = await promisify(webpack)({ mode: 'production', performance: false, target, entry: './src/app.js', output, plugins: [unspool()] });
        if (stats.hasErrors() || stats.hasWarnings()) throw new Error(stats.toString());
        console.log(...stats.compilation.fileDependencies);
      }`),
  },
  rollup: {
    packages: ['rollup@4'],
    check: building(`import { rollup } from 'rollup';
      import unspool from 'unspool/rollup';
      const bundle = await rollup({ input: 'src/app.js', plugins: [unspool()], onwarn(warning) { throw warning; } });
      await bundle.write({ dir: 'out/page' });
      await bundle.write({ dir: 'out/node', format: 'cjs', entryFileNames: 'app.cjs' });
      console.log(...bundle.watchFiles);`),
  },
  esbuild: {
    packages: ['esbuild'],
    check: building(
      `import { build } from 'esbuild';
      import unspool from 'unspool/esbuild';
      for (const [platform, outfile] of [['browser', 'out/page/app.js'], ['node', 'out/node/app.cjs']]) {
        const { warnings } = await build({ entryPoints: ['src/app.js'], bundle: true, platform, outfile, plugins: [unspool()] });
        if (warnings.length > 0) process.exit(1);
      }
      await import('./watch.mjs');`,
      { type: 'text/javascript', watches: false, files: { 'watch.mjs': WATCHING } },
    ),
  },
};
