import { describe, expect, test } from 'vitest';
import { formatType } from '../../../src/ir/types.ts';
import { graph } from '../../support/graphs.ts';
import { IMAGE, testAgainstOnnxruntime } from './oracle.ts';

const WINDOWS = [
  'kernel_shape=[3, 2]',
  'kernel_shape=[3, 3], strides=[2, 3], pads=[1, 0, 2, 1]',
  'kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=true',
  'kernel_shape=[2, 3], strides=[3, 2], dilations=[2, 1], ceil_mode=true',
  'kernel_shape=[3, 4], strides=[2, 3], pads="same_upper"',
  'kernel_shape=[2, 3], strides=[2, 2], pads="same_lower"',
  'kernel_shape=[1, 9], strides=[1, 2], pads=[0, 2, 0, 3]',
];

describe('pools', () => {
  testAgainstOnnxruntime([
    ...WINDOWS.flatMap((window) => [
      [IMAGE, `MaxPool(%x, ${window})`],
      [IMAGE, `AveragePool(%x, ${window})`],
      [IMAGE, `AveragePool(%x, ${window}, count_include_pad=true)`],
      [IMAGE, `LpPool(%x, ${window}, p=3)`],
    ]),
    ['%x: int8[N, C, W]', 'MaxPool(%x, kernel_shape=[3], pads=[1, 1])'],
    ['%x: float32[N, C, D, H, W]', 'AveragePool(%x, kernel_shape=[2, 3, 2], strides=[2, 2, 3])'],
    [IMAGE, `MaxPool(%x, ${WINDOWS[1]})`, { results: 2, whole: true }],
    [IMAGE, `MaxPool(%x, ${WINDOWS[1]}, storage_order=1)`, { results: 2, whole: true }],
    [IMAGE, 'GlobalMaxPool(%x)'],
    [IMAGE, 'GlobalAveragePool(%x)'],
    [IMAGE, 'GlobalLpPool(%x, p=3)', { opset: 21 }],
    [
      '%x: float32[1, 2, 2]',
      'MaxUnpool(%x, int64[1, 2, 2]{1, 2, 4, 7}, kernel_shape=[2], strides=[2])',
      { whole: true },
    ],
    [
      '%x: float32[1, 1, 2, 2]',
      'MaxUnpool(%x, int64[1, 1, 2, 2]{5, 7, 13, 15}, [1, 1, 5, 5], kernel_shape=[2, 2], strides=[2, 2])',
      { whole: true },
    ],
  ]);
});

describe('transposed windows', () => {
  const X = '%x: float32[N, 4, H, W]';
  testAgainstOnnxruntime([
    ...[
      'strides=[1, 1]',
      'strides=[2, 3], pads=[1, 0, 2, 1]',
      'strides=[2, 3], output_padding=[1, 2]',
      'strides=[2, 3], dilations=[2, 2], pads=[3, 1, 0, 2], output_padding=[1, 0]',
      'strides=[2, 2], pads="same_upper"',
      'strides=[2, 1], pads="same_lower"',
    ].map((window) => [X, `ConvTranspose(%x, random[4, 3, 3, 2], random[3], ${window})`]),
    [X, 'ConvTranspose(%x, random[4, 3, 4, 4], random[6], strides=[2, 2], group=2)'],
    ['%x: float32[N, 2, 4]', 'ConvTranspose(%x, random[2, 3, 5], strides=[3], output_shape=[11])'],
    ['%x: float32[N, 2, D, 3, 2]', 'ConvTranspose(%x, random[2, 1, 2, 3, 1], strides=[2, 1, 2])'],
    [
      '%x: float32[N, 12, 9]',
      'Col2Im(%x, [5, 5], [2, 3], strides=[2, 1], dilations=[2, 1], pads=[1, 0, 1, 0])',
      { whole: true },
    ],
  ]);
});

test.each([
  ['MaxPool(%x, kernel_shape=[2, 3], strides=[1, 1], pads="same_upper")', 'float32[N, 4, H, W]'],
  ['ConvTranspose(%x, random[4, 3, 3, 3], strides=[2, 4], pads="same_upper")', 'float32[N, 3, 2*H, 4*W]'],
  ['Resize(%x, _, float32[4]{1, 1, 2, 3})', 'float32[N, 4, 2*H, 3*W]'],
])('%s keeps the names of sizes', (call, type) => {
  expect(formatType(graph(`(%x: float32[N, 4, H, W]) { %y = ${call} return %y }`).results[0].type)).toBe(type);
});

test.each([
  ['MaxPool(%x, kernel_shape=[2])', /does not fit 2 spatial/],
  ['AveragePool(%x, kernel_shape=[0, 2])', /kernel_shape/],
  ['MaxPool(%x, kernel_shape=[9, 2])', /larger than the padded input/],
  ['ConvTranspose(%x, random[3, 1, 2, 2])', /channels/],
  ['Resize(%x)', /'scales' and 'sizes'/],
  ['Resize(%x, _, float32[4]{1, 1, 0, 1})', /scale by 0/],
  ['InstanceNormalization(%x, random[3], random[3])', /channels/],
  ['DequantizeLinear(%x, random[3])', /broadcast/],
])('%s is refused', (call, reason) => {
  expect(() => graph(`(%x: float32[1, 2, 4, 4]) { %y = ${call} return %y }`)).toThrow(reason);
});
