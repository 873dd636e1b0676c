// Arithmetic on sizes and indices, done at once where they are known and as nodes where they are not.

import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { producerOf } from '../../ir/graph.ts';
import { lengthOf, numberIn } from '../../ir/types.ts';
import { Add, Div, Max, Min, Mul, Sub } from '../elementwise/arithmetic.ts';
import { castTensor, castTo } from '../elementwise/cast.ts';
import { Concat } from '../tensor/concat.ts';
import { Reshape, Unsqueeze } from '../tensor/reshape.ts';
import { ConstantOfShape, Shape } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';

/** A size or an index: a number where it is known ahead of time, and otherwise an int64 scalar. */
export type Size = number | Value;

export const int64 = (b: Builder, x: Value): Value =>
  x.constant ? b.constant(castTensor(x.constant, 'int64')) : castTo(b, x, 'int64');

export const scalarOf = (b: Builder, x: Value): Value => (x.tensor.shape?.length === 0 ? x : b.op(Reshape, [x, []]));

/** A tensor of one integer, of any type and rank, as an int64 scalar. */
export const asIndex = (b: Builder, x: Value): Value => int64(b, scalarOf(b, x));

export const toSize = (b: Builder, x: Value): Size => numberIn(x.tensor) ?? asIndex(b, x);

export const sizeValue = (b: Builder, size: Size): Value => (typeof size === 'number' ? b.scalar('int64', size) : size);

export function sizeOf(b: Builder, x: Value, axis: number): Size {
  const { shape } = x.tensor;
  const extent = shape?.[normalizeAxis(axis, shape.length)];
  return typeof extent === 'number' ? extent : b.op(Gather, [b.op(Shape, [x]), axis]);
}

/** The sizes of some axes, or of all. */
export const sizesOf = (b: Builder, x: Value, axes: readonly number[] = range(x.rank)): Size[] =>
  axes.map((axis) => sizeOf(b, x, axis));

/** One element of an integer vector. Where the vector was packed from scalars, it is the scalar itself. */
export function sizeIn(b: Builder, vector: Value, position: number): Size {
  const known = vector.constant?.values()[position] ?? vector.tensor.contents?.[position];
  if (typeof known === 'number' || typeof known === 'bigint') return Number(known);
  const parts = producerOf(vector, Concat)?.operands ?? [vector];
  const packed = parts.every((part) => lengthOf(part.tensor) === 1) ? parts[position] : undefined;
  return toSize(b, producerOf(packed, Unsqueeze)?.input(0) ?? b.op(Gather, [vector, position]));
}

export const requireLength = (vector: Value, what: string): number =>
  lengthOf(vector.tensor) ?? fail('unknown-rank', `the length of ${what} is unknown`);

export const sizesIn = (b: Builder, vector: Value, what: string): Size[] =>
  range(requireLength(vector, what)).map((i) => sizeIn(b, vector, i));

/** An int64 vector, from numbers and from int64 scalars and vectors. */
export function vectorOf(b: Builder, entries: readonly Size[]): Value {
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

const combiner =
  (op: typeof Add, neutral?: number) =>
  (b: Builder, x: Size, y: Size): Size => {
    if (y === neutral) return x;
    return x === neutral && op.commutative ? y : toSize(b, b.op(op, [x, y]));
  };

export const plus = combiner(Add, 0);
export const minus = combiner(Sub, 0);
export const times = combiner(Mul, 1);
/** Rounds towards zero. */
export const over = combiner(Div, 1);
export const larger = combiner(Max);
export const smaller = combiner(Min);

export const productOf = (b: Builder, sizes: readonly Size[]): Size =>
  sizes.reduce((total, size) => times(b, total, size), 1);
