// TFLite has no lists, so its loops keep a tensor and splice one row into it at each step.
import { isInteger } from '../../../base/dtype.ts';
import * as dim from '../../../dim/index.ts';
import { type Node, producerOf, soleUser, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { numberIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { countsUp } from '../../facts.ts';
import { dimIn } from '../../match.ts';
import { copyOf, rebuild, type ScanLoop, type StateSlot, scanRule, stepsOf } from '../loop.ts';

const KEEPING: readonly AnyOp[] = [ops.Cast, ops.Reshape, ops.Squeeze, ops.Unsqueeze];

/** Whether an index is the step's position plus `offset`. */
function isPositionPlus(loop: ScanLoop, index: Value, offset: number): boolean {
  let value = index;
  let left = offset;
  for (let node = value.producer; node && ['int32', 'int64'].includes(value.dtype); node = value.producer) {
    const added = node.op === ops.Add ? numberIn(node.input(1).tensor) : KEEPING.includes(node.op) ? 0 : undefined;
    if (added === undefined) return false;
    [value, left] = [node.input(0), left - added];
  }
  const positions = loop.sliced.find(({ param }) => param === value)?.operand;
  return left === 0 && positions?.rank === 1 && isInteger(positions.dtype) && countsUp(positions);
}

/** The bounds of a Slice that takes consecutive rows of `x`. */
function rowsOf(node: Node<unknown> | undefined, x: Value): readonly [start: Value, end: Value] | undefined {
  const [source, start, end, axes, steps] = node?.inputs ?? [];
  const isPlain = axes && numberIn(axes.tensor) === 0 && (!steps || numberIn(steps.tensor) === 1);
  return source === x && start && end && isPlain ? [start, end] : undefined;
}

/** The row of `Concat(state[:t], row, state[t + 1:])`, where the steps write every row and read none. */
function writtenRow(loop: ScanLoop, { operand, param, result }: StateSlot): Value | undefined {
  const concat = producerOf(result, ops.Concat);
  const steps = stepsOf(loop);
  if (concat?.attrs.axis !== 0 || concat.inputs.length !== 3 || steps === undefined) return undefined;
  const [head, row, tail] = concat.operands;
  const [before, after] = [head, tail].map((part) => soleUser(part) && rowsOf(producerOf(part, ops.Slice), param));
  const isUnread = param.users.size === 2 && soleUser(result) === loop.body.end;
  if (!before || !after || !isUnread || loop.body.results.filter((other) => other === result).length > 1)
    return undefined;
  const fills =
    row.shape[0] === 1 && dim.equal(operand.shape[0], steps) && dim.provedAtMost(steps, dimIn(after[1]) ?? -1);
  const splices = dimIn(before[0]) === 0 && isPositionPlus(loop, before[1], 0) && isPositionPlus(loop, after[0], 1);
  return fills && splices ? row : undefined;
}

export const collectRowWrites = scanRule('collect-row-writes', (loop, b) => {
  for (const slot of loop.state) {
    const row = writtenRow(loop, slot);
    if (!row) continue;
    const { output } = slot;
    const state = loop.state.filter((other) => other !== slot);
    const outputs = rebuild(b, { ...loop, state, collected: [...loop.collected, { result: row, output }] });
    return outputs.set(output, b.op(ops.Squeeze, [copyOf(outputs, output), [1]]));
  }
  return undefined;
});
