// Dense layers, embeddings, masking, and the layers that hand on what they are given.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { notEqual, reshape, sizesOf, times, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import { Call, type Layer, type LayerKind, type LayerKinds } from '../call.ts';
import { layersIn } from '../layer.ts';
import { specOf } from '../spec.ts';
import { resultType, storedTypeOf } from '../types.ts';
import { activated } from './activations.ts';
import { anyAlong, passedMask } from './masks.ts';
import { refuseTraining, STOCHASTIC_DEPTH } from './noise.ts';
import { hasBias } from './settings.ts';

export const plusBias = (b: Builder, x: Value, bias: Value | undefined): Value => (bias ? b.op(ops.Add, [x, bias]) : x);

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

/** The rows of a table that the input names. */
export function embedding({ b, config, x }: Call, table: Value): KerasTensor {
  config.ignore('input_length', 'sparse', 'use_one_hot_matmul');
  const ids = x.dtype === 'int32' || x.dtype === 'int64' ? x : ops.castTo(b, x, isFloat(x.dtype) ? 'int32' : 'int64');
  return new KerasTensor(
    b.op(ops.Gather, [table, ids]),
    config.bool('mask_zero', false) ? notEqual(b, x, 0) : undefined,
  );
}

const embed = (call: Call) =>
  embedding(call, call.weight('embeddings', [call.config.int('input_dim'), call.config.int('output_dim')]));

const unchanged: LayerKind = {
  call({ config, layer, tensors }) {
    config.ignore(...Object.keys(layer.spec.config));
    return tensors;
  },
};

/** Whether what a layer does in training depends on which rows make a batch. */
const mixesRows = ({ spec: { className, config } }: Layer) =>
  (className === 'BatchNormalization' && config.trainable !== false) || Array.isArray(config.noise_shape);

/** The layers that compute in the types of their operands, and cast nothing themselves. */
const UNCASTING = /Dense$|Conv\dD|^(Activation|Softmax|Masking|Flatten|Reshape|Permute)$|ELU$|ReLU$|Pooling|Dropout/;

/** Keras 3 goes round the inner layer's policy. The wrapper casts the input and, if it is mixed, the weights. */
function distributed({ layer, policy, writer }: Call): Layer {
  const inner = layer.parts[0].layer;
  const { spec, variables } = inner;
  if (!writer.since(3) || !UNCASTING.test(spec.className) || typeof inner.kind === 'string') return inner;
  const isMixed = policy !== storedTypeOf(layer.spec);
  const dtype = variables.length === 0 || isMixed ? policy : resultType(writer, [policy, storedTypeOf(spec)]);
  return { ...inner, spec: { ...spec, config: { ...spec.config, dtype } } };
}

/** Runs the inner layer once, with time folded into the batch. */
function timeDistributed(call: Call): KerasTensor[] {
  const { b, writer, masks } = call;
  const [batch, steps] = sizesOf(b, call.x);
  const inner = distributed(call);
  if (writer.since(3) && layersIn(inner).some(mixesRows))
    refuseTraining(call, 'a layer that mixes the rows of each step');
  // Keras lays the mask of the rows along the features.
  if (inner.spec.className === 'Softmax' && masks[0]?.rank === 2 && !writer.isStandalone && writer.since(2, 4))
    fail('unsupported', 'a mask is not supported for a Softmax within this layer', {
      hint: 'Call the Softmax itself.',
    });
  const inPlace = inner.spec.className === 'Dense';
  const fold = (x: Value) => (inPlace ? x : reshape(b, x, [times(b, batch, steps), ...sizesOf(b, x).slice(2)]));
  const unfold = (y: Value) => (inPlace ? y : reshape(b, y, [batch, steps, ...sizesOf(b, y).slice(1)]));
  // A mask of whole steps means something only to a layer that takes statistics.
  const isRead = (mask: Value) =>
    mask.rank > 2 || (/^(Batch|Group)Normalization$/.test(inner.spec.className) && !writer.since(3));
  // A mask of numbers stays one, since a Softmax does not take every number but 0 for true.
  const tensors = call.inputs.map((x, i) => {
    const mask = call.givenMasks[i];
    return new KerasTensor(fold(x), mask && isRead(mask) ? fold(mask) : undefined);
  });
  const foldsSteps = writer.since(3) || typeof batch === 'number';
  return new Call({ ...call.context, foldsSteps }, inner, {
    args: [tensors.length > 1 ? tensors : tensors[0]],
    kwargs: {},
  })
    .run()
    .map(({ value, mask }) => {
      if (writer.since(3)) return new KerasTensor(unfold(value), passedMask(call));
      let outer = masks[0];
      while (outer && outer.rank > 2) outer = anyAlong(b, outer, -1);
      return new KerasTensor(unfold(value), mask && !writer.isTfjs ? unfold(mask) : outer);
    });
}

export const wrapped: LayerKind['parts'] = ({ config }) => [['layer', specOf(config.layer)]];

export const CORE: LayerKinds = {
  InputLayer: unchanged,
  // Keras 2's makes a new tensor, which has no mask.
  Identity: { call: ({ tensors, writer }) => (writer.since(3) ? tensors : tensors.map(({ value }) => value)) },
  ActivityRegularization: unchanged,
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
  Embedding: { variables: () => ({ embeddings: true }), autocasts: () => false, call: embed },
  ReversibleEmbedding: {
    variables: (config) => ({ embeddings: true, reverse_embeddings: config.tie_weights === false }),
    parameters: ['reverse'],
    autocasts: () => false,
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
    call({ b, x, tensor, config, writer }) {
      const value = config.float('mask_value', 0);
      // Keras 3 compares with an int32 or a float32. Keras 2 gives the number the tensor's type.
      const given = tensor.value.dtype;
      const own = Number.isInteger(value) && !isFloat(given) ? 'int32' : 'float32';
      const dtype = writer.since(3) ? resultType(writer, [given, own]) : given;
      if (!isFloat(dtype) && !Number.isInteger(value)) fail('ill-typed', `${dtype} cannot hold mask_value=${value}`);
      const hidden = ops.castTo(b, b.scalar(writer.since(3) ? own : dtype, value), dtype);
      const mask = anyAlong(b, notEqual(b, ops.castTo(b, tensor.value, dtype), hidden), -1);
      const numbers = x.dtype === 'bool' && writer.since(3, 15) ? ops.castTo(b, x, 'int32') : x;
      return new KerasTensor(b.op(ops.Where, [unsqueeze(b, mask, [-1]), numbers, 0]), mask);
    },
  },
  TimeDistributed: { parts: wrapped, isWrapper: true, call: timeDistributed },
};

/** Layers that the models in keras.applications define. Only a file that names their module shows that it means these. */
export const APPLICATION_LAYERS: LayerKinds = {
  StochasticDepth: STOCHASTIC_DEPTH,
  LayerScale: {
    variables: () => ({ gamma: true }),
    call(call) {
      call.config.ignore('init_values');
      return call.b.op(ops.Mul, [call.real, call.weight('gamma', [call.config.int('projection_dim')])]);
    },
  },
  CustomScaleLayer: {
    call: ({ b, inputs: [x, y], config }) => b.op(ops.Add, [x, b.op(ops.Mul, [y, config.float('scale')])]),
  },
};
