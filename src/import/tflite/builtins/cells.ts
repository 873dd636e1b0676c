// TFLite's recurrent cells over a time-major sequence: as RNN or LSTM where those mean the same, and else as a Scan.
import { isDefined } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { square } from '../../common/formulas.ts';
import { concat, unsqueeze } from '../../common/indices.ts';
import { activate, RELU, TANH } from './activation.ts';
import { dense } from './layers.ts';

export interface Sequence {
  /** [time, batch, features]. */
  readonly x: Value;
  readonly reverse?: boolean;
}

export interface Gate {
  readonly input: Value;
  /** A matrix, or its diagonal. */
  readonly recurrent: Value;
  readonly bias: Value;
  readonly peephole?: Value;
  /** The scale of a layer normalisation, which comes before the bias. */
  readonly norm?: Value;
}

export interface LstmCell {
  /** Without it, what is forgotten is what is let in. */
  readonly input?: Gate;
  readonly forget: Gate;
  readonly candidate: Gate;
  readonly output: Gate;
  readonly activation: number;
  /** Bounds the cell state. */
  readonly clip: number;
  readonly projection?: { readonly weights: Value; readonly bias?: Value; readonly clip: number };
}

const FUSED_ACTIVATIONS = new Map([
  [TANH, 'Tanh'],
  [RELU, 'Relu'],
]);
const NORM_EPSILON = 1e-8;

/** Gives the sequence and then the last state. */
function runFused(
  b: Builder,
  op: typeof ops.RNN | typeof ops.LSTM,
  { x, reverse }: Sequence,
  gates: readonly Gate[],
  activations: readonly string[],
  initial: readonly Value[],
): Value[] {
  const joined = (parts: readonly Value[]) => (parts.length > 0 ? unsqueeze(b, concat(b, parts, 0), [0]) : undefined);
  const hidden_size = Number(gates[0].input.shape[0]);
  const bias = gates.map((gate) => gate.bias);
  const operands = [
    x,
    joined(gates.map((gate) => gate.input)),
    joined(gates.map((gate) => gate.recurrent)),
    joined([...bias, b.constant(Tensor.zeros(x.dtype, [gates.length * hidden_size]))]),
    undefined,
    ...initial.map((state) => joined([state])),
    ...[joined(gates.map((gate) => gate.peephole).filter(isDefined))].filter(isDefined),
  ];
  const { outputs } = b.node(op, operands, { hidden_size, activations, direction: reverse ? 'reverse' : 'forward' });
  return outputs.map((output, i) => b.op(ops.Squeeze, [output, [i === 0 ? 1 : 0]]));
}

const hasFixedSize = (gate: Gate): boolean => typeof gate.input.shape[0] === 'number';

export function runRnn(b: Builder, sequence: Sequence, gate: Gate, activation: number, initial: Value): Value[] {
  const name = FUSED_ACTIVATIONS.get(activation);
  if (name && hasFixedSize(gate)) return runFused(b, ops.RNN, sequence, [gate], [name], [initial]);
  const sliced = [dense(b, sequence.x, gate.input, gate.bias)];
  const { state, collected } = ops.buildScan(
    b,
    { state: [initial], sliced, reverse: sequence.reverse },
    (inner, [h], [fed]) => {
      const next = activate(inner, dense(inner, h, gate.recurrent, fed), activation);
      return { state: [next], collected: [next] };
    },
  );
  return [...collected, ...state];
}

/** With tanh, a step adds less than 1 to the size of the cell state. */
function staysWithinClip({ x }: Sequence, { clip, activation }: LstmCell, initial: Value): boolean {
  if (clip === Infinity) return true;
  const known = activation === TANH && evaluateConstant(initial);
  if (!known) return false;
  let largest = 0;
  for (const value of known.numbers()) largest = Math.max(largest, Math.abs(value));
  const steps = Math.floor(clip - largest);
  return Number.isSafeInteger(steps) && dim.provedAtMost(x.shape[0], steps);
}

/** 1 − σ(x) is σ(−x). */
function opposite(b: Builder, { input, recurrent, bias, peephole }: Gate): Gate {
  const negated = (x: Value) => b.op(ops.Neg, [x]);
  return {
    input: negated(input),
    recurrent: negated(recurrent),
    bias: negated(bias),
    peephole: peephole && negated(peephole),
  };
}

function normalized(b: Builder, x: Value): Value {
  const mean = (terms: Value) => b.op(ops.ReduceMean, [terms, [-1]]);
  const centred = b.op(ops.Sub, [x, mean(x)]);
  return b.op(ops.Div, [centred, b.op(ops.Sqrt, [b.op(ops.Add, [mean(square(b, centred)), NORM_EPSILON])])]);
}

const clipped = (b: Builder, x: Value, bound: number): Value =>
  bound < Infinity ? b.op(ops.Clip, [x, -bound, bound]) : x;

/** All the gates share one product with the input, outside the loop, and one with the state. */
function scanLstm(b: Builder, { x, reverse }: Sequence, cell: LstmCell, initial: readonly Value[]): Value[] {
  const { input, forget, candidate, output, activation, projection } = cell;
  const gates = [input, forget, candidate, output].filter(isDefined);
  const stacked = (part: 'input' | 'recurrent' | 'bias') =>
    concat(
      b,
      gates.map((gate) => gate[part]),
      0,
    );
  const hasNorm = gates.some((gate) => gate.norm);
  const [sliced, recurrent] = [
    [dense(b, x, stacked('input'), hasNorm ? undefined : stacked('bias'))],
    stacked('recurrent'),
  ];
  const { state, collected } = ops.buildScan(b, { state: initial, sliced, reverse }, (inner, [h, c], [fed]) => {
    const add = (p: Value, q: Value) => inner.op(ops.Add, [p, q]);
    const mul = (p: Value, q: Value) => inner.op(ops.Mul, [p, q]);
    const all =
      recurrent.rank === 1
        ? add(
            mul(
              concat(
                inner,
                gates.map(() => h),
                1,
              ),
              recurrent,
            ),
            fed,
          )
        : dense(inner, h, recurrent, fed);
    const sums = inner.ops(ops.Split, [all], { axis: 1, num_outputs: gates.length });
    const excitation = (gate: Gate, seen: Value) => {
      const own = sums[gates.indexOf(gate)];
      const sum = gate.peephole ? add(own, mul(gate.peephole, seen)) : own;
      return hasNorm ? add(gate.norm ? mul(normalized(inner, sum), gate.norm) : sum, gate.bias) : sum;
    };
    const opening = (gate: Gate, seen: Value) => inner.op(ops.Sigmoid, [excitation(gate, seen)]);
    const kept = opening(forget, c);
    const admitted = input ? opening(input, c) : inner.op(ops.Sub, [1, kept]);
    const news = activate(inner, excitation(candidate, c), activation);
    const nextC = clipped(inner, add(mul(kept, c), mul(admitted, news)), cell.clip);
    const shown = mul(opening(output, nextC), activate(inner, nextC, activation));
    const nextH = projection
      ? clipped(inner, dense(inner, shown, projection.weights, projection.bias), projection.clip)
      : shown;
    return { state: [nextH, nextC], collected: [nextH] };
  });
  return [...collected, ...state];
}

/** Gives the sequence, the last output and the last cell state. */
export function runLstm(b: Builder, sequence: Sequence, cell: LstmCell, initial: readonly Value[]): Value[] {
  const { input, forget, candidate, output, projection } = cell;
  const name = FUSED_ACTIVATIONS.get(cell.activation);
  const isPlain = !projection && !forget.norm && forget.recurrent.rank === 2 && hasFixedSize(forget);
  if (!name || !isPlain || !staysWithinClip(sequence, cell, initial[1])) return scanLstm(b, sequence, cell, initial);
  const gates = [input ?? opposite(b, forget), output, forget, candidate];
  return runFused(b, ops.LSTM, sequence, gates, ['Sigmoid', name, name], initial);
}
