// Operators that keep every element, and change only how they are indexed.

import { invertPermutation, permute, range, sameItems } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type EvalContext, type InferContext } from '../../ir/op.ts';
import type { Op } from '../../ir/schema.ts';
import { erased, formatShape, lengthOf, numbersIn, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import { apartFrom, broadcastAxis, listedAxes } from '../build/axes.ts';

/** What the operators that keep the elements' order share. */
const inOrder = {
  moves: true,
  evaluate: ([x]: readonly [Tensor, ...unknown[]], _: unknown, { dims }: EvalContext) => x.reshape(dims()),
  lower: ([x]: readonly [Operand, ...unknown[]], _: unknown, context: LowerContext) =>
    context.reshape(x, context.shape),
};

/** One that is `opaque` hides from inference what is known of the elements. */
export const Identity = defineOp({
  name: 'Identity',
  inputs: ['x:any'],
  attrs: { opaque: attr.bool(false) },
  mapAxis: broadcastAxis,
  infer: ([x], { opaque }) => (opaque ? erased(x) : x),
  evaluate: ([x]) => x,
  lower: ([x]) => x,
});

/** Whether one of the extents is 0 wherever `size` is. */
export function emptiesAny(size: Dim, extents: Shape): boolean {
  const isShared = (factor: Dim) => extents.some((extent) => extent === 0 || dim.mod(extent, factor) === 0);
  const [{ factors }, ...others] = dim.termsOf(size);
  return isShared(size) || (others.length === 0 && factors.map(dim.fromAtom).every(isShared));
}

/**
 * Whether a computed entry of a shape may be 0, and then copy an axis of a tensor that has elements. One that is 0
 * only where the tensor is empty is taken as it stands: a copy would have to be empty too.
 */
const mayCopy = (entry: Dim, axis: number, shape: Shape | undefined): boolean =>
  !dim.provedLess(0, entry) && !(shape && (axis >= shape.length || emptiesAny(entry, shape)));

function reshaped(x: TensorType, target: TensorType, allowZero: boolean, context: InferContext): Dim[] | undefined {
  const rank = lengthOf(target);
  if (rank === undefined) return undefined;
  // The formula for an extent may go below 0, at sizes that its operator refuses.
  const isSize = (entry: Dim) => x.shape?.includes(entry) || dim.provedAtMost(0, entry);
  const extents = range(rank).map((axis) => {
    const entry = target.contents?.[axis];
    if (typeof entry === 'number' && entry < -1) fail('ill-typed', `a shape holds ${entry}`);
    if (entry === undefined || entry === -1) return entry;
    if (entry !== 0 || allowZero)
      return isSize(entry) && (allowZero || !mayCopy(entry, axis, x.shape)) ? entry : undefined;
    return x.shape && (x.shape[axis] ?? fail('ill-typed', `a shape copies axis ${axis} of ${formatShape(x.shape)}`));
  });
  if (extents.filter((extent) => extent === -1).length > 1) fail('ill-typed', 'a shape holds -1 twice');
  const shape = extents.map((extent) => extent ?? context.fresh());
  const open = shape.indexOf(-1);
  if (open >= 0) {
    const rest = dim.product(shape.toSpliced(open, 1));
    context.requireAtMost(1, rest, 'a shape holds both -1 and an empty axis');
    shape[open] = x.shape ? dim.floorDiv(dim.product(x.shape), rest) : context.fresh();
  }
  if (x.shape) {
    context.agree(
      dim.product(x.shape),
      dim.product(shape),
      `the sizes of ${formatShape(x.shape)} and its new shape ${formatShape(shape)}`,
    );
  }
  return shape;
}

/** In compiled code, reads the sizes of a shape that is fed. In float64, their product cannot overflow. */
function measureReshaped(x: Operand, target: Operand, allowZero: boolean, context: LowerContext): void {
  const wide = (size: Dim) => e.cast(e.size(size), 'float64');
  const entries = context
    .entries(target)
    .map((entry, axis) =>
      allowZero ? wide(entry) : e.select(e.eq(wide(entry), 0), wide(x.shape[axis] ?? -2), wide(entry)),
    );
  const total = wide(dim.product(x.shape));
  const rest = entries.reduce((all, entry) => e.mul(all, e.abs(entry)), wide(1));
  const open = entries.reduce((count, entry) => e.add(count, e.cast(e.eq(entry, -1), 'float64')), wide(0));
  const fits = e.or(
    e.and(e.eq(open, 1), e.and(e.lt(0, rest), e.le(rest, dim.MAX_EXTENT))),
    e.and(e.eq(open, 0), e.eq(rest, total)),
  );
  for (const [axis, entry] of entries.entries()) {
    const size = e.check(
      fits,
      e.select(e.eq(entry, -1), e.div(total, rest), entry),
      'a new shape does not fit the size of its tensor',
    );
    if (target.contents?.[axis] !== -1) context.measure(context.shape[axis], () => e.cast(size, 'int32'));
  }
}

export const Reshape = defineOp({
  name: 'Reshape',
  inputs: ['x', 'shape:int64'],
  attrs: { allowzero: attr.bool(false) },
  infer: ([x, shape], { allowzero }, context) => tensorType(x.dtype, reshaped(x, shape, allowzero, context)),
  ...inOrder,
  lower([x, shape], { allowzero }, context) {
    measureReshaped(x, shape, allowzero, context);
    return context.reshape(x, context.shape);
  },
});

export const Flatten = defineOp({
  name: 'Flatten',
  inputs: ['x'],
  attrs: { axis: attr.int(1) },
  normalize: ([{ shape }], { axis }) => ({ axis: shape && axis < 0 ? axis + shape.length : axis }),
  infer([{ dtype, shape }], { axis }, context) {
    if (!shape) return tensorType(dtype, context.freshShape(2));
    if (axis < 0 || axis > shape.length) fail('ill-typed', `the axis is out of range for rank ${shape.length}`);
    return tensorType(dtype, [dim.product(shape.slice(0, axis)), dim.product(shape.slice(axis))]);
  },
  ...inOrder,
});

function squeezedAxes(shape: Shape, axes: TensorType | undefined): number[] | undefined {
  if (axes && lengthOf(axes) !== 0) return listedAxes(axes, shape.length);
  const isOne = shape.map((extent) => dim.equal(extent, 1));
  return isOne.includes(undefined) ? undefined : range(shape.length).filter((axis) => isOne[axis]);
}

function squeezed({ shape }: TensorType, axes: TensorType | undefined, context: InferContext) {
  if (!shape) return undefined;
  const dropped = squeezedAxes(shape, axes);
  const count = axes && lengthOf(axes);
  if (!dropped) return count ? context.freshShape(shape.length - count) : undefined;
  for (const axis of dropped) context.agree(shape[axis], 1, `the size of the squeezed axis ${axis} and 1`);
  return shape.filter((_, axis) => !dropped.includes(axis));
}

/** Without axes, drops every axis of size 1. */
export const Squeeze = defineOp({
  name: 'Squeeze',
  inputs: ['x', 'axes:int64?'],
  staticInputs: ['axes'],
  mapAxis: (query, [{ shape }, axes]) => apartFrom(query, shape && squeezedAxes(shape, axes)),
  infer: ([x, axes], _, context) => tensorType(x.dtype, squeezed(x, axes, context)),
  ...inOrder,
});

export const Unsqueeze = defineOp({
  name: 'Unsqueeze',
  inputs: ['x', 'axes:int64'],
  staticInputs: ['axes'],
  mapAxis({ axis, operand, resultRank }, [, axes]) {
    const added = operand === 0 ? listedAxes(axes, resultRank) : undefined;
    return added && range(resultRank).filter((other) => !added.includes(other))[axis];
  },
  infer([{ dtype, shape }, axes], _, context) {
    const given = numbersIn(axes);
    const count = lengthOf(axes);
    if (!shape || count === undefined) return tensorType(dtype, undefined);
    if (!given) return tensorType(dtype, context.freshShape(shape.length + count));
    const added = normalizeAxes(given, shape.length + count).sort((a, b) => a - b);
    return tensorType(
      dtype,
      added.reduce((result, axis) => result.toSpliced(axis, 0, 1), shape),
    );
  },
  ...inOrder,
});

const reversedAxes = (rank: number) => range(rank).reverse();

/** `perm` is absent only while the rank is unknown, and then reverses the axes. */
export const Transpose = defineOp({
  name: 'Transpose',
  inputs: ['x'],
  attrs: { perm: attr.optional(attr.ints()) },
  moves: true,
  normalize: ([{ shape }], { perm }) => ({
    perm: perm ? normalizeAxes(perm, perm.length) : shape && reversedAxes(shape.length),
  }),
  mapAxis: ({ axis, rank }, _, { perm }) => (perm ? perm.indexOf(axis) : rank - 1 - axis),
  infer([{ dtype, shape }], { perm }, context) {
    if (!shape || !perm) return tensorType(dtype, context.freshShape(perm?.length));
    if (
      !sameItems(
        perm.toSorted((a, b) => a - b),
        range(shape.length),
      )
    ) {
      fail('ill-typed', `[${perm}] does not order the axes of ${formatShape(shape)}`);
    }
    return tensorType(dtype, permute(shape, perm));
  },
  evaluate: ([x], { perm }) => x.transpose(perm ?? reversedAxes(x.rank)),
  lower: ([x], { perm = [] }, context) =>
    context.map(context.shape, [x], (index) => x.at(permute(index, invertPermutation(perm)))),
});

/** The operators that change the shape, and leave the elements in order. */
export const RESHAPES: readonly Op[] = [Reshape, Flatten, Squeeze, Unsqueeze];
