// The elementary functions against the engine's own, which are exact to the last place of a float64 or so.
import { describe, expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/node/index.ts';
import { erf } from '../../src/ops/elementwise/special-functions.ts';
import { expectClose, feedsOf, randomSource } from '../support/graphs.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';
import { modelFrom } from './support.ts';

const sizes = [
  ...range(1500).map((i) => i / 73),
  ...range(600).map((i) => 1.07 ** (i - 400)),
  ...range(300).map((i) => 1.3 ** (i + 30)),
  88.5,
  Infinity,
];
const POINTS = [...sizes, ...sizes.map((x) => -x), Number.NaN];

async function evaluate(dtype, nodes, x) {
  const compiled = await compile(modelFrom(`%x: ${dtype}[N]`, nodes), { target: process.env.TEST_TARGET });
  const { y0 } = await compiled.run({ x });
  return new Tensor(y0.type, y0.dims, y0.data);
}

/** The function, and the most relative error in units of the type's precision. */
const FUNCTIONS = {
  Exp: [Math.exp, 3],
  Log: [Math.log, 3],
  Tanh: [Math.tanh, 4],
  Erf: [erf, 40],
  Sigmoid: [(x) => 1 / (1 + Math.exp(-x)), 64],
  Softplus: [(x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))), 4],
  Sin: [Math.sin, 3],
  Cos: [Math.cos, 3],
  Tan: [Math.tan, 5],
  Atan: [Math.atan, 4],
  Asin: [Math.asin, 5],
  Acos: [Math.acos, 5],
};

for (const [dtype, precision, tiny] of [
  ['float32', 2 ** -23, 2 ** -124],
  ['float64', 2 ** -52, 2 ** -1020],
]) {
  test.each(Object.entries(FUNCTIONS))(`%s in ${dtype}`, async (name, [exact, units]) => {
    const x = Tensor.vector(dtype, POINTS);
    const got = (await evaluate(dtype, `${name}(%x)`, x)).numbers();
    const wrong = range(x.size).filter((i) => {
      const want = Tensor.scalar(dtype, exact(x.data[i])).item();
      return !Object.is(got[i], want) && !(Math.abs(got[i] - want) <= units * precision * Math.abs(want) + tiny);
    });
    expect(wrong.slice(0, 3).map((i) => [x.data[i], got[i], exact(x.data[i])])).toEqual([]);
  });
}

test.each(['float16', 'bfloat16'])('every %s, and every point halfway between two, converts exactly', async (dtype) => {
  const all = new Tensor(dtype, [65536], Uint16Array.from(range(65536)));
  const values = Float32Array.from(all.numbers());
  expect((await evaluate(dtype, 'Cast(%x, to="float32")', all)).data).toEqual(values);
  const between = Tensor.vector('float32', [
    ...values,
    ...values.map((value, i) => value / 2 + values[i + 1] / 2),
    65520,
    1e30,
  ]);
  const narrowed = await evaluate('float32', `Cast(%x, to="${dtype}")`, between);
  const expected = Tensor.vector(dtype, between.data).numbers();
  expect(narrowed.numbers().findIndex((value, i) => !Object.is(value, expected[i]))).toBe(-1);
});

const binary = async (dtype, call, pairs) => {
  const model = modelFrom(`%a: ${dtype}[N], %b: ${dtype}[N]`, call);
  const feeds = feedsOf(
    model,
    [0, 1].map((side) =>
      Tensor.vector(
        dtype,
        pairs.map((pair) => pair[side]),
      ),
    ),
  );
  const compiled = await compile(model, { target: process.env.TEST_TARGET });
  const [got, want] = [await compiled.run(feeds), await runInOnnxruntime(model, feeds)].map(({ y0 }) => y0.data);
  return pairs.map((pair, i) => ({ pair, got: got[i], want: want[i] }));
};

const EDGES = [0, 0.5, 1, 2, 3, 2.5, 1e-40, 3e38, Infinity].flatMap((x) => [x, -x]).concat(Number.NaN);
const allPairs = (xs, ys) => xs.flatMap((x) => ys.map((y) => [x, y]));
const differs = ({ got, want }) => got !== want && !Object.is(got, want);

describe.each([
  ['float32', 2 ** 24, 2 ** -23],
  ['float64', 2 ** 53, 2 ** -52],
])('in %s', (dtype, wholeNumbers, precision) => {
  test('a power that the type can hold is exact', async () => {
    const pairs = [
      ...allPairs(range(60, -29), range(54)).filter(([base, exponent]) => Math.abs(base ** exponent) < wholeNumbers),
      ...allPairs([2, 0.5], range(299, -149)),
      ...allPairs(
        range(40).map((n) => n ** 4),
        [0.25, 0.5, 0.75, 1],
      ),
    ];
    expect((await binary(dtype, 'Pow(%a, %b)', pairs)).filter(differs)).toEqual([]);
  });

  test('any other power is within a unit in the last place', async () => {
    const random = randomSource();
    const drawn = range(3000).map(() => [Math.exp(8 * random() - 4), 40 * random() - 20]);
    const results = await binary(dtype, 'Pow(%a, %b)', [...drawn, ...allPairs(EDGES, EDGES)]);
    const isFar = ({ got, want }) => !(Math.abs(got - want) <= precision * Math.abs(want) && Number.isFinite(want));
    expect(results.filter(differs).filter(isFar)).toEqual([]);
  });

  test.each([0.5, -0.5, 0.25, 0.75, 1.5, -3, 1 / 3, 17])('the fixed exponent %d', async (exponent) => {
    const pairs = allPairs([...EDGES.filter((x) => Math.abs(x) !== 1e-40), 16, 81], [0]);
    const results = await binary(dtype, `Pow(%a, ${dtype}[]{${exponent}})`, pairs);
    expect(results.filter(differs).filter(({ got, want }) => !(Math.abs(got / want - 1) < 64 * precision))).toEqual([]);
  });

  test.each([10, 2, 0.5, 3, 1.0001, 1, 0, -2])('the fixed base %d', async (base) => {
    const pairs = allPairs([0], [...EDGES, ...range(40, -20), 0.3, -7.77]);
    const results = await binary(dtype, `Pow(${dtype}[]{${base}}, %b)`, pairs);
    const isFar = ({ got, want }) =>
      (Number.isInteger(want) && want < wholeNumbers) || !(Math.abs(got / want - 1) <= precision);
    expect(results.filter(differs).filter(isFar)).toEqual([]);
  });

  test('a remainder is exact', async () => {
    const random = randomSource();
    const draw = (reach) => (random() - 0.5) * 2 ** (reach * (2 * random() - 1));
    const drawn = [4, 40, dtype === 'float64' ? 1020 : 126].flatMap((reach) =>
      range(500).map(() => [draw(reach), draw(reach)]),
    );
    const pairs = [...drawn, ...allPairs([1, 6, 5.5, 1e18], [0.1, 0.2, 1.1, 7]), ...allPairs(EDGES, EDGES)];
    expect((await binary(dtype, 'Mod(%a, %b, fmod=true)', pairs)).filter(differs)).toEqual([]);
  });

  test.each([
    ['Exp', [0, -Infinity], [1, 0]],
    ['Log', [1], [0]],
    ['Cos', [0, Math.PI, 2 * Math.PI], [1, -1, 1]],
    ['Sin', [0, Math.PI / 2, -Math.PI / 2], [0, 1, -1]],
    ['Tanh', [0, 30, -30], [0, 1, -1]],
    ['Sigmoid', [0, 50, -Infinity], [0.5, 1, 0]],
    ['Erf', [0, 7, -7], [0, 1, -1]],
    ['Erfc', [0, -7, Infinity], [1, 2, 0]],
    ['Acos', [1, -1], [0, Math.PI]],
    ['Asin', [0, 1], [0, Math.PI / 2]],
    ['Cosh', [0], [1]],
    ['Softplus', [-Infinity, 100], [0, 100]],
  ])('%s is exact at %j', async (name, points, values) => {
    const got = await evaluate(dtype, `${name}(%x)`, Tensor.vector(dtype, points));
    expect([...got.data].map((value) => value + 0)).toEqual([...Tensor.vector(dtype, values).data]);
  });

  // The values are those of the C library.
  test('Erfc keeps its tail', async () => {
    const x = Tensor.vector(dtype, [-1.5, 0.125, 1, 4, 9]);
    const expected = Tensor.vector(
      dtype,
      [1.9661051464753108, 0.8596837951986662, 0.15729920705028513, 1.541725790028002e-8, 4.13703174651381e-37],
    );
    const tolerance = { rtol: 100 * precision, atol: 0 };
    expectClose(await evaluate(dtype, 'Erfc(%x)', x), expected, tolerance);
    expectClose(
      (
        await runInOnnxruntime(modelFrom(`%x: ${dtype}[N]`, 'Erfc(%x)'), {
          x: { type: dtype, data: x.data, dims: x.dims },
        })
      ).y0,
      expected,
      tolerance,
    );
  });
});

test.each(['4001', 'N'])('a long sum across a vector does not drift: %s terms', async (length) => {
  const model = modelFrom(`%x: float32[${length}, 16]`, 'ReduceSum(%x, [0])');
  const compiled = await compile(model, { target: process.env.TEST_TARGET });
  const x = Tensor.generate('float32', [4001, 16], (i) => 0.1 * ((i % 16) + 1));
  const { y0 } = await compiled.run({ x });
  for (const [i, sum] of y0.data.entries()) expect(Math.abs(sum / (4001 * x.data[i]) - 1)).toBeLessThan(3e-6);
});
