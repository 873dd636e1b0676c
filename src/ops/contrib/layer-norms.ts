import { normalizeAxis } from '../../base/indexing.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import type { InferContext } from '../../ir/op.ts';
import type { Loose } from '../../ir/schema.ts';
import { erased, type TensorType, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { inverseRootMeanSquare, LayerNormalization, RMSNormalization } from '../nn/normalization.ts';
import { ConstantOfShape, Shape } from '../tensor/shape.ts';
import { domain } from './domain.ts';

/** RMSNormalization from before ONNX had it. The second result is the inverse of the root mean square. */
export const SimplifiedLayerNormalization = defineExtension({
  domain: '',
  type: 'SimplifiedLayerNormalization',
  inputs: ['x', 'scale:tensor'],
  attrs: { axis: attr.int(-1), epsilon: attr.float(1e-5), stash_type: attr.dtype('float32') },
  infer([x, scale], { axis, stash_type }, context) {
    context.requireBroadcastable(scale.shape, x.shape);
    const reduced = x.shape?.map((extent, i, { length }) => (i < normalizeAxis(axis, length) ? extent : 1));
    return [tensorType(scale.dtype, x.shape), tensorType(stash_type, reduced)];
  },
  decompose(b, [x, scale], attrs) {
    const inverse = inverseRootMeanSquare(b, widened(b, x), normalizeAxis(attrs.axis, x.rank), attrs.epsilon);
    return [b.op(RMSNormalization, [x, scale], attrs), castTo(b, inverse, attrs.stash_type)];
  },
});

const SKIP_ATTRS = { epsilon: attr.float(1e-12) };

/** The result, the mean, the inverse deviation, and the sum that was normalised. */
function skipResults([x, ...others]: readonly [TensorType, ...Loose<TensorType>], context: InferContext) {
  for (const other of others) context.requireBroadcastable(other?.shape, x.shape);
  const statistic = tensorType('float32', x.shape?.length ? x.shape.with(-1, 1) : x.shape);
  return [erased(x), statistic, statistic, erased(x)];
}

/** In the working type, since the sum is normalised before it is rounded. */
const sumOf = (b: Builder, terms: Loose<Value>): Value =>
  terms.flatMap((term) => (term ? [widened(b, term)] : [])).reduce(arithmetic(b).add);

export const SkipLayerNormalization = defineExtension({
  domain,
  type: 'SkipLayerNormalization',
  inputs: ['x', 'skip', 'gamma', 'beta?', 'bias?'],
  attrs: SKIP_ATTRS,
  infer: (inputs, _, context) => skipResults(inputs, context),
  decompose(b, [x, skip, gamma, beta, bias], attrs) {
    const sum = sumOf(b, [x, skip, bias]);
    const [y, mean, inverse] = b.ops(LayerNormalization, [sum, widened(b, gamma), beta && widened(b, beta)], attrs);
    return [castTo(b, y, x.dtype), mean, inverse, castTo(b, sum, x.dtype)];
  },
});

export const SkipSimplifiedLayerNormalization = defineExtension({
  domain,
  type: 'SkipSimplifiedLayerNormalization',
  inputs: ['x', 'skip', 'gamma', 'bias?'],
  attrs: SKIP_ATTRS,
  infer: (inputs, _, context) => skipResults(inputs, context),
  decompose(b, [x, skip, gamma, bias], attrs) {
    const sum = sumOf(b, [x, skip, bias]);
    const inverse = castTo(b, inverseRootMeanSquare(b, sum, x.rank - 1, attrs.epsilon), 'float32');
    const mean = b.op(ConstantOfShape, [b.op(Shape, [inverse])]);
    return [b.op(RMSNormalization, [sum, gamma], attrs), mean, inverse, castTo(b, sum, x.dtype)];
  },
});
