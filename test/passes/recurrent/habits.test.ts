// What surrounds a cell in hand-written models, and the near misses of each rule.
import { describe, expect, test } from 'vitest';
import { permuteColumns } from '../../../src/compile/legalize/permutations.ts';
import { simplify } from '../../../src/passes/simplify/index.ts';
import { toOnnx } from '../../../src/pipelines/convert.ts';
import { canonicalize } from '../../../src/rewrite/canonicalize.ts';
import { modelOf, opsOf, rewritten } from '../../support/graphs.ts';
import { program } from '../support.ts';

const sizes = [
  { B: 2, T: 3 },
  { B: 1, T: 1 },
];
const left = (params, body, passes = [simplify]) => opsOf(rewritten(program(params, body), passes, { sizes }));

describe('dropout', () => {
  const isRandom = (body) => {
    const model = modelOf(program('%x: float32[B, 3]', `%u = RandomUniformLike(%x)  ${body}`));
    return toOnnx(model).then(({ report }) => 'RandomUniformLike' in report.operators);
  };
  test.each([
    ['%k = GreaterOrEqual(%u, 0)  %y = Where(%k, %x, 0)', false],
    ['%k = GreaterOrEqual(%u, 0.1)  %y = Where(%k, %x, 0)', true],
    ['%s = Add(1, %u)  %k = Floor(%s)  %y = Mul(%x, %k)', false],
    ['%s = Add(0.9, %u)  %k = Floor(%s)  %y = Mul(%x, %k)', true],
  ])('%s', async (body, stays) => expect(await isRandom(body)).toBe(stays));
});

describe('an If around a masked step', () => {
  const captured = '(%x: float32[B, 3], %n: int32[B, 1])';
  test.each([
    ['ReduceMax', 'LessOrEqual(%n, 1)', false],
    ['ReduceMin', 'LessOrEqual(%n, 1)', true],
    ['ReduceMax', 'LessOrEqual(%n, 0)', true],
    ['ReduceMax', 'Less(%n, 1)', true],
    ['ReduceMax', 'Greater(%n, 1)', true],
  ])('a test of %s, and the mask %s', (reduction, mask, stays) => {
    const body = `%m = ${reduction}(%n, keepdims=false)  %over = LessOrEqual(%m, 1)
      %y = If(%over, %x, %n) ${captured} { return %x }
        ${captured} { %ended = ${mask}  %new = Tanh(%x)  %next = Where(%ended, %x, %new)  return %next }`;
    expect(left(captured.slice(1, -1), body).includes('If')).toBe(stays);
  });
});

test('a loop reads the parts of a split as slices', () => {
  const body = `%parts = SplitToSequence(%x, axis=1, keepdims=false)  %n = SequenceLength(%parts)
    %y = While(%n, true, %h, %parts, states=1) (%i: int64[], %s: float32[B, 3], %all: list<float32[B, 3], T>) {
      %row = SequenceAt(%all, %i)  %q = MatMul(%row, random[3, 3])
      %p = MatMul(%s, random[3, 3])  %z = Add(%p, %q)  %next = Tanh(%z)
      return bool[]{1}, %next
    }`;
  expect(left('%x: float32[B, T, 3], %h: float32[B, 3]', body)).toContain('RNN');
});

test('a cell that takes the rows of a table as they are adds no matrix to the file', async () => {
  const body = `%x = Gather(random[3, 64], %ids)
    %y = Scan(%h, %x, states=1, sliced=1) (%s: float32[B, 64], %row: float32[B, 64]) {
      %p = MatMul(%s, random[64, 64])  %z = Add(%p, %row)  %next = Tanh(%z)  return %next
    }`;
  const { bytes, report } = await toOnnx(modelOf(program('%ids: int64[T, B], %h: float32[B, 64]', body)));
  expect(report.operators).toHaveProperty('RNN');
  expect(bytes.length).toBeLessThan(1.25 * 4 * 64 * 64);
});

test.each([
  ['0, 1, 0, 0, 0, 1, 1, 0, 0', 'Gather'],
  ['0, 1, 0, 0, 0, 2, 1, 0, 0', 'MatMul'],
  ['0, 1, 1, 0, 0, 0, 1, 0, 0', 'MatMul'],
])('the compiler takes a product with {%s} as a %s', (elements, op) => {
  const body = `%y = MatMul(%x, float32[3, 3]{${elements}})`;
  expect(left('%x: float32[T, B, 3]', body, [canonicalize([permuteColumns])])).toEqual([op]);
});

describe('unrolled steps with lengths', () => {
  const step = (t) => `%in = Gather(%x, ${t}, axis=1)  %ended = LessOrEqual(%n, int32[]{${t}})
    %p = MatMul(%in, %w)  %q = MatMul(%h, %u)  %z = Add(%p, %q)  %new = Tanh(%z)
    %y${t} = Where(%ended, 0, %new)  %h = Where(%ended, %h, %new)`;
  const run = (odd, change) => {
    const steps = [0, 1, 2, 3, 4].map((t) => (t === odd ? change(step(t)) : step(t)));
    const text = program(
      '%x: float32[6, 5, 3], %h0: float32[6, 2], %m: int32[6, 1]',
      `%w = Identity(random[3, 2])  %u = Identity(random[2, 2])  %h = Identity(%h0)
      %some = Min(%m, 0)  %none = Max(%some, 0)  %n = Add(%none, int32[6, 1]{0, 1, 2, 3, 4, 5})
      ${steps.join('\n')}  return %y0, %y1, %y2, %y3, %y4`,
    );
    return opsOf(rewritten(text, [simplify]));
  };

  test('become an operator, though nothing reads the last state', () => {
    const ops = run(-1);
    expect(ops).toContain('RNN');
    expect(ops).not.toContain('Tanh');
  });

  test.each([
    ['another fill', (text) => text.replace('%ended, 0,', '%ended, 1,')],
    ['the other rows filled', (text) => text.replace('0, %new)', '%new, 0)')],
    ['nothing filled', (text) => text.replace('Where(%ended, 0, %new)', 'Identity(%new)')],
    ['another position', (text) => text.replace(/\{\d\}/, '{1}')],
  ])('keep their results with %s in one step', (_, change) => {
    for (const odd of [0, 2, 4])
      expect(run(odd, change)).toEqual(expect.arrayContaining([expect.stringMatching(/^(Tanh|RNN)$/)]));
  });
});
