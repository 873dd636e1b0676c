import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { after, cleanUp } from './support.ts';

describe('a Scan', () => {
  const text = (results) => `(%x: float32[T, 3], %z: float32[T, 3], %s: float32[3], %w: float32[3], %u: float32[3]) {
    %a, %twin, %fixed, %feeds, %dead, %y, %again, %slices, %lost = Scan(
      %s, %s, %w, %u, %u, %x, %x, %z, %w, %u, random[3], states=5, sliced=3
    ) (%a: float32[3], %twin: float32[3], %fixed: float32[3], %feeds: float32[3], %dead: float32[3],
       %x: float32[3], %x2: float32[3], %z: float32[3], %w: float32[3], %u: float32[3], %c: float32[3]) {
      %p = Max(%x2, %fixed, %w, %c, %feeds)
      %a2 = Add(%a, %p)
      %twin2 = Add(%twin, %p)
      %feeds2 = Neg(%feeds)
      %dead2 = Mul(%dead, %z)
      %y = Mul(%a2, %x)
      return %a2, %twin2, %fixed, %feeds2, %dead2, %y, %y, %x, %dead2
    }
    return ${results}
  }`;

  test('loses what is dead, fixed, repeated or constant', () => {
    const { find, graph } = after(text('%a, %twin, %fixed, %y, %again, %slices'));
    const [x, , s, w, u] = graph.params;
    expect(find('Scan').inputs).toEqual([s, u, x, w]);
    expect(find('Scan').outputs).toHaveLength(3);
  });

  test('keeps a state that a collected value depends on', () => {
    expect(after(text('%lost')).inner).toEqual(['Mul']);
  });

  test('keeps apart two states that start differently', () => {
    expect(after(text('%a, %twin').replace('%s, %s,', '%s, %u,')).find('Scan').attrs.states).toBe(3);
  });
});

describe('an If', () => {
  const text = `(%c: bool[], %x: float32[B], %z: float32[B]) {
    %a, %b, %same, %unused = If(%c, %x, %x, %z, float32[]{2})
      (%x: float32[B], %x2: float32[B], %z: float32[B], %k: float32[]) { %m = Mul(%x2, %k)  return %m, %m, %x, %z }
      (%x: float32[B], %x2: float32[B], %z: float32[B], %k: float32[]) { %n = Neg(%x)  return %n, %n, %x, %n }
    return %a, %b, %same
  }`;

  test.each([0, 1])('keeps one result and one capture, on %i', (c) => {
    const { find } = after(text, cleanUp, { given: { c: Tensor.scalar('bool', c) } });
    expect([find('If').inputs.length, find('If').outputs.length]).toEqual([2, 1]);
  });

  test('keeps results that only one branch repeats', () => {
    expect(after(text.replace('%n, %n, %x', '%n, %x, %n')).find('If').outputs).toHaveLength(3);
  });
});

describe('invariant work', () => {
  const text = (steps) => `(%x: float32[${steps}, 3], %w: float32[4, 3], %k: int64[]) {
    %y = Scan(%x, %w, %k, states=0, sliced=1) (%x: float32[3], %w: float32[4, 3], %k: int64[]) {
      %e = Exp(%w)
      %row = Gather(%e, %k)
      %y = Mul(%x, %row)
      return %y
    }
    return %y
  }`;

  test('moves out of a loop that takes a step', () => expect(after(text(2)).inner).toEqual(['Mul']));

  test('stays, if it can fail, in a loop that may take none', () => {
    expect(after(text('T')).inner).toEqual(['Gather', 'Mul']);
    after(text('T'), cleanUp, { sizes: [{ T: 0 }], given: { k: Tensor.scalar('int64', 99) } });
  });
});

describe('a short loop', () => {
  const text = (limit, condition, next) => `(%s: float32[B, 2], %go: bool[]) {
    %last, %ys = While(${limit}, ${condition}, %s, states=1) (%i: int64[], %s: float32[B, 2]) {
      %e = Exp(%s)
      return bool[]{${next}}, %e, %s
    }
    return %last, %ys
  }`;

  test.each([
    [0, true, 1],
    [5, false, 1],
    [1, true, 1],
    ['_', true, 0],
  ])('goes: limit %s, conditions %s and %s', (...loop) => expect(after(text(...loop)).ops).not.toContain('While'));

  test.each([
    [2, true, 1],
    [1, '%go', 1],
  ])('stays: limit %s, conditions %s and %s', (...loop) => expect(after(text(...loop)).ops).toContain('While'));
});
