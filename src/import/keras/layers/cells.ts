// One step of each recurrent layer and, where it is exactly an RNN, a GRU or an LSTM, that operator's operands.
import { complete, permute, range } from '../../../base/arrays.ts';
import type { DType } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { concat, reshape, sizeAt, sizesOf, times, transpose } from '../../common/indices.ts';
import { convolve } from '../../tf-ops/channels-last.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { numbered } from '../layer.ts';
import { listIn, specOf } from '../spec.ts';
import { ACTIVATIONS, type Activation, activationOf } from './activations.ts';
import { windowOf } from './convolutions.ts';
import { plusBias } from './core.ts';
import { rateOf, refuseTraining } from './noise.ts';
import { hasBias, inRanks } from './settings.ts';

/** One direction of an operator. */
export interface FusedCell {
  readonly kind: ops.CellKind;
  readonly units: number;
  /** W, R and perhaps B, without their axis of directions. */
  readonly weights: readonly Value[];
  readonly functions: readonly ops.CellActivation[];
  readonly resetAfter?: boolean;
}

export interface Cell {
  readonly states: number;
  readonly dtype: DType;
  /** The inputs' share of every gate, for all steps at once: from [time, batch, …] to the same. */
  project(b: Builder, x: Value): Value;
  /** The shape of a state, from that of one step's projection. */
  stateShape<T>(projected: readonly T[]): (T | number)[];
  /** The next state, with the output first. */
  step(b: Builder, projected: Value, state: readonly Value[]): Value[];
  fused?(): FusedCell | undefined;
}

const gatesOf = (b: Builder, x: Value, count: number, axis = -1) =>
  count === 1 ? [x] : b.ops(ops.Split, [x], { axis, num_outputs: count });

const plusProduct = (b: Builder, sum: Value, h: Value, weights: Value) =>
  b.op(ops.Add, [sum, b.op(ops.MatMul, [h, weights])]);

interface Weights {
  readonly units: number;
  readonly kernel: Value;
  readonly recurrent: Value;
  /** That of the input, and perhaps that of the recurrence. */
  readonly biases: readonly Value[];
}

/** cuDNN keeps each gate's matrix transposed, the input's in the shape that it had before, and two biases. */
function weightsOf(call: Call, gates: number, { twoBiases = false, cudnn = false } = {}): Weights {
  const { b, config } = call;
  const units = config.int('units');
  config.ignore('implementation', 'unit_forget_bias');
  const [kernel, recurrent] = [
    call.weight('kernel', [-1, gates * units]),
    call.weight('recurrent_kernel', [units, gates * units]),
  ];
  const bias = call.optional('bias', cudnn ? [2 * gates * units] : twoBiases ? [2, gates * units] : [gates * units]);
  const biases = bias ? gatesOf(b, reshape(b, bias, [-1]), cudnn || twoBiases ? 2 : 1) : [];
  const plain = (matrix: Value) =>
    cudnn
      ? concat(
          b,
          gatesOf(b, matrix, gates).map((gate) => transpose(b, reshape(b, gate, [units, -1]), [1, 0])),
          1,
        )
      : matrix;
  return { units, kernel: plain(kernel), recurrent: plain(recurrent), biases };
}

/** Where ONNX's gates lie among Keras's. */
const GATE_ORDER = { RNN: [0], GRU: [0, 1, 2], LSTM: [0, 3, 1, 2] };

function denseCell(
  { b: outer }: Call,
  kind: ops.CellKind,
  weights: Weights,
  activations: readonly Activation[],
  resetAfter?: boolean,
) {
  const { units, kernel, recurrent, biases } = weights;
  const order = GATE_ORDER[kind];
  const reordered = (x: Value) => (kind === 'LSTM' ? concat(outer, permute(gatesOf(outer, x, 4), order), -1) : x);
  return {
    states: kind === 'LSTM' ? 2 : 1,
    dtype: kernel.dtype,
    project: (b, x) => plusBias(b, b.op(ops.MatMul, [x, kernel]), biases[0]),
    stateShape: ([batch]) => [batch, units],
    fused() {
      const functions = complete(activations.map(({ fused }) => fused));
      if (!functions) return undefined;
      const zeros = () => ops.filled(outer, kernel.dtype, outer.ints([order.length * units]));
      const bias = concat(
        outer,
        range(2).map((i) => (biases[i] ? reordered(biases[i]) : zeros())),
        0,
      );
      const matrices = [kernel, recurrent].map((matrix) => transpose(outer, reordered(matrix), [1, 0]));
      return { kind, units, weights: [...matrices, bias], functions, resetAfter };
    },
  } satisfies Omit<Cell, 'step'>;
}

/** The activations of the gates and of the candidate. */
const activationsOf = (call: Call, cudnn = false): Activation[] =>
  cudnn
    ? [ACTIVATIONS.sigmoid, ACTIVATIONS.tanh]
    : [
        activationOf(call, 'recurrent_activation', call.writer.isStandalone ? 'hard_sigmoid' : 'sigmoid'),
        activationOf(call, 'activation', 'tanh'),
      ];

function simpleCell(call: Call): Cell {
  const [weights, activation] = [weightsOf(call, 1), activationOf(call, 'activation', 'tanh')];
  return {
    ...denseCell(call, 'RNN', weights, [activation]),
    step: (b, projected, [h]) => [activation.apply(b, plusProduct(b, projected, h, weights.recurrent))],
  };
}

function lstmUpdate(b: Builder, sums: Value, axis: number, c: Value, [gate, squash]: readonly Activation[]): Value[] {
  const [input, forget, candidate, output] = gatesOf(b, sums, 4, axis);
  const kept = b.op(ops.Mul, [gate.apply(b, forget), c]);
  const cell = b.op(ops.Add, [kept, b.op(ops.Mul, [gate.apply(b, input), squash.apply(b, candidate)])]);
  return [b.op(ops.Mul, [gate.apply(b, output), squash.apply(b, cell)]), cell];
}

const lstmCell =
  (cudnn: boolean) =>
  (call: Call): Cell => {
    const [weights, activations] = [weightsOf(call, 4, { cudnn }), activationsOf(call, cudnn)];
    return {
      ...denseCell(call, 'LSTM', weights, [...activations, activations[1]]),
      step: (b, projected, [h, c]) =>
        lstmUpdate(
          b,
          plusBias(b, plusProduct(b, projected, h, weights.recurrent), weights.biases[1]),
          -1,
          c,
          activations,
        ),
    };
  };

const gruCell =
  (cudnn: boolean) =>
  (call: Call): Cell => {
    const resetAfter = cudnn || call.config.bool('reset_after', false);
    const [weights, [gate, squash]] = [
      weightsOf(call, 3, { twoBiases: resetAfter, cudnn }),
      activationsOf(call, cudnn),
    ];
    return {
      ...denseCell(call, 'GRU', weights, [gate, squash], resetAfter),
      step(b, projected, [h]) {
        const [xz, xr, xn] = gatesOf(b, projected, 3);
        const matrices = resetAfter ? [] : gatesOf(call.b, weights.recurrent, 3);
        const [hz, hr, hn] = resetAfter
          ? gatesOf(b, plusBias(b, b.op(ops.MatMul, [h, weights.recurrent]), weights.biases[1]), 3)
          : matrices.slice(0, 2).map((matrix) => b.op(ops.MatMul, [h, matrix]));
        const [update, reset] = [b.op(ops.Add, [xz, hz]), b.op(ops.Add, [xr, hr])].map((sum) => gate.apply(b, sum));
        const recalled = resetAfter
          ? b.op(ops.Mul, [reset, hn])
          : b.op(ops.MatMul, [b.op(ops.Mul, [reset, h]), matrices[2]]);
        const candidate = squash.apply(b, b.op(ops.Add, [xn, recalled]));
        return [b.op(ops.Add, [b.op(ops.Mul, [update, h]), b.op(ops.Mul, [b.op(ops.Sub, [1, update]), candidate])])];
      },
    };
  };

const convLstmCell =
  (rank: number) =>
  (call: Call): Cell => {
    const [window, filters, activations] = [windowOf(call, rank), call.config.int('filters'), activationsOf(call)];
    const { size, channelsFirst } = window;
    call.config.ignore('unit_forget_bias');
    const [kernel, bias] = [call.weight('kernel', [...size, -1, 4 * filters]), call.optional('bias', [4 * filters])];
    const recurrent = call.weight('recurrent_kernel', [...size, filters, 4 * filters]);
    const axis = channelsFirst ? 1 : -1;
    return {
      states: 2,
      dtype: kernel.dtype,
      project(b, x) {
        const [steps, batch, ...frame] = sizesOf(b, x);
        const y = convolve(b, reshape(b, x, [times(b, steps, batch), ...frame]), kernel, bias, window);
        return reshape(b, y, [steps, batch, ...range(rank + 1, 1).map((i) => sizeAt(b, y, i))]);
      },
      stateShape: <T>(projected: readonly (T | number)[]) => projected.with(axis, filters),
      step(b, projected, [h, c]) {
        const recalled = convolve(b, h, recurrent, undefined, { pads: 'same_upper', channelsFirst });
        return lstmUpdate(b, b.op(ops.Add, [projected, recalled]), axis, c, activations);
      },
    };
  };

/** A layer that a recurrent layer can step. */
interface CellLayer extends LayerKind {
  cell(call: Call): Cell;
}

const isCell = (kind: LayerKind | string): kind is CellLayer => typeof kind !== 'string' && 'cell' in kind;

/** The cells that a call steps, from the first to the last of a stack. */
export function cellsOf(call: Call): Cell[] {
  const { kind, parts, spec } = call.layer;
  if (spec.className === 'StackedRNNCells') return parts.flatMap(({ layer }) => cellsOf(call.part(layer, [])));
  if (!isCell(kind)) fail('unsupported', `a '${spec.className}' cannot serve as a cell`);
  const cell = kind.cell(call);
  for (const setting of ['dropout', 'recurrent_dropout'])
    if (rateOf(call, setting) > 0) refuseTraining(call, `the ${setting} of a recurrent layer`);
  call.finish();
  return [cell];
}

/** A cell that is called as a layer takes one step, and gives its output and then its state. */
function stepOnce(call: Call): Value[] {
  const { b } = call;
  const given = [...call.tensors.slice(1), ...call.tensorsIn('states')].map((tensor) =>
    ops.castTo(b, call.cast(tensor), call.dtype),
  );
  const cells = cellsOf(call);
  if (given.length !== cells.reduce((count, cell) => count + cell.states, 0))
    fail('invalid-model', 'a cell is not given its state');
  let output = call.real;
  const states = cells.flatMap((cell) => {
    const state = cell.step(b, cell.project(b, output), given.splice(0, cell.states));
    [output] = state;
    return state;
  });
  return [output, ...states];
}

const asKind = (cell: (call: Call) => Cell): CellLayer => ({
  variables: (config) => ({ kernel: true, recurrent_kernel: true, bias: hasBias(config) }),
  parameters: ['states'],
  cell,
  call: stepOnce,
});

export const CELLS: LayerKinds = {
  SimpleRNNCell: asKind(simpleCell),
  GRUCell: asKind(gruCell(false)),
  LSTMCell: asKind(lstmCell(false)),
  StackedRNNCells: {
    parts: ({ config }) => numbered('cells', listIn(config.cells, 'cells').map(specOf)),
    parameters: ['states'],
    call(call) {
      call.config.ignore('cells');
      return stepOnce(call);
    },
  },
};

/** The cells that no file names, being part of their layers. */
export const INNER_CELLS: LayerKinds = {
  CuDNNGRUCell: asKind(gruCell(true)),
  CuDNNLSTMCell: asKind(lstmCell(true)),
  ...inRanks('ConvLSTM#Cell', (rank) => asKind(convLstmCell(rank))),
};
