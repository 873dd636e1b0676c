// A decoder's float32 weights that sixteen bits hold exactly are held so, and no others.
import * as theirs from 'onnxruntime-node';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { exactHalvesOf } from '../../src/compile/weights/halves.ts';
import { compile, load } from '../../src/node/index.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { randomSource } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';

const DIMS = [2 ** 16, 64];
const random = randomSource(17);

/** It repeats some values of a type, subnormal ones among them, but for its last. */
function table(dtype, last = 0) {
  const values = Tensor.generate(dtype, [1009], () => (2 * random() - 1) ** 7).numbers();
  const data = new Float32Array(DIMS[0] * DIMS[1]);
  for (let i = 0; i < data.length; i++) data[i] = values[i % values.length];
  return new Tensor('float32', DIMS, data.fill(last, -1));
}

const TIED = ['x = Gather(w, ids)', node('t = Transpose(w)', { perm: [1, 0] }), 'y = MatMul(x, t)'];
const decoder = (w) =>
  onnxFile(
    onnxGraph(
      'ids: int64[N]; past: float32[P, 64]',
      [...TIED, node('present = Concat(past, x)', { axis: 0 })],
      'y; present',
      { w },
    ),
  );

test.each([
  ['float16', 0, 16],
  ['bfloat16', 2 ** -100, 16],
  ['float16', 1 + 2 ** -11, 32],
  ['float16', 64.0625, 32],
])('weights of %s, the last of which is %d, take %i bits each', async (dtype, last, bits) => {
  const file = decoder(table(dtype, last));
  const model = await load(file);
  expect(Math.round((8 * toProgram(model).weights.bytes) / (DIMS[0] * DIMS[1]))).toBe(bits);

  const ours = await compile(model);
  const session = await theirs.InferenceSession.create(file);
  for (const ids of [[-1], [0, 7, -1, 3, 9]]) {
    const feeds = { ids: new theirs.Tensor('int64', ids), past: new theirs.Tensor('float32', [], [0, 64]) };
    const got = ours.run(feeds);
    const want = await session.run(feeds);
    expect(got.present.data).toEqual(want.present.data);
    expect(got.y.data.every((y, i) => Math.abs(y - want.y.data[i]) <= 1e-5 * (1 + Math.abs(y)))).toBe(true);
  }
});

test('every float16 is found again, and none of its neighbours is taken for one', () => {
  const all = new Tensor(
    'float16',
    [2 ** 16],
    Uint16Array.from({ length: 2 ** 16 }, (_, i) => i),
  );
  const floats = Float32Array.from(all.numbers()).filter((value) => !Number.isNaN(value));
  const found = exactHalvesOf(new Tensor('float32', [floats.length], floats));
  expect([found.dtype, found.numbers()]).toEqual(['float16', floats]);
  for (const stray of [2 ** -25, 3 * 2 ** -25, 2 ** -14 + 2 ** -25, 1 + 2 ** -11, 65504 + 16, 65536 + 64])
    expect(exactHalvesOf(Tensor.vector('float32', [1 + 2 ** -10, stray])), `${stray}`).toBeUndefined();
});
