import { product, range, repeat } from '../../../base/arrays.ts';
import { isFloat, limitsOf } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  countTo,
  minus,
  over,
  plus,
  reshape,
  sizeOf,
  square,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { cubeRoot } from './elementwise.ts';
import { inLayout } from './layers.ts';

interface Window {
  readonly kernel_shape: readonly number[];
  readonly strides: readonly number[];
  readonly pads: readonly number[];
  readonly ceil_mode: boolean;
}

/** Absent for a global pool. */
function windowOf(call: Call): Window | undefined {
  const { attrs, x } = call;
  const convention = attrs.choice('pooling_convention', { valid: 'valid', full: 'full', same: 'same' }, 'valid');
  if (x.rank < 3) fail('ill-typed', `a pool needs three axes or more, and has ${x.rank}`);
  if (attrs.bool('global_pool', false)) return void attrs.ignore('kernel', 'stride', 'pad');
  const rank = x.rank - 2;
  const kernel_shape = call.perAxis('kernel', rank);
  const strides = call.perAxis('stride', rank, 1);
  if (convention !== 'same') {
    const pad = call.perAxis('pad', rank, 0);
    return { kernel_shape, strides, pads: [...pad, ...pad], ceil_mode: convention === 'full' };
  }
  if (rank !== 1 || attrs.ints('pad', []).some(Boolean) || attrs.string('pool_type', 'max') !== 'max')
    fail('unsupported', "the convention 'same' is only for a maximum over one axis, without padding");
  return { kernel_shape, strides, pads: [0, kernel_shape[0] - 1], ceil_mode: false };
}

const padSpatial = (b: Builder, x: Value, pads: Value | readonly number[], value: number | bigint = 0): Value =>
  b.op(ops.Pad, [x, pads, value, range(x.rank - 2, 2)]);

/** Rounding up, MXNet keeps a last window that starts past the input, and ONNX drops it. It holds `blank`. */
function withEmptyWindows(b: Builder, x: Value, pooled: Value, window: Window, blank: number | bigint): Value {
  const { kernel_shape, strides, pads, ceil_mode } = window;
  if (!ceil_mode || strides.every((stride, i) => stride + pads[i] <= kernel_shape[i])) return pooled;
  const dropped = strides.map((stride, i) => {
    const count = over(b, plus(b, sizeOf(b, x, i + 2), 2 * (pads[i] + stride) - kernel_shape[i] - 1), stride);
    return minus(b, count, sizeOf(b, pooled, i + 2));
  });
  return padSpatial(b, pooled, vectorOf(b, [...repeat(0, strides.length), ...dropped]), blank);
}

const LOWEST: Readonly<Record<string, number>> = { float16: -65504, float64: -Number.MAX_VALUE };
const LOWEST_FLOAT32 = -3.4028234663852886e38;

function maximum(b: Builder, x: Value, window: Window | undefined): Value {
  if (!window) return b.op(ops.GlobalMaxPool, [x]);
  const lowest = isFloat(x.dtype) ? (LOWEST[x.dtype] ?? LOWEST_FLOAT32) : limitsOf(x.dtype)[0];
  const pooled = b.op(ops.MaxPool, [x], window);
  const reachesNothing = window.kernel_shape.some((size, i) => window.pads[i] >= size);
  return withEmptyWindows(b, x, reachesNothing ? b.op(ops.Max, [pooled, lowest]) : pooled, window, lowest);
}

function average(b: Builder, x: Value, window: Window | undefined, count_include_pad: boolean): Value {
  if (!window) return b.op(ops.GlobalAveragePool, [x]);
  return withEmptyWindows(b, x, b.op(ops.AveragePool, [x], { ...window, count_include_pad }), window, 0);
}

/** The mean of whole windows, with zeros wherever they overhang. */
function paddedAverage(b: Builder, x: Value, { kernel_shape, strides, pads, ceil_mode }: Window): Value {
  const widened = pads.map((pad, i) => pad + (ceil_mode && i >= strides.length ? strides[i - strides.length] - 1 : 0));
  return b.op(ops.AveragePool, [padSpatial(b, x, widened)], { kernel_shape, strides });
}

const total = (b: Builder, x: Value, window: Window | undefined): Value =>
  window
    ? b.op(ops.Mul, [paddedAverage(b, x, window), product(window.kernel_shape)])
    : b.op(ops.ReduceSum, [x, range(x.rank - 2, 2)]);

/** Unlike ONNX's, it takes no absolute values. */
function lp(b: Builder, x: Value, window: Window | undefined, p: number | undefined): Value {
  if (p === 1) return total(b, x, window);
  if (p === 2) return b.op(ops.Sqrt, [total(b, square(b, x), window)]);
  if (p === 3) return cubeRoot(b, total(b, b.op(ops.Mul, [square(b, x), x]), window));
  return fail('unsupported', `p_value=${p} is not supported`);
}

const pooling: Converter = (call) => {
  const { b, attrs } = call;
  const window = windowOf(call);
  const countsPadding = attrs.bool('count_include_pad', true);
  const p = call.optionalInt('p_value');
  return inLayout(call, (x) => {
    const kinds = {
      max: () => maximum(b, x, window),
      avg: () => average(b, x, window, countsPadding),
      sum: () => total(b, x, window),
      lp: () => lp(b, x, window, p),
    };
    return attrs.choice('pool_type', kinds, 'max')();
  });
};

/** The first implementation pads with zeros even for a maximum, and always divides by the whole window. */
const firstPooling: Converter = (call) => {
  const { b, attrs, x } = call;
  const window = windowOf(call);
  const kinds = {
    max() {
      if (!window) return maximum(b, x, window);
      const padded = padSpatial(b, x, window.pads);
      const inner = { ...window, pads: window.pads.map(() => 0) };
      return withEmptyWindows(b, padded, b.op(ops.MaxPool, [padded], inner), inner, -Infinity);
    },
    avg: () => (window ? paddedAverage(b, x, window) : average(b, x, window, true)),
    sum: () => total(b, x, window),
  };
  return attrs.choice('pool_type', kinds, 'max')();
};

/** Averages an axis into `count` bins. A pixel that two bins share counts in both. */
function binned(b: Builder, x: Value, axis: number, count: number): Value {
  const { add, sub, mul, div, min } = arithmetic(b);
  const size = sizeOf(b, x, axis);
  const edges = mul(countTo(b, count, 1), size);
  const starts = div(edges, count);
  const ends = div(add(add(edges, size), count - 1), count);
  const pixels = add(starts, countTo(b, plus(b, over(b, size, count), 2)));
  const windows = b.op(ops.Gather, [x, min(pixels, sub(ends, 1))], { axis });
  const aligned = (perBin: Value) => withTrailingAxes(b, perBin, x.rank - 1 - axis);
  const members = b.op(ops.Where, [aligned(b.op(ops.Less, [pixels, ends])), windows, 0]);
  const widths = aligned(ops.castTo(b, reshape(b, sub(ends, starts), [count]), x.dtype));
  return div(b.op(ops.ReduceSum, [members, [axis + 1]], { keepdims: false }), widths);
}

const adaptiveAverage: Converter = (call) => {
  const { b, attrs } = call;
  const x = call.input(0, 4);
  const [height = 1, width = height] = attrs.ints('output_size', []);
  if (Math.min(height, width) < 1) fail('invalid-model', `the output size is (${height}, ${width})`);
  if (height === 1 && width === 1) return b.op(ops.GlobalAveragePool, [x]);
  const strides = [height, width].map((count, i) => {
    const size = x.shape[i + 2];
    return typeof size === 'number' ? size / count : Number.NaN;
  });
  if (strides.every(Number.isInteger)) return b.op(ops.AveragePool, [x], { kernel_shape: strides, strides });
  return binned(b, binned(b, x, 2, height), 3, width);
};

export const POOLS: Converters = {
  Pooling: pooling,
  Pooling_v1: firstPooling,
  _contrib_AdaptiveAvgPooling2D: adaptiveAverage,
};
