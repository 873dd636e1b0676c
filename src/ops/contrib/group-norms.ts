// Normalisations over groups of channels, with an activation or a gate.
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { widened } from '../build/arithmetic.ts';
import { reshape, unsqueeze, withTrailingAxes } from '../build/shapes.ts';
import { over, sizeOf, sizesOf } from '../build/sizes.ts';
import { Swish } from '../elementwise/activations.ts';
import { Add, Mul, Sigmoid } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { GroupNormalization, RMSNormalization } from '../nn/normalization.ts';
import { withBias } from './activations.ts';
import { domain } from './domain.ts';
import { inLayout } from './fused.ts';

const ATTRS = {
  groups: attr.int(),
  /** Whether Swish follows. */
  activation: attr.bool(),
  epsilon: attr.float(1e-5),
  channels_last: attr.bool(true),
};

function normalized(b: Builder, x: Value, parameters: readonly Value[], attrs: AttrsOf<typeof ATTRS>): Value {
  const { groups: num_groups, epsilon } = attrs;
  const y = inLayout(b, x, attrs.channels_last, (data) =>
    b.op(
      GroupNormalization,
      [data, ...parameters].map((each) => widened(b, each)),
      { num_groups, epsilon },
    ),
  );
  return castTo(b, attrs.activation ? b.op(Swish, [y]) : y, x.dtype);
}

export const GroupNorm = defineExtension({
  domain,
  type: 'GroupNorm',
  inputs: ['x', 'gamma:tensor', 'beta:tensor'],
  attrs: ATTRS,
  decompose: (b, [x, gamma, beta], attrs) => normalized(b, x, [gamma, beta], attrs),
});

/** `skip` may have only a batch and channels. The second result is the sum that was normalised. */
export const SkipGroupNorm = defineExtension({
  domain,
  type: 'SkipGroupNorm',
  inputs: ['x', 'gamma:tensor', 'beta:tensor', 'skip', 'bias?'],
  attrs: ATTRS,
  dtypes: ([x]) => [x.dtype, x.dtype],
  decompose(b, [x, gamma, beta, skip, bias], attrs) {
    const spread = skip.rank === 2 ? unsqueeze(b, skip, attrs.channels_last ? [1, 2] : [2, 3]) : skip;
    const sum = withBias(b, b.op(Add, [x, spread]), bias && withTrailingAxes(b, bias, attrs.channels_last ? 0 : 2));
    return [normalized(b, sum, [gamma, beta], attrs), sum];
  },
});

/** Each run of the last axis that is as long as `scale` is normalised alone. */
export const GatedRMSNorm = defineExtension({
  domain,
  type: 'GatedRMSNorm',
  inputs: ['x', 'scale', 'gate'],
  attrs: { activation: attr.oneOf('silu', 'swish', 'sigmoid'), epsilon: attr.float(1e-5) },
  decompose(b, [x, scale, gate], { activation, epsilon }) {
    const sizes = sizesOf(b, x);
    const width = sizeOf(b, scale, 0);
    const runs = reshape(b, widened(b, x), sizes.toSpliced(-1, 1, over(b, sizes[x.rank - 1], width), width));
    const normal = reshape(b, b.op(RMSNormalization, [runs, widened(b, scale)], { epsilon }), sizes);
    const opening = b.node(activation === 'sigmoid' ? Sigmoid : Swish, [widened(b, gate)]).output;
    return castTo(b, b.op(Mul, [normal, opening]), x.dtype);
  },
});
