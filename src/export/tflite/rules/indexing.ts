// Reading and writing at positions, with the builtins that take no negative index and only sum what they scatter.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { refuse } from '../../../ir/op.ts';
import { numberIn } from '../../../ir/types.ts';
import {
  checkedIndices,
  concat,
  countTo,
  linearize,
  moveAxis,
  plus,
  productOf,
  reshape,
  type Size,
  scalarOf,
  sizeOf,
  sizesOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { FoldSegments, Take, UpdateSlice } from '../operators.ts';
import { isNeverNegative } from '../signs.ts';

function fromFront(b: Builder, indices: Value, length: Size): Value {
  if (isNeverNegative(indices)) return indices;
  const shifted = b.op(ops.Add, [indices, ops.castTo(b, length, indices.dtype)]);
  return b.op(ops.Where, [b.op(ops.Less, [indices, 0]), shifted, indices]);
}

const takeFromFront = defineRule('take-from-front', ops.Gather, (node, b) => {
  const [x, given] = node.operands;
  const narrow = given.producer?.is(ops.Cast) && given.dtype === 'int64' ? given.producer.input(0) : undefined;
  const indices = narrow?.dtype === 'int32' ? narrow : given.dtype === 'int64' ? given : ops.castTo(b, given, 'int32');
  return b.op(Take, [x, fromFront(b, indices, sizeOf(b, x, node.attrs.axis))], node.attrs);
});

/** The old rows and the updates are folded by their positions. To replace a row, the latest that has its position is taken. */
const scatterBySegments = defineRule('scatter-by-segments', ops.ScatterND, (node, b) => {
  const [x, indices, updates] = node.operands;
  const { reduction } = node.attrs;
  const depth = indices.shape.at(-1);
  if (reduction === 'mean') return undefined;
  if (typeof depth !== 'number' || depth === 0) return refuse('its index tuples have no fixed, positive length');
  const columns = range(depth).map((i) =>
    checkedIndices(b, b.op(ops.Gather, [indices, i], { axis: -1 }), sizeOf(b, x, i)),
  );
  const [rows, offsets] = linearize(b, x, columns);
  const [length, ...rest] = sizesOf(b, rows);
  const added = productOf(b, sizesOf(b, offsets));
  const news = reshape(b, updates, [added, ...rest]);
  const known = reduction === 'none' ? evaluateConstant(offsets)?.numbers() : undefined;
  if (known?.length && known.every((offset, i) => offset === known[0] + i)) {
    const starts = Tensor.vector('int32', [known[0], ...rest.map(() => 0)]);
    return reshape(b, b.op(UpdateSlice, [rows, news, starts]), sizesOf(b, x));
  }
  const all = concat(b, [rows, news], 0);
  const ids = concat(b, [countTo(b, length), reshape(b, offsets, [added])], 0);
  const latest = () => {
    if (known && typeof length === 'number') {
      const picks = range(length);
      for (const [i, offset] of known.entries()) picks[offset] = length + i;
      return b.op(Take, [all, Tensor.vector('int32', picks)]);
    }
    const places = ops.castTo(b, countTo(b, plus(b, length, added)), 'int32');
    return b.op(Take, [all, b.op(FoldSegments, [places, ids, length], { reduction: 'max' })]);
  };
  return reshape(
    b,
    reduction === 'none' ? latest() : b.op(FoldSegments, [all, ids, length], { reduction }),
    sizesOf(b, x),
  );
});

/** PAD takes no negative amount, so those are sliced off first. */
const cropFirst = defineRule('crop-first', ops.Pad, (node, b) => {
  const [x, pads] = node.operands;
  if (node.inputs[3] || isNeverNegative(pads)) return undefined;
  const [before, after] = b.ops(ops.Split, [b.op(ops.Min, [pads, 0])], { num_outputs: 2 });
  const cropped = b.op(ops.Slice, [x, b.op(ops.Neg, [before]), b.op(ops.Add, [b.op(ops.Shape, [x]), after])]);
  return b.copy(node, [cropped, b.op(ops.Max, [pads, 0]), node.inputs[2]]);
});

const padByGather = defineRule('pad-by-gather', ops.Pad, (node, b) => {
  const [x, pads] = node.operands;
  const { mode } = node.attrs;
  if (node.inputs[3] || (mode !== 'edge' && mode !== 'reflect')) return undefined;
  return range(x.rank).reduce((data, axis) => {
    const sides = [axis, axis + x.rank];
    if (sides.every((i) => pads.tensor.contents?.[i] === 0)) return data;
    const [before, after] = sides.map((i) => b.op(ops.Gather, [pads, i]));
    const length = sizeOf(b, x, axis);
    const last = b.op(ops.Sub, [length, 1]);
    const positions = b.op(ops.Range, [b.op(ops.Neg, [before]), b.op(ops.Add, [length, after]), 1]);
    if (mode === 'edge') return b.op(Take, [data, b.op(ops.Clip, [positions, 0, last])], { axis });
    const period = b.op(ops.Max, [b.op(ops.Mul, [last, 2]), 1]);
    const phase = b.op(ops.Mod, [positions, period]);
    return b.op(Take, [data, b.op(ops.Min, [phase, b.op(ops.Sub, [period, phase])])], { axis });
  }, x);
});

const largestOnLastAxis = defineRule('largest-on-last-axis', ops.TopK, (node, b) => {
  const [x, k] = node.operands;
  const { axis, largest } = node.attrs;
  const last = x.rank - 1;
  if (largest && axis === last) return undefined;
  // Taking from -1 turns the order of integers round, and never overflows.
  const turned = (y: Value) => (largest ? y : isFloat(y.dtype) ? b.op(ops.Neg, [y]) : b.op(ops.Sub, [-1, y]));
  const [values, indices] = b.copy(node, [turned(moveAxis(b, x, axis, last)), k], { axis: last, largest: true });
  return [turned(values), indices].map((result) => moveAxis(b, result, last, axis));
});

const positionWithoutAxis = defineRule('position-without-axis', [ops.ArgMax, ops.ArgMin], (node, b) =>
  node.attrs.keepdims
    ? b.op(ops.Unsqueeze, [b.copy(node, node.inputs, { keepdims: false })[0], [node.attrs.axis]])
    : undefined,
);

const rangeByCounting = defineRule('range-by-counting', ops.Range, (node, b) => {
  const [start, limit, delta] = node.operands.map((x) => scalarOf(b, x));
  const isWhole = !isFloat(start.dtype);
  if (isWhole && numberIn(delta.tensor))
    return node.operands.some(({ rank }) => rank > 0) ? b.copy(node, [start, limit, delta]) : undefined;
  const span = b.op(ops.Sub, [limit, start]);
  const count = !isWhole
    ? b.op(ops.Ceil, [b.op(ops.Div, [span, delta])])
    : b.op(ops.Div, [b.op(ops.Add, [span, b.op(ops.Sub, [delta, b.op(ops.Sign, [delta])])]), delta]);
  const steps = countTo(b, ops.castTo(b, count, 'int64'));
  return b.op(ops.Add, [b.op(ops.Mul, [ops.castTo(b, steps, start.dtype), delta]), start]);
});

export const INDEXING_RULES: readonly Rule[] = [
  takeFromFront,
  scatterBySegments,
  cropFirst,
  padByGather,
  largestOnLastAxis,
  positionWithoutAxis,
  rangeByCounting,
];
