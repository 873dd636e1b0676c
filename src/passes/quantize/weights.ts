// A layer's weights and bias in fewer bits.
import { getOrInsert } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { reshape } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { dequantize } from '../../ops/quantized/index.ts';
import type { Consumer } from './consumers.ts';
import { biasOf, type Layer } from './layers.ts';
import { type Levels, type Scheme, toHalves, toLevels } from './levels.ts';
import type { Plan } from './plan.ts';

export const WEIGHT_TYPES = ['int8', 'int4', 'float16'] as const;
export type WeightType = (typeof WEIGHT_TYPES)[number];

/** The block that onnxruntime's kernels and ours both have. */
const BLOCK = 32;

/** A bias takes no more of an int32 than this, so that the sums have room. */
const MAX_BIAS = 2 ** 29;

const floatsOf = (weights: Tensor) => ops.castTensor(weights, 'float32').numbers() as Float32Array;

/** A recurrence's directions are one matrix, so that each row has a scale of its own. */
function asStored({ kind, weights, channels, depth }: Layer) {
  const { dims } = weights;
  return kind === 'recurrence' && channels === 1 && depth === 2
    ? { dims: [dims[0] * dims[1], dims[2]], channels: 0, depth: 1 }
    : { dims, channels, depth };
}

/** Four bits need a scale for every few weights, which a shallow layer has too few for. No runtime looks them up. */
function schemeOf(layer: Layer, type: 'int8' | 'int4', { hasBlocks }: Consumer, tables: ReadonlySet<Tensor>): Scheme {
  const { dims, channels, depth } = asStored(layer);
  if (type === 'int8' || dims[depth] < BLOCK || tables.has(layer.weights)) return { dtype: 'int8', axis: channels };
  return hasBlocks ? { dtype: 'uint4', axis: depth, block: BLOCK } : { dtype: 'int4', axis: channels };
}

interface Stored {
  readonly scales: ArrayLike<number>;
  build(b: Builder): Value;
}

function stored({ levels, quantization }: Levels, dims: readonly number[]): Stored {
  const { dtype, scales, zeros, axis, block } = quantization;
  const tensor = new Tensor(dtype, dims, levels);
  const shape = block ? dims.with(axis, Math.ceil(dims[axis] / block)) : scales.length > 1 ? [scales.length] : [];
  const operands = [tensor, new Tensor('float32', shape, scales), Tensor.of(dtype, shape, zeros)];
  const attrs = shape.length > 0 ? { axis, block_size: block ?? 0 } : {};
  return { scales, build: (b) => b.op(ops.DequantizeLinear, operands, attrs) };
}

/** Rounds the weights of a model's layers. Each tensor is rounded once, however many layers and plans it serves. */
export class Weights {
  readonly #type: WeightType;
  readonly #consumer: Consumer;
  readonly #tables: ReadonlySet<Tensor>;
  readonly #known = new Map<Tensor, Map<string, Stored | null>>();

  constructor(layers: readonly Layer[], type: WeightType, consumer: Consumer) {
    this.#type = type;
    this.#consumer = consumer;
    this.#tables = new Set(layers.flatMap(({ kind, weights }) => (kind === 'table' ? weights : [])));
  }

  /** Adds a layer's weights to a plan that has its activations. */
  addTo(plan: Plan, layer: Layer): void {
    const { node, weights, perm } = layer;
    const inputScale = plan.quantizationAt({ node, position: 0 })?.scales[0];
    // onnxruntime adds a float to a product of higher rank, and that takes no scales.
    const isFused = this.#consumer.isIntegerOnly || node.op !== ops.MatMul || node.output.tensor.shape?.length === 2;
    const use = inputScale && isFused ? biasOf(layer) : undefined;
    const bias =
      use && Array.from(use.node.input(use.position).constant?.numbers() ?? [], (x) => x / (inputScale ?? 1));
    const made = this.#stored(layer, bias);
    if (!made) return;
    plan.roundOperand(layer, {
      layer,
      round(b, { dtype }) {
        const real = made.build(b);
        const whole = real.rank === weights.rank ? real : reshape(b, real, weights.dims);
        return ops.castTo(b, perm ? b.op(ops.Transpose, [whole], { perm }) : whole, dtype);
      },
    });
    if (!use || !bias || !inputScale) return;
    const levels = Tensor.generate('int32', [bias.length], (i) => Math.round(bias[i] / made.scales[i]));
    const scales = Array.from(made.scales, (scale) => scale * inputScale);
    const how = { dtype: levels.dtype, scales, zeros: scales.map(() => 0), axis: 0 };
    plan.roundOperand(use, { layer, round: (b) => dequantize(b, b.constant(levels), how) });
  }

  /** `bias` is in steps of the input. It coarsens a channel whose weights are next to nothing beside it. */
  #stored(layer: Layer, bias?: readonly number[]): Stored | null {
    const { weights } = layer;
    const known = getOrInsert(this.#known, weights, () => new Map());
    if (this.#type === 'float16') return getOrInsert(known, this.#type, () => inHalves(weights));
    const { dims } = asStored(layer);
    const scheme = schemeOf(layer, this.#type, this.#consumer, this.#tables);
    const round = (widen?: Scheme['widen']) => stored(toLevels(floatsOf(weights), dims, { ...scheme, widen }), dims);
    const usual: Stored = getOrInsert(known, JSON.stringify([dims, scheme]), round);
    const least = bias?.map((term) => Math.abs(term) / MAX_BIAS) ?? [];
    const overflows = least.some((scale, channel) => scale > usual.scales[channel]);
    return overflows ? round((scale, channel) => Math.max(scale, least[channel])) : usual;
  }
}

function inHalves(weights: Tensor): Stored | null {
  const halves = toHalves(floatsOf(weights));
  if (!halves) return null;
  const tensor = ops.castTensor(new Tensor('float32', weights.dims, halves), 'float16');
  return { scales: [], build: (b) => ops.castTo(b, b.constant(tensor), 'float32') };
}
