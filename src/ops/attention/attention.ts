import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { requireLengths, requireUpTo } from '../build/checks.ts';
import { positionsAlong } from '../build/coordinates.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis, withTrailingAxes } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { shapeOfRank } from '../build/types.ts';
import { Sqrt, Sub, Tanh } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { And, Equal, Less, LessOrEqual, Where } from '../elementwise/logic.ts';
import { MatMul } from '../nn/matmul.ts';
import { Softmax } from '../nn/softmax.ts';
import { Concat } from '../tensor/concat.ts';
import { Pad } from '../tensor/pad.ts';
import { ReduceMax } from '../tensor/reduce.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { agreeShapes, packHeads, repeatHeads, shapeByHead, unpackHeads } from './heads.ts';

const ATTRS = {
  q_num_heads: attr.optional(attr.int()),
  kv_num_heads: attr.optional(attr.int()),
  scale: attr.optional(attr.float()),
  softcap: attr.float(0),
  is_causal: attr.bool(false),
  left_window_size: attr.int(-1),
  right_window_size: attr.int(-1),
  /** The last result holds the scores: 0 as they are, 1 capped, 2 masked too, 3 after the softmax. */
  qk_matmul_output_mode: attr.int(0),
  softmax_precision: attr.optional(attr.dtype()),
};

/** Which keys each query may see, going by position alone. */
function visibility(b: Builder, scores: Value, attrs: AttrsOf<typeof ATTRS>, past?: Value, lengths?: Value) {
  const { add, sub } = arithmetic(b);
  const keys = positionsAlong(b, scores, 3);
  const filled = lengths && withTrailingAxes(b, lengths, 3);
  const offset = filled ? sub(filled, sizeOf(b, scores, 2)) : past ? sizeOf(b, past, 2) : 0;
  const queries = add(positionsAlong(b, scores, 2), offset);
  const left = attrs.left_window_size;
  const right = attrs.is_causal ? 0 : attrs.right_window_size;
  const conditions = [
    ...(left >= 0 ? [b.op(LessOrEqual, [sub(queries, left), keys])] : []),
    ...(right >= 0 ? [b.op(LessOrEqual, [keys, add(queries, right)])] : []),
    ...(filled ? [b.op(Less, [keys, filled])] : []),
  ];
  return conditions.length > 0 ? conditions.reduce((all, one) => b.op(And, [all, one])) : undefined;
}

/** A mask as a term to add to the scores. One that is too short hides the remaining keys. */
function maskBias(b: Builder, mask: Value, scores: Value): Value {
  const sizes = new Extents(b);
  const bias =
    mask.dtype === 'bool' ? b.op(Where, [mask, b.scalar(scores.dtype, 0), -Infinity]) : castTo(b, mask, scores.dtype);
  if (mask.rank === 0 || mask.shape.at(-1) === scores.shape[3]) return bias;
  const missing = dim.sub(sizes.of(scores)[3], sizes.of(mask)[mask.rank - 1]);
  return b.op(Pad, [bias, sizes.vector([0, missing]), -Infinity, [mask.rank - 1]]);
}

/** Gives the result, the keys and the values with their past, and the scores. A query that sees no key gives zeros. */
export const Attention = defineOp({
  name: 'Attention',
  inputs: ['q', 'k', 'v:tensor', 'mask:tensor?', 'past_key?', 'past_value:tensor?', 'nonpad_kv_seqlen:int64?'],
  attrs: ATTRS,
  infer([q, k, v, mask, pastKey, pastValue, lengths], attrs, context) {
    if (!pastKey !== !pastValue || (pastKey && lengths))
      fail('ill-typed', "Attention takes 'past_key' and 'past_value' together, and not with 'nonpad_kv_seqlen'");
    if (![0, 1, 2, 3].includes(attrs.qk_matmul_output_mode))
      fail('unsupported', `Attention has no qk_matmul_output_mode=${attrs.qk_matmul_output_mode}`);
    if (Math.min(attrs.left_window_size, attrs.right_window_size) < -1) fail('ill-typed', 'a window size is below -1');
    const [[batch, heads, steps, width], key, value] = [q, k, v].map((type, i) =>
      shapeByHead(type.shape ?? shapeOfRank(type, 4, '', context), i ? attrs.kv_num_heads : attrs.q_num_heads, context),
    );
    agreeShapes(key, [batch, value[1], value[2], width], 'the queries, keys and values', context);
    context.agree(value[0], batch, 'the batches of queries and of values');
    context.agree(dim.mod(heads, key[1]), 0, 'the query heads left over by the key heads and 0');
    const past = pastKey ? shapeOfRank(pastKey, 4, "'past_key'", context)[2] : 0;
    agreeShapes(pastKey?.shape, key.with(2, past), 'the keys and their past', context);
    agreeShapes(pastValue?.shape, value.with(2, past), 'the values and their past', context);
    agreeShapes(lengths?.shape, [batch], 'the lengths and the batch', context);
    const total = dim.add(past, key[2]);
    context.requireBroadcastable(mask?.shape?.slice(0, -1), [batch, heads, steps]);
    context.requireAtMost(mask?.shape?.at(-1) ?? 0, total, 'the mask is longer than the keys');
    const packed = q.shape?.length === 3;
    return [
      tensorType(
        q.dtype,
        q.shape && (packed ? [batch, steps, dim.mul(heads, value[3])] : [batch, heads, steps, value[3]]),
      ),
      tensorType(k.dtype, key.with(2, total)),
      tensorType(v.dtype, value.with(2, total)),
      tensorType(q.dtype, [batch, heads, steps, total]),
    ];
  },
  check: (b, [, k, , , , , lengths]) => lengths && requireLengths(b, lengths, sizeOf(b, k, -2)),
  decompose(b, [q, k, v, mask, pastKey, pastValue, lengths], attrs) {
    const { add, mul, div } = arithmetic(b);
    const withPast = (x: Value, past: Value | undefined) => {
      const current = unpackHeads(b, x, attrs.kv_num_heads);
      return past ? b.op(Concat, [past, current], { axis: 2 }) : current;
    };
    const keys = withPast(k, pastKey);
    const values = withPast(v, pastValue);
    const queries = widened(b, unpackHeads(b, q, attrs.q_num_heads));
    const shared = (x: Value) => repeatHeads(b, castTo(b, x, queries.dtype), queries);
    const scale = attrs.scale ?? div(1, b.op(Sqrt, [castTo(b, sizeOf(b, queries, 3), queries.dtype)]));
    const scores = b.op(MatMul, [mul(queries, scale), moveAxis(b, shared(keys), 3, 2)]);
    const capped = attrs.softcap > 0 ? mul(b.op(Tanh, [div(scores, attrs.softcap)]), attrs.softcap) : scores;

    const visible = visibility(b, scores, attrs, pastKey, lengths);
    const given = mask && maskBias(b, mask, scores);
    const bias = visible ? b.op(Where, [visible, given ?? b.scalar(scores.dtype, 0), -Infinity]) : given;
    const masked = bias ? add(capped, bias) : capped;
    const precise = attrs.softmax_precision === 'float64' ? castTo(b, masked, 'float64') : masked;
    let weights = castTo(b, b.op(Softmax, [precise]), scores.dtype);
    if (bias && (mask || lengths || attrs.left_window_size >= 0)) {
      const largest = bias.rank > 0 ? b.op(ReduceMax, [bias, [-1]]) : bias;
      weights = b.op(Where, [b.op(Equal, [largest, -Infinity]), 0, weights]);
    }
    const y = castTo(b, b.op(MatMul, [weights, shared(values)]), q.dtype);
    const shown = [scores, capped, masked, weights][attrs.qk_matmul_output_mode];
    return [q.rank === 3 ? packHeads(b, y) : y, keys, values, castTo(b, shown, q.dtype)];
  },
});

/** With `position_ids` the tables have a row for each position, and without, one for each step of each sequence. */
export const RotaryEmbedding = defineOp({
  name: 'RotaryEmbedding',
  inputs: ['x', 'cos_cache', 'sin_cache', 'position_ids:int64?'],
  attrs: { interleaved: attr.bool(false), num_heads: attr.optional(attr.int()), rotary_embedding_dim: attr.int(0) },
  infer([x, cos, sin, positions], { num_heads, rotary_embedding_dim }, context) {
    if (!x.shape) return erased(x);
    const [batch, , steps, width] = shapeByHead(x.shape, num_heads, context);
    const table = shapeOfRank(cos, positions ? 2 : 3, 'the cosines', context);
    agreeShapes(sin.shape, table, 'the sines and the cosines', context);
    context.requireAtMost(rotary_embedding_dim, width, 'more is rotated than a head holds');
    context.agree(dim.mul(table[table.length - 1], 2), rotary_embedding_dim || width, 'twice the angles and the width');
    const rows = positions ? shapeOfRank(positions, 2, 'the positions', context) : table.slice(0, 2);
    context.requireBroadcastable(rows, [batch, steps]);
    return erased(x);
  },
  check(b, [, table, , positions]) {
    if (positions) requireUpTo(b, positions, b.op(Sub, [sizeOf(b, table, 0), 1]), 'a position is out of range');
  },
  decompose(b, [x, cosines, sines, positions], { interleaved, num_heads, rotary_embedding_dim }) {
    const { add, sub, mul } = arithmetic(b);
    const sizes = new Extents(b);
    const heads = widened(b, unpackHeads(b, x, num_heads));
    const shape = sizes.of(heads);
    const [cos, sin] = [cosines, sines].map((table) =>
      b.op(Unsqueeze, [widened(b, positions ? b.op(Gather, [table, positions]) : table), [1]]),
    );
    const width = rotary_embedding_dim || shape[3];
    const half = dim.floorDiv(width, 2);
    const part = (from: dim.Dim, to: dim.Dim, step = 1) =>
      b.op(Slice, [heads, sizes.vector([from]), sizes.vector([to]), [3], [step]]);
    const [real, imaginary] = interleaved ? [part(0, width, 2), part(1, width, 2)] : [part(0, half), part(half, width)];
    const turned = [sub(mul(cos, real), mul(sin, imaginary)), add(mul(sin, real), mul(cos, imaginary))];
    const pairs = () =>
      b.op(
        Concat,
        turned.map((value) => withTrailingAxes(b, value, 1)),
        { axis: 4 },
      );
    const rotated = interleaved ? [sizes.reshape(pairs(), shape.with(3, width))] : turned;
    const rest = width === shape[3] ? [] : [part(width, shape[3])];
    const y = castTo(b, b.op(Concat, [...rotated, ...rest], { axis: 3 }), x.dtype);
    return x.rank === 3 ? packHeads(b, y) : y;
  },
});
