import { range } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Col2Im } from '../nn/conv-transpose.ts';
import { Pad } from '../tensor/pad.ts';
import { arithmetic } from './arithmetic.ts';
import { moveAxis, reshape, sliceAxis } from './shapes.ts';
import { plus, sizesOf, times, vectorOf } from './sizes.ts';

/** Up to this many overlapping frames are added as shifted copies, which stream. */
const MAX_SHIFTED_COPIES = 16;

/** From [batch, frames, length] to [batch, samples]. */
export function overlapAdd(b: Builder, frames: Value, length: number, hop: number): Value {
  const [batch, count] = sizesOf(b, frames);
  const copies = Math.ceil(length / hop);
  const total = plus(b, times(b, count, hop), length - hop);
  if (copies > MAX_SHIFTED_COPIES) {
    const operands = [moveAxis(b, frames, 1, 2), vectorOf(b, [1, total]), [1, length]];
    return reshape(b, b.op(Col2Im, operands, { strides: [1, hop] }), [batch, total]);
  }
  const whole = b.op(Pad, [frames, [0, 0, 0, 0, 0, copies * hop - length]]);
  const shifted = range(copies).map((i) =>
    b.op(Pad, [sliceAxis(b, whole, 2, i * hop, (i + 1) * hop), [0, i, 0, 0, copies - 1 - i, 0]]),
  );
  const samples = reshape(b, shifted.reduce(arithmetic(b).add), [batch, times(b, plus(b, count, copies - 1), hop)]);
  return copies * hop === length ? samples : sliceAxis(b, samples, 1, 0, length - copies * hop);
}
