// One register tile of a product: its sums start at zero, run over the whole depth, and go through the epilogue.
import { range } from '../../../base/arrays.ts';
import { DTYPES } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Access, Expr, Variable } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { flatten, type Index } from '../../../loop-ir/indices.ts';
import { bind } from '../../../loop-ir/transform.ts';
import { type Lanes, lanesOf } from '../../../loop-ir/vectorize.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { accessAt, estimate, shifted, type View } from '../../memory/view.ts';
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
  readonly prefetch?: Prefetch;
}

/** Weights that will be needed next. Some tiles fetch them in turns, so that none has to wait for them all. */
export interface Prefetch {
  readonly first: Access;
  readonly length: Dim;
  readonly turn: Dim;
  readonly turns: number;
}

/** By row, and then by vector. */
type Sums = readonly (readonly Variable[])[];

export function emitTile(gemm: Gemm, place: TilePlace): void {
  const { lanes } = gemm.machine;
  const { vectors, spare } = place.strip;
  const spareVectors = typeof spare === 'number' ? Math.ceil(spare / lanes) : gemm.tile.vectors;
  const zero = () => gemm.code.variable(e.literal(gemm.arithmetic.dtype, 0, lanes));
  const sums = place.rows.map(() => range(vectors + spareVectors).map(zero));
  accumulate(gemm, place, sums);
  storeSums(gemm, place, sums);
}

/** How many of a strip's spare columns lie in its vector `v`. */
const spareLanes = ({ vectors, spare }: Strip, v: number, lanes: number): Dim =>
  dim.clamp(dim.sub(spare, (v - vectors) * lanes), 0, lanes);

function accumulate(gemm: Gemm, place: TilePlace, sums: Sums): void {
  const { code, machine, depth, arithmetic } = gemm;
  const { batch, rows } = place;
  const outerAxes = axesOver(depth.slice(0, -1), 'reduce');
  const outer = countersOf(outerAxes);
  const lefts = rows.map((row) => shifted(gemm.left, [...batch, ...row, ...outer]));
  const loops = loopsOver(outerAxes, [lefts[0].offset, accessAt(gemm.panels, [...batch, 0, ...outer]).index]);

  nest(code, loops, new Map(), (point) =>
    inPieces(code, depth[outer.length], arithmetic.terms, (word, count) => {
      const step = [...outer.map((counter) => bind(counter, point)), word];
      const first = dim.mul(word, arithmetic.terms);
      const column = lefts.map((left) => leftWord({ ...left, offset: bind(left.offset, point) }, first, count));
      if (place.prefetch && machine.prefetches) fetchShare(gemm, place.prefetch, step);
      const row = range(sums[0].length).map((v) => rightVector(gemm, place, step, v));
      addOuterProduct(
        gemm,
        sums,
        column.map((value) => e.splat(value, machine.lanes)),
        row,
      );
    }),
  );
}

/** Goes over a length in pieces of a size, and a last one that may be shorter. The length is fixed unless the size is 1. */
function inPieces(code: Code, length: Dim, size: number, visit: (piece: Dim, count: number) => void): void {
  const whole = dim.floorDiv(length, size);
  const rest = Number(dim.mod(length, size));
  code.repeat(whole, (piece) => visit(piece, size));
  if (rest > 0) visit(whole, rest);
}

/** Some elements of a row's run, as one lane holds them. Nothing is read past the last. */
function leftWord({ buffer, offset, strides }: View, first: Dim, count: number): Expr {
  const stride = strides[strides.length - 1];
  const at = (i: number): Access => ({ buffer, index: dim.add(offset, dim.mul(dim.add(first, i), stride)) });
  const { bits } = DTYPES[buffer.dtype];
  if (bits === 32) return e.load(at(0));
  if (count * bits === 32 && stride === 1) return e.loadWord(at(0));
  const field = (i: number) => e.cast(e.bitcast(e.load(at(i)), bits === 8 ? 'uint8' : 'uint16'), 'int32');
  return range(count - 1, 1).reduce((word, i) => e.or(word, e.shl(field(i), i * bits)), field(0));
}

/** Weights are padded to whole panels, and any other factor may end with its last column. */
function rightVector({ machine, panels, tile }: Gemm, { batch, strip }: TilePlace, step: Index, v: number): Expr {
  const { lanes } = machine;
  const panel = dim.add(strip.panel, Math.floor(v / tile.vectors));
  const isMasked = machine.maskedAccess && !panels.buffer.constant && v >= strip.vectors;
  const access = accessAt(panels, [...batch, panel, ...step, (v % tile.vectors) * lanes]);
  return e.load({ ...access, active: isMasked ? spareLanes(strip, v, lanes) : undefined }, lanes);
}

/** The shorter side is held in registers while the longer goes by. */
function addOuterProduct({ code, arithmetic }: Gemm, sums: Sums, column: readonly Expr[], row: readonly Expr[]): void {
  const holdsRow = row.length <= column.length;
  const held = (holdsRow ? row : column).map((value) => code.variable(value));
  for (const [i, passing] of (holdsRow ? column : row).entries()) {
    const value = code.variable(passing);
    for (const [j, other] of held.entries()) {
      const total = holdsRow ? sums[i][j] : sums[j][i];
      code.assign(
        total,
        holdsRow ? arithmetic.accumulate(total, value, other) : arithmetic.accumulate(total, other, value),
      );
    }
  }
}

/** At most a cache line in each step. */
function fetchShare({ code, depth, arithmetic }: Gemm, { first, length, turn, turns }: Prefetch, step: Index): void {
  const steps = [turns, ...depth.with(-1, dim.ceilDiv(depth[depth.length - 1], arithmetic.terms))];
  const pace = Math.min(Math.ceil(estimate(length) / estimate(dim.product(steps))), ALIGNMENT / 4);
  code.prefetch({ ...first, index: dim.add(first.index, dim.mul(flatten([turn, ...step], steps), pace)) });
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
