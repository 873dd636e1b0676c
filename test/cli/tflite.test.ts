import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { modelFrom } from '../compile/support.ts';
import { folderOf, shellIn } from '../support/files.ts';

const FILES = { 'm.onnx': (await toOnnx(modelFrom('%x: float32[1, 2, 4, 4]', 'Conv(%x, random[2, 2, 1, 1])'))).bytes };

test.each(['-o m.tflite', '--to tflite -o m.bin'])('convert %s writes TFLite', (flags) => {
  const at = folderOf(FILES);
  const { status, stderr } = shellIn(at)(`unspool convert m.onnx ${flags} --micro --verify --inputs-as-nhwc x`);
  expect(stderr).toMatch(
    /x +float32\[1, 4, 4, 2\].*arena of at most \d+ bytes.*Resolver<2>.*AddConv2D\(\).*AddTranspose\(\)/s,
  );
  expect([status, readFileSync(at(flags.split(' ').at(-1))).toString('latin1', 4, 8)]).toEqual([0, 'TFL3']);
});

test.each([
  ['-o m.tflite --opset 13', /--opset is for --to onnx/],
  ['-o n.onnx --micro', /--micro is for --to tflite/],
])('convert %s is a wrong call', (flags, message) => {
  const { status, stderr } = shellIn(folderOf(FILES))(`unspool convert m.onnx ${flags}`);
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
});
