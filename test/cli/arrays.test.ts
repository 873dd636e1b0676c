// The files that --input and --expect name, and those that `run` writes.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { decodeNpy, decodeNpz, encodeNpy, encodeNpz } from '../../src/codec/npy.ts';
import { folderOf, shellIn } from '../support/files.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';

const x = Tensor.vector('float32', [1, 2]);
const y = Tensor.vector('float32', [-1, -2]);
const npz = (arrays) => encodeNpz(new Map(Object.entries(arrays)));
const FILES = {
  'one.onnx': onnxFile(onnxGraph('x: float32[2]', ['y = Neg(x)'], 'y')),
  'unranked.onnx': onnxFile(onnxGraph('x', ['t = Transpose(x)', 'y = Neg(t)'], 'y')),
  'two.onnx': onnxFile(onnxGraph('a: float32[2]; b: float32[2]', ['d = Sub(a, b)', 's = Add(a, b)'], 'd; s')),
  'x.npy': encodeNpy(x),
  'y.npy': encodeNpy(y),
  'lr=0.1.npy': encodeNpy(x),
  'lr=0.1.npz': npz({ x }),
  'x.npz': npz({ arr_0: x }),
  'y.npz': npz({ arr_0: y }),
  'both.npz': npz({ arr_0: x, arr_1: y }),
  'named.npz': npz({ y, x }),
};

function run(args) {
  const at = folderOf(FILES);
  const result = shellIn(at)(`unspool ${args}`);
  return { ...result, at, written: readdirSync(at()).filter((name) => !(name in FILES)) };
}

test.each(['x.npy', 'x.npz', 'lr=0.1.npz', 'lr=0.1.npy', 'x=lr=0.1.npy', 'x=x.npz', 'x=named.npz'])(
  '--input %s',
  (spec) => expect(run(`run one.onnx --input ${spec}`).stdout).toMatch(/^y +float32\[2\] +-1 -2\n$/),
);

test('an array with no name gives its shape to a model that needs it', () =>
  expect(run('run unranked.onnx --input x.npy').stdout).toMatch(/-1 -2\n$/));

test('it is for the input that is left', () =>
  expect(run('run two.onnx --input x.npy --input a=y.npy').stdout).toMatch(/^d +float32\[2\] +-2 -4\n/));

test.each([
  ['y.npy', 0],
  ['y.npz', 0],
  ['x.npy', 1],
])('--expect %s', (spec, status) => expect(run(`verify one.onnx --input x.npy --expect ${spec}`).status).toBe(status));

test.each([
  ['out.npy', (bytes) => decodeNpy(bytes)],
  ['OUT.NPY', (bytes) => decodeNpy(bytes)],
  ['out.npz', (bytes) => decodeNpz(bytes).get('y')],
  ['tmp.k3Xq', (bytes) => decodeNpz(bytes).get('y')],
])('-o %s', (name, decode) => {
  const { at } = run(`run one.onnx --input x.npy -o ${name}`);
  expect(decode(readFileSync(at(name))).equals(y)).toBe(true);
});

test.each([
  ['run two.onnx --input x.npy', /no name, and the model has 2 inputs\n.*\nChoose from 'a', 'b'/],
  ['run two.onnx --input both.npz', /no name, and the model has 2 inputs/],
  ['run two.onnx --input x.npy --input y.npy', /several arrays have no name/],
  ['run two.onnx --input a=x.npy --input b=y.npy -o out.npy', /holds one array, and the model gives 2: 'd', 's'/],
  ['run one.onnx --input x.npy -o out.mp3', /writes no .mp3 file\n.* .npz, .npy/],
  ['convert one.onnx -o out.keras', /writes no .keras file/],
  ['view one.onnx -o out.png', /writes no .png file/],
])('%s is a wrong call', (args, message) =>
  expect(run(args)).toMatchObject({ status: 2, stderr: expect.stringMatching(message), written: [] }),
);
