// Sizes and indices as a source format gives them: in any integer type, and packed into vectors.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { lengthOf, numberIn } from '../../ir/types.ts';
import { moveAxis } from '../../ops/build/coordinates.ts';
import * as ops from '../../ops/index.ts';

export { countTo, withOrder as transpose } from '../../ops/build/coordinates.ts';

/** One integer: a number where it is known ahead of time, and otherwise an int64 scalar. */
export type Entry = number | Value;

export const int64 = (b: Builder, x: Value): Value =>
  x.constant ? b.constant(ops.castTensor(x.constant, 'int64')) : ops.castTo(b, x, 'int64');

export const scalarOf = (b: Builder, x: Value): Value =>
  x.tensor.shape?.length === 0 ? x : b.op(ops.Reshape, [x, []]);

export const entryOf = (b: Builder, x: Value): Entry => numberIn(x.tensor) ?? int64(b, scalarOf(b, x));

export const entryValue = (b: Builder, entry: Entry): Value =>
  typeof entry === 'number' ? b.scalar('int64', entry) : entry;

/** One element of an integer vector. Where the vector was packed from scalars, it is the scalar itself. */
export function entryAt(b: Builder, vector: Value, position: number): Entry {
  const known = vector.constant?.values()[position] ?? vector.tensor.contents?.[position];
  if (typeof known === 'number' || typeof known === 'bigint') return Number(known);
  const parts = producerOf(vector, ops.Concat)?.operands ?? [vector];
  const packed = parts.every((part) => lengthOf(part.tensor) === 1) ? parts[position] : undefined;
  return entryOf(b, producerOf(packed, ops.Unsqueeze)?.input(0) ?? b.op(ops.Gather, [vector, position]));
}

export const requireLength = (vector: Value, what: string): number =>
  lengthOf(vector.tensor) ?? fail('unknown-rank', `the length of ${what} is unknown`);

export const entriesOf = (b: Builder, vector: Value, what: string): Entry[] =>
  range(requireLength(vector, what)).map((i) => entryAt(b, vector, i));

export const sizeAt = (b: Builder, x: Value, axis: number): Entry => entryOf(b, ops.sizeOf(b, x, axis));

export const sizesOf = (b: Builder, x: Value): Entry[] => range(x.rank).map((axis) => sizeAt(b, x, axis));

const combiner =
  (op: typeof ops.Add, neutral?: number) =>
  (b: Builder, x: Entry, y: Entry): Entry => {
    if (y === neutral) return x;
    return x === neutral && op.commutative ? y : entryOf(b, b.op(op, [x, y]));
  };

export const plus = combiner(ops.Add, 0);
export const minus = combiner(ops.Sub, 0);
export const times = combiner(ops.Mul, 1);
/** Rounds towards zero. */
export const over = combiner(ops.Div, 1);
export const larger = combiner(ops.Max);
export const smaller = combiner(ops.Min);

/** A zero in the shape is a size of zero, as everywhere but in ONNX. */
export function reshape(b: Builder, x: Value, shape: Value | readonly Entry[]): Value {
  const target = 'dtype' in shape ? int64(b, shape) : ops.vectorOf(b, shape);
  return b.op(ops.Reshape, [x, target], { allowzero: target.constant?.numbers().includes(0) ?? true });
}

export const unsqueeze = (b: Builder, x: Value, axes: readonly number[]): Value =>
  axes.length > 0 ? b.op(ops.Unsqueeze, [x, axes]) : x;

export const swapLast = (b: Builder, x: Value): Value =>
  x.rank < 2 ? fail('ill-typed', 'a batch of matrices needs two axes or more') : moveAxis(b, x, x.rank - 1, x.rank - 2);

export const concat = (b: Builder, parts: readonly Value[], axis: number): Value =>
  parts.length === 1 ? parts[0] : b.op(ops.Concat, parts, { axis });

export const stack = (b: Builder, parts: readonly Value[], axis: number): Value =>
  concat(
    b,
    parts.map((part) => unsqueeze(b, part, [axis])),
    axis,
  );

export const sliceAxis = (b: Builder, x: Value, axis: number, start: Entry, end: Entry): Value =>
  b.op(ops.Slice, [x, ops.vectorOf(b, [start]), ops.vectorOf(b, [end]), [axis]]);
