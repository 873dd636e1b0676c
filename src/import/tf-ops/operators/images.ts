// Resizing, cropping and recolouring images, which are [batch, height, width, channels].
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { Size } from '../../../ops/build/index.ts';
import {
  arithmetic,
  concat,
  countTo,
  int64,
  larger,
  minus,
  over,
  plus,
  productOf,
  reshape,
  sizeIn,
  sizeOf,
  sizesOf,
  sizeValue,
  times,
  transpose,
  unsqueeze,
  vectorOf,
  zeroWhereZero,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converter, Converters } from '../converter.ts';
import { type Resampling, resize } from '../resize.ts';
import { spatial } from './layers.ts';

const resizing =
  (method: Resampling['method']): Converter =>
  ({ b, inputs: [x, size], attrs }) =>
    resize(b, x, [sizeIn(b, size, 0), sizeIn(b, size, 1)], {
      method,
      alignCorners: attrs.bool('align_corners', false),
      halfPixelCenters: attrs.bool('half_pixel_centers', false),
    });

/** Where a crop samples one axis, as [boxes, count]. A single sample lies in the middle. */
function samplePoints(b: Builder, boxes: Value, axis: number, count: Size, last: Value): Value {
  const float = (entry: Size) => ops.castTo(b, sizeValue(b, entry), 'float32');
  const [from, to] = [axis, axis + 2].map((column) => b.op(ops.Gather, [boxes, [column]], { axis: 1 }));
  const span = b.op(ops.Mul, [b.op(ops.Sub, [to, from]), last]);
  const step = b.op(ops.Div, [span, float(larger(b, minus(b, count, 1), 1))]);
  const steps = b.op(ops.Where, [b.op(ops.Equal, [count, 1]), 0.5, float(countTo(b, count))]);
  return b.op(ops.Add, [b.op(ops.Mul, [from, last]), b.op(ops.Mul, [steps, step])]);
}

const cropAndResize: Converter = ({ b, inputs: [image, boxes, owners, size], attrs }) => {
  const smooth = attrs.choice('method', { bilinear: true, nearest: false }, 'bilinear');
  const [, height, width, channels] = sizesOf(b, image);
  const [rows, columns] = [height, width].map((extent, axis) => {
    const last = ops.castTo(b, sizeValue(b, minus(b, extent, 1)), 'float32');
    const points = unsqueeze(b, samplePoints(b, boxes, axis, sizeIn(b, size, axis), last), [2 - axis]);
    const inside = b.op(ops.Clip, [points, 0, last]);
    const low = b.op(ops.Floor, [smooth ? inside : b.op(ops.Add, [inside, 0.5])]);
    const [valid, share] = [ops.Equal, ops.Sub].map((op, i) => unsqueeze(b, b.op(op, [inside, [points, low][i]]), [3]));
    return { valid, share, low: int64(b, low), high: int64(b, b.op(ops.Ceil, [inside])) };
  });
  const pixels = reshape(b, ops.castTo(b, image, 'float32'), [-1, channels]);
  const firstRow = unsqueeze(b, b.op(ops.Mul, [int64(b, owners), height]), [1, 2]);
  const blend = ({ low, high, share }: typeof rows, read: (position: Value) => Value) => {
    const near = read(low);
    return smooth ? b.op(ops.Add, [near, b.op(ops.Mul, [b.op(ops.Sub, [read(high), near]), share])]) : near;
  };
  const crops = blend(rows, (row) => {
    const start = b.op(ops.Mul, [b.op(ops.Add, [firstRow, row]), width]);
    return blend(columns, (column) => b.op(ops.Gather, [pixels, b.op(ops.Add, [start, column])]));
  });
  return b.op(ops.Where, [b.op(ops.And, [rows.valid, columns.valid]), crops, attrs.float('extrapolation_value', 0)]);
};

/** The window at each position, as [batch, …positions, …window, channels]. The padding holds `fill`. */
function windowsOf({ b, attrs }: Call, x: Value, sizes: readonly Size[], fill?: number): Value {
  const strides = spatial('strides', attrs.ints('strides'), false);
  const rates = spatial('rates', attrs.ints('rates', []), false);
  const same = attrs.choice('padding', { SAME: true, VALID: false });
  const axes = sizes.map((size, i) => {
    const extent = sizeOf(b, x, i + 1);
    const rate = rates[i] ?? 1;
    const span = plus(b, times(b, minus(b, size, 1), rate), 1);
    const count = over(b, plus(b, extent, minus(b, strides[i], same ? 1 : span)), strides[i]);
    const covered = plus(b, times(b, count, strides[i]), minus(b, span, strides[i]));
    const padding = same ? larger(b, minus(b, covered, extent), 0) : 0;
    const starts = b.op(ops.Mul, [countTo(b, count, 1), strides[i]]);
    const before = over(b, padding, 2);
    return {
      before,
      after: minus(b, padding, before),
      taps: b.op(ops.Add, [starts, b.op(ops.Range, [0, span, rate])]),
    };
  });
  const pads = vectorOf(b, [0, ...axes.map(({ before }) => before), 0, 0, ...axes.map(({ after }) => after), 0]);
  const padded = same ? b.op(ops.Pad, [x, pads, fill]) : x;
  const spread = axes.reduceRight((rest, { taps }, i) => b.op(ops.Gather, [rest, taps], { axis: i + 1 }), padded);
  const positions = sizes.map((_, i) => 2 * i + 1);
  return transpose(b, spread, [0, ...positions, ...positions.map((axis) => axis + 1), 2 * sizes.length + 1]);
}

const extractPatches: Converter = (call) => {
  const { b, inputs, attrs } = call;
  const sizes = spatial('ksizes', attrs.ints('ksizes'), false);
  const windows = windowsOf(call, inputs[0], sizes);
  const all = sizesOf(b, windows);
  return reshape(b, windows, [...all.slice(0, sizes.length + 1), productOf(b, all.slice(sizes.length + 1))]);
};

/** The hue in sixths of a turn, the chroma, and the value. */
function toHue(b: Builder, rgb: Value): readonly [Value, Value, Value] {
  const [red, green, blue] = b.ops(ops.Split, [rgb], { axis: -1, num_outputs: 3 });
  const value = b.op(ops.ReduceMax, [rgb, [-1]]);
  const chroma = b.op(ops.Sub, [value, b.op(ops.ReduceMin, [rgb, [-1]])]);
  const sector = (next: Value, previous: Value, start: number) =>
    b.op(ops.Add, [b.op(ops.Div, [b.op(ops.Sub, [next, previous]), chroma]), start]);
  const notRed = b.op(ops.Where, [b.op(ops.Equal, [green, value]), sector(blue, red, 2), sector(red, green, 4)]);
  const hue = b.op(ops.Where, [b.op(ops.Equal, [red, value]), sector(green, blue, 0), notRed]);
  return [zeroWhereZero(b, chroma, hue), chroma, value];
}

const fraction = (b: Builder, turns: Value): Value => b.op(ops.Sub, [turns, b.op(ops.Floor, [turns])]);

function fromHue(b: Builder, turns: Value, chroma: Value, value: Value): Value {
  const phases = fraction(b, b.op(ops.Add, [turns, Tensor.vector(turns.dtype, [5 / 6, 3 / 6, 1 / 6])]));
  const sixths = b.op(ops.Mul, [phases, 6]);
  const dimming = b.op(ops.Clip, [b.op(ops.Min, [sixths, b.op(ops.Sub, [4, sixths])]), 0, 1]);
  return b.op(ops.Sub, [value, b.op(ops.Mul, [chroma, dimming])]);
}

function toHsv(b: Builder, rgb: Value): readonly [Value, Value, Value] {
  const [sixths, chroma, value] = toHue(b, rgb);
  const saturation = b.op(ops.Where, [b.op(ops.Greater, [value, 0]), b.op(ops.Div, [chroma, value]), 0]);
  return [fraction(b, b.op(ops.Div, [sixths, 6])), saturation, value];
}

export const IMAGES: Converters = {
  ResizeBilinear: resizing('linear'),
  ResizeNearestNeighbor: resizing('nearest'),
  ResizeBicubic: resizing('cubic'),
  ResizeArea: resizing('area'),
  CropAndResize: cropAndResize,
  ExtractImagePatches: extractPatches,
  ExtractVolumePatches: extractPatches,
  Dilation2D(call) {
    const { b } = call;
    const [x, heights] = call.inputs;
    const windows = windowsOf(call, x, sizesOf(b, heights, [0, 1]), -Infinity);
    return b.op(ops.ReduceMax, [b.op(ops.Add, [windows, heights]), [3, 4]], { keepdims: false });
  },
  RGBToHSV: ({ b, inputs: [rgb] }) => concat(b, toHsv(b, rgb), -1),
  HSVToRGB({ b, inputs: [hsv] }) {
    const [hue, saturation, value] = b.ops(ops.Split, [hsv], { axis: -1, num_outputs: 3 });
    // Unlike in AdjustHue, a hue outside [0, 1] does not go round.
    const { add, sub, mul } = arithmetic(b);
    const triple = (...numbers: number[]) => b.constant(Tensor.vector(hsv.dtype, numbers));
    const distances = b.op(ops.Abs, [sub(mul(hue, 6), triple(3, 2, 4))]);
    const shares = b.op(ops.Clip, [add(mul(distances, triple(1, -1, -1)), triple(-1, 2, 2)), 0, 1]);
    return mul(add(sub(1, saturation), mul(saturation, shares)), value);
  },
  AdjustContrastv2({ b, inputs: [x, factor] }) {
    const mean = b.op(ops.ReduceMean, [x, [-3, -2]]);
    return b.op(ops.Add, [b.op(ops.Mul, [b.op(ops.Sub, [x, mean]), ops.castTo(b, factor, x.dtype)]), mean]);
  },
  AdjustHue({ b, inputs: [rgb, delta] }) {
    const [sixths, chroma, value] = toHue(b, rgb);
    return fromHue(b, b.op(ops.Add, [b.op(ops.Div, [sixths, 6]), ops.castTo(b, delta, rgb.dtype)]), chroma, value);
  },
  AdjustSaturation({ b, inputs: [rgb, factor] }) {
    const [hue, saturation, value] = toHsv(b, rgb);
    const adjusted = b.op(ops.Clip, [b.op(ops.Mul, [saturation, ops.castTo(b, factor, rgb.dtype)]), 0, 1]);
    return fromHue(b, hue, b.op(ops.Mul, [adjusted, value]), value);
  },
};
