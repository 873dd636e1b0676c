// Pools, and the operators that cut an image into patches and put it together again.
import { product, range, repeat } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  argExtreme,
  arithmetic,
  countTo,
  minus,
  over,
  plus,
  productOf,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  times,
  transpose,
  unsqueeze,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { batched, full } from './operands.ts';
import { type Row, row } from './row.ts';
import { pad } from './shapes.ts';

interface Window {
  readonly kernel_size: readonly number[];
  readonly stride: readonly number[];
  readonly padding: readonly number[];
  readonly dilation?: readonly number[];
  readonly ceil_mode: boolean;
}

function poolAttrs(rank: number, { kernel_size, stride, padding, dilation = [], ceil_mode }: Window) {
  const perAxis = (list: readonly number[]) => (list.length === 1 ? repeat(list[0], rank) : list);
  return {
    kernel_shape: perAxis(kernel_size),
    strides: perAxis(stride.length > 0 ? stride : kernel_size),
    pads: [...perAxis(padding), ...perAxis(padding)],
    dilations: perAxis(dilation),
    ceil_mode,
  };
}

/** The maxima, and their positions within their own planes. */
function maxPool(b: Builder, self: Value, rank: number, window: Window): Value[] {
  const isSingle = self.rank === rank + 1;
  const x = isSingle ? unsqueeze(b, self, [0]) : self;
  const [values, offsets] = b.ops(ops.MaxPool, [x], poolAttrs(rank, window));
  const positions = b.op(ops.Mod, [offsets, productOf(b, sizesOf(b, x).slice(2))]);
  return [values, positions].map((y) => (isSingle ? b.op(ops.Squeeze, [y, [0]]) : y));
}

function averagePool(
  b: Builder,
  x: Value,
  rank: number,
  window: Window,
  count_include_pad: boolean,
  divisor?: number,
): Value {
  const attrs = poolAttrs(rank, window);
  if (divisor === undefined) return b.op(ops.AveragePool, [x], { ...attrs, count_include_pad });
  // The sum is the mean of the elements that are there, times their number.
  const { mul, div } = arithmetic(b);
  const means = b.op(ops.AveragePool, [x], attrs);
  const { kernel_shape, strides, pads } = attrs;
  const overhung = pads.map((amount, i) => (i < rank ? amount : amount + kernel_shape[i - rank]));
  const ones = full(b, sizesOf(b, x).with(0, 1).with(1, 1), 1, x.dtype);
  const counts = b.op(ops.Conv, [ones, full(b, [1, 1, ...kernel_shape], 1, x.dtype)], { strides, pads: overhung });
  const ends = vectorOf(b, sizesOf(b, means).slice(2));
  return div(mul(means, b.op(ops.Slice, [counts, repeat(0, rank), ends, range(rank, 2)])), divisor);
}

/**
 * The windows of an adaptive pool along one axis, which becomes two: the windows, and their taps. Window i covers
 * floor(i × length / count) up to ceil((i + 1) × length / count). One that is short repeats its last element.
 */
function adaptiveWindows(b: Builder, x: Value, axis: number, count: Size) {
  const { add, sub, mul, div, min } = arithmetic(b);
  const length = sizeOf(b, x, axis);
  const windows = countTo(b, count, 1);
  const starts = div(mul(windows, length), count);
  const ends = div(add(mul(windows, length), minus(b, plus(b, length, count), 1)), count);
  const wanted = add(starts, countTo(b, plus(b, over(b, length, count), 2)));
  const positions = min(wanted, sub(ends, 1));
  const aligned = (y: Value) => withTrailingAxes(b, y, x.rank - 1 - axis);
  return { positions, isInside: aligned(b.op(ops.Less, [wanted, ends])), lengths: aligned(sub(ends, starts)) };
}

/** The attributes of a plain pool that does the same, if there is one. */
function evenWindows(x: Value, counts: readonly Size[]) {
  const kernel_shape = counts.map((count, i) => {
    const length = x.shape[i + 2];
    return typeof length === 'number' && typeof count === 'number' ? length / count : 0;
  });
  return kernel_shape.every((size) => Number.isInteger(size) && size > 0)
    ? { kernel_shape, strides: kernel_shape }
    : undefined;
}

const areAllOne = (counts: readonly Size[]) => counts.every((count) => count === 1);

function adaptiveAverage(b: Builder, x: Value, counts: readonly Size[]): Value {
  if (areAllOne(counts)) return b.op(ops.GlobalAveragePool, [x]);
  const even = evenWindows(x, counts);
  if (even) return product(even.kernel_shape) === 1 ? x : b.op(ops.AveragePool, [x], even);
  return counts.reduce<Value>((y, count, i) => {
    const axis = i + 2;
    const { positions, isInside, lengths } = adaptiveWindows(b, y, axis, count);
    const taps = b.op(ops.Where, [isInside, b.op(ops.Gather, [y, positions], { axis }), 0]);
    const means = b.op(ops.Div, [b.op(ops.ReduceSum, [taps, [axis + 1]]), ops.castTo(b, lengths, x.dtype)]);
    return b.op(ops.Squeeze, [means, [axis + 1]]);
  }, x);
}

/** The maxima and their positions. The last axis goes first, so that the first of equal elements wins. */
function adaptiveMax(b: Builder, x: Value, counts: readonly Size[]): Value[] {
  const sizes = sizesOf(b, x);
  const serials = reshape(b, countTo(b, productOf(b, sizes.slice(2))), sizes.slice(2));
  const [values, places] = counts.reduceRight(
    (pair, count, i) => {
      const axis = i + 2;
      const { positions } = adaptiveWindows(b, pair[0], axis, count);
      const [taps, from] = pair.map((y) => b.op(ops.Gather, [y, positions], { axis }));
      const best = argExtreme(b, ops.ArgMax, taps, axis + 1, true);
      const place = b.op(ops.Squeeze, [b.op(ops.GatherElements, [from, best], { axis: axis + 1 }), [axis + 1]]);
      return [b.op(ops.ReduceMax, [taps, [axis + 1]], { keepdims: false }), place];
    },
    [x, b.op(ops.Expand, [serials, vectorOf(b, sizes)])],
  );
  const even = evenWindows(x, counts);
  return [areAllOne(counts) ? b.op(ops.GlobalMaxPool, [x]) : even ? b.op(ops.MaxPool, [x], even) : values, places];
}

const WINDOW = 'Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0';
const MAX_WINDOW = `${WINDOW}, int[1] dilation=1, bool ceil_mode=False`;

function poolsOf(rank: number): Row[] {
  const perAxis = (counts: readonly Size[]) => (counts.length === 1 ? repeat(counts[0], rank) : counts);
  return [
    row(`max_pool${rank}d`, MAX_WINDOW, (call) => maxPool(call.b, call.self, rank, call)[0]),
    row(`max_pool${rank}d_with_indices`, MAX_WINDOW, (call) => maxPool(call.b, call.self, rank, call)),
    row(
      `avg_pool${rank}d`,
      `${WINDOW}, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None`,
      (call) =>
        batched(call.b, call.self, rank + 2, (x) =>
          averagePool(call.b, x, rank, call, call.count_include_pad, call.divisor_override),
        ),
    ),
    row(
      `adaptive_avg_pool${rank}d${rank > 1 ? ` _adaptive_avg_pool${rank}d` : ''}`,
      'Tensor self, SymInt[1] output_size',
      ({ b, self, output_size }) => batched(b, self, rank + 2, (x) => adaptiveAverage(b, x, perAxis(output_size))),
    ),
    row(`adaptive_max_pool${rank}d`, 'Tensor self, SymInt[1] output_size', ({ b, self, output_size }) =>
      [0, 1].map((result) => batched(b, self, rank + 2, (x) => adaptiveMax(b, x, perAxis(output_size))[result])),
    ),
  ];
}

function maxUnpool(b: Builder, x: Value, positions: Value, size: readonly Size[]): Value {
  const planes = sizesOf(b, x).slice(0, -size.length);
  const [values, places] = [x, positions].map((y) => reshape(b, y, [...planes, -1]));
  const empty = full(b, [...planes, productOf(b, size)], 0, x.dtype);
  return reshape(b, b.op(ops.ScatterElements, [empty, places, values], { axis: -1 }), [...planes, ...size]);
}

const PATCHES = 'int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride';

export const POOLS: readonly Row[] = [
  ...[1, 2, 3].flatMap(poolsOf),
  row(
    'max_unpool2d max_unpool3d',
    'Tensor self, Index indices, SymInt[] output_size, int[]? stride=None, int[]? padding=None',
    (call) => maxUnpool(call.b, call.self, call.indices, call.output_size),
  ),
  row('im2col', `Tensor self, ${PATCHES}`, ({ b, self, kernel_size, dilation, padding, stride }) =>
    batched(b, self, 4, (x) => {
      const { add, mul } = arithmetic(b);
      const cut = (y: Value, i: number) => {
        const span = (kernel_size[i] - 1) * dilation[i] + 1;
        const count = over(b, plus(b, sizeOf(b, y, i + 2), stride[i] - span), stride[i]);
        const positions = add(mul(countTo(b, kernel_size[i], 1), dilation[i]), mul(countTo(b, count), stride[i]));
        return b.op(ops.Gather, [y, positions], { axis: i + 2 });
      };
      const patches = [1, 0].reduce(cut, pad(b, x, [padding[1], padding[1], padding[0], padding[0]]));
      const [batch, channels, , rows, , columns] = sizesOf(b, patches);
      const sizes = [batch, times(b, channels, product(kernel_size)), times(b, rows, columns)];
      return reshape(b, transpose(b, patches, [0, 1, 2, 4, 3, 5]), sizes);
    }),
  ),
  row(
    'col2im',
    `Tensor self, SymInt[2] output_size, ${PATCHES}`,
    ({ b, self, output_size, kernel_size, dilation, padding, stride }) =>
      batched(b, self, 3, (x) =>
        b.op(ops.Col2Im, [x, vectorOf(b, output_size), kernel_size], {
          dilations: dilation,
          pads: [...padding, ...padding],
          strides: stride,
        }),
      ),
  ),
];
