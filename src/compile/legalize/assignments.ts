// PyTorch exports `cache[:, 2:6] = new` as a ScatterND. Where the cache is fed, each of those would copy it whole. As a
// Concat of what stays and what is new, later reads go straight to the parts, and only the last result is written.
import { product, range, sameItems } from '../../base/arrays.ts';
import { forEachIndex } from '../../base/indexing.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Region, type Value } from '../../ir/graph.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** All the elements between two positions on one axis. */
interface Slab {
  readonly axis: number;
  readonly start: number;
  readonly end: number;
}

/** The slab whose places some index tuples list, in order. */
function slabOf(indices: Tensor, dims: readonly number[]): Slab | undefined {
  const depth = indices.dims[indices.rank - 1];
  const tuples = indices.numbers();
  const starts = range(depth).map((k) => tuples[k]);
  const lengths = starts.map((start, k) => tuples[tuples.length - depth + k] + 1 - start);
  const isWithin = starts.every((start, k) => start >= 0 && lengths[k] > 0 && start + lengths[k] <= dims[k]);
  const [axis = 0, ...others] = range(depth).filter((k) => lengths[k] < dims[k]);
  if (depth === 0 || !isWithin || others.length > 0 || depth * product(lengths) !== tuples.length) return undefined;
  let isInOrder = true;
  forEachIndex(lengths, (index, i) => {
    isInOrder &&= index.every((position, k) => tuples[i * depth + k] === starts[k] + position);
  });
  return isInOrder ? { axis, start: starts[axis], end: starts[axis] + lengths[axis] } : undefined;
}

/** A loop's state is written in place, which is cheaper still. */
const isInLoop = ({ owner }: Region): boolean => owner !== undefined && (!owner.op.branches || isInLoop(owner.parent));

const VIEWS: readonly unknown[] = [ops.Gather, ops.Slice, ops.Reshape, ops.Squeeze, ops.Unsqueeze];
const isFed = ({ producer }: Value): boolean => !producer || (VIEWS.includes(producer.op) && isFed(producer.input(0)));

/** What lies end to end on an axis in `x`. */
function partsOf(x: Value, axis: number): readonly Value[] {
  const concat = producerOf(x, ops.Concat);
  return concat?.attrs.axis === axis && concat.operands.every(({ shape }) => staticShape(shape))
    ? concat.operands
    : [x];
}

function cut(b: Builder, parts: readonly Value[], { axis, start, end }: Slab): Value[] {
  let at = 0;
  return parts.flatMap((part) => {
    const from = Math.max(start - at, 0);
    const to = Math.min(end - at, Number(part.shape[axis]));
    at += Number(part.shape[axis]);
    return from < to ? b.op(ops.Slice, [part, [from], [to], [axis]]) : [];
  });
}

/** An earlier assignment's result stays in its parts, where it only gains axes of 1 in front. */
function reshaped(b: Builder, x: Value, dims: readonly number[]): Value {
  const source = (producerOf(x, ops.Reshape) ?? producerOf(x, ops.Unsqueeze))?.input(0) ?? x;
  const concat = producerOf(source, ops.Concat);
  const added = range(Math.max(dims.length - source.rank, 0));
  if (!concat || added.length === 0 || !sameItems(source.shape, dims.slice(added.length)))
    return b.op(ops.Reshape, [x, dims]);
  const parts = concat.operands.map((part) => b.op(ops.Unsqueeze, [part, added]));
  return b.op(ops.Concat, parts, { axis: concat.attrs.axis + added.length });
}

export const assignByConcat = defineRule('assign-by-concat', ops.ScatterND, (node, b) => {
  const [x, { constant: indices }, updates] = node.operands;
  const dims = staticShape(x.shape);
  if (!dims || !indices || node.attrs.reduction !== 'none' || isInLoop(node.parent) || dims.includes(0))
    return undefined;
  const slab = isFed(x) || producerOf(x, ops.Concat) ? slabOf(indices, dims) : undefined;
  if (!slab) return undefined;
  const { axis, start, end } = slab;
  const parts = partsOf(x, axis);
  if (!isFed(x) && parts[0] === x) return undefined;
  const before = cut(b, parts, { axis, start: 0, end: start });
  const after = cut(b, parts, { axis, start: end, end: dims[axis] });
  return b.op(ops.Concat, [...before, reshaped(b, updates, dims.with(axis, end - start)), ...after], { axis });
});
