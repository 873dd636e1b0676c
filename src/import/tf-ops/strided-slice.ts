// Python's subscripts, and the masks in which TensorFlow and TFLite encode them.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import {
  countTo,
  minus,
  plus,
  requireLength,
  reshape,
  type Size,
  sizeIn,
  sizeOf,
  toSize,
  unsqueeze,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

export interface Span {
  readonly start?: Size;
  readonly end?: Size;
  readonly step: Size;
}

export type Subscript = 'ellipsis' | 'newaxis' | { readonly index: Size } | Span;

type AxisSpan = Span & { readonly axis: number };

const LAST = dim.MAX_EXTENT;
const FIRST = -dim.MAX_EXTENT - 1;

function slice(b: Builder, x: Value, spans: readonly AxisSpan[]): Value {
  const cuts = spans.filter(({ start = 0, end, step }) => start !== 0 || end !== undefined || step !== 1);
  if (cuts.length === 0) return x;
  const bound = (given: Size | undefined, step: Size, forwards: number, backwards: number): Size => {
    if (given !== undefined) return typeof given === 'number' ? Math.min(Math.max(given, FIRST), LAST) : given;
    if (typeof step === 'number') return step > 0 ? forwards : backwards;
    return b.op(ops.Where, [b.op(ops.Greater, [step, 0]), forwards, backwards]);
  };
  const column = (pick: (span: AxisSpan) => Size) => vectorOf(b, cuts.map(pick));
  return b.op(ops.Slice, [
    x,
    column(({ start, step }) => bound(start, step, 0, -1)),
    column(({ end, step }) => bound(end, step, LAST, FIRST)),
    column(({ axis }) => axis),
    cuts.every(({ step }) => step === 1) ? undefined : column(({ step }) => step),
  ]);
}

export const reverse = (b: Builder, x: Value, axes: readonly number[]): Value =>
  slice(
    b,
    x,
    axes.map((axis) => ({ axis, step: -1 })),
  );

/** Going backwards from before the first element, Python takes nothing, and Slice takes that element. */
function mayStartBeforeFirst(x: Value, { axis, start = -1, step }: AxisSpan): boolean {
  if (typeof step !== 'number' || step > 0) return false;
  const from = typeof start === 'number' ? start : start.tensor.contents?.[0];
  if (from === undefined) return true;
  return !dim.provedAtMost(-1, from) && !dim.provedAtMost(dim.neg(from), x.tensor.shape?.at(axis) ?? 0);
}

/** The same elements, counted on the reversed axis. */
function mirrored(b: Builder, { axis, start, end, step }: AxisSpan): AxisSpan {
  const flip = (at: Size | undefined) => (at === undefined ? at : minus(b, -1, at));
  return { axis, start: flip(start), end: flip(end), step: minus(b, 0, step) };
}

/** With a step of either sign, an end of 0 makes sure that a start before the first element takes nothing. */
function withUnknownStep(b: Builder, x: Value, span: AxisSpan): AxisSpan {
  const { axis, start, end, step } = span;
  if (typeof step === 'number' || start === undefined) return span;
  const [isBackwards, isBefore] = [step, plus(b, start, sizeOf(b, x, axis))].map((n) => b.op(ops.Less, [n, 0]));
  const usual = end ?? b.op(ops.Where, [isBackwards, FIRST, LAST]);
  return { ...span, end: b.op(ops.Where, [b.op(ops.And, [isBackwards, isBefore]), 0, usual]) };
}

/** `x[subscripts]`. Axes after an ellipsis count from the end, so the rank need not be known. */
export function subscript(b: Builder, x: Value, subscripts: readonly Subscript[]): Value {
  const ellipsis = subscripts.indexOf('ellipsis');
  if (ellipsis !== subscripts.lastIndexOf('ellipsis')) fail('invalid-model', 'a slice has more than one ellipsis');
  const axisAmong = (position: number, counts: (item: Subscript) => boolean) =>
    ellipsis >= 0 && position > ellipsis
      ? -subscripts.slice(position).filter(counts).length
      : subscripts.slice(0, position).filter(counts).length;
  const spans: AxisSpan[] = [];
  const picks: { axis: number; index: Size }[] = [];
  const added: number[] = [];
  for (const [position, item] of subscripts.entries()) {
    const axis = axisAmong(position, (other) => other !== 'newaxis');
    if (item === 'newaxis') added.push(axisAmong(position, (other) => other === 'newaxis' || !isIndex(other)));
    else if (isIndex(item)) picks.push({ ...item, axis });
    else if (item !== 'ellipsis') spans.push({ ...item, axis });
  }
  const risky = spans.filter((span) => mayStartBeforeFirst(x, span));
  const flipped = reverse(
    b,
    x,
    risky.map(({ axis }) => axis),
  );
  const sliced = slice(
    b,
    flipped,
    spans.map((span) => (risky.includes(span) ? mirrored(b, span) : withUnknownStep(b, x, span))),
  );
  // The innermost go first, so that dropping an axis renumbers none that is still to come.
  picks.sort((p, q) => Math.abs(q.axis) - Math.abs(p.axis));
  const picked = picks.reduce((rest, { axis, index }) => b.op(ops.Gather, [rest, index], { axis }), sliced);
  return unsqueeze(b, picked, added);
}

const isIndex = (item: Subscript): item is { readonly index: Size } => typeof item === 'object' && 'index' in item;

/** Bit `i` of each mask speaks of the `i`th subscript. */
export type SliceMasks = Readonly<Record<'begin' | 'end' | 'ellipsis' | 'newAxis' | 'shrink', number>>;

export function stridedSlice(b: Builder, [x, begin, end, strides]: readonly Value[], masks: SliceMasks): Value {
  const subscripts = range(requireLength(begin, "a slice's bounds")).map((i): Subscript => {
    const has = (mask: number) => ((mask >> i) & 1) === 1;
    if (has(masks.ellipsis)) return 'ellipsis';
    if (has(masks.newAxis)) return 'newaxis';
    if (has(masks.shrink)) return { index: sizeIn(b, begin, i) };
    return {
      start: has(masks.begin) ? undefined : sizeIn(b, begin, i),
      end: has(masks.end) ? undefined : sizeIn(b, end, i),
      step: sizeIn(b, strides, i),
    };
  });
  return subscript(b, x, subscripts);
}

/** `x` with the part that `take` cuts out replaced. The same part of the elements' offsets says where the update goes. */
export function withPart(b: Builder, x: Value, take: (x: Value) => Value, update: Value): Value {
  const shape = b.op(ops.Shape, [x]);
  const places = take(reshape(b, countTo(b, toSize(b, b.op(ops.Size, [x]))), shape));
  const operands = [x, places, b.op(ops.Expand, [update, b.op(ops.Shape, [places])])];
  return reshape(
    b,
    b.op(
      ops.ScatterElements,
      operands.map((each) => reshape(b, each, [-1])),
    ),
    shape,
  );
}

/** `sizes` elements from `begin` on each axis, where a size of -1 takes all the rest. */
export function sliceBySize(b: Builder, x: Value, begin: Value, sizes: Value): Value {
  const count = x.tensor.shape?.length ?? requireLength(begin, "a slice's bounds");
  const spans = range(count).map((axis): AxisSpan => {
    const start = sizeIn(b, begin, axis);
    const size = sizeIn(b, sizes, axis);
    const extent = typeof size === 'number' ? size : size.tensor.contents?.[0];
    if (size === -1 || (extent !== undefined && extent === x.tensor.shape?.[axis])) return { axis, start, step: 1 };
    const end = plus(b, start, size);
    if (extent !== undefined && dim.provedAtMost(0, extent)) return { axis, start, end, step: 1 };
    return { axis, start, end: b.op(ops.Where, [b.op(ops.Less, [size, 0]), LAST, end]), step: 1 };
  });
  return slice(b, x, spans);
}
