// A layer's weights and bias in fewer bits.
import { getOrInsert, product } from '../../base/arrays.ts';
import { DTYPES } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { reshape } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { dequantize } from '../../ops/quantized/index.ts';
import type { Consumer } from './consumers.ts';
import { biasOf, type Layer, type Use } from './layers.ts';
import { type Levels, roundedUp, type Scheme, toHalves, toLevels } from './levels.ts';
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

/** A table has many rows, whose scales a file holds as float16 if they all are. */
const FLOAT16_BITS = 11;

function schemeOf(layer: Layer, type: 'int8' | 'int4', { hasBlocks }: Consumer, isTable: boolean): Scheme {
  const { dims, channels, depth } = asStored(layer);
  // No runtime looks up rows of four bits.
  if (isTable) return { dtype: 'int8', axis: channels, widen: (scale) => roundedUp(scale, FLOAT16_BITS) };
  // A kernel along one axis may be a filter bank, whose inputs are not alike at all.
  const taps = layer.node.op === ops.Conv && !layer.perm && dims.length > 3 ? product(dims.slice(2)) : 1;
  if (type === 'int8' || dims[depth] < BLOCK) return { dtype: 'int8', axis: channels, taps };
  return hasBlocks ? { dtype: 'uint4', axis: depth, block: BLOCK, taps } : { dtype: 'int4', axis: channels, taps };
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

/** A bias that is added to a product's integer sums, and so has their scale. */
interface IntegerBias {
  readonly use: Use;
  readonly terms: ArrayLike<number>;
  readonly inputScale: number;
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

  /** Halves are no gain on halves, and do not hold all that float32 does. */
  takes({ weights }: Layer): boolean {
    return this.#type !== 'float16' || (DTYPES[weights.dtype].bits > 16 && this.#halves(weights) !== null);
  }

  /** Adds a layer's weights and bias to a plan that has its activations. */
  addTo(plan: Plan, layer: Layer): void {
    const { weights, perm } = layer;
    const bias = this.#integerBias(plan, layer);
    const made = this.#type === 'float16' ? (this.#halves(weights) as Stored) : this.#levels(layer, this.#type, bias);
    plan.roundOperand(layer, {
      layer,
      round(b, { dtype }) {
        const real = made.build(b);
        const whole = real.rank === weights.rank ? real : reshape(b, real, weights.dims);
        return ops.castTo(b, perm ? b.op(ops.Transpose, [whole], { perm }) : whole, dtype);
      },
    });
    if (!bias) return;
    const scales = Array.from(made.scales, (scale) => scale * bias.inputScale);
    const levels = Tensor.generate('int32', [scales.length], (i) => Math.round(bias.terms[i] / scales[i]));
    const how = { dtype: levels.dtype, scales, zeros: scales.map(() => 0), axis: 0 };
    plan.roundOperand(bias.use, { layer, round: (b) => dequantize(b, b.constant(levels), how) });
  }

  #integerBias(plan: Plan, layer: Layer): IntegerBias | undefined {
    const { node } = layer;
    const inputScale = plan.quantizationAt({ node, position: 0 })?.scales[0];
    // onnxruntime adds floats to a product of higher rank, and those take no scales.
    const isFused = this.#consumer.isIntegerOnly || node.op !== ops.MatMul || node.output.tensor.shape?.length === 2;
    const use = isFused ? biasOf(layer) : undefined;
    const terms = use?.node.input(use.position).constant?.numbers();
    return use && terms && inputScale ? { use, terms, inputScale } : undefined;
  }

  #once<T extends Stored | null>(weights: Tensor, key: string, make: () => T): T {
    return getOrInsert(
      getOrInsert(this.#known, weights, () => new Map()),
      key,
      make,
    );
  }

  #halves(weights: Tensor): Stored | null {
    return this.#once(weights, 'float16', () => {
      const halves = toHalves(floatsOf(weights));
      const tensor = halves && ops.castTensor(new Tensor('float32', weights.dims, halves), 'float16');
      return tensor ? { scales: [], build: (b: Builder) => ops.castTo(b, b.constant(tensor), 'float32') } : null;
    });
  }

  /** A channel whose weights are next to nothing beside its bias gets coarser steps, so that the bias fits. */
  #levels(layer: Layer, type: 'int8' | 'int4', bias?: IntegerBias): Stored {
    const { weights } = layer;
    const { dims } = asStored(layer);
    const scheme = schemeOf(layer, type, this.#consumer, this.#tables.has(weights));
    const round = (how: Scheme) => stored(toLevels(floatsOf(weights), dims, how), dims);
    const usual = this.#once(weights, JSON.stringify([dims, scheme]), () => round(scheme));
    const least = bias ? Array.from(bias.terms, (term) => Math.abs(term) / bias.inputScale / MAX_BIAS) : [];
    const overflows = least.some((scale, channel) => scale > usual.scales[channel]);
    return overflows ? round({ ...scheme, widen: (scale, channel) => Math.max(scale, least[channel]) }) : usual;
  }
}
