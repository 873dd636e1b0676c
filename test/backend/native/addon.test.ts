import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { compile as compileAnywhere } from '../../../src/api/index.ts';
import { unitsFor } from '../../../src/backend/native/units.ts';
import { weightWriter } from '../../../src/compile/memory/plan.ts';
import { findNativeBackend } from '../../../src/node/compile.ts';
import { compile, toModule } from '../../../src/node/index.ts';
import { build, compiledModel } from '../../../src/pipelines/compile.ts';
import { engineOfAddon } from '../../../src/runtime/load/addon.ts';
import { modelFrom } from '../../compile/support.ts';
import { writeAll } from '../../support/c-driver.mjs';
import { argumentsFor, expectClose, feedsOf } from '../../support/graphs.ts';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { describeWithCompiler } from './support.ts';

const NATIVE = { target: 'native' };
const negation = modelFrom('%x: float32[N]', 'Neg(%x)');

const cache = (...names) => join(process.env.XDG_CACHE_HOME, 'unspool', 'addons', ...names);
beforeEach(() => {
  vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
  vi.stubEnv('CFLAGS', '-O1 -Wall -Wextra -Werror');
});
afterEach(() => vi.unstubAllEnvs());

describeWithCompiler('native addons', () => {
  test('threads share products and reductions, at sizes that change', async () => {
    const model = modelFrom('%x: float32[N, 210]', '%p = MatMul(%x, random[210, 243]) %s = Softmax(%p) return %p, %s');
    const [runner, oracle] = [await compile(model, { ...NATIVE, threads: 3 }), await onnxruntimeRunner(model)];
    for (const N of [3, 141, 0, 20]) {
      const feeds = feedsOf(model, argumentsFor(model.graph, { N }));
      const results = runner.run(feeds);
      for (const [name, want] of Object.entries(await oracle(feeds))) expectClose(results[name], want, { atol: 1e-4 });
    }
    runner.dispose();
    expect(() => runner.run({})).toThrow(/disposed/);
  });

  test('a long source is built in several units', async () => {
    const model = modelFrom('%x: float32[N, 210]', '%p = MatMul(%x, random[210, 243]) Softmax(%p)');
    const { backend, addonOf } = await findNativeBackend({ ...NATIVE, threads: 2 }, false);
    const { source, manifest, weights } = build(model, backend, { ...NATIVE, threads: 2 });
    const long = `${source}/*${' '.repeat(100_000)}*/\n`;
    expect(unitsFor(long, 2)).toBe(2);
    const runner = compiledModel(manifest, engineOfAddon(await addonOf(long), weightWriter(weights)));
    const feeds = feedsOf(model, argumentsFor(model.graph, { N: 141 }));
    expectClose(runner.run(feeds).y0, (await (await onnxruntimeRunner(model))(feeds)).y0);
    runner.dispose();
  });

  test('memory grows in the middle of a call, and a failure leaves the model usable', async () => {
    const runner = await compile(
      modelFrom('%x: int32[2], %n: int64[1], %i: int32[]', '%g = Gather(%x, %i) Expand(%g, %n)'),
      NATIVE,
    );
    const run = (n, i) =>
      runner.run({
        x: { data: Int32Array.of(5, 6), dims: [2] },
        n: { data: BigInt64Array.of(n), dims: [1] },
        i: { data: Int32Array.of(i), dims: [] },
      }).y0.data;
    expect(run(2n, 0)).toEqual(Int32Array.of(5, 5));
    expect(() => run(5000n, 2)).toThrow(
      expect.objectContaining({ code: 'runtime', message: expect.stringMatching(/out of range/) }),
    );
    expect(run(30000n, 1)).toEqual(new Int32Array(30000).fill(6));
  });

  test('a module stands alone, and its addon is built once, in a private cache', async () => {
    const at = scratchFolder();
    const files = await toModule(negation, NATIVE);
    const built = () => readdirSync(cache()).map((name) => statSync(cache(name)).ino);
    const first = built();
    await compile(negation, NATIVE);
    expect([first.length, built()]).toEqual([1, first]);

    const main = `import { load, loadSync } from './model.mjs';
      for (const model of [await load(), loadSync()]) console.log(...model.run({ x: { data: Float32Array.of(1, -2), dims: [2] } }).y0.data);
      try { loadSync({ files: { 'model.node': 'absent.node' } }); } catch ({ code }) { console.log(code); }`;
    writeAll(at(), [...files, ['main.mjs', main]]);
    expect(execFileSync(process.execPath, [at('main.mjs')], { encoding: 'utf8' })).toBe('-1 2\n-1 2\nio\n');

    chmodSync(cache(), 0o777);
    await expect(compile(negation, NATIVE)).rejects.toThrow(/others can write/);
  });
});

test('without a compiler, one sentence points to WebAssembly', async () => {
  vi.stubEnv('CC', cache('absent'));
  await expect(compile(negation, NATIVE)).rejects.toThrow(/^[^\n]*use `target: 'wasm'`$/);
});

test('the library for browsers refuses native code', () =>
  expect(compileAnywhere(negation, NATIVE)).rejects.toThrow(/only in Node/));
