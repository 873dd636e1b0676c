// What is settled before a product's loops are written: the order of its depth, its tile, and its panels.
import { permute, range } from '../../../base/arrays.ts';
import type { Tensor } from '../../../base/tensor.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Shape } from '../../../ir/types.ts';
import { type Arithmetic, FLOATS, sumType } from '../../../loop-ir/arithmetic.ts';
import type { Index } from '../../../loop-ir/indices.ts';
import type { Machine, Tile } from '../../../loop-ir/machine.ts';
import type { Bindings } from '../../../loop-ir/transform.ts';
import {
  arithmeticOf,
  type Epilogue,
  extentsOf,
  type Factors,
  type ProductKernel,
  withRole,
} from '../../fuse/kernel.ts';
import { estimate, isKnownAhead, orderOf, type View, withRun } from '../../memory/view.ts';
import type { Panels } from '../../weights/packing.ts';
import { allocateScratch, type KernelContext } from '../context.ts';
import { isAtLeast } from '../loops.ts';
import { asPanels } from './panels.ts';

/** A batch of matrix products, ready for its loops. */
export interface Gemm extends KernelContext {
  readonly batch: Shape;
  readonly rows: Shape;
  /** In the order in which it is walked. Its last axis is as long a run as the factors have at even steps. */
  readonly depth: Shape;
  readonly columns: Dim;
  /** The shape of a whole tile. A panel is as wide. */
  readonly tile: Tile;
  /** Of shape [...batch, ...rows, ...depth]. */
  readonly left: View;
  /** Of shape [...batch, panels, ...depth, panel width], with the last axis of the depth counted in words. */
  readonly panels: View;
  /** What those take, if they are weights. */
  readonly panelBytes?: number;
  /** Set where those hold the levels of float32 weights. */
  readonly encoded?: Omit<Panels, 'words'>;
  readonly leftBlocks?: Factors['leftBlocks'];
  readonly arithmetic: Arithmetic;
  /** Where the sums of columns that fill no vector wait to be stored. */
  readonly spill: View;
  readonly epilogue: Epilogue;
  /** 1 where the strips are taken from the last to the first. */
  readonly isBackwards?: Dim;
  /** The values of the epilogue's counters for one sum. */
  pointAt(batch: Index, row: Index, column: Dim): Bindings;
}

/** How many multiply-adds of vectors are in flight at once. */
export const IN_FLIGHT = 8;
/** What a pass of a loop costs besides its work, in such multiply-adds. */
const LOOP_COST = 2;

/** What one step of the depth costs a tile. */
export const stepCost = (height: number, width: number): number =>
  Math.max(height * width, height + width, IN_FLIGHT) + LOOP_COST;

/** What rows that are left over cost besides their sums, counted in rows: their kernel reads all the panels again. */
const leftOverCost = (lanes: number): number => lanes / 8;
/** It is worth computing this share of the rows twice, to save the code of that kernel. */
const NEGLIGIBLE = 1 / 64;

/** How many rows are left to a kernel of their own. Where that is none, the last tile steps back to end with the rows. */
export function leftOverRows(rows: Dim, height: number, lanes: number): Dim {
  const rest = dim.mod(rows, height);
  if (typeof rows === 'number' && typeof rest === 'number')
    return rows < height || height - rest > Math.max(rows * NEGLIGIBLE, leftOverCost(lanes)) ? rest : 0;
  // They are then taken one by one.
  const few = Math.floor(height / (1 + leftOverCost(lanes)));
  return dim.mul(rest, dim.max(isAtLeast(height - 1, rows), isAtLeast(few, rest)));
}

/** The tile that covers a result in the fewest steps, and then with the fewest spare columns. */
function chooseTile(tiles: readonly Tile[], lanes: number, rows: Dim, columns: Dim): Tile {
  const vectors = Math.ceil(estimate(columns) / lanes);
  const stepsAcross = (height: number, tile: Tile) => {
    const rest = vectors % tile.vectors;
    return Math.floor(vectors / tile.vectors) * stepCost(height, tile.vectors) + (rest && stepCost(height, rest));
  };
  const cost = (tile: Tile) => {
    const leftOver = Number(leftOverRows(estimate(rows), tile.rows, lanes));
    const whole = Math.ceil((estimate(rows) - leftOver) / tile.rows);
    return (
      whole * stepsAcross(tile.rows, tile) + (leftOver && stepsAcross(leftOver, tile) + leftOverCost(lanes) * vectors)
    );
  };
  const padding = (tile: Tile) => dim.mod(-estimate(columns), tile.vectors * lanes) as number;
  // A lower tile may come out even.
  const lowered = (tile: Tile) =>
    typeof rows === 'number' && rows > tile.rows ? { ...tile, rows: tile.rows - 1 } : [];
  return [...tiles, ...tiles.flatMap(lowered)].sort((a, b) => cost(a) - cost(b) || padding(a) - padding(b))[0];
}

/** Weights are padded to whole panels, by no more than this share where narrower ones avoid it. */
const MOST_PADDING = 0.1;

/** A tile spans as many panels as it has registers for, so it is no narrower over these. */
function withLessPadding(tile: Tile, { lanes, vectorsFor }: Machine, columns: Dim): Tile {
  const padding = Number(dim.mod(-Math.ceil(estimate(columns) / lanes), tile.vectors)) * lanes;
  const isWasteful = lanes > 1 && typeof columns === 'number' && padding > MOST_PADDING * columns;
  return isWasteful && vectorsFor(tile.rows) === tile.vectors ? { ...tile, vectors: 1 } : tile;
}

/** How many of the last axes can be walked as one, with each of these lists of strides. */
function runLength(depth: Shape, walks: readonly Index[]): number {
  const moving = range(depth.length).filter((axis) => depth[axis] !== 1);
  const breaksAfter = (axis: number, i: number) =>
    i + 1 < moving.length &&
    walks.some((strides) => strides[axis] !== dim.mul(strides[moving[i + 1]], depth[moving[i + 1]]));
  return depth.length - 1 - (moving.findLast(breaksAfter) ?? -1);
}

/** Tiles that decode have fewer registers for sums, so their panels are narrower. */
const ENCODED_VECTORS = 2;

function tilesFor({ tiles, byteTiles }: Machine, { left, right }: Factors): readonly Tile[] {
  if (right.buffer.encoded) return [{ rows: tiles[0].rows, vectors: Math.min(tiles[0].vectors, ENCODED_VECTORS) }];
  return sumType(left.buffer.dtype) === 'int32' ? byteTiles : tiles;
}

/** For a caller that reads the panels itself. Encoded weights are decoded ahead. */
export function planGemm(context: KernelContext, kernel: ProductKernel): Gemm {
  const { right } = kernel.expression;
  const buffer = right.buffer.encoded ? context.memory.weights(right.buffer.constant as Tensor) : right.buffer;
  return planProduct(context, { ...kernel, expression: { ...kernel.expression, right: { ...right, buffer } } });
}

/** It may add a kernel that packs the right factor. `tiles` are those to choose from, in place of the machine's. */
export function planProduct(context: KernelContext, kernel: ProductKernel, tiles?: readonly Tile[]): Gemm {
  const { axes, expression, epilogue } = kernel;
  const kept = (['batch', 'row', 'column'] as const).map((role) => withRole(axes, role));
  const [batch, rows, [columns]] = kept.map(extentsOf);
  const resultAxes = kept.flat();

  // The depth is walked in the order in which the left factor lies. The right one is packed to match.
  const order = orderOf(expression.left.strides.slice(batch.length + rows.length));
  const reordered = (view: View, start: number): View => ({
    ...view,
    strides: view.strides.toSpliced(start, order.length, ...permute(view.strides.slice(start), order)),
  });
  const ordered = permute(extentsOf(withRole(axes, 'reduce')), order);
  const left = reordered(expression.left, batch.length + rows.length);
  const right = reordered(expression.right, batch.length);
  const runAxes = runLength(ordered, [
    left.strides.slice(batch.length + rows.length),
    // Weights that are packed ahead can be made to lie in any way.
    ...(isKnownAhead(right, [...batch, ...ordered, columns]) ? [] : [right.strides.slice(batch.length, -1)]),
  ]);
  const outer = ordered.length - runAxes;
  const depth = [...ordered.slice(0, outer), dim.product(ordered.slice(outer))];

  const { machine } = context;
  const chosen = chooseTile(tiles ?? tilesFor(machine, expression), machine.lanes, dim.product(rows), columns);
  const tile = right.buffer.constant && !tiles ? withLessPadding(chosen, machine, columns) : chosen;
  const width = tile.vectors * machine.lanes;
  const factor = { view: right, batch, depth: ordered, runAxes, columns, width };
  const { words, ...held } = asPanels(context, factor, dim.product(rows));
  return {
    ...context,
    batch,
    rows,
    depth,
    columns,
    tile,
    left: withRun(left, batch.length + rows.length + outer, ordered.slice(outer)),
    panels: words,
    panelBytes: words.buffer.constant?.byteLength,
    encoded: held.dtype === right.buffer.dtype ? undefined : held,
    leftBlocks: expression.leftBlocks,
    arithmetic: arithmeticOf(expression) ?? FLOATS,
    spill: allocateScratch(context, sumType(right.buffer.dtype), [width]),
    epilogue,
    pointAt: (inBatch, row, column) =>
      new Map([...inBatch, ...row, column].map((position, i) => [resultAxes[i].counter, position])),
  };
}
