// The edges of raising, as record/tensorflow/recurrences.py and hidden_cells.py ran them in TensorFlow.
import { expect, test } from 'vitest';
import { compile, load } from '../../../src/node/index.ts';
import { describeCases, readCase } from '../../support/cases.ts';

describeCases('recurrences');

test('a fed dropout that has left its loop drops at its rate, and afresh at each step', async () => {
  const { path, options } = readCase('recurrences', 'dropout-fed');
  const steps = 2000;
  const x = { type: 'float32', dims: [1, steps, 2], data: new Float32Array(2 * steps).fill(0.5) };
  const keep = { type: 'float32', dims: [], data: Float32Array.of(0.75) };
  const { data } = (await compile(await load(path, options))).run({ 'x:0': x, 'keep:0': keep })['y0:0'];
  for (let unit = 0; unit < 3; unit++)
    expect(data.filter((n, i) => i % 3 === unit && n === 0).length / steps).toBeCloseTo(0.25, 1);
});
