// Building the shape arithmetic that importers and decompositions need again and again.
import { normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { Concat } from '../tensor/concat.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { ConstantOfShape, Shape } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';

/** The size of one axis, as an int64 scalar. */
export function sizeOf(b: Builder, x: Value, axis: number): Value {
  const { shape } = x.tensor;
  const extent = shape?.[normalizeAxis(axis, shape.length)];
  return typeof extent === 'number' ? b.scalar('int64', extent) : b.op(Gather, [b.op(Shape, [x]), axis]);
}

/** An int64 vector, from numbers and from int64 scalars and vectors. */
export function vectorOf(b: Builder, entries: readonly (number | Value)[]): Value {
  const known = entries.map((entry) => (typeof entry === 'number' ? entry : (numberIn(entry.tensor) ?? entry)));
  if (known.every((entry) => typeof entry === 'number' && Number.isSafeInteger(entry)))
    return b.ints(known as number[]);
  const parts = entries.map((entry) =>
    typeof entry === 'number' ? [entry] : entry.rank === 0 ? b.op(Unsqueeze, [entry, [0]]) : entry,
  );
  return b.op(Concat, parts, { axis: 0 });
}

export function filled(b: Builder, dtype: Value['dtype'], shape: Value, value = 0): Value {
  return b.op(ConstantOfShape, [shape], { value: Tensor.vector(dtype, [value]) });
}
