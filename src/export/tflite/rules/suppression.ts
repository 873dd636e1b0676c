// Non-maximum suppression as a loop. TFLite's builtin takes one class, and leaves the order of equal scores open.
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { erased } from '../../../ir/types.ts';
import { arithmetic, countTo, moveAxis, notEqual, scalarOf, sizeOf, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';

/** The low ends of the boxes on both axes, and the high ends. */
function cornersOf(b: Builder, boxes: Value, isCentred: boolean): Value[] {
  const { add, sub, mul, min, max } = arithmetic(b);
  const [first, second] = b.ops(ops.Split, [boxes], { axis: 2, num_outputs: 2 });
  return isCentred
    ? [sub(first, mul(second, 0.5)), add(first, mul(second, 0.5))]
    : [min(first, second), max(first, second)];
}

function overlaps(b: Builder, one: readonly Value[], other: readonly Value[], threshold: Value): Value {
  const { add, sub, div, min, max } = arithmetic(b);
  const area = ([low, high]: readonly Value[]) =>
    b.op(ops.ReduceProd, [max(sub(high, low), 0), [-1]], { keepdims: false });
  const shared = area([max(one[0], other[0]), min(one[1], other[1])]);
  const ratio = b.op(ops.Where, [
    b.op(ops.Greater, [shared, 0]),
    div(shared, sub(add(area(one), area(other)), shared)),
    0,
  ]);
  return b.op(ops.Greater, [ratio, threshold]);
}

const any = (b: Builder, flags: Value, axes?: readonly number[]): Value =>
  b.op(ops.Greater, [b.op(ops.ReduceSum, [ops.castTo(b, flags, 'int32'), axes], { keepdims: false }), 0]);

/** Each step takes the best box that is left of every image and class. */
export const suppressInLoop = defineRule('suppress-in-loop', ops.NonMaxSuppression, (node, b) => {
  const [boxes, scores] = node.operands;
  const [limit, threshold, lowest] = node.inputs.slice(2).map((setting) => setting && scalarOf(b, setting));
  const corners = cornersOf(b, boxes, node.attrs.center_point_box);
  const candidates = lowest ? b.op(ops.Greater, [scores, lowest]) : b.op(ops.Equal, [scores, scores]);
  const loop = {
    limit: limit ?? 0,
    condition: any(b, candidates),
    state: [candidates],
    stateTypes: [erased(candidates.type)],
  };
  const { collected } = ops.buildWhile(b, loop, (inner, [left]) => {
    const offered = inner.op(ops.Where, [left, scores, -Infinity]);
    const isBest = inner.op(ops.And, [left, inner.op(ops.Equal, [offered, inner.op(ops.ReduceMax, [offered, [2]])])]);
    const best = inner.op(ops.ArgMax, [ops.castTo(inner, isBest, 'int32')], { axis: 2 });
    const chosen = corners.map((side) =>
      unsqueeze(inner, inner.op(ops.GatherND, [side, best], { batch_dims: 1 }), [2]),
    );
    const all = corners.map((side) => unsqueeze(inner, inner.local(side), [1]));
    const isClear = inner.op(ops.Not, [overlaps(inner, chosen, all, threshold ?? inner.scalar(boxes.dtype, 0))]);
    const isOther = notEqual(inner, countTo(inner, sizeOf(inner, left, 2)), best);
    const next = inner.op(ops.And, [left, inner.op(ops.And, [isClear, isOther])]);
    const picks = inner.op(ops.Where, [any(inner, left, [2]), inner.op(ops.Squeeze, [best, [2]]), -1]);
    return { condition: any(inner, next), state: [next], collected: [picks] };
  });
  const picks = moveAxis(b, collected[0], 0, 2);
  const places = moveAxis(b, b.op(ops.NonZero, [b.op(ops.GreaterOrEqual, [picks, 0])]), 0, 1);
  const kept = unsqueeze(b, b.op(ops.GatherND, [picks, places]), [1]);
  return b.op(ops.Concat, [b.op(ops.Slice, [places, [0], [2], [1]]), kept], { axis: 1 });
});
