import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { interpret } from '../../../src/interp/interpret.ts';
import { argumentsFor } from '../../support/graphs.ts';
import { after, cleanUp, listLoop, SIZES } from './support.ts';

const int = (dtype, n) => Tensor.scalar(dtype, n);
const isListFree = (ops) => !ops.some((name) => /List|Sequence/.test(name));

describe('a counted loop over lists', () => {
  test('becomes a bare Scan', () => {
    const { find, inner, ops, graph } = after(listLoop());
    expect(find('Scan').attrs).toMatchObject({ states: 1, sliced: 1, reverse: false });
    expect(find('Scan').inputs[1]).toBe(graph.params[0]);
    expect(graph.results[0].producer).toBe(find('Scan'));
    expect(inner).toEqual(['MatMul', 'Add', 'Tanh']);
    expect(isListFree(ops)).toBe(true);
  });

  test.each([-1, 0, 2, 9])('may stop short of its lists, at %i', (n) => {
    const { ops, graph } = after(listLoop({ bound: 'Min(%T32, %n)' }), cleanUp, { given: { n: int('int32', n) } });
    expect(ops).toEqual(expect.arrayContaining(['Scan', 'Slice', 'Pad']));
    expect(ops).not.toContain('Assert');
    expect(graph.results[0].shape[0]).toBe(graph.params[0].shape[0]);
  });

  test('still fails where it runs past their end', () => {
    const options = { sizes: [SIZES[0]], given: { n: int('int32', 3) } };
    const { graph, ops } = after(listLoop({ bound: 'Identity(%n)' }), cleanUp, options);
    expect(ops).toContain('Scan');
    expect(() => interpret(graph, argumentsFor(graph, SIZES[0], { n: int('int32', 5) }))).toThrow(/out of range/);
  });

  test('backwards, becomes a Scan in reverse', () => {
    const { find, ops } = after(listLoop({ read: '%back', write: '%back' }));
    expect(find('Scan').attrs.reverse).toBe(true);
    expect(ops).not.toContain('Slice');
  });

  test.each([{ read: '%back' }, { write: '%back' }, { read: '%back', write: '%back', bound: 'Min(%T32, %n)' }])(
    'may mix directions: %o',
    (spelling) => {
      expect(after(listLoop(spelling), cleanUp, { given: { n: int('int32', 2) } }).ops).toContain('Scan');
    },
  );

  test('keeps only the last item in a list of one slot', () => {
    const spelling = { slots: '1', write: '0' };
    expect(after(listLoop(spelling)).ops).toEqual(expect.arrayContaining(['Scan', 'Pad']));
    const blank = listLoop({ ...spelling, tail: '%y = ListStack(%ys)' }).replace('(1, %shape,', '(1,');
    expect(after(blank, cleanUp, { sizes: SIZES.slice(0, 2) }).find('Scan').outputs).toHaveLength(1);
  });

  test('takes a state with a batch of its own, and fails rather than broadcast it', () => {
    const { graph, ops } = after(listLoop({ h0: 'N' }), cleanUp, { sizes: SIZES.map((s) => ({ ...s, N: s.B })) });
    expect(ops).toContain('Scan');
    expect(() => interpret(graph, argumentsFor(graph, { N: 1 }))).toThrow(/state/);
  });

  test('stays a While where its state is there to be broadcast', () => {
    expect(after(listLoop({ h0: '1' }), cleanUp, { sizes: SIZES.slice(0, 2) }).ops).not.toContain('Scan');
  });

  test('keeps a list that the body reads back', () => {
    const text = listLoop({ step: 'SequenceAt(%ys, 0)  %new = Add(%new, %sum)' });
    expect(after(text).ops).toEqual(expect.arrayContaining(['While', 'ListSet']));
  });
});

describe('a Loop with a trip count', () => {
  const loop = (read, { next = 'Add(%s, %xt)', go = 'bool[]{1}', limit = '%T' } = {}) => `
    (%x: float32[B, T, 3], %s: float32[B, 3], %go: bool[], %n: int64[]) {
      %dims = Shape(%x)
      %T = Gather(%dims, 1)
      %last, %ys = While(${limit}, ${go}, %s, %x, states=1) (%i: int64[], %s: float32[?, 3], %x: float32[B, T, 3]) {
        ${read}
        %next = ${next}
        return bool[]{1}, %next, %xt
      }
      return %last, %ys
    }`;
  const gather = '%xt = Gather(%x, %i, axis=1)';

  test.each([
    gather,
    '%a = Unsqueeze(%i, [0])  %b = Add(%a, 1)  %row = Slice(%x, %a, %b, [1])  %xt = Squeeze(%row, [1])',
    '%a = Unsqueeze(%i, [0])  %row = Gather(%x, %a, axis=1)  %xt = Squeeze(%row, [1])',
    '%a = Sub(-1, %i)  %xt = Gather(%x, %a, axis=1)',
    '%f = Cast(%i, to="float32")  %row = Gather(%x, %i, axis=1)  %xt = Mul(%row, %f)',
  ])('slices %s', (read) => expect(after(loop(read)).ops).toContain('Scan'));

  test.each([0, 1])('honours a fed condition of %i', (go) => {
    const { ops } = after(loop(gather, { go: '%go' }), cleanUp, { given: { go: int('bool', go) } });
    expect(ops).toContain('Scan');
  });

  test('stays a While where its state grows', () => {
    expect(after(loop(gather, { next: 'Concat(%s, %xt, axis=0)' })).ops).not.toContain('Scan');
  });

  test('stays a While where the position does not move evenly', () => {
    expect(after(loop('%a = Div(%i, 2)  %xt = Gather(%x, %a, axis=1)')).ops).not.toContain('Scan');
  });
});

describe('the test of a counter', () => {
  const loop = (test, start, stride) => `(%n: int64[], %s: float32[2], %go: bool[]) {
    %k, %last = While(_, %go, ${start}, %s, %n, states=2) (%i: int64[], %k: int64[], %s: float32[2], %n: int64[]) {
      %next = Add(%k, ${stride})
      %go = ${test}
      %half = Mul(%s, 0.5)
      return %go, %next, %half
    }
    return %k, %last
  }`;

  test.each([
    ['Less(%next, %n)', '0', 1],
    ['LessOrEqual(%k, %n)', '1', 3],
    ['Greater(%next, 0)', '%n', -2],
    ['Less(%next, 0)  %go = Not(%go)', '%n', -1],
  ])('%s becomes the limit', (text, start, stride) => {
    for (const n of [-3, 0, 1, 6, 7]) {
      for (const go of [0, 1]) {
        const given = { n: int('int64', n), go: int('bool', go) };
        const { find } = after(loop(text, start, stride), cleanUp, { sizes: [{}], given });
        expect(find('While').regions[0].results[0].constant).toBeDefined();
      }
    }
  });

  test('stays where the counter moves away from its bound', () => {
    const given = { n: int('int64', -5), go: int('bool', 1) };
    expect(after(loop('Less(%next, %n)', '0', -1), cleanUp, { given }).find('While').inputs[0]).toBeUndefined();
  });
});

describe('a loop that ends on its data', () => {
  const decoder = (start, write, end) => `(%s: float32[B, 2]) {
    %shape = Shape(%s)
    %start = ${start}
    %last, %ys = While(9, true, %s, %start, states=2) (%i: int64[], %s: float32[B, 2], %ys: list<float32, ?>) {
      %half = Mul(%s, 0.5)
      %top = ReduceMax(%half, keepdims=false)
      %go = Greater(%top, 0.05)
      %after = Add(%i, 1)
      %more = ${write}
      return %go, %half, %more
    }
    %y = ${end}
    return %y
  }`;

  test.each([
    ['ListReserve(0, dtype="float32")', 'ListSet(%ys, %i, %half, grow=true)', 'ListStack(%ys)'],
    ['ListReserve(3, dtype="float32")', 'ListSet(%ys, %i, %half, grow=true)', 'ListStack(%ys)'],
    ['ListReserve(9, dtype="float32")', 'ListSet(%ys, %i, %half)', 'ListStack(%ys)'],
    [
      'ListReserve(11, dtype="float32")  %start = ListSet(%start, 0, %s)',
      'ListSet(%ys, %after, %half)',
      'ListStack(%ys)',
    ],
    ['SequenceEmpty(dtype="float32")', 'SequenceInsert(%ys, %half)', 'ConcatFromSequence(%ys, axis=1, new_axis=true)'],
    ['SequenceConstruct(%s)', 'SequenceInsert(%ys, %half)', 'ConcatFromSequence(%ys, axis=1)'],
  ])('collects what it writes to %s', (...spelling) => {
    expect(after(decoder(...spelling)).find('While').attrs.states).toBe(1);
  });

  test('keeps a list whose items differ in shape', () => {
    const write = 'Unsqueeze(%after, [0])  %more = Slice(%half, [0], %more, [0])  %more = SequenceInsert(%ys, %more)';
    const text = decoder('SequenceEmpty(dtype="float32")', write, 'ConcatFromSequence(%ys, axis=0)');
    expect(after(text).ops).toContain('SequenceInsert');
  });
});

describe('reversals around a Scan', () => {
  const scan = (bounds) => `(%x: float32[B, T, 3], %s: float32[B, 3]) {
    %r = Slice(%x, ${bounds})
    %xs = Transpose(%r, perm=[1, 0, 2])
    %last, %ys = Scan(%s, %xs, states=1, sliced=1) (%s: float32[B, 3], %x: float32[B, 3]) {
      %d = Sub(%x, %s)
      return %d, %d
    }
    %t = Transpose(%ys, perm=[1, 0, 2])
    %y = Slice(%t, [-1], [-2147483648], [1], [-1])
    return %last, %y
  }`;

  test('become its direction', () => {
    const { find, outer } = after(scan('[-1], [-2147483648], [1], [-1]'));
    expect(find('Scan').attrs.reverse).toBe(true);
    expect(outer).toEqual(['Transpose', 'Scan', 'Transpose']);
  });

  test.each(['[-1], [-2147483648], [2], [-1]', '[-1], [0], [1], [-1]'])('stay for Slice(%s)', (bounds) => {
    expect(after(scan(bounds)).find('Scan').attrs.reverse).toBe(false);
  });
});
