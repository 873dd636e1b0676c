// What a transformer looks up by its tokens and their positions.
import { isDefined } from '../../base/arrays.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import type { Loose } from '../../ir/schema.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { requireUpTo } from '../build/checks.ts';
import { countTo } from '../build/coordinates.ts';
import { moveAxis, unsqueeze } from '../build/shapes.ts';
import { asIndex, filled, minus, over, sizeOf, vectorOf } from '../build/sizes.ts';
import { Abs, Log } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Less, Where } from '../elementwise/logic.ts';
import { LayerNormalization } from '../nn/normalization.ts';
import { DequantizeLinear } from '../quantized/quantize.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { Gather } from '../tensor/slice.ts';
import { domain } from './domain.ts';

const epsilon = attr.float(1e-12);

/** The rows of each table, as far as there are any: those of words, of positions and of segments. */
function lookUp(b: Builder, tables: Loose<Value>, [words, positions, segments]: readonly [Value, ...Loose<Value>]) {
  return [words, positions ?? countTo(b, sizeOf(b, words, 1)), segments].map((ids, i) => {
    const table = tables[i];
    if (!ids || !table) return undefined;
    // Gather would count a negative one from the end.
    requireUpTo(b, ids, minus(b, sizeOf(b, table, 0), 1), 'an id is outside its table of embeddings');
    return b.op(Gather, [table, ids]);
  });
}

const sumOf = (b: Builder, terms: Loose<Value>): Value => terms.filter(isDefined).reduce(arithmetic(b).add);

/** How many ones each row of a mask has. */
const lengthsOf = (b: Builder, words: Value, mask: Value | undefined): Value =>
  mask
    ? b.op(ReduceSum, [castTo(b, b.op(Equal, [mask, 1]), 'int32'), [1]], { keepdims: false })
    : filled(b, 'int32', vectorOf(b, [sizeOf(b, words, 0)]));

/** Gives the normalised sum of the embeddings, the length of each row, and that sum. */
export const EmbedLayerNormalization = defineExtension({
  domain,
  type: 'EmbedLayerNormalization',
  inputs: [
    'input_ids:int',
    'segment_ids:int?',
    'word_embedding',
    'position_embedding',
    'segment_embedding?',
    'gamma',
    'beta',
    'mask:int?',
    'position_ids:int?',
  ],
  attrs: { epsilon, mask_index_type: attr.optional(attr.int()) },
  requiredResults: () => 2,
  dtypes: ([, , { dtype }]) => [dtype, 'int32', dtype],
  decompose(b, [words, segments, ofWords, ofPositions, ofSegments, gamma, beta, mask, positions], attrs) {
    const rows = lookUp(b, [ofWords, ofPositions, ofSegments], [words, positions, segments]);
    const sum = sumOf(
      b,
      rows.map((row) => row && widened(b, row)),
    );
    const y = b.op(LayerNormalization, [sum, widened(b, gamma), widened(b, beta)], { epsilon: attrs.epsilon });
    return [castTo(b, y, gamma.dtype), lengthsOf(b, words, mask), castTo(b, sum, gamma.dtype)];
  },
});

export const QEmbedLayerNormalization = defineExtension({
  domain,
  type: 'QEmbedLayerNormalization',
  inputs: [
    'input_ids:int',
    'segment_ids:int?',
    'word_embedding:int',
    'position_embedding:int',
    'segment_embedding:int?',
    'gamma:int',
    'beta:int',
    'mask:int?',
    'word_scale',
    'position_scale',
    'segment_scale?',
    'gamma_scale',
    'beta_scale',
    'word_zero_point:int',
    'position_zero_point:int',
    'segment_zero_point:int?',
    'gamma_zero_point:int',
    'beta_zero_point:int',
  ],
  attrs: { epsilon },
  requiredResults: () => 2,
  dtypes: () => ['float32', 'int32'],
  decompose(b, [words, segments, ofWords, ofPositions, ofSegments, gamma, beta, mask, ...parameters], attrs) {
    const rows = lookUp(b, [ofWords, ofPositions, ofSegments], [words, undefined, segments]);
    const floats = [...rows, gamma, beta].map(
      (codes, i) => codes && b.op(DequantizeLinear, [codes, parameters[i], parameters[i + 5]]),
    );
    const y = b.op(LayerNormalization, [sumOf(b, floats.slice(0, 3)), ...floats.slice(3)], attrs);
    return [y, lengthsOf(b, words, mask)];
  },
});

/** T5's bias. The table has a row for each bucket of distances, which are exact at first and then grow geometrically. */
export const RelativePositionBias = defineExtension({
  domain,
  type: 'RelativePositionBias',
  inputs: ['table', 'query_length:int64', 'key_length:int64'],
  attrs: { max_distance: attr.int(), is_bidirectional: attr.bool(false) },
  decompose(b, [table, queries, keys], { max_distance, is_bidirectional }) {
    const { add, sub, mul, div, min, max } = arithmetic(b);
    const float = (x: Value | number) => castTo(b, x, 'float32');
    const behind = sub(countTo(b, asIndex(b, queries), 1), countTo(b, asIndex(b, keys)));
    const count = over(b, sizeOf(b, table, 0), is_bidirectional ? 2 : 1);
    const exact = over(b, count, 2);
    const distance = is_bidirectional ? b.op(Abs, [behind]) : max(behind, 0);
    const growth = (to: Value | number) => b.op(Log, [div(float(to), float(exact))]);
    const steps = mul(div(growth(max(distance, exact)), growth(max_distance)), float(minus(b, count, exact)));
    const far = min(add(castTo(b, steps, 'int64'), exact), minus(b, count, 1));
    const bucket = b.op(Where, [b.op(Less, [distance, exact]), distance, far]);
    const side = is_bidirectional ? b.op(Where, [b.op(Less, [behind, 0]), count, 0]) : 0;
    return unsqueeze(b, moveAxis(b, b.op(Gather, [table, add(bucket, side)]), 2, 0), [0]);
  },
});
