// Tensor lists. The List* operators say what ONNX's sequences cannot: slots that are reserved and then written.
import { repeat } from '../../base/arrays.ts';
import type { TensorList } from '../../base/datum.ts';
import { fail } from '../../base/errors.ts';
import { normalizeIndex } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { joinElements, type ListType, listType, type Shape, tensorType } from '../../ir/types.ts';
import { shapeFrom } from '../tensor/shape.ts';

/** The shape of one element, with fresh symbols where elements may differ. */
export const elementShape = ({ element }: ListType, context: Pick<InferContext, 'fresh'>): Shape | undefined =>
  element === 'blank' ? undefined : element?.map((extent) => extent ?? context.fresh());

/** An element, or the zeros that an unwritten slot stands for. */
export function itemAt(list: TensorList, index: number, dims = list.elementDims): Tensor {
  const item = list.items[index];
  if (item) return item;
  const known = dims ?? list.items.find((other) => other)?.dims;
  return Tensor.zeros(
    list.dtype,
    known ?? fail('runtime', 'a list is read before anything gives its elements a shape'),
  );
}

/** A list of unwritten slots. `element_shape` is their whole shape, with no -1. */
export const ListReserve = defineOp({
  name: 'ListReserve',
  inputs: ['length:int64', 'element_shape:int64?'],
  attrs: { dtype: attr.dtype() },
  infer([length, element], { dtype }, context) {
    const count = length.contents?.[0] ?? context.fresh();
    context.requireAtMost(0, count, 'the length of a list is negative');
    return listType(dtype, count, element ? shapeFrom(element, context) : 'blank');
  },
  evaluate: ([length, element], { dtype }) => ({
    kind: 'list' as const,
    dtype,
    items: repeat(undefined, length.numbers()[0]),
    elementDims: element && Array.from(element.numbers()),
  }),
});

/** With `grow`, a write past the end makes the list longer. */
export const ListSet = defineOp({
  name: 'ListSet',
  inputs: ['list:list', 'index:int', 'item'],
  attrs: { grow: attr.bool(false) },
  infer([list, index, item], { grow }, context) {
    if (item.dtype !== list.dtype) fail('ill-typed', `a list of ${list.dtype} cannot hold ${item.dtype}`);
    const at = index.contents?.[0];
    const length = !grow ? list.length : at === undefined ? context.fresh() : dim.max(list.length, dim.add(at, 1));
    return listType(list.dtype, length, joinElements(list.element, item.shape));
  },
  evaluate([list, index, item], { grow }) {
    const at = index.numbers()[0];
    const { length } = list.items;
    if (at < 0 || (at >= length && !grow)) fail('runtime', `index ${at} is out of range for a list of ${length}`);
    const items = [...list.items, ...repeat(undefined, Math.max(at + 1 - length, 0))];
    items[at] = item;
    return { ...list, items };
  },
});

export const SequenceAt = defineOp({
  name: 'SequenceAt',
  inputs: ['list:list', 'position:int'],
  infer: ([list], _, context) => tensorType(list.dtype, elementShape(list, context)),
  evaluate: ([list, position]) => itemAt(list, normalizeIndex(position.numbers()[0], list.items.length)),
});

export const SequenceLength = defineOp({
  name: 'SequenceLength',
  inputs: ['list:list'],
  infer: () => tensorType('int64', []),
  contents: ([list]) => [list.length],
  evaluate: ([list]) => Tensor.scalar('int64', list.items.length),
});

/** The steps of the first axis. */
export const ListFromTensor = defineOp({
  name: 'ListFromTensor',
  inputs: ['x'],
  infer([{ dtype, shape }], _, context) {
    if (shape?.length === 0) fail('ill-typed', 'a scalar cannot be made into a list');
    return listType(dtype, shape?.[0] ?? context.fresh(), shape?.slice(1));
  },
  evaluate: ([x]) => ({
    kind: 'list' as const,
    dtype: x.dtype,
    items: Array.from({ length: x.dims[0] }, (_, i) => x.row(i)),
    elementDims: x.dims.slice(1),
  }),
});

/** The elements along a new first axis. `element_shape` serves where no element gives it, and has no -1. */
export const ListStack = defineOp({
  name: 'ListStack',
  inputs: ['list:list', 'element_shape:int64?'],
  infer([list, fallback], _, context) {
    const element = list.element === 'blank' ? fallback && shapeFrom(fallback, context) : elementShape(list, context);
    return tensorType(list.dtype, element && [list.length, ...element]);
  },
  evaluate([list, fallback]) {
    const dims =
      list.items.find((item) => item)?.dims ?? list.elementDims ?? (fallback && Array.from(fallback.numbers()));
    if (list.items.length === 0) return Tensor.zeros(list.dtype, [0, ...itemAt(list, 0, dims).dims]);
    return Tensor.stack(list.items.map((_, i) => itemAt(list, i, dims)));
  },
});
