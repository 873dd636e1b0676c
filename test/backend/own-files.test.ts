// A module runs with its own files and no others.
import { spawnSync } from 'node:child_process';
import { createServer } from 'node:http';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { ownFile } from '../../src/backend/module/stamp.ts';
import { moduleFiles } from '../../src/backend/wasm/files.ts';
import { toModule } from '../../src/node/index.ts';
import { fetchFile } from '../../src/runtime/load/files.ts';
import { modelFrom } from '../compile/support.ts';
import { buildDriver, writeAll } from '../support/c-driver.mjs';
import { scratchFolder } from '../support/onnx.ts';
import { describeWithCompiler } from './native/support.ts';

const weights = (middle) => Array.from({ length: 64 }, (_, i) => (i === 37 ? middle : i + 0.25));
const modelWith = (middle, op) =>
  modelFrom('%x: float32[1, 8]', `%p = MatMul(%x, float32[8, 8]{${weights(middle).join(', ')}}) ${op}(%p)`);
const OWN = modelWith(1, 'Floor');
const RETRAINED = modelWith(-1, 'Floor');
const OTHER_CODE = modelWith(1, 'Ceil');

beforeEach(() => vi.stubEnv('XDG_CACHE_HOME', scratchFolder()()));
afterEach(() => vi.unstubAllEnvs());

/** What each way of loading says, where one file's bytes are replaced. */
function outcomesWith(files, name, bytes) {
  const at = scratchFolder();
  const given = [...files.keys()].filter((file) => /\.(bin|wasm)$/.test(file));
  const main = `import { readFileSync } from 'node:fs';
    import { load, loadSync } from './model.mjs';
    const files = Object.fromEntries(${JSON.stringify(given)}.map((name) => [name, readFileSync(name)]));
    for (const start of [() => load(), () => load({ files }), async () => loadSync({ files })])
      console.log(await start().then(() => 'loaded', ({ code, message }) => code + ': ' + message));`;
  writeAll(at(), [...files, [name, bytes], ['main.mjs', main]]);
  return spawnSync(process.execPath, ['main.mjs'], { cwd: at(), encoding: 'utf8' }).stdout.split('\n', 3);
}

async function expectRefused(name, other, options) {
  const files = await toModule(OWN, options);
  const own = files.get(name);
  const stale = (await toModule(other, options)).get(name);
  expect(stale.length).toBe(own.length);
  expect(outcomesWith(files, name, own)).toEqual(['loaded', 'loaded', 'loaded']);
  const refusal = expect.stringMatching(`^io: ${name} .*is another module's`);
  for (const bytes of [stale, own.subarray(0, own.length - 4096)])
    expect(outcomesWith(files, name, bytes)).toEqual([refusal, refusal, refusal]);
}

test.each([
  ['model.bin', RETRAINED, {}],
  ['model.wasm', OTHER_CODE, { relaxedSimd: false }],
])("WebAssembly refuses another's %s", expectRefused);

test('the same model gives the same bytes, and other weights the same code', async () => {
  const files = await toModule(OWN, { threads: 2 });
  expect(await toModule(modelWith(1, 'Floor'), { threads: 2 })).toEqual(files);
  expect((await toModule(RETRAINED, { threads: 2 })).get('model.wasm')).toEqual(files.get('model.wasm'));
});

test("a server's page is called one, and no error holds a URL's secrets", async () => {
  const server = createServer(({ url }, reply) =>
    url.startsWith('/model.wasm')
      ? reply.end('\ufeff\n<!DOCTYPE html><title>Home</title>')
      : reply.writeHead(403).end(),
  );
  await new Promise((ready) => server.listen(0, '127.0.0.1', ready));
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const own = ownFile('model.wasm', (await toModule(OWN)).get('model.wasm'));
  const outcome = (url) => fetchFile(own, url).catch(({ message }) => message);
  expect(await outcome(`http://${host}/model.wasm?sig=SECRET`)).toBe(
    `model.wasm from http://${host}/model.wasm is an HTML page`,
  );
  expect(await outcome(new URL(`http://${host}/gone?sig=SECRET#SECRET`))).toBe(
    `cannot load model.wasm from http://${host}/gone: status 403`,
  );
  expect(await outcome(`http://me:SECRET@${host}/model.wasm`)).toMatch(/^cannot load model.wasm from (?!.*SECRET)/);
});

test('a single file that no engine could read is refused', () => {
  const compiled = { binaries: () => new Map([['model.wasm', new Uint8Array(8)]]) };
  expect(() => moduleFiles(compiled, { file: new Uint8Array(401e6) }, { singleFile: true })).toThrow(
    /401 MB.*\n.*`singleFile`/,
  );
});

describeWithCompiler('native code and C', () => {
  test.each([
    ['model.bin', RETRAINED],
    ['model.node', OTHER_CODE],
  ])("an addon refuses another's %s", (name, other) => expectRefused(name, other, { target: 'native' }));

  test("C refuses another's weights and header", async () => {
    const options = { target: 'c', externalWeights: true };
    const files = await toModule(OWN, options);
    const statusWith = (name, content) =>
      buildDriver(
        new Map([...files, [name, content]]),
        scratchFolder()(),
      )([[{ data: new Float32Array(8), dims: [1, 8] }]])[0];
    const own = files.get('model.bin');
    expect(statusWith('model.bin', own).status).toBe(0);
    for (const bytes of [(await toModule(RETRAINED, options)).get('model.bin'), own.slice().fill(0, 200)])
      expect(statusWith('model.bin', bytes)).toEqual({ status: 4, error: expect.stringContaining('model.bin') });
    const header = (await toModule(modelFrom('%x: float32[1, 8]', 'Neg(%x)'), options)).get('model.h');
    expect(() => statusWith('model.h', header)).toThrow(/model.h is another model's/);
  });
});
