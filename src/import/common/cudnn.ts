// Stacks of recurrent layers with all their weights in one buffer, as cuDNN has them and several frameworks save them.
import { product, range, repeat } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { concat, reshape, sliceAxis, stack, transpose } from './indices.ts';

/** `gates` lists cuDNN's number for each gate, in the IR's order. */
export const CUDNN_MODES = {
  lstm: { op: ops.LSTM, gates: [0, 3, 1, 2], attrs: {} },
  gru: { op: ops.GRU, gates: [1, 0, 2], attrs: { linear_before_reset: true } },
  rnn_tanh: { op: ops.RNN, gates: [0], attrs: {} },
  rnn_relu: { op: ops.RNN, gates: [0], attrs: {} },
};

export const MAX_CUDNN_LAYERS = 1024;

export interface CudnnStack {
  readonly mode: (typeof CUDNN_MODES)[keyof typeof CUDNN_MODES];
  readonly layers: number;
  readonly directions: number;
  readonly hidden: number;
  /** Of the first layer's input. */
  readonly width: number;
}

/** The buffer holds W and then R of each direction of each layer, and after all those, their biases likewise. */
function unpack(b: Builder, buffer: Value, { mode: { gates }, layers, directions, hidden, width }: CudnnStack) {
  let offset = 0;
  const take = (...dims: number[]) => {
    const start = offset;
    offset += gates.length * product(dims);
    const block = reshape(b, sliceAxis(b, buffer, 0, start, offset), [gates.length, ...dims]);
    return reshape(b, b.op(ops.Gather, [block, gates]), dims.with(0, gates.length * hidden));
  };
  const matrices = range(layers).map((i) =>
    range(directions).map(() => [take(hidden, i === 0 ? width : directions * hidden), take(hidden, hidden)]),
  );
  return matrices.map((pairs) => {
    const biases = pairs.map(() => concat(b, [take(hidden), take(hidden)], 0));
    return [pairs.map(([w]) => w), pairs.map(([, r]) => r), biases].map((parts) => stack(b, parts, 0));
  });
}

export interface CudnnOperands {
  /** [time, batch, width] */
  readonly x: Value;
  /** Flat. */
  readonly buffer: Value;
  readonly lengths?: Value;
  /** Each [layers * directions, batch, hidden]. Zeros where there are none. */
  readonly initial?: readonly Value[];
}

/** Gives the last layer's sequence, with its directions joined, and then the final states in the form of `initial`. */
export function runCudnnStack(b: Builder, layout: CudnnStack, operands: CudnnOperands): Value[] {
  const { mode, layers, directions, hidden } = layout;
  const { buffer, lengths, initial = [] } = operands;
  const settings = {
    ...mode.attrs,
    hidden_size: hidden,
    direction: directions === 2 ? 'bidirectional' : 'forward',
    activations: mode === CUDNN_MODES.rnn_relu ? repeat('Relu', directions) : [],
  };
  let { x } = operands;
  const finals = unpack(b, buffer, layout).map((weights, i) => {
    const own = (state: Value) => (layers === 1 ? state : sliceAxis(b, state, 0, i * directions, (i + 1) * directions));
    const [y, ...last] = b.node(mode.op, [x, ...weights, lengths, ...initial.map(own)], settings).outputs;
    x =
      directions === 1
        ? b.op(ops.Squeeze, [y, [1]])
        : b.op(ops.Reshape, [transpose(b, y, [0, 2, 1, 3]), [0, 0, 2 * hidden]]);
    return last;
  });
  const states = finals[0].map((_, k) =>
    concat(
      b,
      finals.map((last) => last[k]),
      0,
    ),
  );
  return [x, ...states];
}
