// Shorthands for the operators that are defined by a formula.
import { range } from '../../base/arrays.ts';
import { DTYPES, type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Attrs } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp, InferContext } from '../../ir/op.ts';
import { formatShape, type Shape, type TensorType } from '../../ir/types.ts';
import { Add, Div, Max, Min, Mul, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Unsqueeze } from '../tensor/reshape.ts';

type Arithmetic = Record<'add' | 'sub' | 'mul' | 'div' | 'min' | 'max', (x: Input, y: Input) => Value>;

export const arithmetic = (b: Builder): Arithmetic => ({
  add: (x, y) => b.op(Add, [x, y]),
  sub: (x, y) => b.op(Sub, [x, y]),
  mul: (x, y) => b.op(Mul, [x, y]),
  div: (x, y) => b.op(Div, [x, y]),
  min: (x, y) => b.op(Min, [x, y]),
  max: (x, y) => b.op(Max, [x, y]),
});

/** Lowest power first, by Horner's scheme. */
export const polynomialAt = (b: Builder, x: Value, coefficients: readonly number[]): Value =>
  coefficients
    .slice(0, -1)
    .reduceRight(
      (rest, term) => b.op(Add, [b.op(Mul, [rest, x]), term]),
      b.scalar(x.dtype, coefficients[coefficients.length - 1]),
    );

/** The type to compute in: float32, unless the data is more precise. */
export const workingType = (dtype: DType): DType =>
  dtype === 'float64' || (!isFloat(dtype) && DTYPES[dtype].bits > 16) ? 'float64' : 'float32';

export const widened = (b: Builder, x: Value): Value => castTo(b, x, workingType(x.dtype));

/** Adds axes of size 1 at the end. */
export const withTrailingAxes = (b: Builder, x: Value, count: number): Value =>
  count > 0 ? b.op(Unsqueeze, [x, range(count, x.rank)]) : x;

/** A vector, shaped so that it broadcasts along one axis of `like`. */
export const alongAxis = (b: Builder, vector: Value, axis: number, like: Value): Value =>
  withTrailingAxes(b, vector, like.rank - 1 - axis);

/** The type that another operator, with one tensor for a result, would give. */
export const resultOf = (
  op: AnyOp,
  inputs: readonly (TensorType | undefined)[],
  attrs: Attrs,
  context: InferContext,
): TensorType => op.infer(inputs, attrs, context) as TensorType;

/** The shape of an operand that must have this rank. */
export function shapeOfRank({ shape }: TensorType, rank: number, what: string, context: InferContext): Shape {
  if (shape && shape.length !== rank) fail('ill-typed', `${what} must have rank ${rank}, not ${formatShape(shape)}`);
  return shape ?? range(rank).map(() => context.fresh());
}

export function requireRankAtLeast({ shape }: TensorType, rank: number, what: string): void {
  if (shape && shape.length < rank) fail('ill-typed', `${what} needs at least ${rank} axes, not ${formatShape(shape)}`);
}
