// Mixtures of experts. Each token goes through the `k` dense networks that its router scores highest.
import { fail } from '../../base/errors.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { reshape, unsqueeze, withTrailingAxes } from '../build/shapes.ts';
import { sizeOf, sizesOf } from '../build/sizes.ts';
import { buildScan } from '../control/regions.ts';
import { Clip, Gelu, Relu, Swish } from '../elementwise/activations.ts';
import { castTo } from '../elementwise/cast.ts';
import { MatMul } from '../nn/matmul.ts';
import { Softmax } from '../nn/softmax.ts';
import { Split } from '../tensor/concat.ts';
import { GatherElements } from '../tensor/gather-scatter.ts';
import { Squeeze } from '../tensor/reshape.ts';
import { TopK } from '../tensor/select.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { withBias } from './activations.ts';
import { GatherBlockQuantized } from './blocks.ts';
import { domain } from './domain.ts';

const ATTRS = {
  k: attr.int(1),
  /** Whether the shares of the chosen experts sum to 1, in place of those of all. */
  normalize_routing_weights: attr.bool(false),
  use_sparse_mixer: attr.bool(false),
  activation_type: attr.oneOf('relu', 'gelu', 'silu', 'identity', 'swiglu'),
  activation_alpha: attr.float(1),
  activation_beta: attr.float(0),
  /** How the first layer holds SwiGLU's gate and its value: 1 in turns, and 2 in halves. */
  swiglu_fusion: attr.int(0),
  swiglu_limit: attr.optional(attr.float()),
};
type Attrs = AttrsOf<typeof ATTRS>;

interface Layer {
  /** A matrix for each of some experts, with a row for each unit. */
  weightsOf(b: Builder, experts: Value): Value;
  readonly bias?: Value;
}

function swiglu(b: Builder, x: Value, { swiglu_fusion, swiglu_limit: limit, ...attrs }: Attrs): Value {
  const { add, mul, min } = arithmetic(b);
  const [gate, value] =
    swiglu_fusion === 2
      ? b.ops(Split, [x], { axis: 1, num_outputs: 2 })
      : [0, 1].map((start) => b.op(Slice, [x, [start], [2n ** 63n - 1n], [1], [2]]));
  const opening = b.op(Swish, [limit === undefined ? gate : min(gate, limit)], { alpha: attrs.activation_alpha });
  return mul(opening, add(limit === undefined ? value : b.op(Clip, [value, -limit, limit]), attrs.activation_beta));
}

const ACTIVATIONS: Record<Attrs['activation_type'], (b: Builder, x: Value, attrs: Attrs) => Value> = {
  identity: (_, x) => x,
  relu: (b, x) => b.op(Relu, [x]),
  gelu: (b, x) => b.op(Gelu, [x], { approximate: 'tanh' }),
  silu: (b, x) => b.op(Swish, [x]),
  swiglu,
};

/** A step for each token, so that only its experts' weights are read. */
function mixture(b: Builder, x: Value, scores: Value, [first, second]: readonly Layer[], attrs: Attrs) {
  if (attrs.use_sparse_mixer) return refuse('use_sparse_mixer=1 is not supported');
  const logits = widened(b, scores);
  const [best, experts] = b.ops(TopK, [logits, [attrs.k]]);
  const shares = attrs.normalize_routing_weights
    ? b.op(Softmax, [best])
    : b.op(GatherElements, [b.op(Softmax, [logits]), experts], { axis: 1 });
  const tokens = reshape(b, widened(b, x), [sizeOf(b, scores, 0), sizeOf(b, x, -1)]);
  const operands = { state: [], sliced: [tokens, experts, shares], allow_empty: true };
  const { collected } = buildScan(b, operands, (step, _, [token, chosen, share]) => {
    const apply = ({ weightsOf, bias }: Layer, rows: Value) => {
      const columns = step.op(MatMul, [widened(step, weightsOf(step, chosen)), withTrailingAxes(step, rows, 1)]);
      return withBias(step, step.op(Squeeze, [columns, [2]]), bias && widened(step, step.op(Gather, [bias, chosen])));
    };
    const hidden = ACTIVATIONS[attrs.activation_type](step, apply(first, token), attrs);
    return { collected: [step.op(MatMul, [share, apply(second, hidden)])] };
  });
  return reshape(b, castTo(b, collected[0], x.dtype), sizesOf(b, x));
}

export const MoE = defineExtension({
  domain,
  type: 'MoE',
  inputs: ['x', 'router_logits', 'fc1_weights', 'fc1_bias?', 'fc2_weights', 'fc2_bias?'],
  attrs: ATTRS,
  decompose(b, [x, scores, weights1, bias1, weights2, bias2], attrs) {
    const layer = (weights: Value, bias?: Value): Layer => ({
      weightsOf: (step, experts) => step.op(Gather, [weights, experts]),
      bias,
    });
    return mixture(b, x, scores, [layer(weights1, bias1), layer(weights2, bias2)], attrs);
  },
});

/** The weights are packed along their rows, with a scale for each row or for each block of one. The shares always sum to 1. */
export const QMoE = defineExtension({
  domain,
  type: 'QMoE',
  inputs: [
    'x',
    'router_logits',
    'fc1_weights:int',
    'fc1_scales:tensor',
    'fc1_bias?',
    'fc2_weights:int',
    'fc2_scales:tensor',
    'fc2_bias?',
    'fc3_weights:int?',
    'fc3_scales:tensor?',
    'fc3_bias?',
    'fc1_zero_points:int?',
    'fc2_zero_points:int?',
  ],
  attrs: {
    ...ATTRS,
    expert_weight_bits: attr.int(4),
    block_size: attr.int(0),
    accuracy_level: attr.int(0),
    quant_type: attr.oneOf('int'),
    weights_prepacked: attr.int(-1),
  },
  decompose(b, [x, scores, codes1, scales1, bias1, codes2, scales2, bias2, third, , , zero1, zero2], attrs) {
    const { expert_weight_bits: bits } = attrs;
    if (third) return refuse('a third layer is not supported');
    if (attrs.weights_prepacked > 0) return refuse('weights that are prepacked for a GPU are not supported');
    const layer = (codes: Value, given: Value, zero?: Value, bias?: Value): Layer => {
      const bytes = codes.shape[2];
      if (typeof bytes !== 'number' || (zero && zero.rank < 3))
        fail('unsupported', 'weights of an open size, and a zero point for each row, are not supported');
      const scales = widened(b, given.rank < 3 ? unsqueeze(b, given, [2]) : given);
      const block_size = (given.rank === 3 && attrs.block_size) || (bytes * 8) / bits;
      const layout = { bits, block_size, quantize_axis: 2 };
      return {
        weightsOf: (step, experts) => step.op(GatherBlockQuantized, [codes, experts, scales, zero], layout),
        bias,
      };
    };
    return mixture(b, x, scores, [layer(codes1, scales1, zero1, bias1), layer(codes2, scales2, zero2, bias2)], {
      ...attrs,
      normalize_routing_weights: true,
    });
  },
});
