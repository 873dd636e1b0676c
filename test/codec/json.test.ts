import { expect, test } from 'vitest';
import { numeralIn, parseJson } from '../../src/codec/json.ts';

test('numbers keep their spelling only under the keys given, and only where they would lose by it', () => {
  const text = '{"a": [1.0, {"b": 9007199254740993}, 1e3, 2, 0.5, "3.0 ]", NaN], "c": 1.0, "d": ["a", [2.0]]}';
  const { a, c, d } = parseJson(text, ['a']);
  expect([a[0], a[1].b, a[2]].map(numeralIn)).toEqual(['1.0', '9007199254740993', '1e3']);
  expect([a.slice(3), c]).toEqual([[2, 0.5, '3.0 ]', Number.NaN], 1]);
  expect(d).toEqual(['a', [2]]);
});
