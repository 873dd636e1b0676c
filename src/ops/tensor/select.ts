// Operators whose results are chosen by the values of their operand.

import { groupBy, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { aroundAxis, stridesOf } from '../../base/indexing.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { lengthOf, tensorType } from '../../ir/types.ts';
import { lowerNonZero, lowerTopK, lowerUnique } from './lower/select.ts';
import { Reshape, Squeeze } from './reshape.ts';
import { Gather } from './slice.ts';

/** Ascending, with NaN last. */
const compare = (a: Scalar, b: Scalar): number =>
  a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));

/** The results are in order whatever `sorted` says, and of equal elements the first comes first. */
export const TopK = defineOp({
  name: 'TopK',
  inputs: ['x', 'k:int64'],
  attrs: { axis: attr.axis(-1), largest: attr.bool(true), sorted: attr.bool(true) },
  alongAxis: true,
  infer([{ dtype, shape }, k], { axis }, context) {
    if ((lengthOf(k) ?? 1) !== 1) fail('ill-typed', 'the k of a TopK must have one element');
    const count = k.contents?.[0] ?? context.fresh({ max: shape?.[axis] });
    context.requireAtMost(0, count, 'k is negative');
    if (shape) context.requireAtMost(count, shape[axis], 'k is more than the size of the axis');
    return [dtype, 'int64' as const].map((type) => tensorType(type, shape?.with(axis, count)));
  },
  evaluate([x], { axis, largest }, { dims }) {
    const [outer, length, inner] = aroundAxis(x.dims, axis);
    const k = dims()[axis];
    const values = x.values();
    const [offsets, indices] = range(2).map(() => new Int32Array(outer * k * inner));
    for (let line = 0; line < outer * inner; line++) {
      const row = Math.floor(line / inner);
      const column = line % inner;
      const offsetAt = (i: number) => (row * length + i) * inner + column;
      const order = range(length).sort(
        (i, j) => compare(values[offsetAt(i)], values[offsetAt(j)]) * (largest ? -1 : 1),
      );
      for (let place = 0, to = row * k * inner + column; place < k; place++, to += inner) {
        indices[to] = order[place];
        offsets[to] = offsetAt(order[place]);
      }
    }
    return [x.take(dims(), offsets), Tensor.of('int64', dims(), indices)];
  },
  lower: ([x, k], { axis, largest }, context) => lowerTopK(x, k, axis, largest, context),
});

export const NonZero = defineOp({
  name: 'NonZero',
  inputs: ['x'],
  infer: ([{ shape }], _, context) =>
    tensorType('int64', [shape?.length ?? context.fresh(), context.fresh({ max: shape && dim.product(shape) })]),
  evaluate([x]) {
    const values = x.values();
    const strides = stridesOf(x.dims);
    const found = range(x.size).filter((i) => values[i] || Number.isNaN(values[i]));
    return Tensor.generate('int64', [x.rank, found.length], (position) => {
      const axis = Math.floor(position / found.length);
      return Math.floor(found[position % found.length] / strides[axis]) % x.dims[axis];
    });
  },
  lower: ([x], _, context) => lowerNonZero(x, context),
});

/** Without an axis, picks from the flattened operand. */
export const Compress = defineOp({
  name: 'Compress',
  inputs: ['x', 'condition:bool'],
  attrs: { axis: attr.optional(attr.axis()) },
  infer([{ dtype, shape }, condition], { axis }, context) {
    if (condition.shape) context.agree(condition.shape.length, 1, 'the rank of the condition and 1');
    const count = condition.constant?.numbers().filter(Boolean).length ?? context.fresh({ max: condition.shape?.[0] });
    return tensorType(dtype, axis === undefined ? [count] : shape?.with(axis, count));
  },
  decompose(b, [x, condition], { axis }) {
    const picks = b.op(Squeeze, [b.op(NonZero, [condition]), [0]]);
    return b.op(Gather, [axis === undefined ? b.op(Reshape, [x, [-1]]) : x, picks], { axis });
  },
});

/** Gives the distinct elements or slices, where each first occurs, which of them each one is, and their counts. */
export const Unique = defineOp({
  name: 'Unique',
  inputs: ['x'],
  attrs: { axis: attr.optional(attr.axis()), sorted: attr.bool(true) },
  infer([{ dtype, shape }], { axis }, context) {
    const length = (shape && (axis === undefined ? dim.product(shape) : shape[axis])) ?? context.fresh();
    const count = context.fresh({ max: length });
    const vectors = [count, length, count].map((size) => tensorType('int64', [size]));
    return [tensorType(dtype, axis === undefined ? [count] : shape?.with(axis, count)), ...vectors];
  },
  evaluate([given], attrs) {
    const [x, axis] = attrs.axis === undefined ? [given.reshape([given.size]), 0] : [given, attrs.axis];
    const [outer, length, inner] = aroundAxis(x.dims, axis);
    const values = x.values();
    const offsetAt = (slice: number, i: number) => (Math.floor(i / inner) * length + slice) * inner + (i % inner);
    const slices = range(length).map((slice) => range(outer * inner).map((i) => values[offsetAt(slice, i)]));
    const groups = [...groupBy(range(length), (slice) => JSON.stringify(slices[slice].map(String))).values()];
    if (attrs.sorted)
      groups.sort(([a], [b]) => slices[a].reduce<number>((order, item, i) => order || compare(item, slices[b][i]), 0));
    const inverse = new Int32Array(length);
    for (const [i, group] of groups.entries()) for (const slice of group) inverse[slice] = i;
    const offsets = range(outer).flatMap((row) =>
      groups.flatMap(([first]) => range(inner, offsetAt(first, row * inner))),
    );
    const vectors = [groups.map(([first]) => first), inverse, groups.map((group) => group.length)];
    return [x.take(x.dims.with(axis, groups.length), offsets), ...vectors.map((v) => Tensor.vector('int64', v))];
  },
  lower: ([x], { axis, sorted }, context) =>
    lowerUnique(axis === undefined ? context.reshape(x, [dim.product(x.shape)]) : x, axis ?? 0, sorted, context),
});
