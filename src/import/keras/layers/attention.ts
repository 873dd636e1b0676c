import { invertPermutation, isDefined, product, range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { staticShape } from '../../../ir/types.ts';
import {
  countTo,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  swapLast,
  times,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import type { Part } from '../layer.ts';
import { BUILT_IN, malformed } from '../spec.ts';
import { hideScores, hideShares, replacesScores } from './activations.ts';
import { plusBias } from './core.ts';
import { asBools, asWeights, multipliedBy } from './masks.ts';
import { dropout, rateOf } from './noise.ts';
import { intsOf } from './settings.ts';

const allOf = (b: Builder, masks: readonly (Value | undefined)[]): Value | undefined =>
  masks.reduce((all, mask) => (all && mask ? b.op(ops.And, [all, mask]) : (all ?? mask)), undefined);

/** How far each key lies behind each query: [queries, keys]. */
const lags = (b: Builder, queries: Size, keys: Size) =>
  b.op(ops.Sub, [unsqueeze(b, countTo(b, queries), [1]), countTo(b, keys)]);

/** tanh(scale (query + key)) for every pair: [batch, queries, keys, width]. */
function pairwise(b: Builder, query: Value, key: Value, scale?: Value): Value {
  const sums = b.op(ops.Add, [unsqueeze(b, query, [-2]), unsqueeze(b, key, [-3])]);
  return b.op(ops.Tanh, [scale ? b.op(ops.Mul, [sums, scale]) : sums]);
}

const sumLast = (b: Builder, x: Value) => b.op(ops.ReduceSum, [x, [-1]], { keepdims: false });

/** Keras 3 broadcasts a mask against the scores as it is. This is what that gives for each row of the batch by itself. */
const byRows = (b: Builder, mask: Value, rank: number) => (mask.rank < rank ? unsqueeze(b, mask, [1]) : mask);

const singleHead = (
  variables: LayerKind['variables'],
  score: (call: Call, query: Value, key: Value) => Value,
): LayerKind => ({
  variables,
  parameters: ['mask', 'training', 'return_attention_scores', 'use_causal_mask'],
  call(call) {
    const { b, config, keywords, writer } = call;
    if (call.tensors.length < 2) malformed('attention needs a query and a value');
    const [query, value, key = value] = call.inputs;
    if (!call.inputs.every((x) => isFloat(x.dtype))) fail('unsupported', 'attention over integers is not supported');
    const [queryMask] = call.givenMasks;
    const [, valueMask] = call.masks;
    config.ignore('use_scale');
    const causal = [config.bool('causal', false), keywords.bool('use_causal_mask', false)].includes(true);
    const mask = allOf(b, [
      valueMask && (causal || !writer.since(3) ? unsqueeze(b, valueMask, [-2]) : byRows(b, valueMask, query.rank)),
      causal ? b.op(ops.GreaterOrEqual, [lags(b, sizeOf(b, query, -2), sizeOf(b, key, -2)), 0]) : undefined,
    ]);
    const replaces = mask !== undefined && writer.since(3, 16);
    const shares = b.op(ops.Softmax, [hideScores(b, score(call, query, key), mask, replaces)]);
    const weights = dropout(call, replaces ? multipliedBy(b, shares, mask) : shares, rateOf(call, 'dropout'));
    const mixed = b.op(ops.MatMul, [weights, value]);
    const rows = queryMask && unsqueeze(b, asWeights(call, queryMask), [-1]);
    const y = new KerasTensor(rows ? multipliedBy(b, mixed, rows) : mixed, call.inheritedMasks[0]);
    return keywords.bool('return_attention_scores', false) ? [y, weights] : y;
  },
});

/** Multiplies the last `summed` axes of `x` by one of the layer's projections. */
function project(call: Call, name: string, x: Value, summed = 1): Value {
  const { b } = call;
  const part = call.part(`${name}_dense`, []);
  const kernel = part.weight('kernel');
  const bias = part.optional('bias');
  const dims = staticShape(kernel.shape) ?? [];
  const outer = sizesOf(b, x).slice(0, -summed);
  const rows = product(dims.slice(0, summed));
  const columns = dims.slice(summed);
  const y = b.op(ops.MatMul, [
    ops.castTo(b, summed === 1 ? x : reshape(b, x, [...outer, rows]), kernel.dtype),
    reshape(b, kernel, [rows, product(columns)]),
  ]);
  return reshape(b, plusBias(b, y, bias && reshape(b, bias, [product(columns)])), [...outer, ...columns]);
}

function ownMask({ writer }: Call, { value, mask }: KerasTensor): Value | undefined {
  if (!mask || !writer.since(2, 10)) return undefined;
  return mask.rank < value.rank ? mask : fail('unsupported', 'a mask for each feature is not supported');
}

/** Which keys each query may see: [batch, queries, keys], or whatever `attention_mask` makes it. */
function visibility(call: Call, tensors: readonly KerasTensor[], isGrouped: boolean): Value | undefined {
  const { b, keywords, config, writer } = call;
  // Keras 2 looks for the query's mask after it has cast the query.
  const isLost = (position: number) => position === 0 && call.castsFirst && !writer.since(3);
  const [query, value, key] = ['query', 'value', 'key'].map((name, i) =>
    asBools(b, call.maskIn(keywords.raw(`${name}_mask`)) ?? (isLost(i) ? undefined : ownMask(call, tensors[i]))),
  );
  const lag = () => unsqueeze(b, lags(b, sizeOf(b, tensors[0].value, 1), sizeOf(b, tensors[1].value, 1)), [0]);
  const implied = allOf(b, [
    query && unsqueeze(b, query, [-1]),
    ...[...new Set([value, key])].filter(isDefined).map((mask) => unsqueeze(b, mask, [-2])),
    keywords.bool('use_causal_mask', false) ? b.op(ops.GreaterOrEqual, [lag(), 0]) : undefined,
    config.has('sliding_window') ? b.op(ops.Less, [b.op(ops.Abs, [lag()]), config.int('sliding_window')]) : undefined,
  ]);
  const given = call.maskIn(keywords.raw('attention_mask'));
  // By itself, a mask of numbers may reach the Softmax layer as it is.
  if (!implied && (isGrouped || given?.dtype === 'bool' || !given || !writer.since(3, 7))) return given;
  return allOf(b, [implied, asBools(b, given)]);
}

/** Where the axes of a projection, [batch, …, heads, width], go. Attention may run over several at once. */
function layoutOf({ config }: Call, rank: number) {
  const attended = intsOf(config, 'attention_axes', range(rank - 3, 1)).map((axis) => normalizeAxis(axis, rank - 1));
  if (attended.length === 0 || attended.some((axis) => axis === 0 || axis === rank - 2))
    fail('unsupported', 'attention needs an axis between the batch and the features');
  const outer = range(rank - 1).filter((axis) => !attended.includes(axis));
  return { attended, outer, order: [...outer, ...attended, rank - 1] };
}

/**
 * Takes and gives [batch, …, heads, width]. Its second result is the weights. Over the two axes of an image:
 *
 *     projections   [batch, h, w, heads, width]  →  [batch, heads, h·w, width]
 *     scores        [batch, heads, h·w, h·w]     →  [batch, heads, h, w, h, w], to meet the mask
 */
function attend(
  call: Call,
  projected: readonly Value[],
  mask: Value | undefined,
  wantsScores: boolean,
): [Value, KerasTensor] {
  const { b, writer } = call;
  const rate = rateOf(call, 'dropout');
  const [{ rank, shape, dtype }] = projected;
  const { attended, outer, order } = layoutOf(call, rank);
  const sizes = (x: Value, axes: readonly number[]) => axes.map((axis) => sizeOf(b, x, axis));
  const count = (x: Value) => sizes(x, attended).reduce((all, size) => times(b, all, size), 1);
  const reshaped = (x: Value, to: () => Size[]) => (attended.length === 1 ? x : reshape(b, x, to()));
  const ofQueries = () => sizes(projected[0], [...outer, ...attended]);

  // Score each query against each key.
  const [query, key, value] = projected.map((x) =>
    reshaped(transpose(b, x, order), () => [...sizes(x, outer), count(x), sizeOf(b, x, -1)]),
  );
  const scale = Tensor.scalar(dtype, 1 / Math.sqrt(Number(shape.at(-1))));
  const flat = b.op(ops.MatMul, [b.op(ops.Mul, [query, scale]), swapLast(b, key)]);
  const flatten = (x: Value) => reshaped(x, () => sizesOf(b, flat));
  const unflatten = (x: Value) => reshaped(x, () => [...ofQueries(), ...sizes(projected[1], attended)]);
  const scores = unflatten(flat);

  // Mask and normalise. Where it can, Keras 3 calls `dot_product_attention`, and not its Softmax layer.
  const skipsLayer = mask && rank === 4 && !wantsScores && !call.layer.spec.config.dropout && writer.since(3, 7);
  const spread =
    mask && unsqueeze(b, mask, range(Math.max(scores.rank - mask.rank, 0), mask.rank - 2 * attended.length));
  const visible = skipsLayer ? asBools(b, spread) : spread;
  const hidden = hideScores(b, scores, visible, skipsLayer || replacesScores(call, 'softmax_robust_masking', mask));
  const shares = unflatten(b.op(ops.Softmax, [flatten(hidden)]));
  const weights = skipsLayer ? shares : hideShares(call, shares, visible);

  // Mix the values.
  const mixed = b.op(ops.MatMul, [flatten(dropout(call, weights, rate)), value]);
  const y = reshaped(mixed, () => [...ofQueries(), sizeOf(b, value, -1)]);
  // The Softmax layer hands its mask on.
  const isHanded = wantsScores && visible && (!writer.since(3) || writer.since(3, 11));
  return [transpose(b, y, invertPermutation(order)), new KerasTensor(weights, isHanded ? visible : undefined)];
}

const multiHead = (isGrouped: boolean): LayerKind => ({
  parameters: ['value', 'key', 'query_mask', 'value_mask', 'key_mask', 'attention_mask'],
  parts: ({ config }) =>
    ['query', 'key', ...(config.use_gate ? ['gate'] : []), 'value', 'output'].map((name): Part => {
      const settings = { trainable: true, dtype: config.dtype, bias_axes: config.use_bias === false ? null : 'all' };
      return [
        `${name}_dense`,
        {
          className: 'EinsumDense',
          name: name === 'output' ? 'attention_output' : name,
          config: settings,
          entry: BUILT_IN,
        },
      ];
    }),
  call(call) {
    const { b, config, keywords, writer } = call;
    // The projections' shapes say all of this.
    config.ignore('num_heads', 'key_dim', 'value_dim', 'output_shape', 'query_shape', 'key_shape', 'value_shape');
    config.ignore('head_dim', 'num_query_heads', 'num_key_value_heads', 'flash_attention');
    const [query, value, key = value] = [
      ...call.tensors,
      ...['query', 'value', 'key'].flatMap((name) => call.tensorsIn(name)),
    ];
    if (!value) malformed('attention needs a query and a value');
    const mask = visibility(call, [query, value, key], isGrouped);
    const kept = ownMask(call, query);
    const projected = Object.entries({ query, key, value }).map(([name, tensor]) =>
      project(call, name, call.cast(tensor)),
    );
    const heads = projected.map((x) => Number(x.shape.at(-2)));
    if (heads[0] % heads[1] !== 0)
      fail('invalid-model', `${heads[1]} heads of keys cannot serve ${heads[0]} of queries`);
    const shared = range(heads[0]).map((head) => Math.floor((head * heads[1]) / heads[0]));
    const operands = projected.map((x, i) => (heads[i] === heads[0] ? x : b.op(ops.Gather, [x, shared], { axis: -2 })));
    const wantsScores = keywords.bool('return_attention_scores', false);
    const [mixed, weights] = attend(call, operands, mask, wantsScores);
    const gate = config.bool('use_gate', false) && b.op(ops.Sigmoid, [project(call, 'gate', call.cast(query))]);
    const y = new KerasTensor(project(call, 'output', gate ? b.op(ops.Mul, [mixed, gate]) : mixed, 2), kept);
    // Keras takes the masks off the tensors themselves, so that later layers which read those find none.
    for (const tensor of [query, value, key])
      if (tensor.mask && !isGrouped && writer.since(3, 8)) tensor.mask = undefined;
    return wantsScores ? [y, weights] : y;
  },
});

export const ATTENTION: LayerKinds = {
  Attention: singleHead(
    (config) => ({ scale: config.use_scale === true, concat_score_weight: config.score_mode === 'concat' }),
    (call, query, key) => {
      const { b } = call;
      const scale = call.optional('scale', []);
      if (call.config.choice('score_mode', { dot: false, concat: true }, 'dot'))
        return b.op(ops.Mul, [sumLast(b, pairwise(b, query, key, scale)), call.weight('concat_score_weight', [])]);
      const scores = b.op(ops.MatMul, [query, swapLast(b, key)]);
      return scale ? b.op(ops.Mul, [scores, scale]) : scores;
    },
  ),
  AdditiveAttention: singleHead(
    (config) => ({ scale: config.use_scale !== false }),
    (call, query, key) => {
      const { b } = call;
      const scale = call.optional('scale', [-1]);
      return sumLast(b, scale ? b.op(ops.Mul, [pairwise(b, query, key), scale]) : pairwise(b, query, key));
    },
  ),
  MultiHeadAttention: multiHead(false),
  GroupedQueryAttention: multiHead(true),
};
