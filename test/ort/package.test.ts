// unspool/ort as it is built, and as a program that has installed the package meets it.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { useScratchCache } from './support.ts';

useScratchCache();

function inProject(files, args) {
  const at = scratchFolder();
  mkdirSync(at('node_modules'));
  symlinkSync(resolve('.'), at('node_modules', 'unspool'), 'junction');
  for (const [name, content] of Object.entries(files)) writeFileSync(at(name), content);
  const { stdout, stderr } = spawnSync(process.execPath, args, { cwd: at(), encoding: 'utf8' });
  return stdout + stderr;
}

test('import and require, with subpaths, give one module', () => {
  const files = {
    'm.onnx': onnxFile(onnxGraph('x: float32[N]', ['y = Neg(x)'], 'y')),
    'main.mjs': `import { createRequire } from 'node:module';
      import ort, { InferenceSession } from 'unspool/ort';
      const { Tensor, env } = createRequire(import.meta.url)('unspool/ort/wasm');
      env.wasm.numThreads = 2;
      const { y } = await (await InferenceSession.create('m.onnx')).run({ x: new Tensor('float32', [1, -2]) });
      console.log(y instanceof ort.Tensor, String(y.data));`,
  };
  expect(inProject(files, ['main.mjs'])).toBe('true -1,2\n');
});

test('its types', () => {
  const source = `import * as ort from 'unspool/ort';
    export async function main(options: ort.InferenceSession.SessionOptions): Promise<ort.Tensor.Type> {
      ort.env.wasm.wasmPaths = '/';
      const session: ort.InferenceSession = await ort.InferenceSession.create('m.onnx', options);
      const x = new ort.Tensor('float32', [1, 2]);
      const data: Float32Array = x.data;
      // @ts-expect-error
      new ort.Tensor('int64', data);
      return (await session.run({ x }, ['y'])).y.type;
    }`;
  const tsc = [resolve('node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--module', 'nodenext'];
  expect(inProject({ 'a.mts': source, 'b.cts': source }, [...tsc, 'a.mts', 'b.cts'])).toBe('');
});

test('a second process gets its results without loading the compiler', () => {
  const files = {
    'm.onnx': onnxFile(onnxGraph('x: float32[N]', ['y = Neg(x)'], 'y')),
    'main.cjs': `const { InferenceSession, Tensor } = require('unspool/ort');
      InferenceSession.create('m.onnx').then(async (session) => {
        const { y } = await session.run({ x: new Tensor('float32', [2]) });
        const bytes = Object.keys(require.cache).reduce((sum, path) => sum + require('node:fs').statSync(path).size, 0);
        console.log(y.data[0], bytes < 100_000 ? 'light' : 'heavy');
      });`,
  };
  expect([inProject(files, ['main.cjs']), inProject(files, ['main.cjs'])]).toEqual(['-2 heavy\n', '-2 light\n']);
});

test.each(['web.js', 'worker.js'])('%s holds no streams and no stored weights', (name) => {
  const ort = readFileSync(`dist/ort/bundle/${name}`, 'utf8');
  for (const mark of ['getState', 'rollBack', 'palette']) expect(ort.includes(mark), mark).toBe(false);
});

test.each([/^web\.js$/, /^worker\.js$/, /\.cjs$/])('%s is under 400 kB gzipped', (pattern) => {
  const names = readdirSync('dist/ort/bundle').filter((name) => pattern.test(name));
  const code = Buffer.concat(names.map((name) => readFileSync(`dist/ort/bundle/${name}`)));
  expect(names).not.toEqual([]);
  expect(gzipSync(code).length).toBeLessThan(400_000);
});
