// Operators that make, rearrange or reduce whole tensors.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import { typeCode } from '../../../codec/tflite/tensors.ts';
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AttrsOfOp, refuse } from '../../../ir/op.ts';
import { numberIn, numbersIn, staticShape, tensorType } from '../../../ir/types.ts';
import { listedAxes } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isLastAxis } from '../../common/forms.ts';
import { apply, type Operand, resultsOf, settings, typeLike } from '../calls.ts';
import { heldAs, type Runtime } from '../kernels.ts';
import { FoldSegments } from '../operators.ts';
import { isNeverNegative } from '../signs.ts';
import { as, cast, int32, ints, type Row, reshaped, row, shapeCall } from './table.ts';

const toOwnShape = (node: Node<unknown>): Operand | undefined => reshaped(node.input(0), node.output.shape);

/** Whether each zero that a Reshape may be given means a size of zero, as it does to TFLite. */
function meansZeros({ operands: [x, shape], attrs }: Node<AttrsOfOp<typeof ops.Reshape>>): boolean {
  const isPlain = (size: dim.Dim | undefined, axis: number) =>
    size !== undefined && (size === -1 || size === x.shape[axis] || dim.provedLess(0, size));
  return attrs.allowzero || Boolean(shape.tensor.contents?.every(isPlain));
}

function squeeze(node: Node<unknown>) {
  const x = node.input(0);
  const squeeze_dims = listedAxes(node.inputs[1]?.tensor, x.rank);
  const squeezed = squeeze_dims && as(node, 'SQUEEZE', [x], settings(options.Squeeze, { squeeze_dims }));
  return toOwnShape(node) ?? squeezed ?? refuse('its axes are not constants');
}

function unsqueeze(node: Node<unknown>) {
  const { shape, dtype } = node.output;
  const axes = listedAxes(node.input(1).tensor, shape.length)?.toSorted((p, q) => p - q);
  const expand = (x: Operand, axis: number, i: number) => {
    const reached = shape.filter((_, at) => !axes?.includes(at, i + 1));
    return apply('EXPAND_DIMS', [x, ints([axis], [])], tensorType(dtype, reached));
  };
  return toOwnShape(node) ?? axes?.reduce(expand, node.input(0)) ?? refuse('its axes are not constants');
}

const fixedShape = ({ shape }: Value): Tensor | undefined => staticShape(shape) && ints(shape as number[]);

function expand(node: Node<unknown>) {
  const [x, shape] = node.operands;
  if (x.rank === 0) return as(node, 'FILL', [int32(shape), x]);
  const both = apply('BROADCAST_ARGS', [shapeCall(x), int32(shape)], tensorType('int32', [node.output.rank]));
  return as(node, 'BROADCAST_TO', [x, fixedShape(node.output) ?? both]);
}

/** A row for each axis, with the amount before and the amount after. */
function paddings(node: Node<unknown>, amounts: readonly ops.PadAmounts[]): Operand | undefined {
  const { length } = amounts;
  const fixed = staticShape(amounts.flat());
  if (fixed) return ints(fixed, [length, 2]);
  const sides = node.inputs[3] ? undefined : reshaped(int32(node.input(1)), [2, length]);
  return sides && apply('TRANSPOSE', [sides, ints([1, 0])], tensorType('int32', [length, 2]));
}

function pad(node: Node<AttrsOfOp<typeof ops.Pad>>) {
  const [x, pads] = node.operands;
  const { mode } = node.attrs;
  const amounts = ops.resolvePads(x.rank, pads.tensor, node.inputs[3]?.tensor);
  const table = amounts && paddings(node, amounts);
  if (!table) return refuse('the axes of a Pad must be constants');
  if (!isNeverNegative(pads)) return refuse('PAD cannot crop');
  if (mode === 'constant') {
    const fill = node.inputs[2] ?? Tensor.scalar(x.dtype, 0);
    // PAD fills narrow integers with their zero point.
    const isPlain = (!node.inputs[2] || numberIn(node.inputs[2].tensor) === 0) && x.dtype === 'float32';
    return isPlain ? as(node, 'PAD', [x, table]) : as(node, 'PADV2', [x, table, fill]);
  }
  const reflectsOnce = amounts.every((sides, axis) =>
    sides.every((n) => n === 0 || (n !== undefined && dim.provedLess(n, x.shape[axis]))),
  );
  return mode === 'reflect' && reflectsOnce
    ? as(node, 'MIRROR_PAD', [x, table], settings(options.MirrorPad, {}))
    : refuse(`TFLite has no such ${mode} padding`);
}

/** RANGE adds its step up, and fails where the limit lies behind the start. */
function count(node: Node<unknown>) {
  const [start, limit, delta] = node.operands;
  const step = numberIn(delta.tensor);
  if (!step || isFloat(start.dtype)) return refuse('RANGE needs a constant whole step');
  if (node.operands.some(({ rank }) => rank > 0)) return refuse('RANGE takes scalars');
  const [first, last] = [start, limit].map(({ tensor }) => tensor.contents?.[0]);
  const isAhead = step > 0 && first !== undefined && last !== undefined && dim.provedAtMost(first, last);
  const end = isAhead ? limit : apply(step > 0 ? 'MAXIMUM' : 'MINIMUM', [start, limit], limit.tensor);
  return as(node, 'RANGE', [start, end, delta]);
}

const reduction = (op: typeof ops.ReduceSum, builtin: string): Row =>
  row(op, (node) => {
    const x = node.input(0);
    const axes = ops.reducedAxes(x.rank, node.inputs[1]?.tensor, node.attrs);
    if (!axes) return refuse('its axes are not constants');
    return axes.length === 0
      ? x
      : as(node, builtin, [x, ints(axes)], settings(options.Reducer, { keep_dims: node.attrs.keepdims }));
  });

const position = (op: typeof ops.ArgMax, builtin: string, schema: typeof options.ArgMax): Row =>
  row(op, (node, runtime) => {
    const { axis, keepdims, select_last_index } = node.attrs;
    if (keepdims || select_last_index) return refuse(`${builtin} drops its axis, and takes the first of equals`);
    const given = settings(schema, { output_type: typeCode(heldAs('int64', runtime)) });
    return as(node, builtin, [node.input(0), ints([axis], [])], given);
  });

function topK(node: Node<AttrsOfOp<typeof ops.TopK>>) {
  const [x, k] = node.operands;
  if (!node.attrs.largest || !isLastAxis(node as Node)) return refuse('TOPK_V2 takes the largest along the last axis');
  const types = [node.output.tensor, typeLike(node.output, 'int32')];
  const count = k.constant ? ints(k.constant.values(), []) : reshaped(int32(k), []);
  const [values, indices] = resultsOf({ builtin: 'TOPK_V2', operands: [x, count], types });
  return [values, cast(indices, 'int64')];
}

function nonZero(node: Node<unknown>) {
  const x = node.input(0);
  if (x.rank === 0) return refuse('WHERE takes no scalar');
  const rows = apply('WHERE', [cast(x, 'bool')], tensorType('int64', node.output.shape.toReversed()));
  return as(node, 'TRANSPOSE', [rows, ints([1, 0])]);
}

/** TensorFlow Lite Micro has room for this many operands. */
export const MICRO_PARTS = 10;

function concat(node: Node<AttrsOfOp<typeof ops.Concat>>, { isMicro }: Runtime) {
  if (isMicro && node.operands.length > MICRO_PARTS)
    return refuse(`CONCATENATION takes ${MICRO_PARTS} operands at most`);
  return as(node, 'CONCATENATION', node.operands, settings(options.Concatenation, node.attrs));
}

const SEGMENTS = { add: 'SUM', mul: 'PROD', max: 'MAX', min: 'MIN' };

export const TENSORS: readonly Row[] = [
  row(ops.Reshape, (node) => {
    const open = () => as(node, 'RESHAPE', [node.input(0), int32(node.input(1))]);
    return toOwnShape(node) ?? (meansZeros(node) ? open() : refuse('RESHAPE copies no sizes'));
  }),
  row(ops.Flatten, (node) => toOwnShape(node) ?? refuse('both of its sizes are open')),
  row(ops.Squeeze, squeeze),
  row(ops.Unsqueeze, unsqueeze),
  row(ops.Transpose, (node) =>
    as(node, 'TRANSPOSE', [node.input(0), ints(node.attrs.perm ?? range(node.output.rank).reverse())]),
  ),
  row(ops.Concat, concat),
  row(ops.Expand, expand),
  row(ops.Tile, (node) => as(node, 'TILE', [node.input(0), int32(node.input(1))])),
  row(ops.Pad, pad),
  row(ops.ConstantOfShape, (node) => as(node, 'FILL', [int32(node.input(0)), node.attrs.value.reshape([])])),
  row(ops.Range, count),
  row(ops.Shape, (node) =>
    node.output.shape[0] === node.input(0).rank ? shapeCall(node.input(0), 'int64') : refuse('SHAPE gives every size'),
  ),
  row(ops.NonZero, nonZero),
  reduction(ops.ReduceSum, 'SUM'),
  reduction(ops.ReduceMean, 'MEAN'),
  reduction(ops.ReduceProd, 'REDUCE_PROD'),
  reduction(ops.ReduceMax, 'REDUCE_MAX'),
  reduction(ops.ReduceMin, 'REDUCE_MIN'),
  position(ops.ArgMax, 'ARG_MAX', options.ArgMax),
  position(ops.ArgMin, 'ARG_MIN', options.ArgMin),
  row(ops.TopK, topK),
  row(ops.CumSum, (node) => {
    const [axis] = numbersIn(node.input(1).tensor) ?? [];
    const along = axis === undefined ? reshaped(int32(node.input(1)), []) : ints([axis], []);
    return as(node, 'CUMSUM', [node.input(0), along], settings(options.Cumsum, node.attrs));
  }),
  row(FoldSegments, (node) => {
    const [x, ids, rows] = node.operands;
    return as(node, `UNSORTED_SEGMENT_${SEGMENTS[node.attrs.reduction]}`, [x, int32(ids), int32(rows)]);
  }),
];
