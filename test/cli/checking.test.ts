// inspect, verify and bench, through the built command.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { encodeNpy, encodeNpz } from '../../src/codec/npy.ts';
import { randomSource, randomTensor } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph, scratchFolder } from '../support/onnx.ts';

const HOSTILE = '\x1b]0;title\x07\u202e\nforged';

function modelWith(seed, last = 'Relu') {
  const nodes = [
    { ...node('h = MatMul(x, w)'), name: `product${HOSTILE}` },
    { ...node(`y = ${last}(h)`), name: HOSTILE },
  ];
  const graph = onnxGraph('x: float32[N, 3]', nodes, 'y', { w: randomTensor('float32', [3, 40], randomSource(seed)) });
  graph.output[0].name = graph.node[1].output[0] = `y${HOSTILE}`;
  return onnxFile(graph);
}

function unspool(args, files = {}) {
  const at = scratchFolder();
  for (const [name, content] of Object.entries({ 'm.onnx': modelWith(1), ...files })) {
    mkdirSync(resolve(at(name), '..'), { recursive: true });
    writeFileSync(at(name), content);
  }
  const result = spawnSync(process.execPath, [resolve('dist/bin/unspool.js'), ...args.split(' ')], {
    cwd: at(),
    encoding: 'utf8',
  });
  expect(result.stdout + result.stderr).not.toMatch(/[^\P{Cc}\n]|\u202e|^forged/mu);
  return { at, ...result };
}

test.each([
  ['inspect odd.onnx', 0, /can be read +no\n.*Mystery is not supported: at '\\u001b/],
  ['verify m.onnx other.onnx', 1, /DIFFERS[\s\S]*first node that differs is 'product\\u001b/],
  ['bench m.onnx --dim N=500 --seconds 0.01', 0, /median[\s\S]*model.wasm[\s\S]*MatMul +product\\u001b/],
  ['convert odd.onnx -o out.onnx', 1, /^$/],
])("%s shows a model's names as text", (args, code, output) => {
  const { status, stdout } = unspool(args, { 'odd.onnx': modelWith(1, 'Mystery'), 'other.onnx': modelWith(2) });
  expect(stdout).toMatch(output);
  expect(status).toBe(code);
});

test('verify takes recorded tensors from .npy and .npz files', () => {
  const [x, y] = [
    [-1, 2],
    [0, 2],
  ].map((values) => Tensor.vector('float32', values));
  const files = {
    'm.onnx': onnxFile(onnxGraph('x: float32[N]', ['y = Relu(x)'], 'y')),
    'in.npz': encodeNpz(new Map([['x', x]])),
    'y.npy': encodeNpy(y),
  };
  const { status, stdout } = unspool('verify m.onnx --input in.npz --expect y=y.npy --json', files);
  expect(JSON.parse(stdout).checks.map(({ stage }) => stage)).toEqual([
    'recorded',
    'simplified',
    'written',
    'compiled',
    'onnxruntime',
  ]);
  expect(status).toBe(0);
});

test('convert --verify checks the file under its new names, and sums up', () => {
  const { status, stderr, at } = unspool('convert m.onnx -o out.onnx --verify --rename-inputs in --external-data');
  expect(stderr).toMatch(/run 3 +in \[3, 3\][\s\S]*onnxruntime.* ok\n[\s\S]*from 2 to 2 nodes/);
  expect([status, existsSync(at('out.onnx'))]).toEqual([0, true]);
});
