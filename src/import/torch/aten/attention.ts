// Attention, and the fused layers that PyTorch's own modules call when no gradient is needed.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { over, productOf, reshape, sizeOf, sizesOf, transpose, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { layerNorm } from './normalizations.ts';
import { linear } from './products.ts';
import { type Row, row, stridedRow } from './row.ts';

interface Settings {
  readonly is_causal?: boolean;
  readonly scale?: number;
}

/** Ours takes [batch, heads, steps, width], and does not broadcast the batch, or a mask along the keys. */
function attend(
  b: Builder,
  operands: readonly Value[],
  mask: Value | undefined,
  { is_causal, scale }: Settings,
): Value {
  const rank = Math.max(...operands.map((x) => x.rank));
  const [query, key, value] = operands.map((x) => unsqueeze(b, x, range(Math.max(rank, 4) - x.rank)));
  const batchOf = (x: Value) => sizesOf(b, x).slice(0, -3);
  const widened = (x: Value, other: Value, count: number) =>
    range(count).some((axis) => x.shape[axis] === 1 && other.shape[axis] !== 1)
      ? b.op(ops.Expand, [
          x,
          vectorOf(
            b,
            sizesOf(b, other).map((size, axis) => (axis < count && x.shape[axis] === 1 ? size : 1)),
          ),
        ])
      : x;
  const outer = query.rank - 3;
  const q = widened(widened(query, key, outer + 1), value, outer + 1);
  const k = widened(widened(key, q, outer), value, outer + 1);
  const v = widened(value, k, outer + 1);
  const merged = (x: Value) => (x.rank > 4 ? reshape(b, x, [productOf(b, batchOf(x)), ...sizesOf(b, x).slice(-3)]) : x);
  const fitted = (given: Value) => {
    const x = unsqueeze(b, given, range(Math.max((rank > 4 ? rank : 1) - given.rank, 0)));
    const length = x.shape[x.rank - 1];
    const keys = length === k.shape.at(-2) || dim.provedLess(1, length) ? 1 : sizeOf(b, k, -2);
    if (rank > 4) return merged(b.op(ops.Expand, [x, vectorOf(b, [...batchOf(q), 1, 1, keys])]));
    return keys === 1 ? x : b.op(ops.Expand, [x, vectorOf(b, [keys])]);
  };
  const y = b.op(ops.Attention, [...[q, k, v].map(merged), mask && fitted(mask)], { is_causal, scale });
  return reshape(b, y, [...batchOf(q), ...sizesOf(b, y).slice(1)].slice(-rank));
}

interface Heads {
  readonly b: Builder;
  readonly qkv_weight: Value;
  readonly qkv_bias: Value;
  readonly proj_weight: Value;
  readonly proj_bias: Value;
  /** True, or not zero, where a key is hidden. */
  readonly mask?: Value;
  readonly mask_type?: number;
}

const KEY_PADDING = 1;

/** The result, and the weights of each head. */
function multiHead(layer: Heads, inputs: readonly Value[], heads: number): [Value, Value] {
  const { b, mask } = layer;
  const [weights, biases] = [layer.qkv_weight, layer.qkv_bias].map((all) =>
    b.ops(ops.Split, [all], { num_outputs: 3 }),
  );
  const projected = inputs.map((x, i) => {
    const y = linear(b, x, weights[i], biases[i]);
    const [batch, steps, width] = sizesOf(b, y);
    return transpose(b, reshape(b, y, [batch, steps, heads, over(b, width, heads)]), [0, 2, 1, 3]);
  });
  const visible = mask && b.op(ops.Not, [ops.castTo(b, mask, 'bool')]);
  const aligned = visible?.rank === 2 && layer.mask_type === KEY_PADDING ? unsqueeze(b, visible, [1, 2]) : visible;
  const y = b.op(ops.Attention, [...projected, aligned]);
  const shown = b.ops(ops.Attention, [...projected, aligned], { qk_matmul_output_mode: 3 })[3];
  const joined = reshape(b, transpose(b, y, [0, 2, 1, 3]), sizesOf(b, inputs[0]));
  return [linear(b, joined, layer.proj_weight, layer.proj_bias), shown];
}

const PROJECTIONS = 'Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias';

export const ATTENTION: readonly Row[] = [
  stridedRow(
    'scaled_dot_product_attention',
    'Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False',
    (call) => {
      if (call.dropout_p > 0)
        fail('unsupported', 'dropout within attention is not supported', {
          hint: 'Call eval() on the model before you save it.',
        });
      return attend(call.b, [call.query, call.key, call.value], call.attn_mask, call);
    },
  ),
  row(
    '_native_multi_head_attention',
    `Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, ${PROJECTIONS}, Tensor? mask=None, bool need_weights=True, bool average_attn_weights=True, int? mask_type=None`,
    (call) => {
      const [y, weights] = multiHead(call, [call.query, call.key, call.value], call.num_head);
      if (!call.need_weights) return [y, null];
      return [y, call.average_attn_weights ? call.b.op(ops.ReduceMean, [weights, [1]], { keepdims: false }) : weights];
    },
  ),
  row(
    '_transformer_encoder_layer_fwd',
    `Tensor src, int embed_dim, int num_heads, ${PROJECTIONS}, bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None`,
    (call) => {
      const { b } = call;
      const residual = (x: Value, weight: Value, bias: Value, block: (x: Value) => Value) => {
        const norm = (input: Value) => layerNorm(b, { input, weight, bias }, [call.embed_dim], call.eps);
        return call.norm_first ? b.op(ops.Add, [x, block(norm(x))]) : norm(b.op(ops.Add, [x, block(x)]));
      };
      const attended = residual(
        call.src,
        call.norm_weight_1,
        call.norm_bias_1,
        (x) => multiHead(call, [x, x, x], call.num_heads)[0],
      );
      return residual(attended, call.norm_weight_2, call.norm_bias_2, (x) => {
        const hidden = b.node(call.use_gelu ? ops.Gelu : ops.Relu, [
          linear(b, x, call.ffn_weight_1, call.ffn_bias_1),
        ]).output;
        return linear(b, hidden, call.ffn_weight_2, call.ffn_bias_2);
      });
    },
  ),
];
