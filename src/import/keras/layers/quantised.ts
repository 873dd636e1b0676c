// The layers that `quantize` has rounded to int8 or int4.
import { product } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { isJsonObject, type JsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { reshape, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKinds } from '../call.ts';
import { malformed, type Writer } from '../spec.ts';
import { activated } from './activations.ts';
import { embedding, plusBias } from './core.ts';
import { fixedSize, hasBias } from './settings.ts';

/** A weight's bytes, as they are. */
function codes({ b, layer }: Call, name: string, rank = 2): Value {
  const { tensor } = layer.variables.find((variable) => variable.name === name) ?? {};
  if (tensor?.dtype !== 'int8' || tensor.rank !== rank) fail('invalid-model', `'${name}' must be int8 of rank ${rank}`);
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

/** The input's codes, as floats, and the factor that gave them. Those along `axes` share one. */
function quantisedInput(call: Call, axes: readonly number[]): [codes: Value, factor: Value] | undefined {
  const { b, real: x } = call;
  const quantiser = inputQuantiser(call);
  if (!quantiser) return undefined;
  const peak = b.op(ops.ReduceMax, [b.op(ops.Abs, [x]), b.ints(axes)], { noop_with_empty_axes: true });
  const factor = b.op(ops.Div, [quantiser.most, b.op(ops.Add, [peak, quantiser.epsilon])]);
  return [b.op(ops.Round, [b.op(ops.Mul, [x, factor])]), factor];
}

function denseProduct(call: Call, kernel: Value, scale: Value): Value {
  const { b, real: x, dtype } = call;
  const [levels, factor] = quantisedInput(call, [-1]) ?? [];
  if (!levels || !factor) return b.op(ops.Div, [b.op(ops.MatMul, [x, ops.castTo(b, kernel, dtype)]), scale]);
  const sums = ops.castTo(b, b.op(ops.MatMulInteger, [ops.castTo(b, levels, 'int8'), kernel]), dtype);
  return b.op(ops.Div, [sums, b.op(ops.Mul, [factor, scale])]);
}

/** The labels of an EinsumDense's axes. */
function labelsOf({ config }: Call) {
  config.ignore('output_shape', 'bias_axes', 'gptq_unpacked_column_size');
  const equation = config.string('equation');
  const [, input, kernel, output] = /^([\w.]+),(\w+)->([\w.]+)$/.exec(equation) ?? malformed('an equation is unclear');
  return { equation, input, kernel, output };
}

/** After an ellipsis, it counts from the end. */
const axisOf = (label: string, labels: string): number =>
  labels.indexOf(label) - (labels.startsWith('.') ? labels.length : 0);

/** The kernel's scales are saved in a shape that suits the result. */
function einsumOfBytes(call: Call): Value {
  const { b, dtype } = call;
  const { equation, input, kernel, output } = labelsOf(call);
  const summed = [...input].filter((label) => !output.includes(label)).map((label) => axisOf(label, input));
  const rounded = quantisedInput(call, summed);
  const operands = [
    rounded ? b.op(ops.Div, rounded) : call.real,
    ops.castTo(b, codes(call, 'kernel', kernel.length), dtype),
  ];
  const y = b.op(ops.Div, [b.op(ops.Einsum, operands, { equation }), call.weight('kernel_scale')]);
  return activated(call, plusBias(b, y, call.optional('bias')));
}

const hasBiasAxes = (config: JsonObject): boolean => Boolean(config.bias_axes);

const INT8_LAYERS: LayerKinds = {
  Dense: {
    variables: (config) => ({ kernel: true, bias: hasBias(config), kernel_scale: true }),
    frozen: ['kernel', 'kernel_scale'],
    keepsMask: true,
    call(call) {
      const units = call.config.int('units');
      const y = denseProduct(call, codes(call, 'kernel'), call.weight('kernel_scale', [units]));
      return activated(call, plusBias(call.b, y, call.optional('bias', [units])));
    },
  },
  EinsumDense: {
    variables: (config) => ({ kernel: true, bias: hasBiasAxes(config), kernel_scale: true }),
    frozen: ['kernel', 'kernel_scale'],
    call: einsumOfBytes,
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
function hasBlocks({ quantization_config: given, dtype }: JsonObject): boolean {
  if (!isJsonObject(given) || !isJsonObject(given.config)) return /int4\/[1-9]/.test(JSON.stringify(dtype));
  return typeof given.config.block_size === 'number' && given.config.block_size > 0;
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

function requireFloatInput(call: Call): void {
  if (call.config.has('quantization_config') && inputQuantiser(call))
    fail('unsupported', 'under int4, only the weights may be quantised');
}

/** Whatever its axes, the kernel is saved as a matrix. That has a row for each place on the axes that are summed. */
function einsumOfNibbles(call: Call): Value {
  const { b, config, real: x } = call;
  requireFloatInput(call);
  const { equation, input, kernel, output } = labelsOf(call);
  const shape = [null, config.raw('output_shape')].flat();
  const dims = [...kernel].map((label) =>
    input.includes(label) ? fixedSize(x, axisOf(label, input)) : Number(shape.at(axisOf(label, output))),
  );
  const columns = product(dims.filter((_, axis) => output.includes(kernel[axis])));
  const y = b.op(ops.Einsum, [x, reshape(b, fromNibbles(call, 'kernel', columns, 0), dims)], { equation });
  return activated(call, plusBias(b, y, call.optional('bias')));
}

const INT4_LAYERS: LayerKinds = {
  Dense: {
    variables: (config) => ({ kernel: true, bias: hasBias(config), ...nibbleVariables('kernel', config) }),
    frozen: ['kernel', 'kernel_scale', 'kernel_zero', 'g_idx'],
    keepsMask: true,
    call(call) {
      const { b, config } = call;
      requireFloatInput(call);
      const units = config.int('units');
      const y = b.op(ops.MatMul, [call.real, fromNibbles(call, 'kernel', units, 0)]);
      return activated(call, plusBias(b, y, call.optional('bias', [units])));
    },
  },
  EinsumDense: {
    variables: (config) => ({ kernel: true, bias: hasBiasAxes(config), ...nibbleVariables('kernel', config) }),
    frozen: ['kernel', 'kernel_scale', 'kernel_zero', 'g_idx'],
    call: einsumOfNibbles,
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
export const quantisedLayers = (mode: string, writer: Writer): LayerKinds =>
  mode === 'int8' ? INT8_LAYERS : /^int4(\/|$)/.test(mode) && writer.since(3, 16) ? INT4_LAYERS : {};
