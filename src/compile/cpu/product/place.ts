// Where a tile lies in a product, and the vectors of the right factor that it reads.
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Access, Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { Index } from '../../../loop-ir/indices.ts';
import { lanesOf, vectorize } from '../../../loop-ir/vectorize.ts';
import { accessAt, type View } from '../../memory/view.ts';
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
  /** Counted over all the axes of the rows. */
  readonly firstRow: Dim;
  readonly rows: readonly Index[];
  readonly strip: Strip;
  readonly prefetch?: Prefetch;
}

/** Weights that will be needed next. Some tiles fetch them in turns, so that none has to wait for them all. */
export interface Prefetch {
  readonly first: Access;
  readonly length: Dim;
  readonly turn: Dim;
  readonly turns: number;
}

/** With those that its spare columns take. */
export const vectorsIn = ({ machine, tile }: Gemm, { vectors, spare }: Strip): number =>
  vectors + (typeof spare === 'number' ? Math.ceil(spare / machine.lanes) : tile.vectors);

/** How many of a strip's spare columns lie in its vector `v`. */
export const spareLanes = ({ vectors, spare }: Strip, v: number, lanes: number): Dim =>
  dim.clamp(dim.sub(spare, (v - vectors) * lanes), 0, lanes);

export type StripPlace = Pick<TilePlace, 'batch' | 'strip'>;

/** Where a strip's vector `v` starts, in a line of panels or of their scales. */
export function vectorIn({ machine, tile }: Gemm, panels: View, { batch, strip }: StripPlace, line: Index, v: number) {
  const panel = dim.add(strip.panel, Math.floor(v / tile.vectors));
  return accessAt(panels, [...batch, panel, ...line, (v % tile.vectors) * machine.lanes]);
}

/** Weights are padded to whole panels, and any other factor may end with its last column. Bytes are widened. */
export function loadVector(gemm: Gemm, panels: View, place: StripPlace, line: Index, v: number): Expr {
  const { machine } = gemm;
  const access = vectorIn(gemm, panels, place, line, v);
  if (e.isNarrow(panels.buffer.dtype)) {
    const lanes = lanesOf(machine);
    const element = e.cast(e.load({ ...access, index: dim.add(access.index, lanes.symbol) }), 'int32');
    return machine.lanes > 1 ? vectorize(element, lanes) : element;
  }
  const isMasked = machine.maskedAccess && !panels.buffer.constant && v >= place.strip.vectors;
  return e.load({ ...access, active: isMasked ? spareLanes(place.strip, v, machine.lanes) : undefined }, machine.lanes);
}
