// Dense layers, embeddings, masking, and the layers that do nothing at inference.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { notEqual } from '../../kit/formulas.ts';
import { reshape, sizesOf, times, transpose, unsqueeze } from '../../kit/indices.ts';
import { Flow } from '../arguments.ts';
import type { Call } from '../call.ts';
import type { LayerKind, LayerKinds } from '../layer.ts';
import { specOf } from '../spec.ts';
import { activated } from './activations.ts';
import { hasBias, inRanks } from './settings.ts';

export const plusBias = (b: Builder, x: Value, bias: Value | undefined): Value => (bias ? b.op(ops.Add, [x, bias]) : x);

export const anyAlong = (b: Builder, mask: Value, axis: number): Value =>
  b.op(ops.ReduceMax, [mask, [axis]], { keepdims: false });

const dense = (kernelOf: (call: Call, saved: Value) => Value): LayerKind => ({
  variables: (config) => ({ kernel: true, bias: hasBias(config) }),
  keepsMask: true,
  call(call) {
    const { b, config } = call;
    const units = config.int('units');
    config.ignore('input_dim');
    const product = b.op(ops.MatMul, [call.real, kernelOf(call, call.weight('kernel', [-1, units]))]);
    return activated(call, plusBias(b, product, call.optional('bias', [units])));
  },
});

function ternary({ b, config }: Call, kernel: Value): Value {
  const sizes = b.op(ops.Abs, [kernel]);
  const mean = config.has('threshold') ? undefined : b.op(ops.ReduceMean, [sizes]);
  const threshold = mean ? b.op(ops.Mul, [mean, 0.5]) : config.float('threshold');
  const signs = b.op(ops.Where, [b.op(ops.Greater, [sizes, threshold]), b.op(ops.Sign, [kernel]), 0]);
  return mean ? b.op(ops.Mul, [signs, mean]) : signs;
}

function embed(call: Call): Flow {
  const { b, config, x } = call;
  config.ignore('input_length', 'sparse');
  const table = call.weight('embeddings', [config.int('input_dim'), config.int('output_dim')]);
  const ids = x.dtype === 'int32' || x.dtype === 'int64' ? x : ops.castTo(b, x, isFloat(x.dtype) ? 'int32' : 'int64');
  return new Flow(b.op(ops.Gather, [table, ids]), config.bool('mask_zero', false) ? notEqual(b, x, 0) : undefined);
}

/** A layer that only training or augmentation gives work to, so that none of its settings matter. */
export const inactive = (kind: Partial<LayerKind> = {}): LayerKind => ({
  ...kind,
  call(call) {
    call.config.ignore(...Object.keys(call.layer.spec.config));
    if (call.training)
      call.context.session.notify('unmended', 'it is called with training=True, and its randomness is left out');
    return kind.call?.(call) ?? call.unchanged;
  },
});

/** Runs the inner layer once, with time folded into the batch. */
function timeDistributed(call: Call): Flow[] {
  const { b, writer, masks } = call;
  const [batch, steps] = sizesOf(b, call.x);
  const inner = call.layer.parts[0].layer;
  const inPlace = inner.spec.className === 'Dense';
  const fold = (x: Value) => (inPlace ? x : reshape(b, x, [times(b, batch, steps), ...sizesOf(b, x).slice(2)]));
  const unfold = (y: Value) => (inPlace ? y : reshape(b, y, [batch, steps, ...sizesOf(b, y).slice(1)]));
  const flows = call.inputs.map(
    (x, i) => new Flow(fold(x), masks[i] && masks[i].rank > 2 ? fold(masks[i]) : undefined),
  );
  return call
    .part(inner, flows)
    .run()
    .map(({ value, mask }) => {
      if (writer.since(3)) return new Flow(unfold(value), passedMask(call, masks[0]));
      let outer = masks[0];
      while (outer && outer.rank > 2) outer = anyAlong(b, outer, -1);
      return new Flow(unfold(value), mask && !writer.isTfjs ? unfold(mask) : outer);
    });
}

/** The mask that a recurrent layer or a wrapper passes on. From Keras 3.16 they pass on none. */
export function passedMask({ writer, context }: Call, mask: Value | undefined): Value | undefined {
  if (!mask || !writer.since(3, 16)) return mask;
  context.session.notify('keras-mask', 'its mask goes no further, as in the Keras that saved it');
  return undefined;
}

export const wrapped: LayerKind['parts'] = ({ config }) => [['layer', specOf(config.layer)]];

export const CORE: LayerKinds = {
  InputLayer: inactive(),
  Identity: inactive(),
  ActivityRegularization: inactive(),
  Dropout: inactive(),
  AlphaDropout: inactive(),
  GaussianDropout: inactive(),
  GaussianNoise: inactive(),
  ...inRanks('SpatialDropout#', () => inactive()),
  Dense: dense((_, kernel) => kernel),
  TernaryDense: dense(ternary),
  EinsumDense: {
    variables: (config) => ({ kernel: true, bias: Boolean(config.bias_axes) }),
    call(call) {
      const { b, config } = call;
      config.ignore('output_shape', 'bias_axes', 'gptq_unpacked_column_size');
      const equation = config.string('equation');
      const product = b.op(ops.Einsum, [call.real, call.weight('kernel')], { equation });
      return activated(call, plusBias(b, product, call.optional('bias')));
    },
  },
  Embedding: { variables: () => ({ embeddings: true }), call: embed },
  ReversibleEmbedding: {
    variables: (config) => ({ embeddings: true, reverse_embeddings: config.tie_weights === false }),
    parameters: ['reverse'],
    call(call) {
      const { b, config } = call;
      const cap = config.float('logit_soft_cap', 0);
      config.ignore('tie_weights', 'reverse_dtype');
      if (!call.keywords.bool('reverse', false)) return embed(call);
      config.ignore('input_dim', 'output_dim', 'mask_zero');
      const kernel = call.optional('reverse_embeddings') ?? transpose(b, call.weight('embeddings', [-1, -1]), [1, 0]);
      const logits = b.op(ops.MatMul, [call.real, kernel]);
      return cap === 0 ? logits : b.op(ops.Mul, [b.op(ops.Tanh, [b.op(ops.Div, [logits, cap])]), cap]);
    },
  },
  Masking: {
    call({ b, x, config }) {
      const value = config.float('mask_value', 0);
      if (!isFloat(x.dtype) && !Number.isInteger(value))
        fail('ill-typed', `${x.dtype} cannot hold mask_value=${value}`);
      const mask = anyAlong(b, notEqual(b, x, value), -1);
      return new Flow(b.op(ops.Where, [unsqueeze(b, mask, [-1]), x, 0]), mask);
    },
  },
  TimeDistributed: { parts: wrapped, call: timeDistributed },
};

/** Layers that the models in keras.applications define. Only a file that names their module shows that it means these. */
export const APPLICATION_LAYERS: LayerKinds = {
  StochasticDepth: inactive(),
  LayerScale: {
    variables: () => ({ gamma: true }),
    call(call) {
      call.config.ignore('init_values');
      return call.b.op(ops.Mul, [call.x, call.weight('gamma', [call.config.int('projection_dim')])]);
    },
  },
  CustomScaleLayer: {
    call: ({ b, inputs: [x, y], config }) => b.op(ops.Add, [x, b.op(ops.Mul, [y, config.float('scale')])]),
  },
};
