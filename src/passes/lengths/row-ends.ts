// How a node that works along time keeps to the true length of each row.
import { range, sameItems } from '../../base/arrays.ts';
import { type DType, isFloat, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import {
  arithmetic,
  countTo,
  positionsAlong,
  sizeOf,
  transpose,
  vectorOf,
  withTrailingAxes,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type WindowAttrs, windowAxes } from '../../ops/nn/window.ts';
import { dimIn, takenOf } from '../match.ts';
import { longSize, WINDOWS } from '../streaming/axes.ts';

export function refuse(node: Node<unknown>, reason: string, hint?: string): never {
  return fail('unsupported', `cannot honour the lengths, since ${reason}`, { node: node.sources[0], hint });
}

/** The rows of the batch as some node sees them. */
export interface Rows {
  readonly b: Builder;
  /** int64, with one entry for each row. */
  readonly lengths: Value;
  /** The axis of a value that holds the rows. A batch of one needs none. */
  axisIn(value: Value, time?: number): number | undefined;
  /** The axis of a value that holds time, and nothing else. */
  timeIn(value: Value): number | undefined;
}

/** A node's new results, and the lengths of the rows in them. */
export interface Honoured {
  readonly results?: readonly Value[];
  /** Absent where the results have no time axis. */
  readonly lengths?: Value;
}

/** A vector with an entry for each row, shaped to broadcast against `value`. */
function perRow({ b, axisIn }: Rows, vector: Value, value: Value, time?: number): Value {
  const axis = axisIn(value, time);
  return axis === undefined ? b.op(ops.Reshape, [vector, []]) : withTrailingAxes(b, vector, value.rank - 1 - axis);
}

/** A sequence with `fill` past the end of each row. */
function paddedWith(rows: Rows, x: Value, time: number, fill: number | bigint): Value {
  const { b } = rows;
  const isReal = b.op(ops.Less, [positionsAlong(b, x, time), perRow(rows, rows.lengths, x, time)]);
  return b.op(ops.Where, [isReal, x, fill]);
}

const least = (dtype: DType) => limitsOf(dtype)[0];
const greatest = (dtype: DType) => limitsOf(dtype)[1];

/** For each operator that combines all the positions of an axis, the element that leaves its results as they are. */
export const NEUTRAL = new Map<AnyOp, (dtype: DType) => number | bigint>([
  ...[ops.ReduceSum, ops.ReduceL1, ops.ReduceL2, ops.ReduceSumSquare, ops.ReduceLogSum, ops.CumSum].map(
    (op) => [op, () => 0] as const,
  ),
  ...[ops.ReduceProd, ops.CumProd].map((op) => [op, () => 1] as const),
  ...[ops.ReduceMax, ops.GlobalMaxPool, ops.ReduceLogSumExp, ops.Softmax, ops.LogSoftmax].map(
    (op) => [op, least] as const,
  ),
  [ops.ReduceMin, greatest],
  [ops.LpNormalization, () => 0],
]);

export const MEANS: readonly AnyOp[] = [ops.ReduceMean, ops.GlobalAveragePool];

/** The first operand, changed so that combining all its positions gives what combining those of each row would. */
function neutralized(rows: Rows, node: Node<unknown>, time: number): Value | undefined {
  const { b } = rows;
  const x = node.input(0);
  const picksFirst = (node.is(ops.ArgMax) || node.is(ops.ArgMin)) && !node.attrs.select_last_index;
  const neutral = picksFirst ? (node.op === ops.ArgMax ? least : greatest) : NEUTRAL.get(node.op);
  if (neutral) return paddedWith(rows, x, time, neutral(x.dtype));
  const hasFixedAxes = !node.inputs[1] || node.input(1).constant;
  if (!MEANS.includes(node.op) || !isFloat(x.dtype) || !hasFixedAxes) return undefined;
  const [steps, lengths] = [sizeOf(b, x, time), rows.lengths].map((count) => ops.castTo(b, count, x.dtype));
  return b.op(ops.Mul, [paddedWith(rows, x, time, 0), perRow(rows, b.op(ops.Div, [steps, lengths]), x, time)]);
}

function honourCombination(rows: Rows, node: Node<unknown>, time: number): Honoured | undefined {
  const first = neutralized(rows, node, time);
  if (!first) return undefined;
  const keepsTime = sameItems(node.output.tensor.shape ?? [], node.input(0).shape);
  return { results: rows.b.copy(node, node.inputs.with(0, first)), lengths: keepsTime ? rows.lengths : undefined };
}

/** A product that sums over time, as attention's does with its weights. */
function honourProduct(rows: Rows, node: Node<unknown>): Honoured | undefined {
  const summed = node.operands.map(({ rank }, i) => Math.max(rank - 1 - i, 0));
  if (node.operands.some((operand, i) => rows.timeIn(operand) !== summed[i])) return undefined;
  const masked = node.operands.map((operand, i) => paddedWith(rows, operand, summed[i], 0));
  return { results: rows.b.copy(node, masked) };
}

function honourOperator({ b, lengths, axisIn }: Rows, node: ops.RecurrentNode): readonly Value[] {
  if ((axisIn(node.input(0), 0) ?? 1) !== 1) refuse(node, 'its rows are not those of the batch');
  const each = b.op(ops.Expand, [lengths, vectorOf(b, [sizeOf(b, node.input(0), 1)])]);
  const own = ops.recurrentOperands(node).lengths;
  const shorter = own ? b.op(ops.Min, [ops.castTo(b, own, 'int64'), each]) : each;
  return b.copy(node, ops.recurrentInputs(node, { lengths: ops.castTo(b, shorter, 'int32') }));
}

/** Past its end a row keeps its state and gives zeros, as it does in the operators. */
function honourScan(rows: Rows, node: ops.ScanNode): readonly Value[] {
  const { b, lengths } = rows;
  const { body, state, sliced, invariants } = ops.scanParts(node);
  const running = b.op(ops.Less, [countTo(b, sizeOf(b, sliced[0].operand, 0), 1), lengths]);
  const operands = {
    ...node.attrs,
    state: state.map(({ operand }) => operand),
    sliced: [...sliced.map(({ operand }) => operand), running],
  };
  const made = ops.buildScan(b, operands, (inner, before, slices) => {
    const results = inner.inline(body, [
      ...before,
      ...slices.slice(0, -1),
      ...invariants.map(({ operand }) => operand),
    ]);
    const masked = results.map((result, i) => {
      const mask = perRow({ ...rows, b: inner }, slices[sliced.length], before[i] ?? result);
      return inner.op(ops.Where, [mask, result, before[i] ?? 0]);
    });
    return { state: masked.slice(0, before.length), collected: masked.slice(before.length) };
  });
  return [...made.state, ...made.collected];
}

/** A window that reaches past a row's end must find its own padding there. */
function honourWindow(
  rows: Rows,
  node: Node<WindowAttrs & { kernel_shape?: readonly number[]; count_include_pad?: boolean }>,
  time: number,
): Honoured | undefined {
  const { b } = rows;
  const x = node.input(0);
  const { attrs } = node;
  const axis = windowAxes(x.shape.slice(2), attrs.kernel_shape ?? node.input(1).shape.slice(2), attrs)[time - 2];
  const { before, after, span, stride, output } = axis ?? {};
  if (
    typeof before !== 'number' ||
    typeof after !== 'number' ||
    typeof span !== 'number' ||
    output !== node.output.shape[time]
  )
    return undefined;
  if (after > 0 && node.op === ops.AveragePool && !attrs.count_include_pad) return undefined;
  const { add, div, max } = arithmetic(b);
  const lengths = div(max(add(rows.lengths, before + after - span + stride), 0), stride);
  if (after === 0) return { lengths };
  const masked = paddedWith(rows, x, time, node.op === ops.MaxPool ? limitsOf(x.dtype)[0] : 0);
  return { lengths, results: b.copy(node, node.inputs.with(0, masked)) };
}

function reversedRows({ b, lengths, axisIn }: Rows, x: Value, time: number): Value {
  const batch = axisIn(x, time);
  const wide = batch === undefined ? b.op(ops.Unsqueeze, [x, [x.rank]]) : x;
  const order = [...new Set([time, batch ?? x.rank, ...range(wide.rank)])];
  const reversed = b.op(ops.ReverseSequence, [transpose(b, wide, order), lengths], { time_axis: 0, batch_axis: 1 });
  const restored = transpose(
    b,
    reversed,
    order.map((_, i) => order.indexOf(i)),
  );
  return batch === undefined ? b.op(ops.Squeeze, [restored, [x.rank]]) : restored;
}

function lastOfRows(rows: Rows, x: Value, time: number): Value {
  const { b } = rows;
  const last = perRow(rows, b.op(ops.Max, [b.op(ops.Sub, [rows.lengths, 1]), 0]), x, time);
  const shape = vectorOf(
    b,
    range(x.rank).map((axis) => (axis === time ? 1 : sizeOf(b, x, axis))),
  );
  return b.op(ops.GatherElements, [x, b.op(ops.Expand, [last, shape])], { axis: time });
}

function honourSlice(rows: Rows, node: Node<unknown>, time: number): Honoured | undefined {
  const { b, lengths } = rows;
  const x = node.input(0);
  // Its bounds are plain once the sequence is known to be longer than they are.
  const symbols = dim.symbolsOf(x.shape[time]);
  const long = longSize();
  const plain = (size: dim.Dim) => dim.substitute(size, (symbol) => (symbols.includes(symbol) ? long : undefined));
  const taken = takenOf(node, time);
  if (taken?.start === undefined || taken.length === undefined) return undefined;
  const [extent, start, length] = [x.shape[time], taken.start, taken.length].map(plain);
  const dropped = dim.sub(extent, length);
  if (length === 1 && start === 0) return { lengths };
  if (taken.step === 1 && length !== 1 && typeof dropped === 'number')
    return { lengths: b.op(ops.Max, [b.op(ops.Sub, [lengths, dropped]), 0]) };
  const isAlone = x.shape.every(
    (size, axis) => axis === time || (size === node.output.shape[axis] && takenOf(node, axis)?.step === 1),
  );
  if (!isAlone || start !== dim.sub(extent, 1)) return undefined;
  if (length === 1) return { lengths, results: [lastOfRows(rows, x, time)] };
  return taken.step === -1 && dropped === 0 ? { lengths, results: [reversedRows(rows, x, time)] } : undefined;
}

/** Gives nothing where the node would see the padding. */
export function honour(rows: Rows, node: Node<unknown>, time: number): Honoured | undefined {
  const { b, lengths } = rows;
  if (ops.isRecurrent(node)) return { lengths, results: honourOperator(rows, node) };
  if (node.is(ops.Scan)) return { lengths, results: honourScan(rows, node) };
  if (WINDOWS.includes(node.op)) return honourWindow(rows, node as Node<WindowAttrs>, time);
  const x = node.input(0);
  const last = dim.sub(x.shape[time] ?? 0, 1);
  if (node.is(ops.Gather) && node.attrs.axis === time && node.input(1).rank <= 1) {
    const index = dimIn(node.input(1));
    if (index !== -1 && index !== last) return index === 0 ? { lengths } : undefined;
    const picked = lastOfRows(rows, x, time);
    return { lengths, results: [node.input(1).rank === 0 ? b.op(ops.Squeeze, [picked, [time]]) : picked] };
  }
  if (node.is(ops.Pad) && node.attrs.mode === 'constant') {
    const [before, after] = ops.resolvePads(x.rank, node.input(1).tensor, node.inputs[3]?.tensor)?.[time] ?? [];
    return typeof before === 'number' && after === 0 ? { lengths: b.op(ops.Add, [lengths, before]) } : undefined;
  }
  if (node.op === ops.MatMul) return honourProduct(rows, node);
  return node.op === ops.Slice ? honourSlice(rows, node, time) : honourCombination(rows, node, time);
}
