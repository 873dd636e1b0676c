// A plan says which values of a graph are rounded, and how. Carrying it out puts each conversion in its place.
import { getOrInsert } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { Builder } from '../../ir/builder.ts';
import { setInputs } from '../../ir/edit.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { dequantize, perTensor, type Quantization, sameQuantization } from '../../ops/quantized/index.ts';
import { storedAs } from '../picks.ts';
import type { Layer, Use } from './layers.ts';
import { asymmetric, type Range, symmetric } from './levels.ts';

/** What a value's integers are to cover. There is nothing for one that calibration never saw, or that none could hold. */
export type RangeOf = (value: Value, dtype: DType) => Range | undefined;

export interface Rounding {
  /** The layer that it serves, and that answers for its error. */
  readonly layer: Layer;
  /** Of an activation with a fixed range. */
  readonly how?: Quantization;
  /** The real numbers that `x` becomes. */
  round(b: Builder, x: Value): Value;
}

export type FixedRounding = Required<Rounding>;

/** There are bits to spare, and a state may grow further in a long sequence than it did in calibration. */
const HEADROOM = 4;

/** Of an activation. */
export function covering(dtype: DType, [low, high]: Range): Quantization {
  const { scale, zero } =
    dtype === 'int16' ? symmetric(dtype, [HEADROOM * low, HEADROOM * high]) : asymmetric(dtype, [low, high]);
  return perTensor(dtype, scale, zero);
}

export const fixed = (layer: Layer, how: Quantization): FixedRounding => ({
  layer,
  how,
  round: (b, x) => dequantize(b, storedAs(b, x, how), how),
});

/** Builds what stands for a value. By default that is the rounded one. */
export type Choice = (b: Builder, x: Value, rounding: Rounding) => Value;

export class Plan {
  /** Those that all of a value's users see. */
  readonly #values = new Map<Value, FixedRounding>();
  /** Those for one user, after any of the former. */
  readonly #operands = new Map<Node, Rounding[]>();
  readonly #roundsOutputs: boolean;

  /** Unless it `roundsOutputs`, a model's outputs are given as they were before any rounding for other users. */
  constructor({ roundsOutputs }: { readonly roundsOutputs: boolean }) {
    this.#roundsOutputs = roundsOutputs;
  }

  roundingOf(value: Value): FixedRounding | undefined {
    return this.#values.get(value);
  }

  /** How a node's operand arrives, where that is fixed. */
  quantizationAt({ node, position }: Use): Quantization | undefined {
    return (this.#operands.get(node)?.[position] ?? this.#values.get(node.input(position)))?.how;
  }

  /** The first rounding of a value stands. */
  roundValue(value: Value, rounding: FixedRounding): void {
    getOrInsert(this.#values, value, () => rounding);
  }

  roundOperand({ node, position }: Use, rounding: Rounding): void {
    getOrInsert(this.#operands, node, () => [])[position] = rounding;
  }

  /** Changes the graph in place. */
  carryOut(choose: Choice = (b, x, { round }) => round(b, x)): void {
    const rounded = new Map<Value, FixedRounding>();
    for (const [value, rounding] of this.#values) {
      const users = [...value.users].filter((user) => this.#roundsOutputs || !isModelEnd(user));
      const b = new Builder(value.producer?.next ?? value.region.first);
      b.sources = value.producer?.sources ?? rounding.layer.node.sources;
      const replacement = choose(b, value, rounding);
      rounded.set(replacement, rounding);
      for (const user of users)
        setInputs(
          user,
          user.inputs.map((input) => (input === value ? replacement : input)),
        );
    }
    for (const [node, roundings] of this.#operands) {
      const b = new Builder(node);
      const operand = (x: Value | undefined, rounding: Rounding | undefined) => {
        if (!x || !rounding) return x;
        const given = rounded.get(x)?.how;
        return given && rounding.how && sameQuantization(given, rounding.how) ? x : choose(b, x, rounding);
      };
      setInputs(
        node,
        node.inputs.map((input, position) => operand(input, roundings[position])),
      );
    }
  }
}

const isModelEnd = (node: Node): boolean => node === node.parent.end && !node.parent.owner;
