// Steps that share no weights, and tensors that are filled a row at a time. Each is held to the graph as it was.
import { describe, expect, test } from 'vitest';
import { range } from '../../../src/base/arrays.ts';
import { simplify } from '../../../src/passes/simplify/index.ts';
import { after } from './support.ts';

const simplified = (text) => after(text, simplify, { sizes: [{ B: 2 }, { B: 1 }] });
const count = ({ ops }, name) => ops.filter((op) => op === name).length;

function unrolled({ order = range(6), update = () => 'Add', joined = order.toSorted(), result = '%y' } = {}) {
  const steps = order.map(
    (t, i) => `%a${t} = Gather(%a, ${t}, axis=1) %x${t} = Gather(%x, ${t}, axis=1)
      %k${t} = Mul(%a${t}, %h${i}) %h${i + 1} = ${update(t)}(%k${t}, %x${t})
      %y${t} = ReduceSum(%h${i + 1}, int64[1]{1})`,
  );
  const shape = `float32[B, ${order.length}, 3]`;
  return `(%a: ${shape}, %x: ${shape}, %h0: float32[B, 3]) {
    ${steps.join('\n')}
    %y = Concat(${joined.map((t) => `%y${t}`).join(', ')}, axis=1)
    return ${result}
  }`;
}

describe('steps that walk along their inputs', () => {
  test.each([{}, { order: range(6).reverse() }, { result: '%y, %h6' }])('become a Scan that reads out: %o', (parts) => {
    const rolled = simplified(unrolled(parts));
    expect(rolled.inner).toEqual(['Mul', 'Add', 'ReduceSum']);
    expect(count(rolled, 'Concat') + count(rolled, 'Gather')).toBe(0);
  });

  test('become a Scan for their last state alone only if they are many', () => {
    expect(simplified(unrolled({ order: range(9), result: '%h9' })).outer).toContain('Scan');
    expect(simplified(unrolled({ result: '%h6' })).outer).not.toContain('Scan');
  });

  test.each([
    { joined: [0, 1, 3, 2, 4, 5] },
    { joined: [1, 2, 3, 4, 5] },
    { update: (t) => (t === 1 ? 'Sub' : 'Add') },
    { result: '%y, %k3' },
  ])('keep their results where one differs: %o', (parts) => {
    expect(count(simplified(unrolled(parts)), 'Scan')).toBeLessThan(2);
  });

  test.each([{ order: [0, 2, 1, 4, 3, 5] }, { update: (t) => (t % 2 ? 'Sub' : 'Add') }])(
    'stay as they are: %o',
    (parts) => {
      expect(simplified(unrolled(parts)).outer).not.toContain('Scan');
    },
  );
});

describe('assignments in a loop', () => {
  const assigning = ({ length = 4, at = '%t', rows = '0, 1', row = '%xt', attrs = '' }) =>
    `(%x: float32[4, 2], %start: float32[2, ${length}]) {
      %y = Scan(%start, int64[4]{0, 1, 2, 3}, %x, states=1, sliced=2) (%all: float32[2, ${length}], %t: int64[], %xt: float32[2]) {
        %back = Sub(3, %t)
        %half = Div(%t, 2)
        %column = Expand(${at}, int64[3]{2, 1, 1})
        %indices = Concat(int64[2, 1, 1]{${rows}}, %column, axis=2)
        %total = ReduceSum(%all, int64[1]{1}, keepdims=false)
        %row = Unsqueeze(${row}, int64[1]{1})
        %new = ScatterND(%all, %indices, %row${attrs})
        return %new
      }
      return %y
    }`;

  test.each([{}, { at: '%back' }])('are collected: %o', (parts) => {
    expect(simplified(assigning(parts)).ops).not.toContain('ScatterND');
  });

  test.each([{ length: 5 }, { at: '%half' }, { rows: '1, 0' }, { row: '%total' }, { attrs: ', reduction="add"' }])(
    'but not with %o',
    (parts) => expect(simplified(assigning(parts)).ops).toContain('ScatterND'),
  );
});

describe('assignments that are written out', () => {
  const assigning = (positions) => `(%y0: float32[2, 4], %r0: float32[2, 1]) {
    ${positions.map((at, i) => `%r${i + 1} = Sin(%r${i}) %y${i + 1} = ScatterElements(%y${i}, int64[2, 1]{${at}, ${at}}, %r${i}, axis=1)`).join('\n')}
    return %y${positions.length}
  }`;

  test.each([[[0, 1, 2, 3]], [[3, 1, 0, 2]], [[0, 1, 2, 3, 1]]])('are joined: %o', (positions) => {
    expect(simplified(assigning(positions)).ops).not.toContain('ScatterElements');
  });

  test('but not where one position is left', () => {
    expect(simplified(assigning([0, 1, 3, 1])).ops).toContain('ScatterElements');
  });
});
