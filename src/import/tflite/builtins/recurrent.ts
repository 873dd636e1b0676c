// The fused RNN, LSTM and SVDF operators. Their state lies in variable tensors, which they update.
import { isDefined, range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, reshape, sizeOf, sizesOf, sliceAxis, square, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { GATE_EPSILON, rangeOf } from '../../../ops/quantized/index.ts';
import { buildRecurrence } from '../../common/recurrence/build.ts';
import type { Call, Converters } from '../call.ts';
import { quantizationOf } from '../quantization.ts';

import { activate, cellActivationOf, NONE } from './activation.ts';
import { dense } from './layers.ts';
import { optionalWeightsAt, weightsAt, withRank } from './weights.ts';

/** Where one direction's operands lie. */
interface Positions {
  readonly weights: number;
  readonly state: number;
  readonly auxiliary?: number;
  readonly norms?: number;
}

interface Sequence {
  /** [time, batch, features] */
  readonly x: Value;
  readonly backwards?: boolean;
}

export type Direction = (sequence: Sequence, positions: Positions) => Value;

export function save(call: Call, position: number, state: Value): void {
  const { shape, is_variable } = call.inputInfo(position);
  if (is_variable) call.update(position, reshape(call.b, state, shape));
}

/** An auxiliary input has been joined to the input, so its weights are joined too. */
function inputWeights(call: Call, position: number, auxiliary: number | undefined): Value {
  const parts = [position, auxiliary].filter((at): at is number => at === position || (isDefined(at) && call.has(at)));
  return concat(
    call.b,
    parts.map((at) => withRank(weightsAt(call, at), 2, 'the weights')),
    1,
  );
}

/** Runs a cell from the state that lies at `position` and after it, and updates that. */
function runCell(call: Call, { x, backwards }: Sequence, position: number, spec: ops.CellSpec): Value {
  const { b } = call;
  const cell = ops.buildCell(b, spec);
  const initial = cell.zeros(b, x).map((like, i) => reshape(b, call.input(position + i), sizesOf(b, like)));
  const [{ outputs, state }] = buildRecurrence(b, { x, allowEmpty: true }, [{ cell, backwards, initial }]);
  for (const [i, value] of state.entries()) save(call, position + i, value);
  return outputs;
}

const rnn =
  (call: Call, activation: number): Direction =>
  (sequence, { weights, state, auxiliary }) =>
    runCell(call, sequence, state, {
      kind: 'RNN',
      gates: 'h',
      input: inputWeights(call, weights, auxiliary),
      recurrent: withRank(weightsAt(call, weights + 1), 2, 'the recurrent weights'),
      biases: [call.input(weights + 2)],
      activations: [cellActivationOf(activation)],
    });

/** An LSTM's operands come in groups, each with its gates in this order. */
export const GATES = 'ifco';
/** Where the groups begin, counting from the input weights. */
export const RECURRENT = 4;
export const PEEPHOLES = 8;
export const BIASES = 11;
export const PROJECTION = 15;

function normalized(b: Builder, x: Value): Value {
  const mean = (terms: Value) => b.op(ops.ReduceMean, [terms, [-1]]);
  const centred = b.op(ops.Sub, [x, mean(x)]);
  return b.op(ops.Div, [centred, b.op(ops.Sqrt, [b.op(ops.Add, [mean(square(b, centred)), GATE_EPSILON])])]);
}

/** A clip of 0 is none. */
function tightest(...clips: number[]): number | undefined {
  const given = clips.filter((clip) => clip > 0);
  return given.length > 0 ? Math.min(...given) : undefined;
}

const lstm =
  (
    call: Call,
    { activation, cell_clip, proj_clip }: Record<'activation' | 'cell_clip' | 'proj_clip', number>,
  ): Direction =>
  (sequence, { weights, state, auxiliary, norms }) => {
    const { b } = call;
    // The interpreter then gives what an earlier step of its kernel left in a buffer, in place of the cell state.
    if (activation === NONE) fail('unsupported', 'an LSTM with no activation is not supported');
    const gates = call.has(weights) ? 'iofc' : 'ofc';
    const each = <T>(read: (offset: number) => T) =>
      Object.fromEntries([...gates].map((gate) => [gate, read(GATES.indexOf(gate))]));
    const joined = (parts: Record<string, Value>) => concat(b, Object.values(parts), 0);
    const [i, f, o] = range(3, weights + PEEPHOLES).map((position) => optionalWeightsAt(call, position));
    const biases = each((offset) => call.input(weights + BIASES + offset));
    const scales = each((offset) => (norms ? call.optional(norms + offset) : undefined));
    const hasNorm = Object.values(scales).some(isDefined);
    // A bias comes after the normalisation.
    const adjust = (inner: Builder, sum: Value, gate: string) =>
      inner.op(ops.Add, [scales[gate] ? inner.op(ops.Mul, [normalized(inner, sum), scales[gate]]) : sum, biases[gate]]);
    const projected = optionalWeightsAt(call, weights + PROJECTION);
    // An integer cell state saturates, clip or no clip.
    const quantization = quantizationOf(call.inputInfo(state + 1));
    return runCell(call, sequence, state, {
      kind: 'LSTM',
      gates,
      input: joined(each((offset) => inputWeights(call, weights + offset, auxiliary && auxiliary + offset))),
      recurrent: joined(each((offset) => weightsAt(call, weights + RECURRENT + offset))),
      ...(hasNorm ? { biases: [], adjust } : { biases: [joined(biases)] }),
      peepholes: { i: call.has(weights) ? i : undefined, f, o },
      activations: [ops.namedActivation('Sigmoid'), cellActivationOf(activation), cellActivationOf(activation)],
      cellClip: tightest(cell_clip, quantization ? rangeOf(quantization)[1] : 0),
      projection: projected && {
        weights: withRank(projected, 2, 'the projection'),
        bias: call.optional(weights + PROJECTION + 1),
        clip: tightest(proj_clip),
      },
    });
  };

/** Between the operator's layout and time-major, in either direction. */
const swapped = ({ b }: Call, x: Value, timeMajor: boolean): Value =>
  timeMajor ? withRank(x, 3, 'the input') : transpose(b, withRank(x, 3, 'the input'), [1, 0, 2]);

export const oneStep = ({ b }: Call, x: Value, run: Direction, positions: Positions): Value =>
  b.op(ops.Squeeze, [run({ x: unsqueeze(b, withRank(x, 2, 'the input'), [0]) }, positions), [0]]);

export const oneWay = (call: Call, timeMajor: boolean, run: Direction, positions: Positions): Value =>
  swapped(call, run({ x: swapped(call, call.input(0), timeMajor) }, positions), timeMajor);

/** An auxiliary input feeds both directions where it has weights, and is otherwise the backward one's input. */
function bothWays(
  call: Call,
  { time_major, merge_outputs }: Record<'time_major' | 'merge_outputs', boolean>,
  run: Direction,
  auxiliary: { readonly input: number; readonly weights: number; readonly onlyWeighted?: boolean },
  directions: readonly Positions[],
): Value[] {
  const { b } = call;
  const x = call.input(0);
  const extra =
    call.has(auxiliary.input) && !call.inputInfo(auxiliary.input).shape.includes(0)
      ? call.input(auxiliary.input)
      : undefined;
  const joined = extra && call.has(auxiliary.weights) ? concat(b, [x, extra], 2) : undefined;
  const results = [joined ?? x, joined ?? (auxiliary.onlyWeighted ? x : (extra ?? x))].map((input, i) => {
    const positions = { ...directions[i], ...(!joined && { auxiliary: undefined }) };
    return swapped(call, run({ x: swapped(call, input, time_major), backwards: i === 1 }, positions), time_major);
  });
  return merge_outputs ? [concat(b, results, 2)] : results;
}

/** Each filter remembers its last responses and weighs them over time. `rank` filters add up to one unit. */
function svdf(call: Call): Value {
  const { b } = call;
  const { rank, activation } = call.options(options.SVDF);
  const x = withRank(call.input(0), 2, 'the input');
  const overTime = withRank(weightsAt(call, 2), 2, 'the weights');
  const batch = sizeOf(b, x, 0);
  const [filters, memory] = sizesOf(b, overTime);
  if (rank < 1) fail('invalid-model', `the rank is ${rank}`);
  const past = sliceAxis(b, reshape(b, call.input(4), [batch, filters, memory]), 2, 1, memory);
  const responses = dense(b, x, weightsAt(call, 1));
  const quantization = quantizationOf(call.inputInfo(4));
  const kept = quantization ? b.op(ops.Clip, [responses, ...rangeOf(quantization)]) : responses;
  const state = concat(b, [past, unsqueeze(b, kept, [2])], 2);
  save(call, 4, state);
  const terms = reshape(b, b.op(ops.Mul, [state, overTime]), [batch, -1, rank, memory]);
  const sums = b.op(ops.ReduceSum, [terms, [2, 3]], { keepdims: false });
  // The integer kernel applies no activation.
  return activate(b, call.has(3) ? b.op(ops.Add, [sums, call.input(3)]) : sums, quantization ? NONE : activation);
}

const RNN_POSITIONS = { weights: 1, state: 4 };
export const LSTM_POSITIONS = { weights: 1, state: 18, norms: 20 };

export const RECURRENCES: Converters = {
  SVDF: svdf,
  RNN: (call) => oneStep(call, call.input(0), rnn(call, call.options(options.RNN).activation), RNN_POSITIONS),
  UNIDIRECTIONAL_SEQUENCE_RNN(call) {
    const { time_major, activation } = call.options(options.SequenceRNN);
    return oneWay(call, time_major, rnn(call, activation), RNN_POSITIONS);
  },
  BIDIRECTIONAL_SEQUENCE_RNN(call) {
    const given = call.options(options.BidirectionalSequenceRNN);
    // The batch-major kernel never gives the auxiliary input to the backward direction alone.
    const auxiliary = { input: 9, weights: 10, onlyWeighted: !given.time_major };
    return bothWays(call, given, rnn(call, given.activation), auxiliary, [
      { weights: 1, state: 4, auxiliary: 10 },
      { weights: 5, state: 8, auxiliary: 11 },
    ]);
  },
  LSTM(call) {
    const given = call.options(options.LSTM);
    if (given.kernel_type !== 0) fail('unsupported', 'the BASIC kernel of LSTM is not supported');
    return oneStep(call, call.input(0), lstm(call, given), LSTM_POSITIONS);
  },
  UNIDIRECTIONAL_SEQUENCE_LSTM(call) {
    const given = call.options(options.UnidirectionalSequenceLSTM);
    return oneWay(call, given.time_major, lstm(call, given), LSTM_POSITIONS);
  },
  BIDIRECTIONAL_SEQUENCE_LSTM(call) {
    const given = call.options(options.BidirectionalSequenceLSTM);
    return bothWays(call, given, lstm(call, given), { input: 39, weights: 41 }, [
      { weights: 1, state: 35, auxiliary: 40 },
      { weights: 18, state: 37, auxiliary: 44 },
    ]);
  },
};
