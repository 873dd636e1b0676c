import { expect, test } from 'vitest';
import { formatType } from '../../src/ir/types.ts';
import { describeRows, graphOf, resultsOf } from './table.ts';

const X = '%x: float32[N, T]';
const PAIR = `${X}, %y: float32[2, T]`;

describeRows('sequences', [
  [PAIR, '%s = SequenceConstruct(%x, %y) %t = SequenceInsert(%s, %y, -2) ConcatFromSequence(%t, axis=0)'],
  [PAIR, '%s = SequenceConstruct(%x, %y, %x) %t = SequenceErase(%s, 0) SequenceAt(%t, -2)'],
  [X, '%s = SequenceEmpty() %t = SequenceInsert(%s, %x) %u = SequenceErase(%t) SequenceLength(%u)'],
  [X, '%s = SplitToSequence(%x, axis=1, keepdims=false) ConcatFromSequence(%s, axis=-2, new_axis=true)'],
  [X, '%s = SplitToSequence(%x, axis=1) ConcatFromSequence(%s, axis=0)'],
  [X, '%s = SplitToSequence(%x, 3, axis=-1) SequenceAt(%s, -1)'],
  ['%x: float32[N, 5]', '%s = SplitToSequence(%x, [1, 4], axis=1) SequenceAt(%s, 1)'],
  [
    `${PAIR}, %bias: float32[T]`,
    `%s = SequenceConstruct(%x, %y)
     %t = SequenceMap(%s, %bias, mapped=1) (%e: float32[?, T], %b: float32[T]) { %r = Add(%e, %b) return %r }
     ConcatFromSequence(%t, axis=0)`,
  ],
]);

describeRows('optionals', [
  [X, '%o = Optional(%x) OptionalGetElement(%o)'],
  [X, '%o = Optional(%x) OptionalHasElement(%o)'],
  ['', '%o = Optional(dtype="float32", dims=[2]) OptionalHasElement(%o)'],
]);

test('a list knows its length and the sizes that its elements share', () => {
  const [{ type }] = graphOf(X, 'SplitToSequence(%x, 3, axis=1)').results;
  expect(formatType(type)).toBe('list<float32[N, _], floorDiv(T + 2, 3)>');
});

test.each([
  ['%s = SequenceEmpty() SequenceErase(%s)', /nothing to erase/],
  ['%s = SequenceEmpty() SequenceInsert(%s, float32[]{1}, 1)', /out of range/],
  ['SplitToSequence(random[4], [1, 2])', /cannot be split/],
  ['%s = SequenceConstruct(random[1, 2], random[1, 3]) ConcatFromSequence(%s, axis=0)', /cannot be joined/],
  ['%o = Optional(dtype="float32") OptionalGetElement(%o)', /empty optional/],
])('%s fails', (nodes, message) => {
  expect(() => resultsOf(nodes)).toThrow(message);
});
