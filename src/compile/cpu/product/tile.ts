// One register tile of a product: its sums start at zero, run over the whole depth, and go through the epilogue.
import { range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Access, Expr, Variable } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { flatten, type Index } from '../../../loop-ir/indices.ts';
import { type Bindings, bind } from '../../../loop-ir/transform.ts';
import { type Lanes, lanesOf } from '../../../loop-ir/vectorize.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { accessAt } from '../../memory/view.ts';
import { emitEpilogue } from '../epilogue.ts';
import { loopsOver, nest, withMask } from '../loops.ts';
import type { Gemm } from './plan.ts';

/** Some neighbouring columns, from the start of a panel: whole vectors, and then a few more. */
export interface Strip {
  readonly panel: Dim;
  readonly vectors: number;
  readonly spare: Dim;
}

/** The sums that one tile holds. */
export interface TilePlace {
  readonly batch: Index;
  readonly rows: readonly Index[];
  readonly strip: Strip;
  /** Set where a block of tiles uses the strip, one after another. */
  readonly inBlock?: { readonly position: Dim; readonly length: number };
}

/** By row, and then by vector. */
type Sums = readonly (readonly Variable[])[];

export function emitTile(gemm: Gemm, place: TilePlace): void {
  const { lanes } = gemm.machine;
  const { vectors, spare } = place.strip;
  const spareVectors = typeof spare === 'number' ? Math.ceil(spare / lanes) : gemm.tile.vectors;
  const zero = () => gemm.code.variable(e.literal(gemm.left.buffer.dtype, 0, lanes));
  const sums = place.rows.map(() => range(vectors + spareVectors).map(zero));
  accumulate(gemm, place, sums);
  storeSums(gemm, place, sums);
}

/** How many of a strip's spare columns lie in its vector `v`. */
const spareLanes = ({ vectors, spare }: Strip, v: number, lanes: number): Dim =>
  dim.clamp(dim.sub(spare, (v - vectors) * lanes), 0, lanes);

function accumulate(gemm: Gemm, place: TilePlace, sums: Sums): void {
  const { code, machine, panels, tile } = gemm;
  const { lanes } = machine;
  const { batch, rows, strip } = place;
  const depth = axesOver(gemm.depth, 'reduce');
  const step = countersOf(depth);
  const lefts = rows.map((row) => accessAt(gemm.left, [...batch, ...row, ...step]));
  // Weights are padded to whole panels, and any other factor may end with its last column.
  const masked = machine.maskedAccess && !panels.buffer.constant;
  const rights = sums[0].map((_, v) => {
    const panel = dim.add(strip.panel, Math.floor(v / tile.vectors));
    const active = masked && v >= strip.vectors ? spareLanes(strip, v, lanes) : undefined;
    return { ...accessAt(panels, [...batch, panel, ...step, (v % tile.vectors) * lanes]), active };
  });
  const coming = prefetchFor(gemm, place, step);

  nest(code, loopsOver(depth, [lefts[0].index, rights[0].index]), new Map(), (point) => {
    if (coming) code.prefetch(moved(coming, point));
    const column = lefts.map((access) => e.splat(e.load(moved(access, point)), lanes));
    const row = rights.map((access) => e.load(moved(access, point), lanes));
    addOuterProduct(gemm, sums, column, row);
  });
}

const moved = (access: Access, point: Bindings): Access => ({ ...access, index: bind(access.index, point) });

/** The shorter side is held in registers while the longer goes by. */
function addOuterProduct({ code, paired }: Gemm, sums: Sums, column: readonly Expr[], row: readonly Expr[]): void {
  const multiply = paired ? e.dotPairs : e.mul;
  const holdsRow = row.length <= column.length;
  const held = (holdsRow ? row : column).map((value) => code.variable(value));
  for (const [i, passing] of (holdsRow ? column : row).entries()) {
    const value = code.variable(passing);
    for (const [j, other] of held.entries()) {
      const total = holdsRow ? sums[i][j] : sums[j][i];
      code.assign(total, e.addProduct(total, multiply(value, other)));
    }
  }
}

/** The tiles of a block share the fetching of the next strip, so that the first does not wait for all of it. */
function prefetchFor(gemm: Gemm, { batch, strip, inBlock }: TilePlace, step: Index): Access | undefined {
  const { machine, panels } = gemm;
  if (!inBlock || !machine.prefetches || !panels.buffer.constant || strip.vectors !== gemm.tile.vectors)
    return undefined;
  const next = accessAt(panels, [...batch, dim.add(strip.panel, 1)]);
  const stepsTaken = flatten([inBlock.position, ...step], [inBlock.length, ...gemm.depth]);
  const pace = Math.min(Math.ceil((strip.vectors * machine.lanes) / inBlock.length), ALIGNMENT / 4);
  return { ...next, index: dim.add(next.index, dim.mul(stepsTaken, pace)) };
}

/** Spare columns are stored under a mask. Without masks they are spilled, and finished one by one. */
function storeSums(gemm: Gemm, { batch, rows, strip }: TilePlace, sums: Sums): void {
  const { code, machine, epilogue, spill } = gemm;
  const width = machine.lanes;
  const spareVectors = range(sums[0].length - strip.vectors, strip.vectors);
  const pointAt = (r: number, v: number, lane: Dim) =>
    gemm.pointAt(batch, rows[r], dim.sum([dim.mul(strip.panel, width * gemm.tile.vectors), v * width, lane]));
  const storeVector = (r: number, v: number, lanes: Lanes) =>
    emitEpilogue(code, epilogue, pointAt(r, v, lanes.symbol), sums[r][v], width > 1 ? lanes : undefined);
  const storeSpilled = (r: number) => {
    for (const [i, v] of spareVectors.entries()) code.store(accessAt(spill, [i * width]), sums[r][v]);
    code.parallel(strip.spare, (i) =>
      emitEpilogue(code, epilogue, pointAt(r, strip.vectors, i), e.load(accessAt(spill, [i]))),
    );
  };

  const allLanes = lanesOf(machine);
  for (const r of rows.keys()) {
    for (const v of range(strip.vectors)) storeVector(r, v, allLanes);
    if (!machine.maskedAccess) storeSpilled(r);
  }
  if (!machine.maskedAccess) return;
  for (const v of spareVectors)
    withMask(gemm, spareLanes(strip, v, width), (lanes) => {
      for (const r of rows.keys()) storeVector(r, v, lanes);
    });
}
