import { product, range } from '../../base/arrays.ts';
import { limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Value } from '../../ir/graph.ts';
import { defineOp, type InferContext, refuse } from '../../ir/op.ts';
import type { AxisQuery } from '../../ir/schema.ts';
import { type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { axesBefore, batchAxis } from '../build/axes.ts';
import { Extents } from '../build/extents.ts';
import { withTrailingAxes } from '../build/shapes.ts';
import { filled } from '../build/sizes.ts';
import { requireRankAtLeast, shapeOfRank } from '../build/types.ts';
import { Abs, Add, Div, Max, Mul, Pow, Sqrt } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Pad } from '../tensor/pad.ts';
import { ReduceMax, ReduceMean, ReduceSum } from '../tensor/reduce.ts';
import { shapeFrom } from '../tensor/shape.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { lowerMaxPool, lowerMaxUnpool } from './lower/pool.ts';
import { normalizeWindow, WINDOW_ATTRS, type WindowAxis, windowAxes, windowOffsets, windowOutputs } from './window.ts';

export const POOL_ATTRS = { ...WINDOW_ATTRS, kernel_shape: attr.ints(), ceil_mode: attr.bool(false) };
type PoolAttrs = AttrsOf<typeof POOL_ATTRS>;

/** With `ceil_mode` a last window may overhang the padding, unless it would start past the input. */
export function poolAxes(spatial: Shape, attrs: PoolAttrs): WindowAxis[] {
  if (attrs.kernel_shape.some((size) => size < 1)) fail('ill-typed', "'kernel_shape' holds an entry below 1");
  const axes = windowAxes(spatial, attrs.kernel_shape, attrs);
  if (!attrs.ceil_mode || typeof attrs.pads === 'string') return axes;
  return axes.map((axis) => {
    const { input, before, after, span, stride } = axis;
    const rounded = dim.add(dim.ceilDiv(dim.sub(dim.sum([input, before, after]), span), stride), 1);
    return { ...axis, output: dim.max(axis.output, dim.min(rounded, dim.ceilDiv(dim.add(input, before), stride))) };
  });
}

function normalizePool(x: TensorType, attrs: PoolAttrs): Partial<PoolAttrs> {
  const spatial = x.shape?.slice(2);
  const outputs = (ceil_mode: boolean) => spatial && poolAxes(spatial, { ...attrs, ceil_mode }).map((a) => a.output);
  const floored = outputs(false);
  const ceil_mode = attrs.ceil_mode && !outputs(true)?.every((output, axis) => output === floored?.[axis]);
  return { ...normalizeWindow(spatial, attrs.kernel_shape, attrs), ceil_mode };
}

export function pooledType(x: TensorType, attrs: PoolAttrs, context: InferContext): TensorType {
  const [batch, channels, ...spatial] = shapeOfRank(x, attrs.kernel_shape.length + 2, "a pool's input", context);
  return tensorType(x.dtype, [batch, channels, ...windowOutputs(poolAxes(spatial, attrs), context)]);
}

const FOLDS = { max: { pairwise: Max, reduction: ReduceMax }, sum: { pairwise: Add, reduction: ReduceSum } };

/** A longer window is gathered and reduced, where a shorter one is a slice for each tap. */
const MAX_SLICED_TAPS = 8;

/** Folds the windows along one axis. Every pool is separable. */
export function foldAxis(
  b: Builder,
  sizes: Extents,
  x: Value,
  axis: number,
  window: WindowAxis,
  kind: keyof typeof FOLDS,
): Value {
  const { input, before, stride, dilation, output } = window;
  const kernel = Number(window.kernel);
  const span = Number(window.span);
  const reach = dim.sub(dim.add(dim.mul(dim.sub(output, 1), stride), span), dim.add(input, before));
  const after = dim.max(window.after, reach);
  const blank = kind === 'max' ? limitsOf(x.dtype)[0] : 0;
  const padded = before === 0 && after === 0 ? x : b.op(Pad, [x, sizes.vector([before, after]), blank, [axis]]);
  if (kernel > MAX_SLICED_TAPS) {
    const { add, mul } = arithmetic(b);
    const starts = withTrailingAxes(b, mul(sizes.positions(output), stride), 1);
    const taps = b.op(Gather, [padded, add(starts, mul(sizes.positions(kernel), dilation))], { axis });
    return b.op(FOLDS[kind].reduction, [taps, [axis + 1]], { keepdims: false });
  }
  const taps = range(kernel).map((tap) =>
    b.op(Slice, [padded, [tap * dilation], [tap * dilation + 1 - span || dim.MAX_EXTENT], [axis], [stride]]),
  );
  return taps.reduce((all, tap) => b.op(FOLDS[kind].pairwise, [all, tap]));
}

export function foldWindows(b: Builder, x: Value, attrs: PoolAttrs, kind: keyof typeof FOLDS): Value {
  const sizes = new Extents(b);
  const axes = poolAxes(sizes.of(x).slice(2), attrs);
  return axes.reduce((folded, window, i) => foldAxis(b, sizes, folded, i + 2, window, kind), x);
}

/** Calls `visit` with the offsets of a result and of an input element, for every tap that is not in the padding. */
function forEachTap(x: Tensor, attrs: PoolAttrs, visit: (to: number, from: number) => void): void {
  const taps = windowOffsets(poolAxes(x.dims.slice(2), attrs));
  const area = product(x.dims.slice(2));
  for (let plane = 0; plane < x.dims[0] * x.dims[1]; plane++) {
    for (const offsets of taps) {
      for (let i = 0; i < offsets.length; i++)
        if (offsets[i] >= 0) visit(plane * offsets.length + i, plane * area + offsets[i]);
    }
  }
}

/** The second result holds each maximum's offset in the whole input. `storage_order` 1 reverses its spatial axes. */
export const MaxPool = defineOp({
  name: 'MaxPool',
  inputs: ['x'],
  attrs: { ...POOL_ATTRS, storage_order: attr.int(0) },
  normalize: ([x], attrs) => normalizePool(x, attrs),
  mapAxis: (query) => (query.result === 0 ? batchAxis(query) : undefined),
  infer([x], attrs, context) {
    const type = pooledType(x, attrs, context);
    return [type, tensorType('int64', type.shape)];
  },
  evaluate([x], attrs, { dims }) {
    const values = x.numbers();
    const best = new Int32Array(product(dims())).fill(-1);
    forEachTap(x, attrs, (to, from) => {
      if (best[to] < 0 || values[from] > values[best[to]] || Number.isNaN(values[from])) best[to] = from;
    });
    const indices = () => {
      const spatial = x.dims.slice(2);
      const strides = attrs.storage_order === 0 ? stridesOf(spatial) : stridesOf(spatial.toReversed()).reverse();
      const places = stridedOffsets([x.dims[0] * x.dims[1], ...spatial], [product(spatial), ...strides]);
      return BigInt64Array.from(best, (offset) => BigInt(places[offset] ?? -1));
    };
    return [x.take(dims(), best, Tensor.scalar(x.dtype, limitsOf(x.dtype)[0])), new Tensor('int64', dims(), indices)];
  },
  decompose: (b, [x], attrs, node) =>
    isUsed(node.outputs[1]) ? refuse('its indices are used') : [foldWindows(b, x, attrs, 'max'), undefined],
  lower: ([x], attrs, context) =>
    lowerMaxPool(x, poolAxes(x.shape.slice(2), attrs), attrs.storage_order !== 0, context),
});

/** The same windows, over an axis that counts its padding as data. What `ceil_mode` overhangs is still left out. */
const withPaddingInside = (axis: WindowAxis): WindowAxis => ({
  ...axis,
  input: dim.sum([axis.before, axis.input, axis.after]),
  before: 0,
  after: 0,
});

/** How many elements each window averages, ready to broadcast against their sums. */
export function windowCounts(
  b: Builder,
  x: Value,
  attrs: PoolAttrs & { count_include_pad: boolean },
  dtype: Value['dtype'],
): Value {
  const sizes = new Extents(b);
  const counts = poolAxes(sizes.of(x).slice(2), attrs).map((given, i) => {
    const axis = attrs.count_include_pad ? withPaddingInside(given) : given;
    if (axis.before === 0 && axis.after === 0 && !attrs.ceil_mode) return sizes.float(axis.kernel, dtype);
    const inside = foldAxis(b, sizes, filled(b, dtype, sizes.vector([axis.input]), 1), 0, axis, 'sum');
    return withTrailingAxes(b, b.op(Max, [inside, 1]), x.rank - 3 - i);
  });
  return counts.reduce(arithmetic(b).mul);
}

export const AveragePool = defineOp({
  name: 'AveragePool',
  inputs: ['x'],
  attrs: { ...POOL_ATTRS, count_include_pad: attr.bool(false) },
  normalize: ([x], attrs) => normalizePool(x, attrs),
  mapAxis: batchAxis,
  infer: ([x], attrs, context) => pooledType(x, attrs, context),
  evaluate([x], attrs, { dims }) {
    const values = x.numbers();
    const sums = new Float64Array(product(dims()));
    forEachTap(x, attrs, (to, from) => {
      sums[to] += values[from];
    });
    const axes = poolAxes(x.dims.slice(2), attrs);
    const taps = windowOffsets(attrs.count_include_pad ? axes.map(withPaddingInside) : axes);
    const counts = taps[0].map((_, i) => taps.filter((offsets) => offsets[i] >= 0).length);
    return Tensor.generate(x.dtype, dims(), (i) => sums[i] / (counts[i % counts.length] || 1));
  },
  decompose(b, [x], attrs) {
    const sums = foldWindows(b, widened(b, x), attrs, 'sum');
    return castTo(b, b.op(Div, [sums, windowCounts(b, x, attrs, sums.dtype)]), x.dtype);
  },
});

/** The p-norm of what `sum` adds up, in the working type. */
export function normOf(b: Builder, x: Value, p: number, sum: (terms: Value) => Value): Value {
  const wide = widened(b, x);
  if (p === 1) return sum(b.op(Abs, [wide]));
  if (p === 2) return b.op(Sqrt, [sum(b.op(Mul, [wide, wide]))]);
  const power = (base: Value, exponent: number) => b.op(Pow, [base, b.scalar(wide.dtype, exponent)]);
  return power(sum(power(b.op(Abs, [wide]), p)), 1 / p);
}

export const LpPool = defineOp({
  name: 'LpPool',
  inputs: ['x'],
  attrs: { ...POOL_ATTRS, p: attr.int(2) },
  normalize: ([x], attrs) => normalizePool(x, attrs),
  mapAxis: batchAxis,
  infer: ([x], attrs, context) => pooledType(x, attrs, context),
  decompose(b, [x], attrs) {
    const norms = normOf(b, x, attrs.p, (terms) => foldWindows(b, terms, attrs, 'sum'));
    return castTo(b, norms, x.dtype);
  },
});

const globalPool = {
  inputs: ['x'],
  mapAxis: (query: AxisQuery) => axesBefore(query, 2),
  infer([x]: readonly [TensorType]) {
    requireRankAtLeast(x, 2, 'a global pool');
    const shape = x.shape?.map((extent, axis) => (axis < 2 ? extent : 1));
    return tensorType(x.dtype, shape);
  },
} as const;

const overSpace = (b: Builder, reduction: typeof ReduceSum, x: Value): Value =>
  x.rank > 2 ? b.op(reduction, [x, range(x.rank - 2, 2)]) : x;

export const GlobalMaxPool = defineOp({
  name: 'GlobalMaxPool',
  ...globalPool,
  decompose: (b, [x]) => overSpace(b, ReduceMax, x),
});

export const GlobalAveragePool = defineOp({
  name: 'GlobalAveragePool',
  ...globalPool,
  decompose: (b, [x]) => castTo(b, overSpace(b, ReduceMean, widened(b, x)), x.dtype),
});

export const GlobalLpPool = defineOp({
  name: 'GlobalLpPool',
  ...globalPool,
  attrs: { p: attr.int(2) },
  decompose(b, [x], { p }) {
    const norms = normOf(b, x, p, (terms) => overSpace(b, ReduceSum, terms));
    return castTo(b, norms, x.dtype);
  },
});

/** The indices are offsets in the whole result. */
export const MaxUnpool = defineOp({
  name: 'MaxUnpool',
  inputs: ['x', 'indices:int64', 'output_shape:int64?'],
  attrs: { kernel_shape: attr.ints(), strides: attr.ints([]), pads: attr.ints([]) },
  infer([x, indices, target], attrs, context) {
    const rank = attrs.kernel_shape.length + 2;
    const shape = shapeOfRank(x, rank, "MaxUnpool's input", context);
    for (const [axis, extent] of shapeOfRank(indices, rank, 'the indices', context).entries())
      context.agree(extent, shape[axis], 'the shapes of the values and of the indices');
    if (target) return tensorType(x.dtype, shapeFrom(target, context) ?? context.freshShape(rank));
    const spatial = windowAxes(shape.slice(2), attrs.kernel_shape, { ...attrs, dilations: [] }).map((axis) =>
      dim.sub(dim.add(dim.mul(dim.sub(axis.input, 1), axis.stride), axis.span), dim.add(axis.before, axis.after)),
    );
    return tensorType(x.dtype, [...shape.slice(0, 2), ...spatial]);
  },
  evaluate([x, indices], _, { dims }) {
    const sources = new Int32Array(product(dims())).fill(-1);
    for (const [from, to] of indices.numbers().entries()) {
      if (to < 0 || to >= sources.length) fail('runtime', `index ${to} is out of range for length ${sources.length}`);
      sources[to] = from;
    }
    return x.take(dims(), sources);
  },
  lower([x, indices, target], _, context) {
    if (target) context.shapeFrom(target);
    return lowerMaxUnpool([x, indices], context);
  },
});
