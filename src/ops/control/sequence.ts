// ONNX's sequences, which are lists that grow and shrink. Reading one is in list.ts.
import { range } from '../../base/arrays.ts';
import type { TensorList } from '../../base/datum.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis, normalizeIndex, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import {
  formatShape,
  formatType,
  joinElements,
  type ListType,
  listType,
  numberIn,
  type Type,
  tensorType,
} from '../../ir/types.ts';
import { moveAxis } from '../build/shapes.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { elementShape, itemAt, ListFromTensor, ListStack, SequenceAt, SequenceLength } from './list.ts';
import { buildWhile, closeRegion } from './regions.ts';

const listOf = (dtype: DType, items: readonly Tensor[]): TensorList => ({ kind: 'list', dtype, items });

export const SequenceEmpty = defineOp({
  name: 'SequenceEmpty',
  inputs: [],
  attrs: { dtype: attr.dtype('float32') },
  infer: (_, { dtype }) => listType(dtype, 0, 'blank'),
  evaluate: (_, { dtype }) => listOf(dtype, []),
});

export const SequenceConstruct = defineOp({
  name: 'SequenceConstruct',
  inputs: ['...items'],
  infer(items) {
    if (items.length === 0) fail('ill-typed', 'SequenceConstruct needs an operand');
    const element = items.reduce<ListType['element']>((all, item) => joinElements(all, item.shape), 'blank');
    return listType(items[0].dtype, items.length, element);
  },
  evaluate: (items) => listOf(items[0].dtype, items),
});

/** Without a position, appends. */
export const SequenceInsert = defineOp({
  name: 'SequenceInsert',
  inputs: ['list:list', 'item', 'position:int?'],
  infer([list, item]) {
    if (item.dtype !== list.dtype && item.dtype !== 'unknown')
      fail('ill-typed', `a list of ${list.dtype} cannot hold ${item.dtype}`);
    return listType(list.dtype, dim.add(list.length, 1), joinElements(list.element, item.shape));
  },
  evaluate([list, item, position]) {
    const { length } = list.items;
    const at = position ? Number(position.item()) : length;
    return { ...list, items: list.items.toSpliced(at === length ? at : normalizeIndex(at, length), 0, item) };
  },
});

/** Without a position, drops the last. */
export const SequenceErase = defineOp({
  name: 'SequenceErase',
  inputs: ['list:list', 'position:int?'],
  infer([list], _, context) {
    context.requireAtMost(1, list.length, 'an empty list has nothing to erase');
    return listType(list.dtype, dim.sub(list.length, 1), list.element);
  },
  evaluate: ([list, position]) => ({
    ...list,
    items: list.items.toSpliced(normalizeIndex(Number(position?.item() ?? -1), list.items.length), 1),
  }),
});

/** `split` is the size of every part but perhaps the last, or a vector of sizes. `keepdims` counts only without it. */
export const SplitToSequence = defineOp({
  name: 'SplitToSequence',
  inputs: ['x', 'split:int?'],
  attrs: { axis: attr.axis(0), keepdims: attr.bool(true) },
  infer([{ dtype, shape }, split], { axis, keepdims }, context) {
    const parts = (count: dim.Dim | undefined, size?: dim.Dim) =>
      listType(
        dtype,
        count ?? context.fresh(),
        shape?.map((extent, i) => (i === axis ? size : extent)),
      );
    const length = shape?.[axis];
    if (!split) return keepdims ? parts(length, 1) : { ...parts(length), element: shape?.toSpliced(axis, 1) };
    if (split.shape?.length === 0) {
      const size = numberIn(split);
      if (size === undefined || length === undefined) return parts(undefined);
      context.requireAtMost(1, size, 'the size of a part must be positive');
      return parts(dim.ceilDiv(length, size), dim.mod(length, size) === 0 ? size : undefined);
    }
    if (split.shape) context.agree(split.shape.length, 1, 'the rank of the sizes and 1');
    const sizes = split.contents ?? [];
    return parts(split.shape?.[0], sizes.every((size) => size === sizes[0]) ? sizes[0] : undefined);
  },
  evaluate([x, split], { axis, keepdims }) {
    const length = x.dims[axis];
    const strides = stridesOf(x.dims);
    const given = split ? Array.from(split.numbers()) : [1];
    const sizes = split?.rank
      ? given
      : range(Math.ceil(length / given[0])).map((i) => Math.min(given[0], length - i * given[0]));
    if (sizes.some((size) => size < 0) || dim.sum(sizes) !== length)
      fail('runtime', `an axis of ${length} cannot be split into [${sizes}]`);
    let start = 0;
    const items = sizes.map((size) => {
      const dims = x.dims.with(axis, size);
      const offsets = stridedOffsets(dims, strides, start * strides[axis]);
      start += size;
      return x.take(split || keepdims ? dims : dims.toSpliced(axis, 1), offsets);
    });
    return listOf(x.dtype, items);
  },
  decompose(b, [x, split], { axis, keepdims }) {
    if (split) return refuse('it is given the sizes of its parts');
    const steps = moveAxis(b, x, axis, 0);
    return b.op(ListFromTensor, [keepdims ? b.op(Unsqueeze, [steps, [axis + 1]]) : steps]);
  },
});

export const ConcatFromSequence = defineOp({
  name: 'ConcatFromSequence',
  inputs: ['list:list'],
  attrs: { axis: attr.int(), new_axis: attr.bool(false) },
  infer([list], { axis: given, new_axis }, context) {
    const element = elementShape(list, context);
    if (!element) return tensorType(list.dtype, undefined);
    const axis = normalizeAxis(given, element.length + Number(new_axis));
    if (new_axis) return tensorType(list.dtype, element.toSpliced(axis, 0, list.length));
    const uniform = list.element?.[axis] !== undefined;
    return tensorType(list.dtype, element.with(axis, uniform ? dim.mul(list.length, element[axis]) : element[axis]));
  },
  evaluate([list], { axis: given, new_axis }) {
    const items = list.items.map((_, i) => itemAt(list, i));
    if (items.length === 0) fail('runtime', 'an empty list cannot be joined');
    const axis = normalizeAxis(given, items[0].rank + Number(new_axis));
    const parts = new_axis ? items.map((item) => item.reshape(item.dims.toSpliced(axis, 0, 1))) : items;
    const others = ({ dims }: Tensor) => formatShape(dims.toSpliced(axis, 1, 0));
    const odd = parts.find((part) => part.rank !== parts[0].rank || others(part) !== others(parts[0]));
    if (odd) fail('runtime', `shapes [${parts[0].dims}] and [${odd.dims}] cannot be joined on axis ${axis}`);
    return Tensor.concat(parts, axis);
  },
  decompose(b, [list], { axis, new_axis }) {
    if (!new_axis) return refuse('its parts may differ in size');
    const stacked = b.op(ListStack, [list]);
    return moveAxis(b, stacked, 0, normalizeAxis(axis, stacked.rank));
  },
});

const asList = (type: Type): ListType =>
  type.kind === 'list' ? type : fail('ill-typed', `SequenceMap maps lists, and got ${formatType(type)}`);

/** The first `mapped` operands are lists of one length. The body takes an element of each, then the other operands. */
export const SequenceMap = defineOp({
  name: 'SequenceMap',
  inputs: ['...operands:any'],
  attrs: { mapped: attr.int() },
  infer(operands, { mapped }, context) {
    const lists = operands.slice(0, mapped).map(asList);
    if (lists.length === 0) fail('ill-typed', 'SequenceMap needs a list');
    const length = lists.map((list) => list.length).reduce((a, b) => context.agree(a, b, 'the lengths of the lists'));
    const elements = lists.map((list) => tensorType(list.dtype, elementShape(list, context)));
    const results =
      context.region(0, [...elements, ...operands.slice(mapped)]) ?? fail('ill-typed', 'the body of a map cannot run');
    return results.map((result) =>
      result.kind === 'tensor'
        ? context.escape(listType(result.dtype, length, result.shape))
        : fail('ill-typed', `a list cannot hold ${formatType(result)}`),
    );
  },
  decompose(b, operands, { mapped }, node) {
    const state = node.outputs.map(({ dtype }) => b.op(SequenceEmpty, [], { dtype }));
    const loop = { limit: b.op(SequenceLength, [operands[0]]), condition: true, state };
    return buildWhile(b, loop, (inner, lists, iteration) => {
      const args = operands.map((operand, i) => (i < mapped ? inner.op(SequenceAt, [operand, iteration]) : operand));
      const results = inner.inline(node.regions[0], args);
      const grown = lists.map((list, i) => inner.op(SequenceInsert, [list, results[i]]));
      return { condition: inner.scalar('bool', true), state: grown };
    }).state;
  },
});

/** Maps over the operands that are lists. `body` is given an element of each of those, and the others whole. */
export function buildSequenceMap(
  b: Builder,
  operands: readonly Value[],
  body: (inner: Builder, args: readonly Value[]) => readonly Value[],
): readonly Value[] {
  const inner = b.nested();
  const lists = operands.filter(({ type }) => type.kind === 'list');
  const args = operands.map((operand) =>
    operand.type.kind === 'list'
      ? inner.region.addParam(tensorType(operand.dtype, elementShape(operand.type, dim)))
      : operand,
  );
  const captured = closeRegion(inner, body(inner, args));
  return b.node(SequenceMap, [...lists, ...captured], { mapped: lists.length }, [inner.region]).outputs;
}
