// verify checks what ships, and fails where it has checked nothing.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeNpz } from '../../src/codec/npy.ts';
import { load, runReference } from '../../src/node/index.ts';
import { fromOutput } from '../../src/pipelines/tensors.ts';
import { readCase } from '../support/cases.ts';
import { randomSource, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';

function folderWith(files) {
  const at = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  function unspool(args, nodeOptions = []) {
    const command = [...nodeOptions, resolve('dist/bin/unspool.js'), ...args.split(' '), '--json'];
    const { status, stdout } = spawnSync(process.execPath, command, { cwd: at(), encoding: 'utf8' });
    const { checks = [], error } = JSON.parse(stdout);
    return { status, error, checks, stages: Object.fromEntries(checks.map(({ stage, status }) => [stage, status])) };
  }
  return { at, unspool };
}

const npz = (tensors) => encodeNpz(new Map(Object.entries(tensors).map(([name, each]) => [name, fromOutput(each)])));
const graphOf = (inputs, nodes, constants) => onnxFile(onnxGraph(inputs, nodes, 'y', constants));
const classifier = (seed) =>
  graphOf('x: float32[N, 64]', ['y = MatMul(x, w)'], { w: randomTensor('float32', [64, 80], randomSource(seed)) });

describe('a stream', () => {
  const { path, sets } = readCase('streams', 'causal');
  const files = { 'in.npz': npz(sets[0].in), 'out.npz': npz(sets[0].out) };

  test('is held to its source, and to a recording of the whole sequence', () => {
    const { unspool } = folderWith(files);
    const streamed = { streamed: 'passed', 'compiled stream': 'passed' };
    expect(unspool(`verify ${path} --stream`)).toMatchObject({ status: 0, stages: streamed });
    const recorded = unspool(`verify ${path} --stream --input in.npz --expect out.npz`);
    expect(recorded).toMatchObject({ status: 0, stages: { ...streamed, recorded: 'passed' } });
  });

  test('that was compiled before is pushed as it is', () => {
    const { unspool } = folderWith(files);
    unspool(`compile ${path} --stream -o module`);
    expect(unspool('verify module --input in.npz --expect out.npz')).toMatchObject({
      status: 0,
      stages: { recorded: 'passed' },
    });
    expect(unspool(`verify ${path} module --stream`)).toMatchObject({ status: 0, stages: { module: 'passed' } });
    expect(unspool(`verify ${readCase('streams', 'causal-fixed').path} module`).stages).toEqual({ module: 'failed' });
  });
});

test('a state that is fed takes the place of the saved one', async () => {
  const { path, sets } = readCase('stateful', 'variables');
  const first = Object.entries(runReference(await load(path), sets[0].in));
  const state = first.filter(([name]) => name !== 'y').map(([name, tensor]) => [name.replace('out', 'in'), tensor]);
  const { unspool } = folderWith({
    'in.npz': npz({ ...sets[1].in, ...Object.fromEntries(state) }),
    'out.npz': npz(sets[1].out),
  });
  unspool(`run ${path} --input in.npz -o ran.npz`);
  for (const file of ['out.npz', 'ran.npz'])
    expect(unspool(`verify ${path} --input in.npz --expect ${file}`)).toMatchObject({
      status: 0,
      stages: { recorded: 'passed', onnxruntime: 'skipped' },
    });
});

test('a compiled folder runs as it is, on either side', () => {
  const { unspool } = folderWith({
    'a.onnx': classifier(1),
    'b.onnx': classifier(2),
    'a/index.html': '<!doctype html>',
  });
  unspool('compile a.onnx -o a');
  expect(['a.onnx a', 'a a.onnx', 'b.onnx a'].map((pair) => unspool(`verify ${pair}`).status)).toEqual([0, 0, 1]);
  expect(['--static', '--no-optimize'].map((flag) => unspool(`verify a.onnx a ${flag}`).status)).toEqual([2, 2]);
  expect(unspool('verify a')).toMatchObject({
    status: 2,
    error: { message: expect.stringMatching(/held to something/) },
  });
});

test('rounded weights fail at the usual tolerance, and the labels that change are counted', () => {
  const x = randomTensor('float32', [500, 64], randomSource(3));
  const { unspool } = folderWith({ 'm.onnx': classifier(1), 'in.npz': encodeNpz(new Map([['x', x]])) });
  const { status, checks } = unspool('verify m.onnx --store-weights int8 --input in.npz');
  const { labels } = checks.find(({ stage }) => stage === 'compiled').outputs[0];
  expect([status, labels.total]).toEqual([1, 500]);
  expect(labels.changed).toBeGreaterThan(0);
  expect(labels.changed).toBeLessThan(25);
  expect(unspool('verify m.onnx --store-weights int8 --input in.npz --atol 0.2').status).toBe(0);
});

test.each([
  ['every output is NaN', ['e = Exp(x)', 'n = Neg(e)', 'y = Sqrt(n)'], '', 'values', /all NaN/],
  ['the opset that was asked for lacks an operator', ['y = Det(x)'], ' --opset 9', 'written', /opset 9/],
])('it fails where %s', (_, nodes, flags, stage, reason) => {
  const { unspool } = folderWith({ 'm.onnx': graphOf('x: float32[N, N]', nodes) });
  const { status, checks } = unspool(`verify m.onnx${flags}`);
  expect(checks).toContainEqual(
    expect.objectContaining({ stage, status: 'failed', reason: expect.stringMatching(reason) }),
  );
  expect(status).toBe(1);
});

test.each([
  ['a model', ['m/m.onnx'], 0],
  ['two models', ['m/a.onnx', 'm/b.onnx'], 1],
  ['a model in a subfolder', ['m/onnx/m.onnx'], 1],
])('no code is run that lies around %s', (_, paths, status) => {
  const script = "process.getBuiltinModule('fs').writeFileSync('ran', '');";
  const files = {
    ...Object.fromEntries(paths.map((path) => [path, classifier(1)])),
    'm/model.mjs': script,
    'node_modules/onnxruntime-node/index.js': script,
  };
  const { unspool, at } = folderWith(files);
  expect([unspool('verify m').status, existsSync(at('ran'))]).toEqual([status, false]);
});

test('convert --verify writes nothing where onnxruntime disagrees', () => {
  const wrong = `const ort = require(${JSON.stringify(resolve('node_modules/onnxruntime-node'))});
    const zeros = { type: 'float32', data: new Float32Array(80), dims: [1, 80] };
    ort.InferenceSession.create = async () => ({ run: async () => ({ y: zeros, output0: zeros }) });`;
  const { unspool, at } = folderWith({ 'm.onnx': classifier(1), 'wrong.cjs': wrong });
  const { status, error } = unspool('convert m.onnx -o out.onnx --verify', ['--require', './wrong.cjs']);
  expect([status, error.code, existsSync(at('out.onnx'))]).toEqual([1, 'mismatch', false]);
});
