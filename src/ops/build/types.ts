// What shape rules share.

import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Attrs } from '../../ir/attrs.ts';
import type { AnyOp, InferContext } from '../../ir/op.ts';
import type { Shape, TensorType } from '../../ir/types.ts';
import { formatShape } from '../../ir/types.ts';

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
