// What a layer's settings may add to it: LoRA's factors, quantised weights, or an activation that has weights.
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { isJsonObject, type JsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { type LayerSpec, specOf, type Writer } from '../spec.ts';
import { quantisationOf } from '../types.ts';
import { activated } from './activations.ts';
import { embedding, plusBias } from './core.ts';
import { hasBias } from './settings.ts';

/** An `.h5` file keeps the factors apart, and a `.keras` file has them added in. */
function withLora(kind: LayerKind, { className }: LayerSpec): LayerKind {
  const adapted = className.endsWith('Embedding') ? 'embeddings' : 'kernel';
  const factors = [`lora_${adapted}_a`, `lora_${adapted}_b`];
  return {
    ...kind,
    variables: (config) => ({ ...kind.variables?.(config), [factors[0]]: true, [factors[1]]: true }),
    frozen: [...(kind.frozen ?? []), adapted],
    optional: factors,
  };
}

/** A weight's bytes, as they are. */
function codes({ b, layer }: Call, name: string): Value {
  const { tensor } = layer.variables.find((variable) => variable.name === name) ?? {};
  if (tensor?.dtype !== 'int8' || tensor.rank !== 2) fail('invalid-model', `'${name}' must be a matrix of int8`);
  return b.constant(tensor, `${layer.path}/${name}`);
}

/** The largest code and the epsilon with which each row of the input is quantised, or nothing where it is not. */
function inputQuantiser({ config }: Call) {
  const given = config.raw('quantization_config');
  if (given === undefined) return { most: 127, epsilon: 1e-7 };
  const quantiser = isJsonObject(given) && isJsonObject(given.config) ? given.config.activation_quantizer : undefined;
  if (quantiser === null) return undefined;
  const isKnown = isJsonObject(quantiser) && quantiser.class_name === 'AbsMaxQuantizer';
  const { value_range: range, epsilon } = isKnown && isJsonObject(quantiser.config) ? quantiser.config : {};
  const [least, most] = Array.isArray(range) ? range : [];
  if (typeof epsilon === 'number' && most > 0 && most < 128 && least === -most) return { most: Number(most), epsilon };
  return fail('unsupported', 'only a symmetric AbsMaxQuantizer is supported for the inputs');
}

function product(call: Call, kernel: Value, scale: Value): Value {
  const { b, real: x, dtype } = call;
  const quantiser = inputQuantiser(call);
  if (!quantiser) return b.op(ops.Div, [b.op(ops.MatMul, [x, ops.castTo(b, kernel, dtype)]), scale]);
  const peak = b.op(ops.ReduceMax, [b.op(ops.Abs, [x]), [-1]]);
  const factor = b.op(ops.Div, [quantiser.most, b.op(ops.Add, [peak, quantiser.epsilon])]);
  const bytes = ops.castTo(b, b.op(ops.Round, [b.op(ops.Mul, [x, factor])]), 'int8');
  const sums = ops.castTo(b, b.op(ops.MatMulInteger, [bytes, kernel]), dtype);
  return b.op(ops.Div, [sums, b.op(ops.Mul, [factor, scale])]);
}

const INT8_LAYERS: LayerKinds = {
  Dense: {
    variables: (config) => ({ kernel: true, bias: hasBias(config), kernel_scale: true }),
    frozen: ['kernel', 'kernel_scale'],
    keepsMask: true,
    call(call) {
      const units = call.config.int('units');
      const y = product(call, codes(call, 'kernel'), call.weight('kernel_scale', [units]));
      return activated(call, plusBias(call.b, y, call.optional('bias', [units])));
    },
  },
  Embedding: {
    variables: () => ({ embeddings: true, embeddings_scale: true }),
    frozen: ['embeddings', 'embeddings_scale'],
    autocasts: () => false,
    call(call) {
      const { b, config, dtype } = call;
      config.ignore('output_dim', 'quantization_config');
      const scales = unsqueeze(b, call.weight('embeddings_scale', [config.int('input_dim')]), [1]);
      const { value: rows, mask } = embedding(call, codes(call, 'embeddings'));
      return new KerasTensor(b.op(ops.Div, [ops.castTo(b, rows, dtype), embedding(call, scales).value]), mask);
    },
  },
};

/** Whether an `int4` layer has a scale and a zero point for each block, and not a scale for each channel. */
function hasBlocks({ quantization_config: given }: JsonObject): boolean {
  const size = isJsonObject(given) && isJsonObject(given.config) ? given.config.block_size : undefined;
  return typeof size === 'number' && size > 0;
}

/** A matrix of this many columns, two to a byte. Its blocks lie along `axis`, and its channels across that. */
function fromNibbles(call: Call, name: string, columns: number, axis: number): Value {
  const { b, dtype } = call;
  const packed = codes(call, name).constant as Tensor;
  const [rows, width] = packed.dims;
  if (width !== Math.ceil(columns / 2)) fail('invalid-model', `'${name}' does not hold ${columns} columns`);
  const bytes = packed.numbers();
  const levels = Tensor.generate('int8', [rows, columns], (at) => {
    const column = at % columns;
    return (bytes[Math.floor(at / columns) * width + (column >> 1)] << (column % 2 === 0 ? 28 : 24)) >> 28;
  });
  const steps = ops.castTo(b, b.constant(levels), dtype);
  const scales = call.weight(`${name}_scale`);
  const blocks = call.optional('g_idx');
  if (!blocks) return b.op(ops.Div, [steps, unsqueeze(b, scales, [axis])]);
  const spread = (ofBlocks: Value) => b.op(ops.Gather, [ofBlocks, ops.castTo(b, blocks, 'int64')], { axis });
  return b.op(ops.Mul, [b.op(ops.Sub, [steps, spread(call.weight(`${name}_zero`))]), spread(scales)]);
}

function nibbleVariables(name: string, config: JsonObject) {
  return { [`${name}_scale`]: true, [`${name}_zero`]: hasBlocks(config), g_idx: hasBlocks(config) };
}

const INT4_LAYERS: LayerKinds = {
  Dense: {
    variables: (config) => ({ kernel: true, bias: hasBias(config), ...nibbleVariables('kernel', config) }),
    frozen: ['kernel', 'kernel_scale', 'kernel_zero', 'g_idx'],
    keepsMask: true,
    call(call) {
      const { b, config } = call;
      if (inputQuantiser(call)) fail('unsupported', 'under int4, only the weights may be quantised');
      const units = config.int('units');
      const y = b.op(ops.MatMul, [call.real, fromNibbles(call, 'kernel', units, 0)]);
      return activated(call, plusBias(b, y, call.optional('bias', [units])));
    },
  },
  Embedding: {
    variables: (config) => ({ embeddings: true, ...nibbleVariables('embeddings', config) }),
    frozen: ['embeddings', 'embeddings_scale', 'embeddings_zero', 'g_idx'],
    autocasts: () => false,
    call(call) {
      call.config.ignore('input_dim', 'quantization_config');
      return embedding(call, fromNibbles(call, 'embeddings', call.config.int('output_dim'), 1));
    },
  },
};

/** Earlier versions of Keras packed `int4` in other ways. */
const quantisedLayers = (mode: string, writer: Writer): LayerKinds =>
  mode === 'int8' ? INT8_LAYERS : /^int4(\/|$)/.test(mode) && writer.since(3, 16) ? INT4_LAYERS : {};

/** The layers that apply their `activation` themselves, and not in a cell. */
const ACTIVATING = /Dense$|Conv\dD|^Activation$/;

/** The kind of a built-in layer as its settings make it, or the reason why there is none. */
export function variantOf(plain: LayerKind, spec: LayerSpec, writer: Writer): LayerKind | string {
  const { className, config } = spec;
  const mode = quantisationOf(spec);
  if (mode && !Object.hasOwn(quantisedLayers(mode, writer), className))
    return `a ${className} that is quantised to ${mode} is not supported`;
  const kind = mode ? quantisedLayers(mode, writer)[className] : config.lora_rank ? withLora(plain, spec) : plain;
  const { activation } = config;
  if (!isJsonObject(activation) || activation.class_name !== 'PReLU' || !ACTIVATING.test(className)) return kind;
  // Keras 3 builds an activation only when the model first runs.
  return { ...kind, parts: () => [['activation', { ...specOf(activation), mayBeUnbuilt: writer.since(3) }]] };
}
