// What the layers that deal in categories make of an index.
import type { DType } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { countTo, filled, sizesOf, sliceAxis, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Call } from '../call.ts';

const MODES = { int: 'int', one_hot: 'one', multi_hot: 'any', binary: 'any', count: 'count' } as const;
export type Mode = (typeof MODES)[keyof typeof MODES];

/** Up to here, comparing with every category is cheaper than a scatter. */
const MAX_COMPARED = 256;

export function modeOf({ config }: Call, fallback: string, others: Readonly<Record<string, Mode>> = {}): Mode {
  config.apply({ sparse: { refuse: true, unless: false } });
  return config.choice<Mode>('output_mode', { ...MODES, ...others }, fallback);
}

/** How often each category is on the last axis. */
function tallied(b: Builder, indices: Value, depth: number, dtype: DType): Value {
  const isOutside = b.op(ops.Or, [b.op(ops.Less, [indices, 0]), b.op(ops.Less, [depth, indices])]);
  const zeros = filled(b, dtype, vectorOf(b, [...sizesOf(b, indices).slice(0, -1), depth + 1]));
  const ones = filled(b, dtype, b.op(ops.Shape, [indices]), 1);
  const places = b.op(ops.Where, [isOutside, depth, indices]);
  return sliceAxis(b, b.op(ops.ScatterElements, [zeros, places, ones], { axis: -1, reduction: 'add' }), -1, 0, depth);
}

/** An index that is no category's counts for nothing. */
export function encode(call: Call, given: Value, depth: number, mode: Mode, dtypes: { int: DType; hot: DType }): Value {
  const { b, dtype } = call;
  if (mode === 'int') return ops.castTo(b, given, dtypes.int);
  const indices = ops.castTo(b, given, 'int64');
  const [weights] = call.tensorsIn('count_weights');
  if (mode !== 'one' && indices.rank > 2 && !call.writer.since(3))
    fail('ill-typed', `the input has ${indices.rank} axes, and may have 2`);
  if (mode !== 'one' && depth > MAX_COMPARED && !weights && (indices.rank === 1 || indices.rank === 2)) {
    const counts = tallied(b, indices, depth, dtype);
    return ops.castTo(b, mode === 'any' ? b.op(ops.Min, [counts, 1]) : counts, dtypes.hot);
  }
  const column =
    mode === 'one' && indices.rank > 1 && indices.shape.at(-1) === 1 ? indices : unsqueeze(b, indices, [-1]);
  const hot = ops.castTo(b, b.op(ops.Equal, [column, countTo(b, depth)]), dtype);
  if (mode === 'one') return ops.castTo(b, hot, dtypes.hot);
  // Keras 3 gathers along the axis after the batch, even where more follow.
  const axis = indices.rank > 1 ? 1 : 0;
  const terms = weights ? b.op(ops.Mul, [hot, unsqueeze(b, ops.castTo(b, weights.value, dtype), [-1])]) : hot;
  const counts = b.op(ops.ReduceSum, [terms, [axis]], { keepdims: false });
  if (mode === 'count') return ops.castTo(b, counts, dtypes.hot);
  return ops.castTo(
    b,
    weights ? b.op(ops.ReduceMax, [terms, [axis]], { keepdims: false }) : b.op(ops.Min, [counts, 1]),
    dtypes.hot,
  );
}
