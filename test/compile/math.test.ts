// The elementary functions against the engine's own, which are exact to the last place of a float64 or so.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/node/index.ts';
import { erf } from '../../src/ops/special-functions.ts';
import { modelFrom } from './support.ts';

const sizes = [...range(1500).map((i) => i / 73), ...range(600).map((i) => 1.07 ** (i - 400)), 88.5, 1e30, Infinity];
const POINTS = [...sizes, ...sizes.map((x) => -x), Number.NaN];

async function evaluate(dtype, nodes, x) {
  const { y0 } = (await compile(modelFrom(`%x: ${dtype}[N]`, nodes), { target: process.env.TEST_TARGET })).run({ x });
  return new Tensor(y0.type, y0.dims, y0.data);
}

/** The function, the most relative error in units of the type's precision, and the largest argument. */
const FUNCTIONS = {
  Exp: [Math.exp, 3],
  Log: [Math.log, 3],
  Tanh: [Math.tanh, 4],
  Erf: [erf, 40],
  Sigmoid: [(x) => 1 / (1 + Math.exp(-x)), 64],
  Sin: [Math.sin, 3, 1e6],
  Cos: [Math.cos, 3, 1e6],
  Tan: [Math.tan, 5, 1e6],
  Atan: [Math.atan, 4],
  Asin: [Math.asin, 5],
  Acos: [Math.acos, 5],
};

for (const [dtype, precision, tiny] of [
  ['float32', 2 ** -23, 2 ** -124],
  ['float64', 2 ** -52, 2 ** -1020],
]) {
  test.each(Object.entries(FUNCTIONS))(`%s in ${dtype}`, async (name, [exact, units, limit = Infinity]) => {
    const x = Tensor.vector(
      dtype,
      POINTS.filter((point) => !(Math.abs(point) > limit && Number.isFinite(point))),
    );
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
