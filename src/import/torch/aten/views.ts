// Operators whose results lie in the storage of their first operand.
import { getOrInsert, invertPermutation, range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import { option } from '../../../base/option-names.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  countTo,
  larger,
  minus,
  moveAxis,
  over,
  plus,
  productOf,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sliceAxis,
  smaller,
  times,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Contiguity, partsOf, TorchTensor, View } from '../machine/tensor.ts';
import { itemsOf, List, Sequence } from '../machine/values.ts';
import { axisOf, chosen, extentOf, shapedLike, widest } from './operands.ts';
import { type Context, type Row, row, viewRow } from './row.ts';

const FAR_END = 2n ** 63n - 1n;

/** It keeps the order of the elements. */
const reshaping = (read: View['read'], mayCopy = false): View =>
  new View({ read, write: (b, base, part) => shapedLike(b, part, base), contiguity: true, mayCopy });

const withSizes = (sizes: readonly Size[], mayCopy = false): View => reshaping((b, x) => reshape(b, x, sizes), mayCopy);

const SAME = new View({ read: (_, x) => x, write: (_b, _base, part) => part, contiguity: true });

function permuting(self: Value, order: readonly number[]): View {
  const isInOrder = (axes: readonly number[]) => axes.every((axis, i) => i === 0 || axis > axes[i - 1]);
  const mayBeLong = order.filter((axis) => self.shape[axis] !== 1);
  const areLong = order.filter((axis) => dim.provedLess(1, self.shape[axis]));
  return new View({
    read: (b, x) => transpose(b, x, order),
    write: (b, _, part) => transpose(b, part, invertPermutation(order)),
    contiguity: isInOrder(mayBeLong) || (isInOrder(areLong) && undefined),
  });
}

function swapping(self: Value, first: number, second: number): View {
  const [p, q] = [first, second].map((axis) => axisOf(self, axis));
  return self.rank === 0 ? SAME : permuting(self, range(self.rank).with(p, q).with(q, p));
}

/** Taking a run of one axis leaves no gaps if no axis before it is longer than 1. */
const contiguityOfRun = (self: Value, axis: number): Contiguity =>
  self.shape.slice(0, axis).every((size) => size === 1) || undefined;

const bound = (b: Builder, size: Size): Value =>
  typeof size === 'number' && Math.abs(size) > dim.MAX_EXTENT
    ? b.ints([size > 0 ? FAR_END : -FAR_END])
    : vectorOf(b, [size]);

/** `base`, with `part` from a position of an axis on. The position is clamped, as a slice's is. */
function spliced(b: Builder, base: Value, axis: number, start: Size, part: Value): Value {
  const before = b.op(ops.Slice, [base, [0], bound(b, start), [axis]]);
  const end = plus(b, sizeOf(b, before, axis), sizeOf(b, part, axis));
  const after = b.op(ops.Slice, [base, bound(b, end), [FAR_END], [axis]]);
  const isNeeded = (piece: Value) => piece === part || piece.shape[axis] !== 0;
  return shapedLike(b, concat(b, [before, part, after].filter(isNeeded), axis), base);
}

function slicing(self: Value, axis: number, start: Size, end: Size, step: Size = 1): View {
  const length = self.shape[axis];
  const reachesEnd = typeof end === 'number' && end >= (typeof length === 'number' ? length : dim.MAX_EXTENT);
  if (start === 0 && reachesEnd && step === 1) return SAME;
  const read: View['read'] = (b, x) =>
    b.op(ops.Slice, [x, bound(b, start), bound(b, end), [axis], step === 1 ? undefined : vectorOf(b, [step])]);
  if (step !== 1) return new View({ read });
  return new View({
    read,
    write: (b, base, part) => spliced(b, base, axis, start, part),
    contiguity: contiguityOfRun(self, axis),
  });
}

function narrowing(b: Builder, self: Value, dimension: number, start: Size, length: Size): View {
  const axis = axisOf(self, dimension);
  // A slice counts a negative start from the end.
  const from = typeof start === 'number' && start >= 0 ? start : sizeOf(b, sliceAxis(b, self, axis, 0, start), axis);
  return slicing(self, axis, from, plus(b, from, length));
}

const selecting = (self: Value, axis: number, index: Size): View =>
  new View({
    read: (b, x) => b.op(ops.Gather, [x, index], { axis }),
    write: (b, base, part) => spliced(b, base, axis, index, unsqueeze(b, part, [axis])),
    contiguity: contiguityOfRun(self, axis),
  });

function splitting(outer: Builder, self: Value, axis: number, sizes: readonly Size[]): View[] {
  // One node gives all the parts of a value.
  const splits = new WeakMap<Value, readonly Value[]>();
  const split = (b: Builder, x: Value) =>
    getOrInsert(splits, b.local(x), () =>
      b.ops(ops.Split, [x, vectorOf(b, sizes)], { axis, num_outputs: sizes.length }),
    );
  let end: Size = 0;
  return sizes.map((size, i) => {
    const start = end;
    end = plus(outer, start, size);
    return new View({
      read: (b, x) => split(b, x)[i],
      write: (b, base, part) => spliced(b, base, axis, start, part),
      contiguity: contiguityOfRun(self, axis),
    });
  });
}

const openCount = (): never =>
  fail('needs-constant', 'the number of parts must be known, and follows the sizes of the inputs');

/** Parts of one size, but for the last. Where their number cannot be worked out, it is `count`. */
function splittingEvenly(b: Builder, self: Value, axis: number, size: Size, count: number | undefined): View[] {
  const length = sizeOf(b, self, axis);
  const parts =
    typeof length === 'number' && typeof size === 'number' && length > 0
      ? Math.ceil(length / size)
      : (count ?? openCount());
  if (!(parts >= 1 && Number.isFinite(parts))) fail('ill-typed', 'the parts of a split must have a positive size');
  return splitting(b, self, axis, [...repeat(size, parts - 1), minus(b, length, times(b, size, parts - 1))]);
}

function squeezing({ b, assumesLongAxes }: Context, self: Value, dims: readonly number[]): View {
  const axes = self.rank === 0 ? [] : dims.map((axis) => axisOf(self, axis));
  for (const axis of axes.filter((own) => dim.equal(self.shape[own], 1) === undefined)) {
    const reason = `whether squeeze drops axis ${axis} depends on its size`;
    const hint = `Give the sizes of the inputs with ${option('shapes')}, and any that are numbers with ${option('pins')}.`;
    if (!assumesLongAxes) fail('needs-constant', `${reason}, which is open`, { hint });
    const isLong = b.op(ops.Not, [b.op(ops.Equal, [sizeOf(b, self, axis), 1])]);
    b.node(ops.Assert, [isLong], { message: `${reason}, and the model was exported for one that is not 1` });
  }
  const ones = axes.filter((axis) => self.shape[axis] === 1);
  return ones.length === 0 ? SAME : reshaping((inner, x) => inner.op(ops.Squeeze, [x, ones]));
}

const expanding = (shape: (b: Builder) => Value): View => new View({ read: (b, x) => b.op(ops.Expand, [x, shape(b)]) });

function expandingTo(self: Value, sizes: readonly Size[]): View {
  const own = (axis: number) => self.shape[axis - (sizes.length - self.rank)];
  const isKept = (size: Size, axis: number) => size === -1 || (own(axis) !== undefined && extentOf(size) === own(axis));
  if (sizes.length === self.rank && sizes.every(isKept)) return SAME;
  return expanding((b) =>
    vectorOf(
      b,
      sizes.map((size) => (size === -1 ? 1 : size)),
    ),
  );
}

function broadcast({ b, heap }: Context, tensors: readonly TorchTensor[]): TorchTensor[] {
  const values = tensors.map((tensor) => partsOf(tensor.read(b))[0]);
  const sizes = values.length > 0 ? sizesOf(b, widest(b, values)) : [];
  return tensors.map((tensor, i) => tensor.viewed(b, heap, expandingTo(values[i], sizes)));
}

/** The elements at `offset + Σ index × stride` along one axis, which the new ones replace. */
function strided(
  b: Builder,
  x: Value,
  axis: number,
  sizes: readonly Size[],
  strides: readonly Size[],
  offset: Size,
): Value {
  const terms = sizes.map((size, i) => b.op(ops.Mul, [countTo(b, size, sizes.length - 1 - i), strides[i]]));
  return b.op(ops.Gather, [x, terms.reduce<Size>((sum, term) => b.op(ops.Add, [sum, term]), offset)], { axis });
}

export function diagonal(b: Builder, x: Value, offset: number, axes: readonly number[]): Value {
  const others = range(x.rank).filter((axis) => !axes.includes(axis));
  const [rows, columns] = sizesOf(b, x, axes);
  const flat = reshape(b, transpose(b, x, [...others, ...axes]), [...sizesOf(b, x, others), times(b, rows, columns)]);
  const length = larger(b, smaller(b, plus(b, rows, Math.min(offset, 0)), minus(b, columns, Math.max(offset, 0))), 0);
  return strided(
    b,
    flat,
    others.length,
    [length],
    [plus(b, columns, 1)],
    offset >= 0 ? offset : times(b, columns, -offset),
  );
}

function unbind({ b, heap, unpacked }: Context, self: TorchTensor, dimension: number): List {
  const [x] = partsOf(self.read(b));
  const axis = axisOf(x, dimension);
  const length = x.shape[axis];
  const count = typeof length === 'number' ? length : unpacked;
  if (count !== undefined) {
    const parts = typeof length === 'number' ? [] : splitting(b, x, axis, repeat(1, count));
    const dropped = reshaping((inner, part) => inner.op(ops.Squeeze, [part, [axis]]));
    const partAt = (i: number) =>
      parts[i] ? self.viewed(b, heap, parts[i]).viewed(b, heap, dropped) : self.viewed(b, heap, selecting(x, axis, i));
    return new List(heap, range(count).map(partAt));
  }
  if (self.isComplex) openCount();
  const steps = b.op(ops.ListFromTensor, [moveAxis(b, x, axis, 0)]);
  return new List(heap, new Sequence(TorchTensor.perhapsIn(b, heap, steps, [self]), false));
}

export const VIEWS: readonly Row[] = [
  viewRow('alias detach lift_fresh prim::data', 'Tensor self', () => SAME),
  viewRow('view _unsafe_view', 'Tensor self, SymInt[] size', ({ size }) => withSizes(size)),
  row('resize', 'Alias self, SymInt[] size', ({ b, self, size }) => {
    const isSame = extentOf(productOf(b, size)) === dim.product(partsOf(self.read(b))[0].shape);
    return isSame && self.contiguity
      ? withSizes(size)
      : fail('unsupported', 'resize is supported only on a contiguous tensor whose number of elements it keeps');
  }),
  viewRow('view_as', 'Tensor self, Tensor other', ({ b, other }) => withSizes(sizesOf(b, other))),
  viewRow('reshape', 'Tensor self, SymInt[] shape', ({ shape }) => withSizes(shape, true)),
  viewRow('reshape_as', 'Tensor self, Tensor other', ({ b, other }) => withSizes(sizesOf(b, other), true)),
  viewRow('flatten ravel', 'Tensor self, int start_dim=0, int end_dim=-1', ({ b, self, start_dim, end_dim }) => {
    const [first, last] = [start_dim, end_dim].map((axis) => axisOf(self, axis));
    if (first === last && self.rank > 0) return SAME;
    const sizes = sizesOf(b, self);
    return withSizes(sizes.toSpliced(first, last - first + 1, productOf(b, sizes.slice(first, last + 1))), true);
  }),
  viewRow('unflatten', 'Tensor self, int dim, SymInt[] sizes', ({ b, self, dim, sizes }) =>
    withSizes(sizesOf(b, self).toSpliced(axisOf(self, dim), 1, ...sizes)),
  ),
  viewRow('squeeze', 'Tensor self', (call) => squeezing(call, call.self, range(call.self.rank))),
  viewRow('squeeze', 'Tensor self, int[1] dim', (call) => squeezing(call, call.self, call.dim)),
  viewRow('unsqueeze', 'Tensor self, int dim', ({ dim }) => reshaping((b, x) => unsqueeze(b, x, [dim]))),

  viewRow('permute', 'Tensor self, int[] dims', ({ self, dims }) =>
    permuting(
      self,
      dims.map((axis) => axisOf(self, axis)),
    ),
  ),
  viewRow('transpose swapaxes swapdims', 'Tensor self, int dim0, int dim1', ({ self, dim0, dim1 }) =>
    swapping(self, dim0, dim1),
  ),
  viewRow('t numpy_T', 'Tensor self', ({ self }) => permuting(self, range(self.rank).reverse())),
  viewRow('mT', 'Tensor self', ({ self }) => swapping(self, -2, -1)),
  viewRow('movedim moveaxis', 'Tensor self, int[1] source, int[1] destination', ({ self, source, destination }) => {
    const [from, to] = [source, destination].map((axes) => axes.map((axis) => axisOf(self, axis)));
    const others = range(self.rank).filter((axis) => !from.includes(axis));
    return permuting(
      self,
      range(self.rank).map((axis) => from[to.indexOf(axis)] ?? others.shift()),
    );
  }),

  viewRow('expand broadcast_to', 'Tensor self, SymInt[] size, *, bool implicit=False', ({ self, size }) =>
    expandingTo(self, size),
  ),
  viewRow('expand_as', 'Tensor self, Tensor other', ({ b, self, other }) => expandingTo(self, sizesOf(b, other))),

  row('broadcast_tensors', 'Alias[] tensors', (call) => broadcast(call, call.tensors)),
  row('meshgrid', 'Alias[] tensors, *, str indexing="ij"', (call) => {
    const { b, heap, tensors, indexing } = call;
    const swaps = chosen({ ij: false, xy: tensors.length > 1 }, indexing, 'indexing');
    const along = (i: number) => withSizes(repeat(1, tensors.length).with(swaps && i < 2 ? 1 - i : i, -1));
    return broadcast(
      call,
      tensors.map((tensor, i) => tensor.viewed(b, heap, along(i))),
    );
  }),

  viewRow('select', 'Tensor self, int dim, SymInt index', ({ self, dim, index }) =>
    selecting(self, normalizeAxis(dim, self.rank), index),
  ),
  viewRow('slice', 'Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1', (call) =>
    slicing(call.self, normalizeAxis(call.dim, call.self.rank), call.start ?? 0, call.end ?? Infinity, call.step),
  ),
  viewRow('narrow', 'Tensor self, int dim, SymInt start, SymInt length', ({ b, self, dim, start, length }) =>
    narrowing(b, self, dim, start, length),
  ),
  viewRow('narrow', 'Tensor self, int dim, Index start, SymInt length', ({ b, self, dim, start, length }) =>
    narrowing(b, self, dim, toSize(b, start), length),
  ),
  viewRow('split split_with_sizes unsafe_split_with_sizes', 'Tensor self, SymInt[] split_sizes, int dim=0', (call) =>
    splitting(call.b, call.self, axisOf(call.self, call.dim), call.split_sizes),
  ),
  viewRow('split unsafe_split', 'Tensor self, SymInt split_size, int dim=0', ({ b, self, split_size, dim, unpacked }) =>
    splittingEvenly(b, self, axisOf(self, dim), split_size, unpacked),
  ),
  viewRow('chunk unsafe_chunk', 'Tensor self, int chunks, int dim=0', ({ b, self, chunks, dim, unpacked }) => {
    const axis = axisOf(self, dim);
    const length = sizeOf(b, self, axis);
    return splittingEvenly(
      b,
      self,
      axis,
      over(b, plus(b, length, chunks - 1), chunks),
      length === 0 ? chunks : unpacked,
    );
  }),
  viewRow('tensor_split', 'Tensor self, SymInt[] indices, int dim=0', ({ self, indices, dim }) =>
    [0, ...indices].map((start, i) => slicing(self, axisOf(self, dim), start, indices[i] ?? Infinity)),
  ),
  viewRow('tensor_split', 'Tensor self, int sections, int dim=0', ({ b, self, sections, dim }) => {
    const axis = axisOf(self, dim);
    const length = sizeOf(b, self, axis);
    return splitting(
      b,
      self,
      axis,
      range(sections).map((i) => over(b, plus(b, length, sections - 1 - i), sections)),
    );
  }),
  row('unbind', 'Alias self, int dim=0', (call) => unbind(call, call.self, call.dim)),
  row('unbind_copy', 'Alias self, int dim=0', (call) =>
    itemsOf(unbind(call, call.self, call.dim)).map((part) => (part as TorchTensor).read(call.b)),
  ),

  viewRow('diagonal', 'Tensor self, int offset=0, int dim1=0, int dim2=1', ({ self, offset, dim1, dim2 }) => {
    const axes = [dim1, dim2].map((axis) => axisOf(self, axis));
    return new View({ read: (b, x) => diagonal(b, x, offset, axes) });
  }),
  viewRow('unfold', 'Tensor self, int dimension, int size, int step', ({ self, dimension, size, step }) => {
    const axis = axisOf(self, dimension);
    const read: View['read'] = (b, x) => {
      const count = over(b, plus(b, sizeOf(b, x, axis), step - size), step);
      return moveAxis(b, strided(b, x, axis, [count, size], [step, 1], 0), axis + 1, x.rank);
    };
    return new View({ read });
  }),
  viewRow('as_strided', 'Alias self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None', (call) => {
    const { self, size, stride, storage_offset: offset } = call;
    const from = (start: Size) => new View({ read: (b, x) => strided(b, reshape(b, x, [-1]), 0, size, stride, start) });
    const { origin } = self;
    if (origin?.isWhole && origin.contiguity) {
      const view = from(offset ?? self.offset(call.b));
      return self === origin ? view : origin.viewed(call.b, call.heap, view);
    }
    if (self.contiguity && offset === undefined) return from(0);
    return fail('unsupported', 'as_strided is supported only where the order of the elements in memory is known');
  }),

  row('contiguous', 'Alias self, *, int memory_format=0', ({ b, heap, self, memory_format }) => {
    const isRowMajor = memory_format === 0;
    if (isRowMajor && self.contiguity !== undefined)
      return self.contiguity ? self : TorchTensor.of(b, heap, self.read(b), true);
    return Object.assign(TorchTensor.perhapsIn(b, heap, self.read(b), [self]), { contiguity: isRowMajor || undefined });
  }),
];
