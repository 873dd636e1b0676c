// What a module allocates and frees, seen from a process that can call the collector.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { toModule } from '../../src/node/index.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { modelFrom } from '../compile/support.ts';
import { scratchFolder } from '../support/onnx.ts';

const model = modelFrom(
  '%x: float32[N, 70], %n: int64[]',
  '%y = MatMul(%x, random[70, 300]) %m = Neg(%n) return %y, %m',
);

async function printedBy(script, options, flags = [], compiled = model) {
  const at = scratchFolder();
  for (const [name, content] of await toModule(compiled, options)) writeFileSync(at(name), content);
  writeFileSync(
    at('main.mjs'),
    `import { load } from './model.mjs';
    const feedsFor = (N) => ({ x: { data: new Float32Array(N * 70), dims: [N, 70] }, n: { data: BigInt64Array.of(1n), dims: [] } });
    ${script}`,
  );
  const { stdout, stderr } = spawnSync(process.execPath, ['--expose-gc', ...flags, 'main.mjs'], {
    cwd: at(),
    encoding: 'utf8',
    timeout: 100_000,
  });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

// An optimiser removes some allocations, but an audio thread runs many calls before it does.
test.each([[['--no-opt']], [['--no-concurrent-recompilation']]])(
  'filling outputs allocates nothing, with %s',
  async (flags) => {
    const script = `const [model, feeds] = [await load(), feedsFor(1)];
    const outputs = model.run(feeds);
    function bytesPerCall(call, calls = 2000) {
      gc();
      const before = process.memoryUsage().heapUsed;
      for (let i = 0; i < calls; i++) call();
      return (process.memoryUsage().heapUsed - before) / calls;
    }
    const least = (call) => Math.min(...Array.from({ length: 6 }, () => bytesPerCall(call)));
    console.log(JSON.stringify([least(() => model.run(feeds, outputs)), least(() => model.run(feeds))]));`;
    const [filling, returning] = await printedBy(script, {}, [...flags, '--min-semi-space-size=16']);
    // The smallest object takes twelve bytes.
    expect(filling).toBeLessThan(4);
    expect(returning).toBeGreaterThan(100);
  },
);

test.each([
  ['model.dispose()', 1],
  ['model.dispose()', 2],
  ['model = undefined', 1],
  ['model = undefined', 2],
])('after %s, on %i threads, the memory, the workers and the last feeds go', async (ending, threads) => {
  const script = `const alive = new Set(['memory', 'feeds']);
    const registry = new FinalizationRegistry((name) => alive.delete(name));
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct(Memory, args) {
        const memory = new Memory(...args);
        registry.register(memory, 'memory');
        return memory;
      },
    });
    let workers = 0;
    process.on('worker', (worker) => {
      alive.add('worker');
      workers++;
      worker.on('exit', () => alive.delete('worker'));
    });
    let model = await load();
    (() => {
      const feeds = feedsFor(1);
      registry.register(feeds.x.data, 'feeds');
      model.run(feeds);
    })();
    ${ending};
    for (let i = 0; i < 400 && alive.size > 0; i++) await new Promise((done) => setTimeout(done, 25, gc()));
    console.log(JSON.stringify({ alive: [...alive], workers, held: typeof model }));`;
  expect(await printedBy(script, { threads })).toMatchObject({ alive: [], workers: threads - 1 });
});

test('a module with threads that is loaded and disposed of again and again does not pile up', async () => {
  const script = `import { readFileSync } from 'node:fs';
    const files = { 'model.bin': readFileSync('model.bin'), 'model.wasm': readFileSync('model.wasm') };
    const before = process.memoryUsage.rss();
    for (let i = 0; i < 40; i++) (await load({ files })).dispose();
    console.log((process.memoryUsage.rss() - before) / files['model.bin'].length);`;
  const large = modelFrom('%x: float32[N, 2048]', 'MatMul(%x, random[2048, 2048])');
  expect(await printedBy(script, { threads: 2 }, [], large)).toBeLessThan(20);
});

describeWithCompiler('an addon', () => {
  test('frees an arena as soon as it is outgrown or disposed of', async () => {
    vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
    onTestFinished(() => vi.unstubAllEnvs());
    const script = `const model = await load();
      const before = process.memoryUsage.rss();
      const held = () => (process.memoryUsage.rss() - before) / 2 ** 20;
      for (let rows = 1000; rows < 150_000; rows = Math.ceil(rows * 1.51)) model.outputShapes(feedsFor(rows));
      const grown = held();
      model.dispose();
      console.log(JSON.stringify([grown, held()]));`;
    // The last arena takes 198 MiB, and all of them together 580.
    const [grown, disposed] = await printedBy(script, { target: 'native' });
    expect(grown).toBeLessThan(300);
    expect(disposed).toBeLessThan(100);
  });
});
