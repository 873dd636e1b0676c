// The cases that record/tensorflow/operators.py took from TensorFlow: one graph for each family of operators.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { OPERATORS } from '../../../src/import/tf-ops/operators/index.ts';
import { RAGGED_VARIANTS } from '../../../src/import/tf-ops/ragged-lists.ts';
import { compile, load } from '../../../src/node/index.ts';
import { describeCases, expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const FOLDER = 'tensorflow-operators';
const FAMILIES = readdirSync(fixture(FOLDER));

describeCases(FOLDER);

test.each(FAMILIES)('%s, with fixed sizes and without the attributes that hold their defaults', async (family) => {
  const recorded = readCase(FOLDER, family);
  const set = recorded.sets[1];
  const shapes = Object.fromEntries(Object.entries(set.in).map(([name, { dims }]) => [name, dims]));
  const model = await load(fixture(FOLDER, family, 'stripped.pb.gz'), { ...recorded.options, shapes });
  await expectCaseResults(
    { ...recorded, sets: [set] },
    recorded.beyondOnnx ? (await compile(model)).run : await onnxruntimeRunner(model, recorded.convert),
  );
});

test('every operator has a recorded case', () => {
  const covered = FAMILIES.flatMap(
    (family) => JSON.parse(readFileSync(fixture(FOLDER, family, 'case.json'), 'utf8')).operators,
  );
  const mapped = [...OPERATORS.keys(), ...Object.keys(RAGGED_VARIANTS)];
  expect(mapped.filter((name) => !covered.includes(name))).toEqual([]);
});
