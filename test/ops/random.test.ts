import { expect, test } from 'vitest';
import { sum } from '../../src/base/arrays.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { load, toOnnx } from '../../src/node/index.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { runReference } from '../../src/pipelines/reference.ts';
import { fromOutput } from '../../src/pipelines/tensors.ts';
import { modelOf } from '../support/graphs.ts';
import { decomposed, graphOf, resultsOf } from './table.ts';

const CHANCES = '%p = ConstantOfShape([4000], value=float32[1]{0.25})';

test.each([
  ['RandomUniform(shape=[4000], low=1, high=3, seed=1)', 2, 1 / 3],
  ['RandomNormal(shape=[4000], mean=-1, scale=0.5, seed=2)', -1, 0.25],
  [`${CHANCES} RandomUniformLike(%p, seed=3)`, 0.5, 1 / 12],
  [`${CHANCES} RandomNormalLike(%p, dtype="float64", seed=4)`, 0, 1],
  [`${CHANCES} Bernoulli(%p, dtype="int32", seed=5)`, 0.25, 3 / 16],
  [`Multinomial(float32[1, 3]{0, -Infinity, ${Math.log(3)}}, sample_size=4000, seed=6)`, 1.5, 0.75],
])('%s has its mean and variance', async (nodes, mean, variance) => {
  const interpreted = [graphOf('', nodes), decomposed(graphOf('', nodes))].map((region) => interpret(region, [])[0]);
  for (const { data } of [...interpreted, (await compile(modelOf(graphOf('', nodes)))).run({}).y0]) {
    const values = [...data];
    expect(sum(values) / 4000).toBeCloseTo(mean, 1);
    expect(sum(values.map((value) => (value - mean) ** 2)) / 4000 / variance).toBeCloseTo(1, 1);
  }
});

const loaded = async (region) => load((await toOnnx(modelOf(region))).bytes);

test('a seed repeats for a fresh graph, and not from one run to the next', async () => {
  const nodes = 'RandomUniform(shape=[4], seed=7)';
  const model = await loaded(graphOf('', nodes));
  const [first, second] = [0, 1].map(() => fromOutput(Object.values(runReference(model, {}))[0]));
  expect([first.equals(resultsOf(nodes)[0]), first.equals(second)]).toEqual([true, false]);
});

test('an operator that runs by its decomposition goes on drawing too', async () => {
  const model = await loaded(graphOf('%x: float32[64]', 'Dropout(%x, float32[]{0.5}, bool[]{1}, seed=7)'));
  expect(model.graph.nodes().at(-1).op.name).toBe('Dropout');
  const feeds = { x: { type: 'float32', dims: [64], data: new Float32Array(64).fill(1) } };
  for (const options of [{}, { maxSteps: 9 }])
    expect(runReference(model, feeds, options)).not.toEqual(runReference(model, feeds, options));
});
