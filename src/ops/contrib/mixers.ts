// Layers that mix the steps of a sequence through a state of fixed size.
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import type { Loose } from '../../ir/schema.ts';
import { packHeads, unpackHeads } from '../attention/heads.ts';
import { CausalConvWithState, LinearAttention } from '../attention/stateful-mixers.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { repeatEach, reshape, sliceAxis, swapLast } from '../build/shapes.ts';
import { minus, over, plus, productOf, sizeOf, sizesOf, times } from '../build/sizes.ts';
import { Softplus } from '../elementwise/activations.ts';
import { Exp, Neg, Sigmoid, Sqrt } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { ReduceSumSquare } from '../tensor/reduce.ts';
import { domain } from './domain.ts';

const NO_WINDOW = "a 'state_window' is not supported";

export const ContribCausalConvWithState = defineExtension({
  domain,
  type: 'CausalConvWithState',
  inputs: ['x', 'weights', 'bias?', 'past_state?'],
  attrs: { ...CausalConvWithState.attrs, ndim: attr.int(1), state_window: attr.int(0) },
  requiredResults: () => 2,
  dtypes: ([{ dtype }]) => [dtype, dtype],
  decompose(b, inputs, { ndim, state_window, ...attrs }) {
    if (ndim !== 1) return refuse(`ndim=${ndim} is not supported`);
    return state_window ? refuse(NO_WINDOW) : b.node(CausalConvWithState, inputs, attrs).outputs;
  },
});

const RECURRENCE_ATTRS = {
  update_rule: attr.oneOf('gated_delta', 'linear', 'gated', 'delta'),
  scale: attr.float(0),
  /** Only a hint. */
  chunk_size: attr.int(64),
};

/** Unlike the standard's, it may have fewer heads of queries or of keys than of values, which then share them. */
export const ContribLinearAttention = defineExtension({
  domain,
  type: 'LinearAttention',
  inputs: ['query', 'key', 'value', 'past_state:tensor?', 'decay?', 'beta?'],
  attrs: { ...RECURRENCE_ATTRS, q_num_heads: attr.int(), kv_num_heads: attr.int(), state_window: attr.int(0) },
  requiredResults: () => 2,
  dtypes: ([query, , , past]) => [query.dtype, (past ?? query).dtype],
  decompose(b, [query, key, ...rest], { state_window, ...attrs }) {
    const { q_num_heads, kv_num_heads } = attrs;
    if (state_window) return refuse(NO_WINDOW);
    const counted = over(b, times(b, sizeOf(b, key, 2), q_num_heads), sizeOf(b, query, 2));
    // Where the widths are open, the standard operator's guards hold the keys to this.
    const keyHeads = typeof counted === 'number' ? counted : Math.min(q_num_heads, kv_num_heads);
    const shared = (x: Value, count: number) =>
      count < kv_num_heads ? packHeads(b, repeatEach(b, unpackHeads(b, x, count), 1, kv_num_heads / count)) : x;
    const operands = [shared(query, q_num_heads), shared(key, keyHeads), ...rest];
    return b.ops(LinearAttention, operands, { ...attrs, q_num_heads: Math.max(q_num_heads, kv_num_heads) }).slice(0, 2);
  },
});

const ATTRS = {
  ...RECURRENCE_ATTRS,
  gate_activation: attr.oneOf('none', 'softplus', 'qwen', 'sigmoid', 'kda'),
  gate_lower_bound: attr.float(-5),
  beta_activation: attr.oneOf('none', 'sigmoid'),
  qk_l2_norm: attr.bool(false),
  state_update_capacity: attr.int(0),
};

/** The logarithm of the decay. `given` has heads on its last axis, or on the one before. */
function logDecay(
  b: Builder,
  given: Value,
  isByKey: boolean,
  [logRate, bias]: Loose<Value>,
  attrs: AttrsOf<typeof ATTRS>,
) {
  const { add, mul } = arithmetic(b);
  if (attrs.gate_activation === 'none' || !logRate || !bias) return given;
  const byHead = (x: Value) => (isByKey ? reshape(b, x, [sizeOf(b, logRate, 0), -1]) : x);
  const rate = byHead(b.op(Exp, [logRate]));
  const shifted = add(given, byHead(bias));
  return attrs.gate_activation === 'softplus' || attrs.gate_activation === 'qwen'
    ? mul(b.op(Neg, [rate]), b.op(Softplus, [shifted]))
    : mul(b.op(Sigmoid, [mul(rate, shifted)]), attrs.gate_lower_bound);
}

/** Queries, keys and values that lie side by side, by head. The state gives their sizes. */
function unpacked(b: Builder, all: Value, state: Value): Value[] {
  const [, heads, valueWidth, keyWidth] = sizesOf(b, state);
  const sizes = sizesOf(b, all);
  const end = sizes[all.rank - 1];
  const keys = over(b, minus(b, end, times(b, heads, valueWidth)), 2);
  const edges = [0, keys, plus(b, keys, keys), end];
  return [keyWidth, keyWidth, valueWidth].map((width, i) => {
    const count = i < 2 ? over(b, keys, keyWidth) : heads;
    return reshape(b, sliceAxis(b, all, all.rank - 1, edges[i], edges[i + 1]), sizes.toSpliced(-1, 1, count, width));
  });
}

/** LinearAttention with its gates, on operands by head, of which several values may share a key. Its state is transposed. */
export const GatedDeltaNet = defineExtension({
  domain,
  type: 'GatedDeltaNet',
  inputs: [
    'query',
    'key?',
    'value?',
    'cu_seqlens:int?',
    'decay:tensor?',
    'beta:tensor?',
    'initial_state:tensor?',
    'a_log:tensor?',
    'dt_bias:tensor?',
  ],
  attrs: ATTRS,
  dtypes: ([{ dtype }]) => [dtype, 'float32'],
  decompose(b, [query, key, value, offsets, decay, beta, state, ...gate], attrs) {
    const { add, div } = arithmetic(b);
    if (offsets || attrs.state_update_capacity)
      return refuse("'cu_seqlens' and 'state_update_capacity' are not supported");
    const given = key && value ? [query, key, value] : state && unpacked(b, query, state);
    if (!given || (given[0].rank < 4 && !state)) return refuse("packed operands need 'initial_state'");
    const [q, k, v] = given.map((x) => widened(b, x));
    const leading = q.rank - 2;
    const [keyHeads, heads] = [k, v].map((x) => x.shape[leading]);
    if (typeof keyHeads !== 'number' || typeof heads !== 'number') return refuse('the numbers of heads are not fixed');

    const batch = sizeOf(b, state ?? q, 0);
    const steps = leading === 2 ? sizeOf(b, q, 1) : over(b, sizeOf(b, q, 0), batch);
    const packed = (x: Value) => reshape(b, x, [batch, steps, productOf(b, sizesOf(b, x).slice(leading))]);
    const shared = [q, k].map((x) => {
      const unit = attrs.qk_l2_norm ? div(x, b.op(Sqrt, [add(b.op(ReduceSumSquare, [x, [-1]]), 1e-12)])) : x;
      return packed(unit);
    });
    const forgetting = decay && packed(logDecay(b, widened(b, decay), decay.rank === q.rank, gate, attrs));
    const rate =
      beta && packed(attrs.beta_activation === 'sigmoid' ? b.op(Sigmoid, [widened(b, beta)]) : widened(b, beta));
    const [y, last] = b.ops(LinearAttention, [...shared, packed(v), state && swapLast(b, state), forgetting, rate], {
      q_num_heads: keyHeads,
      kv_num_heads: keyHeads,
      v_num_heads: heads,
      update_rule: attrs.update_rule,
      scale: attrs.scale,
    });
    return [castTo(b, reshape(b, y, sizesOf(b, v)), query.dtype), swapLast(b, last)];
  },
});
