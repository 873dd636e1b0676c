// An assignment to part of each position, such as `x[:, 0::2] = y`, which lists the index of every element that it writes.
import { range } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Node } from '../../../ir/graph.ts';
import { positionsAlong } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { anyIndex, elementAt } from '../../elements.ts';
import type { Chunk } from '../chunk.ts';
import type { Flow } from '../flow.ts';

/** A ScatterND whose updates each go to their own position in time, or nothing for any other. */
export function streamAssignment(chunk: Chunk, node: Node<unknown>): Flow[] | undefined {
  const { b } = chunk;
  const [data, indices, updates] = node.operands.map((operand) => chunk.flows.get(operand));
  if (data?.kind !== 'timed' || indices?.kind !== 'timed' || updates?.kind !== 'timed') return undefined;
  const depth = indices.shape.at(-1);
  const isAlike = indices.axis === updates.axis && indices.shape[indices.axis] === data.shape[data.axis];
  if (typeof depth !== 'number' || data.axis >= depth || !isAlike) return undefined;
  const index = anyIndex(indices.shape).with(-1, data.axis);
  if (elementAt(node.input(1), index) !== index[indices.axis]) return undefined;

  const [x, picks, written] = chunk.aligned(node.operands.map((operand) => chunk.sequence(operand)));
  const isTime = Tensor.vector(
    'bool',
    range(depth).map((axis) => Number(axis === x.axis)),
  );
  const here = ops.castTo(b, positionsAlong(b, picks.value, picks.axis), picks.value.dtype);
  const [value] = b.copy(node, [x.value, b.op(ops.Where, [isTime, here, picks.value]), written.value]);
  return [{ ...x, value }];
}
