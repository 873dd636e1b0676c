// A linear recurrence is often written in closed form, with running sums or with a weight for each pair of positions.
// As it stands that overflows in a long stream, or keeps all of its past. So it becomes the recurrence again.
// A whole sequence is left as it is: its closed form may well be faster, and overflows just where its source does.
import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { numberIn, numbersIn } from '../../ir/types.ts';
import { filled, moveAxis, sizesOf, swapLast, unsqueeze, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { shapeBefore } from '../loops/lists/sizes.ts';
import { operandOrders, sameShape } from '../match.ts';
import { type IsTime, pairWeights, runningOver, termsOfSum } from './pair-weights.ts';
import type { Trace } from './trace.ts';

/** The dynamo exporter writes `logcumsumexp` about the largest of the whole sequence, which cancels. */
const restoreLogSum = defineRule('restore-log-sum', ops.Add, (node, b) => {
  for (const [log, largest] of operandOrders(node)) {
    const sum = runningOver(producerOf(log, ops.Log)?.input(0), ops.CumSum);
    const [x, shift] = producerOf(producerOf(sum?.terms, ops.Exp)?.input(0), ops.Sub)?.operands ?? [];
    const max = producerOf(largest, ops.ReduceMax);
    if (!sum || shift !== largest || max?.input(0) !== x || !max.attrs.keepdims) continue;
    const axes = numbersIn(max.inputs[1]?.tensor);
    if (axes?.length === 1 && (axes[0] + x.rank) % x.rank === sum.axis)
      return b.op(ops.LogCumSumExp, [x], { axis: sum.axis });
  }
  return undefined;
});

/** Every `h = step(h, decay, input)` along an axis. */
function recurrence(
  b: Builder,
  [decay, input]: readonly Value[],
  { axis, start }: { axis: number; start: number },
  step: (inner: Builder, h: Value, decay: Value, input: Value) => Value,
): Value {
  const first = filled(b, input.dtype, vectorOf(b, sizesOf(b, input).toSpliced(axis, 1)), start);
  const sliced = [decay, input].map((x) => moveAxis(b, x, axis, 0));
  const { collected } = ops.buildScan(b, { state: [first], sliced }, (inner, [h], slices) => {
    const next = step(inner, h, slices[0], slices[1]);
    return { state: [next], collected: [next] };
  });
  return moveAxis(b, collected[0], 0, axis);
}

/** The `x` of `x / kept`, which may be spelt `x * exp(-log(kept))`. */
function dividendBy(quotient: Value, kept: Value): Value | undefined {
  const division = producerOf(quotient, ops.Div);
  if (division?.input(1) === kept) return division.input(0);
  const log = producerOf(kept, ops.Exp)?.input(0);
  const isInverse = (x: Value) => log && producerOf(producerOf(x, ops.Exp)?.input(0), ops.Neg)?.input(0) === log;
  return operandOrders(producerOf(quotient, ops.Mul)).find(([, inverse]) => isInverse(inverse))?.[0];
}

/** With `kept = cumprod(a)`, `kept * cumsum(x / kept)` is `h = a h + x`. */
const fromProducts = (isTime: IsTime) =>
  defineRule('recur-from-products', ops.Mul, (node, b) => {
    for (const [kept, total] of operandOrders(node)) {
      const sum = runningOver(total, ops.CumSum);
      const logs = termsOfSum(producerOf(kept, ops.Exp)?.input(0));
      const decays = logs ?? runningOver(kept, ops.CumProd);
      const x = sum && decays?.axis === sum.axis && kept.rank === total.rank ? dividendBy(sum.terms, kept) : undefined;
      if (!x || !decays || !isFloat(x.dtype) || !sameShape(x, node.output) || !isTime(x, decays.axis)) continue;
      if (kept.shape[decays.axis] !== x.shape[decays.axis]) continue;
      const a = logs ? b.op(ops.Exp, [logs.build(b)]) : decays.terms;
      return recurrence(b, [a, x], { axis: decays.axis, start: 0 }, (inner, h, decay, input) =>
        inner.op(ops.Add, [inner.op(ops.Mul, [decay, h]), input]),
      );
    }
    return undefined;
  });

/** The same in logarithms, as minGRU has it: `kept + logcumsumexp(x - kept)`. */
const fromLogs = (isTime: IsTime) =>
  defineRule('recur-from-logs', ops.Add, (node, b) => {
    for (const [kept, total] of operandOrders(node)) {
      const sum = producerOf(total, ops.LogCumSumExp);
      const [x, subtracted] = producerOf(sum?.input(0), ops.Sub)?.operands ?? [];
      const logs = subtracted === kept ? termsOfSum(kept) : undefined;
      if (!logs || logs.axis !== sum?.attrs.axis || !sameShape(x, kept) || !isTime(kept, logs.axis)) continue;
      return recurrence(b, [logs.build(b), x], { axis: logs.axis, start: -Infinity }, (inner, h, decay, input) =>
        ops.logAddExp(inner, inner.op(ops.Add, [decay, h]), input),
      );
    }
    return undefined;
  });

/** Attention with no softmax sums `keyᵀ value` as it goes. Its state is one matrix, however long the sequence. */
const fromPairs = (isTime: IsTime) =>
  defineRule('recur-from-pairs', [ops.MatMul, ops.ReduceSum] as Op<unknown>[], (node, b) => {
    const weights = node.input(0);
    const { rank, dtype, shape } = weights;
    const isSum = node.op === ops.ReduceSum;
    if (rank < 2 || !isFloat(dtype) || shape[rank - 1] !== shape[rank - 2] || shape[rank - 1] === 1) return undefined;
    const sumsKeys = isSum
      ? [-1, rank - 1].includes(numberIn(node.inputs[1]?.tensor) ?? Number.NaN)
      : node.input(1).rank === rank && isTime(node.input(1), rank - 2);
    const parts = sumsKeys ? pairWeights(b, weights, isTime) : undefined;
    if (!parts || (isSum && !parts.query)) return undefined;

    const one = b.scalar(dtype, 1);
    const times = (x: Value, y: Value) => b.op(ops.Mul, [x, y]);
    const query = [parts.query ?? one, ...parts.perQuery].reduce(times);
    const key = [parts.key ?? one, ...parts.perKey].reduce(times);
    const factors = [
      parts.logDecay ? b.op(ops.Exp, [parts.logDecay]) : one,
      query,
      swapLast(b, unsqueeze(b, key, range(Math.max(2 - key.rank, 0)))),
      isSum ? one : node.input(1),
    ];
    const [decay, queries, keys, values] = factors.map((x) => unsqueeze(b, x, range(rank - x.rank)));
    const rows = [decay, queries, keys, values].map((x) => moveAxis(b, x, rank - 2, 0));
    const varies = rows.map((x) => x.shape[0] !== 1);
    const leading = isSum ? shape.slice(0, -2) : node.output.shape.slice(0, -2);
    const size = shapeBefore(b, node, [...leading, keys.shape[rank - 1], values.shape[rank - 1]]);
    if (!size) return undefined;
    const operands = { state: [filled(b, dtype, size)], sliced: rows.filter((_, i) => varies[i]) };
    const { collected } = ops.buildScan(b, operands, (inner, [memory], slices) => {
      const pending = [...slices];
      const [a, q, k, v] = rows.map((x, i) =>
        varies[i] ? (pending.shift() as Value) : inner.op(ops.Squeeze, [x, [0]]),
      );
      const column = (x: Value) => inner.op(ops.Unsqueeze, [x, [-1]]);
      const added = inner.op(ops.Mul, [column(k), inner.op(ops.Unsqueeze, [v, [-2]])]);
      const next = inner.op(ops.Add, [inner.op(ops.Mul, [column(a), memory]), added]);
      const read = inner.op(ops.ReduceSum, [inner.op(ops.Mul, [column(q), next]), [-2]], { keepdims: false });
      return { state: [next], collected: [read] };
    });
    const result = moveAxis(b, collected[0], 0, rank - 2);
    return node.output.rank < rank ? b.op(ops.Squeeze, [result, [-1]]) : result;
  });

/** `trace` says which axes are time. Along any other, the closed form streams as it is. */
export function runningSumRules({ tracedAxes }: Trace): Rule[] {
  const isTime: IsTime = (value, axis) => {
    const traced = tracedAxes.get(value);
    return traced?.axis === axis && traced.outer === 1 && traced.inner === 1;
  };
  return [restoreLogSum, fromProducts(isTime), fromLogs(isTime), fromPairs(isTime)];
}
