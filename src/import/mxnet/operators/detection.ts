// Boxes. The last axis holds either two corners, or a centre and the sides.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  concat,
  countTo,
  filled,
  int64,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sliceAxis,
  smaller,
  stack,
  times,
  unsqueeze,
  vectorOf,
  zeroWhereZero,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converter, Converters } from '../call.ts';

const IS_CENTRED = { corner: false, center: true };

export type Pair = readonly [Value, Value];

export const pairAt = (b: Builder, x: Value, start = 0): Pair => [
  sliceAxis(b, x, -1, start, start + 2),
  sliceAxis(b, x, -1, start + 2, start + 4),
];

export function toCentred(b: Builder, [low, high]: Pair): Pair {
  const { add, sub, mul } = arithmetic(b);
  return [mul(add(low, high), 0.5), sub(high, low)];
}

export function toCorners(b: Builder, [centre, sides]: Pair): Pair {
  const { add, sub, mul } = arithmetic(b);
  const half = mul(sides, 0.5);
  return [sub(centre, half), add(centre, half)];
}

/** The corners of anchors that are moved by shares of their sides, and grown by logarithms. */
export function decoded(b: Builder, [centre, sides]: Pair, [shift, growth]: Pair): Pair {
  const { add, mul } = arithmetic(b);
  return toCorners(b, [add(mul(shift, sides), centre), mul(b.op(ops.Exp, [growth]), sides)]);
}

const boxDecode: Converter = (call) => {
  const { b, attrs, x } = call;
  const { mul, min } = arithmetic(b);
  const given = pairAt(b, call.input(1, 3));
  const anchors = attrs.choice('format', IS_CENTRED, 'center') ? given : toCentred(b, given);
  const deviations = Tensor.generate(x.dtype, [4], (i) => attrs.float(`std${i}`, 1));
  const [shift, growth] = pairAt(b, mul(x, deviations));
  const limit = attrs.float('clip', -1);
  return concat(b, decoded(b, anchors, [shift, limit > 0 ? min(growth, limit) : growth]), -1);
};

/** Each box of the first operand with each of the second. */
const boxIou: Converter = (call) => {
  const { b, attrs } = call;
  const { add, sub, div, min, max } = arithmetic(b);
  const isCentred = attrs.choice('format', IS_CENTRED, 'corner');
  const others = call.input(1);
  const own = unsqueeze(b, call.x, range(others.rank - 1, call.x.rank - 1));
  const [p, q] = [own, others].map((boxes) => (isCentred ? toCorners(b, pairAt(b, boxes)) : pairAt(b, boxes)));
  const area = ([low, high]: Pair) => b.op(ops.ReduceProd, [max(sub(high, low), 0), [-1]], { keepdims: false });
  const shared = area([max(p[0], q[0]), min(p[1], q[1])]);
  return zeroWhereZero(b, shared, div(shared, sub(add(area(p), area(q)), shared)));
};

export const column = (b: Builder, x: Value, index: number): Value => b.op(ops.Gather, [x, index], { axis: -1 });

/**
 * For boxes that are ranked, best first, the image and the rank of each survivor: [survivors, 2].
 * Boxes that are not valid neither survive nor suppress, and with `classes` a box suppresses only its own kind.
 */
export function survivors(
  b: Builder,
  [low, high]: Pair,
  isValid: Value,
  classes: Value | undefined,
  overlap: number,
  most?: number,
): Value {
  const count = sizeOf(b, isValid, 1);
  let competes = unsqueeze(b, isValid, [1]);
  if (classes) {
    const ids = b.op(ops.Where, [isValid, int64(b, classes), 0]);
    const [first, last] = [ops.ReduceMin, ops.ReduceMax].map((op) => b.op(op, [ids], { keepdims: false }));
    const all = b.op(ops.Range, [first, b.op(ops.Add, [last, 1]), 1]);
    competes = b.op(ops.And, [competes, b.op(ops.Equal, [unsqueeze(b, ids, [1]), unsqueeze(b, all, [1])])]);
  }
  // Ranks stand in for scores, so that ties fall as in MXNet's stable sort.
  const merits = b.op(ops.Where, [competes, ops.castTo(b, b.op(ops.Sub, [count, countTo(b, count)]), 'float32'), 0]);
  // A box that is inside out has no area, where ONNX would turn it round.
  const boxes = ops.castTo(b, concat(b, [low, b.op(ops.Max, [low, high])], -1), 'float32');
  const thresholds = [Math.min(overlap, 1), 0.5].map((threshold) => Tensor.vector('float32', [threshold]));
  const picks = b.op(ops.NonMaxSuppression, [boxes, merits, vectorOf(b, [most ?? count]), ...thresholds]);
  return b.op(ops.Gather, [picks, [0, 2]], { axis: 1 });
}

/** 1 for each rank of each image that `picks` names, and 0 for the others. */
export function marked(b: Builder, picks: Value, sizes: readonly Size[]): Value {
  const ones = filled(b, 'int64', vectorOf(b, [sizeOf(b, picks, 0)]), 1);
  return b.op(ops.ScatterND, [filled(b, 'int64', vectorOf(b, sizes.slice(0, 2))), picks, ones]);
}

/** The rows of each image, in an order of its own. */
export const reordered = (b: Builder, rows: Value, order: Value): Value =>
  b.op(ops.GatherND, [rows, unsqueeze(b, order, [2])], { batch_dims: 1 });

/** Moves the rows that `picks` names to the front of their image, in order, and fills up with -1. */
function compacted(b: Builder, rows: Value, picks: Value, sizes: readonly Size[]): Value {
  const isKept = marked(b, picks, sizesOf(b, rows));
  const places = b.op(ops.GatherND, [b.op(ops.CumSum, [isKept, 1], { exclusive: true }), picks]);
  const targets = stack(b, [column(b, picks, 0), places], 1);
  return b.op(ops.ScatterND, [
    filled(b, rows.dtype, vectorOf(b, sizes), -1),
    targets,
    b.op(ops.GatherND, [rows, picks]),
  ]);
}

/** As MXNet does, this takes any box whose first coordinate is negative for filling, and leaves it. */
function reformatted(b: Builder, rows: Value, start: number, convert: (b: Builder, pair: Pair) => Pair): Value {
  const [before, boxes, after] = [0, start, start + 4].map((from, i) =>
    sliceAxis(b, rows, -1, from, [start, start + 4, sizeOf(b, rows, -1)][i]),
  );
  const isFilling = b.op(ops.Less, [sliceAxis(b, boxes, -1, 0, 1), 0]);
  const changed = b.op(ops.Where, [isFilling, boxes, concat(b, convert(b, pairAt(b, boxes)), -1)]);
  return concat(b, [before, changed, after], -1);
}

function suppress({ b, attrs }: Call, rows: Value): Value {
  const start = attrs.int('coord_start', 2);
  const scoreAt = attrs.int('score_index', 1);
  const classAt = attrs.int('id_index', -1);
  const overlap = attrs.float('overlap_thresh', 0.5);
  const lowest = attrs.float('valid_thresh', 0);
  const most = attrs.int('topk', -1);
  const background = attrs.int('background_id', -1);
  const isForced = attrs.bool('force_suppress', false);
  const [wasCentred, isCentred] = ['in_format', 'out_format'].map((name) => attrs.choice(name, IS_CENTRED, 'corner'));
  if (overlap < 0) fail('unsupported', `overlap_thresh=${overlap} is not supported`);
  if (most === 0) return rows;

  const sizes = sizesOf(b, rows);
  const given = column(b, rows, scoreAt);
  const isBackground = classAt >= 0 && b.op(ops.Equal, [column(b, rows, classAt), background]);
  const scores = isBackground ? b.op(ops.Where, [isBackground, -Infinity, given]) : given;
  const [best, order] = b.ops(ops.TopK, [scores, vectorOf(b, [most < 0 ? sizes[1] : smaller(b, sizes[1], most)])]);
  const ranked = reordered(b, rows, order);

  const boxes = pairAt(b, ranked, start);
  const classes = classAt >= 0 && !isForced ? column(b, ranked, classAt) : undefined;
  const picks = survivors(
    b,
    wasCentred ? toCorners(b, boxes) : boxes,
    b.op(ops.Greater, [best, lowest]),
    classes,
    overlap,
  );
  const kept = compacted(b, ranked, picks, sizes);
  return wasCentred === isCentred ? kept : reformatted(b, kept, start, isCentred ? toCentred : toCorners);
}

const boxNms: Converter = (call) => {
  const { b, x } = call;
  if (x.rank < 2) fail('ill-typed', 'the boxes need two axes or more');
  const sizes = sizesOf(b, x);
  const images = sizes.slice(0, -2).reduce((all, size) => times(b, all, size), 1);
  return reshape(b, suppress(call, reshape(b, x, [images, ...sizes.slice(-2)])), sizes);
};

export const DETECTION: Converters = {
  _contrib_box_decode: boxDecode,
  _contrib_box_iou: boxIou,
  _contrib_box_nms: boxNms,
};
