import { range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { numberIn, tensorType } from '../../ir/types.ts';
import { shapeOfRank } from '../build/types.ts';
import { lowerNonMaxSuppression } from './lower/non-max-suppression.ts';

const { fround, min, max } = Math;

type Interval = readonly [low: number, high: number];
type Box = readonly [Interval, Interval];

const fromCorners = (a: number, b: number): Interval => [min(a, b), max(a, b)];
const fromCentre = (centre: number, size: number): Interval => [fround(centre - size / 2), fround(centre + size / 2)];

const areaOf = ([[top, bottom], [left, right]]: Box): number =>
  fround(max(fround(bottom - top), 0) * max(fround(right - left), 0));

/** Rounded at each step as float32 would be, since an overlap that equals the threshold is common. */
function intersectionOverUnion(a: Box, b: Box): number {
  const overlap = (axis: number): Interval => [max(a[axis][0], b[axis][0]), min(a[axis][1], b[axis][1])];
  const shared = areaOf([overlap(0), overlap(1)]);
  return shared > 0 ? fround(shared / fround(fround(areaOf(a) + areaOf(b)) - shared)) : 0;
}

/** Gives a row of batch, class and box for each box that is kept. */
export const NonMaxSuppression = defineOp({
  name: 'NonMaxSuppression',
  inputs: ['boxes', 'scores', 'max_output_boxes_per_class:int64?', 'iou_threshold?', 'score_threshold?'],
  attrs: { center_point_box: attr.bool(false) },
  infer([boxes, scores, limit], _, context) {
    const [batch, count, corners] = shapeOfRank(boxes, 3, 'the boxes', context);
    const [scored, classes, candidates] = shapeOfRank(scores, 3, 'the scores', context);
    context.agree(corners, 4, 'the coordinates of a box and 4');
    context.agree(batch, scored, 'the batches of boxes and of scores');
    context.agree(count, candidates, 'the numbers of boxes and of scores');
    const most = dim.min(count, min(max(limit ? (numberIn(limit) ?? Infinity) : 0, 0), dim.MAX_EXTENT));
    return tensorType('int64', [context.fresh({ max: dim.product([batch, classes, most]) }), 3]);
  },
  evaluate([boxes, scores, ...settings], { center_point_box }) {
    const [limit = 0, threshold = 0, lowest] = settings.map((setting) => setting && Number(setting.item()));
    const [batch, classes, count] = scores.dims;
    const coordinates = boxes.numbers();
    const values = scores.numbers();
    const interval = center_point_box ? fromCentre : fromCorners;
    const shapes = range(batch * count).map(
      (i): Box => [
        interval(coordinates[4 * i], coordinates[4 * i + 2]),
        interval(coordinates[4 * i + 1], coordinates[4 * i + 3]),
      ],
    );
    const rows = range(batch * classes).flatMap((row) => {
      const image = Math.floor(row / classes);
      const score = values.subarray(row * count);
      const candidates = range(count).filter((i) => lowest === undefined || score[i] > lowest);
      const kept: number[] = [];
      for (const i of candidates.sort((p, q) => score[q] - score[p])) {
        if (kept.length >= limit) break;
        const box = shapes[image * count + i];
        if (!kept.some((k) => intersectionOverUnion(box, shapes[image * count + k]) > threshold)) kept.push(i);
      }
      return kept.flatMap((i) => [image, row % classes, i]);
    });
    return Tensor.of('int64', [rows.length / 3, 3], rows);
  },
  lower: (operands, { center_point_box }, context) => lowerNonMaxSuppression(operands, center_point_box, context),
});
