// Normalisations, softmaxes, and what the loss heads compute at inference.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  filled,
  int64,
  positionsAlong,
  reshape,
  sizesOf,
  square,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';
import type { LossHead } from '../names.ts';

/** Runs `build` with the node's axis and axis `to` swapped. */
function withAxisAt({ b, x }: Call, axis: number, to: number, build: (x: Value) => Value): Value {
  const order = range(x.rank).with(axis, to).with(to, axis);
  return transpose(b, build(transpose(b, x, order)), order);
}

const batchNorm: Converter = (call) => {
  const { b, attrs } = call;
  attrs.ignore('momentum', 'use_global_stats', 'output_mean_var', 'ndev', 'key');
  const [gamma, beta, mean, variance] = range(4, 1).map((position) => call.input(position, 1));
  const [channels] = gamma.shape;
  const ones = () =>
    typeof channels === 'number'
      ? b.constant(Tensor.generate(gamma.dtype, [channels], () => 1))
      : filled(b, gamma.dtype, b.op(ops.Shape, [gamma]), 1);
  const scale = attrs.bool('fix_gamma', true) ? ones() : gamma;
  const epsilon = attrs.float('eps', 1e-3);
  if (call.x.rank < 2) fail('unsupported', 'a batch normalisation of a vector is not supported');
  return withAxisAt(call, call.axis('axis', 1), 1, (x) =>
    b.op(ops.BatchNormalization, [x, scale, beta, mean, variance], { epsilon }),
  );
};

const layerNorm: Converter = (call) => {
  const { b, attrs } = call;
  attrs.ignore('output_mean_var');
  return withAxisAt(call, call.axis('axis', -1), call.x.rank - 1, (x) =>
    b.op(ops.LayerNormalization, [x, call.input(1, 1), call.input(2, 1)], { epsilon: attrs.float('eps', 1e-5) }),
  );
};

/** MXNet 1 has a scale for each group, and MXNet 2 one for each channel. */
const groupNorm: Converter = (call) => {
  const { b, attrs, x } = call;
  attrs.ignore('output_mean_var');
  const num_groups = countIn(attrs, 'num_groups', 1);
  const epsilon = attrs.float('eps', 1e-5);
  const gamma = call.input(1, 1);
  const beta = call.input(2, 1);
  if (gamma.shape[0] !== num_groups) return b.op(ops.GroupNormalization, [x, gamma, beta], { num_groups, epsilon });
  const sizes = sizesOf(b, x);
  const grouped = reshape(b, x, [sizes[0], num_groups, -1]);
  return reshape(b, b.op(ops.InstanceNormalization, [grouped, gamma, beta], { epsilon }), sizes);
};

const l2Normalization: Converter = ({ b, attrs, x }) => {
  const axes = attrs.choice(
    'mode',
    { instance: range(x.rank - 1, 1), channel: [1], spatial: range(x.rank - 2, 2) },
    'instance',
  );
  if (axes.length === 0) fail('ill-typed', `it has too few axes to normalise: ${x.rank}`);
  const energy = b.op(ops.Add, [b.op(ops.ReduceSum, [square(b, x), axes]), attrs.float('eps', 1e-10)]);
  return b.op(ops.Div, [x, b.op(ops.Sqrt, [energy])]);
};

const softmax =
  (op: typeof ops.Softmax, sign = 1): Converter =>
  (call) => {
    const { b, attrs } = call;
    const axis = call.axis('axis', -1);
    const divisor = sign * attrs.float('temperature', 1);
    const x = ops.castTo(b, call.x, call.dtype(call.x.dtype));
    const logits = divisor === 1 ? x : b.op(ops.Div, [x, divisor]);
    if (!attrs.bool('use_length', false)) return b.op(op, [logits], { axis });
    const lengths = int64(b, call.input(1, Math.max(x.rank - 1, 1)));
    const counts = b.op(ops.Less, [positionsAlong(b, x, axis), x.rank > 1 ? unsqueeze(b, lengths, [axis]) : lengths]);
    return b.op(ops.Where, [counts, b.op(op, [b.op(ops.Where, [counts, logits, -Infinity])], { axis }), 0]);
  };

/** Over all that one row of the batch holds. */
function softmaxOfRows({ b, x }: Call): Value {
  if (x.rank === 2) return b.op(ops.Softmax, [x]);
  return reshape(b, b.op(ops.Softmax, [b.op(ops.Flatten, [x], { axis: 1 })]), sizesOf(b, x));
}

export const NORMALIZATIONS: Converters = {
  BatchNorm: batchNorm,
  GroupNorm: groupNorm,
  InstanceNorm: (call) =>
    call.b.op(ops.InstanceNormalization, [call.x, call.input(1), call.input(2)], {
      epsilon: call.attrs.float('eps', 1e-3),
    }),
  L2Normalization: l2Normalization,
  LRN: ({ b, attrs, x }) =>
    b.op(ops.LRN, [x], {
      size: attrs.int('nsize'),
      alpha: attrs.float('alpha', 1e-4),
      beta: attrs.float('beta', 0.75),
      bias: attrs.float('knorm', 2),
    }),
  LayerNorm: layerNorm,
  SoftmaxActivation: ({ b, attrs, x }) =>
    b.op(ops.Softmax, [x], { axis: attrs.choice('mode', { instance: -1, channel: 1 }, 'instance') }),
  _contrib_SyncBatchNorm: batchNorm,
  log_softmax: softmax(ops.LogSoftmax),
  softmax: softmax(ops.Softmax),
  softmin: softmax(ops.Softmax, -1),
};

const OF_GRADIENTS = [
  ...['grad_scale', 'ignore_label', 'use_ignore', 'normalization', 'out_grad', 'smooth_alpha'],
  ...['margin', 'regularization_coefficient', 'use_linear'],
];

const head =
  (predict: Converter = ({ x }) => x): Converter =>
  (call) => {
    call.attrs.ignore(...OF_GRADIENTS);
    return predict(call);
  };

/** Their second operand is a label, which only the gradient needs. */
export const LOSS_HEADS: Readonly<Record<LossHead, Converter>> = {
  LinearRegressionOutput: head(),
  LogisticRegressionOutput: head(({ b, x }) => b.op(ops.Sigmoid, [x])),
  MAERegressionOutput: head(),
  SVMOutput: head(),
  SoftmaxOutput: head((call) => {
    const [byChannel, byLast] = ['multi_output', 'preserve_shape'].map((name) => call.attrs.bool(name, false));
    return byChannel || byLast ? call.b.op(ops.Softmax, [call.x], { axis: byChannel ? 1 : -1 }) : softmaxOfRows(call);
  }),
};
