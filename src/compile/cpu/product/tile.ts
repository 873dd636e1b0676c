// One register tile of a product: its sums start at zero, run over the whole depth, and go through the epilogue.
import { range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { unflatten } from '../../../loop-ir/indices.ts';
import { type Lanes, lanesOf } from '../../../loop-ir/vectorize.ts';
import { accessAt } from '../../memory/view.ts';
import { emitEpilogue, emitEpilogues } from '../epilogue.ts';
import { withMask } from '../loops.ts';
import type { ResultTile } from '../tiles.ts';
import { accumulate, type Sums } from './accumulate.ts';
import { spareLanes, type TilePlace, vectorsIn } from './place.ts';
import type { Gemm } from './plan.ts';

export function emitTile(gemm: Gemm, place: TilePlace): void {
  const zero = () => gemm.code.variable(e.literal(gemm.spill.buffer.dtype, 0, gemm.machine.lanes));
  const sums = place.rows.map(() => range(vectorsIn(gemm, place.strip)).map(zero));
  accumulate(gemm, place, sums);
  storeSums(gemm, place, sums);
}

/** Spare columns are stored under a mask. Without masks they are spilled, and finished one by one. */
function storeSums(gemm: Gemm, { batch, firstRow, rows, strip }: TilePlace, sums: Sums): void {
  const { code, machine, epilogue, spill } = gemm;
  const width = machine.lanes;
  const spareVectors = range(sums[0].length - strip.vectors, strip.vectors);
  const rowAt = (r: Dim) => (typeof r === 'number' ? rows[r] : unflatten(dim.add(firstRow, r), gemm.rows));
  const pointAt = (r: Dim, v: Dim, lane: Dim) =>
    gemm.pointAt(batch, rowAt(r), dim.dot([strip.panel, v, lane], [width * gemm.tile.vectors, width, 1]));
  const storeVectors = (first: number, count: number, lanes: Lanes) => {
    const tile: ResultTile = {
      shape: [rows.length, count],
      pointAt: ([r, v]) => pointAt(r, dim.add(first, v), lanes.symbol),
    };
    const totals = sums.flatMap((row) => row.slice(first, first + count));
    emitEpilogues(gemm, epilogue, tile, totals, width > 1 ? lanes : undefined);
  };
  const storeSpilled = (r: number) => {
    for (const [i, v] of spareVectors.entries()) code.store(accessAt(spill, [i * width]), sums[r][v]);
    code.parallel(strip.spare, (i) =>
      emitEpilogue(code, epilogue, pointAt(r, strip.vectors, i), e.load(accessAt(spill, [i]))),
    );
  };

  const allLanes = lanesOf(machine);
  storeVectors(0, strip.vectors, allLanes);
  if (!machine.maskedAccess) for (const r of rows.keys()) storeSpilled(r);
  else for (const v of spareVectors) withMask(gemm, spareLanes(strip, v, width), (lanes) => storeVectors(v, 1, lanes));
}
