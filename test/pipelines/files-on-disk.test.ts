// Weights stay in their file after `load`. Whatever becomes of that file, they are the loaded ones or an error.
import { spawnSync } from 'node:child_process';
import { renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compile, load, toOnnx } from '../../src/node/index.ts';
import { modelFrom } from '../compile/support.ts';
import { scratchFolder } from '../support/onnx.ts';

const { bytes } = await toOnnx(modelFrom('%x: float32[N, 200]', 'MatMul(%x, random[200, 200])'));
const retrained = Uint8Array.from(bytes).fill(0, 50_000, 60_000);

function write(path, content, time) {
  writeFileSync(path, content);
  utimesSync(path, time, time);
}

function replace(path) {
  write(`${path}.new`, retrained, 1);
  renameSync(`${path}.new`, path);
}

test.each([
  ['deleted', (path) => rmSync(path), /cannot read/],
  ['overwritten', (path) => write(path, retrained, 2), /has changed/],
  ['replaced by one of the same size and time', replace, /has changed/],
])('a file that is %s before it is compiled is an error', async (_, change, message) => {
  const path = scratchFolder()('model.onnx');
  write(path, bytes, 1);
  const model = await load(path);
  change(path);
  await expect(compile(model)).rejects.toThrow(message);
});

test('a relative path still leads to it from another working directory', () => {
  const at = scratchFolder();
  writeFileSync(at('model.onnx'), bytes);
  const library = JSON.stringify(new URL('../../dist/lib/node.js', import.meta.url));
  const script = `const { compile, load } = await import(${library});
    const model = await load('model.onnx');
    process.chdir('..');
    await compile(model);`;
  const ran = spawnSync(process.execPath, ['--input-type=module', '-e', script], { cwd: at(), encoding: 'utf8' });
  expect(ran).toMatchObject({ status: 0, stderr: '' });
});
