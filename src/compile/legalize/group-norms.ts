// A group normalisation is written with each group as one row, which would put a convolution's results in another order,
// and back. Moments that are taken by channel first leave the tensor as it lies.
import { range, sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { producerOf } from '../../ir/graph.ts';
import { arithmetic, broadcastAlong, Extents } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { soleProducer } from '../../passes/match.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';

const hasChannels = ({ dtype, shape }: Value): boolean =>
  dtype === 'float32' && shape.length > 2 && typeof shape[1] === 'number' && shape[1] > 0;

/** The scale and the bias have an entry for each channel. */
function normalized(b: Builder, [x, scale, bias]: readonly Value[], groups: number, epsilon: number): Value {
  const { add, sub, mul, div } = arithmetic(b);
  const sizes = new Extents(b);
  const [batch, channels, ...positions] = sizes.of(x);
  const grouped = [batch, groups, dim.floorDiv(channels, groups)];
  const groupMean = (terms: Value) => {
    const byChannel = sizes.reshape(b.op(ops.ReduceMean, [terms, range(positions.length, 2)]), grouped);
    const repeated = b.op(ops.Expand, [b.op(ops.ReduceMean, [byChannel, [2]]), sizes.vector(grouped)]);
    return sizes.reshape(repeated, [batch, channels, ...positions.map(() => 1)]);
  };
  const mean = groupMean(x);
  // The result has a difference of its own, which is cheaper to compute again than to store.
  const deviation = sub(mean, x);
  const spread = b.op(ops.Sqrt, [add(groupMean(mul(deviation, deviation)), epsilon)]);
  return add(mul(sub(x, mean), div(broadcastAlong(b, scale, 1, x), spread)), broadcastAlong(b, bias, 1, x));
}

const groupsByChannel = defineRule('groups-by-channel', ops.GroupNormalization, (node, b) => {
  const { num_groups, epsilon, stash_type } = node.attrs;
  const suits = hasChannels(node.input(0)) && stash_type !== 'float64';
  return suits ? normalized(b, node.operands, num_groups, epsilon) : undefined;
});

/** As PyTorch exports it: an instance normalisation of the groups, between two reshapes. */
const instancesByChannel = defineRule('instances-by-channel', ops.Reshape, (node, b) => {
  const norm = soleProducer(node.input(0), ops.InstanceNormalization);
  const x = norm && producerOf(norm.input(0), ops.Reshape)?.input(0);
  if (!norm || !x || !hasChannels(x) || !sameItems(x.shape, node.output.shape)) return undefined;
  const [batch, groups] = norm.output.shape;
  const channels = Number(x.shape[1]);
  if (batch !== x.shape[0] || typeof groups !== 'number' || channels % groups !== 0) return undefined;
  const groupOf = range(channels).map((channel) => Math.floor(channel / (channels / groups)));
  const vectors = norm.operands.slice(1).map((vector) => b.op(ops.Gather, [vector, groupOf]));
  return normalized(b, [x, ...vectors], groups, norm.attrs.epsilon);
});

export const groupNormRules: readonly Rule[] = [groupsByChannel, instancesByChannel];
