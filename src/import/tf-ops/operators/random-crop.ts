// SampleDistortedBoundingBox. Every attempt is drawn at once, and the first that is acceptable is taken.
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder, Input } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { arithmetic, concat, reshape, sliceAxis, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converters } from '../converter.ts';
import { draw } from './random.ts';

const MAX_ATTEMPTS = 2 ** 16;

const allOf = (b: Builder, ...tests: Value[]): Value => tests.reduce((all, test) => b.op(ops.And, [all, test]));
const atMost = (b: Builder, x: Input, y: Input): Value => b.op(ops.LessOrEqual, [x, y]);

/** A row of (top, left, bottom, right) in whole pixels for each attempt, and whether it keeps to the limits. */
function attempts(call: Call, height: Value, width: Value) {
  const { b, attrs } = call;
  const { add, sub, mul, div, min } = arithmetic(b);
  const [floor, round] = [ops.Floor, ops.Round].map((op) => (x: Value) => b.op(op, [x]));
  const count = attrs.int('max_attempts', 100);
  if (count < 1 || count > MAX_ATTEMPTS) fail('limit', `max_attempts=${count} is too many, or too few`);
  const noise = draw(call, 'uniform', b.ints([count, 4]), 'float32');
  const [forRatio, forRows, forTop, forLeft] = b.ops(ops.Split, [noise], { axis: 1, num_outputs: 4 });

  const [narrowest, widest] = attrs.floats('aspect_ratio_range', [0.75, 1.33]);
  const ratio = add(mul(forRatio, widest - narrowest), narrowest);
  const [least, most] = attrs.floats('area_range', [0.05, 1]).map((share) => mul(mul(height, width), share));
  const rowsFor = (area: Value) => round(b.op(ops.Sqrt, [div(area, ratio)]));
  const tallest = min(min(rowsFor(most), floor(div(add(width, 0.5), ratio))), height);
  const shortest = min(rowsFor(least), tallest);
  const rows = add(shortest, floor(mul(forRows, add(sub(tallest, shortest), 1))));
  const columns = round(mul(rows, ratio));

  const top = floor(mul(forTop, sub(height, rows)));
  const left = floor(mul(forLeft, sub(width, columns)));
  const area = mul(rows, columns);
  return {
    crops: concat(b, [top, left, add(top, rows), add(left, columns)], 1),
    fits: allOf(b, atMost(b, least, area), atMost(b, area, most), atMost(b, columns, width), atMost(b, 1, area)),
  };
}

/** Whether each crop holds that share of at least one of the objects. */
function covers(b: Builder, crops: Value, objects: Value, share: Input): Value {
  const { sub, div, min, max } = arithmetic(b);
  const corners = (boxes: Value) => b.ops(ops.Split, [boxes], { axis: -1, num_outputs: 2 });
  const area = (from: Value, to: Value) => b.op(ops.ReduceProd, [max(sub(to, from), 0), [-1]], { keepdims: false });
  const [[start, end], [from, to]] = [unsqueeze(b, crops, [1]), objects].map(corners);
  const size = area(from, to);
  const enough = allOf(b, atMost(b, 1, size), atMost(b, share, div(area(max(start, from), min(end, to)), size)));
  return b.op(ops.ReduceMax, [enough, [1]]);
}

function sampleCrop(call: Call): Value[] {
  const { b, attrs } = call;
  const [size, boxes, fedShare] = call.inputs;
  const sides = ops.castTo(b, sliceAxis(b, size, 0, 0, 2), 'float32');
  const [height, width] = b.ops(ops.Split, [sides], { num_outputs: 2 });
  const { crops, fits } = attempts(call, height, width);
  const scale = concat(b, [sides, sides], 0);
  const whole = b.constant(Tensor.of('float32', [1, 4], [0, 0, 1, 1]));
  // Without this, having no boxes is an error.
  attrs.ignore('use_image_if_no_bounding_boxes');
  const fallback = b.op(ops.Mul, [whole, ops.castTo(b, b.op(ops.Equal, [b.op(ops.Size, [boxes]), 0]), 'float32')]);
  const objects = b.op(ops.Floor, [b.op(ops.Mul, [concat(b, [reshape(b, boxes, [-1, 4]), fallback], 0), scale])]);
  const accepted = allOf(b, fits, covers(b, crops, objects, fedShare ?? attrs.float('min_object_covered', 0.1)));
  const ranks = b.op(ops.Pad, [ops.castTo(b, reshape(b, accepted, [-1]), 'int32'), [0, 1], 1]);
  const candidates = concat(b, [crops, b.op(ops.Mul, [whole, scale])], 0);
  const crop = b.op(ops.Gather, [candidates, b.op(ops.ArgMax, [ranks], { keepdims: false })]);
  const [start, end] = b.ops(ops.Split, [ops.castTo(b, crop, 'int64')], { num_outputs: 2 });
  return [
    ...[vectorOf(b, [start, 0]), vectorOf(b, [b.op(ops.Sub, [end, start]), -1])].map((vector) =>
      ops.castTo(b, vector, size.dtype),
    ),
    unsqueeze(b, b.op(ops.Div, [crop, scale]), [0, 1]),
  ];
}

export const RANDOM_CROP: Converters = {
  SampleDistortedBoundingBox: sampleCrop,
  SampleDistortedBoundingBoxV2: sampleCrop,
};
