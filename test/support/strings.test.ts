import { expect, test } from 'vitest';
import { modelOf } from './graphs.ts';
import { withoutStrings } from './strings.ts';

test('only what depends on a string is left out of a compiled case', () => {
  const { inputs, outputs } = withoutStrings(
    modelOf(`(%s: string[N], %x: bool[N]) {
      %same = Equal(%s, %s)
      %both = And(%same, %x)
      %other = Not(%x)
      return %both, %other, %s
    }`),
  );
  expect({ inputs, outputs }).toEqual({ inputs: [{ name: 'x' }], outputs: [{ name: 'y1' }] });
});
