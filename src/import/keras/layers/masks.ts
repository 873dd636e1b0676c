// What several layers do with masks.
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import type { Call } from '../call.ts';

export const asBools = (b: Builder, mask: Value | undefined): Value | undefined => mask && ops.castTo(b, mask, 'bool');

export const anyAlong = (b: Builder, mask: Value, axis: number): Value =>
  b.op(ops.ReduceMax, [mask, [axis]], { keepdims: false });

/** Zeroes what a mask of bools hides. A mask of numbers weighs. */
export const multipliedBy = (b: Builder, x: Value, mask: Value): Value =>
  mask.dtype === 'bool' ? b.op(ops.Where, [mask, x, 0]) : b.op(ops.Mul, [x, ops.castTo(b, mask, x.dtype)]);

/** A mask for a layer that weighs by its numbers before Keras 3.15, and from then on takes them for bools. */
export const asWeights = ({ b, writer }: Call, mask: Value): Value =>
  mask.dtype !== 'bool' && writer.since(3, 15) ? ops.castTo(b, mask, 'bool') : mask;

/** The mask that a recurrent layer or a wrapper passes on. From Keras 3.16 they pass on none. */
export function passedMask({ writer, context, inheritedMasks: [mask] }: Call): Value | undefined {
  if (!mask || !writer.since(3, 16)) return mask;
  context.session.notify('keras-mask', 'its mask goes no further, as in the Keras that saved it');
  return undefined;
}
