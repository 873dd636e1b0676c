// What the scheduler makes of a graph, which takes no device. `TEST_TARGET=webgpu` runs test/compile's kernels on one.
import { expect, test } from 'vitest';
import { chunksOf } from '../../../src/backend/webgpu/weights.ts';
import { range } from '../../../src/base/arrays.ts';
import { modelFrom } from '../../compile/support.ts';
import { countOf, planOf } from './support.ts';

test.each([
  ['a normalisation', 1, '%x: float32[N, T, 96]', 'LayerNormalization(%x, random[96], random[96])'],
  ['a softmax of any length', 1, '%x: float32[N, T]', 'Softmax(%x)'],
  ['a padding', 1, '%x: float32[N, 3, T, 9]', 'Pad(%x, int64[8]{0, 0, 1, 1, 0, 0, 2, 2})'],
  ['attention', 2, '%q: float32[1, 2, T, 8], %k: float32[1, 2, N, 8]', '%y = Attention(%q, %k, %k) return %y'],
  [
    'an LSTM of any length',
    4,
    '%x: float32[T, N, 8]',
    '%y, %h, %c = LSTM(%x, random[1, 128, 8], random[1, 128, 32], hidden_size=32) return %y',
  ],
])('%s takes %d dispatches, and reads nothing back', (_, count, params, nodes) => {
  const plan = planOf(modelFrom(params, nodes));
  expect([countOf('dispatch', plan), countOf('read', plan)]).toEqual([count, 0]);
  expect(JSON.stringify(plan.run.filter(([kind]) => kind === 'repeat'))).not.toContain('dispatch');
});

test('layers that are alike share a shader', () => {
  const layers = range(4).map((i) => `%p${i} = MatMul(%x${i}, random[256, 256]) %x${i + 1} = Relu(%p${i})`);
  const plan = planOf(modelFrom('%x0: float32[N, 256]', layers.join('\n')));
  expect([countOf('dispatch', plan), plan.shaders.length]).toEqual([4, 1]);
});

// The software adapter never fuses, so only the text can show this.
test('a product is rounded before it is added, except within a dot product', () => {
  const mainOf = (nodes) =>
    planOf(modelFrom('%a: float32[N, 3], %b: float32[N, 3]', nodes)).shaders[0].code.split('fn main')[1];
  expect(mainOf('%p = Mul(%a, %b) Sub(%p, float32[]{0.5})')).toMatch(
    /let (t\d+) = t\d+ \* t\d+; let t\d+ = hidden\(\1\) -/,
  );
  expect(mainOf('MatMul(%a, random[3, 8])')).not.toContain('hidden');
});

test('weights are cut between tensors, and only one that is too large is cut within', () => {
  const MIB = 2 ** 20;
  const tensors = [0, 100, 140, 440].map((start, i) => ({
    offset: start * MIB,
    tensor: { byteLength: [100, 40, 300, 1][i] * MIB },
  }));
  expect(chunksOf({ tensors, bytes: 441 * MIB }).map((start) => start / MIB)).toEqual([0, 100, 140, 268, 396, 441]);
});
