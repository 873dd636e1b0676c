// Reductions, and operators that order an axis. Positions come out as floats unless a type is asked for.
import { range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { argExtreme, filled, reshape, type Size, sizeOf, square, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call, Converter, Converters } from '../call.ts';

type Reduction = typeof ops.ReduceSum;

function reduce({ b, attrs }: Call, op: Reduction, x: Value): Value {
  const named = normalizeAxes(attrs.ints('axis', []), x.rank);
  const isExcluded = attrs.bool('exclude', false);
  const axes = range(x.rank).filter((axis) => named.length === 0 || named.includes(axis) !== isExcluded);
  return b.op(op, [x, axes], { keepdims: attrs.bool('keepdims', false), noop_with_empty_axes: true });
}

/** `blank` takes the place of NaN. */
const reducer =
  (op: Reduction, blank?: number): Converter =>
  (call) => {
    const { b, x } = call;
    return reduce(
      call,
      op,
      blank === undefined || !isFloat(x.dtype) ? x : b.op(ops.Where, [b.op(ops.IsNaN, [x]), blank, x]),
    );
  };

const norm: Converter = (call) => {
  const order = call.attrs.int('ord', 2);
  const op =
    [ops.ReduceL1, ops.ReduceL2][order - 1] ?? fail('unsupported', `a norm of order ${order} is not supported`);
  return reduce(call, op, ops.castTo(call.b, call.x, call.dtype(call.x.dtype, 'out_dtype')));
};

/** The operand and the axis to work along. With no axis, the operand is flattened. */
export const lineOf = (call: Call, fallback?: number): [x: Value, axis: number] =>
  call.isNone('axis') || (fallback === undefined && !call.attrs.has('axis'))
    ? [reshape(call.b, call.x, [-1]), 0]
    : [call.x, call.axis('axis', fallback)];

const search = (b: Builder, op: typeof ops.ArgMax, x: Value, axis: number, keepdims: boolean): Value =>
  ops.castTo(b, argExtreme(b, op, x, axis, keepdims), x.dtype);

const position =
  (op: typeof ops.ArgMax): Converter =>
  (call) => {
    const { b, attrs } = call;
    const [x, axis] = lineOf(call);
    const keepdims = attrs.bool('keepdims', false);
    const found = search(b, op, x, axis, keepdims);
    return keepdims && x !== call.x ? reshape(b, found, new Array(call.x.rank).fill(1)) : found;
  };

function ordered(call: Call, ascends: boolean, count?: Size) {
  const { b, attrs } = call;
  const [x, axis] = lineOf(call, -1);
  const largest = !attrs.bool('is_ascend', ascends);
  const [values, indices] = b.ops(ops.TopK, [x, vectorOf(b, [count ?? sizeOf(b, x, axis)])], { axis, largest });
  return { x, axis, values, indices };
}

const topk: Converter = (call) => {
  const { b, attrs } = call;
  const count = attrs.int('k', 1);
  const { x, axis, values, indices } = ordered(call, false, count > 0 ? count : undefined);
  const positions = ops.castTo(b, indices, call.dtype('float32'));
  const like = (other: Value, value: number) => filled(b, x.dtype, b.op(ops.Shape, [other]), value);
  const mask = () => b.op(ops.ScatterElements, [like(x, 0), indices, like(indices, 1)], { axis });
  const results = {
    indices: () => [positions],
    value: () => [values],
    both: () => [values, positions],
    mask: () => [reshape(b, mask(), b.op(ops.Shape, [call.x]))],
  };
  return attrs.choice('ret_typ', results, 'indices')();
};

export const REDUCTIONS: Converters = {
  _np_cumsum(call) {
    const [x, axis] = lineOf(call);
    return call.b.op(ops.CumSum, [ops.castTo(call.b, x, call.dtype(x.dtype)), axis]);
  },
  argmax: position(ops.ArgMax),
  argmax_channel: (call) => search(call.b, ops.ArgMax, call.input(0, 2), 1, false),
  argmin: position(ops.ArgMin),
  argsort: (call) => ops.castTo(call.b, ordered(call, true).indices, call.dtype('float32')),
  max: reducer(ops.ReduceMax),
  mean: reducer(ops.ReduceMean),
  min: reducer(ops.ReduceMin),
  moments(call) {
    const { b, attrs, x } = call;
    const axes = attrs.ints('axes', []);
    const keepdims = attrs.bool('keepdims', false);
    const meanOf = (terms: Value, keeps: boolean) =>
      b.op(ops.ReduceMean, [terms, axes.length > 0 ? axes : undefined], { keepdims: keeps });
    return [meanOf(x, keepdims), meanOf(square(b, b.op(ops.Sub, [x, meanOf(x, true)])), keepdims)];
  },
  nanprod: reducer(ops.ReduceProd, 1),
  nansum: reducer(ops.ReduceSum, 0),
  norm,
  prod: reducer(ops.ReduceProd),
  sort: (call) => ordered(call, true).values,
  sum: reducer(ops.ReduceSum),
  topk,
};
