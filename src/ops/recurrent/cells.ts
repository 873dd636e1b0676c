// One step of each recurrent cell, from a description of it. The operators' decomposition and the importers both
// build their steps here. The inputs' share of every gate is worked out ahead, for all steps at once.
import { isDefined, repeat } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { filled, sizeOf, vectorOf } from '../build/sizes.ts';
import { Clip } from '../elementwise/activations.ts';
import { Add, Div, Mul, Sub } from '../elementwise/arithmetic.ts';
import { MatMul } from '../nn/matmul.ts';
import { Concat, Split } from '../tensor/concat.ts';
import { Transpose } from '../tensor/reshape.ts';
import { type Activation, isBounded } from './activations.ts';

export interface Gates {
  /**
   * A letter for each block of rows in the weights. An RNN has `h`. A GRU has `z` (update) and `r` (reset), and then
   * `h`. An LSTM has `i`, `f`, `c` and `o`, and one of `i` and `f` that is missing is 1 minus the other.
   * Rows under any other letter are not used.
   */
  readonly gates: string;
  /** That of the gates, that of the candidate, and that of an LSTM's cell state. An RNN has only the second. */
  readonly activations: readonly Activation[];
  /** Bounds what the gates' and the candidate's activations are given. */
  readonly clip?: number;
}

export interface Weights {
  /** [gates × hidden, features] */
  readonly input: Value;
  /** [gates × hidden, size of the output]. An LSTM's may be only the diagonals, as a vector. */
  readonly recurrent: Value;
  /** That of the input and that of the recurrence, each [gates × hidden], as far as there are any. */
  readonly biases: readonly Value[];
}

export interface LstmGates extends Gates {
  /** By gate: the weight with which it sees the cell state. */
  readonly peepholes?: Readonly<Record<string, Value | undefined>>;
  /** What else a gate's sum goes through before its activation, such as a layer normalisation. */
  adjust?(b: Builder, sum: Value, gate: string): Value;
  /** Bounds the cell state. */
  readonly cellClip?: number;
}

interface RnnSpec extends Gates, Weights {
  readonly kind: 'RNN';
}

interface GruSpec extends Gates, Weights {
  readonly kind: 'GRU';
  readonly hidden: number;
  /** Whether the reset gate scales the state's product, and not the state. */
  readonly resetAfter?: boolean;
}

export interface LstmSpec extends LstmGates, Weights {
  readonly kind: 'LSTM';
  /** `weights` is [size of the output, hidden]. */
  readonly projection?: { readonly weights: Value; readonly bias?: Value; readonly clip?: number };
}

export type CellSpec = RnnSpec | GruSpec | LstmSpec;

export interface Cell {
  /** Absent for a cell of another kind, such as a convolutional one. */
  readonly spec?: CellSpec;
  readonly states: number;
  /** The inputs' share of every gate, for one step or for all at once. */
  project(b: Builder, x: Value): Value;
  /** The state to start from where none is given, for the projection of all the steps. */
  zeros(b: Builder, projected: Value): Value[];
  /** The next state, with the output first. */
  step(b: Builder, projected: Value, state: readonly Value[]): Value[];
}

/** What differs between the kinds. `bias` joins the projection of the inputs. */
type Stepper = Pick<Cell, 'step'> & { readonly bias?: Value };

/** A source whose matrices have a column for each unit gets its own back. */
function transposed(b: Builder, matrix: Value): Value {
  const made = producerOf(matrix, Transpose);
  return made?.attrs.perm?.[0] === 1 ? made.input(0) : b.op(Transpose, [matrix], { perm: [1, 0] });
}

const plus = (b: Builder, x: Value, y: Value | undefined) => (y ? b.op(Add, [x, y]) : x);
const plusProduct = (b: Builder, sum: Value, h: Value, weights: Value) => b.op(Add, [sum, b.op(MatMul, [h, weights])]);
const totalBias = (b: Builder, [first, second]: readonly Value[]): Value | undefined => first && plus(b, first, second);

const clipped = (b: Builder, x: Value, bound: number | undefined) =>
  bound === undefined ? x : b.op(Clip, [x, -bound, bound]);

/** Cuts an axis into equal parts, one for each letter. */
export function byGate(b: Builder, x: Value, gates: string, axis = -1): Record<string, Value> {
  const parts = gates.length === 1 ? [x] : b.ops(Split, [x], { axis, num_outputs: gates.length });
  return Object.fromEntries(parts.map((part, i) => [gates[i], part]));
}

function rnnStepper(outer: Builder, { recurrent, biases, activations: [activation], clip }: RnnSpec): Stepper {
  const weights = transposed(outer, recurrent);
  return {
    bias: totalBias(outer, biases),
    step: (b, projected, [h]) => [activation.apply(b, clipped(b, plusProduct(b, projected, h, weights), clip))],
  };
}

/** All that an LSTM works out from the sums of its gates, which lie along `axis`, and its cell state `c`. */
export function lstmUpdate(b: Builder, spec: LstmGates, allSums: Value, c: Value, axis = -1) {
  const { gates, activations, clip, peepholes, adjust, cellClip } = spec;
  const [ofGates, ofCandidate, ofCell] = activations;
  const sums = byGate(b, allSums, gates, axis);
  const activated = (gate: string, activation: Activation, seen: Value) => {
    const peephole = peepholes?.[gate];
    const sum = plus(b, sums[gate], peephole && b.op(Mul, [seen, peephole]));
    return activation.apply(b, clipped(b, adjust?.(b, sum, gate) ?? sum, clip));
  };
  const own = [...'if'].map((gate) => (gates.includes(gate) ? activated(gate, ofGates, c) : undefined));
  const [input, forget] = own.map((value) => value ?? b.op(Sub, [1, own.find(isDefined)]));
  const kept = b.op(Mul, [forget, c]);
  const candidate = activated('c', ofCandidate, c);
  const cell = clipped(b, b.op(Add, [kept, b.op(Mul, [input, candidate])]), cellClip);
  const output = activated('o', ofGates, cell);
  const squashed = ofCell.apply(b, cell);
  return { input, forget, candidate, cell, output, squashed, h: b.op(Mul, [output, squashed]) };
}

function lstmStepper(outer: Builder, spec: LstmSpec): Stepper {
  const { recurrent, biases, gates, projection } = spec;
  const isDiagonal = recurrent.tensor.shape?.length === 1;
  const weights = isDiagonal ? recurrent : transposed(outer, recurrent);
  const narrowing = projection && transposed(outer, projection.weights);
  return {
    bias: totalBias(outer, biases),
    step(b, projected, [before, c]) {
      const recalled = isDiagonal
        ? b.op(Mul, [b.op(Concat, repeat(before, gates.length), { axis: 1 }), weights])
        : b.op(MatMul, [before, weights]);
      const { h, cell } = lstmUpdate(b, spec, b.op(Add, [projected, recalled]), c);
      if (!projection) return [h, cell];
      return [clipped(b, plus(b, b.op(MatMul, [h, narrowing]), projection.bias), projection.clip), cell];
    },
  };
}

function gruStepper(outer: Builder, spec: GruSpec): Stepper {
  const { hidden, gates, recurrent, biases, activations, clip, resetAfter } = spec;
  const [ofGates, ofCandidate] = activations;
  const gate = (b: Builder, sum: Value) => ofGates.apply(b, clipped(b, sum, clip));
  const gatesAndCandidate = (b: Builder, x: Value, axis = -1) =>
    b.ops(Split, [x, [2 * hidden, hidden]], { axis, num_outputs: 2 });
  const blend = (b: Builder, forUpdate: Value, h: Value, forCandidate: Value) => {
    const candidate = ofCandidate.apply(b, clipped(b, forCandidate, clip));
    const update = gate(b, forUpdate);
    // The shorter form would make NaN of an infinite candidate.
    if (isBounded(ofCandidate)) return [b.op(Add, [candidate, b.op(Mul, [update, b.op(Sub, [h, candidate])])])];
    return [b.op(Add, [b.op(Mul, [update, h]), b.op(Mul, [b.op(Sub, [1, update]), candidate])])];
  };

  if (!resetAfter) {
    const [forGates, forCandidate] = gatesAndCandidate(outer, recurrent, 0).map((part) => transposed(outer, part));
    return {
      bias: totalBias(outer, biases),
      step(b, projected, [h]) {
        const [both, candidate] = gatesAndCandidate(b, projected);
        const { z, r } = byGate(b, plusProduct(b, both, h, forGates), gates.slice(0, 2));
        return blend(b, z, h, plusProduct(b, candidate, b.op(Mul, [gate(b, r), h]), forCandidate));
      },
    };
  }

  // The candidate's recurrent bias is scaled by the reset gate, so it alone stays in the loop.
  const weights = transposed(outer, recurrent);
  const [ofInput, ofState] = biases.map((bias) => gatesAndCandidate(outer, bias));
  return {
    bias: ofInput && outer.op(Concat, [plus(outer, ofInput[0], ofState?.[0]), ofInput[1]], { axis: 0 }),
    step(b, projected, [h]) {
      const fed = byGate(b, projected, gates);
      const recalled = byGate(b, b.op(MatMul, [h, weights]), gates);
      const reset = gate(b, b.op(Add, [fed.r, recalled.r]));
      const kept = b.op(Mul, [reset, plus(b, recalled.h, ofState?.[1])]);
      return blend(b, b.op(Add, [fed.z, recalled.z]), h, b.op(Add, [fed.h, kept]));
    },
  };
}

/** Prepares the weights with `outer`, outside the loop. */
export function buildCell(outer: Builder, spec: CellSpec): Cell {
  const { kind, input, gates } = spec;
  const { bias, step } =
    kind === 'LSTM' ? lstmStepper(outer, spec) : kind === 'GRU' ? gruStepper(outer, spec) : rnnStepper(outer, spec);
  return {
    spec,
    states: kind === 'LSTM' ? 2 : 1,
    project: (b, x) => plus(b, b.op(MatMul, [x, transposed(b, input)]), bias),
    zeros(b, projected) {
      const hidden = b.op(Div, [sizeOf(b, input, 0), gates.length]);
      const width = kind === 'LSTM' && spec.projection ? sizeOf(b, spec.projection.weights, 0) : hidden;
      const sizes = kind === 'LSTM' ? [width, hidden] : [hidden];
      return sizes.map((size) => filled(b, projected.dtype, vectorOf(b, [sizeOf(b, projected, 1), size])));
    },
    step,
  };
}
