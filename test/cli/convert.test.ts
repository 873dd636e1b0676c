import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { load, toOnnx } from '../../src/node/index.ts';
import { expectClose, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const w = randomTensor('float32', [3, 100]);
const MODEL = onnxFile(onnxGraph('x: float32[N, 3]', ['h = MatMul(x, w)', 'y = Erf(h)'], 'y', { w }));

/** Runs the built command in a folder that holds `m.onnx` and the other files. */
function convert(args, files = {}) {
  const at = scratchFolder();
  for (const [name, content] of Object.entries({ 'm.onnx': MODEL, ...files })) writeFileSync(at(name), content);
  const command = [resolve('dist/bin/unspool.js'), 'convert', ...args.split(' ')];
  return { at, ...spawnSync(process.execPath, command, { cwd: at(), encoding: 'utf8' }) };
}

test('it writes what the library does, and reports on stderr', async () => {
  const { at, status, stdout, stderr } = convert('m.onnx -o new/out.onnx');
  expect([status, stdout]).toEqual([0, '']);
  expect(stderr).toMatch(/wrote new\/out.onnx[\s\S]*float32\[N, 100\]/);
  expect(new Uint8Array(readFileSync(at('new/out.onnx')))).toEqual((await toOnnx(await load(MODEL))).bytes);
});

test('its options reach the file, and --json describes it', async () => {
  const { at, stdout, stderr } = convert('m.onnx -o out.onnx --opset 11 --dim N=1 --static --external-data --json -q');
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toMatchObject({
    version: 1,
    opset: 11,
    files: ['out.onnx', 'out.onnx.data'],
    outputs: [{ name: 'y', type: 'float32[1, 100]' }],
  });
  const feeds = { x: { type: 'float32', data: Float32Array.of(1, -2, 0.5), dims: [1, 3] } };
  expectClose((await runInOnnxruntime(at('out.onnx'), feeds)).y, (await runInOnnxruntime(MODEL, feeds)).y);
});

test.each([
  ['m.onnx', 2, /--output/],
  ['m.onnx -o new.onnx --opset 7', 2, /from 8 to/],
  ['absent.onnx -o new.onnx', 1, /absent.onnx: there is no such file/],
  ['cut.onnx -o old.onnx', 1, /cut.onnx: [\s\S]*cut off/],
  ['m.onnx -o old.onnx --opset 8', 1, /m.onnx: node 'y' \(Erf\)[\s\S]*--opset 9/],
  ['m.onnx -o new.onnx --outputs yy', 1, /no value 'yy'/],
  ['m.onnx -o old.onnx/new.onnx', 1, /cannot write/],
])('convert %s exits with %i and writes nothing', (args, code, message) => {
  const { at, status, stdout, stderr } = convert(args, { 'cut.onnx': MODEL.subarray(0, 99), 'old.onnx': 'earlier' });
  expect([status, stdout]).toEqual([code, '']);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(readdirSync(at()).sort()).toEqual(['cut.onnx', 'm.onnx', 'old.onnx']);
  expect(readFileSync(at('old.onnx'), 'utf8')).toBe('earlier');
});

test('a failure under --json gives its code', () => {
  const { status, stdout } = convert('m.onnx -o out.onnx --avoid-ops Erf --json');
  expect([status, JSON.parse(stdout).error]).toMatchObject([1, { code: 'unsupported', node: { op: 'Erf' } }]);
});
