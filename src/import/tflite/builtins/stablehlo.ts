// The operators of StableHLO that the interpreter has kernels for. Converting from JAX or PyTorch may leave them.
import { invertPermutation, range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  countTo,
  int64,
  larger,
  linearize,
  minus,
  moveAxis,
  over,
  plus,
  reshape,
  type Size,
  scalarOf,
  sizeOf,
  sizesOf,
  sliceAxis,
  times,
  transpose,
  unsqueeze,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumbers } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { like } from './tensorflow.ts';

interface Combination {
  readonly pair: AnyOp;
  readonly fold: typeof ops.ReduceSum;
  readonly scatter?: 'add' | 'mul' | 'max' | 'min';
}

const SUM: Combination = { pair: ops.Add, fold: ops.ReduceSum, scatter: 'add' };
const PRODUCT: Combination = { pair: ops.Mul, fold: ops.ReduceProd, scatter: 'mul' };
const LEAST: Combination = { pair: ops.Min, fold: ops.ReduceMin, scatter: 'min' };
const GREATEST: Combination = { pair: ops.Max, fold: ops.ReduceMax, scatter: 'max' };
const ALL: Combination = { pair: ops.And, fold: ops.ReduceMin };
const ANY: Combination = { pair: ops.Or, fold: ops.ReduceMax };

/** By the name of the one operator of a subgraph, less any `STABLEHLO_`. */
const COMBINATIONS = new Map(
  Object.entries({
    ADD: SUM,
    MUL: PRODUCT,
    MULTIPLY: PRODUCT,
    MINIMUM: LEAST,
    MAXIMUM: GREATEST,
    LOGICAL_AND: ALL,
    LOGICAL_OR: ANY,
  }),
);

/** What a subgraph makes of two elements. There is nothing for one that only gives the second. */
function combinationIn({ scope }: Call, subgraph: number): Combination | undefined {
  const { file } = scope.program;
  const { operators, inputs, outputs } = file.subgraph(subgraph);
  if (operators.length === 0 && outputs[0] === inputs[1]) return undefined;
  const isPlain = operators.length === 1 && inputs.every((input) => operators[0].inputs.includes(input));
  const name = isPlain ? file.kindOf(operators[0]).name.replace('STABLEHLO_', '') : '';
  return (
    COMBINATIONS.get(name) ?? fail('unsupported', 'only a sum, a product or an extreme of two elements is supported')
  );
}

/** Puts `gaps` copies of a value between the neighbours on each axis. */
function spreadOut(b: Builder, x: Value, gaps: readonly number[], fill: Value): Value {
  return gaps.reduce((rest, gap, axis) => {
    if (gap === 0) return rest;
    const length = times(b, sizeOf(b, rest, axis), gap + 1);
    const followed = b.op(ops.Pad, [unsqueeze(b, rest, [axis + 1]), [0, gap], fill, [axis + 1]]);
    const joined = reshape(b, followed, sizesOf(b, rest).with(axis, length));
    return sliceAxis(b, joined, axis, 0, larger(b, minus(b, length, gap), 0));
  }, x);
}

const gapsOf = (dilations: readonly number[]): number[] => dilations.map((dilation) => dilation - 1);

/** Each list has an entry for each axis. The axes are reduced one at a time. */
function reduceWindows(
  b: Builder,
  x: Value,
  start: Value,
  { pair, fold }: Combination,
  [sizes, strides, dilations]: readonly (readonly number[])[],
): Value {
  const reduced = sizes.reduce((rest, size, axis) => {
    if (size === 1 && strides[axis] === 1) return rest;
    const span = (size - 1) * dilations[axis] + 1;
    const count = over(b, plus(b, sizeOf(b, rest, axis), strides[axis] - span), strides[axis]);
    const starts = b.op(ops.Mul, [countTo(b, larger(b, count, 0), 1), strides[axis]]);
    const taps = b.op(ops.Add, [starts, b.op(ops.Range, [0, span, dilations[axis]])]);
    return b.op(fold, [b.op(ops.Gather, [rest, taps], { axis }), [axis + 1]], { keepdims: false });
  }, x);
  return b.node(pair, [reduced, start]).output;
}

const stablehloReduceWindow: Converter = (call) => {
  const { b } = call;
  const given = call.options(options.StablehloReduceWindow);
  const x = call.input(0);
  const start = scalarOf(b, call.input(1));
  const orOnes = (list: readonly number[]) => range(x.rank).map((axis) => list[axis] ?? 1);
  const pads = [0, 1].flatMap((side) => range(x.rank).map((axis) => given.padding[2 * axis + side] ?? 0));
  const padded = b.op(ops.Pad, [spreadOut(b, x, gapsOf(orOnes(given.base_dilations)), start), pads, start]);
  const combination =
    combinationIn(call, given.body_subgraph_index) ?? fail('unsupported', 'its body combines nothing');
  const window = [given.window_dimensions, given.window_strides, given.window_dilations].map(orOnes);
  return reduceWindows(b, padded, start, combination, window);
};

/** How a gather's result, or a scatter's updates, hold a window of the operand for each vector of indices. */
interface Windows {
  readonly indices: Value;
  /** The axis of the indices along which each vector lies. */
  readonly vectorAxis: number;
  /** The operand's axis for each entry of a vector. */
  readonly indexed: readonly number[];
  /** The operand's axes on which a window has no extent. */
  readonly collapsed: readonly number[];
}

/** For each of the operand's first axes, the coordinates of every element: [vectors…, window…]. */
function coordinatesOf(
  b: Builder,
  windows: Windows,
  sizes: readonly Size[],
  place = (start: Value, _axis: number) => start,
): Value[] {
  const { indices, vectorAxis, indexed, collapsed } = windows;
  const vectors =
    vectorAxis === indices.rank
      ? unsqueeze(b, indices, [vectorAxis])
      : moveAxis(b, indices, vectorAxis, indices.rank - 1);
  const spanned = range(sizes.length).filter((axis) => !collapsed.includes(axis));
  return sizes.map((size, axis) => {
    const entry = indexed.indexOf(axis);
    const given = entry < 0 ? b.scalar('int64', 0) : int64(b, b.op(ops.Gather, [vectors, entry], { axis: -1 }));
    const start = withTrailingAxes(b, place(given, axis), spanned.length);
    if (!spanned.includes(axis)) return start;
    return b.op(ops.Add, [start, countTo(b, size, spanned.length - 1 - spanned.indexOf(axis))]);
  });
}

/** The axes of the vectors, and then those of a window. */
const vectorsFirst = (rank: number, windowAxes: readonly number[]): number[] => [
  ...range(rank).filter((axis) => !windowAxes.includes(axis)),
  ...windowAxes,
];

/** A window that would reach past the operand is moved back. */
const gather: Converter = (call) => {
  const { b } = call;
  const given = call.options(options.StablehloGather);
  const { slice_sizes: sizes, start_index_map: indexed, collapsed_slice_dims: collapsed } = given;
  const x = call.input(0);
  // The last axes need no coordinates where a window holds all of them.
  const isPartial = (size: number, axis: number) =>
    size !== x.shape[axis] || indexed.includes(axis) || collapsed.includes(axis);
  const leading = sizes.slice(0, Math.max(sizes.findLastIndex(isPartial), 0) + 1);
  const windows = { indices: call.input(1), vectorAxis: given.index_vector_dim, indexed, collapsed };
  const inside = (start: Value, axis: number) => b.op(ops.Clip, [start, 0, minus(b, sizeOf(b, x, axis), sizes[axis])]);
  const taken = b.op(ops.Gather, linearize(b, x, coordinatesOf(b, windows, leading, inside)));
  return transpose(b, taken, invertPermutation(vectorsFirst(taken.rank, given.offset_dims)));
};

/** An element that would lie outside the operand goes to one more place, which is then cut off. */
const scatter: Converter = (call) => {
  const { b } = call;
  const given = call.options(options.StablehloScatter);
  const { update_window_dims: windowAxes, inserted_window_dims: collapsed } = given;
  const x = call.input(0);
  const updates = call.input(2);
  const combination = combinationIn(call, given.update_computation_subgraph_index);
  const reduction = combination
    ? (combination.scatter ?? fail('unsupported', 'a logical scatter is not supported'))
    : 'none';
  const extents = sizesOf(b, updates, windowAxes);
  const sizes = range(x.rank).map((axis) => (collapsed.includes(axis) ? 1 : (extents.shift() ?? 1)));
  const windows = {
    indices: call.input(1),
    vectorAxis: given.index_vector_dim,
    indexed: given.scatter_dims_to_operand_dims,
    collapsed,
  };
  const coordinates = coordinatesOf(b, windows, sizes);
  const isInside = coordinates
    .flatMap((at, axis) => [b.op(ops.GreaterOrEqual, [at, 0]), b.op(ops.Less, [at, sizeOf(b, x, axis)])])
    .reduce((all, test) => b.op(ops.And, [all, test]));
  const [flat, offsets] = linearize(b, x, coordinates);
  const count = sizeOf(b, flat, 0);
  const operands = [
    b.op(ops.Pad, [flat, [0, 1]]),
    reshape(b, b.op(ops.Where, [isInside, offsets, count]), [-1]),
    reshape(b, transpose(b, updates, vectorsFirst(updates.rank, windowAxes)), [-1]),
  ];
  return reshape(b, sliceAxis(b, b.op(ops.ScatterElements, operands, { reduction }), 0, 0, count), sizesOf(b, x));
};

export const STABLEHLO: Converters = {
  STABLEHLO_ADD: like('Add'),
  STABLEHLO_MULTIPLY: like('Mul'),
  STABLEHLO_MAXIMUM: like('Maximum'),
  STABLEHLO_MINIMUM: like('Minimum'),
  STABLEHLO_GATHER: gather,
  STABLEHLO_SCATTER: scatter,
  STABLEHLO_REDUCE_WINDOW: stablehloReduceWindow,
  STABLEHLO_PAD(call) {
    const { b } = call;
    const { low, high, interior } = call.options(options.StablehloPad);
    const fill = scalarOf(b, call.input(1));
    return b.op(ops.Pad, [spreadOut(b, call.input(0), interior, fill), [...low, ...high], fill]);
  },
  DILATE(call) {
    const { b } = call;
    const dilations = requireNumbers(call.input(1), 'the dilations');
    return spreadOut(b, call.input(0), gapsOf(dilations), scalarOf(b, call.input(2)));
  },
  REDUCE_WINDOW(call) {
    const { reduce_function: code } = call.options(options.ReduceWindow);
    const combination =
      [SUM, PRODUCT, LEAST, GREATEST, ALL, ANY][code - 1] ?? fail('invalid-model', `there is no reduction ${code}`);
    const window = range(3, 2).map((position) => requireNumbers(call.input(position), 'the window'));
    return reduceWindows(call.b, call.input(0), scalarOf(call.b, call.input(1)), combination, window);
  },
};
