import { describe, expect, test } from 'vitest';
import { program, simplified, testKept, testRules } from './support.ts';

const PARAMS = '%x: float32[B, 4, 6], %z: float32[B, 2, 6], %s: float32[B, T, 6], %u: float32[B, 1, 6]';

describe('reshapes', () => {
  testRules(PARAMS, [
    ['drop-reshape', '%a = Reshape(%x, [0, 4, 6])  %y = Exp(%a)', 'Exp'],
    ['merge-reshapes', '%a = Unsqueeze(%x, [1])  %y = Reshape(%a, [-1, 24])', 'Reshape'],
    ['fix-reshape-target', '%b = Shape(%s, end=2)  %t = Concat(%b, [2, 3], axis=0)  %y = Reshape(%s, %t)', 'Reshape'],
    ['merge-reshapes-around', '%a = Flatten(%x)  %e = Exp(%a)  %y = Reshape(%e, [0, 4, 6])', 'Exp'],
    [
      'unflatten-product',
      '%a = Reshape(%x, [-1, 6])  %p = MatMul(%a, random[6, 5])  %y = Reshape(%p, [-1, 4, 5])',
      'MatMul',
    ],
    ['reduce-unit-axes', '%y = ReduceMax(%u, [1], keepdims=false)', 'Squeeze'],
    ['reshape-reduction', '%a = ReduceSum(%x, [1], keepdims=false)  %y = Unsqueeze(%a, [1])', 'ReduceSum'],
  ]);

  test('a computed target still serves an empty batch', () => {
    const body =
      '%b = Shape(%s, end=1)  %t = Shape(%s, start=1, end=2)  %n = Concat(%t, %b, [6], axis=0)  %y = Reshape(%s, %n, allowzero=true)';
    expect(simplified(program(PARAMS, body), { sizes: [{ B: 0 }, { T: 0 }] }).left).toContain('Reshape');
  });
});

describe('slices', () => {
  testRules(PARAMS, [
    ['drop-slice', '%a = Slice(%x, [0], [9], [1])  %y = Exp(%a)', 'Exp'],
    ['merge-slices', '%a = Slice(%x, [1], [5], [2])  %y = Slice(%a, [1], [3], [2])', 'Slice'],
    ['merge-slices', '%a = Slice(%s, [1], [-1], [1])  %y = Slice(%a, [5], [0], [2], [-2])', 'Slice'],
    ['slice-of-concat', '%a = Concat(%x, %z, axis=1)  %b = Slice(%a, [4], [6], [1])  %y = Exp(%b)', 'Exp'],
    ['drop-split', '%a = Split(%x, axis=1, num_outputs=1)  %y = Exp(%a)', 'Exp'],
    [
      'split-of-concat',
      '%a = Concat(%x, %z, axis=1)  %p, %q = Split(%a, [4, 2], axis=1, num_outputs=2)  %y = Exp(%q)',
      'Exp',
    ],
    ['drop-gather', '%a = Gather(%z, [0, 1], axis=1)  %y = Exp(%a)', 'Exp'],
    ['gather-one', '%a = Concat(%x, %u, axis=1)  %y = Gather(%a, -1, axis=1)', 'Squeeze'],
    ['squeeze-slice', '%a = Slice(%x, [2], [3], [1])  %y = Squeeze(%a, [1])', 'Gather'],
    [
      'concat-of-slices',
      '%a = Slice(%x, [1], [2], [2])  %b = Slice(%x, [2], [5], [2])  %y = Concat(%a, %b, axis=2)',
      'Slice',
    ],
    ['flatten-concat', '%a = Concat(%x, %z, axis=1)  %y = Concat(%u, %a, axis=1)', 'Concat'],
    ['slices-to-split', '%a = Slice(%x, [3], [6], [2])  %b = Slice(%x, [0], [3], [2])  %y = Sub(%a, %b)', 'Split Sub'],
  ]);
  testKept(PARAMS, [
    ['a slice across two parts', '%a = Concat(%x, %z, axis=1)  %y = Slice(%a, [3], [5], [1])'],
    ['a gather that reorders', '%y = Gather(%z, [1, 0], axis=1)'],
    ['concatenations on different axes', '%a = Concat(%z, %z, axis=1)  %y = Concat(%x, %a, axis=2)'],
  ]);
});

describe('shape arithmetic', () => {
  testRules(PARAMS, [
    [
      'rebuild-sizes',
      `%n = Shape(%s)  %b = Gather(%n, 0)  %t = Gather(%n, 1)  %b1 = Unsqueeze(%b, [0])  %t1 = Unsqueeze(%t, [0])
       %y = Concat(%b1, %t1, axis=0)`,
      'Shape',
    ],
    ['rebuild-sizes', '%e = Exp(%s)  %y = Shape(%e)', 'Shape'],
  ]);
});
