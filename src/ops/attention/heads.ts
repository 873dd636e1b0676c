// Attention operators take their heads on an axis of their own, or packed into the last axis.
import { fail } from '../../base/errors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { InferContext } from '../../ir/op.ts';
import type { Shape } from '../../ir/types.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis } from '../build/shapes.ts';
import { Expand } from '../tensor/shape.ts';

/** Batch, heads, steps and width, from that or from batch, steps and packed heads. */
export function shapeByHead(shape: Shape, heads: number | undefined, context: InferContext): Shape {
  if (shape.length === 4) return shape;
  if (shape.length !== 3) fail('ill-typed', `attention takes operands of rank 3 or 4, not ${shape.length}`);
  if (heads === undefined || heads < 1) fail('ill-typed', 'packed heads need a positive number of heads');
  context.agree(dim.mod(shape[2], heads), 0, 'the width left over by the heads and 0');
  return [shape[0], heads, shape[1], dim.floorDiv(shape[2], heads)];
}

export function agreeShapes(a: Shape | undefined, b: Shape, what: string, context: InferContext): void {
  if (!a) return;
  context.agree(a.length, b.length, `the ranks of ${what}`);
  for (const [axis, extent] of a.entries()) context.agree(extent, b[axis], `the sizes of ${what} on axis ${axis}`);
}

export function unpackHeads(b: Builder, x: Value, heads = 1): Value {
  if (x.rank === 4) return x;
  const sizes = new Extents(b);
  const [batch, steps, width] = sizes.of(x);
  return moveAxis(b, sizes.reshape(x, [batch, steps, heads, dim.floorDiv(width, heads)]), 2, 1);
}

export function packHeads(b: Builder, x: Value): Value {
  const sizes = new Extents(b);
  const [batch, heads, steps, width] = sizes.of(x);
  return sizes.reshape(moveAxis(b, x, 1, 2), [batch, steps, dim.mul(heads, width)]);
}

/** Repeats each head in place, until there are as many as `like` has. */
export function repeatHeads(b: Builder, x: Value, like: Value): Value {
  if (x.shape[1] === 1 || x.shape[1] === like.shape[1]) return x;
  const sizes = new Extents(b);
  const [batch, heads, ...rest]: Dim[] = sizes.of(x);
  const wanted = sizes.of(like)[1];
  const copies = sizes.vector([dim.floorDiv(wanted, heads), 1, 1]);
  return sizes.reshape(b.op(Expand, [sizes.reshape(x, [batch, heads, 1, ...rest]), copies]), [batch, wanted, ...rest]);
}
