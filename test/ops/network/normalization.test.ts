import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { interpret } from '../../../src/interp/interpret.ts';
import { expectClose, graph } from '../../support/graphs.ts';
import { IMAGE, testAgainstOnnxruntime } from './oracle.ts';

const X = '%x: float32[N, 4, H, W]';
const STATISTICS = 'random[4], random[4], random[4], float32[4]{0.5, 1, 2, 0.1}';

describe('normalisations', () => {
  testAgainstOnnxruntime([
    [X, `BatchNormalization(%x, ${STATISTICS}, epsilon=0.01)`],
    [X, 'InstanceNormalization(%x, random[4], random[4])'],
    [X, 'GroupNormalization(%x, random[4], random[4], num_groups=2)'],
    [`${X}, %g: float32[H, W], %b: float32[H, W]`, 'LayerNormalization(%x, %g, %b, axis=2)', { results: 3 }],
    ['%x: float16[N, W], %g: float16[W]', 'LayerNormalization(%x, %g)', { atol: 2e-3 }],
    [`${X}, %g: float32[W]`, 'RMSNormalization(%x, %g)'],
    [IMAGE, 'LpNormalization(%x, axis=1, p=1)'],
    [IMAGE, 'LpNormalization(%x)'],
    [IMAGE, 'MeanVarianceNormalization(%x)'],
    [IMAGE, 'LRN(%x, size=3, alpha=0.5, beta=0.6, bias=2)'],
    [IMAGE, 'Hardmax(%x, axis=1)'],
    [IMAGE, 'Shrink(%x, bias=0.2, lambd=0.4)'],
    [IMAGE, 'Dropout(%x, float32[]{0.3})', { results: 2 }],
  ]);
});

describe('losses', () => {
  const operands = '%x: float32[N, 3, W], %t: int64[N, W]';
  testAgainstOnnxruntime(
    ['none', 'sum', 'mean'].flatMap((reduction) => [
      [operands, `NegativeLogLikelihoodLoss(%x, %t, reduction="${reduction}", ignore_index=1)`],
      [
        operands,
        `SoftmaxCrossEntropyLoss(%x, %t, float32[3]{1, 2, 0.5}, reduction="${reduction}", ignore_index=2)`,
        { results: 2 },
      ],
    ]),
  );
});

test('float16 statistics do not overflow', () => {
  const region = graph('(%x: float16[1, 2]) { %y = LayerNormalization(%x, float16[2]{1, 1}) return %y }');
  const [y] = interpret(region, [Tensor.of('float16', [1, 2], [-1000, 1000])]);
  expectClose(y, Tensor.of('float16', [1, 2], [-1, 1]));
});

test('Dropout drops and rescales only in training', () => {
  const region = graph(
    '(%x: float32[N], %t: bool[]) { %y, %kept = Dropout(%x, float32[]{0.75}, %t, seed=1) return %y, %kept }',
  );
  const ones = Tensor.generate('float32', [2000], () => 1);
  const [y, kept] = interpret(region, [ones, Tensor.scalar('bool', true)]);
  expect([...y.data]).toEqual([...kept.data].map((flag) => 4 * flag));
  expect(kept.data.filter(Boolean).length / 2000).toBeCloseTo(0.25, 1);
  expectClose(interpret(region, [ones, Tensor.scalar('bool', false)])[0], ones);
});
