// The standalone module in Chromium, served as it was written.
import { describe, expect, test } from 'vitest';
import { DENSE, INDEX, inPage, inWorker, inWorklet, outcomeOf, sample, site } from './models.ts';
import { openFolder } from './support.ts';

const { model, feeds, check } = DENSE;

const EMBEDDED = "const [processorUrl, files] = ['./processor.js', () => ({})];";
const FETCHED = `const processorUrl = './processor.js';
  const bytes = async (name) => (await fetch('./model/' + name)).arrayBuffer();
  const files = async () => ({ 'model.wasm': await bytes('model.wasm'), 'model.bin': await bytes('model.bin') });`;

const open = async (files, options, serving = {}) => openFolder((await site(model, options, files))(), serving);

describe.each([
  ['a page', () => inPage(feeds)],
  ['a worker', () => inWorker(feeds)],
  ['an AudioWorklet', ({ singleFile }) => inWorklet(feeds, singleFile ? EMBEDDED : FETCHED)],
])('in %s', (_, scriptsFor) => {
  test.each([
    ['separate files', {}, false],
    ['a single file', { singleFile: true }, false],
    ['threads, isolated', { threads: 2 }, true],
    ['threads, not isolated', { threads: 2 }, false],
  ])('%s', async (_, options, isolated) => {
    check(await outcomeOf(await open(scriptsFor(options), options, { isolated })));
  });
});

test.each([
  [true, 2],
  [false, 0],
])('where isolation is %s, three threads take %i workers', async (isolated, workers) => {
  const page = await open(inPage(feeds), { threads: 3 }, { isolated });
  check(await outcomeOf(page));
  await expect.poll(() => page.workers().length, { timeout: 30_000 }).toBe(workers);
});

test.each(['model.dispose()', 'model = undefined'])('workers end after %s', async (ending) => {
  const page = await open(inPage(feeds), { threads: 2 }, { isolated: true });
  await outcomeOf(page);
  await expect.poll(() => page.workers().length, { timeout: 30_000 }).toBe(1);
  await page.evaluate(ending);
  const workersLeft = () => page.requestGC().then(() => page.workers().length);
  await expect.poll(workersLeft, { timeout: 30_000 }).toBe(0);
});

test('under the Content Security Policy that the manual gives', async () => {
  const policy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; worker-src blob:";
  const index = `<meta http-equiv="Content-Security-Policy" content="${policy}">${INDEX}`;
  const page = await open({ ...inPage(feeds), 'index.html': index }, { threads: 2 }, { isolated: true });
  check(await page.evaluate('outcome'));
  await expect.poll(() => page.workers().length, { timeout: 30_000 }).toBe(1);
});

test('relaxed SIMD is used', async () => {
  const page = await open({}, { relaxedSimd: true });
  const [results, accepted] = await page.evaluate(`(async () => {
    const { compile } = WebAssembly;
    let given;
    WebAssembly.compile = (bytes) => compile((given = bytes));
    const model = await (await import('./model/model.mjs')).load();
    const relaxed = new Uint8Array(await (await fetch('./model/model.relaxed.wasm')).arrayBuffer());
    return [model.run(${feeds}), String(given) === String(relaxed)];
  })()`);
  expect(accepted).toBe(true);
  check(results);
});

test('bytes multiply exactly under relaxed SIMD, before and after the engine has optimised them', async () => {
  // Neighbours at the ends of the range are what an instruction that saturates or wraps gets wrong.
  const weights = Array.from({ length: 70 * 24 }, (_, i) => [-128, 127, ((i * 89) % 256) - 128][i % 3]);
  const bytes = await sample(
    `%q = QuantizeLinear(%x, float32[]{0.00390625}, uint8[]{128}) %p = MatMulInteger(%q, int8[70, 24]{${weights}})
     Cast(%p, to="float32")`,
  );
  const page = await openFolder((await site(bytes.model, {}))());
  const results = await page.evaluate(`(async () => {
    const model = await (await import('./model/model.mjs')).load();
    const feeds = ${bytes.feeds};
    const first = structuredClone(model.run(feeds));
    for (let i = 0; i < 2000; i++) model.run(feeds);
    await new Promise((resolve) => setTimeout(resolve, 200));
    return [first, model.run(feeds)];
  })()`);
  for (const each of results) bytes.check(each);
});
