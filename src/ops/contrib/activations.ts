import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { Gelu, Softplus, Swish } from '../elementwise/activations.ts';
import { Add, Mul, Sigmoid } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Split } from '../tensor/concat.ts';
import { domain } from './domain.ts';

export const withBias = (b: Builder, x: Value, bias: Value | undefined): Value => (bias ? b.op(Add, [x, bias]) : x);

export const ContribGelu = defineExtension({
  domain,
  type: 'Gelu',
  inputs: ['x'],
  decompose: (b, [x]) => b.op(Gelu, [x]),
});

export const BiasGelu = defineExtension({
  domain,
  type: 'BiasGelu',
  inputs: ['x', 'bias'],
  decompose: (b, [x, bias]) => b.op(Gelu, [withBias(b, x, bias)]),
});

export const FastGelu = defineExtension({
  domain,
  type: 'FastGelu',
  inputs: ['x', 'bias?'],
  decompose: (b, [x, bias]) => b.op(Gelu, [withBias(b, x, bias)], { approximate: 'tanh' }),
});

export const QuickGelu = defineExtension({
  domain,
  type: 'QuickGelu',
  inputs: ['x'],
  attrs: { alpha: attr.float(1.702) },
  decompose: (b, [x], attrs) => b.op(Swish, [x], attrs),
});

/** The second half of the last axis gates the first. */
export const BiasSplitGelu = defineExtension({
  domain,
  type: 'BiasSplitGelu',
  inputs: ['x', 'bias'],
  decompose(b, [x, bias]) {
    const [value, gate] = b.ops(Split, [withBias(b, x, bias)], { axis: -1, num_outputs: 2 });
    return b.op(Mul, [value, b.op(Gelu, [gate])]);
  },
});

export const BiasAdd = defineExtension({
  domain,
  type: 'BiasAdd',
  inputs: ['x', 'bias', 'skip'],
  decompose: (b, [x, bias, skip]) => b.op(Add, [withBias(b, x, bias), skip]),
});

export const GatedAdd = defineExtension({
  domain,
  type: 'GatedAdd',
  inputs: ['x', 'y', 'gate'],
  decompose: (b, [x, y, gate]) => b.op(Add, [x, b.op(Mul, [y, gate])]),
});

/** Gives the decay and, with `b`, the rate of update that LinearAttention takes. */
export const LinearAttentionGate = defineExtension({
  domain,
  type: 'LinearAttentionGate',
  inputs: ['a', 'dt_bias:tensor', 'decay_scale:tensor', 'b?'],
  decompose(b, [x, bias, scale, rate]) {
    const { add, mul } = arithmetic(b);
    const decay = castTo(b, mul(scale, b.op(Softplus, [add(widened(b, x), bias)])), x.dtype);
    return rate ? [decay, b.op(Sigmoid, [rate])] : decay;
  },
});
