// NON_MAX_SUPPRESSION, which unlike TensorFlow's also drops a box whose overlap equals the threshold.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { minus, sizeOf, toSize, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import { realTensor } from '../../tf-ops/converter.ts';
import { ALMOST_ONE } from '../../tf-ops/operators/detection.ts';
import { OPERAND_COUNTS } from '../../tf-ops/registry.ts';
import type { Converter, Converters } from '../call.ts';
import { asTensorFlow } from './tensorflow.ts';

const suppression =
  (op: string): Converter =>
  (call) => {
    const { b } = call;
    const [boxes, scores, most, overlap, ...rest] = range(OPERAND_COUNTS.get(op) ?? 0).map((i) => call.input(i));
    // TensorFlow's soft form drops no box, and TFLite's does.
    if (rest[1] && requireNumber(rest[1], 'soft_nms_sigma') !== 0)
      fail('unsupported', 'soft suppression is not supported');
    // No overlap is below 0, so the best box then drops all others.
    const limit = b.op(ops.Where, [b.op(ops.Greater, [overlap, 0]), most, b.op(ops.Min, [most, 1])]);
    const threshold = b.op(ops.Mul, [overlap, ALMOST_ONE]);
    const results = asTensorFlow(call, op, [boxes, scores, limit, threshold, ...rest]).map(realTensor);
    const pads = vectorOf(b, [0, minus(b, toSize(b, most), sizeOf(b, results[0], 0))]);
    return results.map((result) => (result.rank === 0 ? result : b.op(ops.Pad, [result, pads])));
  };

export const SUPPRESSION: Converters = {
  NON_MAX_SUPPRESSION_V4: suppression('NonMaxSuppressionV4'),
  NON_MAX_SUPPRESSION_V5: suppression('NonMaxSuppressionV5'),
};
