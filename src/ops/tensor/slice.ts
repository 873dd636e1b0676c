import { range, repeat } from '../../base/arrays.ts';
import { assert, fail } from '../../base/errors.ts';
import { aroundAxis, normalizeAxes, normalizeIndex, offsetOf, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import {
  constantType,
  lengthOf,
  numbersIn,
  type Shape,
  staticShape,
  type TensorType,
  tensorType,
} from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import { evenPositions } from './lower/positions.ts';

/** What a Slice takes of one axis. Each part is absent where it depends on data. */
export interface AxisSlice {
  readonly start?: Dim;
  readonly step?: number;
  readonly length?: Dim;
}

/** A start or an end as a position from the front, not yet clamped. */
function position(vector: TensorType, i: number, extent: Dim): Dim | undefined {
  const entry = numbersIn(vector)?.[i] ?? vector.contents?.[i];
  if (entry === undefined) return undefined;
  // It lies before the front of any axis, and adding the size to it could overflow.
  if (typeof entry === 'number' && entry < -dim.MAX_EXTENT) return -1;
  if (typeof entry === 'number' && entry >= dim.MAX_EXTENT) return extent;
  const negative = dim.less(entry, 0);
  return negative === undefined ? undefined : negative ? dim.add(entry, extent) : entry;
}

/** The same for an index whose sign only the running program knows. */
export const fromFront = (index: Dim, extent: Dim): Dim =>
  dim.add(index, dim.mul(dim.clamp(dim.neg(index), 0, 1), extent));

function sliceAxis(extent: Dim, from: Dim | undefined, to: Dim | undefined, step: number | undefined): AxisSlice {
  if (step === 0) fail('ill-typed', 'the step of a Slice is zero');
  if (step === undefined || from === undefined) return { step };
  const last = step > 0 ? extent : dim.sub(extent, 1);
  const start = dim.clamp(from, 0, last);
  if (to === undefined) return { start, step };
  const span = dim.mul(dim.sub(dim.clamp(to, step > 0 ? 0 : -1, last), start), Math.sign(step));
  const stride = Math.min(Math.abs(step), dim.MAX_EXTENT);
  // Rounding up by the longest stride would overflow in compiled code.
  const length = stride === dim.MAX_EXTENT ? dim.min(span, 1) : dim.ceilDiv(span, stride);
  return { start, step: stride * Math.sign(step), length: dim.max(length, 0) };
}

type Bounds = readonly [starts: TensorType, ends: TensorType, axes?: TensorType, steps?: TensorType];

/** What a Slice takes of every axis, unless the axes themselves are unknown. */
export function resolveSlice(
  shape: Shape,
  [starts, ends, axes, steps]: Bounds,
  locate = position,
): AxisSlice[] | undefined {
  const count = lengthOf(starts);
  const given = axes ? numbersIn(axes) : count === undefined ? undefined : range(count);
  if (!given) return undefined;
  if ([starts, ends, steps].some((vector) => vector && (lengthOf(vector) ?? given.length) !== given.length)) {
    fail('ill-typed', 'the starts, ends, axes and steps of a Slice differ in length');
  }
  const sliced = normalizeAxes(given, shape.length);
  const strides = steps ? numbersIn(steps) : repeat(1, given.length);
  return shape.map((extent, axis) => {
    const i = sliced.indexOf(axis);
    if (i < 0) return { start: 0, step: 1, length: extent };
    return sliceAxis(extent, locate(starts, i, extent), locate(ends, i, extent), strides?.[i]);
  });
}

/** A vector whose length is open, once the program has checked it. */
function withLength(vector: Operand, length: number, context: LowerContext): Operand {
  if (lengthOf(vector) !== undefined) return vector;
  const complaint = 'the starts, ends and axes differ in length';
  context.requireAtMost(vector.shape[0], length, complaint);
  context.requireAtMost(length, vector.shape[0], complaint);
  return context.map([length], [vector], (index) => vector.at(index));
}

export const Slice = defineOp({
  name: 'Slice',
  inputs: ['x', 'starts:int64', 'ends:int64', 'axes:int64?', 'steps:int64?'],
  moves: true,
  staticInputs: ['axes', 'steps'],
  infer([{ dtype, shape }, ...bounds], _, context) {
    const slices = shape && resolveSlice(shape, bounds);
    return tensorType(
      dtype,
      shape?.map((extent, axis) => slices?.[axis].length ?? context.fresh({ max: extent })),
    );
  },
  evaluate([x, starts, ends, axes, steps], _, { dims }) {
    const slices = resolveSlice(x.dims, [
      constantType(starts),
      constantType(ends),
      axes && constantType(axes),
      steps && constantType(steps),
    ]);
    const origin = staticShape(slices?.map((slice) => slice.start));
    assert(slices && origin, 'a slice with known bounds is unresolved');
    const strides = stridesOf(x.dims);
    const stepped = strides.map((stride, axis) => stride * (slices[axis].step ?? 1));
    return x.take(dims(), stridedOffsets(dims(), stepped, offsetOf(origin, strides)));
  },
  cannotLower: ([, starts, , axes]) =>
    axes || lengthOf(starts) !== undefined ? undefined : "the number of a Slice's starts must be known when compiling",
  lower([x, starts, ends, axes, steps], _, context) {
    const count = lengthOf(axes ?? starts) ?? 0;
    const bounds = [withLength(starts, count, context), withLength(ends, count, context), axes, steps] as const;
    const locate = (vector: TensorType, i: number, extent: Dim) =>
      position(vector, i, extent) ?? fromFront(context.entries(vector as Operand)[i], extent);
    const slices = resolveSlice(x.shape, bounds, locate) as Required<AxisSlice>[];
    for (const [axis, { length }] of slices.entries()) context.measure(context.shape[axis], () => length);
    return context.map(context.shape, [x], (index) =>
      x.at(slices.map(({ start, step }, axis) => dim.add(start, dim.mul(index[axis], step)))),
    );
  },
});

/** One index picks a view of its operand, with no copy. */
function gatherOne(x: Operand, index: Operand, axis: number, context: LowerContext): Operand {
  const pick = context.checkedEntry(index, x.shape[axis]);
  return context.map(context.shape, [x], (at) => x.at(at.toSpliced(axis, index.shape.length, pick)));
}

export const Gather = defineOp({
  name: 'Gather',
  inputs: ['x', 'indices:int'],
  attrs: { axis: attr.axis(0) },
  moves: true,
  mapAxis({ axis, operand, rank, resultRank }, _, attrs) {
    if (operand === 1) return attrs.axis + axis;
    if (axis === attrs.axis) return undefined;
    return axis < attrs.axis ? axis : axis + resultRank - rank;
  },
  infer: ([x, indices], { axis }) =>
    tensorType(x.dtype, indices.shape && x.shape?.toSpliced(axis, 1, ...indices.shape)),
  evaluate([x, indices], { axis }, { dims }) {
    const [outer, length, inner] = aroundAxis(x.dims, axis);
    const picks = Array.from(indices.numbers(), (index) => normalizeIndex(index, length));
    const offsets = new Int32Array(outer * picks.length * inner);
    for (let row = 0, at = 0; row < outer; row++) {
      for (const pick of picks) for (let i = 0; i < inner; i++) offsets[at++] = (row * length + pick) * inner + i;
    }
    return x.take(dims(), offsets);
  },
  lower([x, indices], { axis }, context) {
    if (lengthOf(indices) === 1) return gatherOne(x, indices, axis, context);
    const table = context.stored(x);
    const rank = indices.shape.length;
    const position = evenPositions(indices, x.shape[axis], context);
    if (position)
      return context.map(context.shape, [table], (at) =>
        table.at(at.toSpliced(axis, rank, position(at.slice(axis, axis + rank)))),
      );
    const picks = context.stored(
      context.elementwise([indices], (index) => context.checkedIndex(index, x.shape[axis]), indices.shape),
    );
    return context.map(context.shape, [picks], (at) =>
      e.load(table.access([...at.slice(0, axis), picks.at(at.slice(axis, axis + rank)), ...at.slice(axis + rank)])),
    );
  },
});
