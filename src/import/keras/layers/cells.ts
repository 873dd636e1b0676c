// What each recurrent layer's cell is: its weights, the order of its gates and its activations.
import { range, repeat } from '../../../base/arrays.ts';
import type { DType } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, filled, reshape, sizeOf, sizesOf, times, transpose, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { convolve } from '../../tf-ops/channels-last.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { numbered } from '../layer.ts';
import { listIn, specOf } from '../spec.ts';
import { ACTIVATIONS, type Activation, activationOf } from './activations.ts';
import { kernelOf, samePadding, windowOf } from './convolutions.ts';
import { rateOf, refuseTraining } from './noise.ts';
import { hasBias, inRanks } from './settings.ts';

export interface Cell extends ops.Cell {
  readonly dtype: DType;
}

const partsOf = (b: Builder, x: Value, count: number) =>
  count === 1 ? [x] : b.ops(ops.Split, [x], { axis: -1, num_outputs: count });

/** cuDNN keeps each gate's matrix transposed, the input's in the shape that it had before, and two biases. */
function weightsOf(call: Call, gates: string, { twoBiases = false, cudnn = false } = {}) {
  const { b, config } = call;
  const hidden = config.int('units');
  const rows = gates.length * hidden;
  config.ignore('implementation', 'unit_forget_bias');
  const fromCudnn = (matrix: Value) => partsOf(b, matrix, gates.length).map((gate) => reshape(b, gate, [hidden, -1]));
  const inRows = (matrix: Value) => (cudnn ? concat(b, fromCudnn(matrix), 0) : transpose(b, matrix, [1, 0]));
  const input = inRows(call.weight('kernel', [-1, rows]));
  const recurrent = inRows(call.weight('recurrent_kernel', [hidden, rows]));
  const bias = call.optional('bias', cudnn ? [2 * rows] : twoBiases ? [2, rows] : [rows]);
  const biases = bias ? partsOf(b, reshape(b, bias, [-1]), cudnn || twoBiases ? 2 : 1) : [];
  return { gates, hidden, input, recurrent, biases };
}

const denseCell = ({ b }: Call, spec: ops.CellSpec): Cell => ({ ...ops.buildCell(b, spec), dtype: spec.input.dtype });

/** The activations of the gates and of the candidate. */
const activationsOf = (call: Call, cudnn = false): Activation[] =>
  cudnn
    ? [ACTIVATIONS.sigmoid, ACTIVATIONS.tanh]
    : [
        activationOf(call, 'recurrent_activation', call.writer.isStandalone ? 'hard_sigmoid' : 'sigmoid'),
        activationOf(call, 'activation', 'tanh'),
      ];

function lstmGatesOf(call: Call, cudnn = false): ops.LstmGates {
  const [gate, squash] = activationsOf(call, cudnn);
  return { gates: 'ifco', activations: [gate, squash, squash] };
}

const simpleCell = (call: Call): Cell =>
  denseCell(call, { kind: 'RNN', ...weightsOf(call, 'h'), activations: [activationOf(call, 'activation', 'tanh')] });

const lstmCell =
  (cudnn: boolean) =>
  (call: Call): Cell =>
    denseCell(call, { kind: 'LSTM', ...weightsOf(call, 'ifco', { cudnn }), ...lstmGatesOf(call, cudnn) });

const gruCell =
  (cudnn: boolean) =>
  (call: Call): Cell => {
    const resetAfter = cudnn || call.config.bool('reset_after', false);
    const weights = weightsOf(call, 'zrh', { twoBiases: resetAfter, cudnn });
    return denseCell(call, { kind: 'GRU', ...weights, activations: activationsOf(call, cudnn), resetAfter });
  };

const convLstmCell =
  (rank: number) =>
  (call: Call): Cell => {
    const window = windowOf(call, rank);
    const filters = call.config.int('filters');
    const gates = lstmGatesOf(call);
    const { size, channelsFirst } = window;
    call.config.ignore('unit_forget_bias');
    const kernel = kernelOf(call, 'kernel', [...size, -1, 4 * filters]);
    const bias = call.optional('bias', [4 * filters]);
    const recurrent = kernelOf(call, 'recurrent_kernel', [...size, filters, 4 * filters]);
    const pads = samePadding(
      call.writer,
      size.map((taps) => taps - 1),
    );
    const axis = channelsFirst ? 1 : -1;
    return {
      states: 2,
      dtype: kernel.dtype,
      project(b, x) {
        const [steps, batch, ...frame] = sizesOf(b, x);
        const y = convolve(b, reshape(b, x, [times(b, steps, batch), ...frame]), kernel, bias, window);
        return reshape(b, y, [steps, batch, ...range(rank + 1, 1).map((i) => sizeOf(b, y, i))]);
      },
      zeros(b, projected) {
        const sizes = sizesOf(b, projected).slice(1).with(axis, filters);
        return repeat(filled(b, projected.dtype, vectorOf(b, sizes)), 2);
      },
      step(b, projected, [h, c]) {
        const recalled = convolve(b, h, recurrent, undefined, { pads, channelsFirst });
        const next = ops.lstmUpdate(b, gates, b.op(ops.Add, [projected, recalled]), c, axis);
        return [next.h, next.cell];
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
