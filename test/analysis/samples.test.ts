import { expect, test } from 'vitest';
import { runReference, sampleFeeds } from '../../src/api/index.ts';
import { modelOf } from '../support/graphs.ts';

const valuesOf = ({ data }) => Array.from(data, Number);

test('ids stay within their table, even as floats, and lengths within their sequence', () => {
  const model = modelOf(`(%ids: float32[N, T], %lengths: int32[N]) {
    %whole = Cast(%ids, to="int64")
    %turned = Transpose(%whole, perm=[1, 0])
    %x = Gather(random[7, 3], %turned, axis=0)
    %y, %h = RNN(%x, random[1, 2, 3], random[1, 2, 2], _, %lengths, hidden_size=2)
    return %h
  }`);
  const feeds = sampleFeeds(model, { sizes: { N: 40, T: 4 } });
  expect([...new Set(valuesOf(feeds.ids))].sort()).toEqual([0, 1, 2, 3, 4, 5, 6]);
  expect([...new Set(valuesOf(feeds.lengths))].sort()).toEqual([1, 2, 3, 4]);
  expect(runReference(model, feeds).y0.dims).toEqual([1, 40, 2]);
});

test('sizes grow until the model accepts them', () => {
  const model = modelOf('(%x: float32[N, 1, T]) { %y = Conv(%x, random[2, 1, 50]) return %y }');
  expect([0, 1].map((variant) => sampleFeeds(model, { variant }).x.dims)).toEqual([
    [1, 1, 64],
    [2, 1, 96],
  ]);
});

test('the seed decides the values', () => {
  const model = modelOf('(%x: float32[8]) { return %x }');
  const [a, b, c] = [1, 1, 2].map((seed) => valuesOf(sampleFeeds(model, { seed }).x));
  expect(a).toEqual(b);
  expect(a).not.toEqual(c);
});

test('what cannot be sampled is an error that says what to give', () => {
  expect(() => sampleFeeds(modelOf('(%x: float32[...]) { return %x }'))).toThrow(/Give its shape with `shapes: { x: /);
  expect(() => sampleFeeds(modelOf('(%x: float32[N]) { return %x }'), { sizes: { M: 1 } })).toThrow(/no dimension 'M'/);
});
