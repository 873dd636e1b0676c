// Slice, Gather, Split and Concat: taking apart what was just put together, and the reverse.
import { complete, range, sameItems, sum } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, soleUser, type Value } from '../../ir/graph.ts';
import { numberIn, numbersIn, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { inOrder } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { sameShape, soleProducer } from '../match.ts';
import { reshapeTo } from './reshapes.ts';

/** Consecutive elements along one axis of `x`. */
export interface Span {
  readonly x: Value;
  readonly axis: number;
  readonly start: Dim;
  readonly length: Dim;
}

/** What a Slice takes of each axis that it changes. */
function cutsOf(node: Node<unknown>): (ops.AxisSlice & { axis: number })[] | undefined {
  const { shape } = node.input(0).tensor;
  const [, , , axes, steps] = node.inputs;
  const slices =
    shape && ops.resolveSlice(shape, [node.input(1).tensor, node.input(2).tensor, axes?.tensor, steps?.tensor]);
  return slices
    ?.map((slice, axis) => ({ ...slice, axis }))
    .filter(({ axis, step, length }) => length !== shape?.[axis] || (step !== 1 && length !== 1));
}

/** How a Slice or a Split cuts a value from another. */
export function spanOf(value: Value): Span | undefined {
  const split = producerOf(value, ops.Split);
  if (split && value.tensor.shape) {
    const { axis } = split.attrs;
    const before = split.outputs.slice(0, split.outputs.indexOf(value));
    const start = dim.sum(before.map((part) => part.shape[axis]));
    return { x: split.input(0), axis, start, length: value.shape[axis] };
  }
  const slice = producerOf(value, ops.Slice);
  const cuts = slice && cutsOf(slice);
  if (!slice || cuts?.length !== 1) return undefined;
  const [{ axis, start, step, length }] = cuts;
  return step === 1 && start !== undefined && length !== undefined
    ? { x: slice.input(0), axis, start, length }
    : undefined;
}

function buildSpan(b: Builder, { x, axis, start, length }: Span): Value | undefined {
  if (start === 0 && length === x.shape[axis]) return x;
  if (typeof start !== 'number' || typeof length !== 'number') return undefined;
  return b.op(ops.Slice, [x, [start], [start + length], [axis]]);
}

/** The same elements, in the one operand of a Concat that holds them all. */
function withinConcat(span: Span): Span | undefined {
  const concat = producerOf(span.x, ops.Concat);
  if (concat?.attrs.axis !== span.axis) return undefined;
  let { start } = span;
  for (const x of concat.operands) {
    const extent = x.shape[span.axis];
    if (dim.provedAtMost(dim.add(start, span.length), extent)) return { ...span, x, start };
    if (!dim.provedAtMost(extent, start)) return undefined;
    start = dim.sub(start, extent);
  }
  return undefined;
}

const dropSlice = defineRule('drop-slice', ops.Slice, (node) =>
  cutsOf(node)?.length === 0 ? node.input(0) : undefined,
);

/** The operands of a Slice as rows of start, end, axis and step, where all are constants. */
function constantBounds(node: Node<unknown>): bigint[][] | undefined {
  if (!node.operands.slice(1).every((operand) => operand.constant)) return undefined;
  const [starts, ends, axes, steps] = node.inputs.slice(1).map((input) => input?.constant?.values());
  const rank = BigInt(node.input(0).rank);
  return Array.from(starts ?? [], (start, i) =>
    [start, ends?.[i] ?? 0, (BigInt(axes?.[i] ?? i) + rank) % rank, steps?.[i] ?? 1].map(BigInt),
  );
}

const mergeSlices = defineRule('merge-slices', ops.Slice, (node, b) => {
  const outer = spanOf(node.output);
  const inner = producerOf(node.input(0), ops.Slice) && spanOf(node.input(0));
  if (outer && inner?.axis === outer.axis) {
    return buildSpan(b, { ...outer, x: inner.x, start: dim.add(inner.start, outer.start) });
  }
  const first = soleProducer(node.input(0), ops.Slice);
  const rows = first && complete([constantBounds(first), constantBounds(node)])?.flat();
  if (!first || !rows || new Set(rows.map(([, , axis]) => axis)).size < rows.length) return undefined;
  return b.op(ops.Slice, [first.input(0), ...range(4).map((column) => rows.map((row) => row[column]))]);
});

const sliceOfConcat = defineRule('slice-of-concat', ops.Slice, (node, b) => {
  const span = producerOf(node.input(0), ops.Concat) && spanOf(node.output);
  const inner = span && withinConcat(span);
  return inner && buildSpan(b, inner);
});

const splitOfConcat = defineRule('split-of-concat', ops.Split, (node) => {
  const concat = producerOf(node.input(0), ops.Concat);
  if (concat?.attrs.axis !== node.attrs.axis || concat.inputs.length !== node.outputs.length) return undefined;
  return concat.operands.every((part, i) => sameShape(part, node.outputs[i])) ? concat.operands : undefined;
});

const dropSplit = defineRule('drop-split', ops.Split, (node) =>
  node.outputs.length === 1 ? node.input(0) : undefined,
);

/** One element of a stack, or of an axis that has no other. */
const gatherOne = defineRule('gather-one', ops.Gather, (node, b) => {
  const [x, indices] = node.operands;
  const { axis } = node.attrs;
  const index = numberIn(indices.tensor);
  if (index === undefined) return undefined;
  const start = index < 0 ? dim.add(x.shape[axis], index) : index;
  if (!dim.provedAtMost(0, start)) return undefined;
  if (x.shape[axis] === 1) return start === 0 ? reshapeTo(b, x, node.output.shape) : undefined;
  const inner = withinConcat({ x, axis, start, length: 1 });
  if (typeof inner?.start !== 'number') return undefined;
  return b.copy(node, [inner.x, b.op(ops.Reshape, [b.ints([inner.start]), indices.shape.map(Number)])]);
});

const dropGather = defineRule('drop-gather', ops.Gather, (node) => {
  const [x, indices] = node.operands;
  const picks = sameShape(x, node.output) && indices.rank === 1 && numbersIn(indices.tensor);
  return picks && sameItems(picks, range(picks.length)) ? x : undefined;
});

/** A slice of one element whose axis is then dropped, as `x[:, i]` is written. */
const squeezeSlice = defineRule('squeeze-slice', ops.Squeeze, (node, b) => {
  const span = soleProducer(node.input(0), ops.Slice) && spanOf(node.input(0));
  if (span?.length !== 1 || !sameItems(node.output.shape, span.x.shape.toSpliced(span.axis, 1))) return undefined;
  // Of a row of strings, onnxruntime's Gather copies only the first.
  if (node.output.dtype === 'string') return undefined;
  const index = [span.start, dim.sub(span.start, span.x.shape[span.axis])].find((at) => typeof at === 'number');
  return index === undefined ? undefined : b.op(ops.Gather, [span.x, index], { axis: span.axis });
});

/** Whether a Concat is read once, by another on the same axis. */
function isInnerConcat(node: Node | undefined): boolean {
  if (!node?.is(ops.Concat)) return false;
  const user = soleUser(node.output);
  if (!user?.is(ops.Concat) || user.attrs.axis !== node.attrs.axis) return false;
  return user.inputs.indexOf(node.output) === user.inputs.lastIndexOf(node.output);
}

/** Drops empty parts, and takes in those of inner Concats. Only the outermost does, so a long chain takes linear time. */
const flattenConcat = defineRule('flatten-concat', ops.Concat, (node, b) => {
  const { axis } = node.attrs;
  const pending = node.operands.reverse();
  const parts: Value[] = [];
  if (isInnerConcat(node)) return undefined;
  for (let part = pending.pop(); part; part = pending.pop()) {
    const { producer } = part;
    if (producer && isInnerConcat(producer)) for (const operand of producer.operands.reverse()) pending.push(operand);
    else if (part.tensor.shape?.[axis] !== 0) parts.push(part);
  }
  if (parts.length === 1) return parts[0];
  return parts.length === 0 || sameItems(parts, node.operands) ? undefined : b.op(ops.Concat, parts, { axis });
});

/** Neighbouring cuts of one tensor, joined again. */
const concatOfSlices = defineRule('concat-of-slices', ops.Concat, (node, b) => {
  const [head, ...rest] = node.operands;
  const first = spanOf(head);
  if (first?.axis !== node.attrs.axis) return undefined;
  let { length } = first;
  for (const part of rest) {
    const span = spanOf(part);
    if (span?.x !== first.x || span.axis !== first.axis || span.start !== dim.add(first.start, length))
      return undefined;
    length = dim.add(length, span.length);
  }
  return buildSpan(b, { ...first, length });
});

export const sliceRules: readonly Rule[] = [
  dropSlice,
  sliceOfConcat,
  mergeSlices,
  dropSplit,
  splitOfConcat,
  dropGather,
  gatherOne,
  squeezeSlice,
  concatOfSlices,
  flattenConcat,
];

/** The Slices of `x` that cover one axis exactly, in order, with their lengths. */
function tiling(x: Value, axis: number): { parts: Value[]; sizes: readonly number[] } | undefined {
  const cuts = [...x.users]
    .filter((user) => user.op === ops.Slice && !user.stale)
    .flatMap(({ output }) => {
      const span = spanOf(output);
      return span?.x === x && span.axis === axis && typeof span.start === 'number' ? [{ output, span }] : [];
    })
    .sort((p, q) => Number(p.span.start) - Number(q.span.start));
  const sizes = staticShape(cuts.map(({ span }) => span.length));
  if (!sizes || cuts.length < 2 || sum(sizes) !== x.shape[axis]) return undefined;
  const abuts = cuts.every(
    ({ span }, i) => span.start === (i === 0 ? 0 : dim.add(cuts[i - 1].span.start, sizes[i - 1])),
  );
  return abuts ? { parts: cuts.map(({ output }) => output), sizes } : undefined;
}

/** The first of the Slices that share out a tensor becomes a Split, and the later ones take its results. */
export const slicesToSplit: Pass = inOrder(() => {
  const tried = new Set<Value>();
  const pieces = new Map<Value, Value>();
  return defineRule('slices-to-split', ops.Slice, (node, b) => {
    const x = node.input(0);
    const axis = tried.has(x) ? undefined : spanOf(node.output)?.axis;
    if (axis !== undefined) {
      tried.add(x);
      const { parts = [], sizes = [] } = tiling(x, axis) ?? {};
      if (!parts.includes(node.output)) return undefined;
      const results = b.ops(ops.Split, [x, sizes], { axis, num_outputs: sizes.length });
      for (const [i, part] of parts.entries()) pieces.set(part, results[i]);
    }
    const piece = pieces.get(node.output);
    return piece?.producer?.erased ? undefined : piece;
  });
});
