// The fused RNN: a stack of layers whose weights lie in one vector, as cuDNN packs them.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { concat, reshape, sizeAt, sizesOf, sliceAxis, stack, transpose } from '../../common/indices.ts';
import { type Converter, type Converters, countIn } from '../call.ts';

/** `gates` has, for each of ONNX's gates, its place in MXNet's order: input, forget, cell, output; or reset, update, new. */
const MODES = {
  lstm: { mode: 'lstm', op: ops.LSTM, gates: [0, 3, 1, 2] },
  gru: { mode: 'gru', op: ops.GRU, gates: [1, 0, 2] },
  rnn_tanh: { mode: 'rnn_tanh', op: ops.RNN, gates: [0] },
  rnn_relu: { mode: 'rnn_relu', op: ops.RNN, gates: [0] },
} as const;

export function stackOf(attrs: Attributes) {
  const [cell, hidden] = [attrs.choice('mode', MODES), countIn(attrs, 'state_size')];
  const isProjected = attrs.has('projection_size');
  if (isProjected && cell.mode !== 'lstm') fail('invalid-model', 'only an LSTM can have a projection');
  return {
    ...cell,
    hidden,
    isProjected,
    /** The size of what one direction gives at each step. */
    width: countIn(attrs, 'projection_size', hidden),
    layers: countIn(attrs, 'num_layers'),
    directions: attrs.bool('bidirectional', false) ? 2 : 1,
  };
}

type Stack = ReturnType<typeof stackOf>;

/** The number of features that a stack with so many parameters takes. */
export function inputWidthOf({ gates, hidden, width, isProjected, layers, directions }: Stack, size: number): number {
  const rows = gates.length * hidden;
  const ofEachLayer = rows * (width + 2) + (isProjected ? width * hidden : 0);
  const features = (size / directions - layers * ofEachLayer - (layers - 1) * rows * directions * width) / rows;
  return Number.isInteger(features) && features > 0
    ? features
    : fail('invalid-model', `its ${size} parameters do not fit its attributes`);
}

/** The weights of one direction of one layer, with their gates in ONNX's order. */
interface Cell {
  readonly input: Value;
  readonly recurrent: Value;
  readonly projection?: Value;
  readonly biases: readonly Value[];
}

/** All the matrices come first, by layer and then direction, and then all the biases. */
function unpack(b: Builder, packed: Value, of: Stack): Cell[][] {
  const { gates, hidden, width, layers, directions } = of;
  const [size] = packed.shape;
  if (typeof size !== 'number') fail('needs-constant', 'the parameters of an RNN must have a fixed length');
  const features = inputWidthOf(of, size);
  let offset = 0;
  const next = (rows: number, ...rest: number[]) => {
    const start = offset;
    offset += rows * (rest[0] ?? 1);
    return reshape(b, sliceAxis(b, packed, 0, start, offset), [rows, ...rest]);
  };
  const gated = (...columns: number[]) => {
    const blocks = gates.map(() => next(hidden, ...columns));
    return concat(
      b,
      gates.map((gate) => blocks[gate]),
      0,
    );
  };
  const matrices = range(layers).map((layer) =>
    range(directions).map(() => ({
      input: gated(layer === 0 ? features : directions * width),
      recurrent: gated(width),
      projection: of.isProjected ? next(width, hidden) : undefined,
    })),
  );
  return matrices.map((layer) => layer.map((cell) => ({ ...cell, biases: [gated(), gated()] })));
}

/** One layer's input, with its states as [directions, batch, size]. */
interface Run {
  readonly x: Value;
  readonly states: readonly Value[];
  readonly lengths?: Value;
}

function standardLayer(b: Builder, of: Stack, cells: readonly Cell[], { x, states, lengths }: Run): Run {
  const each = (part: (cell: Cell) => Value) => stack(b, cells.map(part), 0);
  const weights = [
    each(({ input }) => input),
    each(({ recurrent }) => recurrent),
    each(({ biases }) => concat(b, biases, 0)),
  ];
  const [sequence, ...last] = b.node(of.op, [x, ...weights, lengths, ...states], {
    hidden_size: of.hidden,
    direction: of.directions === 2 ? 'bidirectional' : 'forward',
    ...(of.mode === 'gru' && { linear_before_reset: true }),
    ...(of.mode === 'rnn_relu' && { activations: cells.map(() => 'Relu') }),
  }).outputs;
  const joined =
    of.directions === 1
      ? b.op(ops.Squeeze, [sequence, [1]])
      : reshape(b, transpose(b, sequence, [0, 2, 1, 3]), [...sizesOf(b, x).slice(0, 2), 2 * of.width]);
  return { x: joined, states: last, lengths };
}

/** ONNX's LSTM has no projection, so this is a Scan. */
function projectedLayer(b: Builder, _: Stack, cells: readonly Cell[], { x, states, lengths }: Run): Run {
  const runs = cells.map(({ input, recurrent, projection, biases }, direction) => {
    const [W, R, P] = [input, recurrent, projection as Value].map((matrix) => transpose(b, matrix, [1, 0]));
    const driven = b.op(ops.Add, [b.op(ops.MatMul, [x, W]), b.op(ops.Add, biases)]);
    const operands = {
      state: states.map((both) => b.op(ops.Gather, [both, direction])),
      sliced: lengths ? [driven, ops.lengthMask(b, x, lengths)] : [driven],
      reverse: direction === 1,
      allow_empty: false,
    };
    return ops.buildScan(b, operands, (inner, [h, c], [drive, isRunning]) => {
      const sums = inner.op(ops.Add, [drive, inner.op(ops.MatMul, [h, R])]);
      const [i, o, f, candidate] = inner
        .ops(ops.Split, [sums], { axis: 1, num_outputs: 4 })
        .map((sum, gate) => inner.op(gate < 3 ? ops.Sigmoid : ops.Tanh, [sum]));
      const cell = inner.op(ops.Add, [inner.op(ops.Mul, [f, c]), inner.op(ops.Mul, [i, candidate])]);
      const output = inner.op(ops.MatMul, [inner.op(ops.Mul, [o, inner.op(ops.Tanh, [cell])]), P]);
      const masked = (value: Value, otherwise: Value | number) =>
        isRunning ? inner.op(ops.Where, [isRunning, value, otherwise]) : value;
      return { state: [masked(output, h), masked(cell, c)], collected: [masked(output, 0)] };
    });
  });
  return {
    x: concat(
      b,
      runs.map(({ collected }) => collected[0]),
      2,
    ),
    states: states.map((_, i) =>
      stack(
        b,
        runs.map(({ state }) => state[i]),
        0,
      ),
    ),
    lengths,
  };
}

const rnn: Converter = (call) => {
  const { b, attrs } = call;
  const { openSizes } = call.scope;
  const of = stackOf(attrs);
  const { layers, directions } = of;
  attrs.ignore('p', 'state_outputs', 'lstm_state_clip_nan');
  const x = openSizes.requireSized(call.input(0, 3));
  const initial = (of.mode === 'lstm' ? [of.width, of.hidden] : [of.width]).map((size, i) => {
    const state = openSizes.resolve(b, call.input(2 + i, 3), [layers * directions, sizeAt(b, x, 1), size]);
    return b.ops(ops.Split, [state, repeat(directions, layers)], { num_outputs: layers });
  });
  const hasLengths = attrs.bool('use_sequence_length', false);
  const lengths = hasLengths
    ? ops.castTo(b, openSizes.requireSized(call.input(2 + initial.length, 1)), 'int32')
    : undefined;
  const runs: Run[] = [];
  for (const [layer, cells] of unpack(b, openSizes.requireSized(call.input(1, 1)), of).entries()) {
    const run = { x: runs.at(-1)?.x ?? x, states: initial.map((parts) => parts[layer]), lengths };
    runs.push((of.isProjected ? projectedLayer : standardLayer)(b, of, cells, run));
  }
  return [
    runs[layers - 1].x,
    ...initial.map((_, i) =>
      concat(
        b,
        runs.map(({ states }) => states[i]),
        0,
      ),
    ),
  ];
};

export const RECURRENCES: Converters = { RNN: rnn };
