// unspool/ort in Chromium, as it is bundled.
import { cpSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { openFolder } from './support.ts';

/** Its table is longer than a chunk of the browser's storage. */
const table = (last) => Tensor.generate('float32', [2_500_000], (i) => (i === 2_499_999 ? last : 0));
const lookUp = (last) => onnxFile(onnxGraph('i: int64[N]', ['y = Gather(w, i)'], 'y', { w: table(last) }));
const SUM = ['p = Gather(w, i)', 'q = Gather(w, j)', 'y = Add(p, q)'];
const MODELS = {
  'sum.onnx': onnxFile(onnxGraph('i: int64[N]; j: int64[N]', SUM, 'y', { w: table(3) })),
  '1.onnx': lookUp(1),
  '2.onnx': lookUp(2),
  'any-rank.onnx': onnxFile(onnxGraph('i: int64', ['y = Neg(i)'], 'y: int64')),
  'foreign.onnx': onnxFile(onnxGraph('i: int64[N]', ['y = my.Thing(i)'], 'y: int64[N]'), { domains: { my: 1 } }),
};

/** `visit` loads the page again, runs a model, and tells how many workers compiled. */
async function site({ head = '', isolated = false } = {}) {
  const at = scratchFolder();
  for (const name of ['web.js', 'worker.js']) cpSync(`dist/ort/bundle/${name}`, at(name));
  for (const [name, bytes] of Object.entries(MODELS)) writeFileSync(at(name), bytes);
  writeFileSync(at('index.html'), `<!doctype html>${head}<title>Sessions</title>`);
  const page = await openFolder(at(), { isolated });
  let workers = 0;
  page.on('worker', (worker) => {
    if (worker.url().endsWith('worker.js')) workers++;
  });
  async function visit(name, setUp = '') {
    await page.reload();
    workers = 0;
    const y = await page.evaluate(`(async () => {
      const { InferenceSession, Tensor, env } = await import('./web.js');
      ${setUp};
      const session = await InferenceSession.create('${name}');
      const { y } = await session.run({ i: new Tensor('int64', [-1]) });
      await session.release();
      return Number(y.data[0]);
    })()`);
    return [y, workers];
  }
  return { page, visit };
}

test.each([false, true])('a worker compiles on the first visit alone (isolated: %s)', async (isolated) => {
  const { visit } = await site({ isolated });
  const outcomes = [];
  for (const name of ['1.onnx', '2.onnx', '1.onnx', 'any-rank.onnx', 'any-rank.onnx'])
    outcomes.push(`${await visit(name, 'env.wasm.numThreads = 2')}`);
  expect(outcomes).toEqual(['1,1', '2,1', '1,0', '1,1', '1,0']);
});

test('a damaged entry is compiled again, and the least recently used makes room', async () => {
  const { page, visit } = await site();
  await visit('1.onnx');
  await page.evaluate(async () => {
    const cache = await caches.open('unspool');
    for (const request of await cache.keys()) {
      const bytes = new Uint8Array(await (await cache.match(request)).arrayBuffer());
      if (bytes.length > 1e6) await cache.put(request, new Response(bytes.fill(1, -100)));
    }
  });
  const outcomes = [];
  for (const name of ['1.onnx', '1.onnx', '2.onnx', '2.onnx', '1.onnx'])
    outcomes.push(`${await visit(name, 'env.cache.maxBytes = 15e6')}`);
  expect(outcomes).toEqual(['1,1', '1,0', '2,1', '2,0', '1,1']);
});

test('a page whose storage is full, or whose policy forbids workers, still runs', async () => {
  const full = 'Cache.prototype.put = () => Promise.reject(new DOMException("full", "QuotaExceededError"))';
  expect(await (await site()).visit('1.onnx', full)).toEqual([1, 1]);
  const head = `<meta http-equiv="Content-Security-Policy" content="worker-src 'none'">`;
  expect(await (await site({ head })).visit('1.onnx')).toEqual([1, 0]);
});

test('a session answers before its code has been stored', async () => {
  const { page } = await site();
  const y = await page.evaluate(`(async () => {
    const { InferenceSession, Tensor } = await import('./web.js');
    const { put } = Cache.prototype;
    Cache.prototype.put = function (request, response) {
      return request.headers?.get('x-size') > 1e6 ? new Promise(() => {}) : put.call(this, request, response);
    };
    const session = await InferenceSession.create('1.onnx');
    return (await session.run({ i: new Tensor('int64', [-1]) })).y.data[0];
  })()`);
  expect(y).toBe(1);
});

test('a session compiles again from the stored model, though that has been deleted', async () => {
  const { page } = await site();
  const y = await page.evaluate(`(async () => {
    const { InferenceSession, Tensor } = await import('./web.js');
    const bytes = new Uint8Array(await (await fetch('sum.onnx')).arrayBuffer());
    await (await InferenceSession.create(bytes)).release();
    const session = await InferenceSession.create(bytes);
    bytes.fill(0);
    const run = async (i, j) => (await session.run({ i: new Tensor('int64', i), j: new Tensor('int64', j) })).y.data;
    await new Promise((resolve) => setTimeout(resolve, 500));
    await caches.delete('unspool');
    return [...(await run([-1], [0, -1]))];
  })()`);
  expect(y).toEqual([3, 6]);
});

test("a program's own worker compiles by itself, into the page's cache", async () => {
  const { page, visit } = await site();
  const y = await page.evaluate(() => {
    const script = `import { InferenceSession, Tensor } from '${location.href}web.js';
      const session = await InferenceSession.create('${location.href}2.onnx');
      postMessage((await session.run({ i: new Tensor('int64', [-1]) })).y.data[0]);`;
    const worker = new Worker(URL.createObjectURL(new Blob([script], { type: 'text/javascript' })), { type: 'module' });
    return new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data)));
  });
  expect([y, await visit('2.onnx')]).toEqual([2, [2, 0]]);
});

test('an error in the worker keeps its code and its node', async () => {
  const { page } = await site();
  const error = await page.evaluate(`import('./web.js')
    .then((ort) => ort.InferenceSession.create('foreign.onnx'))
    .catch(({ name, code, message }) => ({ name, code, message }))`);
  expect(error).toEqual({
    name: 'UnspoolError',
    code: 'unsupported',
    message: expect.stringMatching(/foreign.onnx.*Thing/),
  });
});

test('a page that has no room for another session says what to do, and that works', async () => {
  const at = scratchFolder();
  cpSync('dist/ort/bundle/web.js', at('ort.js'));
  writeFileSync(at('index.html'), '<!doctype html><title>Sessions</title>');
  writeFileSync(at('m.onnx'), onnxFile(onnxGraph('x: float32[N]', ['y = Neg(x)'], 'y')));
  const outcome = await (await openFolder(at())).evaluate(`(async () => {
    const { InferenceSession, Tensor } = await import('./ort.js');
    const bytes = await (await fetch('m.onnx')).arrayBuffer();
    const sessions = [];
    let refusal;
    while (!refusal && sessions.length < 1000)
      await InferenceSession.create(bytes).then((session) => sessions.push(session), (error) => (refusal = error));
    for (const session of sessions) await session.release();
    const { y } = await (await InferenceSession.create(bytes)).run({ x: new Tensor('float32', [2]) });
    return { code: refusal?.code, message: refusal?.message, y: y.data[0] };
  })()`);
  expect(outcome).toEqual({ code: 'limit', message: expect.stringMatching(/about 120: release/), y: -2 });
});
