// Plainer forms of operators, for any format that lacks the general one.
import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { lengthOf, numberIn, numbersIn } from '../../ir/types.ts';
import { sizeOf, sizeValue } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

export function isLastAxis(node: Node): boolean {
  return node.attrs.axis === (node.input(0).tensor.shape?.length ?? 0) - 1;
}

const TO_THE_END = 2n ** 63n - 1n;

export const negateByProduct = defineRule('negate-by-subtraction', ops.Neg, (node, b) =>
  b.op(ops.Mul, [node.input(0), -1]),
);

export const signByOrder = defineRule('sign-by-order', ops.Sign, ({ operands: [x] }, b) =>
  b.op(ops.Where, [b.op(ops.Greater, [x, 0]), 1, b.op(ops.Where, [b.op(ops.Less, [x, 0]), -1, x])]),
);

export const remainderByDivision = defineRule(
  'remainder-by-division',
  ops.Mod,
  ({ operands: [x, y], attrs: { fmod } }, b) => {
    if (fmod && isFloat(x.dtype)) return undefined;
    const rest = isFloat(x.dtype)
      ? b.op(ops.Mod, [x, y], { fmod: true })
      : b.op(ops.Sub, [x, b.op(ops.Mul, [b.op(ops.Div, [x, y]), y])]);
    if (fmod) return rest;
    const opposed = (low: Value, high: Value) =>
      b.op(ops.And, [b.op(ops.Less, [low, 0]), b.op(ops.Greater, [high, 0])]);
    return b.op(ops.Where, [b.op(ops.Or, [opposed(rest, y), opposed(y, rest)]), b.op(ops.Add, [rest, y]), rest]);
  },
);

export const sliceOfShape = defineRule('slice-whole-shape', ops.Shape, (node, b) => {
  const { start, end } = node.attrs;
  if (start === 0 && end === undefined) return undefined;
  return b.op(ops.Slice, [b.op(ops.Shape, [node.input(0)]), [start], [end ?? TO_THE_END]]);
});

export const softmaxOnLastAxis = defineRule('move-axis-last', 'any', (node, b) => {
  if (!/^(Softmax|LogSoftmax|Hardmax)$/.test(node.op.name) || isLastAxis(node)) return undefined;
  const x = node.input(0);
  const axis = node.attrs.axis as number;
  const perm = range(x.rank)
    .with(axis, x.rank - 1)
    .with(-1, axis);
  const [moved] = b.copy(node, [b.op(ops.Transpose, [x], { perm })], { axis: x.rank - 1 });
  return b.op(ops.Transpose, [moved], { perm });
});

export const padEveryAxis = defineRule('pad-every-axis', ops.Pad, (node, b) => {
  const [x, pads, fill, axes] = node.inputs;
  const given = numbersIn(axes?.tensor);
  if (!x || !pads || !given) return undefined;
  const padded = normalizeAxes(given, x.rank);
  const picks = (first: number) =>
    range(x.rank).map((axis) => (padded.includes(axis) ? first + padded.indexOf(axis) : 2 * padded.length));
  const amounts = b.op(ops.Gather, [
    b.op(ops.Concat, [pads, [0]], { axis: 0 }),
    [...picks(0), ...picks(padded.length)],
  ]);
  return b.copy(node, [x, amounts, fill]);
});

export const splitBySlices = defineRule('split-by-slices', ops.Split, (node, b) => {
  const [x, sizes] = node.inputs;
  if (!sizes || sizes.constant) return undefined;
  let end = b.ints([0]);
  return node.outputs.map((_, i) => {
    const start = end;
    end = b.op(ops.Add, [start, b.op(ops.Gather, [sizes, [i]])]);
    return b.op(ops.Slice, [x, start, end, [node.attrs.axis]]);
  });
});

/** Where one of a Slice's bounds falls on an axis of that length. */
function clampedBound(b: Builder, bound: Value, length: Value, step: number, isEnd: boolean): Value {
  const known = numberIn(bound.tensor);
  const low = step < 0 && isEnd ? -1 : 0;
  const high = step < 0 ? b.op(ops.Sub, [length, 1]) : length;
  if (known !== undefined && Math.abs(known) >= dim.MAX_EXTENT) return known < 0 ? b.scalar('int64', low) : high;
  const wrapped = b.op(ops.Add, [bound, b.op(ops.Mul, [ops.castTo(b, b.op(ops.Less, [bound, 0]), 'int64'), length])]);
  return b.op(ops.Min, [b.op(ops.Max, [wrapped, low]), high]);
}

export const sliceByGather = defineRule('slice-by-gather', ops.Slice, (node, b) => {
  const [x, starts, ends] = node.operands;
  const [, , , axes, steps] = node.inputs;
  const count = lengthOf(starts.tensor) ?? 0;
  const given = axes ? numbersIn(axes.tensor) : range(count);
  const strides = steps ? numbersIn(steps.tensor) : [];
  if (!given || !strides || count === 0) return undefined;
  if (starts.constant && ends.constant && strides.every((step) => step === 1)) return undefined;
  return given.reduce((data, axis, i) => {
    const length = sizeOf(b, x, axis);
    const step = strides[i] ?? 1;
    const [from, to] = [starts, ends].map((all, k) =>
      clampedBound(b, b.op(ops.Gather, [all, i]), sizeValue(b, length), step, k === 1),
    );
    return b.op(ops.Gather, [data, b.op(ops.Range, [from, to, step])], { axis });
  }, x);
});

export const padByWrapping = defineRule('wrap-by-gather', ops.Pad, (node, b) => {
  const [x, pads] = node.operands;
  if (node.attrs.mode !== 'wrap' || node.inputs[3]) return undefined;
  return range(x.rank).reduce((data, axis) => {
    const sides = [axis, axis + x.rank];
    if (sides.every((i) => pads.tensor.contents?.[i] === 0)) return data;
    // Negative amounts crop the axis before it is repeated.
    const [before, after] = sides.map((i) => b.op(ops.Gather, [pads, i]));
    const first = b.op(ops.Max, [b.op(ops.Neg, [before]), 0]);
    const length = b.op(ops.Sub, [sizeOf(b, x, axis), first]);
    const start = b.op(ops.Neg, [b.op(ops.Max, [before, 0])]);
    const positions = b.op(ops.Range, [start, b.op(ops.Add, [length, after]), 1]);
    const period = b.op(ops.Add, [length, b.op(ops.Min, [after, 0])]);
    return b.op(ops.Gather, [data, b.op(ops.Add, [b.op(ops.Mod, [positions, period]), first])], { axis });
  }, x);
});

export const lastIndexByReversal = defineRule('last-index-by-reversal', [ops.ArgMax, ops.ArgMin], (node, b) => {
  const x = node.input(0);
  const { axis, select_last_index } = node.attrs;
  if (!select_last_index) return undefined;
  const reversed = b.op(ops.Slice, [x, [-1], [-TO_THE_END], [axis], [-1]]);
  const [fromEnd] = b.copy(node, [reversed], { select_last_index: false });
  fromEnd.name = undefined;
  return b.op(ops.Sub, [b.op(ops.Sub, [sizeOf(b, x, axis), 1]), fromEnd]);
});

export const reduceNothing = defineRule(
  'reduce-no-axes',
  [ops.ReduceSum, ops.ReduceMean, ops.ReduceProd, ops.ReduceMax, ops.ReduceMin],
  ({ inputs: [x, axes], attrs }) =>
    attrs.noop_with_empty_axes && (!axes || lengthOf(axes.tensor) === 0) ? x : undefined,
);
