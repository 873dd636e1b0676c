import { describe } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { randomSource } from '../../support/graphs.ts';
import { IMAGE, testAgainstOnnxruntime } from './oracle.ts';

const TRANSFORMS = ['half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', 'align_corners', 'asymmetric'];
const SCALES = '_, float32[4]{1, 1, 0.6, 2.5}';
const SIZES = '_, _, [5, 13], axes=[2, 3]';
const CROP = 'float32[4]{0.1, -0.2, 0.8, 1.3}, _, [5, 13], axes=[2, 3], extrapolation_value=7';

describe('Resize', () => {
  testAgainstOnnxruntime([
    ...['nearest', 'linear', 'cubic'].flatMap((mode) => [
      ...TRANSFORMS.map((how) => [
        IMAGE,
        `Resize(%x, ${SCALES}, mode="${mode}", coordinate_transformation_mode="${how}")`,
      ]),
      [IMAGE, `Resize(%x, ${SIZES}, mode="${mode}")`],
      [IMAGE, `Resize(%x, ${CROP}, mode="${mode}", coordinate_transformation_mode="tf_crop_and_resize")`],
    ]),
    ...['round_prefer_ceil', 'floor', 'ceil'].map((how) => [IMAGE, `Resize(%x, ${SIZES}, nearest_mode="${how}")`]),
    ...['not_larger', 'not_smaller'].map((how) => [IMAGE, `Resize(%x, ${SIZES}, keep_aspect_ratio_policy="${how}")`]),
    [IMAGE, `Resize(%x, ${SIZES}, mode="cubic", exclude_outside=true, cubic_coeff_a=-0.5)`],
    [IMAGE, 'Resize(%x, _, _, [3, 4], axes=[2, 3], mode="linear", antialias=true)'],
    [IMAGE, 'Resize(%x, _, _, [3, 4], axes=[2, 3], mode="cubic", antialias=true, exclude_outside=true)'],
    [
      `${IMAGE}, %s: float32[4]`,
      'Resize(%x, _, %s, mode="linear")',
      { given: { s: Tensor.vector('float32', [1, 1, 1.7, 0.7]) } },
    ],
    ['%x: uint8[N, C, H, W]', `Resize(%x, ${SIZES})`],
  ]);
});

const random = randomSource(5);
const spread = (dims, low, high) => Tensor.generate('float32', dims, () => low + (high - low) * random());

describe('sampling', () => {
  const given = { g: spread([2, 3, 4, 2], -2.5, 2.5) };
  const operands = '%x: float32[2, C, H, W], %g: float32[2, 3, 4, 2]';
  testAgainstOnnxruntime([
    ...['linear', 'nearest', 'cubic'].flatMap((mode) =>
      ['zeros', 'border', 'reflection'].flatMap((padding) =>
        [false, true].map((aligned) => [
          operands,
          `GridSample(%x, %g, mode="${mode}", padding_mode="${padding}", align_corners=${aligned})`,
          { given },
        ]),
      ),
    ),
    ['%x: float32[N, C, D, H, W], %g: float32[N, 2, D, 2, 3]', 'GridSample(%x, %g)'],
    ['%x: float32[2, 2, 3]', 'AffineGrid(%x, [2, 1, 3, 5])'],
    ['%x: float32[2, 3, 4]', 'AffineGrid(%x, [2, 1, 3, 2, 4], align_corners=true)'],
    [
      '%x: float32[N, 4, H, W], %o: float32[N, 24, H, W], %m: float32[N, 12, H, W]',
      'DeformConv(%x, random[6, 2, 3, 2], %o, random[6], %m, group=2, offset_group=2, pads=[1, 2, 1, 0], dilations=[1, 2])',
    ],
  ]);
});

describe('regions', () => {
  const X = '%x: float32[2, C, H, W]';
  const regions = 'float32[3, 4]{1, 2, 13, 9.5, -4, -3, 30, 27, 5, 5, 5.5, 5.2}, [1, 0, 1], spatial_scale=0.5';
  const boxes = '%x: float32[N, W, 4], %s: float32[N, C, W]';
  testAgainstOnnxruntime([
    ...['mode="avg"', 'mode="max"', 'coordinate_transformation_mode="output_half_pixel"'].flatMap((how) =>
      [0, 2].map((samples) => [
        X,
        `RoiAlign(%x, ${regions}, output_height=2, output_width=3, ${how}, sampling_ratio=${samples})`,
        { whole: samples === 0, opset: 21 },
      ]),
    ),
    [
      X,
      'MaxRoiPool(%x, float32[2, 5]{1, 1, 3, 13, 9, 0, -3, 2, 40, 30}, pooled_shape=[2, 3], spatial_scale=0.5)',
      { whole: true, opset: 21 },
    ],
    [boxes, 'NonMaxSuppression(%x, %s, 4, 0.1, -0.5)', { whole: true }],
    [boxes, 'NonMaxSuppression(%x, %s, 100, 0.05, center_point_box=true)', { whole: true }],
  ]);
});
