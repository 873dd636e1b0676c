// Which files a module fetches, and how its weights arrive.
import { spawnSync } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { toModule } from '../../src/analysis/measured.ts';
import { ownFile, stamped } from '../../src/backend/module/stamp.ts';
import { streamInto } from '../../src/runtime/load/files.ts';
import { modelFrom } from '../compile/support.ts';
import { writeAll } from '../support/c-driver.mjs';
import { scratchFolder } from '../support/onnx.ts';
import { RELAXED_SIMD_FLAGS } from './relaxed-simd.ts';

const MODEL = modelFrom('%x: float32[1, 70]', 'MatMul(%x, random[70, 300])');
const BYTES = "{ 'model.bin': read('model.bin'), 'model.wasm': read('model.wasm') }";

/** What the module opens, and the file whose code it runs, in an engine with relaxed SIMD. */
async function outcomeOf(start, change = () => {}) {
  const files = await toModule(MODEL);
  change(files);
  const at = scratchFolder();
  const main = `import fs from 'node:fs';
    import { load, loadSync } from './model.mjs';
    const read = fs.readFileSync;
    const opened = [];
    let ran;
    const { open } = fs.promises;
    fs.promises.open = (url) => (opened.push(String(url).replace(/.*\\//, '')), open(url));
    const note = (bytes) => (ran = bytes.length === read('model.wasm').length ? 'plain' : 'relaxed');
    const { compile, Module } = WebAssembly;
    WebAssembly.compile = (bytes) => (note(bytes), compile(bytes));
    WebAssembly.Module = new Proxy(Module, { construct: (_, [bytes]) => (note(bytes), new Module(bytes)) });
    const error = await (async () => ${start})().then(() => undefined, ({ message }) => message);
    console.log(JSON.stringify({ opened: opened.sort(), ran, error }));`;
  writeAll(at(), [...files, ['main.mjs', main]]);
  return JSON.parse(spawnSync(process.execPath, [...RELAXED_SIMD_FLAGS, 'main.mjs'], { cwd: at() }).stdout);
}

test.each([
  ['load()', ['model.bin', 'model.relaxed.wasm'], 'relaxed'],
  ["load({ files: { 'model.wasm': 'model.wasm' } })", ['model.bin', 'model.wasm'], 'plain'],
  [`loadSync({ files: ${BYTES} })`, [], 'plain'],
  [`loadSync({ files: { ...${BYTES}, 'model.relaxed.wasm': read('model.relaxed.wasm') } })`, [], 'relaxed'],
])('%s opens only what it runs', async (start, opened, ran) => {
  expect(await outcomeOf(start)).toEqual({ opened, ran });
});

test('a module that was deployed without its relaxed binary runs the plain one', async () => {
  expect(await outcomeOf('load()', (files) => files.delete('model.relaxed.wasm'))).toMatchObject({ ran: 'plain' });
});

test('so does one whose relaxed binary is left from another compile', async () => {
  const other = await toModule(modelFrom('%x: float32[1, 70]', 'MatMul(%x, random[70, 200])'));
  const mixing = (files) => files.set('model.relaxed.wasm', other.get('model.relaxed.wasm'));
  expect(await outcomeOf('load()', mixing)).toMatchObject({ ran: 'plain' });
});

test("a relaxed binary that the caller names must be the module's own", async () => {
  const { error } = await outcomeOf("load({ files: { 'model.relaxed.wasm': 'model.wasm' } })");
  expect(error).toMatch(/^model.relaxed.wasm .*is another module's/);
});

test.each([1, 3, 5, 11, 12, 16])(
  'a file that arrives in pieces of %i goes to its place, with progress',
  async (length) => {
    const content = Uint8Array.from({ length: 12 }, (_, i) => i + 1);
    const file = stamped(content);
    const pieces = new ReadableStream({
      start(stream) {
        for (let at = 0; at < file.length; at += length) stream.enqueue(file.slice(at, at + length));
        stream.close();
      },
    });
    vi.stubGlobal('fetch', async () => new Response(pieces));
    onTestFinished(() => vi.unstubAllGlobals());
    const target = new Uint8Array(20);
    const reports = [];
    await streamInto(target, ownFile('model.bin', file), 'https://example.test/model.bin', (report) =>
      reports.push(report),
    );
    expect([...target]).toEqual([...content, ...new Uint8Array(8)]);
    expect(reports).toHaveLength(Math.ceil(16 / length));
    expect(reports.at(-1)).toEqual({ loaded: 16, total: 16 });
  },
);
