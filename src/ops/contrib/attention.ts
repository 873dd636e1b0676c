// The attention of encoders, and of decoders from before GroupQueryAttention.

import { LARGEST_FLOAT32 } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import type { Loose } from '../../ir/schema.ts';
import { Attention } from '../attention/attention.ts';
import { packHeads, unpackHeads } from '../attention/heads.ts';
import { countTo } from '../build/coordinates.ts';
import { concat, moveAxis, sliceAxis, stack, unsqueeze, withTrailingAxes } from '../build/shapes.ts';
import { int64, minus, over, plus, type Size, sizeOf, times, vectorOf } from '../build/sizes.ts';
import { Add, Max } from '../elementwise/arithmetic.ts';
import { And, Equal, Less, LessOrEqual, Or, Where } from '../elementwise/logic.ts';
import { MatMul } from '../nn/matmul.ts';
import { Split } from '../tensor/concat.ts';
import { Squeeze } from '../tensor/reshape.ts';
import { Expand } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { withBias } from './activations.ts';
import { domain } from './domain.ts';
import { floatProduct } from './integer-products.ts';

const ATTRS = {
  num_heads: attr.int(),
  unidirectional: attr.bool(false),
  /** 0 stands for the inverse root of a head's size. */
  scale: attr.float(0),
  /** What the mask adds to the score of a key that it hides. */
  mask_filter_value: attr.float(-10000),
};
type Attrs = AttrsOf<typeof ATTRS>;

/** A vector holds where each row ends, and then, if it has two entries for each, where each starts. */
function keysWithin(b: Builder, bounds: Value, batch: Size, total: Size): Value {
  const keys = countTo(b, total);
  const column = (x: Value) => withTrailingAxes(b, int64(b, x), 3);
  const isBefore = b.op(Less, [keys, column(sliceAxis(b, bounds, 0, 0, batch))]);
  const twice = times(b, batch, 2);
  const starts = sliceAxis(b, concat(b, [bounds, bounds], 0), 0, batch, twice);
  const first = b.op(Where, [b.op(Equal, [sizeOf(b, bounds, 0), twice]), column(starts), 0]);
  return b.op(And, [isBefore, b.op(LessOrEqual, [first, keys])]);
}

/** Which keys a mask leaves, in a shape that broadcasts to that of the scores. */
function keysKept(b: Builder, mask: Value, q: Value, total: Size): Value {
  if (mask.rank === 1) return keysWithin(b, mask, sizeOf(b, q, 0), total);
  const isKept = b.op(Less, [0, mask]);
  if (mask.rank === 2) return unsqueeze(b, b.op(Expand, [isKept, vectorOf(b, [total])]), [1, 2]);
  return unsqueeze(b, isKept, [1]);
}

const MASKED_SCORES = 2;

interface Extras {
  readonly mask?: Value;
  readonly bias?: Value;
  /** The keys and the values. */
  readonly past: Loose<Value>;
}

/** Gives the result with its heads packed, all the keys and values, and the scores. */
function attend(b: Builder, [q, k, v]: readonly Value[], { mask, bias, past }: Extras, attrs: Attrs): Value[] {
  const before = past[0] ? sizeOf(b, past[0], 2) : 0;
  const total = plus(b, before, sizeOf(b, k, 2));
  const kept = mask && keysKept(b, mask, q, total);
  const filter = kept && b.op(Where, [kept, b.scalar(q.dtype, 0), attrs.mask_filter_value]);
  let terms = filter ? withBias(b, filter, bias) : bias;
  const is_causal = attrs.unidirectional && q.shape[2] === k.shape[2];
  if (attrs.unidirectional && !is_causal) {
    // The last query sees every key, however many there are.
    const steps = sizeOf(b, q, 2);
    const reach = b.op(Add, [countTo(b, steps, 1), before]);
    const isLast = b.op(Equal, [countTo(b, steps, 1), minus(b, steps, 1)]);
    const visible = b.op(Or, [b.op(LessOrEqual, [countTo(b, total), reach]), isLast]);
    terms = b.op(Where, [visible, terms ?? b.scalar(q.dtype, 0), -Infinity]);
  }
  const [y, keys, values, scores] = b.ops(Attention, [q, k, v, terms, ...past], {
    scale: attrs.scale || undefined,
    qk_matmul_output_mode: MASKED_SCORES,
    is_causal,
  });
  return [packHeads(b, y), keys, values, b.op(Max, [scores, -LARGEST_FLOAT32])];
}

const SELF_ATTRS = { ...ATTRS, do_rotary: attr.bool(false), past_present_share_buffer: attr.bool(false) };

/** `projected` holds the queries, keys and values side by side. The cache has the keys and the values on its first axis. */
function selfAttention(
  b: Builder,
  projected: Value,
  [mask, past, bias]: Loose<Value>,
  attrs: AttrsOf<typeof SELF_ATTRS>,
  widths: readonly number[] = [],
) {
  if (attrs.do_rotary || attrs.past_present_share_buffer || mask?.rank === 4)
    return refuse("'do_rotary', 'past_present_share_buffer' and a mask of rank 4 are not supported");
  const third = over(b, sizeOf(b, projected, 2), 3);
  const edges = [0, widths[0] ?? third, plus(b, widths[0] ?? third, widths[1] ?? third), sizeOf(b, projected, 2)];
  const heads = [0, 1, 2].map((i) =>
    unpackHeads(b, sliceAxis(b, projected, 2, edges[i], edges[i + 1]), attrs.num_heads),
  );
  const [y, keys, values] = attend(
    b,
    heads,
    { mask, bias, past: [0, 1].map((i) => past && b.op(Gather, [past, i])) },
    attrs,
  );
  return widths[1] === widths[2] ? [y, stack(b, [keys, values], 0)] : y;
}

export const ContribAttention = defineExtension({
  domain,
  type: 'Attention',
  inputs: ['x', 'weights', 'bias?', 'mask_index:int?', 'past?', 'attention_bias?'],
  attrs: { ...SELF_ATTRS, qkv_hidden_sizes: attr.ints([]) },
  requiredResults: (operands) => (operands[4] ? 2 : 1),
  dtypes: ([x], { qkv_hidden_sizes: widths }) => (widths[1] === widths[2] ? [x.dtype, x.dtype] : [x.dtype]),
  decompose: (b, [x, weights, bias, ...rest], attrs) =>
    selfAttention(b, withBias(b, b.op(MatMul, [x, weights]), bias), rest, attrs, attrs.qkv_hidden_sizes),
});

export const QAttention = defineExtension({
  domain,
  type: 'QAttention',
  inputs: [
    'x:int',
    'weights:int',
    'bias',
    'x_scale',
    'w_scale',
    'mask_index:int?',
    'x_zero_point:int?',
    'w_zero_point:int?',
    'past?',
  ],
  attrs: SELF_ATTRS,
  requiredResults: (operands) => (operands[8] ? 2 : 1),
  dtypes: ([, , bias]) => [bias.dtype, bias.dtype],
  decompose: (b, [x, weights, bias, xScale, wScale, mask, xZero, wZero, past], attrs) =>
    selfAttention(b, floatProduct(b, [x, xScale, xZero], [weights, wScale, wZero], bias), [mask, past], attrs),
});

/** An operand of rank 5 holds several of the three on its fourth axis. One of rank 4 is by head, and has had its bias. */
function headsOf(b: Builder, operands: Loose<Value>, bias: Value | undefined, count: number): Value[] {
  const given = operands.flatMap((x) => {
    if (x?.rank !== 5) return x ?? [];
    const parts = b.ops(Split, [x], { axis: 3, num_outputs: x === operands[0] ? 3 : 2 });
    return parts.map((part) => packHeads(b, moveAxis(b, b.op(Squeeze, [part, [3]]), 2, 1)));
  });
  if (given.length !== 3 || given.some(({ rank }) => rank < 3))
    fail('ill-typed', 'MultiHeadAttention needs queries, keys and values, of three axes or more');
  const width = sizeOf(b, given[0], 2);
  return given.map((x, i) => {
    const start = times(b, width, i);
    const own = bias && x.rank === 3 ? sliceAxis(b, bias, 0, start, plus(b, start, sizeOf(b, x, 2))) : undefined;
    return unpackHeads(b, withBias(b, x, own), count);
  });
}

export const MultiHeadAttention = defineExtension({
  domain,
  type: 'MultiHeadAttention',
  inputs: ['query', 'key?', 'value?', 'bias?', 'key_padding_mask:int?', 'attention_bias?', 'past_key?', 'past_value?'],
  attrs: ATTRS,
  requiredResults: (operands) => (operands[6] ? 3 : 1),
  dtypes: ([{ dtype }]) => [dtype, dtype, dtype, dtype],
  decompose: (b, [q, k, v, offsets, mask, bias, ...past], attrs) =>
    attend(b, headsOf(b, [q, k, v], offsets, attrs.num_heads), { mask, bias, past }, attrs),
});
