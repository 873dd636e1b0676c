// The first of the seeded networks. scripts/check-streams.mjs takes any range of them.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { scratchFolder } from '../support/onnx.ts';
import { failuresAmong } from './check-networks.ts';

test.each([1, 21])('20 networks from seed %i give what onnxruntime does for the whole sequence', async (first) => {
  expect(await failuresAmong(range(20, first), scratchFolder()())).toEqual([]);
});

test('and so do some of rarer kinds', async () => {
  expect(await failuresAmong([2652, 2726, 2953, 3098, 3420, 7322, 17462], scratchFolder()())).toEqual([]);
});
