// Recurrent layers, their cells, and packed sequences.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  assertNone,
  countTo,
  int64,
  larger,
  minus,
  moveAxis,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sliceAxis,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isZeros } from '../../../passes/facts.ts';
import { buildStack, CUDNN_MODES } from '../../common/recurrence/cudnn.ts';
import type { Scalar } from '../machine/values.ts';
import { asType } from './operands.ts';
import { type Row, row, stridedRow } from './row.ts';
import { pad } from './shapes.ts';

type Mode = keyof typeof CUDNN_MODES;

function cellOf(
  b: Builder,
  mode: Mode,
  [input, recurrent]: readonly Value[],
  biases: readonly Value[],
  projection?: Value,
): ops.Cell {
  const spec = CUDNN_MODES[mode];
  const rows = recurrent.shape[0];
  if (typeof rows !== 'number') fail('needs-constant', 'the size of a recurrent layer must be fixed');
  const hidden = rows / spec.gates.length;
  const weights = { hidden, input, recurrent, biases, projection: projection && { weights: projection } };
  return ops.buildCell(b, { ...spec, ...weights });
}

interface Stack {
  readonly b: Builder;
  readonly hx: readonly Value[];
  readonly params: readonly Value[];
  readonly has_biases: boolean;
  readonly num_layers: number;
  readonly dropout: number;
  readonly train: boolean;
  readonly bidirectional: boolean;
}

/** `params` holds, for each direction of each layer, its two matrices, perhaps its biases, and perhaps a projection. */
function runStack(mode: Mode, stack: Stack, x: Value, lengths?: Value): Value[] {
  const { b, params, has_biases, num_layers } = stack;
  if (stack.train && stack.dropout > 0 && num_layers > 1)
    fail('unsupported', 'dropout between recurrent layers is not supported', {
      hint: 'Call eval() on the model before you save it.',
    });
  const directions = stack.bidirectional ? 2 : 1;
  const each = params.length / (num_layers * directions);
  const plain = has_biases ? 4 : 2;
  if (each !== plain && (each !== plain + 1 || mode !== 'lstm'))
    fail('ill-typed', `${params.length} weights do not fit ${num_layers} layers`);
  const layers = range(num_layers).map((layer) =>
    range(directions, layer * directions).map((i) => {
      const own = params.slice(i * each, (i + 1) * each);
      return cellOf(b, mode, own, own.slice(2, plain), own[plain]);
    }),
  );
  // PyTorch spells out the zeros that a layer starts from by default.
  return buildStack(b, layers, { x, lengths, initial: stack.hx.every(isZeros) ? undefined : stack.hx });
}

// A packed sequence is the rows of each step in turn, with the number of rows that last until each. The longest is first.

/** [time, batch]: whether a row lasts until a step. */
const aliveIn = (b: Builder, batchSizes: Value, batch: Size): Value =>
  b.op(ops.Less, [countTo(b, batch), withTrailingAxes(b, batchSizes, 1)]);

const countAlong = (b: Builder, flags: Value, axis: number): Value =>
  b.op(ops.ReduceSum, [ops.castTo(b, flags, 'int64'), [axis]], { keepdims: false });

const packed = (b: Builder, x: Value, alive: Value): Value =>
  b.op(ops.Compress, [reshape(b, x, [-1, ...sizesOf(b, x).slice(2)]), reshape(b, alive, [-1])], { axis: 0 });

function unpacked(b: Builder, data: Value, batchSizes: Value, alive: Value, padding: Scalar = 0): Value {
  const starts = withTrailingAxes(b, b.op(ops.CumSum, [batchSizes, 0], { exclusive: true }), 1);
  const places = b.op(ops.Where, [alive, b.op(ops.Add, [starts, countTo(b, sizeOf(b, alive, 1))]), 0]);
  const rows = b.op(ops.Gather, [data, places]);
  return b.op(ops.Where, [withTrailingAxes(b, alive, data.rank - 1), rows, asType(b, padding, data.dtype)]);
}

const STACK =
  'Tensor[1] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional';

const rowsOf = (mode: Mode): Row[] => [
  stridedRow(mode, `Tensor input, ${STACK}, bool batch_first`, (call) => {
    const swapped = (x: Value) => (call.batch_first ? moveAxis(call.b, x, 0, 1) : x);
    const [y, ...state] = runStack(mode, call, swapped(call.input));
    return [swapped(y), ...state];
  }),
  stridedRow(mode, `Tensor data, Index batch_sizes, ${STACK}`, (call) => {
    const { b, data, batch_sizes, hx } = call;
    const alive = aliveIn(b, batch_sizes, sizeOf(b, hx[0], 1));
    const lengths = ops.castTo(b, countAlong(b, alive, 0), 'int32');
    const [y, ...state] = runStack(mode, call, unpacked(b, data, batch_sizes, alive), lengths);
    return [packed(b, y, alive), ...state];
  }),
  row(
    `${mode}_cell`,
    'Tensor input, Tensor[1] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None',
    (call) => {
      const { b, input, hx, b_ih, b_hh } = call;
      if (!b_ih !== !b_hh) fail('unsupported', 'a cell with only one of its biases is not supported');
      const cell = cellOf(b, mode, [call.w_ih, call.w_hh], b_ih && b_hh ? [b_ih, b_hh] : []);
      const state = cell.step(b, cell.project(b, input), hx);
      return mode === 'lstm' ? state : state[0];
    },
  ),
];

export const RECURRENT: readonly Row[] = [
  ...(['lstm', 'gru', 'rnn_tanh', 'rnn_relu'] as const).flatMap(rowsOf),
  row(
    '_pack_padded_sequence',
    'Tensor input, Index lengths, bool batch_first',
    ({ b, input, lengths, batch_first }) => {
      const longest = b.op(ops.ReduceMax, [int64(b, lengths)], { keepdims: false });
      const x = sliceAxis(b, batch_first ? moveAxis(b, input, 0, 1) : input, 0, 0, longest);
      const alive = b.op(ops.Less, [countTo(b, sizeOf(b, x, 0), 1), int64(b, lengths)]);
      const rises = b.op(ops.Less, [
        sliceAxis(b, lengths, 0, 0, -1),
        sliceAxis(b, lengths, 0, 1, sizeOf(b, lengths, 0)),
      ]);
      assertNone(b, rises, 'the lengths of a packed sequence must not rise, unless enforce_sorted is False');
      return [packed(b, x, alive), countAlong(b, alive, 1)];
    },
  ),
  stridedRow(
    '_pad_packed_sequence',
    'Tensor data, Index batch_sizes, bool batch_first, Scalar padding_value, SymInt total_length',
    (call) => {
      const { b, data, batch_sizes, padding_value, total_length } = call;
      const missing = larger(b, minus(b, total_length, sizeOf(b, batch_sizes, 0)), 0);
      const batchSizes = pad(b, batch_sizes, [0, missing]);
      const alive = aliveIn(b, batchSizes, b.op(ops.Gather, [batch_sizes, 0]));
      const y = unpacked(b, data, batchSizes, alive, padding_value);
      return [call.batch_first ? moveAxis(b, y, 0, 1) : y, countAlong(b, alive, 0)];
    },
  ),
];
