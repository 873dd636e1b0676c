// Stacks of recurrent layers as cuDNN defines them, and the one buffer in which several frameworks save their weights.
import { columnsOf, product, range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, reshape, sliceAxis } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { buildLayer } from './build.ts';

const activations = (...names: string[]) => names.map((name) => ops.namedActivation(name));

export const CUDNN_MODES = {
  lstm: { kind: 'LSTM', gates: 'ifco', activations: activations('Sigmoid', 'Tanh', 'Tanh') },
  gru: { kind: 'GRU', gates: 'rzh', activations: activations('Sigmoid', 'Tanh'), resetAfter: true },
  rnn_tanh: { kind: 'RNN', gates: 'h', activations: activations('Tanh') },
  rnn_relu: { kind: 'RNN', gates: 'h', activations: activations('Relu') },
} as const;

export const MAX_CUDNN_LAYERS = 1024;

export interface CudnnStack {
  readonly mode: (typeof CUDNN_MODES)[keyof typeof CUDNN_MODES];
  readonly layers: number;
  readonly directions: number;
  readonly hidden: number;
  /** The size of one direction's output, where an LSTM projects it. */
  readonly projection?: number;
}

/** The number of features that a stack with so many weights takes, if any fits. */
export function featuresOf({ mode, layers, directions, hidden, projection }: CudnnStack, size: number) {
  const rows = mode.gates.length * hidden;
  const width = projection ?? hidden;
  const ofEachLayer = rows * (width + 2) + (projection ?? 0) * hidden;
  const features = (size / directions - layers * ofEachLayer) / rows - (layers - 1) * directions * width;
  return Number.isInteger(features) && features > 0 ? features : undefined;
}

/** The buffer holds W, R and perhaps the projection of each direction of each layer, and then all their biases. */
export function unpackCells(b: Builder, buffer: Value, layout: CudnnStack, features: number): ops.Cell[][] {
  const { mode, layers, directions, hidden, projection } = layout;
  const rows = mode.gates.length * hidden;
  const width = projection ?? hidden;
  let offset = 0;
  const take = (...dims: number[]) => {
    const start = offset;
    offset += product(dims);
    return reshape(b, sliceAxis(b, buffer, 0, start, offset), dims);
  };
  const matrices = range(layers).map((layer) =>
    range(directions).map(() => ({
      hidden,
      input: take(rows, layer === 0 ? features : directions * width),
      recurrent: take(rows, width),
      projection: projection ? { weights: take(projection, hidden) } : undefined,
    })),
  );
  return matrices.map((layer) =>
    layer.map((own) => ops.buildCell(b, { ...mode, ...own, biases: [take(rows), take(rows)] })),
  );
}

export interface StackOperands {
  /** [time, batch, features] */
  readonly x: Value;
  readonly lengths?: Value;
  /** Each [layers × directions, batch, size]. Zeros where there are none. */
  readonly initial?: readonly Value[];
}

/**
 * Runs layers of a forward and perhaps a backward cell. Gives the last layer's sequence, with its directions joined,
 * and then the final states in the form of `initial`.
 */
export function buildStack(b: Builder, layers: readonly (readonly ops.Cell[])[], operands: StackOperands): Value[] {
  const { lengths } = operands;
  const counts = layers.map((cells) => cells.length);
  const initial = operands.initial?.map((all) => b.ops(ops.Split, [all, counts], { num_outputs: layers.length }));
  let { x } = operands;
  const finals = layers.map((cells, layer) => {
    const start = initial?.map((byLayer) => byLayer[layer]);
    const [outputs, ...state] = buildLayer(b, { x, lengths }, cells, start);
    x = outputs;
    return state;
  });
  return [x, ...columnsOf(finals).map((parts) => concat(b, parts, 0))];
}
