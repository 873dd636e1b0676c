// The cache of addons, among files and folders that are not as it left them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { compile, toModule } from '../../../src/node/index.ts';
import { modelFrom } from '../../compile/support.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../../support/onnx.ts';
import { describeWithCompiler } from './support.ts';

const NATIVE = { target: 'native' };
const negation = modelFrom('%x: float32[N]', 'Neg(%x)');

let at: ReturnType<typeof scratchFolder>;
const cache = (...names) => at('cache', 'unspool', 'addons', ...names);
beforeEach(() => {
  at = scratchFolder();
  vi.stubEnv('XDG_CACHE_HOME', at('cache'));
  vi.stubEnv('CFLAGS', '-O0');
});
afterEach(() => vi.unstubAllEnvs());

describeWithCompiler('the cache of addons', () => {
  test("it removes its own old entries, and none of the user's files, though it is a link to their folder", async () => {
    const theirs = ['notes.txt', 'binding.node', 'build-output/model.c', 'thesis/draft.txt'];
    for (const name of theirs) {
      mkdirSync(dirname(at('own', name)), { recursive: true, mode: 0o700 });
      writeFileSync(at('own', name), 'text');
    }
    mkdirSync(dirname(cache()), { recursive: true });
    symlinkSync(at('own'), cache());
    await toModule(negation, NATIVE);
    const before = readdirSync(cache());
    for (const name of before) utimesSync(cache(name), 0, 0);
    await toModule(modelFrom('%x: float32[N]', 'Abs(%x)'), NATIVE);
    expect(theirs.filter((name) => !existsSync(at('own', name)))).toEqual([]);
    expect(before.filter((name) => !existsSync(cache(name)))).toEqual([expect.stringMatching(/^[\da-f-]+\.node$/)]);
  });

  test.each([
    ['empty', (path) => truncateSync(path, 0)],
    ['cut short', (path) => truncateSync(path, 5000)],
    ['other bytes', (path) => writeFileSync(path, new Uint8Array(16), { flag: 'r+' })],
  ])('an entry that is %s is built again, to the same bytes', async (_, damage) => {
    const files = await toModule(negation, NATIVE);
    damage(cache(readdirSync(cache())[0]));
    expect(await toModule(negation, NATIVE)).toEqual(files);
    expect(readdirSync(cache())).toHaveLength(1);
  });

  test('a cache that others could replace is not used', async () => {
    mkdirSync(at('cache'));
    chmodSync(at('cache'), 0o777);
    mkdirSync(at('tmp'));
    vi.stubEnv('TMPDIR', at('tmp'));
    const runner = await compile(negation, NATIVE);
    expect(runner.run({ x: { data: Float32Array.of(2), dims: [1] } }).y0.data[0]).toBe(-2);
    expect(readdirSync(cache())).toEqual([]);
    chmodSync(at('tmp'), 0o777);
    await expect(compile(negation, NATIVE)).rejects.toThrow(/others can write to a folder above it/);
  });

  test.each(['SIGINT', 'SIGTERM'])('%s during a build leaves nothing', async (signal) => {
    writeFileSync(at('m.onnx'), onnxFile(onnxGraph('x: float32[N]', ['y = Neg(x)'], 'y')));
    writeFileSync(at('slow-cc'), `case "$*" in *-dM*) exec cc "$@";; esac; : >"${at('building')}"; exec sleep 60`);
    const args = ['dist/bin/unspool.js', 'compile', at('m.onnx'), '--target', 'native', '-o', at('out')];
    const child = spawn(process.execPath, args, {
      env: { ...process.env, CC: `sh ${at('slow-cc')}` },
      stdio: 'ignore',
    });
    await expect.poll(() => existsSync(at('building')), { timeout: 60_000 }).toBe(true);
    expect(readdirSync(cache())).toHaveLength(1);
    child.kill(signal);
    expect(await once(child, 'exit')).toEqual([null, signal]);
    expect([readdirSync(cache()), existsSync(at('out'))]).toEqual([[], false]);
  });
});
