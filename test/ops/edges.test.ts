// Sizes, lengths and operands at the edges of what an operator takes.
import { describe, expect, test } from 'vitest';
import { compile, load, runReference, toModule, toOnnx } from '../../src/api/index.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { modelFrom } from '../compile/support.ts';
import { expectEveryForm } from '../support/forms.ts';
import { argumentsFor, expectClose, feedsOf, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const ints = (...values) => Tensor.vector('int64', values);
const LARGEST = 'int64[]{9223372036854775807}';

describe('arithmetic on a size', () => {
  test.each([
    '%m = Mul(%n, int64[]{1000000007}) %w = Cast(%m, to="int32") Cast(%w, to="int64")',
    '%m = Mul(%n, %n) %w = Cast(%m, to="int32") Cast(%w, to="int64")',
    '%w = Cast(%n, to="int32") %m = Mul(%w, int32[]{1000003}) Div(%m, int32[]{1000003})',
    '%w = Cast(%n, to="int32") %m = Add(%w, int32[]{2147483640}) Less(%m, int32[]{0})',
    '%m = Mul(%n, int64[]{1000000007}) Mod(%m, int64[]{97})',
    '%m = Mul(%n, %n) %k = Sub(int64[]{5}, %m) Mod(%k, int64[]{97})',
    '%m = Mul(%n, int64[]{1000000007}) %k = Mul(%m, int64[]{1000000007}) Div(%k, int64[]{1000000007})',
    `Min(%n, ${LARGEST})`,
    ...[
      'Div(%m, int32[]{60000})',
      'Less(%m, int32[]{0})',
      'Max(%m, int32[]{0})',
      'Scan(random[2], %m, states=0, sliced=1) (%r: float32[], %k: int32[]) { %v = Less(%k, int32[]{0}) return %v }',
      'Mod(%m, int32[]{60000})',
      '%k = Add(%m, %w) Cast(%k, to="int64")',
      '%k = Abs(%m) %f = Cast(%k, to="float32") Add(%x, %f)',
    ].map((use) => `%w = Cast(%n, to="int32") %m = Mul(%w, int32[]{60000}) ${use}`),
    '%m = Mul(%n, int64[]{60000}) %w = Cast(%m, to="int32") Cast(%w, to="int64")',
  ])('%s', (nodes) => expectEveryForm('%x: float32[N]', `%n = Size(%x) ${nodes}`, [{ N: 5 }, { N: 50000 }]));
});

test('a product of two sizes wraps round as data, and is still known as a size', async () => {
  const product = '%a = Size(%x) %b = Size(%z) %c = Cast(%a, to="int32") %d = Cast(%b, to="int32") %m = Mul(%c, %d)';
  const sizes = [{ N: 40000, T: 60000 }, {}];
  await expectEveryForm('%x: float32[N], %z: float32[T]', `${product} Div(%m, %d)`, sizes);
  const asSize = `${product} %q = Div(%m, int32[]{1}) %w = Cast(%q, to="int64") %s = Unsqueeze(%w, [0]) ConstantOfShape(%s)`;
  const { report } = await toOnnx(modelFrom('%x: float32[N], %z: float32[T]', asSize));
  expect(report.outputs[0].type).toBe('float32[N*T]');
});

test.each([LARGEST, 'int64[]{4294967297}'])('NonMaxSuppression takes the limit %s', (limit) =>
  expectEveryForm('%b: float32[1, N, 4], %s: float32[1, 2, N]', `NonMaxSuppression(%b, %s, ${limit}, float32[]{0.3})`, [
    { N: 9 },
  ]),
);

test.each([`Trilu(%x, ${LARGEST}, upper=false)`, 'Slice(%x, [1], [9], [0], int64[1]{9223372036854775807})'])(
  'the largest int64 does not overflow in %s',
  (nodes) => expectEveryForm('%x: float32[N, 3]', nodes, [{}], { opsets: [13] }),
);

test.each(['Exp', 'Softplus'])('the logarithm of a small %s is finite', (name) =>
  expectEveryForm('%x: float32[N]', `%y = ${name}(%x) Log(%y)`, [{ x: Tensor.vector('float32', [-95, -88, -20, 1]) }]),
);

test.each([
  '%s = Shape(%z, end=1) %t = Concat(%s, [-1], axis=0) Reshape(%x, %t)',
  '%s = Shape(%z, end=1) %t = Concat(%s, [-1], axis=0) %y = Reshape(%x, %t) Shape(%y)',
])('a computed 0 copies an axis: %s', (nodes) =>
  expectEveryForm('%x: float32[N, 4], %z: float32[K, 2]', nodes, [{ K: 2 }, { K: 0 }]),
);

test('compiled code refuses a computed 0 that would copy an axis of an empty tensor', async () => {
  const model = modelFrom('%x: float32[N, T, K]', '%s = Shape(%x) %t = Gather(%s, [2, 0, 1]) Reshape(%x, %t)');
  const runner = await compile(model);
  const run = (...dims) => runner.run(feedsOf(model, [randomTensor('float32', dims)])).y0.dims;
  expect([run(2, 3, 4), run(0, 0, 0)]).toEqual([
    [4, 2, 3],
    [0, 0, 0],
  ]);
  expect(() => run(0, 0, 4)).toThrow(/would copy an axis/);
});

test.each([
  ['%x: float32[N, N]', '%s = Shape(%x) %t = Gather(%s, [1, 0]) Reshape(%x, %t)', [[2, 3]]],
  ['%x: float32[N], %z: float32[N]', '%s = Shape(%x) Expand(%z, %s)', [[3], [1]]],
  ['%x: float32[N], %z: float32[N]', '%c = Concat(%x, %z, axis=0) %a, %b = Split(%c, num_outputs=2)', [[3], [1]]],
  ['%x: float32[N], %z: float32[N]', '%a = Size(%x) %b = Size(%z) Sub(%a, %b)', [[3], [1]]],
])('(%s) %s is right or refused where axes of one name differ', async (params, nodes, shapes) => {
  const model = modelFrom(params, nodes);
  const feeds = feedsOf(
    model,
    shapes.map((dims) => randomTensor('float32', dims)),
  );
  const unnamed = modelFrom(params.replace('N', 'T'), nodes);
  expectClose((await runInOnnxruntime(model, feeds)).y0, (await runInOnnxruntime(unnamed, feeds)).y0);
  expect((await toOnnx(model)).report.inputs[0].type).toMatch(/\[N/);
  const runner = await compile(model);
  for (const run of [() => runner.run(feeds), () => runReference(model, feeds)])
    expect(run).toThrow(/the input '.' must have/);
});

test('axes that the user gives one name are equal', async () => {
  const file = onnxFile(onnxGraph('x: float32[N]; z: float32[N]', ['s = Shape(x)', 'y = Expand(z, s)'], 'y'));
  const operators = async (options) => (await toOnnx(await load(file, options))).report.operators;
  expect(await operators()).toHaveProperty('Expand');
  expect(await operators({ shapes: { x: ['B'], z: ['B'] } })).toEqual({ Identity: 1 });
});

test('axes of one name are equal where the model needs them to be', async () => {
  const nodes = '%c = Concat(%x, %z, axis=1) %s = Shape(%x) %e = Expand(%z, %s) return %c, %e';
  const { report } = await toOnnx(modelFrom('%x: float32[N, 2], %z: float32[N, 2]', nodes));
  expect(report.operators).not.toHaveProperty('Expand');
});

test.each([
  ['Pad(%x, %i)', ints(1, 0, 2, 1)],
  ['Pad(%x, %i, _, [1])', ints(1, 2)],
  ['Tile(%x, %i)', ints(2, 1)],
  ['%a, %b = Split(%x, %i, axis=1, num_outputs=2)', ints(1, 3)],
  ['Slice(%x, %i, [3], [1])', ints(1)],
  ['%a, %b = TopK(%x, %i)', ints(2)],
  ['CenterCropPad(%x, %i)', ints(2, 5)],
])('%s takes a list of an open length', async (nodes, i) => {
  const params = '%x: float32[N, 4], %i: int64[K]';
  await expectEveryForm(params, nodes, [{ i }]);
  const model = modelFrom(params, nodes);
  const runner = await compile(model);
  const longer = feedsOf(model, argumentsFor(model.graph, {}, { i: ints(...i.data, 0n) }));
  expect(() => runner.run(longer)).toThrow(/do not fit/);
});

test.each(['None', 'unknown', '_'])('two axes that are both called %s may differ', async (name) => {
  const nodes = ['s = Shape(x)', 't = Gather(s, order)', 'y = Reshape(x, t)'];
  const file = onnxFile(
    onnxGraph(`x: float32[${name}, ${name}]`, nodes, `y: float32[${name}, ${name}]`, { order: ints(1, 0) }),
  );
  const model = await load(file);
  const feeds = feedsOf(model, [randomTensor('float32', [2, 3])]);
  const { y } = await runInOnnxruntime(file, feeds);
  expectClose((await runInOnnxruntime(model, feeds)).y, y);
  expectClose((await compile(model)).run(feeds).y, y);
});

test('Attention adds a mask of integers to its scores', () =>
  expectEveryForm(
    '%q: float32[1, 2, 3, 4], %k: float32[1, 2, 5, 4], %m: int32[3, 5]',
    '%y, %a, %b, %c = Attention(%q, %k, %k, %m) return %y',
    [{}],
  ));

test('Hardmax takes an empty axis', () =>
  expectEveryForm('%x: float32[2, T, 2]', 'Hardmax(%x, axis=1)', [{ T: 3 }, { T: 0 }], { opsets: [11, 18] }));

test.each(['SequenceAt(%l, int64[]{-1})', 'SequenceAt(%l, int64[]{1})', 'ConcatFromSequence(%l, axis=0)'])(
  'the last part of an open axis may be short: %s',
  (use) =>
    expectEveryForm('%x: float32[T, 2]', `%l = SplitToSequence(%x, int64[]{3}) ${use}`, [{ T: 7 }, { T: 6 }, { T: 4 }]),
);

test('the mean of narrow integers does not wrap round', async () => {
  const x = Tensor.vector('uint8', [209, 84, 115, 201]);
  await expectEveryForm('%x: uint8[N]', 'ReduceMean(%x)', [{ x }]);
  await expectEveryForm('%x: int32[N]', 'ReduceMean(%x)', [{ x: Tensor.vector('int32', [2e9, 2e9, 1e9, 7]) }]);
});

// onnxruntime sums in float64, so it is near these and not exact.
test.each([
  ['int64', [2n ** 62n, 2n ** 62n, 2n ** 62n + 4n]],
  ['int64', [-(2n ** 63n), -(2n ** 63n), -5n]],
  ['int64', [-(2n ** 32n), 1n]],
  ['int64', [-7n, 2n]],
  ['uint64', [2n ** 64n - 1n, 2n ** 64n - 2n, 2n ** 63n]],
])('the mean of %s %s is exact', async (dtype, values) => {
  const model = modelFrom(`%x: ${dtype}[N]`, 'ReduceMean(%x)');
  const { y0 } = (await compile(model)).run(feedsOf(model, [Tensor.vector(dtype, values)]));
  expect([...y0.data]).toEqual([values.reduce((a, b) => a + b) / BigInt(values.length)]);
});

const recurrent = (name, gates) =>
  `%n = Cast(%i, to="int32") ${gates === 4 ? '%y, %h, %c' : '%y, %h'} = ${name}(%x, random[1, ${2 * gates}, 4], random[1, ${2 * gates}, 2], _, %n, hidden_size=2)`;

test.each([
  ['%x: float32[3, 2, 4]', recurrent('RNN', 1)],
  ['%x: float32[3, 2, 4]', recurrent('GRU', 3)],
  ['%x: float32[T, 2, 4]', recurrent('LSTM', 4)],
  ['%x: float32[T, 2, 4]', 'ReverseSequence(%x, %i)'],
  ['%x: float32[2, 1, 3, 4]', '%y, %a, %b, %c = Attention(%x, %x, %x, _, _, _, %i) return %y'],
  ['%x: float32[2, 4, 2]', 'TensorScatter(%x, random[2, 1, 2], %i)'],
  ['%x: float32[1, 1, 2, 4]', '%p = Unsqueeze(%i, [0]) RotaryEmbedding(%x, random[4, 2], random[4, 2], %p)'],
])('(%s) %s refuses a length out of range, as onnxruntime does', async (params, nodes) => {
  const model = modelFrom(`${params}, %i: int64[2]`, nodes);
  const feeds = (length) => feedsOf(model, argumentsFor(model.graph, {}, { i: ints(2, length) }));
  const { bytes } = await toOnnx(model, { opset: 24, optimize: false });
  const runner = await compile(model);
  for (const run of [(given) => runner.run(given), (given) => runReference(model, given)]) {
    for (const length of [-1, 4, 9]) {
      await expect(runInOnnxruntime(bytes, feeds(length))).rejects.toThrow();
      expect(() => run(feeds(length))).toThrow(expect.objectContaining({ code: 'runtime' }));
    }
    expectClose(run(feeds(3)).y0, (await runInOnnxruntime(bytes, feeds(3))).y0);
  }
});

describe('weights are stored once', () => {
  const weightBytes = async (model) => (await toModule(model)).get('model.bin').length;
  const TIED =
    '%w = Constant(value=random[200, 24]) %e = Gather(%w, %i) %h = Tanh(%e) %t = Transpose(%w) MatMul(%h, %t)';

  test.each(['N, T', '1, 1'])('where a table for [%s] is also the last layer', async (shape) => {
    const params = `%i: int64[${shape}]`;
    const i =
      shape === '1, 1' ? Tensor.of('int64', [1, 1], [199]) : Tensor.of('int64', [2, 3], [0, 7, 8, 199, -1, 101]);
    await expectEveryForm(params, TIED, [{ i }]);
    const model = modelFrom(params, TIED);
    expect((await toOnnx(model)).report.weightBytes).toBe(200 * 24 * 4);
    expect(await weightBytes(model)).toBeLessThan(1.2 * 200 * 24 * 4);
  });

  test('where they are tiled', async () => {
    const nodes = '%t = Tile(random[4, 4], [100000, 1]) %n = Shape(%x, end=1) %k = Slice(%t, [0], %n) Add(%x, %k)';
    await expectEveryForm('%x: float32[N, 4]', nodes, [{ N: 6 }]);
    expect(await weightBytes(modelFrom('%x: float32[N, 4]', nodes))).toBeLessThan(1000);
  });
});

test.each([
  ['int8[]{-3}', 'float32[]{0.25}, int8[]{-3}'],
  ['uint8[]{200}', 'float32[]{0.7}, uint8[]{200}'],
  ['int8[]{5}', 'float32[]{0.25}, int8[]{0}'],
])('what is quantised about %s and dequantised by %s is rounded and saturated', (zero, back) =>
  expectEveryForm('%x: float32[N]', `%q = QuantizeLinear(%x, float32[]{0.25}, ${zero}) DequantizeLinear(%q, ${back})`, [
    { x: Tensor.vector('float32', [0.125, 0.375, -0.625, 1.3, 13.8, 14, 31.9, 40, -31.4, -60, Infinity, -Infinity]) },
  ]),
);
