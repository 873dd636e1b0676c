import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { ModelProto } from '../../src/codec/onnx/schema.ts';
import { decode } from '../../src/codec/protobuf/decode.ts';
import { fixture } from '../support/cases.ts';
import { scratchFolder } from '../support/onnx.ts';

function convert(args) {
  const at = scratchFolder();
  const command = [resolve('dist/bin/unspool.js'), 'convert', ...args.split(' '), '--output', at('m.onnx')];
  const written = () => decode(ModelProto, readFileSync(at('m.onnx')));
  return { at, written, ...spawnSync(process.execPath, command, { cwd: fixture('tensorflow'), encoding: 'utf8' }) };
}

const names = (ports) => ports.map(({ name }) => name);

test('a signature is chosen and renamed, and flags that mean something else here say so', () => {
  const { at, written, stderr } = convert(
    '--saved-model saved_model_1/model --tag serve --signature_def=scores --rename-inputs a,b --rename-outputs c ' +
      '--opset 13 --large_model --target rs6 --continue_on_error',
  );
  expect(stderr).toMatch(/--large_model writes.*\n.*--target has no effect.*\n.*--continue_on_error has no effect/);
  expect(names([...written().graph.input, ...written().graph.output])).toEqual(['a', 'b', 'c']);
  expect(readdirSync(at())).toContain('m.onnx');
});

test('a graph is cut, with its defaults and layout', () => {
  const { written } = convert(
    '--input training_switch/model.pb --inputs x:0[1,4,5,2],training:0 --outputs y:0 --use_default training ' +
      '--ignore_default gain --inputs-as-nchw x:0',
  );
  const { input } = written().graph;
  expect(names(input)).toEqual(['x:0', 'gain:0']);
  expect(input[0].type.tensor_type.shape.dim.map(({ dim_value }) => dim_value)).toEqual([1, 2, 4, 5]);
});

test('custom operators keep their results and attributes', () => {
  const { graph, opset_import } = convert(
    '--saved-model ../tensorflow-parts/custom_operators --custom-ops Qr,Dawsn,Bucketize:my.ops',
  ).written();
  const [qr, add, bucketize] = graph.node;
  expect(qr).toMatchObject({ domain: 'ai.onnx.converters.tensorflow', attribute: [{ name: 'full_matrices', i: 1n }] });
  expect(add.input[0]).toBe(qr.output[1]);
  expect(bucketize).toMatchObject({ domain: 'my.ops', attribute: [{ name: 'boundaries', floats: [0.5, 2] }] });
  expect(opset_import.map(({ domain }) => domain)).toContain('my.ops');
});

test.each([
  ['--opset 13', /no model is named/],
  ['functions --checkpoint training_checkpoint', /more than one model/],
])('%s is a wrong call', (args, message) => {
  const { at, status, stderr } = convert(args);
  expect([status, readdirSync(at())]).toEqual([2, []]);
  expect(stderr).toMatch(message);
});
