import { range, repeat, sameItems } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AttrsOfOp, refuse } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import type { WindowAttrs } from '../../../ops/nn/window.ts';
import { transposeOf } from '../../../passes/layout/permutations.ts';
import { isLastAxis } from '../../common/forms.ts';
import { apply, type Operand, resultsOf, settings } from '../calls.ts';
import * as own from '../operators.ts';
import { as, int32, ints, type Row, reshaped, row } from './table.ts';

const SAME = 0;
const VALID = 1;
const TANH = 4;

function windowOf({ pads, strides, dilations }: WindowAttrs) {
  const [stride_w, stride_h, stride_d] = strides.toReversed();
  const [dilation_w, dilation_h, dilation_d] = dilations.toReversed();
  const padding = pads === 'same_upper' ? SAME : VALID;
  return { padding, stride_w, stride_h, stride_d, dilation_w, dilation_h, dilation_d };
}

/** Not every kernel does without a bias. */
const biasOf = ({ inputs, output }: Node<unknown>): Operand =>
  inputs[2] ?? Tensor.zeros(output.dtype, [Number(output.shape.at(-1))]);

const convolution = (op: typeof own.Conv2D, builtin: string, schema: options.Options<object>): Row =>
  row(op, (node) => {
    const [x, filter] = node.operands;
    const depth_multiplier = Number(node.output.shape.at(-1)) / node.attrs.group;
    return as(
      node,
      builtin,
      [x, filter, biasOf(node)],
      settings(schema, { ...windowOf(node.attrs), depth_multiplier }),
    );
  });

function pool(node: Node<WindowAttrs & { readonly kernel_shape: readonly number[] }>, builtin: string) {
  const [filter_height, filter_width] = node.attrs.kernel_shape;
  return as(
    node,
    builtin,
    node.operands,
    settings(options.Pool2D, { ...windowOf(node.attrs), filter_height, filter_width }),
  );
}

/** The matrices of which these are the transposes. */
function flipped(x: Value): Value | undefined {
  const source = transposeOf(x);
  const swapped = range(x.rank).toSpliced(-2, 2, x.rank - 1, x.rank - 2);
  return source && sameItems(source.perm, swapped) ? source.x : undefined;
}

function product(node: Node<unknown>) {
  if (node.operands.some(({ rank }) => rank < 2)) return refuse('BATCH_MATMUL takes no vector');
  const [x, y] = node.operands.map(flipped);
  const given = settings(options.BatchMatMul, { adj_x: Boolean(x), adj_y: Boolean(y) });
  return as(node, 'BATCH_MATMUL', [x ?? node.input(0), y ?? node.input(1)], given);
}

/**
 * The builtin keeps its state in variable tensors, which last from call to call. A SPLIT writes the initial state into
 * them each time, so nothing does.
 */
function lstm(node: Node<AttrsOfOp<typeof own.SequenceLstm>>) {
  const [x, state, ...parameters] = node.operands;
  const { tensor: type, shape } = node.outputs[1];
  const halves = settings(options.Split, { num_splits: 2 });
  const split = {
    builtin: 'SPLIT',
    operands: [ints([0], []), state],
    types: repeat({ ...type, shape: shape.slice(1) }, 2),
    settings: halves,
  };
  const [hidden, cell] = resultsOf({ ...split, makesVariables: true });
  const absent = (count: number) => repeat(undefined, count);
  const operands = [
    x,
    ...parameters.slice(0, 8),
    ...absent(3),
    ...parameters.slice(8),
    ...absent(2),
    hidden,
    cell,
    ...absent(4),
  ];
  const given = settings(options.UnidirectionalSequenceLSTM, { activation: TANH, time_major: node.attrs.time_major });
  const outputs = as(node, 'UNIDIRECTIONAL_SEQUENCE_LSTM', operands, given);
  const time = node.attrs.time_major ? 0 : 1;
  const steps = node.output.shape[time];
  const sizes = node.output.shape.with(time, 1);
  const starts = (last: number) => ints([0, 0, 0].with(time, last));
  const toEnds = settings(options.StridedSlice, { end_mask: 0b111 });
  const step =
    typeof steps === 'number'
      ? apply('SLICE', [outputs, starts(steps - 1), ints(sizes.map(Number))], { ...type, shape: sizes })
      : apply('STRIDED_SLICE', [outputs, starts(-1), starts(0), ints([1, 1, 1])], { ...type, shape: sizes }, toEnds);
  const last = sameItems(sizes, shape) ? step : (reshaped(step, shape) ?? step);
  // A delegate may reorder whatever does not depend on the outputs, so the cell state is read together with them.
  return [outputs, last, apply('SELECT_V2', [Tensor.scalar('bool', true), cell, last], type)];
}

const LAST_AXIS = refuse('it works along the last axis only');

export const LAYERS: readonly Row[] = [
  convolution(own.Conv2D, 'CONV_2D', options.Conv2D),
  convolution(own.DepthwiseConv2D, 'DEPTHWISE_CONV_2D', options.DepthwiseConv2D),
  convolution(own.Conv3D, 'CONV_3D', options.Conv3D),
  row(own.TransposeConv2D, (node) => {
    const [stride_h, stride_w] = node.attrs.strides;
    const given = settings(options.TransposeConv, { padding: node.attrs.same ? SAME : VALID, stride_h, stride_w });
    return as(node, 'TRANSPOSE_CONV', [int32(node.input(3)), node.input(1), node.input(0), biasOf(node)], given);
  }),
  row(own.MaxPool2D, (node) => pool(node, 'MAX_POOL_2D')),
  row(own.AveragePool2D, (node) => pool(node, 'AVERAGE_POOL_2D')),
  row(own.DepthToSpace2D, (node) =>
    as(node, 'DEPTH_TO_SPACE', node.operands, settings(options.DepthToSpace, { block_size: node.attrs.blocksize })),
  ),
  row(own.SpaceToDepth2D, (node) =>
    as(node, 'SPACE_TO_DEPTH', node.operands, settings(options.SpaceToDepth, { block_size: node.attrs.blocksize })),
  ),
  row(own.Resize2D, (node) => {
    const operands = [node.input(0), int32(node.input(1))];
    return node.attrs.linear
      ? as(node, 'RESIZE_BILINEAR', operands, settings(options.ResizeBilinear, node.attrs))
      : as(node, 'RESIZE_NEAREST_NEIGHBOR', operands, settings(options.ResizeNearestNeighbor, node.attrs));
  }),
  row(own.FullyConnected, (node) =>
    as(
      node,
      'FULLY_CONNECTED',
      node.inputs,
      settings(options.FullyConnected, { keep_num_dims: node.output.rank !== 2 }),
    ),
  ),
  row(ops.MatMul, product),
  row(own.SequenceLstm, lstm),
  row(ops.Softmax, (node) =>
    isLastAxis(node as Node) ? as(node, 'SOFTMAX', node.operands, settings(options.Softmax, { beta: 1 })) : LAST_AXIS,
  ),
  row(ops.LogSoftmax, (node) => (isLastAxis(node as Node) ? as(node, 'LOG_SOFTMAX') : LAST_AXIS)),
];
