// A tensor that is filled a row at a time: by `y[:, t] = row` in PyTorch, and by TFLite, which has no lists.
import { isInteger } from '../../../base/dtype.ts';
import * as dim from '../../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { joinRows, reversed } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { countsUp } from '../../facts.ts';
import { sameShape } from '../../match.ts';
import { spanOf } from '../../simplify/slices.ts';
import { copyOf, rebuild, type ScanLoop, type StateSlot, scanRule, stepsOf } from '../loop.ts';
import { type Write, writeOf } from './writes.ts';

/** Whether the steps see nothing of a state but its shape, apart from writing to it. */
function isOnlyWritten({ body }: ScanLoop, { param, result }: StateSlot, { base, row, nodes }: Write): boolean {
  const isUnread = (value: Value) =>
    [...value.users].every((user) => user.op === ops.Shape || user === body.end || nodes.includes(user));
  const held = [param, ...nodes.map(({ output }) => output)];
  const returned = body.results.filter((value) => held.includes(value));
  return (
    base === param && !held.includes(row) && held.every(isUnread) && returned.length === 1 && returned[0] === result
  );
}

export const collectRowWrites = scanRule('collect-row-writes', (loop, b) => {
  const steps = stepsOf(loop);
  const counters = loop.sliced.filter(
    ({ operand }) => isInteger(operand.dtype) && countsUp(operand) && operand.rank === 1,
  );
  if (steps === undefined || counters.length === 0) return undefined;
  const step = dim.fresh({ max: dim.sub(steps, 1) });
  const scalars = new Map(counters.map(({ param }) => [param, step]));
  for (const slot of loop.state) {
    const write = writeOf(slot.result, scalars);
    if (!write || !isOnlyWritten(loop, slot, write) || !dim.equal(slot.operand.shape[write.axis], steps)) continue;
    const isBackward = write.position === dim.sub(dim.sub(steps, 1), step);
    if (write.position !== step && !isBackward) continue;
    const { output } = slot;
    const outputs = rebuild(b, {
      ...loop,
      state: loop.state.filter((other) => other !== slot),
      invariants: [...loop.invariants, slot],
      collected: [...loop.collected, { result: write.row, output }],
    });
    const rows = copyOf(outputs, output);
    return outputs.set(output, joinRows(b, isBackward ? reversed(b, rows) : rows, write.axis));
  }
  return undefined;
});

/** Some positions of a value on one axis, and where the first of them lies in the whole. */
interface Run {
  readonly value: Value;
  readonly from: number;
  readonly count: number;
  readonly at: number;
}

/** The runs that a value is put together from. */
function partsOf(value: Value, axis: number): Run[] | undefined {
  const length = Number(value.shape[axis]);
  const span = spanOf(value);
  if (span?.axis === axis && typeof span.start === 'number')
    return [{ value: span.x, from: span.start, count: length, at: 0 }];
  const concat = producerOf(value, ops.Concat);
  if (concat?.attrs.axis === axis && concat.operands.every(({ shape }) => typeof shape[axis] === 'number')) {
    let end = 0;
    return concat.operands.map((part) => {
      const count = Number(part.shape[axis]);
      end += count;
      return { value: part, from: 0, count, at: end - count };
    });
  }
  const write = writeOf(value);
  const position = write?.axis === axis ? write.position : undefined;
  if (!write || typeof position !== 'number' || position < 0 || position >= length) return undefined;
  return [
    { value: write.base, from: 0, count: position, at: 0 },
    { value: write.row, from: 0, count: 1, at: position },
    { value: write.base, from: position + 1, count: length - position - 1, at: position + 1 },
  ];
}

/** The row at each position of an axis, if each is a value of its own. */
function rowsIn(whole: Value, axis: number, length: number): Value[] | undefined {
  const rows: Value[] = [];
  const pending: Run[] = [{ value: whole, from: 0, count: length, at: 0 }];
  for (const { value, from, count, at } of pending) {
    if (value.shape[axis] === 1) {
      rows[at] = value;
      continue;
    }
    const parts = typeof value.shape[axis] === 'number' ? partsOf(value, axis) : undefined;
    if (!parts) return undefined;
    for (const part of parts) {
      const start = Math.max(from, part.at);
      const end = Math.min(from + count, part.at + part.count);
      if (start < end)
        pending.push({
          value: part.value,
          from: part.from + start - part.at,
          count: end - start,
          at: at + start - from,
        });
    }
  }
  return rows;
}

const WRITERS: readonly AnyOp[] = [ops.Concat, ops.ScatterND, ops.ScatterElements];

/** Whether a later write starts from this one. Only the last is joined, or the work would grow as a square. */
function isWrittenAgain({ output }: Node): boolean {
  const takers = [...output.users].flatMap((user) => (user.op === ops.Slice ? [...user.output.users] : [user]));
  return takers.some((taker) => WRITERS.includes(taker.op) && sameShape(taker.output, output));
}

/** Writes that leave nothing of what they started from are one Concat. */
export const joinRowWrites = defineRule('join-row-writes', 'any', (node, b) => {
  if (!WRITERS.includes(node.op) || !node.output.tensor.shape || isWrittenAgain(node)) return undefined;
  const concat = producerOf(node.output, ops.Concat);
  if (concat && !concat.operands.some(({ producer }) => producer?.op === ops.Slice)) return undefined;
  const axis = concat?.attrs.axis ?? writeOf(node.output)?.axis;
  const length = axis === undefined ? undefined : node.output.shape[axis];
  if (axis === undefined || typeof length !== 'number' || length <= node.inputs.length) return undefined;
  const rows = rowsIn(node.output, axis, length);
  return rows && b.op(ops.Concat, rows, { axis });
});
