// Models that rely on how a float is rounded give onnxruntime's very results, in every form.
import { expect, test } from 'vitest';
import { toModule, toOnnx } from '../../src/api/index.ts';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { modelFrom } from '../compile/support.ts';
import { expectEveryForm } from '../support/forms.ts';

const f = (value) => `float32[]{${value}}`;
const ONES = `float32[5, 1]{1, 1, 1, 1, 1}`;
const wholeRows = Tensor.generate('float32', [400, 5], (i) => Math.floor(i / 5) * (i % 2) + (i % 5));
const fractions = Tensor.generate('float32', [400, 5], (i) => (i % 97) / 41 - 0.7);

const ENDINGS = [
  'Floor(%v)',
  'Cast(%v, to="int32")',
  `GreaterOrEqual(%v, ${f(1)})`,
  `Equal(%v, ${f(1)})`,
  `Mod(%v, ${f(1)}, fmod=true)`,
  '%t = Transpose(%v) %r = Reshape(%t, [-1]) Floor(%r)',
  `%up = Add(%v, ${f(12582911.5)}) Sub(%up, ${f(12582912)})`,
  '%n = Shape(%v, end=1) %any = Cast(%n, to="bool") If(%any, %v) (%w: float32[N, 1]) { %z = Floor(%w) return %z } (%w: float32[N, 1]) { return %w }',
];

test.each(ENDINGS)('a divisor stays out of simple weights before %s', async (ending) => {
  const x = Tensor.generate('float32', [400, 5], (i) => (i % 5 === 0 ? 41 * Math.floor(i / 5) : 0));
  for (const start of [
    `%s = MatMul(%x, ${ONES}) %v = Div(%s, ${f(41)})`,
    `%s = Div(%x, ${f(41)}) %v = MatMul(%s, ${ONES})`,
    `%p = MatMul(%x, ${ONES}) %m = Abs(%p) %s = Div(%m, ${f(123)}) %v = Mul(%s, ${f(3)})`,
  ])
    await expectEveryForm('%x: float32[N, 5]', `${start} ${ending}`, [{ x }], { rtol: 0, atol: 0, optimised: false });
});

test.each([1.5 * 2 ** 13, 1.5 * 2 ** 19, 1.5 * 2 ** 23])('adding and subtracting %d still rounds', async (term) => {
  const rounded = (x) => `%up = Add(${x}, ${f(term)}) %v = Sub(%up, ${f(term)})`;
  for (const nodes of [
    `%s = Gemm(%x, float32[5, 1]{0, 1, 0, 0, 0}) ${rounded('%s')}`,
    `${rounded('%x')} Clip(%v, ${f(0)}, ${f(1)})`,
    `${rounded('%x')} %a = Add(%v, ${f(3)}) %c = Clip(%a, ${f(0)}, ${f(6)}) %m = Mul(%x, %c) Div(%m, ${f(6)})`,
  ])
    await expectEveryForm('%x: float32[N, 5]', nodes, [{ x: fractions }], { rtol: 1e-6, atol: 1e-6 });
});

test('a line that is clipped and then rounded is no HardSigmoid', () =>
  expectEveryForm(
    '%x: float32[N, 5]',
    `%a = Add(%x, ${f(3)}) %c = Clip(%a, ${f(0)}, ${f(41)}) %d = Div(%c, ${f(41)}) %e = Mul(%d, ${f(41)}) Floor(%e)`,
    [{ x: wholeRows }],
  ));

test('an epsilon is not lost in a bias', () =>
  expectEveryForm('%x: float32[N, 5]', `%s = Gemm(%x, ${ONES}, float32[1]{-10}) %v = Add(%s, ${f(1e-9)}) Log(%v)`, [
    { x: wholeRows },
  ]));

test.each([
  ['%l = Log(%x) %v = Div(%l, float32[]{0.6931471805599453}) Floor(%v)', range(13).map((n) => 2 ** n)],
  [`%v = Pow(%x, ${f(0.2)}) Floor(%v)`, range(20, 1).map((n) => n ** 5)],
  [`%v = Pow(${f(10)}, %x) Cast(%v, to="int64")`, range(11)],
])('%s', (nodes, values) => expectEveryForm('%x: float32[N]', nodes, [{ x: Tensor.vector('float32', values) }]));

test.each([
  ['%v = Log(%x) Floor(%v)', true],
  [`%v = Log(%x) QuantizeLinear(%v, ${f(0.05)})`, false],
  [`%v = Pow(%x, ${f(0.45)}) Floor(%v)`, false],
])('whether %s takes float64 is %s', async (nodes, isWide) => {
  const files = await toModule(modelFrom('%x: float32[64]', nodes), { target: 'c' });
  expect(/\bdouble \w+ =/.test(files.get('model.c'))).toBe(isWide);
});

test('learnt weights take in a scale even before a threshold', async () => {
  const model = modelFrom(
    '%x: float32[N, 5]',
    `%s = MatMul(%x, random[5, 4]) %v = Div(%s, ${f(41)}) Less(%v, ${f(1)})`,
  );
  expect((await toOnnx(model)).report.operators).toEqual({ MatMul: 1, Less: 1 });
});

test.each([
  ['Erf', `%d = Div(%x, ${f(Math.SQRT2)}) %e = Erf(%d) %p = Add(%e, ${f(1)})`],
  ['Erfc', `%d = Mul(%x, ${f(-Math.SQRT1_2)}) %p = Erfc(%d)`],
])('a GELU by %s keeps its half before a product', async (_, gate) => {
  const model = modelFrom(
    '%x: float32[N, 5]',
    `${gate} %m = Mul(%x, %p) %g = Mul(%m, ${f(0.5)}) MatMul(%g, random[5, 4])`,
  );
  expect((await toOnnx(model, { opset: 14 })).report.operators).toMatchObject({ Erf: 1, MatMul: 1 });
  expect((await toOnnx(model, { opset: 14 })).report.nodes).toBe(6);
  expect((await toOnnx(model, { opset: 20 })).report.operators).toEqual({ Gelu: 1, MatMul: 1 });
});
