// Non-maximum suppression.
import { fail } from '../../../base/errors.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  filled,
  minus,
  reshape,
  sizeOf,
  sizesOf,
  smaller,
  times,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import type { Converter, Converters } from '../converter.ts';

/** Each version adds operands, and gives some of the indices, their scores and their count. */
const suppression =
  (...wanted: readonly ('indices' | 'scores' | 'count')[]): Converter =>
  ({ b, inputs: [boxes, scores, most, overlap, least, sigma], attrs }) => {
    attrs.ignore('T_threshold');
    if (sigma && requireNumber(sigma, 'soft_nms_sigma') !== 0) fail('unsupported', 'soft suppression is not supported');
    const float = (x: Value | undefined, ...axes: number[]) => x && unsqueeze(b, ops.castTo(b, x, 'float32'), axes);
    const limit = toSize(b, most);
    const operands = [
      float(boxes, 0),
      float(scores, 0, 1),
      vectorOf(b, [limit]),
      float(overlap, 0),
      // Even with no threshold, a score of NaN or -∞ is never picked.
      float(least ?? b.scalar('float32', -Infinity), 0),
    ];
    const picks = b.op(ops.Gather, [b.op(ops.NonMaxSuppression, operands), 2], { axis: 1 });
    const count = sizeOf(b, picks, 0);
    const pads = attrs.bool('pad_to_max_output_size', false) && vectorOf(b, [0, minus(b, limit, count)]);
    const padded = (x: Value) => (pads ? b.op(ops.Pad, [x, pads]) : x);
    const results = {
      indices: padded(ops.castTo(b, picks, 'int32')),
      scores: padded(b.op(ops.Gather, [scores, picks])),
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
  NonMaxSuppressionV2: suppression('indices'),
  NonMaxSuppressionV3: suppression('indices'),
  NonMaxSuppressionV4: suppression('indices', 'count'),
  NonMaxSuppressionV5: suppression('indices', 'scores', 'count'),
  CombinedNonMaxSuppression: combined,
};
