import { range } from '../../base/arrays.ts';
import { assert, fail } from '../../base/errors.ts';
import { forEachIndex, normalizeAxes, offsetOf, stridesOf } from '../../base/indexing.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { constantType, lengthOf, numbersIn, type TensorType, tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { onlyElement } from '../../loop-ir/indices.ts';
import { withMargins } from '../../loop-ir/padding.ts';

export type PadAmounts = readonly [before: Dim | undefined, after: Dim | undefined];

/** The amounts on every axis, unless the axes themselves are unknown. */
export function resolvePads(rank: number, pads: TensorType, axes: TensorType | undefined): PadAmounts[] | undefined {
  const given = axes ? numbersIn(axes) : range(rank);
  if (!given) return undefined;
  if ((lengthOf(pads) ?? 2 * given.length) !== 2 * given.length)
    fail('ill-typed', `${given.length} axes need ${2 * given.length} pads`);
  const padded = normalizeAxes(given, rank);
  return range(rank).map((axis) => {
    const i = padded.indexOf(axis);
    return i < 0 ? [0, 0] : [pads.contents?.[i], pads.contents?.[i + padded.length]];
  });
}

/** For each mode, the element of an axis of length `n` that stands at position `i`, which may lie outside it. */
const FOLDS = {
  constant: (i: Dim) => i,
  edge: (i: Dim, n: Dim) => dim.clamp(i, 0, dim.sub(n, 1)),
  wrap: (i: Dim, n: Dim) => dim.mod(i, n),
  reflect(i: Dim, n: Dim) {
    const period = dim.max(dim.mul(2, dim.sub(n, 1)), 1);
    const phase = dim.mod(i, period);
    return dim.min(phase, dim.sub(period, phase));
  },
};

/** What is left of an axis once negative amounts have cropped it: the first element and the count. */
function cropped(extent: Dim, before: Dim, after: Dim): [first: Dim, count: Dim] {
  const first = dim.max(dim.neg(before), 0);
  return [first, dim.add(dim.sub(extent, first), dim.min(after, 0))];
}

export const Pad = defineOp({
  name: 'Pad',
  inputs: ['x', 'pads:int64', 'constant_value?', 'axes:int64?'],
  attrs: { mode: attr.oneOf('constant', 'reflect', 'edge', 'wrap') },
  moves: true,
  staticInputs: ['axes'],
  infer([{ dtype, shape }, pads, , axes], { mode }, context) {
    const amounts = shape && resolvePads(shape.length, pads, axes);
    const padded = shape?.map((extent, axis) => {
      const [before, after] = amounts?.[axis] ?? [];
      if (before === undefined || after === undefined) return context.fresh();
      const length = dim.sum([before, extent, after]);
      context.requireAtMost(0, length, 'the pads crop more than there is');
      if (mode !== 'constant' && length !== extent) {
        context.requireAtMost(
          dim.min(length, 1),
          cropped(extent, before, after)[1],
          `an empty axis has no ${mode} padding`,
        );
      }
      return length;
    });
    return tensorType(dtype, padded);
  },
  evaluate([x, pads, fill, axes], { mode }, { dims }) {
    const amounts = resolvePads(x.rank, constantType(pads), axes && constantType(axes));
    assert(amounts, 'known pads are unresolved');
    const sources = amounts.map(([before = 0, after = 0], axis) => {
      const [first, count] = cropped(x.dims[axis], before, after).map(Number);
      return range(dims()[axis], -before - first).map((i) => {
        const folded = Number(FOLDS[mode](i, count));
        return folded >= 0 && folded < count ? folded + first : Number.NaN;
      });
    });
    const offsets: number[] = [];
    const strides = stridesOf(x.dims);
    forEachIndex(dims(), (index) => {
      const offset = offsetOf(
        index.map((i, axis) => sources[axis][i]),
        strides,
      );
      offsets.push(Number.isNaN(offset) ? -1 : offset);
    });
    return x.take(dims(), offsets, fill?.size === 1 ? fill : undefined);
  },
  lower([x, pads, fill, axes], { mode }, context) {
    const amounts = resolvePads(x.shape.length, { ...pads, contents: context.entries(pads) }, axes) as (readonly [
      Dim,
      Dim,
    ])[];
    const kept = amounts.map(([before, after], axis) => {
      const [first, count] = cropped(x.shape[axis], before, after);
      const length = dim.sum([before, x.shape[axis], after]);
      context.measure(context.shape[axis], () => length);
      context.requireAtMost(mode === 'constant' ? 0 : dim.min(length, 1), count, 'the pads crop more than there is');
      return { first, count, before: dim.max(before, 0), after: dim.max(after, 0) };
    });
    const source = mode === 'constant' ? x : context.stored(x);
    const whole = kept.every(({ count }, axis) => count === x.shape[axis]);
    const inner = whole
      ? source
      : context.map(
          kept.map(({ count }) => count),
          [source],
          (index) => source.at(index.map((i, axis) => dim.add(i, kept[axis].first))),
        );
    const value = fill && lengthOf(fill) === 1 ? onlyElement(context.stored(fill)) : e.literal(x.dtype, 0);
    const folded = (i: Dim, axis: number) =>
      kept[axis].before === 0 && kept[axis].after === 0 ? i : FOLDS[mode](i, kept[axis].count);
    const padded = withMargins(
      inner,
      kept,
      (index) => (mode === 'constant' ? value : inner.at(index.map(folded))),
      context,
    );
    return context.reshape(padded, context.shape);
  },
});
