// Each graph is written at the older opsets, and has to run in onnxruntime as it does when nothing is decomposed.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { toOnnx } from '../../src/node/index.ts';
import { argumentsFor, expectClose, feedsOf, modelOf } from '../support/graphs.ts';
import { parseOnnx } from '../support/onnx.ts';
import { onnxruntimeRunner, runInOnnxruntime } from '../support/onnxruntime.ts';

const NEWEST_LOADED = 26;
const OPSETS = [8, 9, 10, 11, 13, 18];
const X = '%x: float32[N, 4, T]';
const vector = (dtype, ...values) => Tensor.vector(dtype, values);
const ODD = { x: vector('float32', Number.NaN, -2.5, 0.5, 1.5, Infinity, -Infinity, 0) };

test.each([
  [X, 'Softmax(%x, axis=1)'],
  [X, 'Shape(%x, start=1)'],
  [X, 'Slice(%x, [-1, 1], [-1000, 3], [2, 1], [-2, 1])'],
  [X, 'Pad(%x, [1, 2], float32[]{1.5}, [-1])'],
  [X, 'Pad(%x, [2, -1, 3, 2], _, [1, 2], mode="wrap")'],
  [`${X}, %p: int64[6]`, 'Pad(%x, %p, float32[]{1.5})', { p: vector('int64', 0, -1, 2, 1, 3, -2) }],
  [X, 'Clip(%x, _, float32[]{0.25})'],
  [X, 'ReduceMean(%x, [-1], keepdims=false)'],
  [X, 'Unsqueeze(%x, [-1, 0])'],
  [X, 'Gather(%x, [-1, 0], axis=2)'],
  [X, 'CumSum(%x, 1, reverse=true)'],
  [X, 'HardSwish(%x)'],
  [X, 'Gelu(%x, approximate="tanh")'],
  [X, 'Trilu(%x, 1)'],
  [X, 'Resize(%x, _, float32[3]{1, 1, 2}, mode="linear")'],
  [`${X}, %g: float32[T]`, 'LayerNormalization(%x, %g, %g)'],
  [`${X}, %c: bool[4, 1], %z: float32[T]`, 'Where(%c, %x, %z)'],
  ['%x: float32[N, 4]', 'Gemm(%x, random[3, 4], transB=true)'],
  ['%x: int32[N, T]', 'ArgMax(%x, axis=1, select_last_index=true)'],
  ['%x: int64[N, T]', 'Max(%x, int64[]{1})'],
  ['%x: int64[4]', 'Mod(%x, int64[4]{3, -3, 3, -3})', { x: vector('int64', 7, 7, -7, -7) }],
  ['%x: int64[]', 'Range(int64[]{7}, %x, int64[]{-2})'],
  ['%x: float32[7]', 'Round(%x)', ODD],
  ['%x: float32[7]', 'IsNaN(%x)', ODD],
  ['%x: float32[7]', 'LessOrEqual(%x, float32[]{0.5})', ODD],
  ['%x: float32[7]', 'Equal(%x, %x)', ODD],
  ['%x: float32[T, N, 3]', 'LSTM(%x, random[1, 8, 3], random[1, 8, 2], random[1, 16], hidden_size=2)'],
])('(%s) %s', async (params, call, given = {}) => {
  const model = modelOf(`(${params}) { %y = ${call} return %y }`);
  const oracle = await onnxruntimeRunner(model, { opset: NEWEST_LOADED, optimize: false });
  const argumentSets = [
    { N: 2, T: 5 },
    { N: 1, T: 3 },
  ].map((sizes) => argumentsFor(model.graph, sizes, given));
  for (const opset of OPSETS) {
    const run = await onnxruntimeRunner(model, { opset });
    for (const feeds of argumentSets.map((args) => feedsOf(model, args)))
      expectClose((await run(feeds)).y0, (await oracle(feeds)).y0, { label: `opset ${opset}` });
  }
});

const SCAN = `(%s: float32[N], %x: float32[T, N]) {
  %last, %all = Scan(%s, %x, states=1, sliced=1, reverse=true) (%h: float32[N], %row: float32[N]) {
    %t = Tanh(%h)
    %next = Add(%t, %row)
    return %next, %t
  }
  return %last, %all
}`;
const GRU = `(%x: float32[T, N, 3]) {
  %all, %last = GRU(%x, random[1, 6, 3], random[1, 6, 2], random[1, 12], hidden_size=2, allow_empty=true)
  return %all, %last
}`;

test.each([
  ['Scan', SCAN],
  ['GRU', GRU],
])('a %s that may take no step runs in onnxruntime', async (_, text) => {
  const model = modelOf(text);
  for (const opset of [8, 9, 18]) {
    for (const T of [0, 4]) {
      const args = argumentsFor(model.graph, { T, N: 2 });
      const results = Object.values(await runInOnnxruntime(model, feedsOf(model, args), { opset }));
      for (const [i, expected] of interpret(model.graph, args).entries()) expectClose(results[i], expected);
    }
  }
  const { report } = await toOnnx(model, { avoidOps: ['If'] });
  expect(report.operators).not.toHaveProperty('If');
  expect(report.notices).toMatchObject([{ message: expect.stringMatching(/no steps/) }]);
});

test.each([
  ['%x: float32[N, 2, 5, 4]', 'Swish(%x)'],
  ['%x: float32[N, 2, 5, 4]', 'GlobalLpPool(%x)'],
  ['%x: float32[1, 2, 5, 4]', 'RoiAlign(%x, float32[1, 4]{0, 1, 3, 4}, [0], sampling_ratio=2)'],
  ['%x: uint16[N]', 'BitShift(%x, uint16[]{15}, direction="LEFT")'],
  ['%x: uint8[N, 1, 5]', 'ConvInteger(%x, uint8[2, 1, 2]{1, 2, 3, 4}, _, uint8[2]{0, 9})'],
])('(%s) %s is written so that onnxruntime can run it', async (params, call) => {
  const model = modelOf(`(${params}) { %y = ${call} return %y }`);
  const args = argumentsFor(model.graph);
  const { y0 } = await runInOnnxruntime(model, feedsOf(model, args), { opset: NEWEST_LOADED });
  expectClose(y0, interpret(model.graph, args)[0]);
});

test.each(['int8', 'int16', 'uint16', 'bool'])(
  'the extremes of no %s are its limits, at every opset',
  async (dtype) => {
    const model = modelOf(`(%x: ${dtype}[2, N]) { %a = ReduceMax(%x, [1]) %b = ReduceMin(%x, [1]) return %a, %b }`);
    for (const opset of OPSETS) {
      for (const N of [0, 3]) {
        const args = argumentsFor(model.graph, { N });
        const results = Object.values(await runInOnnxruntime(model, feedsOf(model, args), { opset }));
        for (const [i, expected] of interpret(model.graph, args).entries()) expectClose(results[i], expected);
      }
    }
  },
);

test('branches of different shapes need opset 11', () => {
  const model = modelOf(
    '(%c: bool[]) { %y = If(%c) () { return float32[1]{1} } () { return float32[2]{1, 2} } return %y }',
  );
  return expect(toOnnx(model, { opset: 10 })).rejects.toThrow(/same shapes[\s\S]*`opset: 11`/);
});

test('what an opset lacks is listed in one error, with the lowest opset that would do', async () => {
  const model = modelOf(
    '(%x: int32[N]) { %a = BitwiseAnd(%x, %x) %b = NonZero(%x) %c = BitwiseXor(%a, int32[]{5}) return %b, %c }',
  );
  await expect(toOnnx(model, { opset: 8 })).rejects.toThrow(/NonZero[\s\S]*BitwiseXor[\s\S]*`opset: 18`/);
  await expect(toOnnx(model, { opset: 18 })).resolves.toBeDefined();
});

test.each([7, 30, 12.5])('opset %d is a wrong call', (opset) =>
  expect(toOnnx(modelOf(SCAN), { opset })).rejects.toMatchObject({ code: 'usage' }),
);

test('the IR version is the lowest that serves', async () => {
  const versionOf = async (text, opset) => parseOnnx((await toOnnx(modelOf(text), { opset })).bytes).ir_version;
  const plain = '(%x: float32[2]) { %y = Relu(%x) return %y }';
  const versions = await Promise.all(range(18, 8).map((opset) => versionOf(plain, opset)));
  expect(versions).toEqual([3, 4, 5, 6, 7, 7, 7, 8, 8, 8, 8, 9, 9, 10, 10, 11, 12, 13]);
  expect(await versionOf('(%x: float32[2]) { %y = Add(%x, random[2]) return %y }', 8)).toBe(4);
});

test('before opset 26, a model that asks for the bits of a NaN stops', async () => {
  const run = await onnxruntimeRunner(
    modelOf('(%x: int32[2]) { %f = BitCast(%x, to="float32") %n = Neg(%f) %y = BitCast(%n, to="int32") return %y }'),
  );
  const feeds = (...data) => ({ x: { type: 'int32', dims: [2], data: Int32Array.from(data) } });
  expect([...(await run(feeds(1, 5))).y0.data]).toEqual([1 - 2 ** 31, 5 - 2 ** 31]);
  await expect(run(feeds(1, -300))).rejects.toThrow(/bits of a NaN/);
});
