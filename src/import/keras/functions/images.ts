// The functions of tf.image that are more than one of TensorFlow's operators.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { productOf, rsqrt, sizesOf, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { LayerKinds } from '../call.ts';
import { moments } from '../layers/normalizations.ts';
import { define } from './operands.ts';

/** By the numbers of TensorFlow 1's `ResizeMethod`. */
const RESIZERS = ['ResizeBilinear', 'ResizeNearestNeighbor', 'ResizeBicubic', 'ResizeArea'];

export const LUMA = [0.2989, 0.587, 0.114];

const oldResize = (op: string) =>
  define(['x', 'size', 'align_corners', 'name', 'half_pixel_centers'], (f) => {
    f.settings.ignore('name');
    const attrs = ['align_corners', 'half_pixel_centers'].map((name) => [name, f.settings.bool(name, false)]);
    return f.tf(op, [f.x, f.shape('size')], Object.fromEntries(attrs));
  });

const oldResizeImages = define(['x', 'size', 'method', 'align_corners'], (f) => {
  const { b, settings, x } = f;
  const op = RESIZERS[settings.int('method', 0)] ?? fail('invalid-model', 'there is no such method of resizing');
  const attrs = { align_corners: settings.bool('align_corners', false) };
  const size = f.shape('size');
  // Images that have the size already keep their type too.
  if (size.tensor.contents?.every((extent, i) => extent === x.shape[x.rank - 3 + i])) return x;
  if (x.rank !== 3) return f.tf(op, [x, size], attrs);
  return b.op(ops.Squeeze, [f.tf(op, [unsqueeze(b, x, [0]), size], attrs)[0], [0]]);
});

const grayscale = define(['x'], ({ b, x }) => {
  if (!isFloat(x.dtype)) fail('unsupported', 'rgb_to_grayscale of integers is not supported');
  const weights = b.constant(Tensor.generate('float32', [3, 1], (i) => LUMA[i]));
  return ops.castTo(b, b.op(ops.MatMul, [ops.castTo(b, x, 'float32'), weights]), x.dtype);
});

/** The deviation has a floor, for the sake of a flat image. */
const standardize = define([{ x: 'image' }], (f) => {
  const { b } = f;
  const x = f.tensor('x', 'float32');
  const axes = range(3, x.rank - 3);
  const [mean, variance] = moments(b, x, axes);
  const count = ops.castTo(b, productOf(b, sizesOf(b, x, axes)), x.dtype);
  const spread = b.op(ops.Max, [b.op(ops.Sqrt, [variance]), rsqrt(b, count)]);
  return b.op(ops.Div, [b.op(ops.Sub, [x, mean]), spread]);
});

export const IMAGE_FUNCTIONS: LayerKinds = {
  'compat.v1.image.resize_bilinear': oldResize('ResizeBilinear'),
  'compat.v1.image.resize_nearest_neighbor': oldResize('ResizeNearestNeighbor'),
  'compat.v1.image.resize_images': oldResizeImages,
  'image.rgb_to_grayscale': grayscale,
  'image.per_image_standardization': standardize,
};
