import { expect, test } from 'vitest';
import { after } from './support.ts';

const splicing = ({ rows = 3, positions = '0, 1, 2', read = '%xt', reverse = false }) =>
  `(%x: float32[3, 2], %start: float32[${rows}, 2]) {
    %y = Scan(%start, int64[3]{${positions}}, %x, states=1, sliced=2, reverse=${reverse})
      (%all: float32[?, 2], %t: int64[], %xt: float32[2]) {
        %at = Unsqueeze(%t, int64[1]{0})
        %next = Add(%at, 1)
        %head = Slice(%all, int64[1]{0}, %at, int64[1]{0})
        %tail = Slice(%all, %next, int64[1]{2147483647}, int64[1]{0})
        %total = ReduceSum(%all, int64[1]{0}, keepdims=false)
        %item = Tanh(${read})
        %row = Unsqueeze(%item, int64[1]{0})
        %new = Concat(%head, %row, %tail, axis=0)
        return %new
      }
    return %y
  }`;

test.each([{}, { reverse: true }])('rows that are spliced into a tensor are collected: %o', (parts) => {
  expect(after(splicing(parts)).ops).not.toContain('Concat');
});

test.each([{ rows: 4 }, { positions: '0, 2, 1' }, { read: '%total' }])('but not with %o', (parts) => {
  expect(after(splicing(parts)).fired).not.toContain('collect-row-writes');
});
