import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpz } from '../../src/codec/npy.ts';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { modelFrom } from '../compile/support.ts';
import { folderOf, shellIn } from '../support/files.ts';

const stack = (dims, at = Math.sin, dtype = 'float32') => encodeNpz(new Map([['x', Tensor.generate(dtype, dims, at)]]));
const FILES = {
  'm.onnx': (await toOnnx(modelFrom('%x: float32[1, 32]', 'MatMul(%x, random[32, 16])'))).bytes,
  'two.onnx': (
    await toOnnx(
      modelFrom('%x: float32[1, 32]', '%h = MatMul(%x, random[32, 64]) %t = Tanh(%h) %y = MatMul(%t, random[64, 64])'),
    )
  ).bytes,
  'one.npz': stack([1, 32]),
  'real/rows.npz': stack([5, 32], Math.sin, 'float64'),
  'real/calls.npz': stack([3, 1, 32]),
  'real/.DS_Store': 'not arrays',
  'narrow/a.npz': stack([1, 32]),
  'narrow/b.npz': stack([1, 31]),
  'nan.npz': stack([1, 32], () => Number.NaN),
};

test.each([
  'convert m.onnx -o q.onnx',
  'compile m.onnx -o q --target c',
  'run m.onnx --input one.npz',
  'bench m.onnx --seconds 0.01 --no-profile',
  'verify m.onnx',
])('%s reports the size, the error and the layers', (command) => {
  const { status, stdout, stderr } = shellIn(folderOf(FILES))(
    `unspool ${command} --quantize int8 --calibrate real --json`,
  );
  expect(stderr).toMatch(
    /quantised 1 layer to int8, from 2.05 kB.*\nthe error on the calibration inputs:\n {2}y0 {2}0\.\d+%.*\nthe layers that cost most.*\n.*MatMul/,
  );
  expect(JSON.parse(stdout).quantization).toMatchObject({ layers: 1, measuredOn: 'calibration' });
  expect(status).toBe(0);
});

test('the error counts what --store-weights does to a layer that is kept', () => {
  const shell = shellIn(folderOf(FILES));
  const reportWith = (flags) =>
    JSON.parse(shell(`unspool compile two.onnx -o q --quantize int4 --calibrate real --json ${flags}`).stdout)
      .quantization;
  const bound = `--max-error ${0.99 * reportWith('').outputs[0].relative}`;
  const [plain, stored] = [bound, `${bound} --store-weights int8`].map(reportWith);
  expect(stored.kept).toHaveLength(1);
  expect(stored.outputs).not.toEqual(plain.outputs);
});

test.each([
  ['--calibrate real', 2, /--calibrate goes with --quantize/],
  ['--quantize int8 --calibrate narrow', 1, /narrow\/b.npz: .*'x'/],
  ['--quantize int8 --calibrate nan.npz', 1, /nan.npz: 'x' holds NaN/],
  ['--quantize int4 --calibrate one.npz --max-error 0.001', 1, /within --max-error 0.001/],
])('%s fails, and writes nothing', (flags, code, message) => {
  const at = folderOf(FILES);
  const { status, stderr } = shellIn(at)(`unspool convert m.onnx -o q.onnx ${flags}`);
  expect(stderr).toMatch(message);
  expect([status, existsSync(at('q.onnx'))]).toEqual([code, false]);
});
