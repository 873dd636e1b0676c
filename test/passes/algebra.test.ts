import { describe, expect, test } from 'vitest';
import { program, simplified, testKept, testRules } from './support.ts';

const PARAMS = '%x: float32[B, 3], %z: float32[B, 3], %i: int32[B, 3], %c: bool[B, 3], %v: float32[3]';

describe('folding', () => {
  testRules(PARAMS, [
    ['drop-identity', '%a = Identity(%x)  %y = Exp(%a)', 'Exp'],
    ['fold-known-results', '%s = Shape(%x, start=1)  %f = Cast(%s, to="float32")  %y = Pow(%x, %f)', 'Pow'],
    ['fold-constants', '%w = MatMul(random[3, 90], random[90, 70])  %y = MatMul(%x, %w)', 'MatMul'],
    [
      'fold-known-branch',
      `%y = If(false, %x) (%x: float32[B, 3]) { %a = Exp(%x) return %a } (%x: float32[B, 3]) { %a = Sin(%x) return %a }`,
      'Sin',
    ],
  ]);
  testKept(PARAMS, [['a constant that would bloat the file', '%y = Expand(random[3], [5000, 3])']]);
});

describe('duplicates', () => {
  testRules(PARAMS, [
    ['merge-duplicates', '%a = Add(%x, %z)  %b = Add(%z, %x)  %y = Div(%a, %b)', 'Add Div'],
    [
      'merge-duplicates',
      '%a = Pow(%x, float32[3]{2, 4, 6})  %b = Pow(%x, float32[3]{2, 4, 6})  %y = Mul(%a, %b)',
      'Pow Mul',
    ],
  ]);
  testKept(PARAMS, [
    ['operands that do not commute', '%a = Sub(%x, %z)  %b = Sub(%z, %x)  %y = Mul(%a, %b)'],
    ['different attributes', '%a = Softmax(%x, axis=0)  %b = Softmax(%x, axis=1)  %y = Mul(%a, %b)'],
    ['two random draws', '%a = RandomUniformLike(%x, seed=1)  %b = RandomUniformLike(%x, seed=1)  %y = Mul(%a, %b)'],
  ]);

  test('tells apart weights that differ in one element', () => {
    const weights = (odd) => `float32[200]{${Array.from({ length: 200 }, (_, i) => (i === 40 ? odd : i))}}`;
    const text = (odd) =>
      program('%x: float32[200]', `%a = Mul(%x, ${weights(1)})  %b = Mul(%x, ${weights(odd)})  return %a, %b`);
    expect([simplified(text(1)).left, simplified(text(2)).left]).toEqual(['Mul', 'Mul Mul']);
  });
});

describe('algebra', () => {
  testRules(PARAMS, [
    ['drop-neutral-operand', '%a = Mul(1, %x)  %b = Add(%a, float32[3]{0, 0, 0})  %y = Exp(%b)', 'Exp'],
    ['drop-same-operands', '%a = Max(%x, %x)  %y = Exp(%a)', 'Exp'],
    ['cancel-involution', '%a = Neg(%x)  %b = Neg(%a)  %y = Exp(%b)', 'Exp'],
    ['drop-repeated-operator', '%a = Abs(%x)  %y = Abs(%a)', 'Abs'],
    ['absorb-inverse', '%a = Neg(%x)  %y = Add(%a, %z)', 'Sub'],
    ['absorb-inverse', '%a = Reciprocal(%x)  %y = Mul(%a, %z)', 'Div'],
    ['decide-where', '%n = Not(%c)  %y = Where(%n, %x, %z)', 'Where'],
    ['decide-where', '%a = Where(false, %x, %z)  %y = Exp(%a)', 'Exp'],
    ['drop-clip', '%a = Clip(%x, -Infinity)  %y = Exp(%a)', 'Exp'],
    ['reassociate-constants', '%a = Add(%x, 2)  %y = Sub(%a, random[3])', 'Add'],
    ['reassociate-constants', '%a = Mul(%i, 65536)  %y = Mul(%a, 65537)', 'Mul'],
  ]);
  testKept(PARAMS, [
    ['a zero that broadcasts', '%y = Add(%v, float32[2, 3]{0, 0, 0, 0, 0, 0})'],
    ['a product with zero, which may be NaN', '%y = Mul(%x, 0)'],
    ['a difference with itself, which may be NaN', '%y = Sub(%x, %x)'],
    ['the sum that rounds a number', '%a = Add(%x, 12582912)  %y = Sub(%a, 12582912)'],
    ['an epsilon that would be swallowed', '%a = Add(%x, 1)  %y = Add(%a, 1e-9)'],
    ['the arithmetic of an index', '%a = Div(%x, 5)  %b = Mul(%a, 1.5)  %h = Add(%b, 0.5)  %y = Cast(%h, to="int64")'],
    ['integer division', '%a = Div(%i, 2)  %y = Mul(%a, 2)'],
  ]);
});

describe('conversions and broadcasts', () => {
  testRules(PARAMS, [
    ['drop-cast', '%a = Cast(%x, to="float64")  %b = Cast(%a, to="float32")  %y = Exp(%b)', 'Exp'],
    ['drop-repetition', '%a = Expand(%x, [1, 3])  %b = Tile(%a, [1, 1])  %y = Exp(%b)', 'Exp'],
    ['drop-pad', '%a = Pad(%x, [0, 0, 0, 0])  %y = Exp(%a)', 'Exp'],
    ['broadcast-implicitly', '%s = Shape(%x)  %e = Expand(%v, %s)  %y = Mul(%x, %e)', 'Mul'],
  ]);
  testKept(PARAMS, [
    ['a cast that rounds', '%a = Cast(%x, to="float16")  %y = Cast(%a, to="float32")'],
    ['a cast that cannot hold every integer', '%a = Cast(%i, to="float32")  %y = Cast(%a, to="int32")'],
    ['a repetition that decides the shape', '%s = Shape(%x)  %e = Expand(%v, %s)  %y = Mul(%v, %e)'],
  ]);
});

describe('the square of a hypotenuse', () => {
  const squared = (low) =>
    `%p = Abs(%x)  %q = Abs(%z)  %t = Add(%p, %q)  %s = Clip(%t, float32[]{${low}}, float32[]{1e30})
     %d = Div(%x, %s)  %e = Div(%z, %s)  %f = Mul(%d, %d)  %g = Mul(%e, %e)  %h = Add(%f, %g)
     %r = Sqrt(%h)  %m = Mul(%r, %s)  %y = Mul(%m, %m)`;
  testRules(PARAMS, [['square-hypot', squared(1e-30), 'Mul Mul Add']]);
  testKept(PARAMS, [['a scale that may be zero', squared(0)]]);
});
