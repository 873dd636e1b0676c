// What we write runs in onnxruntime, with its optimiser off and on, and gives the values that it should.
import { describe, expect, test } from 'vitest';
import { runReference, toOnnx } from '../../src/api/index.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { modelFrom } from '../compile/support.ts';
import { expectEveryForm } from '../support/forms.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { parseOnnx } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';

const scalar = (value) => Tensor.scalar('int64', value);
const LENGTHS = [{ N: 5 }, { N: 4 }];

test.each([
  ['%x: float32[N]', '%a, %b = Split(%x, num_outputs=2)', LENGTHS, [9, 13, 17]],
  ['%x: float32[N]', 'Pow(%x, int64[]{3})', LENGTHS, [11]],
  ['%x: float32[N], %n: int64[N]', 'Pow(%x, %n)', LENGTHS, [11]],
  ['%x: float32[N]', 'Clip(%x, float32[]{1}, float32[]{0})', LENGTHS, [10, 11]],
  [
    '%x: float32[6, 2], %a: int64[], %b: int64[]',
    '%r = Range(%a, %b, int64[]{-1}) Gather(%x, %r)',
    [{ a: scalar(4), b: scalar(-1) }],
    [11, 18],
  ],
  [
    '%x: float32[6, 2], %a: int64[], %b: int64[]',
    '%r = Range(%a, %b, int64[]{1}) Gather(%x, %r)',
    [{ a: scalar(-2), b: scalar(2) }],
    [18],
  ],
  [
    '%x: float32[N], %w: float32[T]',
    '%a = CumSum(%x, 0) %b = Pad(%a, [1, 0]) %c = Sin(%b) %d = ReduceSum(%c) %e = Mul(%w, %d) %f = CumSum(%e, 0) %g = Pad(%f, [1, 0]) %h = Cos(%g) Neg(%h)',
    [
      { N: 5, T: 3 },
      { N: 0, T: 2 },
    ],
    [9, 10],
  ],
  [
    '%x: float32[N], %c: bool[]',
    '%y = If(%c, %x) (%a: float32[N]) { return random[3] } (%a: float32[N]) { %t = Tanh(%a) return %t } %s = Shape(%y) return %y, %s',
    [true, false].map((value) => ({ N: 5, c: Tensor.scalar('bool', value) })),
    [8, 10],
  ],
  [
    '%x: float32[N, T, K]',
    '%s = Shape(%x) %t = Gather(%s, [2, 0, 1]) Reshape(%x, %t, allowzero=true)',
    [{}, { N: 0, K: 2 }, { N: 0, T: 0 }, { K: 0 }],
    [8, 13],
  ],
])('(%s) %s', (params, nodes, cases, opsets) => expectEveryForm(params, nodes, cases, { opsets }));

test('without Where, an empty selection is empty', () =>
  expectEveryForm(
    '%c: bool[N, 1], %x: float32[N, T], %z: float32[T]',
    'Where(%c, %x, %z)',
    [{}, { N: 0 }, { T: 0 }, { N: 0, T: 0 }],
    {
      opsets: [8, 13, 18],
      options: { avoidOps: ['Where'] },
    },
  ));

/** For what onnxruntime cannot run as it stands. Other tests hold the interpreter to it on narrower types. */
async function expectInterpreted(params, nodes, { opset = 18, given = {}, ...tolerance } = {}) {
  const model = modelFrom(params, nodes);
  const feeds = feedsOf(model, argumentsFor(model.graph, { T: 7 }, given));
  const { bytes, report } = await toOnnx(model, { opset });
  expect(report.notices).toEqual([]);
  for (const level of ['disabled', 'all'])
    expectClose(
      (await (await onnxruntimeRunner(bytes, {}, level))(feeds)).y0,
      runReference(model, feeds).y0,
      tolerance,
    );
}

test.each([
  ['%x: float32[N, 2, T]', 'AveragePool(%x, kernel_shape=[2], pads=[2, 3], count_include_pad=true)'],
  ['%x: float32[N, 2, T]', 'LpPool(%x, kernel_shape=[2], pads=[2, 0])'],
  ['%x: float32[N, 2, T]', '%y, %i = MaxPool(%x, kernel_shape=[2], dilations=[3], pads=[2, 2]) return %y'],
  ['%x: float32[N, 2, T]', '%p = Pad(%x, [0, 0, 1, 0, 0, 1]) %y, %i = MaxPool(%p, kernel_shape=[2]) return %y'],
  ['%x: float32[N, 2, T]', '%p = Pad(%x, [0, 0, 3, 0, 0, 3]) AveragePool(%p, kernel_shape=[2])'],
  ['%x: float32[N, 2, T]', '%p = Pad(%x, [0, 0, 1, 0, 0, 1]) AveragePool(%p, kernel_shape=[3], pads=[1, 1])'],
  [
    '%x: int16[1, 5, 4]',
    '%d = DequantizeLinear(%x, float32[]{0.5}, int16[]{1}) %w = DequantizeLinear(int8[4, 2]{1, 2, 3, 4, 5, 6, 7, 8}, float32[2]{0.5, 2}) %m = MatMul(%d, %w) Add(%m, random[2])',
  ],
])('(%s) %s', (params, nodes) => expectInterpreted(params, nodes));

test('weights stay quantised beside 16 bits that no product reads', async () => {
  const params = '%x: float32[1, 2], %c: int16[1, 2]';
  const nodes = `%w = DequantizeLinear(int8[2, 2]{1, 2, 3, 4}, float32[]{0.5}) %m = MatMul(%x, %w)
    %d = DequantizeLinear(%c, float32[]{0.5}) Mul(%m, %d)`;
  expect((await toOnnx(modelFrom(params, nodes))).report.operators.DequantizeLinear).toBe(1);
});

test('a signal without an axis for its parts is given one, as the standard asks', async () => {
  const nodes = 'STFT(%x, int64[]{2}, random[4])';
  await expectEveryForm('%x: float32[N, T]', nodes, [{ T: 12 }]);
  expect((await toOnnx(modelFrom('%x: float32[N, T]', nodes))).report.operators).toEqual({ Unsqueeze: 1, STFT: 1 });
});

test("a loop's body declares its condition as it is given", async () => {
  const params = '%c: bool[1], %x: float32[3]';
  const nodes = `While(int64[]{9}, %c, %x, states=1) (%i: int64[], %s: float32[3]) {
    %t = Add(%s, %s) %m = ReduceSumSquare(%t) %more = Less(%m, float32[]{20}) return %more, %t }`;
  await expectEveryForm(
    params,
    nodes,
    [1, 0].map((value) => ({ c: Tensor.vector('bool', [value]) })),
  );
  const [loop] = parseOnnx((await toOnnx(modelFrom(params, nodes))).bytes).graph.node;
  expect(loop.attribute[0].g.input[1].type.tensor_type.shape.dim).toMatchObject([{ dim_value: 1 }]);
});

test('a Scan of an unknown rank is written as a Loop', async () => {
  const params = '%x: float32[T, N, 2]';
  const nodes =
    '%y = Scan(%x, states=0, sliced=1) (%r: float32[N, 2]) { %s = Squeeze(%r) return %s } %z = Reshape(%y, [-1])';
  await expectInterpreted(params, nodes);
});

describe('64 bits are kept', () => {
  const X = '%x: float64[N, 4, T]';
  const POINTS = [0, 1e-200, 1e-9, 0.3, 0.49, 0.51, 0.99, 1, 2.5, 7, 1e200, Infinity].flatMap((x) => [x, -x]);

  test.each([
    [
      `${X}, %w: float64[6, 2, 3], %b: float64[6]`,
      'Conv(%x, %w, %b, group=2, strides=[2], dilations=[2], pads=[1, 2])',
    ],
    ['%x: float64[N, 2, T, 5], %w: float64[3, 2, 2, 3]', 'Conv(%x, %w, strides=[2, 1], pads="same_upper")'],
    [`${X}, %w: float64[4, 2, 3]`, 'ConvTranspose(%x, %w, strides=[2])'],
    [X, 'Gelu(%x)'],
    [X, 'Softplus(%x)'],
    [X, 'AveragePool(%x, kernel_shape=[3])'],
    [X, 'Resize(%x, _, float32[3]{1, 1, 2}, mode="linear")'],
    [X, 'Pad(%x, [1, 1], float64[]{0.1}, [2])'],
  ])('(%s) %s', async (params, nodes) => {
    for (const opset of [10, 18]) await expectInterpreted(params, nodes, { opset, rtol: 1e-13, atol: 1e-15 });
  });

  test.each(['Erf', 'Tan', 'Atan', 'Asin', 'Acos', 'Sinh', 'Asinh', 'Atanh', 'NonZero'])('%s', (name) => {
    const x = Tensor.vector('float64', [...POINTS, Number.NaN]);
    return expectInterpreted('%x: float64[N]', `${name}(%x)`, { given: { x }, rtol: 1e-14, atol: 0 });
  });

  const big = 2n ** 62n;
  const given = {
    x: Tensor.vector('int64', [big, big + 1n, -big, big, 3n, -2n * big]),
    z: Tensor.vector('int64', [big + 1n, big, big, big, 2n, 2n * big - 1n]),
  };

  test.each([
    'Less(%x, %z)',
    'GreaterOrEqual(%x, %z)',
    'Max(%x, %z)',
    'Relu(%x)',
    'Pad(%x, [1, 1])',
    'Flatten(%x)',
    'Pow(%x, int64[]{3})',
    '%n = Size(%x) Less(%n, int64[]{7})',
  ])('%s at opset 8', (nodes) => expectInterpreted('%x: int64[N], %z: int64[N]', nodes, { opset: 8, given }));
});

test.each([
  ['narrower-type', '%x: float64[2, 2]', 'Det(%x)', 18],
  ['narrower-type', '%x: int64[2, 2]', 'MatMul(%x, %x)', 8],
  ['not-in-onnxruntime', '%x: float32[N]', 'RandomNormalLike(%x)', 22],
  ['not-in-onnxruntime', '%x: float32[N]', 'Bernoulli(%x)', 22],
])('%s has to be accepted for (%s) %s', async (code, params, nodes, opset) => {
  const model = modelFrom(params, nodes);
  await expect(toOnnx(model, { opset })).rejects.toThrow(`accept: ['${code}']`);
  expect((await toOnnx(model, { opset, accept: [code] })).report.notices).toMatchObject([{ code }]);
});
