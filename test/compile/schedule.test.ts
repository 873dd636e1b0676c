// What makes compiled code fast, and no value shows: which kernels there are, and how much memory they take.
import { describe, expect, test } from 'vitest';
import { inspect } from '../../src/api/index.ts';
import { blocksOf, Code } from '../../src/loop-ir/code.ts';
import * as e from '../../src/loop-ir/expr.ts';
import { verifyLoops } from '../../src/loop-ir/verify.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { kernelsIn, modelFrom } from './support.ts';

const IMAGE = '%x: float32[1, 16, 24, 24]';
const IMAGE_BYTES = 4 * 16 * 24 * 24;
const conv = (x) => `Conv(${x}, random[16, 16, 1, 1], random[16])`;

// Each row ends with its kernels, and with the most tensors of the input's size that the arena may hold.
test.each([
  [
    'a chain of elementwise operators',
    IMAGE,
    '%a = Exp(%x) %b = Mul(%a, %x) %c = Tanh(%b) %y = Add(%c, %a)',
    ['map'],
    2,
  ],
  [
    'moves and the work around them',
    IMAGE,
    '%a = Transpose(%x, perm=[0, 2, 3, 1]) %b = Neg(%a) %y = Sigmoid(%b)',
    ['map'],
    2,
  ],
  [
    'a product with its bias and activation',
    '%x: float32[96, 96]',
    '%p = MatMul(%x, random[96, 96]) %b = Add(%p, random[96]) %y = Tanh(%b)',
    ['product'],
    2,
  ],
  [
    'a reduction with the work before and after it',
    IMAGE,
    '%a = Exp(%x) %s = ReduceSum(%a, int64[1]{3}) %y = Sqrt(%s)',
    ['reduce'],
    1.1,
  ],
  [
    'parts that are computed in their places',
    IMAGE,
    '%a = Exp(%x) %b = Neg(%x) %y = Concat(%a, %b, axis=1)',
    ['map', 'map'],
    3,
  ],
  [
    'layers that take turns in two buffers',
    IMAGE,
    `%a = ${conv('%x')} %ar = Relu(%a) %b = ${conv('%ar')} %br = Relu(%b) %c = ${conv('%br')} %cr = Relu(%c) %y = ${conv('%cr')}`,
    ['product', 'product', 'product', 'product'],
    2,
  ],
])('%s', (_, params, nodes, kernels, tensors) => {
  const program = toProgram(modelFrom(params, nodes));
  expect(kernelsIn(program.run).map(({ template }) => template)).toEqual(kernels);
  expect(program.arenaBytes).toBeLessThan(tensors * IMAGE_BYTES + 1024);
});

test("an LSTM's input is multiplied ahead of its loop, and a step is one product and its gates", () => {
  const lstm =
    '%y, %h, %c = LSTM(%x, random[1, 128, 32], random[1, 128, 32], random[1, 256], hidden_size=32) return %y';
  const { run } = toProgram(modelFrom('%x: float32[48, 1, 32]', lstm));
  const step = kernelsIn(blocksOf(run.find(({ kind }) => kind === 'repeat'))[0]).map(({ template }) => template);
  expect(step.filter((template) => template === 'product')).toHaveLength(1);
  expect(step.length).toBeLessThanOrEqual(4);
  expect(run.filter(({ template }) => template === 'product')).toHaveLength(1);
});

test('inspect prints the graph and the loops', () => {
  const model = modelFrom('%x: float32[N, 8]', '%n = Neg(%x) %m = Neg(%n) %y = Relu(%m)');
  expect(inspect(model, { emit: 'graph' }).emitted).toMatch(
    /^\(%x: float32\[N, 8\]\) \{\n {2}%y: float32\[N, 8\] = Relu\(%x\)/,
  );
  expect(inspect(model, { emit: 'graph', optimize: false }).emitted).toContain('Neg(');
  expect(inspect(model, { emit: 'loops' }).emitted).toMatch(
    /kernel map "\w+" \{\n +parallel for i0 < 2\*N \{\n +b\d\[4\*i0 : 4\] = /,
  );
});

describe('the verifier of the loop IR refuses', () => {
  const buffer = { dtype: 'float32', address: 0 };
  const one = e.literal('float32', 1);
  test.each([
    [
      'a kernel that reads a variable from outside',
      (code) => {
        const outer = code.variable(one);
        code.kernel('map', () => code.repeat(4, (index) => code.store({ buffer, index }, outer)));
      },
      /has not assigned/,
    ],
    [
      'a counter after its loop',
      (code) => {
        let index = 0;
        code.repeat(4, (i) => {
          index = i;
        });
        code.store({ buffer, index }, one);
      },
      /has no value/,
    ],
    [
      'a sum that the steps of a parallel loop share',
      (code) => {
        const total = code.variable(one);
        code.parallel(4, () => code.assign(total, e.add(total, one)));
      },
      /share a variable/,
    ],
    ['a store to weights', (code) => code.store({ buffer: { ...buffer, constant: {} }, index: 0 }, one), /weights/],
    ['operands of two types', (code) => code.variable(e.apply('add', [one, e.size(1)], 'float32')), /'add'/],
  ])('%s', (_, build, message) => {
    const code = new Code();
    build(code);
    expect(() => verifyLoops(code.statements, [])).toThrow(message);
  });
});
