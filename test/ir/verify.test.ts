import { expect, test } from 'vitest';
import { tensorType } from '../../src/ir/types.ts';
import { verify } from '../../src/ir/verify.ts';
import { graph } from '../support/graphs.ts';

const TEXT = '(%x: float32[2]) { %a = Exp(%x) %b = Softmax(%a) %c = Add(%b, %x) return %c }';

test('a sound graph passes', () => {
  expect(() => verify(graph(TEXT))).not.toThrow();
});

test.each([
  ['a use before its definition', ([a, b]) => Object.assign(a, { inputs: [b.output] }), /not defined before it/],
  ['a value of another region', ([a]) => Object.assign(a, { inputs: graph(TEXT).params }), /not defined before it/],
  ['a missing user', ([a, b]) => a.output.users.delete(b), /missing from the users/],
  ['a stale user', ([a, , c]) => a.output.users.add(c), /does not use it/],
  ['a broken link', ([, b]) => Object.assign(b, { previous: undefined }), /wrongly linked/],
  ['a bad attribute', ([, b]) => Object.assign(b, { attrs: { axis: 'last' } }), /must be of kind axis/],
  ['a bad type', ([a]) => Object.assign(a.input(0), { type: tensorType('int32', [2]) }), /does not take int32/],
])('%s is caught', (_, damage, message) => {
  const region = graph(TEXT);
  damage(region.nodes());
  expect(() => verify(region)).toThrow(message);
});
