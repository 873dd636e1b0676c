import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { erased, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { requireRankAtLeast, shapeOfRank } from '../build/types.ts';
import { Neg } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { GatherElements } from '../tensor/gather-scatter.ts';
import { ReduceMean, ReduceSum } from '../tensor/reduce.ts';
import { Squeeze, Unsqueeze } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';
import { LogSoftmax } from './softmax.ts';

const ATTRS = { reduction: attr.oneOf('mean', 'sum', 'none'), ignore_index: attr.optional(attr.int()) };

type Operands = readonly [scores: TensorType, labels: TensorType, weights: TensorType | undefined];

function lossType([scores, labels, weights]: Operands, { reduction }: AttrsOf<typeof ATTRS>, context: InferContext) {
  requireRankAtLeast(scores, 2, 'a loss');
  const shape = scores.shape?.toSpliced(1, 1).map((extent, axis, all) => {
    const given = shapeOfRank(labels, all.length, 'the labels', context)[axis];
    return context.agree(extent, given, 'the shapes of the scores and of the labels');
  });
  if (weights && scores.shape)
    context.agree(shapeOfRank(weights, 1, 'the weights', context)[0], scores.shape[1], 'the weights and the classes');
  return tensorType(scores.dtype, reduction === 'none' ? (shape ?? labels.shape) : []);
}

/** The classes lie along axis 1. A mean divides by the total weight of the labels that count. */
export const NegativeLogLikelihoodLoss = defineOp({
  name: 'NegativeLogLikelihoodLoss',
  inputs: ['scores', 'labels:int', 'weights?'],
  attrs: ATTRS,
  infer: lossType,
  decompose(b, [given, labels, classWeights], { reduction, ignore_index }) {
    const { mul, div } = arithmetic(b);
    const scores = widened(b, given);
    const ignored = ignore_index === undefined ? undefined : b.op(Equal, [castTo(b, labels, 'int64'), ignore_index]);
    const masked = (x: Value) => (ignored ? b.op(Where, [ignored, 0, x]) : x);
    const classes = masked(labels);
    const picked = b.op(GatherElements, [scores, b.op(Unsqueeze, [classes, [1]])], { axis: 1 });
    const plain = masked(b.op(Neg, [b.op(Squeeze, [picked, [1]])]));
    const weights = classWeights && masked(b.op(Gather, [widened(b, classWeights), classes]));
    const losses = weights ? mul(plain, weights) : plain;
    const total = (x: Value) => b.op(ReduceSum, [x], { keepdims: false });
    const mean = () => {
      const counted = weights ?? (ignored && masked(b.scalar(scores.dtype, 1)));
      return counted ? div(total(losses), total(counted)) : b.op(ReduceMean, [losses], { keepdims: false });
    };
    return castTo(b, reduction === 'none' ? losses : reduction === 'sum' ? total(losses) : mean(), given.dtype);
  },
});

/** The second result is the log of the probabilities. */
export const SoftmaxCrossEntropyLoss = defineOp({
  name: 'SoftmaxCrossEntropyLoss',
  inputs: ['scores', 'labels:int', 'weights?'],
  attrs: ATTRS,
  infer: (inputs, attrs, context) => [lossType(inputs, attrs, context), erased(inputs[0])],
  decompose(b, [scores, labels, weights], attrs) {
    const logs = b.op(LogSoftmax, [widened(b, scores)], { axis: 1 });
    const loss = b.op(NegativeLogLikelihoodLoss, [logs, labels, weights && widened(b, weights)], attrs);
    return [loss, logs].map((result) => castTo(b, result, scores.dtype));
  },
});
