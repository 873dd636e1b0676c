// Operators that read a shape, or make a tensor of a given one.

import { isFloat, isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { broadcastOffsets, forEachIndex, offsetOf, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { lengthOf, numberIn, type TensorType, tensorType, trackedSize } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastIndex, onlyElement } from '../../loop-ir/indices.ts';

/** The shape that an int64 vector holds, with a fresh symbol for each entry that is unknown. */
export function shapeFrom(vector: TensorType, context: InferContext): Dim[] | undefined {
  const rank = lengthOf(vector);
  if (rank === undefined) return undefined;
  // A long vector, such as the sizes of a Split, has no contents even where it is a constant.
  const known = vector.contents ?? (vector.constant && isInteger(vector.dtype) ? vector.constant.numbers() : undefined);
  return Array.from({ length: rank }, (_, axis) => {
    const extent = known?.[axis] ?? context.fresh();
    context.requireAtMost(0, extent, 'a size is negative');
    return extent;
  });
}

export const Shape = defineOp({
  name: 'Shape',
  inputs: ['x'],
  attrs: { start: attr.int(0), end: attr.optional(attr.int()) },
  infer: ([x], { start, end }, context) => tensorType('int64', [x.shape?.slice(start, end).length ?? context.fresh()]),
  contents: ([x], { start, end }) => x.shape?.slice(start, end),
  evaluate: ([x], { start, end }) => Tensor.vector('int64', x.dims.slice(start, end)),
});

export const Size = defineOp({
  name: 'Size',
  inputs: ['x'],
  infer: () => tensorType('int64', []),
  contents: ([x]) => x.shape && [dim.product(x.shape)],
  evaluate: ([x]) => Tensor.scalar('int64', x.size),
});

export const ConstantOfShape = defineOp({
  name: 'ConstantOfShape',
  inputs: ['shape:int64'],
  attrs: { value: attr.tensor(Tensor.vector('float32', [0])) },
  infer: ([shape], { value }, context) => tensorType(value.dtype, shapeFrom(shape, context)),
  contents: (_, { value }, result) => Array.from({ length: trackedSize(result) ?? 0 }, () => Number(value.item())),
  evaluate: (_, { value }, { dims }) => value.take(dims(), broadcastOffsets([], dims())),
  lower([shape], { value }, context) {
    return context.map(context.shapeFrom(shape), [], () => e.literal(value.dtype, value.data[0] as number | bigint));
  },
});

export const Expand = defineOp({
  name: 'Expand',
  inputs: ['x', 'shape:int64'],
  moves: true,
  infer: ([x, shape], _, context) => tensorType(x.dtype, context.broadcast(x.shape, shapeFrom(shape, context))),
  evaluate: ([x], _, { dims }) => x.take(dims(), broadcastOffsets(x.dims, dims())),
  lower([x, shape], _, context) {
    context.shapeFrom(shape);
    return context.map(context.shape, [x], (index) => x.at(broadcastIndex(index, x.shape, context.shape)));
  },
});

export const Tile = defineOp({
  name: 'Tile',
  inputs: ['x', 'repeats:int64'],
  moves: true,
  mapAxis: ({ axis, operand }, [, repeats]) => (operand === 0 && repeats.contents?.[axis] === 1 ? axis : undefined),
  infer([x, repeats], _, context) {
    const counts = shapeFrom(repeats, context) ?? context.freshShape(x.shape?.length);
    if (!counts || !x.shape) return tensorType(x.dtype, context.freshShape(counts?.length));
    context.agree(counts.length, x.shape.length, 'the rank and the number of repeats');
    return tensorType(
      x.dtype,
      x.shape.map((extent, axis) => dim.mul(extent, counts[axis])),
    );
  },
  evaluate([x], _, { dims }) {
    const offsets: number[] = [];
    const strides = stridesOf(x.dims);
    forEachIndex(dims(), (index) =>
      offsets.push(
        offsetOf(
          index.map((i, axis) => i % x.dims[axis]),
          strides,
        ),
      ),
    );
    return x.take(dims(), offsets);
  },
  lower([x, repeats], _, context) {
    const copies = context.shapeFrom(repeats).flatMap((count, axis) => [count, x.shape[axis]]);
    return context.reshape(
      context.map(copies, [x], (index) => x.at(index.filter((_, axis) => axis % 2 === 1))),
      context.shape,
    );
  },
});

function rangeLength(start: TensorType, limit: TensorType, delta: TensorType): Dim | undefined {
  const step = numberIn(delta);
  if (step === 0) fail('ill-typed', 'the step of a Range is zero');
  const [from, to] = [start, limit].map((type) => numberIn(type) ?? type.contents?.[0]);
  if (step === undefined || from === undefined || to === undefined) return undefined;
  if (typeof from === 'number' && typeof to === 'number') return Math.max(Math.ceil((to - from) / step), 0);
  return dim.max(dim.ceilDiv(dim.mul(dim.sub(to, from), Math.sign(step)), Math.abs(step)), 0);
}

export const Range = defineOp({
  name: 'Range',
  inputs: ['start', 'limit', 'delta'],
  infer: ([start, limit, delta], _, context) =>
    tensorType(start.dtype, [rangeLength(start, limit, delta) ?? context.fresh()]),
  evaluate([start, , delta], _, { dims }) {
    const from = start.item();
    const step = delta.item();
    const valueAt = (i: number) =>
      isFloat(start.dtype) ? Number(from) + i * Number(step) : BigInt(from) + BigInt(i) * BigInt(step);
    return Tensor.generate(start.dtype, dims(), valueAt);
  },
  lower(operands, _, context) {
    const [start, limit, delta] = operands.map((operand) =>
      onlyElement(operand.contents ? operand : context.stored(operand)),
    );
    context.measure(context.shape[0], () => {
      const [from, to, step] = [start, limit, delta].map((term) => e.cast(term, 'float64'));
      const count = e.ceil(e.div(e.sub(to, from), step));
      return e.cast(e.check(e.not(e.eq(step, 0)), e.max(count, 0), 'the step of a Range is zero'), 'int32');
    });
    return context.map(context.shape, [], ([i]) => e.add(start, e.mul(e.cast(e.size(i), start.dtype), delta)));
  },
});
