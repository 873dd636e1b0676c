import { describe, expect, test } from 'vitest';
import { program, simplified, testKept, testRules } from './support.ts';

const FIRST = 'perm=[0, 3, 1, 2]';
const LAST = 'perm=[0, 2, 3, 1]';

/** A convolution on channels-last data, as importers write it. */
const conv = (to, from, inputs = 4, filters = 4) =>
  `${to}_i = Transpose(${from}, ${FIRST})  ${to}_o = Conv(${to}_i, random[${filters}, ${inputs}, 3, 3], pads=[1, 1, 1, 1])
   ${to} = Transpose(${to}_o, ${LAST})\n`;

describe('one Transpose', () => {
  testRules('%x: float32[B, 2, 3, 4], %m: float32[5, B], %u: float32[B, 1, 4], %q: int8[B, 2, 3]', [
    ['merge-transposes', `%a = Transpose(%x, ${FIRST})  %b = Transpose(%a, ${LAST})  %y = Exp(%b)`, 'Exp'],
    [
      'sink-transpose-past-dropped-axes',
      `%a = Transpose(%x, ${LAST})  %y = ReduceMean(%a, [1, 2], keepdims=false)`,
      'ReduceMean',
    ],
    ['hoist-transpose-past-added-axes', '%a = Unsqueeze(%m, [0])  %y = Transpose(%a, perm=[1, 0, 2])', 'Unsqueeze'],
    ['shape-of-transpose', `%a = Transpose(%x, perm=[1, 0, 3, 2])  %y = Shape(%a)`, 'Shape Gather'],
    [
      'permute-dense-weights',
      `%a = Transpose(%x, ${LAST})  %f = Reshape(%a, [-1, 24])  %y = MatMul(%f, random[24, 5])`,
      'Flatten MatMul',
    ],
    [
      'permute-dense-weights',
      `%a = Transpose(%q, perm=[0, 2, 1])  %f = Flatten(%a)  %d = DequantizeLinear(%f, float32[]{0.5})
       %w = DequantizeLinear(int8[6, 2]{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, float32[2]{0.5, 3}, axis=1)  %y = MatMul(%d, %w)`,
      'Flatten DequantizeLinear DequantizeLinear MatMul',
    ],
    [
      'transpose-of-fill',
      '%s = Shape(%m)  %f = ConstantOfShape(%s)  %y = Transpose(%f, perm=[1, 0])',
      'Shape Gather ConstantOfShape',
    ],
    ['transpose-into-gemm', '%a = Transpose(%m, perm=[1, 0])  %y = MatMul(%a, random[5, 2])', 'Gemm'],
    ['transpose-to-reshape', '%y = Transpose(%u, perm=[0, 2, 1])', 'Reshape'],
  ]);
});

describe('between two channels-last convolutions', () => {
  test.each([
    ['a residual', '%r = Relu(%a)  %b = Add(%r, %x)', 'Relu Add'],
    ['constants of lower rank', '%r = PRelu(%a, random[4])  %b = Max(%r, random[1, 4])', 'PRelu Max'],
    ['a variable of lower rank', '%b = Mul(%a, %v)', 'Unsqueeze Mul'],
    ['a concatenation', '%r = Tanh(%a)  %b = Concat(%a, %r, axis=3)', 'Tanh Concat', 8],
    ['a split', '%p, %q = Split(%a, axis=3, num_outputs=2)  %b = Mul(%p, %q)', 'Split Mul', 2],
    ['a pad', '%b = Pad(%a, [0, 1, 0, 1, 0, 0, 2, 0], mode="edge")', 'Pad', 5],
    ['a pad of some axes', '%b = Pad(%a, [1, 2], 0.5, [-1])', 'Pad', 7],
    ['a slice', '%b = Slice(%a, [0, 1], [99, 99])', 'Slice'],
    ['a gather', '%b = Gather(%a, [3, 0, 1], axis=3)', 'Gather', 3],
    ['a tiling', '%b = Tile(%a, [1, 2, 1, 3])', 'Tile', 12],
    ['a softmax', '%b = Softmax(%a)', 'Softmax'],
    ['a reduction', '%m = ReduceMax(%a, [1, 2])  %b = Sub(%a, %m)', 'ReduceMax Sub'],
    ['a resize', '%b = Resize(%a, _, float32[4]{1, 2, 3, 1}, mode="linear")', 'Resize'],
    [
      'quantisation',
      '%q = QuantizeLinear(%a, float32[4]{0.1, 0.2, 0.3, 0.4}, axis=3)  %b = DequantizeLinear(%q, float32[]{0.1})',
      'QuantizeLinear DequantizeLinear',
    ],
    [
      'squeeze and excitation',
      `%m = ReduceMean(%a, [1, 2], keepdims=false)  %d = MatMul(%m, random[4, 4])  %g = Reshape(%d, [-1, 1, 1, 4])
       %b = Mul(%a, %g)`,
      'ReduceMean MatMul Unsqueeze Mul',
    ],
  ])('%s needs no Transpose', (_, middle, left, channels = 4) => {
    const text = program(
      '%x: float32[B, H, W, 4], %v: float32[4]',
      conv('%a', '%x') + middle + conv('%y', '%b', channels),
    );
    expect(simplified(text).left).toBe(`Transpose Conv ${left} Conv Transpose`);
  });
});

describe('at the boundary', () => {
  const PARAMS = '%x: float32[B, H, W, 4], %c: bool[]';
  testRules(PARAMS, [
    [
      'choose-layout',
      `%p = Pad(%x, [0, 1, 1, 0, 0, 2, 2, 0])  ${conv('%a', '%p')} %y = Add(%a, random[4])`,
      'Transpose Conv Transpose',
    ],
    [
      'choose-layout',
      `${conv('%a', '%x')} %r = Relu(%a)  ${conv('%b', '%r')} %p = Sin(%r)  %q = Cos(%r)  %s = Exp(%r)  return %b, %p, %q, %s`,
      'Transpose Conv Relu Transpose Conv Transpose Sin Cos Exp',
    ],
    [
      'choose-layout',
      `%y = If(%c, %x) (%x: float32[B, H, W, 4]) { ${conv('%a', '%x')} %r = Relu(%a)  ${conv('%b', '%r')} return %b }
         (%x: float32[B, H, W, 4]) { return %x }`,
      'If Transpose Conv Relu Conv Transpose',
    ],
  ]);
  testKept('%x: float32[B, 4, 4], %p: float32[B, 2, H, W]', [
    ['a tensor added to its own transposition', '%e = Exp(%x)  %t = Transpose(%e, perm=[0, 2, 1])  %y = Add(%e, %t)'],
    [
      'a resize with channels first',
      `%r = Resize(%p, _, float32[4]{1, 1, 2, 2}, mode="cubic")  %y = Transpose(%r, ${LAST})`,
    ],
  ]);
});

test('a convolutional cell takes its steps with no Transpose', () => {
  const state = 'float32[B, 5, 6, 4]';
  const text = program(
    `%xs: float32[T, B, 5, 6, 2], %h: ${state}, %c: ${state}`,
    `%last, %cell, %all = Scan(%h, %c, %xs, states=2, sliced=1) (%h: ${state}, %c: ${state}, %x: float32[B, 5, 6, 2]) {
      ${conv('%a', '%x', 2, 8)} ${conv('%b', '%h', 4, 8)}
      %z = Add(%a, %b)  %f, %g = Split(%z, axis=3, num_outputs=2)  %kept = Mul(%f, %c)  %c2 = Add(%kept, %g)  %h2 = Tanh(%c2)
      return %h2, %c2, %h2
    }
    return %cell, %all`,
  );
  expect(simplified(text).left).toBe(
    'Transpose Transpose Transpose Scan Conv Conv Add Split Mul Add Tanh Transpose Transpose',
  );
});
