// A gather by indices that go at even steps is a view. The near misses must still be looked up, and checked.
import { expect, test } from 'vitest';
import { everyStatement, expressionsOf } from '../../src/loop-ir/code.ts';
import { loadsOf } from '../../src/loop-ir/transform.ts';
import { compile, toProgram } from '../../src/pipelines/compile.ts';
import { describeCompiled, modelFrom } from './support.ts';

const SIGNAL = '%x: float32[N, 12]';
const BY_STEPS = [
  [SIGNAL, 'Gather(%x, int64[3, 4]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, axis=1)'],
  [SIGNAL, 'Gather(%x, int32[2, 3]{11, 9, 7, 10, 8, 6}, axis=1)'],
  [SIGNAL, 'Gather(%x, int64[2, 2]{5, 5, 6, 6}, axis=1)'],
  ['%x: float32[N, 2000]', 'STFT(%x, int64[]{100}, random[256])', { atol: 1e-4 }],
  [
    '%x: float32[T, 3]',
    '%s = Shape(%x) %t = Gather(%s, int64[]{0}) %i = Range(int64[]{1}, %t, int64[]{2}) Gather(%x, %i)',
  ],
];
const LOOKED_UP = [
  [SIGNAL, 'Gather(%x, int64[2, 3]{0, 1, 2, 4, 5, 7}, axis=1)'],
  [SIGNAL, 'Gather(%x, int64[4]{-2, -1, 0, 1}, axis=1)'],
];

describeCompiled('gathers', [...BY_STEPS, ...LOOKED_UP]);

const looksUp = ([params, nodes]) =>
  everyStatement(toProgram(modelFrom(params, nodes)).run)
    .flatMap(expressionsOf)
    .flatMap(loadsOf)
    .some(({ offset }) => offset);

test('only those with no even steps look anything up', () => {
  expect(BY_STEPS.filter(looksUp)).toEqual([]);
  expect(LOOKED_UP.filter(looksUp)).toEqual(LOOKED_UP);
});

test('even steps that may pass the end are checked', async () => {
  const runner = await compile(modelFrom('%x: float32[T]', 'Gather(%x, int64[3]{0, 2, 4})'));
  expect(() => runner.run({ x: { data: new Float32Array(4), dims: [4] } })).toThrow(/out of range/);
});
