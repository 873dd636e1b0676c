// Operators that copy elements into a new arrangement.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  countTo,
  floorMod,
  minus,
  over,
  productOf,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sizeValue,
  sliceAxis,
  stack,
  times,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Scalar } from '../machine/values.ts';
import { asType, axisOf, chosen, expandedLike, isExactly, promoted, promoteTypes, shapedLike } from './operands.ts';
import { linearRow, type Row, row } from './row.ts';
import { diagonal } from './views.ts';

function alike(b: Builder, tensors: readonly Value[]): Value[] {
  if (tensors.length === 0) fail('ill-typed', 'an empty list cannot be joined');
  return promoted(b, tensors, tensors.map(({ dtype }) => dtype).reduce(promoteTypes));
}

/** An empty vector may be joined to anything. */
function cat(b: Builder, tensors: readonly Value[], dim: number): Value {
  const all = alike(b, tensors);
  const parts = all.filter(({ shape }) => shape.length !== 1 || shape[0] !== 0);
  return parts.length > 0 ? concat(b, parts, dim) : all[0];
}

const withRank = (b: Builder, x: Value, rank: number): Value => unsqueeze(b, x, range(Math.max(rank - x.rank, 0)));

const PAD_MODES = { constant: 'constant', reflect: 'reflect', replicate: 'edge', circular: 'wrap' } as const;

/** The amounts are in pairs, from the last axis back. */
export function pad(b: Builder, x: Value, amounts: readonly Size[], mode = 'constant', value: Scalar = 0): Value {
  if (amounts.length % 2 !== 0 || amounts.length > 2 * x.rank)
    fail('ill-typed', `${amounts.length} pads do not fit ${x.rank} axes`);
  if (amounts.every((amount) => amount === 0)) return x;
  const side = (which: number) => range(x.rank).map((axis) => amounts[2 * (x.rank - 1 - axis) + which] ?? 0);
  const fill = isExactly(value, 0) ? undefined : asType(b, value, x.dtype);
  const padBy = (y: Value, pads: readonly Size[], how: string) =>
    b.op(ops.Pad, [y, vectorOf(b, pads), fill], { mode: chosen(PAD_MODES, how, 'padding mode') });
  const pads = [...side(0), ...side(1)];
  const crops = pads.map((amount) => (typeof amount === 'number' ? Math.min(amount, 0) : 0));
  if (mode === 'constant' || mode === 'circular' || crops.every((amount) => amount === 0)) return padBy(x, pads, mode);
  // PyTorch reflects what it then crops away, where ONNX crops first.
  return padBy(
    padBy(
      x,
      pads.map((amount, i) => (crops[i] < 0 ? 0 : amount)),
      mode,
    ),
    crops,
    'constant',
  );
}

export function roll(b: Builder, x: Value, shift: Size, axis: number): Value {
  const length = sizeOf(b, x, axis);
  if (length === 0) return x;
  const cut = minus(b, length, toSize(b, floorMod(b, sizeValue(b, shift), sizeValue(b, length))));
  return shapedLike(b, concat(b, [sliceAxis(b, x, axis, cut, length), sliceAxis(b, x, axis, 0, cut)], axis), x);
}

function tile(b: Builder, x: Value, counts: readonly Size[]): Value {
  const all = [...repeat<Size>(1, Math.max(x.rank - counts.length, 0)), ...counts];
  const wide = withRank(b, x, all.length);
  return all.every((count) => count === 1) ? wide : b.op(ops.Tile, [wide, vectorOf(b, all)]);
}

/** Each position, as often as `counts` says. */
function repeatedPositions(b: Builder, counts: Value): Value {
  const ends = b.op(ops.CumSum, [counts, 0]);
  const places = countTo(b, b.op(ops.ReduceSum, [counts], { keepdims: false }), 1);
  return b.op(ops.ReduceSum, [ops.castTo(b, b.op(ops.LessOrEqual, [ends, places]), 'int64'), [1]], { keepdims: false });
}

/** For an operator on images that takes any number of axes before the channels. */
function onImages(b: Builder, x: Value, work: (images: Value) => Value): Value {
  if (x.rank === 4) return work(x);
  const sizes = sizesOf(b, x);
  const y = work(reshape(b, x, [productOf(b, sizes.slice(0, -3)), ...sizes.slice(-3)]));
  return reshape(b, y, [...sizes.slice(0, -3), ...sizesOf(b, y).slice(1)]);
}

const triangle = (name: string, upper: boolean): Row =>
  linearRow(name, 'Tensor self, SymInt diagonal=0', ({ b, self, diagonal }) =>
    b.op(ops.Trilu, [self, diagonal], { upper }),
  );

function diagonalMatrices(b: Builder, x: Value, offset: number): Value {
  const positions = countTo(b, sizeOf(b, x, -1));
  const isDiagonal = b.op(ops.Equal, [unsqueeze(b, positions, [1]), positions]);
  const square = b.op(ops.Where, [isDiagonal, unsqueeze(b, x, [-1]), 0]);
  const above = Math.max(offset, 0);
  const below = Math.max(-offset, 0);
  return pad(b, square, [above, below, below, above]);
}

export const SHAPES: readonly Row[] = [
  linearRow('clone', 'Tensor self', ({ self }) => self),
  linearRow('copy', 'Tensor self, Operand src, bool non_blocking=False', ({ b, self, src }) =>
    expandedLike(b, asType(b, src, self.dtype), self),
  ),
  linearRow('cat concat concatenate', 'Tensor[] tensors, int dim=0', ({ b, tensors, dim }) => cat(b, tensors, dim)),
  linearRow('stack', 'Tensor[] tensors, int dim=0', ({ b, tensors, dim }) => stack(b, alike(b, tensors), dim)),
  row('cat concat concatenate', 'Sequence tensors, int dim=0', ({ b, tensors, dim }) =>
    b.op(ops.ConcatFromSequence, [tensors.read(b)], { axis: dim }),
  ),
  row('stack', 'Sequence tensors, int dim=0', ({ b, tensors, dim }) =>
    b.op(ops.ConcatFromSequence, [tensors.read(b)], { axis: dim, new_axis: true }),
  ),
  linearRow('hstack', 'Tensor[] tensors', ({ b, tensors }) =>
    cat(
      b,
      tensors.map((x) => withRank(b, x, 1)),
      tensors[0]?.rank > 1 ? 1 : 0,
    ),
  ),
  linearRow('vstack', 'Tensor[] tensors', ({ b, tensors }) =>
    cat(
      b,
      tensors.map((x) => withRank(b, x, 2)),
      0,
    ),
  ),

  linearRow('repeat', 'Tensor self, SymInt[] repeats', ({ b, self, repeats }) => tile(b, self, repeats)),
  linearRow('tile', 'Tensor self, SymInt[] dims', ({ b, self, dims }) => tile(b, self, dims)),
  linearRow('repeat_interleave', 'Tensor self, SymInt repeats, int? dim=None, *, SymInt? output_size=None', (call) => {
    const { b, self, repeats, dim } = call;
    const x = dim === undefined ? reshape(b, self, [-1]) : self;
    const axis = axisOf(x, dim ?? 0);
    const sizes = sizesOf(b, x);
    const copies = b.op(ops.Expand, [
      unsqueeze(b, x, [axis + 1]),
      vectorOf(b, repeat<Size>(1, x.rank + 1).with(axis + 1, repeats)),
    ]);
    return reshape(b, copies, sizes.with(axis, times(b, sizes[axis], repeats)));
  }),
  linearRow('repeat_interleave', 'Tensor self, Index repeats, int? dim=None, *, SymInt? output_size=None', (call) => {
    const { b, self, repeats, dim } = call;
    const x = dim === undefined ? reshape(b, self, [-1]) : self;
    const axis = axisOf(x, dim ?? 0);
    const counts = b.op(ops.Expand, [ops.castTo(b, repeats, 'int64'), vectorOf(b, [sizeOf(b, x, axis)])]);
    return b.op(ops.Gather, [x, repeatedPositions(b, counts)], { axis });
  }),
  row('repeat_interleave', 'Index repeats, *, SymInt? output_size=None', ({ b, repeats }) =>
    ops.castTo(b, repeatedPositions(b, ops.castTo(b, repeats, 'int64')), repeats.dtype),
  ),
  linearRow('flip', 'Tensor self, int[] dims', ({ b, self, dims }) => {
    const each = (entry: bigint) => dims.map(() => entry);
    if (dims.length === 0 || self.rank === 0) return self;
    return b.op(ops.Slice, [self, each(-1n), each(-(2n ** 63n)), dims, each(-1n)]);
  }),
  linearRow('roll', 'Tensor self, SymInt[1] shifts, int[1] dims=[]', ({ b, self, shifts, dims }) =>
    dims.length === 0
      ? reshape(b, roll(b, reshape(b, self, [-1]), shifts[0], 0), sizesOf(b, self))
      : dims.reduce((x, dim, i) => roll(b, x, shifts[i], axisOf(x, dim)), self),
  ),

  linearRow('pad', 'Tensor self, SymInt[] pad, str mode="constant", Scalar? value=None', (call) =>
    pad(call.b, call.self, call.pad, call.mode, call.value),
  ),
  linearRow('constant_pad_nd', 'Tensor self, SymInt[] pad, Scalar value=0', (call) =>
    pad(call.b, call.self, call.pad, 'constant', call.value),
  ),
  ...[1, 2, 3].flatMap((rank) =>
    Object.entries({ reflection: 'reflect', replication: 'replicate' }).map(([name, mode]) =>
      linearRow(`${name}_pad${rank}d`, 'Tensor self, SymInt[] padding', ({ b, self, padding }) =>
        pad(b, self, padding, mode),
      ),
    ),
  ),

  triangle('triu', true),
  triangle('tril', false),
  linearRow('diag_embed', 'Tensor self, int offset=0, int dim1=-2, int dim2=-1', ({ b, self, offset, dim1, dim2 }) => {
    const matrices = diagonalMatrices(b, self, offset);
    const axes = [dim1, dim2].map((axis) => axisOf(matrices, axis));
    const others = range(self.rank - 1);
    return transpose(
      b,
      matrices,
      range(matrices.rank).map((axis) =>
        axes.includes(axis) ? self.rank - 1 + axes.indexOf(axis) : (others.shift() as number),
      ),
    );
  }),
  linearRow('diag', 'Tensor self, int diagonal=0', ({ b, self, diagonal: offset }) =>
    self.rank === 1 ? diagonalMatrices(b, self, offset) : diagonal(b, self, offset, [0, 1]),
  ),

  row('pixel_shuffle', 'Tensor self, int upscale_factor', ({ b, self, upscale_factor }) =>
    onImages(b, self, (x) => b.op(ops.DepthToSpace, [x], { blocksize: upscale_factor, mode: 'CRD' })),
  ),
  row('pixel_unshuffle', 'Tensor self, int downscale_factor', ({ b, self, downscale_factor }) =>
    onImages(b, self, (x) => b.op(ops.SpaceToDepth, [x], { blocksize: downscale_factor, mode: 'CRD' })),
  ),
  row('channel_shuffle', 'Tensor self, SymInt groups', ({ b, self, groups }) => {
    const [batch, channels, ...rest] = sizesOf(b, self);
    const grouped = reshape(b, self, [batch, groups, over(b, channels, groups), ...rest]);
    return reshape(b, transpose(b, grouped, range(grouped.rank).with(1, 2).with(2, 1)), [batch, channels, ...rest]);
  }),
];
