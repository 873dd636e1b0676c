// Moves between dynamic and static axes. Here both are real, so most of these are a transpose or nothing.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { filled, reshape, transpose, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Call, type Converters, takes } from '../call.ts';
import { dynamicSizes, type Layout, laidOut, type Operand, padded, rankOf, requireSequence } from '../operand.ts';

const swapLeading = (b: Builder, x: Value) => transpose(b, x, range(x.rank).with(0, 1).with(1, 0));

function requireAxes(x: Operand, dynamic: Layout['dynamic'], rank: number): Value {
  if (x.dynamic !== dynamic || rankOf(x) < rank) fail('ill-typed', 'the operand has the wrong axes');
  return x.value;
}

function unpackSequence({ b, attrs }: Call, x: Operand): Operand[] {
  attrs.ignore('sequenceUnpackSuppressMaskOutput');
  const ones = filled(b, x.value.dtype, vectorOf(b, dynamicSizes(b, requireSequence(x))), 1);
  const results = [padded(b, x, attrs.float('sequenceUnpackPaddingValue')), padded(b, laidOut(x, ones))];
  return results.map((value) => ({ value: swapLeading(b, value), dynamic: 1 }));
}

function toSequence({ b, attrs, operands }: Call, x: Operand): Operand {
  attrs.ignore('sequenceAxis');
  const given = operands.at(1);
  const lengths = given && !given.isFullLength ? ops.castTo(b, reshape(b, given.value, [-1]), 'int64') : undefined;
  return { value: swapLeading(b, requireAxes(x, 1, 1)), dynamic: 2, lengths };
}

function reconcile({ b }: Call, x: Operand, like: Operand): Operand {
  if (x.dynamic > like.dynamic) fail('unsupported', 'an operand cannot be made to lose a dynamic axis');
  if (x.dynamic === like.dynamic) return laidOut(like, x.value);
  const sizes = [...dynamicSizes(b, like), ...repeat(1, rankOf(x))];
  return laidOut(like, b.op(ops.Expand, [x.value, vectorOf(b, sizes)]));
}

export const SEQUENCES: Converters = {
  UnpackSequence: takes(1, unpackSequence),
  ToSequence: takes([1, 2], toSequence),
  ToSequenceLike: takes(2, ({ b }, x, like) => laidOut(requireSequence(like), swapLeading(b, requireAxes(x, 1, 1)))),
  UnpackBatch: takes(1, (_, x) => ({ value: requireAxes(x, 1, 0), dynamic: 0 })),
  ToBatch: takes(1, (_, x) => ({ value: requireAxes(x, 0, 1), dynamic: 1 })),
  ReconcileDynamicAxis: takes(2, reconcile),
};
