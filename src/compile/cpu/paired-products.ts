// Products of bytes on a microcontroller, which multiplies two pairs of 16-bit halves at once. Widening bytes to halves
// costs as much as multiplying them, so a tile's rows are widened once, for all the columns:
//
//   rows      | x[0][0] x[0][1] | x[1][0] x[1][1] | … | x[0][2] x[0][3] | …   a word is two halves, and two are loaded at once
//   weights   | w[0][0] w[0][1] w[1][0] w[1][1] | w[2][0] …                a word is four bytes
//
// The even bytes of a word of weights are two steps of one column, and the odd bytes are those of the next.
import { permute, range } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { staticShape } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { flatten, type Index, unflatten } from '../../loop-ir/indices.ts';
import { countersOf, extentsOf, type ProductKernel, withRole } from '../fuse/kernel.ts';
import { accessAt, constantOf, denseView, orderOf, type View } from '../memory/view.ts';
import { allocateScratch, type KernelContext } from './context.ts';
import { emitEpilogue } from './epilogue.ts';
import { startOfStep } from './loops.ts';

/** With two columns, its sums and factors take twelve registers. */
const TILE_ROWS = 4;
const COLUMN_DOTS = ['dotEvenBytes', 'dotOddBytes'] as const;
/** The most pairs of steps that are written out in the loop over the depth. */
const MAX_UNROLLED = 32;
/** The widened rows of a deeper product would take much of a microcontroller's memory. */
const MAX_DEPTH = 1024;

/** A product's depth, as runs of bytes that lie at even steps in its left factor. A run is padded to whole pairs. */
interface Depth {
  /** The axes around a run, and their strides. */
  readonly outer: readonly number[];
  readonly strides: Index;
  readonly run: number;
  readonly step: Dim;
  readonly pairs: number;
}

function depthOf(extents: readonly number[], strides: Index): Depth {
  let axis = extents.length - 1;
  const step = strides[axis];
  let run = extents[axis];
  while (axis > 0 && (extents[axis - 1] === 1 || strides[axis - 1] === dim.mul(step, run))) run *= extents[--axis];
  const outer = extents.slice(0, axis);
  return { outer, strides: strides.slice(0, axis), run, step, pairs: Number(dim.product(outer)) * Math.ceil(run / 2) };
}

/** From [batch, depth, columns] to words of [batch, columns / 2, pairs]. */
function packedWeights(weights: Tensor, { run, pairs }: Depth): Tensor {
  const [batch, depth, columns] = weights.dims;
  const values = weights.numbers();
  const perRun = Math.ceil(run / 2);
  return Tensor.generate('int32', [batch, columns / 2, pairs], (at) => {
    const pair = at % pairs;
    const column = 2 * (Math.floor(at / pairs) % (columns / 2));
    const inRun = 2 * (pair % perRun);
    const row = Math.floor(at / (pairs * (columns / 2))) * depth + Math.floor(pair / perRun) * run + inRun;
    const byte = (i: number) =>
      inRun + (i >> 1) < run ? values[(row + (i >> 1)) * columns + column + (i & 1)] & 255 : 0;
    return range(4).reduce((word, i) => word | (byte(i) << (8 * i)), 0);
  });
}

function widenRows({ code }: KernelContext, left: View, starts: Index, depth: Depth, halves: View): void {
  const { outer, strides, run, step } = depth;
  const perRun = Math.ceil(run / 2);
  code.forEach(outer, (index) => {
    const widen = (pair: Dim, count: number) => {
      const wordAt = (start: Dim) => {
        const [low, high] = range(count).map((i) => {
          const at = dim.dot([start, ...index, dim.add(dim.mul(pair, 2), i)], [1, ...strides, step]);
          return e.cast(e.load({ buffer: left.buffer, index: at }), 'int32');
        });
        return e.cast(e.cast(high ? e.or(e.and(low, 0xffff), e.shl(high, 16)) : low, 'uint32'), 'int64');
      };
      for (const couple of range(TILE_ROWS / 2)) {
        const [first, second] = starts.slice(2 * couple).map(wordAt);
        code.store(
          accessAt(halves, [flatten([...index, pair], [...outer, perRun]), couple]),
          e.or(first, e.shl(second, 32)),
        );
      }
    };
    code.repeat(Math.floor(run / 2), (pair) => widen(pair, 2));
    if (run % 2 === 1) widen(perRun - 1, 1);
  });
}

/** The sums of a tile, by row and column. `panel` is the index of its weights. */
function sumTile({ code }: KernelContext, halves: View, words: View, panel: Index, pairs: number): e.Expr[][] {
  const sums = range(TILE_ROWS).map(() => COLUMN_DOTS.map(() => code.variable(e.literal('int32', 0))));
  const takeSteps = (first: Dim, count: number) => {
    for (const pair of range(count).map((i) => dim.add(first, i))) {
      const word = code.variable(e.load(accessAt(words, [...panel, pair])));
      for (const couple of range(TILE_ROWS / 2)) {
        const both = code.variable(e.load(accessAt(halves, [pair, couple])));
        for (const [side, factor] of [both, e.shr(both, 32)].entries())
          for (const [i, total] of sums[2 * couple + side].entries())
            code.assign(total, e.dot(COLUMN_DOTS[i], e.cast(factor, 'int32'), word, total));
      }
    }
  };
  const length = Math.ceil(pairs / Math.ceil(pairs / MAX_UNROLLED));
  code.repeat(Math.floor(pairs / length), (i) => takeSteps(dim.mul(i, length), length));
  takeSteps(pairs - (pairs % length), pairs % length);
  return sums;
}

/** Schedules a product so, if that suits it and the machine. */
export function tryPairedProduct(
  context: KernelContext,
  { axes, expression: { left, right }, epilogue }: ProductKernel,
): boolean {
  const { code, memory, machine } = context;
  const [batch, rows, [column], reduced] = (['batch', 'row', 'column', 'reduce'] as const).map((role) =>
    withRole(axes, role),
  );
  const dims = staticShape(extentsOf([...batch, ...reduced, column]));
  const height = dim.product(extentsOf(rows));
  if (machine.lanes > 1 || left.buffer.dtype !== 'int8' || !dims || !dim.provedAtMost(TILE_ROWS, height)) return false;
  const extents = dims.slice(batch.length, -1);
  const [batches, length, columns] = [extentsOf(batch), extents, [column.extent]].map((sizes) =>
    Number(dim.product(sizes)),
  );
  const weights = length <= MAX_DEPTH && columns % 2 === 0 ? constantOf(right, dims) : undefined;
  if (weights?.dtype !== 'int8') return false;

  const strides = left.strides.slice(batch.length + rows.length);
  // An axis of one step could lie anywhere, and must not end a run.
  const order = orderOf(strides.map((stride, axis) => (extents[axis] === 1 ? 0 : stride)));
  const depth = depthOf(permute(extents, order), permute(strides, order));
  const inOrder = weights.transpose([
    ...range(batch.length),
    ...order.map((axis) => batch.length + axis),
    dims.length - 1,
  ]);
  const packed = packedWeights(inOrder.reshape([batches, length, columns]), depth);
  const words = denseView(memory.weights(packed), packed.dims);
  const halves = allocateScratch(context, 'int64', [depth.pairs, TILE_ROWS / 2]);

  const coverRows = (group: Dim, tile: Dim) => {
    const first = startOfStep(code, tile, TILE_ROWS, height);
    const places = range(TILE_ROWS).map((row) =>
      [...unflatten(group, extentsOf(batch)), ...unflatten(dim.add(first, row), extentsOf(rows))].map((i) =>
        code.symbol(e.size(i)),
      ),
    );
    const starts = places.map((place) => accessAt(left, place).index);
    widenRows(context, left, starts, depth, halves);
    code.repeat(columns / 2, (panel) => {
      const sums = sumTile(context, halves, words, [group, panel], depth.pairs);
      const counters = countersOf([...batch, ...rows, column]);
      for (const i of range(COLUMN_DOTS.length)) {
        for (const [row, place] of places.entries()) {
          const index = [...place, dim.add(dim.mul(panel, 2), i)];
          emitEpilogue(code, epilogue, new Map(counters.map((counter, axis) => [counter, index[axis]])), sums[row][i]);
        }
      }
    });
  };
  code.kernel('product', () =>
    code.parallel(batches, (group) => code.parallel(dim.ceilDiv(height, TILE_ROWS), (tile) => coverRows(group, tile))),
  );
  return true;
}
