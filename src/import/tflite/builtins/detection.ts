// TFLite_Detection_PostProcess: decodes an SSD's boxes and suppresses those that overlap.
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  minus,
  reshape,
  sizeOf,
  sliceAxis,
  smaller,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import type { Call } from '../call.ts';
import { withRank } from './weights.ts';

/** One row for each detection. */
type Detections = readonly [anchors: Value, classes: Value, scores: Value];

/** From offsets against anchors, both as centre and size, to corners. */
function decodeBoxes(b: Builder, encodings: Value, anchors: Value, attrs: Attributes): Value {
  const scales = ['y', 'x', 'h', 'w'].map((name) => attrs.float(`${name}_scale`));
  const halves = (x: Value) => [sliceAxis(b, x, 1, 0, 2), sliceAxis(b, x, 1, 2, 4)];
  // Keypoints may follow the first four numbers.
  const [shift, growth] = halves(b.op(ops.Div, [sliceAxis(b, encodings, 1, 0, 4), scales]));
  const [origin, size] = halves(anchors);
  const centre = b.op(ops.Add, [b.op(ops.Mul, [shift, size]), origin]);
  const reach = b.op(ops.Mul, [b.op(ops.Exp, [growth]), b.op(ops.Mul, [size, 0.5])]);
  return concat(b, [b.op(ops.Sub, [centre, reach]), b.op(ops.Add, [centre, reach])], 1);
}

/** The float32 just below. TFLite keeps a score that equals its threshold, and NonMaxSuppression does not. */
function justBelow(value: number): number {
  // The numbers nearest to zero are denormal, and some runtimes flush those.
  if (value === 0) return -(2 ** -126);
  const float = Float32Array.of(value);
  new Int32Array(float.buffer)[0] -= Math.sign(value);
  return float[0];
}

function positive(attrs: Attributes, name: string, fallback?: number): number {
  const count = attrs.int(name, fallback);
  return count >= 1 && count <= 2 ** 16 ? count : fail('invalid-model', `${name} is ${count}`);
}

export function detectionPostProcess(call: Call, attrs: Attributes): Value[] {
  const { b } = call;
  const most = positive(attrs, 'max_detections');
  const perBox = positive(attrs, 'max_classes_per_detection');
  const classCount = positive(attrs, 'num_classes');
  const perClass = attrs.int('detections_per_class', 100);
  const thresholds = [attrs.float('nms_iou_threshold'), justBelow(attrs.float('nms_score_threshold'))];
  const [encodings, predictions] = [0, 1].map((i) =>
    b.op(ops.Squeeze, [withRank(call.input(i), 3, 'an operand'), [0]]),
  );
  const boxes = decodeBoxes(b, encodings, withRank(call.input(2), 2, 'the anchors'), attrs);
  // A first column may be the background's.
  const columns = sizeOf(b, predictions, 1);
  const scores = sliceAxis(b, predictions, 1, minus(b, columns, classCount), columns);

  /** For scores as [classes, boxes], the class and the box of each survivor. */
  const suppress = (byClass: Value, limit: number) => {
    const settings = [[limit], ...thresholds.map((threshold) => Tensor.vector('float32', [threshold]))];
    const picks = b.op(ops.NonMaxSuppression, [unsqueeze(b, boxes, [0]), unsqueeze(b, byClass, [0]), ...settings]);
    return sliceAxis(b, picks, 1, 1, 3);
  };
  const column = (x: Value, index: number) => b.op(ops.Gather, [x, index], { axis: 1 });

  const eachClassAlone = (): Detections => {
    const byClass = transpose(b, scores, [1, 0]);
    const picks = suppress(byClass, perClass);
    const count = vectorOf(b, [smaller(b, sizeOf(b, picks, 0), most)]);
    const [best, order] = b.ops(ops.TopK, [b.op(ops.GatherND, [byClass, picks]), count]);
    const chosen = b.op(ops.Gather, [picks, order]);
    return [column(chosen, 1), column(chosen, 0), best];
  };
  const byBestClass = (): Detections => {
    const anchors = column(
      suppress(unsqueeze(b, b.op(ops.ReduceMax, [scores, [1]], { keepdims: false }), [0]), most),
      1,
    );
    if (perBox > classCount) fail('unsupported', 'max_classes_per_detection is more than num_classes');
    const [best, classes] = b.ops(ops.TopK, [b.op(ops.Gather, [scores, anchors]), [perBox]]);
    const repeated = b.op(ops.Expand, [unsqueeze(b, anchors, [1]), [1, perBox]]);
    return [reshape(b, repeated, [-1]), reshape(b, classes, [-1]), reshape(b, best, [-1])];
  };

  const isRegular = attrs.bool('use_regular_nms', false);
  const [anchors, classes, best] = isRegular ? eachClassAlone() : byBestClass();
  const found = sizeOf(b, anchors, 0);
  const rows = most * perBox;
  const padded = (x: Value, ...trailing: number[]) => {
    const full = b.op(ops.Pad, [x, vectorOf(b, [0, minus(b, rows, found)]), undefined, [0]]);
    return reshape(b, full, [1, rows, ...trailing]);
  };
  const count = b.op(ops.Div, [vectorOf(b, [found]), isRegular ? 1 : perBox]);
  const float = (x: Value) => ops.castTo(b, x, 'float32');
  return [padded(b.op(ops.Gather, [boxes, anchors]), 4), padded(float(classes)), padded(best), float(count)];
}
