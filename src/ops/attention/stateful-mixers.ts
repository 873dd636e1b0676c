// Operators that mix a sequence's steps through a state of fixed size, which they take and hand back.
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { isUsed, type Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { erased, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis } from '../build/shapes.ts';
import { filled } from '../build/sizes.ts';
import { shapeOfRank } from '../build/types.ts';
import { buildScan } from '../control/regions.ts';
import { Swish } from '../elementwise/activations.ts';
import { Exp, Sqrt } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Conv } from '../nn/conv.ts';
import { MatMul } from '../nn/matmul.ts';
import { Concat } from '../tensor/concat.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { agreeShapes, shapeByHead } from './heads.ts';

/** Gives the result, the last state, and the state after each step. */
export const LinearAttention = defineOp({
  name: 'LinearAttention',
  inputs: ['query', 'key', 'value', 'past_state:tensor?', 'decay?', 'beta?'],
  attrs: {
    q_num_heads: attr.int(),
    kv_num_heads: attr.int(),
    v_num_heads: attr.int(0),
    update_rule: attr.oneOf('gated_delta', 'linear', 'gated', 'delta'),
    scale: attr.float(0),
    /** Only a hint. */
    chunk_size: attr.int(64),
  },
  infer([query, key, value, past, decay, beta], { q_num_heads, kv_num_heads, v_num_heads, update_rule }, context) {
    if (update_rule.includes('gated') === !decay || update_rule.includes('delta') === !beta)
      fail('ill-typed', `the operands 'decay' and 'beta' do not fit the update rule '${update_rule}'`);
    const heads = v_num_heads || kv_num_heads;
    const [[batch, , steps, depth], keys, values] = [query, key, value].map((type, i) =>
      shapeByHead(shapeOfRank(type, 3, 'a sequence', context), [q_num_heads, kv_num_heads, heads][i], context),
    );
    if (q_num_heads % kv_num_heads || heads % kv_num_heads || (v_num_heads && q_num_heads !== kv_num_heads))
      fail('ill-typed', 'the numbers of heads of LinearAttention do not fit each other');
    agreeShapes(keys, [batch, kv_num_heads, steps, depth], 'the keys and the queries', context);
    agreeShapes(values, [batch, heads, steps, values[3]], 'the values and the queries', context);
    const state = [heads, depth, values[3]];
    agreeShapes(past?.shape, [batch, ...state], 'the past state and the state', context);
    if (decay?.shape)
      context.requireBroadcastable(shapeByHead(decay.shape, heads, context), [batch, heads, steps, depth]);
    context.requireBroadcastable(beta?.shape, [batch, steps, heads]);
    const { dtype } = past ?? query;
    return [
      tensorType(query.dtype, [batch, steps, dim.mul(v_num_heads || q_num_heads, values[3])]),
      tensorType(dtype, [batch, ...state]),
      tensorType(dtype, [batch, steps, ...state]),
    ];
  },
  decompose(b, [query, key, value, past, decay, beta], attrs, { outputs }) {
    const sizes = new Extents(b);
    const [batch, steps] = sizes.of(query);
    const heads = attrs.v_num_heads || attrs.kv_num_heads;
    const widthOf = (x: Value, count: number) => dim.floorDiv(sizes.of(x)[2], count);
    const depth = widthOf(query, attrs.q_num_heads);
    const width = widthOf(value, heads);
    // Each step is a matrix for each head.
    const split = (x: Value, ...shape: dim.Dim[]) =>
      moveAxis(b, sizes.reshape(widened(b, x), [batch, steps, ...shape]), 1, 0);
    const forEachHead = (x: Value) => {
      const owners = () => arithmetic(b).div(sizes.positions(heads), heads / attrs.kv_num_heads);
      return heads === attrs.kv_num_heads ? x : b.op(Gather, [x, owners()], { axis: 2 });
    };
    const queries = forEachHead(split(query, attrs.kv_num_heads, attrs.q_num_heads / attrs.kv_num_heads, depth));
    const sliced = [
      queries,
      forEachHead(split(key, attrs.kv_num_heads, 1, depth)),
      split(value, heads, 1, width),
      ...(decay ? [b.op(Exp, [split(decay, heads, widthOf(decay, heads), 1)])] : []),
      ...(beta ? [split(beta, sizes.of(beta)[2], 1, 1)] : []),
    ];
    const { dtype } = queries;
    const first = past ? castTo(b, past, dtype) : filled(b, dtype, sizes.vector([batch, heads, depth, width]));
    const { state, collected } = buildScan(b, { state: [first], sliced, allow_empty: true }, (inner, [old], slices) => {
      const { add, sub, mul } = arithmetic(inner);
      const [q, k, v, ...gates] = slices;
      const kept = decay ? mul(old, gates[0]) : old;
      const update = beta ? mul(gates[gates.length - 1], sub(v, inner.op(MatMul, [k, kept]))) : v;
      const next = add(kept, mul(moveAxis(inner, k, 3, 2), update));
      return { state: [next], collected: [inner.op(MatMul, [q, next]), ...(isUsed(outputs[2]) ? [next] : [])] };
    });
    const { mul, div } = arithmetic(b);
    const [reads, states] = collected.map((stacked) => moveAxis(b, stacked, 0, 1));
    const scaled = mul(reads, attrs.scale || div(1, b.op(Sqrt, [sizes.float(depth, dtype)])));
    const y = sizes.reshape(scaled, [batch, steps, dim.mul(attrs.v_num_heads || attrs.q_num_heads, width)]);
    return [y, state[0], states].map((result, i) => result && castTo(b, result, outputs[i].dtype));
  },
});

/** A depthwise convolution over time. Its state is the samples that the next call has to look back at. */
export const CausalConvWithState = defineOp({
  name: 'CausalConvWithState',
  inputs: ['x', 'weights', 'bias?', 'past_state?'],
  attrs: { activation: attr.oneOf('none', 'silu', 'swish'), dilation: attr.int(1) },
  infer([x, weights, bias, past], { dilation }, context) {
    const [batch, channels] = shapeOfRank(x, 3, 'the input', context);
    const kernel = shapeOfRank(weights, 3, 'the weights', context)[2];
    context.requireAtMost(1, dim.min(kernel, dilation), 'the kernel and the dilation must be positive');
    const state = [batch, channels, dim.mul(dim.sub(kernel, 1), dilation)];
    agreeShapes(weights.shape, [channels, 1, kernel], 'the weights and a filter for each channel', context);
    agreeShapes(bias?.shape, [channels], 'the bias and the channels', context);
    agreeShapes(past?.shape, state, 'the past state and the state', context);
    return [erased(x), tensorType(x.dtype, state)];
  },
  decompose(b, [x, weights, bias, past], { activation, dilation }) {
    const sizes = new Extents(b);
    const [batch, , steps] = sizes.of(x);
    const [channels, , kernel] = sizes.of(weights);
    if (typeof channels !== 'number') return refuse('the number of channels is not fixed');
    const history = past ?? filled(b, x.dtype, sizes.vector([batch, channels, dim.mul(dim.sub(kernel, 1), dilation)]));
    const samples = b.op(Concat, [history, x], { axis: 2 });
    const operands = [samples, weights, bias].map((operand) => operand && widened(b, operand));
    const sums = b.op(Conv, operands, { group: channels, dilations: [dilation] });
    return [
      castTo(b, activation === 'none' ? sums : b.op(Swish, [sums]), x.dtype),
      b.op(Slice, [samples, sizes.vector([steps]), [dim.MAX_EXTENT], [2]]),
    ];
  },
});
