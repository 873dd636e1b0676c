// NON_MAX_SUPPRESSION, which unlike TensorFlow's also drops a box whose overlap equals the threshold.
import { range } from '../../../base/arrays.ts';
import type { Value } from '../../../ir/graph.ts';
import { minus, sizeOf, sizeValue, toSize, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import { realTensor } from '../../tf-ops/converter.ts';
import { ALMOST_ONE, pickSoft } from '../../tf-ops/operators/detection.ts';
import { OPERAND_COUNTS } from '../../tf-ops/registry.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { asTensorFlow } from './tensorflow.ts';

function hard(call: Call, op: string, [boxes, scores, most, overlap, ...rest]: readonly Value[]): Value[] {
  const { b } = call;
  // No overlap is below 0, so the best box then drops all others.
  const limit = b.op(ops.Where, [b.op(ops.Greater, [overlap, 0]), most, b.op(ops.Min, [most, 1])]);
  const threshold = b.op(ops.Mul, [overlap, ALMOST_ONE]);
  return asTensorFlow(call, op, [boxes, scores, limit, threshold, ...rest]).map(realTensor);
}

/** Unlike TensorFlow's soft form, this still drops the boxes that overlap too much. */
function soft({ b }: Call, operands: readonly Value[], sigma: number): Value[] {
  const [picks, scores] = pickSoft(b, operands, sigma, operands[3]);
  return [ops.castTo(b, picks, 'int32'), scores, ops.castTo(b, sizeValue(b, sizeOf(b, picks, 0)), 'int32')];
}

const suppression =
  (op: string): Converter =>
  (call) => {
    const { b } = call;
    const operands = range(OPERAND_COUNTS.get(op) ?? 0).map((i) => call.input(i));
    const sigma = operands[5] ? requireNumber(operands[5], 'soft_nms_sigma') : 0;
    const results = sigma > 0 ? soft(call, operands, sigma) : hard(call, op, operands);
    const pads = vectorOf(b, [0, minus(b, toSize(b, operands[2]), sizeOf(b, results[0], 0))]);
    return results.map((result) => (result.rank === 0 ? result : b.op(ops.Pad, [result, pads])));
  };

export const SUPPRESSION: Converters = {
  NON_MAX_SUPPRESSION_V4: suppression('NonMaxSuppressionV4'),
  NON_MAX_SUPPRESSION_V5: suppression('NonMaxSuppressionV5'),
};
