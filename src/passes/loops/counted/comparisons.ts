// One reading of the eight ways to put two integers in order.
import { isInteger } from '../../../base/dtype.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';

/** `low < high`, or `low <= high` unless strict. */
export interface Comparison {
  readonly low: Value;
  readonly high: Value;
  readonly strict: boolean;
}

const ORDERS = new Map<AnyOp, readonly [rising: boolean, strict: boolean]>([
  [ops.Less, [true, true]],
  [ops.LessOrEqual, [true, false]],
  [ops.Greater, [false, true]],
  [ops.GreaterOrEqual, [false, false]],
]);

export const opposite = ({ low, high, strict }: Comparison): Comparison => ({ low: high, high: low, strict: !strict });

export function orderIn({ producer }: Value): Comparison | undefined {
  const negated = producer?.is(ops.Not) === true;
  const node = negated ? producer?.input(0).producer : producer;
  const order = node && ORDERS.get(node.op);
  if (!order || !isInteger(node.input(0).dtype)) return undefined;
  const [low, high] = order[0] ? node.operands : node.operands.toReversed();
  const comparison = { low, high, strict: order[1] };
  return negated ? opposite(comparison) : comparison;
}
