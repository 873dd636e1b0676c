// Causal attention with a cache that is filled from the front, to a length of its own in each row of the batch.
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import type { Loose } from '../../ir/schema.ts';
import { tensorType } from '../../ir/types.ts';
import { Attention } from '../attention/attention.ts';
import { agreeShapes, packHeads, unpackHeads } from '../attention/heads.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { requireUpTo } from '../build/checks.ts';
import { countTo } from '../build/coordinates.ts';
import { concat, reshape, sliceAxis, withTrailingAxes } from '../build/shapes.ts';
import {
  asIndex,
  filled,
  int64,
  larger,
  minus,
  plus,
  type Size,
  sizeOf,
  sizesOf,
  sizeValue,
  vectorOf,
} from '../build/sizes.ts';
import { shapeOfRank } from '../build/types.ts';
import { buildIf } from '../control/regions.ts';
import { And, Equal, Less, LessOrEqual, Where } from '../elementwise/logic.ts';
import { RMSNormalization } from '../nn/normalization.ts';
import { Split } from '../tensor/concat.ts';
import { GatherElements } from '../tensor/gather-scatter.ts';
import { Pad } from '../tensor/pad.ts';
import { ReduceMin } from '../tensor/reduce.ts';
import { Flatten } from '../tensor/reshape.ts';
import { Expand } from '../tensor/shape.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { domain } from './domain.ts';
import { rotate } from './rotary.ts';

const ATTRS = {
  num_heads: attr.int(),
  kv_num_heads: attr.int(),
  /** 0 stands for the inverse root of a head's size. */
  scale: attr.float(0),
  softcap: attr.float(0),
  causal: attr.bool(true),
  /** How many keys a query sees, its own among them. */
  local_window_size: attr.int(-1),
  /** Whether the cache keeps its size, and drops the keys that have left the window. */
  sliding_window_cache: attr.bool(false),
  do_rotary: attr.bool(false),
  rotary_interleaved: attr.bool(false),
  /** 1 gives every head a sink of 0. */
  smooth_softmax: attr.int(-1),
  qk_norm_epsilon: attr.float(1e-6),
  q_norm_epsilon: attr.optional(attr.float()),
  k_norm_epsilon: attr.optional(attr.float()),
  qk_output: attr.int(0),
  k_quant_type: attr.oneOf('NONE'),
  v_quant_type: attr.oneOf('NONE'),
};
type Attrs = AttrsOf<typeof ATTRS>;

/** One call's operands, by head. */
interface Step {
  readonly q: Value;
  readonly k: Value;
  readonly v: Value;
  readonly pastKey?: Value;
  readonly pastValue?: Value;
  readonly bias?: Value;
  /** For each head, the score of a key whose value is zero. */
  readonly sinks?: Value;
  /** How many keys each row has after this call, and the most of those. */
  readonly lengths: Value;
  readonly total: Value;
  /** The position of each row's first query. */
  readonly starts: Value;
}

function headsOf(b: Builder, [q, k, v]: readonly [Value, ...Loose<Value>], { num_heads, kv_num_heads }: Attrs) {
  if (k && v) return [unpackHeads(b, q, num_heads), ...[k, v].map((x) => unpackHeads(b, x, kv_num_heads))];
  const all = unpackHeads(b, q, num_heads + 2 * kv_num_heads);
  const edges = [0, num_heads, num_heads + kv_num_heads, num_heads + 2 * kv_num_heads];
  return [0, 1, 2].map((i) => sliceAxis(b, all, 1, edges[i], edges[i + 1]));
}

/** How much of each row's past is kept. A layer that shares another's cache has no new keys, and keeps it all. */
const pastLengths = (b: Builder, { q, k, starts }: Step): Value =>
  q.shape[2] === k.shape[2] ? starts : arithmetic(b).add(starts, minus(b, sizeOf(b, q, 2), sizeOf(b, k, 2)));

/** Whether the past is full in every row, so that the new keys go at its end. */
function isAppending(b: Builder, { k, pastKey, lengths, total }: Step): Value {
  const joined = plus(b, pastKey ? sizeOf(b, pastKey, 2) : 0, sizeOf(b, k, 2));
  const shortest = b.op(ReduceMin, [lengths], { keepdims: false });
  return b.op(And, [b.op(Equal, [total, joined]), b.op(Equal, [shortest, joined])]);
}

/**
 * What each place of the cache takes, counted through the past, the new steps and one step of zeros, head after head.
 * In each row of the batch, that is the past up to its start, then what is new, and then zeros.
 */
function sourcesOf(b: Builder, step: Step): Value {
  const { add, sub, mul, min } = arithmetic(b);
  const { k, pastKey, total } = step;
  const [batch, heads, steps] = sizesOf(b, k);
  const past = pastKey ? sizeOf(b, pastKey, 2) : 0;
  const places = countTo(b, larger(b, total, past));
  const first = withTrailingAxes(b, pastLengths(b, step), 2);
  const inHead = b.op(Where, [b.op(Less, [places, first]), places, add(min(sub(places, first), steps), past)]);
  const head = add(mul(countTo(b, batch, 2), heads), countTo(b, heads, 1));
  return add(mul(head, plus(b, plus(b, past, steps), 1)), inHead);
}

function written(b: Builder, joined: Value, sources: Value): Value {
  const padded = b.op(Pad, [joined, [0, 0, 0, 0, 0, 0, 1, 0]]);
  return b.op(Gather, [b.op(Flatten, [padded], { axis: 3 }), sources]);
}

/** What each query adds to its score of each key in the cache. */
function maskOf(b: Builder, { q, bias, lengths, starts, total }: Step, { causal, local_window_size }: Attrs): Value {
  const { add, sub } = arithmetic(b);
  const keys = countTo(b, total);
  const queries = add(withTrailingAxes(b, starts, 3), countTo(b, sizeOf(b, q, 2), 1));
  const conditions = [
    b.op(Less, [keys, withTrailingAxes(b, lengths, 3)]),
    ...(causal ? [b.op(LessOrEqual, [keys, queries])] : []),
    ...(local_window_size > 0 ? [b.op(Less, [sub(queries, local_window_size), keys])] : []),
  ];
  const visible = conditions.reduce((all, one) => b.op(And, [all, one]));
  return b.op(Where, [
    visible,
    bias ? sliceAxis(b, bias, 3, 0, total) : filled(b, q.dtype, vectorOf(b, [sizeOf(b, q, 2), 1])),
    -Infinity,
  ]);
}

/** The keys and values after the call. Rows of unequal lengths, or a past with room to spare, take a copy. */
function presentOf(b: Builder, step: Step): readonly Value[] {
  const { k, v, pastKey, pastValue } = step;
  const joined = (inner: Builder) =>
    [pastKey ? [pastKey, k] : [k], pastValue ? [pastValue, v] : [v]].map((parts) => concat(inner, parts, 2));
  // Outside the branch, every layer shares these.
  const sources = sourcesOf(b, step);
  return buildIf(b, isAppending(b, step), joined, (inner) => joined(inner).map((x) => written(inner, x, sources)));
}

function attend(b: Builder, step: Step, present: readonly Value[], attrs: Attrs): Value {
  const { q, sinks, total } = step;
  // A Split keeps the length known, where a Slice would clamp it.
  const parts = (cache: Value) => vectorOf(b, [total, minus(b, sizeOf(b, cache, 2), total)]);
  let seen = present.map((cache) => b.op(Split, [cache, parts(cache)], { axis: 2, num_outputs: 2 }));
  let mask = maskOf(b, step, attrs);
  if (sinks) {
    const column = vectorOf(b, sizesOf(b, q).with(3, 1));
    const columns = [mask, withTrailingAxes(b, sinks, 2)].map((part) => b.op(Expand, [part, column]));
    mask = concat(b, columns, 3);
    seen = seen.map((cache) => b.op(Pad, [cache, [0, 0, 0, 0, 0, 0, 1, 0]]));
  }
  return b.op(Attention, [q, ...seen, mask], { scale: attrs.scale || undefined, softcap: attrs.softcap });
}

/** The result by head, and the keys and values after the call. */
function growing(b: Builder, step: Step, attrs: Attrs): Value[] {
  const past = step.pastKey ? sizeOf(b, step.pastKey, 2) : 0;
  requireUpTo(b, pastLengths(b, step), past, "'seqlens_k' does not fit the past and the new steps");
  const present = presentOf(b, step);
  return [attend(b, step, present, attrs), ...present];
}

/**
 * The position of the first key in a sliding cache that has been given so many. Whenever it overflows, it keeps the
 * window and drops the rest.
 */
function firstHeld(b: Builder, given: Value, capacity: Size, { local_window_size }: Attrs): Value {
  const { add, sub, mul, div, max } = arithmetic(b);
  const slack = minus(b, capacity, local_window_size);
  const stride = plus(b, slack, 1);
  return mul(div(add(max(sub(given, capacity), 0), slack), stride), stride);
}

/** Counts positions from the first key that is held, in a cache with room for the new steps, which it then cuts down. */
function sliding(b: Builder, step: Step, capacity: Size, attrs: Attrs): Value[] {
  const { add, sub, min } = arithmetic(b);
  requireUpTo(b, b.scalar('int64', attrs.local_window_size), capacity, 'a sliding cache is shorter than its window');
  const [before, after] = [step.starts, step.lengths].map((given) => firstHeld(b, given, capacity, attrs));
  const total = sizeValue(b, plus(b, capacity, sizeOf(b, step.k, 2)));
  const [y, ...roomy] = growing(
    b,
    { ...step, starts: sub(step.starts, before), lengths: sub(step.lengths, before), total },
    attrs,
  );
  const places = min(add(withTrailingAxes(b, sub(after, before), 3), countTo(b, capacity, 1)), sub(total, 1));
  const sources = b.op(Expand, [places, vectorOf(b, sizesOf(b, step.k).with(2, capacity))]);
  return [y, ...roomy.map((cache) => b.op(GatherElements, [cache, sources], { axis: 2 }))];
}

/** Without `key` and `value`, `query` holds all three. `seqlens_k` is one less than each row's length after the call. */
export const GroupQueryAttention = defineExtension({
  domain,
  type: 'GroupQueryAttention',
  inputs: [
    'query',
    'key?',
    'value?',
    'past_key:tensor?',
    'past_value:tensor?',
    'seqlens_k:int',
    'total_sequence_length:int',
    'cos_cache?',
    'sin_cache?',
    'position_ids:int64?',
    'attention_bias?',
    'head_sink?',
    'k_scale:tensor?',
    'v_scale:tensor?',
    'q_norm_weight?',
    'k_norm_weight?',
  ],
  attrs: ATTRS,
  requiredResults: () => 3,
  infer([q, k, v, pastKey, pastValue, , total, cos, sin, , bias], { num_heads, kv_num_heads, ...attrs }, context) {
    if (attrs.qk_output) fail('unsupported', `qk_output=${attrs.qk_output} is not supported`);
    if (pastKey && pastKey.dtype !== q.dtype) fail('unsupported', `a cache of ${pastKey.dtype} is not supported`);
    if (attrs.sliding_window_cache && bias) fail('unsupported', 'a bias beside a sliding cache is not supported');
    if (attrs.sliding_window_cache && !(pastKey && attrs.local_window_size > 0))
      fail('ill-typed', 'a sliding cache needs a past and a window');
    if (!k !== !v || !pastKey !== !pastValue) fail('ill-typed', 'GroupQueryAttention takes keys and values together');
    if (attrs.do_rotary && !(cos && sin)) fail('ill-typed', "'do_rotary' needs the tables of cosines and sines");
    if (Math.min(num_heads, kv_num_heads) < 1) fail('ill-typed', 'the numbers of heads must be positive');
    for (const given of [k, v]) if (given) shapeOfRank(given, 3, 'the keys and the values', context);
    const [batch, steps, hidden] = shapeOfRank(q, 3, "'query'", context);
    const width = dim.floorDiv(hidden, k ? num_heads : num_heads + 2 * kv_num_heads);
    const past = pastKey ? shapeOfRank(pastKey, 4, "'past_key'", context)[2] : 0;
    const cache = [batch, kv_num_heads, past, width];
    for (const given of [pastKey, pastValue]) agreeShapes(given?.shape, cache, 'the queries and the cache', context);
    const length = attrs.sliding_window_cache ? past : dim.max(total.contents?.[0] ?? context.fresh(), past);
    const present = tensorType(q.dtype, cache.with(2, length));
    return [tensorType(q.dtype, [batch, steps, dim.mul(num_heads, width)]), present, present];
  },
  decompose(b, inputs, attrs) {
    const { add, sub } = arithmetic(b);
    const [query, key, value, pastKey, pastValue, lasts, most, cos, sin, positionIds, bias, sink] = inputs;
    const norms = inputs.slice(14);
    const heads = headsOf(b, [query, key, value], attrs);
    const steps = sizeOf(b, query, 1);
    const total = asIndex(b, most);
    const lengths = add(reshape(b, int64(b, lasts), [sizeOf(b, query, 0)]), 1);
    // A first prompt may be padded on the right. Later steps are not.
    const isFirst = b.op(Equal, [total, steps]);
    const starts = b.op(Where, [isFirst, 0, sub(lengths, steps)]);
    requireUpTo(b, lengths, total, "'seqlens_k' is not below the total length");

    const positions = (count: Size) => {
      const counted = (first: Value) => add(first, countTo(b, count));
      if (!positionIds) return counted(withTrailingAxes(b, starts, 1));
      const given = sliceAxis(b, positionIds, 1, 0, count);
      return b.op(Where, [isFirst, counted(b.op(Slice, [given, [0, 0], [1, 1]])), given]);
    };
    const [q, k] = heads.slice(0, 2).map((x, i) => {
      const epsilon = [attrs.q_norm_epsilon, attrs.k_norm_epsilon][i] ?? attrs.qk_norm_epsilon;
      const normal = norms[i] ? b.op(RMSNormalization, [x, norms[i]], { epsilon }) : x;
      const turns = attrs.do_rotary && cos && sin;
      return turns ? rotate(b, normal, [cos, sin], positions(sizeOf(b, x, 2)), attrs.rotary_interleaved) : normal;
    });
    const sinks = sink ?? (attrs.smooth_softmax === 1 ? filled(b, q.dtype, b.ints([attrs.num_heads])) : undefined);
    const step = { q, k, v: heads[2], pastKey, pastValue, bias, sinks, lengths, total, starts };
    const [y, ...present] =
      attrs.sliding_window_cache && pastKey ? sliding(b, step, sizeOf(b, pastKey, 2), attrs) : growing(b, step, attrs);
    return [packHeads(b, y), ...present];
  },
});
