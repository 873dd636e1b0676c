import { describe, expect, test } from 'vitest';
import { toOnnx } from '../../src/pipelines/convert.ts';
import { modelOf } from '../support/graphs.ts';
import { program, testKept, testRules } from './support.ts';

const NORM = 'random[4], random[4], random[4], float32[4]{0.5, 1, 2, 3}';

describe('scales and biases', () => {
  const PARAMS = '%x: float32[B, 6, 5, 4], %m: float32[B, 6], %s: float32[B, T, 6]';
  const conv = '%c = Conv(%x, random[4, 3, 2, 2], random[4], group=2)';
  testRules(PARAMS, [
    ['fold-into-layer', `${conv}  %y = BatchNormalization(%c, ${NORM})`, 'Conv'],
    [
      'fold-into-layer',
      `${conv}  %a = Sub(%c, random[4, 1, 1])  %b = Div(%a, 3)  %y = Mul(random[1, 4, 1, 1], %b)`,
      'Conv',
    ],
    [
      'fold-into-layer',
      `%c = ConvTranspose(%x, random[6, 2, 2, 3], group=2)  %y = BatchNormalization(%c, ${NORM})`,
      'ConvTranspose',
    ],
    [
      'fold-into-layer',
      `%c = Gemm(%m, random[4, 6], random[1, 4], transB=true, alpha=2)  %y = BatchNormalization(%c, ${NORM})`,
      'Gemm',
    ],
    ['fold-into-layer', `%c = MatMul(%m, random[6, 4])  %y = BatchNormalization(%c, ${NORM})`, 'Gemm'],
    [
      'fold-into-layer',
      '%c = MatMul(%s, random[6, 4])  %a = Add(%c, random[4])  %y = Mul(%a, random[4])',
      'MatMul Add',
    ],
    [
      'fold-into-layer',
      `%t = Slice(%m, [0], [4], [1])  %c = BatchNormalization(%t, ${NORM})  %y = Mul(%c, random[4])`,
      'Slice BatchNormalization',
    ],
    ['fold-input-scale', '%a = Div(%x, 255)  %y = Conv(%a, random[4, 6, 2, 2], random[4], pads=[1, 1, 1, 1])', 'Conv'],
  ]);
  testKept(PARAMS, [
    ['a scale along another axis', '%c = Conv(%x, random[4, 6, 1, 1])  %y = Mul(%c, random[4])'],
    ['a bias that adds an axis', `${conv}  %y = Add(%c, random[1, 1, 4, 1, 1])`],
    ['a layer that something else reads', `${conv}  %a = Mul(%c, 2)  return %a, %c`],
    ['a division by zero', `${conv}  %y = Div(%c, 0)`],
    ['a batch norm in training', `${conv}  %y = BatchNormalization(%c, ${NORM}, training_mode=true)`],
    ['a shift of a padded input', '%a = Add(%x, 1)  %y = Conv(%a, random[4, 6, 2, 2], pads=[1, 1, 1, 1])'],
  ]);
});

describe('windows', () => {
  const PARAMS = '%x: float32[B, 2, H, W], %s: float32[B, T, 2]';
  const pad = (fill = 0, from = '%x') => `%p = Pad(${from}, [0, 0, 1, 0, 0, 0, 1, 2], ${fill})`;
  const kernel = 'kernel_shape=[3, 3]';
  testRules(PARAMS, [
    ['pad-into-window', `${pad()}  %y = Conv(%p, random[3, 2, 3, 3], pads=[1, 0, 0, 1], strides=[2, 1])`, 'Conv'],
    ['pad-into-window', `${pad()}  %y = AveragePool(%p, ${kernel})`, 'AveragePool'],
    ['pad-into-window', `${pad('-Infinity')}  %y = MaxPool(%p, ${kernel})`, 'MaxPool'],
    ['pad-into-window', `%r = Relu(%x)  ${pad(0, '%r')}  %y = MaxPool(%p, ${kernel})`, 'Relu MaxPool'],
    [
      'drop-unit-window-axis',
      `%u = Unsqueeze(%s, [1])  %t = Transpose(%u, perm=[0, 3, 1, 2])  %c = Conv(%t, random[4, 2, 1, 2], pads=[0, 1, 0, 0])
       %l = Transpose(%c, perm=[0, 2, 3, 1])  %q = Squeeze(%l, [1])  %y = Add(%q, random[4])`,
      'Transpose Conv Transpose',
    ],
  ]);
  testKept(PARAMS, [
    ['a fill that is not zero', `${pad(1)}  %y = Conv(%p, random[3, 2, 3, 3])`],
    ['zeros around data that may be negative', `${pad()}  %y = MaxPool(%p, ${kernel})`],
    ['a pad as wide as the window', `${pad()}  %y = AveragePool(%p, kernel_shape=[2, 2])`],
    ['a pad beside one that an average leaves out', `${pad()}  %y = AveragePool(%p, ${kernel}, pads=[1, 0, 0, 0])`],
    ['a pad of the channels', '%p = Pad(%x, [0, 1, 0, 0, 0, 0, 0, 0])  %y = Conv(%p, random[3, 3, 1, 1])'],
    ['a crop', '%p = Pad(%x, [0, 0, -1, 0, 0, 0, 0, 0])  %y = Conv(%p, random[3, 2, 1, 1])'],
  ]);
});

describe('larger operators', () => {
  const PARAMS = '%x: float32[B, T, 4], %m: float32[B, 4]';
  const erf = '%d = Div(%x, 1.4142135)  %e = Erf(%d)  %s = Add(%e, 1)';
  const gelu = `${erf}  %p = Mul(%x, %s)  %y = Mul(%p, 0.5)`;
  const deviation = (axes = '[-1]') =>
    `%u = ReduceMean(%x, ${axes})  %c = Sub(%x, %u)  %q = Pow(%c, 2)  %v = ReduceMean(%q, ${axes})  %e = Add(%v, 0.01)  %d = Sqrt(%e)`;
  const layerNorm = `${deviation()}  %n = Div(%c, %d)  %g = Mul(%n, random[4])  %y = Add(%g, random[4])`;
  testRules(PARAMS, [
    ['fuse-Gemm', '%p = MatMul(%m, random[4, 5])  %y = Add(random[5], %p)', 'Gemm'],
    [
      'fuse-Reshape',
      '%e = Exp(%m)  %a = Unsqueeze(%m, [1])  %b = Unsqueeze(%e, [-2])  %y = Concat(%a, %b, axis=1)',
      'Exp Concat Reshape',
    ],
    ['fuse-Gelu', gelu, 'Gelu'],
    ['fuse-Gelu', `${erf}  %h = Mul(0.5, %x)  %y = Mul(%h, %s)`, 'Gelu'],
    [
      'fuse-Gelu',
      '%n = Neg(%x)  %d = Mul(%n, 0.70710678)  %e = Erf(%d)  %s = Sub(1, %e)  %h = Mul(%x, 0.5)  %y = Mul(%h, %s)',
      'Gelu',
    ],
    [
      'fuse-Gelu',
      `%c = Pow(%x, 3)  %k = Mul(%c, 0.044715)  %a = Add(%x, %k)  %i = Mul(%a, 0.7978845608)  %t = Tanh(%i)  %s = Add(%t, 1)
       %h = Mul(%s, 0.5)  %y = Mul(%x, %h)`,
      'Gelu',
    ],
    ['fuse-HardSwish', '%a = Add(%x, 3)  %c = Clip(%a, 0, 6)  %p = Mul(%x, %c)  %y = Div(%p, 6)', 'HardSwish'],
    ['fuse-HardSwish', '%a = Add(%x, 3)  %c = Clip(%a, 0, 6)  %h = Div(%c, 6)  %y = Mul(%x, %h)', 'HardSwish'],
    ['fuse-HardSigmoid', '%a = Mul(%x, 2)  %b = Add(%a, 0.5)  %y = Clip(%b, 0, 1)', 'HardSigmoid'],
    ['fuse-Mish', '%s = Softplus(%x)  %t = Tanh(%s)  %y = Mul(%t, %x)', 'Mish'],
    ['fuse-Clip', '%r = Relu(%x)  %y = Min(%r, 0.5)', 'Clip'],
    [
      'fuse-Softmax',
      '%k = ReduceMax(%x, [1])  %d = Sub(%x, %k)  %e = Exp(%d)  %s = ReduceSum(%e, [1])  %y = Div(%e, %s)',
      'Softmax',
    ],
    ['fuse-LayerNormalization', layerNorm, 'LayerNormalization'],
    [
      'fuse-LayerNormalization',
      `${deviation()}  %r = Reciprocal(%d)  %i = Mul(%r, random[4])  %a = Mul(%x, %i)  %o = Mul(%u, %i)
       %b = Sub(random[4], %o)  %y = Add(%a, %b)`,
      'LayerNormalization',
    ],
    [
      'fuse-LayerNormalization',
      `${deviation()}  %i = Div(random[4], %d)  %n = Neg(%u)  %o = Mul(%n, %i)  %b = Add(%o, random[4])  %a = Mul(%x, %i)
       %y = Add(%a, %b)`,
      'LayerNormalization',
    ],
    [
      'fuse-RMSNormalization',
      '%q = Mul(%x, %x)  %v = ReduceMean(%q, [2])  %e = Add(%v, 0.01)  %d = Sqrt(%e)  %n = Div(%x, %d)  %y = Mul(%n, random[4])',
      'RMSNormalization',
    ],
  ]);
  testKept(PARAMS, [
    ['a batch of products', '%p = MatMul(%x, random[4, 5])  %y = Add(%p, random[5])'],
    ['a bias that broadcasts the product', '%p = MatMul(%m, random[4, 1])  %y = Add(%p, random[5])'],
    ['a GELU of another width', gelu.replace('1.4142135', '1.414')],
    ['a normalisation of a middle axis', `${deviation('[1]')}  %y = Div(%c, %d)`],
    ['bounds that cross', '%r = Min(%x, -1)  %y = Max(%r, 1)'],
  ]);

  test.each([
    ['Gelu', gelu, 20],
    ['LayerNormalization', layerNorm, 17],
  ])('%s is written from the opset that has it', async (name, body, opset) => {
    const written = async (options) =>
      Object.keys((await toOnnx(modelOf(program(PARAMS, body)), options)).report.operators);
    expect(await written({ opset })).toEqual([name]);
    expect(await written({ opset: opset - 1 })).not.toContain(name);
    expect(await written({ opset, avoidOps: [name] })).not.toContain(name);
  });
});
