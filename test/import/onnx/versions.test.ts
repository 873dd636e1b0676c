// onnxruntime, on the file as it was given, is the oracle for the interpreter and for what we write.
import { describe, expect, test } from 'vitest';
import { range } from '../../../src/base/arrays.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { encodeTensor } from '../../../src/codec/onnx/tensors.ts';
import { load, runReference } from '../../../src/node/index.ts';
import { argumentsFor, expectClose, feedsOf, randomSource, randomTensor } from '../../support/graphs.ts';
import { attributeOf, node, onnxFile, onnxGraph } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const random = randomSource(11);
const weights = (...dims) => randomTensor('float32', dims, random);
const floats = (...values) => Tensor.vector('float32', values);
const SIZES = [
  { N: 2, T: 5 },
  { N: 3, T: 4 },
];

async function expectAsOnnxruntime(bytes, { oracle = bytes, given = () => ({}), opsets = [10, 18] } = {}) {
  const model = await load(bytes);
  const original = await onnxruntimeRunner(oracle);
  const written = await Promise.all(opsets.map((opset) => onnxruntimeRunner(model, { opset })));
  for (const sizes of SIZES) {
    const feeds = feedsOf(model, argumentsFor(model.graph, sizes, given(sizes)));
    const expected = await original(feeds);
    for (const results of [runReference(model, feeds), ...(await Promise.all(written.map((run) => run(feeds))))]) {
      expect(Object.keys(results)).toEqual(Object.keys(expected));
      for (const label in expected) expectClose(results[label], expected[label], { label });
    }
  }
}

const IMAGE = 'x: float32[N, 4, T, 6]';
const single = (opset, call, attrs = {}, constants = {}) =>
  onnxFile(onnxGraph(IMAGE, [node(`y = ${call}`, attrs)], 'y', constants), { opset });

test.each([
  [9, 'Slice(x)', { starts: [1, -3], ends: [1000, -1], axes: [1, 3] }],
  [10, 'Clip(x)', { min: -0.25 }],
  [10, 'Pad(x)', { pads: [0, 0, 1, 2, 0, 0, 3, 0], value: 1.5 }],
  [11, 'Softmax(x)', {}],
  [11, 'LogSoftmax(x)', { axis: 2 }],
  [11, 'Unsqueeze(x)', { axes: [-1, 1] }],
  [12, 'ReduceSum(x)', { axes: [-1, 0], keepdims: 0 }],
  [17, 'ReduceL2(x)', {}],
  [7, 'Upsample(x)', { scales: [1, 1, 2, 1.5], mode: 'linear' }],
  [9, 'Upsample(x, s)', {}, { s: floats(1, 1, 2.5, 3) }],
  [10, 'Resize(x, s)', { mode: 'linear' }, { s: floats(1, 1, 0.7, 1.5) }],
  [10, 'Resize(x, s)', {}, { s: floats(1, 1, 1.7, 2) }],
  [10, 'Resize(x, s)', {}, { s: floats(1, 1, 0.7, 0.6) }],
  [10, 'Resize(x, s)', {}, { s: floats(1, 1, 0.7, 1.6) }],
  [11, 'Resize(x, e, e, s)', {}, { e: floats(), s: Tensor.vector('int64', [2, 4, 7, 4]) }],
  [7, 'Conv(x, w, b)', { auto_pad: 'SAME_LOWER', strides: [2, 2] }, { w: weights(3, 4, 2, 3), b: weights(3) }],
  [7, 'BatchNormalization(x, w, b, w, v)', {}, { w: weights(4), b: weights(4), v: floats(1, 2, 3, 4) }],
  [7, 'Dropout(x)', { ratio: 0.3 }],
  [16, 'GridSample(x, g)', { mode: 'bicubic' }, { g: weights(2, 3, 2, 2) }],
  [8, 'ImageScaler(x)', { scale: 0.5, bias: [0.1, 0.2, 0.3, 0.4] }],
  [8, 'Affine(x)', { alpha: 1.5, beta: -0.5 }],
  [8, 'ScaledTanh(x)', { alpha: 1.5, beta: -0.5 }],
  [8, 'ParametricSoftplus(x)', { alpha: 1.5, beta: 0.5 }],
  [8, 'Crop(x)', { border: [1, 2, 0, 1] }],
  [8, 'Crop(x)', { border: [2, 1, 0, 0], scale: [2, 3] }],
  [8, 'MeanVarianceNormalization(x)', { across_channels: 1 }],
  [8, 'MeanVarianceNormalization(x)', { normalize_variance: 0 }],
])('opset %i: %s with %j', async (opset, call, attrs, constants = {}) => {
  const isBatchOfTwo = constants.g || constants.e;
  const given = ({ T }) => (isBatchOfTwo ? { x: weights(2, 4, T, 6) } : {});
  await expectAsOnnxruntime(single(opset, call, attrs, constants), { given });
});

test('parts of size 1 lose their axis without keepdims, as PyTorch expects of unbind', async () => {
  const nodes = [node('parts = SplitToSequence(x, one)', { axis: 2, keepdims: 0 }), node('y = SequenceAt(parts, one)')];
  const graph = onnxGraph(IMAGE, nodes, 'y', { one: Tensor.scalar('int64', 1) });
  await expectAsOnnxruntime(onnxFile(graph, { opset: 13 }), { opsets: [18] });
});

test('before opset 7 an operand is broadcast from an axis', async () => {
  const w = weights(4);
  const oracle = single(7, 'Sub(x, w)', {}, { w: w.reshape([4, 1, 1]) });
  await expectAsOnnxruntime(single(6, 'Sub(x, w)', { broadcast: 1, axis: 1 }, { w }), { oracle });
});

describe('graphs', () => {
  test('initializers that are listed as inputs are constants', async () => {
    const graph = onnxGraph(`${IMAGE}; w: float32[6]`, ['y = Mul(x, w)'], 'y', { w: weights(6) });
    const bytes = onnxFile(graph, { opset: 8, ir_version: 3 });
    expect((await load(bytes)).inputs.map(({ name }) => name)).toEqual(['x']);
    await expectAsOnnxruntime(bytes);
  });

  test('nodes may come in any order', () =>
    expectAsOnnxruntime(onnxFile(onnxGraph(IMAGE, ['y = Sub(b, a)', 'b = Exp(a)', 'a = Relu(x)'], 'y'))));

  test.each([[[2]], [[2, 2]]])('a sparse initializer with indices of shape %j', (dims) => {
    const indices = encodeTensor(Tensor.of('int64', dims, dims.length === 1 ? [1, 9] : [0, 1, 1, 3]));
    const graph = onnxGraph('x: float32[N, 2, 6]', ['y = Add(x, w)'], 'y');
    graph.sparse_initializer = [{ values: encodeTensor(floats(3, -7), 'w'), indices, dims: [2, 6] }];
    return expectAsOnnxruntime(onnxFile(graph));
  });

  test('local functions are inlined, with their attributes and defaults', () => {
    const opset_import = [
      { domain: '', version: 18 },
      { domain: 'my', version: 1 },
    ];
    const define = (name, nodes, rest) => ({
      domain: 'my',
      name,
      input: ['a'],
      output: ['b'],
      node: nodes,
      opset_import,
      ...rest,
    });
    const functions = [
      define('Leak', [node('b = LeakyRelu(a)', { alpha: '@slope' })], {
        attribute_proto: [attributeOf(['slope', 0.7])],
      }),
      define('Twice', [node('t = my.Leak(a)', { slope: '@first' }), node('b = my.Leak(t)')], { attribute: ['first'] }),
    ];
    const graph = onnxGraph(IMAGE, [node('y = my.Twice(x)', { first: 0.2 })], 'y');
    return expectAsOnnxruntime(onnxFile(graph, { domains: { my: 1 }, functions }));
  });

  test('a graph can be cut, and its sizes fixed', async () => {
    const bytes = onnxFile(onnxGraph(IMAGE, ['a = Relu(x)', 'b = Neg(a)', 'y = Exp(b)'], 'y'));
    const model = await load(bytes, { inputs: ['a'], outputs: ['b'], dims: { N: 1, T: 2 } });
    expect(model.graph.params.map(({ shape }) => shape)).toEqual([[1, 4, 2, 6]]);
    const data = Float32Array.from(range(48, 1));
    expect(runReference(model, { a: { data, dims: [1, 4, 2, 6] } }).b.data).toEqual(data.map((x) => -x));
  });
});

describe('control flow', () => {
  const opsets = [8, 11, 18];
  const step = ['a = Mul(h, w)', 'next = Add(a, row)', 'out = Tanh(next)'];
  const body = onnxGraph('h: float32[3]; row: float32[3]', step, 'next: float32[3]; out: float32[3]');

  test('Scan at opset 8 has a batch axis, and lengths', () => {
    const scan = node('last, all = Scan(n, s, x)', { body, num_scan_inputs: 1, directions: [1] });
    const graph = onnxGraph('n: int64[N]; s: float32[N, 3]; x: float32[N, T, 3]', [scan], 'last; all', {
      w: weights(3),
    });
    const given = ({ N }) => ({ n: Tensor.vector('int64', [4, 1, 2].slice(0, N)) });
    return expectAsOnnxruntime(onnxFile(graph, { opset: 8 }), { given, opsets });
  });

  test.each([
    { scan_input_directions: [1] },
    { scan_input_directions: [1], scan_output_directions: [1] },
    { scan_output_axes: [-1], scan_output_directions: [1] },
  ])('Scan with %j', (attrs) => {
    const scan = node('last, all = Scan(s, x)', { body, num_scan_inputs: 1, scan_input_axes: [1], ...attrs });
    const graph = onnxGraph('s: float32[3]; x: float32[3, T]', [scan], 'last; all', { w: weights(3) });
    return expectAsOnnxruntime(onnxFile(graph, { opset: 11 }), { opsets });
  });

  test('a Loop that tests its state, around an If that reads the outer graph', () => {
    const branch = (call) => onnxGraph('', [`r = ${call}`], 'r');
    const choice = node('next = If(big)', { then_branch: branch('Add(h, x)'), else_branch: branch('Add(h, one)') });
    const total = node('total = ReduceMean(h)', { keepdims: 0 });
    const nodes = [total, 'big = Greater(total, one)', choice, 'more = Less(total, two)'];
    const loop = onnxGraph('i: int64[]; c: bool[]; h', nodes, 'more: bool[]; next; total: float32[]');
    const constants = {
      one: Tensor.scalar('float32', 1),
      two: Tensor.scalar('float32', 2),
      limit: Tensor.scalar('int64', 6),
      go: Tensor.scalar('bool', true),
    };
    const graph = onnxGraph(IMAGE, [node('y, z = Loop(limit, go, x)', { body: loop })], 'y; z', constants);
    return expectAsOnnxruntime(onnxFile(graph, { opset: 13 }), { opsets });
  });
});
