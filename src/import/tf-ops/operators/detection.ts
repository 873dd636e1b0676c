// Non-maximum suppression.
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  asIndex,
  countTo,
  filled,
  minus,
  reshape,
  sizeOf,
  sizesOf,
  smaller,
  square,
  times,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
  zeroWhereZero,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import type { Converter, Converters } from '../converter.ts';

/** A threshold times this is the float32 just below, for kernels that also drop an overlap which equals it. */
export const ALMOST_ONE = 1 - 2 ** -24;

/** The indices of the boxes that are kept, best first, and their scores. */
type Picks = readonly [indices: Value, scores: Value];

function pickHard(b: Builder, [boxes, scores, most, overlap, least]: readonly Value[]): Picks {
  const float = (x: Value, ...axes: number[]) => unsqueeze(b, ops.castTo(b, x, 'float32'), axes);
  const operands = [
    float(boxes, 0),
    float(scores, 0, 1),
    vectorOf(b, [toSize(b, most)]),
    float(overlap, 0),
    // Even with no threshold, a score of NaN or -∞ is never picked.
    float(least ?? b.scalar('float32', -Infinity), 0),
  ];
  const picks = b.op(ops.Gather, [b.op(ops.NonMaxSuppression, operands), 2], { axis: 1 });
  return [picks, b.op(ops.Gather, [scores, picks])];
}

/**
 * Picks the best that is left, again and again. `lower` gives the others' scores after each pick.
 * A negative score that it brings nearer to zero keeps its turn, since the kernels update only the best candidate.
 */
function pickInTurn(
  b: Builder,
  [scores, most, least]: readonly Value[],
  lower: (b: Builder, scores: Value, pick: Value) => Value,
): Picks {
  if (scores.tensor.shape?.[0] === 0) return [b.ints([]), scores];
  const live = (inner: Builder, given: Value) => {
    const state = inner.op(ops.Where, [inner.op(ops.Greater, [given, least]), given, -Infinity]);
    // With one more, there is a maximum though there are no boxes.
    const best = inner.op(ops.ReduceMax, [inner.op(ops.Pad, [state, [0, 1], -Infinity])], { keepdims: false });
    return { state: [state], condition: inner.op(ops.Greater, [best, -Infinity]) };
  };
  const start = live(b, scores);
  const { collected } = ops.buildWhile(b, { limit: asIndex(b, most), ...start }, (inner, [left]) => {
    const pick = inner.op(ops.ArgMax, [inner.op(ops.Min, [left, ...start.state])], { keepdims: false });
    const isPick = inner.op(ops.Equal, [countTo(inner, sizeOf(inner, left, 0)), pick]);
    const next = inner.op(ops.Where, [isPick, -Infinity, lower(inner, left, pick)]);
    return { ...live(inner, next), collected: [pick, inner.op(ops.Gather, [left, pick])] };
  });
  return [collected[0], collected[1]];
}

/** Each box's intersection with one of them, over their union. */
function overlapsWith(b: Builder, boxes: Value, pick: Value): Value {
  const { add, sub, div, min, max } = arithmetic(b);
  const corners = b.ops(ops.Split, [boxes], { axis: 1, num_outputs: 2 });
  const [low, high] = [min, max].map((extreme) => extreme(corners[0], corners[1]));
  const area = (from: Value, to: Value) => b.op(ops.ReduceProd, [max(sub(to, from), 0), [-1]], { keepdims: false });
  const own = (x: Value) => b.op(ops.Gather, [x, pick]);
  const areas = area(low, high);
  const shared = area(max(low, own(low)), min(high, own(high)));
  return zeroWhereZero(b, shared, div(shared, sub(add(areas, own(areas)), shared)));
}

/** A pick lowers the scores of the boxes that it overlaps. It drops only those whose overlap reaches `cutoff`. */
export const pickSoft = (
  b: Builder,
  [boxes, scores, most, , least]: readonly Value[],
  sigma: number,
  cutoff?: Value,
): Picks =>
  pickInTurn(b, [scores, most, least], (inner, left, pick) => {
    const overlaps = overlapsWith(inner, inner.local(boxes), pick);
    const exponents = inner.op(ops.Mul, [square(inner, overlaps), -0.5 / sigma]);
    const lowered = inner.op(ops.Mul, [left, inner.op(ops.Exp, [exponents])]);
    return cutoff ? inner.op(ops.Where, [inner.op(ops.Less, [overlaps, cutoff]), lowered, -Infinity]) : lowered;
  });

/** Each version adds operands, and gives some of the indices, their scores and their count. */
const suppression =
  (...wanted: readonly ('indices' | 'scores' | 'count')[]): Converter =>
  ({ op, b, inputs, attrs }) => {
    attrs.ignore('T_threshold');
    const sigma = inputs[5] ? requireNumber(inputs[5], 'soft_nms_sigma') : 0;
    const fixed = op === 'NonMaxSuppression' ? [b.scalar('float32', attrs.float('iou_threshold', 0.5))] : [];
    const [picks, scores] = sigma > 0 ? pickSoft(b, inputs, sigma) : pickHard(b, [...inputs, ...fixed]);
    const limit = toSize(b, inputs[2]);
    const count = sizeOf(b, picks, 0);
    const pads = attrs.bool('pad_to_max_output_size', false) && vectorOf(b, [0, minus(b, limit, count)]);
    const padded = (x: Value) => (pads ? b.op(ops.Pad, [x, pads]) : x);
    const results = {
      indices: padded(ops.castTo(b, picks, 'int32')),
      scores: padded(scores),
      count: ops.castTo(b, count, 'int32'),
    };
    return wanted.map((name) => results[name]);
  };

/** Each class of each image is suppressed alone. The best survivors of an image are kept, and padded with zeros. */
const combined: Converter = ({ b, inputs: [given, scores, perClass, inAll, overlap, least], attrs }) => {
  const [batch, count, classes] = sizesOf(b, scores);
  const groups = times(b, batch, classes);
  const candidates = times(b, classes, count);
  const limit = toSize(b, perClass);
  const boxes = b.op(ops.Expand, [transpose(b, given, [0, 2, 1, 3]), vectorOf(b, [1, classes, 1, 1])]);
  const grouped = reshape(b, transpose(b, scores, [0, 2, 1]), [groups, 1, count]);
  const thresholds = [overlap, least].map((threshold) => unsqueeze(b, threshold, [0]));
  const picks = b.op(ops.NonMaxSuppression, [
    reshape(b, boxes, [groups, count, 4]),
    grouped,
    vectorOf(b, [limit]),
    ...thresholds,
  ]);
  const blank = filled(b, 'float32', b.op(ops.Shape, [grouped]), -Infinity);
  const survivors = reshape(b, b.op(ops.ScatterND, [blank, picks, b.op(ops.GatherND, [grouped, picks])]), [
    batch,
    candidates,
  ]);
  const total = attrs.bool('pad_per_class', false)
    ? smaller(b, toSize(b, inAll), times(b, limit, classes))
    : toSize(b, inAll);
  const padded = b.op(ops.Pad, [survivors, vectorOf(b, [0, 0, 0, total]), -Infinity]);
  const [best, found] = b.ops(ops.TopK, [padded, vectorOf(b, [total])]);
  const valid = b.op(ops.Greater, [best, -Infinity]);
  const places = b.op(ops.Where, [valid, found, 0]);
  const chosen = b.op(ops.GatherND, [reshape(b, boxes, [batch, candidates, 4]), unsqueeze(b, places, [2])], {
    batch_dims: 1,
  });
  const clipped = attrs.bool('clip_boxes', true) ? b.op(ops.Clip, [chosen, 0, 1]) : chosen;
  return [
    b.op(ops.Where, [unsqueeze(b, valid, [2]), clipped, 0]),
    b.op(ops.Where, [valid, best, 0]),
    ops.castTo(b, b.op(ops.Div, [places, count]), 'float32'),
    b.op(ops.ReduceSum, [ops.castTo(b, valid, 'int32'), [1]], { keepdims: false }),
  ];
};

export const DETECTION: Converters = {
  NonMaxSuppressionWithOverlaps({ b, inputs: [overlaps, scores, most, overlap, least] }) {
    const [picks] = pickInTurn(b, [scores, most, least], (inner, left, pick) => {
      const isCovered = inner.op(ops.Greater, [inner.op(ops.Gather, [overlaps, pick], { axis: 1 }), overlap]);
      return inner.op(ops.Where, [isCovered, -Infinity, left]);
    });
    return ops.castTo(b, picks, 'int32');
  },
  NonMaxSuppression: suppression('indices'),
  NonMaxSuppressionV2: suppression('indices'),
  NonMaxSuppressionV3: suppression('indices'),
  NonMaxSuppressionV4: suppression('indices', 'count'),
  NonMaxSuppressionV5: suppression('indices', 'scores', 'count'),
  CombinedNonMaxSuppression: combined,
};
