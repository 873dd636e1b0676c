// What is settled before a product's loops are written: the order of its depth, its tile, and its panels.
import { permute, sum } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Shape } from '../../../ir/types.ts';
import type { Index } from '../../../loop-ir/indices.ts';
import type { Machine, Tile } from '../../../loop-ir/machine.ts';
import type { Bindings } from '../../../loop-ir/transform.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import { type Epilogue, extentsOf, type ProductKernel, withRole } from '../../fuse/kernel.ts';
import { denseView, estimate, orderOf, rowOf, type View } from '../../memory/view.ts';
import type { KernelContext } from '../context.ts';
import { asPanels } from './panels.ts';

/** A batch of matrix products, ready for its loops. */
export interface Gemm extends KernelContext {
  readonly batch: Shape;
  readonly rows: Shape;
  /** In the order in which it is walked. */
  readonly depth: Shape;
  readonly columns: Dim;
  /** The shape of a whole tile. A panel is as wide. */
  readonly tile: Tile;
  /** Of shape [...batch, ...rows, ...depth]. */
  readonly left: View;
  /** Of shape [...batch, panels, ...depth, panel width]. */
  readonly panels: View;
  readonly paired: boolean;
  /** Where the sums of columns that fill no vector wait to be stored. */
  readonly spill: View;
  readonly epilogue: Epilogue;
  /** The values of the epilogue's counters for one sum. */
  pointAt(batch: Index, row: Index, column: Dim): Bindings;
}

/** How many multiply-adds of vectors are in flight at once. */
const IN_FLIGHT = 8;
/** What a pass of a loop costs besides its work, in such multiply-adds. */
const LOOP_COST = 2;

/** The tile that covers a result in the fewest steps, and then with the fewest spare columns. */
function chooseTile({ tiles, lanes }: Machine, rows: Dim, columns: Dim): Tile {
  const pieces = (length: number, size: number) => [
    { count: Math.floor(length / size), size },
    { count: Math.sign(length % size), size: length % size },
  ];
  const stepCost = (height: number, width: number) => Math.max(height * width, height + width, IN_FLIGHT) + LOOP_COST;
  const cost = (tile: Tile) => {
    const down = pieces(estimate(rows), tile.rows);
    const across = pieces(Math.ceil(estimate(columns) / lanes), tile.vectors);
    return sum(down.flatMap((a) => across.map((b) => a.count * b.count * stepCost(a.size, b.size))));
  };
  const padding = (tile: Tile) => dim.mod(-estimate(columns), tile.vectors * lanes) as number;
  return tiles.toSorted((a, b) => cost(a) - cost(b) || padding(a) - padding(b))[0];
}

/** Each part of a kernel has a row of its own, in cache lines of its own. */
function allocateSpill({ memory, part }: KernelContext, { buffer }: View, width: number): View {
  const shape = [dim.intervalOf(part)[1] + 1, Math.max(width, ALIGNMENT / 4)];
  return rowOf(denseView(memory.allocate(buffer.dtype, shape), shape), part);
}

/** It may add a kernel that packs the right factor. */
export function planGemm(context: KernelContext, { axes, expression, epilogue }: ProductKernel): Gemm {
  const kept = (['batch', 'row', 'column'] as const).map((role) => withRole(axes, role));
  const [batch, rows, [columns]] = kept.map(extentsOf);
  const resultAxes = kept.flat();

  // The depth is walked in the order in which the left factor lies. The right one is packed to match.
  const order = orderOf(expression.left.strides.slice(batch.length + rows.length));
  const reordered = (view: View, start: number): View => ({
    ...view,
    strides: view.strides.toSpliced(start, order.length, ...permute(view.strides.slice(start), order)),
  });
  const depth = permute(extentsOf(withRole(axes, 'reduce')), order);
  const left = reordered(expression.left, batch.length + rows.length);
  const right = reordered(expression.right, batch.length);

  const tile = chooseTile(context.machine, dim.product(rows), columns);
  const width = tile.vectors * context.machine.lanes;
  return {
    ...context,
    batch,
    rows,
    depth,
    columns,
    tile,
    left,
    panels: asPanels(context, { view: right, batch, depth, columns, width }, dim.product(rows)),
    paired: expression.paired,
    spill: allocateSpill(context, left, width),
    epilogue,
    pointAt: (inBatch, row, column) =>
      new Map([...inBatch, ...row, column].map((position, i) => [resultAxes[i].counter, position])),
  };
}
