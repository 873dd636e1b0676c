// Resizing images as TensorFlow's kernels do, to the pixel. Only where Resize provably agrees is it used.
import { complete, range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import {
  countTo,
  minus,
  type Size,
  sizeOf,
  sizeValue,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { withChannelsFirst } from './channels-last.ts';

export interface Resampling {
  readonly method: 'nearest' | 'linear' | 'cubic' | 'area';
  readonly alignCorners?: boolean;
  readonly halfPixelCenters?: boolean;
  readonly channelsFirst?: boolean;
  /** Set where the result becomes integers, so that even its last bit must be TensorFlow's. */
  readonly exact?: boolean;
}

/** The first whole factor at which TensorFlow's float32 ratio picks another pixel than exact arithmetic is 41. */
const MAX_EXACT_FACTOR = 40;

/** The whole number by which an axis grows, where that holds at every size. */
function growth(extent: dim.Dim | undefined, size: Size): number | undefined {
  const target = typeof size === 'number' ? size : size.tensor.contents?.[0];
  if (extent === undefined || target === undefined) return undefined;
  const [from, to] = [extent, target].map((side) => dim.termsOf(side)[0]?.coefficient);
  const factor = to / from;
  return Number.isInteger(factor) && factor <= MAX_EXACT_FACTOR && dim.mul(extent, factor) === target
    ? factor
    : undefined;
}

/** One axis that is being resized. */
interface Axis {
  readonly axis: number;
  readonly extent: Size;
  /** 0, 1, … for each new pixel, as floats. */
  readonly pixels: Value;
  /** Old pixels for each new one. */
  readonly scale: Value;
}

const float = (b: Builder, entry: Size): Value => ops.castTo(b, sizeValue(b, entry), 'float32');

function describeAxis(b: Builder, x: Value, axis: number, size: Size, { alignCorners }: Resampling): Axis {
  const extent = sizeOf(b, x, axis);
  const cornered = () => ops.castTo(b, b.op(ops.Greater, [size, 1]), 'int64');
  const [from, to] = [extent, size].map((length) =>
    float(b, alignCorners ? minus(b, length, toSize(b, cornered())) : length),
  );
  return { axis, extent, pixels: float(b, countTo(b, size)), scale: b.op(ops.Div, [from, to]) };
}

function nearest(b: Builder, x: Value, { axis, extent, pixels, scale }: Axis, how: Resampling): Value {
  const at = b.op(ops.Mul, [how.halfPixelCenters ? b.op(ops.Add, [pixels, 0.5]) : pixels, scale]);
  const picks = ops.castTo(b, how.alignCorners ? b.op(ops.Add, [at, 0.5]) : at, 'int64');
  return b.op(ops.Gather, [x, b.op(ops.Min, [picks, minus(b, extent, 1)])], { axis });
}

function linear(b: Builder, x: Value, { axis, extent, pixels, scale }: Axis, { halfPixelCenters }: Resampling): Value {
  const shift = halfPixelCenters ? 0.5 : 0;
  const at = b.op(ops.Sub, [b.op(ops.Mul, [b.op(ops.Add, [pixels, shift]), scale]), shift]);
  const [before, after] = [ops.Floor, ops.Ceil].map((op) => {
    const picks = b.op(ops.Min, [ops.castTo(b, b.op(op, [at]), 'int64'), minus(b, extent, 1)]);
    return b.op(ops.Gather, [x, b.op(ops.Max, [picks, 0])], { axis });
  });
  const share = unsqueeze(b, b.op(ops.Sub, [at, b.op(ops.Floor, [at])]), range(x.rank - axis - 1, 1));
  return b.op(ops.Add, [before, b.op(ops.Mul, [b.op(ops.Sub, [after, before]), share])]);
}

/** Each new pixel along an axis is a sum of old ones. `taps` and `weights` have a row for each. */
export function weighted(b: Builder, x: Value, axis: number, taps: Value, weights: Value): Value {
  const spread = unsqueeze(b, weights, range(x.rank - axis - 1, 2));
  const terms = b.op(ops.Mul, [b.op(ops.Gather, [x, taps], { axis }), spread]);
  return b.op(ops.ReduceSum, [terms, [axis + 1]], { keepdims: false });
}

/** TensorFlow reads its weights from a table with this many steps to a pixel. */
const CUBIC_STEPS = 1024;

function cubic(b: Builder, x: Value, { axis, extent, pixels, scale }: Axis, { halfPixelCenters }: Resampling): Value {
  const [a, shift] = halfPixelCenters ? [-0.5, 0.5] : [-0.75, 0];
  const at = unsqueeze(b, b.op(ops.Sub, [b.op(ops.Mul, [b.op(ops.Add, [pixels, shift]), scale]), shift]), [1]);
  const base = b.op(ops.Floor, [at]);
  const around = Tensor.vector('float32', [-1, 0, 1, 2]);
  const steps = b.op(ops.Round, [b.op(ops.Mul, [b.op(ops.Sub, [at, base]), CUBIC_STEPS])]);
  const distance = b.op(ops.Abs, [b.op(ops.Sub, [b.op(ops.Div, [steps, CUBIC_STEPS]), around])]);
  const inner = [a + 2, -a - 3, 0, 1];
  const outer = [a, -5 * a, 8 * a, -4 * a];
  const terms = inner.map((near, i) => Tensor.vector('float32', [outer[i], near, near, outer[i]]));
  let weights = b.constant(terms[0]);
  for (const term of terms.slice(1)) weights = b.op(ops.Add, [b.op(ops.Mul, [weights, distance]), term]);
  const taps = ops.castTo(b, b.op(ops.Add, [base, around]), 'int64');
  const inside = b.op(ops.Max, [b.op(ops.Min, [taps, minus(b, extent, 1)]), 0]);
  if (halfPixelCenters) {
    const kept = b.op(ops.Where, [b.op(ops.Equal, [taps, inside]), weights, 0]);
    weights = b.op(ops.Div, [kept, b.op(ops.ReduceSum, [kept, [1]])]);
  }
  return weighted(b, x, axis, inside, weights);
}

/** Each old pixel counts by how much of it a new one covers. The last reaches on without end. */
function area(b: Builder, x: Value, { axis, extent, pixels, scale }: Axis): Value {
  const starts = unsqueeze(b, float(b, countTo(b, extent)), [1]);
  const isLast = b.op(ops.Equal, [starts, float(b, minus(b, extent, 1))]);
  const ends = b.op(ops.Where, [isLast, Infinity, b.op(ops.Add, [starts, 1])]);
  const [from, to] = [pixels, b.op(ops.Add, [pixels, 1])].map((edge) => b.op(ops.Mul, [edge, scale]));
  const overlap = b.op(ops.Relu, [b.op(ops.Sub, [b.op(ops.Min, [ends, to]), b.op(ops.Max, [starts, from])])]);
  const order = range(x.rank)
    .with(axis, x.rank - 1)
    .with(-1, axis);
  return transpose(b, b.op(ops.MatMul, [transpose(b, x, order), b.op(ops.Div, [overlap, scale])]), order);
}

/** Resizes the spatial axes to `sizes`. Every method but `nearest` gives float32. */
export function resize(b: Builder, image: Value, sizes: readonly Size[], how: Resampling): Value {
  const { method, alignCorners, halfPixelCenters, channelsFirst } = how;
  const x = method === 'nearest' ? image : ops.castTo(b, image, 'float32');
  const first = channelsFirst ? 2 : 1;
  const factors = complete(sizes.map((size, i) => growth(x.tensor.shape?.[first + i], size)));
  // TensorFlow interpolates along the rows first.
  if (method === 'linear' && how.exact)
    return sizes.reduceRight<Value>((y, size, i) => linear(b, y, describeAxis(b, x, first + i, size, how), how), x);
  if (method !== 'linear' && (method !== 'nearest' || !factors || alignCorners)) {
    const along = { nearest, cubic, area }[method];
    return sizes.reduce<Value>((y, size, i) => along(b, y, describeAxis(b, x, first + i, size, how), how), x);
  }
  const centres = halfPixelCenters && method === 'linear' ? 'half_pixel' : 'asymmetric';
  const attrs = {
    mode: method,
    coordinate_transformation_mode: alignCorners ? 'align_corners' : centres,
    nearest_mode: 'floor',
  } as const;
  return withChannelsFirst(b, x, { rank: sizes.length + 2, channelsFirst }, (input) => {
    if (factors) return b.op(ops.Resize, [input, undefined, Tensor.vector('float32', [1, 1, ...factors])], attrs);
    const shape = vectorOf(b, [b.op(ops.Shape, [input], { end: 2 }), ...sizes]);
    return b.op(ops.Resize, [input, undefined, undefined, shape], attrs);
  });
}
