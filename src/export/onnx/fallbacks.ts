// What to write where an opset lacks an operator or one of its forms, and the operator has no decomposition of its own.

import { range, repeat } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import {
  arithmetic,
  broadcastAlong,
  over,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import {
  lastIndexByReversal,
  negateByProduct,
  padByWrapping,
  padEveryAxis,
  reduceNothing,
  remainderByDivision,
  signByOrder,
  sliceByGather,
  sliceOfShape,
  softmaxOnLastAxis,
  splitBySlices,
} from '../common/forms.ts';
import { needsSizes } from './adjustments.ts';
import { bitCastByArithmetic } from './bit-casts.ts';
import { gathersRowsOfStrings } from './runtime-gaps.ts';
import { WIDE_TYPE_RULES } from './wide-types.ts';

const isNumber = (b: Builder, x: Value) => b.op(ops.Or, [b.op(ops.Less, [x, 1]), b.op(ops.Greater, [x, 0])]);
const flat = (b: Builder, x: Value) => b.op(ops.Reshape, [x, [-1]]);

const withShapeOf = (b: Builder, x: Value, like: Value) =>
  b.op(ops.Reshape, [x, b.op(ops.Shape, [like])], { allowzero: true });

/** Consecutive numbers in the shape of `x`. */
const positionsIn = (b: Builder, x: Value, start: Value | number, end: Value) =>
  withShapeOf(b, b.op(ops.Range, [start, end, 1]), x);

const orEqual = (op: typeof ops.LessOrEqual, opposite: typeof ops.Less) =>
  defineRule('negate-comparison', op, ({ inputs: [x, y] }, b) => {
    const holds = b.op(ops.Not, [b.op(opposite, [x, y])]);
    if (!x || !y || !isFloat(x.dtype)) return holds;
    return b.op(ops.And, [holds, b.op(ops.And, [isNumber(b, x), isNumber(b, y)])]);
  });

const extremumBy = (op: typeof ops.Max, beats: typeof ops.Less) =>
  defineRule('select-extremum', op, ({ operands, output }, b) =>
    isFloat(output.dtype) ? undefined : operands.reduce((x, y) => b.op(ops.Where, [b.op(beats, [x, y]), x, y])),
  );

/** One kernel does the work of the decomposition's seven. */
const groupsAsInstances = defineRule('normalize-groups-as-instances', ops.GroupNormalization, (node, b) => {
  const [x, ...parameters] = node.operands;
  const { num_groups: groups, epsilon } = node.attrs;
  if (x.dtype !== 'float32' || !x.tensor.shape) return undefined;
  const { add, mul } = arithmetic(b);
  const [batch, channels, ...rest] = sizesOf(b, x);
  const grouped = reshape(b, x, [batch, groups, productOf(b, [over(b, channels, groups), ...rest])]);
  const isPerChannel = channels === groups;
  const affine = isPerChannel ? parameters : [1, 0].map((value) => Tensor.vector(x.dtype, repeat(value, groups)));
  const normal = reshape(b, b.op(ops.InstanceNormalization, [grouped, ...affine], { epsilon }), [
    batch,
    channels,
    ...rest,
  ]);
  const [scale, bias] = parameters.map((vector) => broadcastAlong(b, vector, 1, x));
  return isPerChannel ? normal : add(mul(normal, scale), bias);
});

/** Arithmetic would let a NaN through from the side that is not chosen, so this gathers. */
const whereByGather = defineRule('select-by-gather', ops.Where, (node, b) => {
  const [condition, x, y] = node.operands;
  const [first, second] = [x, y].map((each) => b.op(ops.Size, [each]));
  const inX = positionsIn(b, x, 0, first);
  const inY = positionsIn(b, y, first, b.op(ops.Add, [first, second]));
  const shift = b.op(ops.Mul, [ops.castTo(b, condition, 'int64'), b.op(ops.Sub, [inX, inY])]);
  return b.op(ops.Gather, [b.op(ops.Concat, [flat(b, x), flat(b, y)], { axis: 0 }), b.op(ops.Add, [inY, shift])]);
});

const gatherOneByOne = defineRule('gather-one-by-one', ops.Gather, (node, b) => {
  const [x, indices] = node.operands;
  if (!gathersRowsOfStrings(node)) return undefined;
  const positions = b.op(ops.Gather, [positionsIn(b, x, 0, b.op(ops.Size, [x])), indices], node.attrs);
  return b.op(ops.Gather, [flat(b, x), positions]);
});

const rangeByLoop = defineRule('range-by-loop', ops.Range, (node, b) => {
  const [start, limit, delta] = node.operands;
  const span = b.op(ops.Sub, [limit, start]);
  const quotient = () => b.op(ops.Div, [ops.castTo(b, span, 'float64'), ops.castTo(b, delta, 'float64')]);
  const count = numberIn(delta.tensor) === 1 && !isFloat(start.dtype) ? span : b.op(ops.Ceil, [quotient()]);
  const loop = { limit: ops.castTo(b, count, 'int64'), condition: true, state: [] };
  const [steps] = ops.buildWhile(b, loop, (inner, _, iteration) => ({
    condition: inner.scalar('bool', true),
    collected: [iteration],
  })).collected;
  return b.op(ops.Add, [b.op(ops.Mul, [ops.castTo(b, steps, start.dtype), delta]), start]);
});

/** Each says a whole operator in others, whatever the objection to it was. */
export const SUBSTITUTES: readonly Rule[] = [
  bitCastByArithmetic,
  groupsAsInstances,
  orEqual(ops.LessOrEqual, ops.Greater),
  orEqual(ops.GreaterOrEqual, ops.Less),
  defineRule('equal-by-order', ops.Equal, ({ operands: [x, y] }, b) =>
    isFloat(x.dtype) ? b.op(ops.And, [b.op(ops.LessOrEqual, [x, y]), b.op(ops.GreaterOrEqual, [x, y])]) : undefined,
  ),
  defineRule('nan-by-order', ops.IsNaN, (node, b) => b.op(ops.Not, [isNumber(b, node.input(0))])),
  extremumBy(ops.Max, ops.Greater),
  extremumBy(ops.Min, ops.Less),
  whereByGather,
  rangeByLoop,
  defineRule('fill-by-expand', ops.ConstantOfShape, (node, b) =>
    b.op(ops.Expand, [node.attrs.value.reshape([]), node.input(0)]),
  ),
  negateByProduct,
  signByOrder,
  defineRule('round-by-floor', ops.Round, ({ operands: [x] }, b) => {
    const floor = b.op(ops.Floor, [x]);
    const fraction = b.op(ops.Sub, [x, floor]);
    const half = b.op(ops.Mul, [floor, 0.5]);
    const isOdd = b.op(ops.Less, [b.op(ops.Floor, [half]), half]);
    const tieGoesUp = b.op(ops.And, [isOdd, b.op(ops.Not, [b.op(ops.Less, [fraction, 0.5])])]);
    const goesUp = b.op(ops.Or, [b.op(ops.Greater, [fraction, 0.5]), tieGoesUp]);
    return b.op(ops.Add, [floor, ops.castTo(b, goesUp, x.dtype)]);
  }),
  remainderByDivision,
];

const sizeSplit = (opset: number) =>
  defineRule('size-split', ops.Split, (node, b) => {
    if (!needsSizes(node, opset)) return undefined;
    const x = node.input(0);
    const { axis, num_outputs: count } = node.attrs;
    const length = sizeOf(b, x, axis);
    const part = b.op(ops.Div, [b.op(ops.Add, [length, count - 1]), count]);
    const last = b.op(ops.Sub, [length, b.op(ops.Mul, [part, count - 1])]);
    return b.copy(node, [x, vectorOf(b, [...repeat(part, count - 1), last])]);
  });

const padByConcat = defineRule('pad-by-concat', ops.Pad, (node, b) => {
  const [x, pads] = node.operands;
  const [, , fill, axes] = node.inputs;
  // The first Pad took only floats, and its fill as a float32.
  const value = fill ? numberIn(fill.tensor) : 0;
  const isPlain = pads.constant && isFloat(x.dtype) && value !== undefined && Object.is(Math.fround(value), value);
  if (axes || node.attrs.mode !== 'constant' || isPlain) return undefined;
  const amounts = pads.tensor.contents ?? [];
  const mayCrop = (i: number) => !dim.provedAtMost(0, amounts[i] ?? -1);
  const amount = (i: number, side: typeof ops.Max) => {
    const signed = b.op(ops.Gather, [pads, i]);
    return mayCrop(i) || side === ops.Min ? b.op(side, [signed, 0]) : signed;
  };
  return range(x.rank).reduce((whole, axis) => {
    const before = axis;
    const after = axis + x.rank;
    const kept = () => {
      const end = b.op(ops.Add, [sizeOf(b, x, axis), amount(after, ops.Min)]);
      return b.op(ops.Range, [b.op(ops.Neg, [amount(before, ops.Min)]), end, 1]);
    };
    const data = mayCrop(before) || mayCrop(after) ? b.op(ops.Gather, [whole, kept()], { axis }) : whole;
    const margin = (i: number) => {
      if (amounts[i] === 0) return [];
      const sizes = range(x.rank).map((k) => (k === axis ? amount(i, ops.Max) : sizeOf(b, data, k)));
      return [b.op(ops.Expand, [fill ?? Tensor.zeros(x.dtype, []), vectorOf(b, sizes)])];
    };
    const parts = [...margin(before), data, ...margin(after)];
    return parts.length > 1 ? b.op(ops.Concat, parts, { axis }) : data;
  }, x);
});

const signalWithParts = defineRule('signal-with-parts', ops.STFT, (node, b) =>
  node.input(0).rank === 2 ? b.copy(node, node.inputs.with(0, b.op(ops.Unsqueeze, [node.input(0), [2]]))) : undefined,
);

/** The rules that give an operator a form, and element types, that `opset` has. */
export function olderForms(opset: number): Rule[] {
  const neededBefore: readonly (readonly [opset: number, rule: Rule])[] = [
    [Infinity, signalWithParts],
    [Infinity, padEveryAxis],
    [Infinity, gatherOneByOne],
    [19, padByWrapping],
    [18, reduceNothing],
    [Infinity, sizeSplit(opset)],
    [15, sliceOfShape],
    [13, softmaxOnLastAxis],
    [13, splitBySlices],
    [12, lastIndexByReversal],
    [11, padByConcat],
    [10, sliceByGather],
  ];
  return [...neededBefore.flatMap(([since, rule]) => (opset < since ? [rule] : [])), ...WIDE_TYPE_RULES];
}
