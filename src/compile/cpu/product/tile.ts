// One register tile of a product: its sums start at zero, run over the whole depth, and go through the epilogue.
import { range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { type Lanes, lanesOf } from '../../../loop-ir/vectorize.ts';
import { accessAt } from '../../memory/view.ts';
import { emitEpilogue } from '../epilogue.ts';
import { withMask } from '../loops.ts';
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
