import { expect, test } from 'vitest';
import { range } from '../../../src/base/arrays.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { load, toOnnx, UnspoolError } from '../../../src/node/index.ts';
import { randomSource, randomTensor } from '../../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../../support/onnx.ts';

const X = 'x: float32[N, 3]';
const file = (nodes, constants = {}, options = {}) => onnxFile(onnxGraph(X, nodes, 'y', constants), options);
const selfCalling = { domain: 'my', name: 'F', input: ['a'], output: ['b'], node: [node('b = my.F(a)')] };

test.each([
  ['no graph', onnxFile(undefined), 'invalid-model', /no graph/],
  ['a future opset', file(['y = Relu(x)'], {}, { opset: 99 }), 'unsupported', /opset 99/],
  ['a value that nothing makes', file(['y = Add(x, ghost)']), 'invalid-model', /'ghost'/],
  ['an output that nothing makes', file(['z = Relu(x)']), 'invalid-model', /'y'/],
  ['a value made twice', file(['y = Relu(x)', 'y = Neg(x)']), 'invalid-model', /'y' is made twice/],
  ['a cycle', file(['a = Add(x, y)', 'y = Relu(a)']), 'invalid-model', /cycle/],
  ['a node that reads itself', file(['y = Add(x, y)']), 'invalid-model', /cycle/],
  ['a function that calls itself', file(['y = my.F(x)'], {}, { functions: [selfCalling] }), 'invalid-model', /itself/],
  ['an unknown attribute', file([node('y = Relu(x)', { slope: 2 })]), 'unsupported', /slope=2/],
  ['an attribute of the wrong kind', file([node('y = Softmax(x)', { axis: 'last' })]), 'invalid-model', /'axis'/],
  ['a missing subgraph', file(['y = If(x)']), 'invalid-model', /then_branch/],
  ['shapes that do not fit', file(['y = MatMul(x, w)'], { w: Tensor.zeros('float32', [4, 2]) }), 'ill-typed', /MatMul/],
  [
    'too few elements',
    file(['y = Add(x, w)'], { w: { dims: [3], data_type: 1, float_data: [1] } }),
    'invalid-model',
    /'w'/,
  ],
  [
    'a size with no data behind it',
    file(['y = Add(x, w)'], { w: { dims: [2 ** 40, 3], data_type: 1 } }),
    'invalid-model',
    /'w'/,
  ],
  ['complex numbers', file(['y = Identity(w)'], { w: { dims: [], data_type: 14 } }), 'unsupported', /complex64/],
])('%s', async (_, bytes, code, message) => {
  await expect(load(bytes, { format: 'onnx' })).rejects.toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
});

test('every unsupported operator is listed, even behind another', async () => {
  const bytes = file(['a = ImageDecoder(x)', 'b = Relu(a)', 'y = Mystery(b)']);
  await expect(load(bytes)).rejects.toThrow(/ImageDecoder[\s\S]*Mystery/);
});

const body = onnxGraph('h: float32[3]; r: float32[3]', ['n = Add(h, r)', 'o = Relu(n)'], 'n; o');
const sound = file(
  [
    node('a = Gemm(x, w, b)', { transB: 1, alpha: 0.5 }),
    node('l, s = Scan(b, a)', { body, num_scan_inputs: 1 }),
    'r = Reshape(s, shape)',
    node('p = MaxPool(r)', { kernel_shape: [2], pads: [1, 0] }),
    node('y = Transpose(p)', { perm: [2, 0, 1] }),
  ],
  { w: randomTensor('float32', [3, 3]), b: randomTensor('float32', [3]), shape: Tensor.vector('int64', [-1, 1, 3]) },
);
const outcomeOf = (bytes) =>
  load(bytes)
    .then(toOnnx)
    .then(
      () => 'converted',
      (error) => (error instanceof UnspoolError && error.code !== 'internal' ? 'refused' : error.stack),
    );

test('a file that is cut off anywhere is refused', async () => {
  expect(await outcomeOf(sound)).toBe('converted');
  for (const length of range(sound.length))
    expect(await outcomeOf(sound.subarray(0, length)), `${length}`).toBe('refused');
});

test('a file with a damaged byte converts or is refused', async () => {
  const random = randomSource(2);
  for (const [at, byte] of sound.entries()) {
    const damaged = sound.with(at, byte ^ (1 << Math.floor(8 * random())));
    expect(await outcomeOf(damaged), `byte ${at}`).toMatch(/^(converted|refused)$/);
  }
});
