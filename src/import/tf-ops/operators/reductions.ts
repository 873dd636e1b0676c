import { normalizeAxis } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { lengthOf } from '../../../ir/types.ts';
import {
  bucketize,
  countTo,
  int64,
  plus,
  reshape,
  reversed,
  type Size,
  sizeOf,
  square,
  toSize,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';

/** No axes means no reduction, and an axis may be named twice. */
const reduction =
  (op: typeof ops.ReduceSum): Converter =>
  ({ b, inputs: [x, given], attrs }) => {
    const keepdims = attrs.bool('keep_dims', false);
    const count = lengthOf(given.tensor);
    if (count === 0) return x;
    const rank = x.tensor.shape?.length ?? 0;
    const known = given.constant && Array.from(given.constant.numbers(), (axis) => (axis < 0 ? axis + rank : axis));
    const axes = known ? [...new Set(known)] : reshape(b, int64(b, given), [-1]);
    return b.op(op, [x, axes], { keepdims, noop_with_empty_axes: count === undefined });
  };

const position =
  (op: typeof ops.ArgMax): Converter =>
  ({ b, inputs: [x, axis], attrs }) => {
    const ordered = x.dtype === 'bool' ? ops.castTo(b, x, 'int32') : x;
    const found = b.op(op, [ordered], { axis: requireNumber(axis, 'the axis'), keepdims: false });
    return ops.castTo(b, found, attrs.dtype('output_type', 'int64'));
  };

const scanning = ({ attrs }: Call) => ({
  exclusive: attrs.bool('exclusive', false),
  reverse: attrs.bool('reverse', false),
});

/** The loss and its gradient. */
function crossEntropy(b: Builder, logits: Value, labels: Value): Value[] {
  const terms = b.op(ops.Mul, [labels, b.op(ops.LogSoftmax, [logits])]);
  const loss = b.op(ops.Neg, [b.op(ops.ReduceSum, [terms, [-1]], { keepdims: false })]);
  return [loss, b.op(ops.Sub, [b.op(ops.Softmax, [logits]), labels])];
}

/** Where a value belongs in a sorted row is how many of its elements it has passed. */
const searchSorted =
  (passes: (b: Builder, value: Value, element: Value) => Value): Converter =>
  ({ b, inputs: [rows, values], attrs }) => {
    const passed = passes(b, unsqueeze(b, values, [2]), unsqueeze(b, rows, [1]));
    return b.op(ops.ReduceSum, [ops.castTo(b, passed, attrs.dtype('out_type', 'int32')), [2]], { keepdims: false });
  };

const countOf = ({ b, attrs }: Call, fed: Value | undefined): Size => (fed ? toSize(b, fed) : attrs.int('k'));

const topK: Converter = (call) => {
  const { b, inputs, attrs } = call;
  // Unsorted results may come in any order, so sorted ones serve.
  attrs.ignore('sorted', 'Tk');
  const [values, indices] = b.ops(ops.TopK, [inputs[0], vectorOf(b, [countOf(call, inputs[1])])]);
  return [values, ops.castTo(b, indices, attrs.dtype('index_type', 'int32'))];
};

/** A tie counts for the target. A row that is not finite, or a target that is no class, gives false. */
const inTopK: Converter = (call) => {
  const { b } = call;
  const [scores, targets, k] = call.inputs;
  const isTarget = b.op(ops.Equal, [unsqueeze(b, int64(b, targets), [1]), countTo(b, sizeOf(b, scores, 1))]);
  const count = (flags: Value) => b.op(ops.ReduceSum, [int64(b, flags), [1]], { keepdims: false });
  const own = b.op(ops.ReduceSum, [b.op(ops.Where, [isTarget, scores, 0]), [1]]);
  const isAhead = b.op(ops.Less, [count(b.op(ops.Greater, [scores, own])), countOf(call, k)]);
  const isSound = b.op(ops.ReduceMin, [b.op(ops.Less, [b.op(ops.Abs, [scores]), Infinity]), [1]], { keepdims: false });
  return b.op(ops.And, [b.op(ops.And, [isAhead, isSound]), b.op(ops.Equal, [count(isTarget), 1])]);
};

export const REDUCTIONS: Converters = {
  Sum: reduction(ops.ReduceSum),
  Mean: reduction(ops.ReduceMean),
  Prod: reduction(ops.ReduceProd),
  Max: reduction(ops.ReduceMax),
  Min: reduction(ops.ReduceMin),
  Any: reduction(ops.ReduceMax),
  All: reduction(ops.ReduceMin),
  EuclideanNorm: reduction(ops.ReduceL2),
  ArgMax: position(ops.ArgMax),
  ArgMin: position(ops.ArgMin),
  L2Loss: ({ b, inputs: [x] }) => b.op(ops.Mul, [b.op(ops.ReduceSum, [square(b, x)], { keepdims: false }), 0.5]),
  Cumsum: (call) => call.b.op(ops.CumSum, [call.inputs[0], int64(call.b, call.inputs[1])], scanning(call)),
  Cumprod: (call) => call.b.op(ops.CumProd, [call.inputs[0], int64(call.b, call.inputs[1])], scanning(call)),
  CumulativeLogsumexp(call) {
    const { b } = call;
    const [x, along] = call.inputs;
    const axis = normalizeAxis(requireNumber(along, 'the axis'), x.rank);
    const { exclusive, reverse } = scanning(call);
    const oriented = (value: Value) => (reverse ? reversed(b, value, axis) : value);
    const sums = b.op(ops.LogCumSumExp, [oriented(x)], { axis });
    return oriented(exclusive ? b.op(ops.Pad, [sums, [1, -1], -Infinity, [axis]]) : sums);
  },
  TopK: topK,
  TopKV2: topK,
  NthElement({ b, inputs: [x, n], attrs }) {
    const count = vectorOf(b, [plus(b, toSize(b, n), 1)]);
    const [ordered] = b.ops(ops.TopK, [x, count], { largest: attrs.bool('reverse', false) });
    return b.op(ops.Gather, [ordered, -1], { axis: -1 });
  },
  InTopK: inTopK,
  InTopKV2: inTopK,
  Bucketize: ({ b, inputs: [x], attrs }) => bucketize(b, x, attrs.floats('boundaries')),
  LowerBound: searchSorted((b, ...pair) => b.op(ops.Greater, pair)),
  UpperBound: searchSorted((b, ...pair) => b.op(ops.Not, [b.op(ops.Less, pair)])),
  SoftmaxCrossEntropyWithLogits: ({ b, inputs: [logits, labels] }) => crossEntropy(b, logits, labels),
  SparseSoftmaxCrossEntropyWithLogits({ b, inputs: [logits, labels], attrs }) {
    attrs.ignore('Tlabels');
    const column = b.op(ops.Unsqueeze, [int64(b, labels), [1]]);
    const picked = b.op(ops.GatherElements, [b.op(ops.LogSoftmax, [logits]), column], { axis: 1 });
    const hot = b.op(ops.Equal, [column, b.op(ops.Range, [0, sizeOf(b, logits, 1), 1])]);
    const loss = b.op(ops.Neg, [b.op(ops.Squeeze, [picked, [1]])]);
    return [loss, b.op(ops.Sub, [b.op(ops.Softmax, [logits]), ops.castTo(b, hot, logits.dtype)])];
  },
};
