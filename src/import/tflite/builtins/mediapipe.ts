// MediaPipe's custom operators, as its kernels for the CPU compute them.
import { range } from '../../../base/arrays.ts';
import { checkRange, dataViewOf } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  atan2,
  concat,
  countTo,
  larger,
  minus,
  over,
  plus,
  reshape,
  sizeOf,
  sizesOf,
  sliceAxis,
  stack,
  swapLast,
  times,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import * as images from '../../tf-ops/channels-last.ts';
import { sampleLinearly } from '../../tf-ops/sampling.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { fused } from './activation.ts';
import { withOptions } from './custom.ts';
import { kernelOf, TRANSPOSE_CONV_ORDER } from './layers.ts';
import { withRank } from './weights.ts';

const PADDING = { same: 1, valid: 2 };

/** The older operators keep their options as the interpreter's C struct, which starts with the padding. */
function structOf({ scope, operator }: Call, count: number) {
  const bytes = scope.program.file.customOptionsOf(operator);
  checkRange(bytes.length, 0, 4 * count);
  const [padding, ...fields] = range(count).map((i) => dataViewOf(bytes).getInt32(4 * i, true));
  if (padding !== PADDING.same && padding !== PADDING.valid) fail('invalid-model', `there is no padding ${padding}`);
  return { isSame: padding === PADDING.same, fields };
}

function poolOf(call: Call) {
  const { isSame, fields } = structOf(call, 6);
  const [strideX, strideY, width, height, activation] = fields;
  if (Math.min(strideX, strideY, width, height) < 1) fail('invalid-model', 'a window or a stride is empty');
  return { isSame, strides: [strideY, strideX], kernel: [height, width], activation };
}

/** The result has the size that the file declares, as under XNNPACK. The plain kernel cuts an odd size short. */
const transposedConvolution: Converter = (call) => {
  const { b } = call;
  const { isSame, fields } = structOf(call, 3);
  const strides = fields.toReversed();
  const x = withRank(call.input(0), 4, 'the image');
  const kernel = kernelOf(call, TRANSPOSE_CONV_ORDER);
  const sizes = strides.map((stride, i) => {
    const size = sizeOf(b, x, i + 1);
    const declared = size === call.inputInfo(0).shape[i + 1] ? call.outputInfo().shape[i + 1] : undefined;
    return (
      declared ?? plus(b, times(b, size, stride), isSame ? 0 : larger(b, minus(b, sizeOf(b, kernel, i), stride), 0))
    );
  });
  return images.convolveTransposed(b, x, kernel, call.input(2), sizes, { strides, pads: isSame ? 'same_upper' : [] });
};

/** The second result is the place of the maximum in its window, as a float that is safe to round down. */
const poolWithPlaces: Converter = (call) => {
  const { b } = call;
  const { isSame, strides, kernel, activation } = poolOf(call);
  const x = images.toChannelsFirst(b, withRank(call.input(0), 4, 'the image'));
  const [maxima, offsets] = b.ops(ops.MaxPool, [x], {
    kernel_shape: kernel,
    strides,
    pads: isSame ? 'same_upper' : [],
  });
  const [height, width] = sizesOf(b, x, [2, 3]);
  const positions = [b.op(ops.Mod, [b.op(ops.Div, [offsets, width]), height]), b.op(ops.Mod, [offsets, width])];
  const [row, column] = positions.map((position, i) => {
    const count = sizeOf(b, maxima, i + 2);
    const covered = plus(b, times(b, minus(b, count, 1), strides[i]), kernel[i]);
    const before = over(b, larger(b, minus(b, covered, sizeOf(b, x, i + 2)), 0), 2);
    const starts = b.op(ops.Sub, [b.op(ops.Mul, [countTo(b, count, 1 - i), strides[i]]), before]);
    return b.op(ops.Sub, [position, starts]);
  });
  const { add, mul } = arithmetic(b);
  const places = add(ops.castTo(b, add(mul(row, kernel[1]), column), 'float32'), 0.1);
  return [fused(call, images.toChannelsLast(b, maxima), activation), images.toChannelsLast(b, places)];
};

const unpool: Converter = (call) => {
  const { b } = call;
  const { strides, kernel } = poolOf(call);
  // TFLite's own operator of this name takes integers, which count from the corner of the image.
  if (call.input(1).dtype !== 'float32') fail('unsupported', 'places that are integers are not supported');
  if (String(strides) !== String(kernel)) fail('unsupported', 'windows that overlap or leave gaps are not supported');
  const x = withRank(call.input(0), 4, 'the image');
  const [batch, height, width, channels] = sizesOf(b, x);
  const places = ops.castTo(b, call.input(1), 'int32');
  const window = Tensor.generate('int32', [kernel[0], 1, kernel[1], 1], (i) => i);
  const isPlace = b.op(ops.Equal, [unsqueeze(b, places, [2, 4]), window]);
  const spread = b.op(ops.Where, [isPlace, unsqueeze(b, x, [2, 4]), 0]);
  return reshape(b, spread, [batch, times(b, height, kernel[0]), times(b, width, kernel[1]), channels]);
};

const coordinate = (b: Builder, points: Value, index: number): Value => b.op(ops.Gather, [points, index], { axis: -1 });

/** Applies a matrix of [1, 4, 4] to points in the plane. */
function transformed(b: Builder, points: Value, matrix: Value): Value {
  const rows = sliceAxis(b, reshape(b, matrix, [4, 4]), 0, 0, 2);
  const turned = b.op(ops.MatMul, [points, swapLast(b, sliceAxis(b, rows, 1, 0, 2))]);
  return b.op(ops.Add, [turned, coordinate(b, rows, 3)]);
}

const transformLandmarks: Converter = (call) => {
  const { b } = call;
  const points = withRank(call.input(0), 3, 'the landmarks');
  const moved = transformed(b, sliceAxis(b, points, 2, 0, 2), call.input(1));
  return points.shape[2] === 2 ? moved : concat(b, [moved, sliceAxis(b, points, 2, 2, 3)], 2);
};

function outputSize(attrs: Attributes): number[] {
  const sizes = [attrs.int('output_width'), attrs.int('output_height')];
  return sizes.every((size) => size > 0) ? sizes : fail('invalid-model', `the result has the sizes [${sizes}]`);
}

/** The matrix takes the centre of each new pixel to where it lies in the image. */
function transformImage(call: Call, attrs: Attributes): Value {
  const { b } = call;
  const { add, sub } = arithmetic(b);
  const image = withRank(call.input(0), 4, 'the image');
  const [width, height] = outputSize(attrs);
  const grid = [countTo(b, width), countTo(b, height, 1)].map((line) => b.op(ops.Expand, [line, [1, height, width]]));
  const centres = add(ops.castTo(b, stack(b, grid, -1), 'float32'), 0.5);
  const points = sub(transformed(b, centres, call.input(1)), 0.5);
  const last = sub(ops.castTo(b, vectorOf(b, sizesOf(b, image, [2, 1])), 'float32'), 1);
  const isInside = b.op(ops.Equal, [points, b.op(ops.Min, [b.op(ops.Relu, [points]), last])]);
  const samples = sampleLinearly(b, image, coordinate(b, points, 1), coordinate(b, points, 0));
  return b.op(ops.Where, [b.op(ops.ReduceMin, [isInside, [-1]]), samples, 0]);
}

/** From a crop's pixels to the box around some landmarks, turned so that the line through two has a given angle. */
function landmarksToMatrix(call: Call, attrs: Attributes): Value {
  const { b } = call;
  const { add, sub, mul } = arithmetic(b);
  const pair = (numbers: readonly number[]) => b.constant(Tensor.vector('float32', numbers));
  const points = sliceAxis(b, reshape(b, call.input(0), [-1, 3]), 1, 0, 2);
  const [left, right] = ['left', 'right'].map((side) => b.op(ops.Gather, [points, attrs.int(`${side}_rotation_idx`)]));
  const line = sub(right, left);
  const angle = sub(
    attrs.float('target_rotation_radians', 0),
    atan2(b, coordinate(b, line, 1), coordinate(b, line, 0)),
  );
  const [cos, sin] = [ops.Cos, ops.Sin].map((op) => b.op(op, [angle]));
  const turnBack = reshape(b, stack(b, [cos, sin, b.op(ops.Neg, [sin]), cos], 0), [2, 2]);

  const subset = b.op(ops.Gather, [points, attrs.ints('subset_idxs')]);
  const upright = b.op(ops.MatMul, [subset, turnBack]);
  const [low, high] = [ops.ReduceMin, ops.ReduceMax].map((op) => b.op(op, [upright, [0]]));
  const sizes = outputSize(attrs);
  const scales = ['x', 'y'].map((axis, i) => attrs.float(`scale_${axis}`) / sizes[i]);
  const pixel = mul(sub(high, low), pair(scales));
  const corner = sub(mul(add(low, high), 0.5), mul(pixel, pair(sizes.map((size) => size / 2))));
  const origin = b.op(ops.MatMul, [turnBack, swapLast(b, corner)]);
  const upper = concat(b, [b.op(ops.Pad, [mul(turnBack, pixel), [0, 0, 0, 1]]), origin], 1);
  const lower = b.constant(Tensor.of('float32', [2, 4], [0, 0, 1, 0, 0, 0, 0, 1]));
  return unsqueeze(b, concat(b, [upper, lower], 0), [0]);
}

/** The first version has the same name and another meaning, and MediaPipe no longer runs it. */
const secondVersion =
  (convert: Converter): Converter =>
  (call) => {
    const version = call.scope.program.file.versionOf(call.operator);
    return version === 2 ? convert(call) : fail('unsupported', `its version ${version} is not supported`);
  };

export const MEDIAPIPE: Converters = {
  Convolution2DTransposeBias: transposedConvolution,
  MaxPoolingWithArgmax2D: poolWithPlaces,
  MaxUnpooling2D: unpool,
  Resampler(call) {
    const { b } = call;
    const points = call.input(1);
    return sampleLinearly(
      b,
      withRank(call.input(0), 4, 'the image'),
      coordinate(b, points, 1),
      coordinate(b, points, 0),
    );
  },
  Landmarks2TransformMatrix: secondVersion(withOptions(landmarksToMatrix)),
  TransformLandmarks: secondVersion(transformLandmarks),
  TransformTensorBilinear: secondVersion(withOptions(transformImage)),
};
