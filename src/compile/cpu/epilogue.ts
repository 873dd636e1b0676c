import type { Dim } from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Bindings, bind, dimsOf, nodesOf, substitute } from '../../loop-ir/transform.ts';
import { type Lanes, storeLanes } from '../../loop-ir/vectorize.ts';
import type { Epilogue } from '../fuse/kernel.ts';
import { accessAt } from '../memory/view.ts';
import { allocateScratch, type KernelContext } from './context.ts';
import { indicesIn, type ResultTile } from './tiles.ts';

/** Finishes and stores the result at `point`, or one for each lane. `total` is what the kernel folded there. */
export function emitEpilogue(code: Code, epilogue: Epilogue, point: Bindings, total?: Expr, lanes?: Lanes): void {
  const value = substitute(epilogue.value, point, (node) => (node === epilogue.accumulator ? total : undefined));
  const target = { ...epilogue.target, index: bind(epilogue.target.index, point) };
  if (lanes) storeLanes(code, target, value, lanes);
  else code.store(target, value);
}

/** In operations. A longer epilogue, written out for each vector of a tile, would be most of a program's code. */
const LONG_EPILOGUE = 16;
const FEW_TOTALS = 8;

/** The epilogues of a tile, whose `totals` are in row-major order. */
export function emitEpilogues(
  context: KernelContext,
  epilogue: Epilogue,
  tile: ResultTile,
  totals: readonly Expr[],
  lanes?: Lanes,
): void {
  const { code } = context;
  const length = nodesOf(epilogue.value).filter(({ kind }) => kind === 'apply').length;
  if (!lanes || length < LONG_EPILOGUE || totals.length <= FEW_TOTALS) {
    for (const [i, index] of indicesIn(tile.shape).entries())
      emitEpilogue(code, epilogue, tile.pointAt(index), totals[i], lanes);
    return;
  }
  const waiting = allocateScratch(context, totals[0].dtype, [...tile.shape, lanes.width]);
  for (const [i, index] of indicesIn(tile.shape).entries()) code.store(accessAt(waiting, index), totals[i]);
  code.forEach(tile.shape, (index) => {
    const total = code.variable(e.load(accessAt(waiting, index), lanes.width));
    emitEpilogue(code, epilogue, tile.pointAt(index), total, lanes);
  });
}

export const indicesOf = ({ target, value }: Epilogue): Dim[] => [target.index, ...dimsOf(value)];
