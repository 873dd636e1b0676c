import { range } from '../../../base/arrays.ts';
import { bytesPerElement } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { broadcastIndex } from '../../../loop-ir/indices.ts';
import type { LowerContext, Operand, Product } from '../../../loop-ir/lowering.ts';
import { type WindowAttrs, windowAxes } from '../window.ts';
import { channelsLast, windowsOver } from './windows.ts';

const MANY_CHANNELS = 16;

/** Neighbours in depth share a lane, so they should lie side by side. */
const isNarrow = ({ dtype }: Operand): boolean => bytesPerElement(dtype) < 4;

export function lowerMatMul(
  a: Operand,
  b: Operand,
  context: LowerContext,
  leftBlocks?: Product['leftBlocks'],
): Operand {
  const { shape } = context;
  const [rowRank, columnRank] = [a, b].map((operand) => Math.min(operand.shape.length - 1, 1));
  const batch = shape.slice(0, shape.length - rowRank - columnRank);
  // The trailing batch axes that one right operand serves are just more rows.
  const batchRank =
    batch.findLastIndex((_, axis) => (b.shape[axis + b.shape.length - 2 - batch.length] ?? 1) !== 1) + 1;
  const depth = a.shape[a.shape.length - 1];
  const columns = columnRank ? b.shape[b.shape.length - 1] : 1;
  const read = (x: Operand, outer: readonly Dim[], inner: readonly Dim[]) =>
    x.at([...broadcastIndex(outer, x.shape.slice(0, -2), batch), ...inner]);
  const left = context.stored(a, isNarrow(a) ? range(a.shape.length) : undefined);
  const right = context.stored(b);
  return context.product({
    shape,
    batchRank,
    leftBlocks,
    left: context.map([...shape.slice(0, shape.length - columnRank), depth], [left], (index) =>
      read(left, index.slice(0, batch.length), index.slice(batch.length)),
    ),
    right: context.map([...batch.slice(0, batchRank), depth, columns], [right], (index) =>
      read(
        right,
        batch.map((_, axis) => (axis < batchRank ? index[axis] : 0)),
        index.slice(batchRank, batchRank + 1 + columnRank),
      ),
    ),
    place: (outer, row, column) => [...outer, ...row, ...(columnRank ? [column] : [])],
    locate: (index) => [
      index.slice(0, batchRank),
      index.slice(batchRank, shape.length - columnRank),
      columnRank ? index[shape.length - 1] : 0,
    ],
  });
}

/** `zero` is the scalar that stands for zero in `x`, where that is not 0. */
export function lowerConv(
  [x, given, bias]: readonly [Operand, Operand, Operand?],
  attrs: WindowAttrs & { group: number },
  context: LowerContext,
  zero?: Operand,
): Operand {
  const { shape } = context;
  const [batch, filters, ...positions] = shape;
  const depth = given.shape[1];
  const rank = shape.length - 2;
  const perGroup = dim.floorDiv(filters, attrs.group);
  const axes = windowAxes(x.shape.slice(2), given.shape.slice(2), attrs);
  // With few filters in a group, vectors run across the channels.
  const isDepthwise = dim.provedAtMost(perGroup, 2);
  // Winograd's transforms do so too, and an input that is padded has to be written anyway.
  const isPadded = axes.some(({ before, after }) => before !== 0 || after !== 0);
  const suitsTransforms = isPadded && [depth, perGroup].every((size) => dim.provedAtMost(MANY_CHANNELS, size));
  const order = isDepthwise || suitsTransforms || isNarrow(x) ? channelsLast(shape.length) : undefined;
  const fill = zero ? context.stored(zero).at([]) : e.literal(x.dtype, 0);
  const windows = windowsOver(x, axes, fill, context, order, { everyTap: Boolean(zero) });
  const weights = context.stored(given);
  const sums = context.product({
    shape,
    batchRank: 1,
    left: context.map([attrs.group, batch, ...positions, depth, ...windows.taps], [], ([group, n, ...rest]) =>
      windows.at(n, dim.add(dim.mul(group, depth), rest[rank]), rest.slice(0, rank), rest.slice(rank + 1)),
    ),
    right: context.map([attrs.group, depth, ...windows.taps, perGroup], [], ([group, channel, ...rest]) =>
      weights.at([dim.add(dim.mul(group, perGroup), rest[rank]), channel, ...windows.inKernel(rest.slice(0, rank))]),
    ),
    place: ([group], [n, ...position], column) => [n, dim.add(dim.mul(group, perGroup), column), ...position],
    locate: ([n, filter, ...position]) => [
      [dim.floorDiv(filter, perGroup)],
      [n, ...position],
      dim.mod(filter, perGroup),
    ],
  });
  return bias ? context.elementwise([sums, context.reshape(bias, [filters, ...positions.map(() => 1)])], e.add) : sums;
}
