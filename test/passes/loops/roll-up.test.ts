import { describe, expect, test } from 'vitest';
import { range } from '../../../src/base/arrays.ts';
import { rollUp } from '../../../src/passes/loops/index.ts';
import { tidy } from '../../../src/passes/simplify/index.ts';
import { toOnnx } from '../../../src/pipelines/convert.ts';
import { describeCases } from '../../support/cases.ts';
import { modelOf } from '../../support/graphs.ts';
import { after, expectSameInOnnxruntime } from './support.ts';

describeCases('unrolled');

const CELL = `%p = MatMul(%in, %w)  %q = Gemm(%h, %u, %b)  %z = Add(%p, %q)  %g = Sigmoid(%z)
  %kept = Mul(%g, %h)  %h = Add(%kept, %z)`;

/** A cell, step after step. `change` may rewrite the text of each. */
function chain({
  batch = 'B',
  times = range(5),
  h0 = 'Identity(%h0)',
  read = (t) => `Gather(%x, ${t}, axis=1)`,
  change = (cell, _) => cell,
  head = 'Identity(%h)',
} = {}) {
  const steps = times.map(
    (t, i) =>
      `%in = ${read(t)}  ${change(CELL, i)}  %o = ${head}  %y${t} = Unsqueeze(%o, [1])  %h${i + 1} = Identity(%h)`,
  );
  return `(%x: float32[${batch}, 6, 3], %h0: float32[${batch}, 2], %row: float32[1, 2]) {
    %w = Identity(random[3, 2])  %u = Identity(random[2, 2])  %b = Identity(random[2])  %v = Identity(random[2, 4])
    %rows = Shape(%x, end=1)  %shape = Concat(%rows, [2], axis=0)  %flat = Reshape(%x, [0, 18])
    %h = ${h0}
    ${steps.join('\n')}
    %y = Concat(${times.toSorted().map((t) => `%y${t}`)}, axis=1)
    return %y, %h
  }`;
}

function rolled(text) {
  const result = after(text, [tidy, rollUp(tidy)], { sizes: [{ B: 1 }, { B: 4 }] });
  const scans = result.graph.nodes().filter(({ op }) => op.name === 'Scan');
  return { ...result, steps: scans.map((scan) => scan.input(scan.attrs.states).shape[0]) };
}

describe('rolling up', () => {
  test.each(
    Object.entries({
      'a fed state': {},
      'zeros for a dynamic batch': { h0: 'ConstantOfShape(%shape)' },
      'zeros that were folded': { batch: '2', h0: 'ConstantOfShape(%shape)' },
      'a constant that was folded': { batch: '2', h0: 'Identity(random[2, 2])' },
      'a repeated row': { h0: 'Expand(%row, %shape)' },
      'a row that broadcasts': { h0: 'Identity(%row)' },
      'steps that go backwards': { times: [5, 4, 3, 2, 1] },
      'spans of a flat input': { read: (t) => `Slice(%flat, [${3 * t}], [${3 * t + 3}], [1])` },
      'a head on every step': { head: 'Gemm(%h, %v, float32[]{1})' },
      'a gate as the output': { head: 'Neg(%g)' },
      'swapped operands': { change: (cell, i) => (i === 1 ? cell.replace('%g, %h', '%h, %g') : cell) },
    }),
  )('takes every step, with %s', async (name, spelling) => {
    const { steps, inner, outer, find } = rolled(chain(spelling));
    expect(steps).toEqual([5]);
    expect(inner).toEqual(['Gemm', 'Add', 'Sigmoid', 'Mul', 'Add']);
    expect(outer).not.toContain('Sigmoid');
    expect(outer).not.toContain('Unsqueeze');
    expect(find('Scan').attrs.reverse).toBe(name.includes('backwards'));
    await expectSameInOnnxruntime(chain(spelling));
  });

  test('collects a result that the state does not need', () => {
    const change = (cell) =>
      cell.replace('%g = Sigmoid(%z)', '%s = Sigmoid(%z)  %g, %spare = Split(%s, axis=1, num_outputs=2)');
    const { steps, outer } = rolled(chain({ change, head: 'Neg(%spare)' }));
    expect(steps).toEqual([5]);
    expect(outer).not.toContain('Split');
  });

  test('joins inputs that are in no order', () => expect(rolled(chain({ times: [3, 0, 4, 1] })).steps).toEqual([4]));

  test.each([
    ['Sigmoid', 'Tanh'],
    ['%u, %b', '%u, %b, transB=true'],
    ['%u, %b', 'random[2, 2], %b'],
    ['%u, %b', '%u, random[2]'],
    ['Add(%kept, %z)', 'Sub(%kept, %z)'],
    ['Mul(%g, %h)', 'Mul(%g, %z)'],
  ])('stops at a step that has, for %s, %s', (from, to) => {
    const changed = (at, rest) => chain({ ...rest, change: (cell, i) => (i === at ? cell.replace(from, to) : cell) });
    expect(rolled(changed(0)).steps).toEqual([4]);
    expect(rolled(changed(0, { batch: '2', h0: 'Identity(random[2, 2])' })).steps).toEqual([4]);
    // Wherever else it is, the results must stay the same.
    for (const at of [1, 2, 3, 4]) rolled(changed(at));
  });

  test('leaves steps whose input is made of earlier steps, two steps, and steps with no input', () => {
    const feedback = (cell, i) => cell.replace('%p = MatMul(%in, %w)', `%p = Exp(%h${Math.max(i - 2, 0)})`);
    expect(rolled(chain({ change: feedback })).steps).toEqual([]);
    expect(rolled(chain({ times: [0, 1] })).steps).toEqual([]);
    expect(rolled(chain({ read: () => 'Gather(%x, 0, axis=1)' })).steps).toEqual([]);
  });

  test('rolls each of two chains that share weights and a start', () => {
    const step = (h, t) => `%in = Gather(%${h}s, ${t})  %q = MatMul(%${h}, %u)  %z = Add(%in, %q)  %${h} = Tanh(%z)`;
    const text = `(%as: float32[4, B, 2], %bs: float32[4, B, 2], %h0: float32[B, 2]) {
      %u = Identity(random[2, 2])  %a = Identity(%h0)  %b = Identity(%h0)
      ${range(4)
        .map((t) => `${step('a', t)}  ${step('b', t)}`)
        .join('\n')}
      return %a, %b
    }`;
    expect(rolled(text).steps).toEqual([4, 4]);
  });

  test('is left out without optimising', async () => {
    expect((await toOnnx(modelOf(chain()), { optimize: false })).report.operators.Sigmoid).toBe(5);
  });
});
