// The ends of SSD and of Faster R-CNN's proposal network: a grid of anchors, moved by predictions and then thinned out.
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
  sizeValue,
  sliceAxis,
  smaller,
  stack,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { ALMOST_ONE } from '../../tf-ops/operators/detection.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';
import { column, decoded, marked, pairAt, reordered, survivors, toCentred, toCorners } from './detection.ts';

const float = (b: Builder, size: Size): Value => ops.castTo(b, sizeValue(b, size), 'float32');

const pairs = (b: Builder, rows: readonly (readonly number[])[]): Value =>
  b.constant(Tensor.of('float32', [rows.length, 2], rows.flat()));

/** The column and the row of each cell of a feature map, as [height, width, 1, 2]. */
function cellsOf(b: Builder, map: Value): Value {
  const [height, width] = sizesOf(b, map, [2, 3]);
  const shape = vectorOf(b, [height, width, 1]);
  const lines = [countTo(b, width, 1), countTo(b, height, 2)].map((line) => b.op(ops.Expand, [line, shape]));
  return ops.castTo(b, stack(b, lines, -1), 'float32');
}

/** The places of the highest, in order. Ties stay as they were. */
const rankingOf = (b: Builder, merits: Value, count = sizeOf(b, merits, 1)): Value =>
  b.ops(ops.TopK, [merits, vectorOf(b, [count])])[1];

/** Each size at the first ratio, and then the first size at each other ratio. */
const priors: Converter = (call) => {
  const { b, attrs } = call;
  const { add, mul, div } = arithmetic(b);
  const x = call.input(0, 4);
  const sizes = attrs.floats('sizes', [1]);
  const [ratio, ...ratios] = attrs.floats('ratios', [1]).map(Math.sqrt);
  const kinds = [...sizes.map((size) => [size, ratio]), ...ratios.map((other) => [sizes[0], other])];
  const [width, height] = sizesOf(b, x, [3, 2]).map((side) => float(b, side));
  const aspect = stack(b, [div(height, width), b.scalar('float32', 1)], 0);
  const sides = mul(
    pairs(
      b,
      kinds.map(([size, root]) => [size * root, size / root]),
    ),
    aspect,
  );
  const steps = attrs.floats('steps', [-1, -1]).toReversed();
  const step = steps.every((each) => each > 0) ? pairs(b, [steps]) : div(1, stack(b, [width, height], 0));
  const centres = mul(add(cellsOf(b, x), pairs(b, [attrs.floats('offsets', [0.5, 0.5]).toReversed()])), step);
  const boxes = reshape(b, concat(b, toCorners(b, [centres, sides]), -1), [1, -1, 4]);
  return ops.castTo(b, attrs.bool('clip', false) ? b.op(ops.Clip, [boxes, 0, 1]) : boxes, x.dtype);
};

/** For each anchor, its best class but the background, that one's score, and its box. */
function candidatesOf(call: Call): Value {
  const { b, attrs } = call;
  const chances = call.input(0, 3);
  const [batch, classes, count] = sizesOf(b, chances);
  const objects = transpose(b, sliceAxis(b, chances, 1, 1, classes), [0, 2, 1]);
  const variances = Tensor.vector(chances.dtype, attrs.floats('variances', [0.1, 0.1, 0.2, 0.2]));
  const changes = b.op(ops.Mul, [reshape(b, call.input(1, 2), [batch, count, 4]), variances]);
  const boxes = concat(b, decoded(b, toCentred(b, pairAt(b, call.input(2, 3))), pairAt(b, changes)), -1);
  const id = ops.castTo(b, b.op(ops.ArgMax, [objects], { axis: 2 }), chances.dtype);
  const clipped = attrs.bool('clip', true) ? b.op(ops.Clip, [boxes, 0, 1]) : boxes;
  return concat(b, [id, b.op(ops.ReduceMax, [objects, [2]]), clipped], 2);
}

/** A box that is suppressed keeps its row, with the class -1. The rows past the valid boxes are all -1. */
const detections: Converter = (call) => {
  const { b, attrs } = call;
  const where = (...operands: (Value | number)[]) => b.op(ops.Where, operands);
  // The kernel takes the first class for the background, whatever this says.
  attrs.ignore('background_id');
  const overlap = attrs.float('nms_threshold', 0.5);
  const most = attrs.int('nms_topk', -1);
  const isForced = attrs.bool('force_suppress', false);
  const rows = candidatesOf(call);
  const scores = column(b, rows, 1);
  const isValid = b.op(ops.GreaterOrEqual, [scores, attrs.float('threshold', 0.01)]);
  const places = countTo(b, sizeOf(b, rows, 1));
  const isFilled = b.op(ops.Less, [places, b.op(ops.ReduceSum, [int64(b, isValid), [1]])]);
  const orBlank = (table: Value) => where(unsqueeze(b, isFilled, [2]), table, -1);
  const asFound = () => rankingOf(b, ops.castTo(b, isValid, 'int32'));
  if (overlap <= 0 || overlap > 1) return orBlank(reordered(b, rows, asFound()));

  const byScore = rankingOf(b, where(isValid, scores, -Infinity));
  const isRanked = most > 0 ? b.op(ops.Less, [places, most]) : undefined;
  const ranked = reordered(b, rows, isRanked ? where(isRanked, byScore, asFound()) : byScore);
  const competes = isRanked ? b.op(ops.And, [isFilled, isRanked]) : isFilled;
  const classes = column(b, ranked, 0);
  const limit = Math.fround(overlap) * ALMOST_ONE;
  const picks = survivors(b, pairAt(b, ranked, 2), competes, isForced ? undefined : classes, limit);
  const ids = where(ops.castTo(b, marked(b, picks, sizesOf(b, rows)), 'bool'), classes, -1);
  return orBlank(concat(b, [unsqueeze(b, ids, [2]), sliceAxis(b, ranked, 2, 1, 6)], 2));
};

/** The sides of the anchors at one cell, in whole pixels. */
function proposalSides({ attrs }: Call, stride: number): number[][] {
  const scales = attrs.floats('scales', [4, 8, 16, 32]);
  return attrs.floats('ratios', [0.5, 1, 2]).flatMap((ratio) => {
    const width = Math.round(Math.sqrt(Math.floor(Math.fround(stride ** 2 / ratio))));
    return scales.map((scale) => [width * scale, Math.round(Math.fround(width * ratio)) * scale]);
  });
}

/** For each anchor of each cell, its box and its score, which is -1 for a box that is small or lies in the padding. */
function regionsOf(call: Call): Value {
  const { b, attrs } = call;
  const { add, sub, mul, div, min } = arithmetic(b);
  const stride = countIn(attrs, 'feature_stride', 16);
  const kinds = proposalSides(call, stride);
  const chances = call.input(0, 4);
  const [batch, , height, width] = sizesOf(b, chances);
  const byAnchor = (x: Value, size: number) =>
    reshape(b, transpose(b, x, [0, 2, 3, 1]), [batch, height, width, kinds.length, size]);
  const scores = byAnchor(sliceAxis(b, chances, 1, kinds.length, 2 * kinds.length), 1);
  const cells = cellsOf(b, chances);
  const centres = add(mul(cells, stride), (stride - 1) / 2);
  const [low, high] = decoded(b, [centres, pairs(b, kinds)], pairAt(b, byAnchor(call.input(1, 4), 4)));

  const image = unsqueeze(b, call.input(2, 2), [1, 2, 3]);
  const extent = b.op(ops.Gather, [image, [1, 0]], { axis: -1 });
  // A box holds the pixels at both of its corners.
  const [first, last] = [add(low, 0.5), sub(high, 0.5)].map((corner) => b.op(ops.Relu, [min(corner, sub(extent, 1))]));
  const onEither = (flags: Value) => b.op(ops.ReduceMax, [flags, [-1]]);
  const least = mul(b.op(ops.Gather, [image, [2]], { axis: -1 }), attrs.int('rpn_min_size', 16));
  const isSmall = onEither(b.op(ops.Less, [add(sub(last, first), 1), least]));
  const isPadding = onEither(b.op(ops.GreaterOrEqual, [cells, b.op(ops.Floor, [div(extent, stride)])]));
  const margin = b.op(ops.Where, [isSmall, mul(least, 0.5), 0]);
  const merits = b.op(ops.Where, [b.op(ops.Or, [isSmall, isPadding]), -1, scores]);
  return reshape(b, concat(b, [sub(first, margin), add(last, margin), merits], -1), [batch, -1, 5]);
}

/** Each image gives the same number of regions, and repeats its survivors where they are too few. */
const proposals: Converter = (call) => {
  const { b, attrs } = call;
  if (attrs.bool('iou_loss', false)) fail('unsupported', 'iou_loss=True is not supported');
  attrs.ignore('output_score');
  const before = attrs.int('rpn_pre_nms_top_n', 6000);
  const after = countIn(attrs, 'rpn_post_nms_top_n', 300);
  const regions = regionsOf(call);
  const [batch, all] = sizesOf(b, regions);
  const count = before > 0 ? smaller(b, all, before) : all;
  const ranked = reordered(b, regions, rankingOf(b, column(b, regions, 4), count));
  const [low, high] = pairAt(b, ranked);
  const everyOne = filled(b, 'bool', vectorOf(b, [batch, count]), 1);
  const picks = survivors(
    b,
    [low, b.op(ops.Add, [high, 1])],
    everyOne,
    undefined,
    attrs.float('threshold', 0.7),
    after,
  );
  const isKept = marked(b, picks, [batch, count]);
  const turns = b.op(ops.Mod, [countTo(b, after), b.op(ops.ReduceSum, [isKept, [1]])]);
  const chosen = reordered(b, ranked, b.op(ops.GatherElements, [rankingOf(b, isKept), turns], { axis: 1 }));
  const images = b.op(ops.Expand, [float(b, countTo(b, batch, 2)), [1, after, 1]]);
  const rows = reshape(b, concat(b, [images, chosen], 2), [-1, 6]);
  return [sliceAxis(b, rows, 1, 0, 5), sliceAxis(b, rows, 1, 5, 6)];
};

export const ANCHORS: Converters = {
  _contrib_MultiBoxDetection: detections,
  _contrib_MultiBoxPrior: priors,
  _contrib_MultiProposal: proposals,
  _contrib_Proposal: proposals,
};
