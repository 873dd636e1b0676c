// Fused recurrent cells and layers. The block cells are spelled out, and the recogniser raises their loops.
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, minus, reshape, sizeOf, sliceAxis, toSize, transpose, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { buildStack, CUDNN_MODES, MAX_CUDNN_LAYERS, unpackCells } from '../../common/recurrence/cudnn.ts';
import type { Converter, Converters } from '../converter.ts';

const affine = (b: Builder, x: Value, h: Value, weights: Value, bias: Value): Value =>
  b.op(ops.Add, [b.op(ops.MatMul, [concat(b, [x, h], 1), weights]), bias]);

/** The two versions differ in the order of their gates, and in their defaults. */
interface BlockVersion {
  readonly gates: string;
  readonly forgetBias: number;
  readonly clip: number;
}

const FIRST: BlockVersion = { gates: 'icfo', forgetBias: 1, clip: 3 };
const SECOND: BlockVersion = { gates: 'ifco', forgetBias: 0, clip: 0 };

/** One step, which gives i, cs, f, o, ci, co and h. */
function blockCell(attrs: Attributes, version: BlockVersion, [weights, i, f, o, bias]: readonly Value[]) {
  const forgetBias = attrs.float('forget_bias', version.forgetBias);
  const clip = attrs.float('cell_clip', version.clip);
  const spec: ops.LstmGates = {
    gates: version.gates,
    activations: CUDNN_MODES.lstm.activations,
    peepholes: attrs.bool('use_peephole', false) ? { i, f, o } : undefined,
    adjust: (b, sum, gate) => (gate === 'f' && forgetBias !== 0 ? b.op(ops.Add, [sum, forgetBias]) : sum),
    cellClip: clip > 0 ? clip : undefined,
  };
  return (b: Builder, x: Value, cell: Value, hidden: Value): Value[] => {
    const next = ops.lstmUpdate(b, spec, affine(b, x, hidden, weights, bias), cell, 1);
    return [next.input, next.cell, next.forget, next.output, next.candidate, next.squashed, next.h];
  };
}

/** The steps past the limit give zeros. */
const blockLstm =
  (version: BlockVersion): Converter =>
  ({ b, inputs: [limit, x, cell, hidden, ...parameters], attrs }) => {
    const step = blockCell(attrs, version, parameters);
    const steps = toSize(b, limit);
    const skipped = minus(b, sizeOf(b, x, 0), steps);
    const sliced = [skipped === 0 ? x : sliceAxis(b, x, 0, 0, steps)];
    const { collected } = ops.buildScan(
      b,
      { state: [cell, hidden], sliced, allow_empty: true },
      (inner, [c, h], [row]) => {
        const results = step(inner, row, c, h);
        return { state: [results[1], results[6]], collected: results };
      },
    );
    if (skipped === 0) return collected;
    return collected.map((result) => b.op(ops.Pad, [result, vectorOf(b, [0, 0, 0, skipped, 0, 0])]));
  };

function cudnnLayout(attrs: Attributes) {
  attrs.ignore('seed', 'seed2');
  attrs.apply({ num_proj: { refuse: true, unless: 0 }, input_mode: { refuse: true, unless: 'linear_input' } });
  const directions = attrs.choice('direction', { unidirectional: 1, bidirectional: 2 }, 'unidirectional');
  return { mode: attrs.choice('rnn_mode', CUDNN_MODES, 'lstm'), directions, dropout: attrs.float('dropout', 0) };
}

const fixed = (extent: unknown, what: string): number =>
  typeof extent === 'number'
    ? extent
    : fail('needs-constant', `${what} must be fixed`, { hint: `Give it with ${option('shapes')}.` });

const cudnnRnn: Converter = ({ b, inputs: [input, inputH, inputC, buffer, lengths], attrs }) => {
  const { mode, directions, dropout } = cudnnLayout(attrs);
  const order = attrs.bool('time_major', true) ? [0, 1, 2] : [1, 0, 2];
  const swap = (x: Value) => transpose(b, x, order);
  const initial = (mode.kind === 'LSTM' ? [inputH, inputC] : [inputH]).map(swap);
  const hidden = fixed(initial[0].shape[2], 'the number of units');
  const layers = fixed(initial[0].shape[0], 'the number of layers') / directions;
  if (!Number.isInteger(layers) || layers < 1 || layers > MAX_CUDNN_LAYERS)
    fail('ill-typed', `the state has ${layers} layers`);
  if (attrs.bool('is_training', true) && dropout > 0 && layers > 1)
    fail('unsupported', 'dropout between layers, in training mode, is not supported');
  const cells = unpackCells(
    b,
    buffer,
    { mode, layers, directions, hidden },
    fixed(input.shape[2], "the input's width"),
  );
  return buildStack(b, cells, { x: swap(input), lengths, initial }).map(swap);
};

const cudnnParameters: Converter = ({ b, inputs, attrs }) => {
  cudnnLayout(attrs);
  attrs.ignore('num_params', 'num_params_weights', 'num_params_biases');
  return concat(
    b,
    inputs.slice(3).map((part) => reshape(b, part, [-1])),
    0,
  );
};

export const RECURRENT: Converters = {
  LSTMBlockCell: ({ b, inputs: [x, cell, hidden, ...parameters], attrs }) =>
    blockCell(attrs, FIRST, parameters)(b, x, cell, hidden),
  BlockLSTM: blockLstm(FIRST),
  BlockLSTMV2: blockLstm(SECOND),
  GRUBlockCell({ b, inputs: [x, hidden, gateWeights, weights, gateBias, bias] }) {
    const gates = b.op(ops.Sigmoid, [affine(b, x, hidden, gateWeights, gateBias)]);
    const [r, u] = b.ops(ops.Split, [gates], { axis: 1, num_outputs: 2 });
    const c = b.op(ops.Tanh, [affine(b, x, b.op(ops.Mul, [hidden, r]), weights, bias)]);
    return [r, u, c, b.op(ops.Add, [b.op(ops.Mul, [u, b.op(ops.Sub, [hidden, c])]), c])];
  },
  CudnnRNN: cudnnRnn,
  CudnnRNNV2: cudnnRnn,
  CudnnRNNV3: cudnnRnn,
  CudnnRNNCanonicalToParams: cudnnParameters,
  CudnnRNNCanonicalToParamsV2: cudnnParameters,
};
