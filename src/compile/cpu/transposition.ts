// A map that reads along one axis and writes along another. It takes squares of as many vectors as they have lanes, and
// turns each over in registers, where gathering would take a load for every element.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { type Bindings, bind, loadsOf, substitute } from '../../loop-ir/transform.ts';
import { lanesOf, vectorize } from '../../loop-ir/vectorize.ts';
import type { Epilogue } from '../fuse/kernel.ts';
import { accessAt } from '../memory/view.ts';
import { allocateScratch, type KernelContext } from './context.ts';
import type { Loop } from './loops.ts';
import type { ResultTile } from './tiles.ts';

/** Of a map's loops, the last of which follows its target, the one that its loads follow instead. */
export function loopOfLoads(loops: readonly Loop[], { value, target }: Epilogue, machine: Machine): Loop | undefined {
  const written = loops.at(-1);
  const loads = loadsOf(value);
  if (!machine.laneSwaps || !written || !['float32', 'int32'].includes(value.dtype)) return undefined;
  if (dim.slopeOf(target.index, written.counter) !== 1 || loads.some(({ offset }) => offset)) return undefined;
  const isFollowed = ({ counter }: Loop) =>
    loads.every(({ index }) => [0, 1].some((slope) => dim.slopeOf(index, counter) === slope));
  const isLong = ({ extent }: Loop) => !dim.provedLess(extent, machine.lanes);
  const moves = ({ counter }: Loop) => loads.some(({ index }) => dim.dependsOn(index, counter));
  if (isFollowed(written) || !isLong(written)) return undefined;
  return loops.findLast((loop) => isFollowed(loop) && moves(loop) && isLong(loop));
}

/** Each round exchanges the off-diagonal blocks of one size. */
function transposed(code: Code, square: readonly Expr[]): readonly Expr[] {
  const lanes = square.length;
  let vectors = square;
  for (let distance = lanes / 2; distance >= 1; distance /= 2) {
    const isLow = code.variable(e.pack(range(lanes).map((lane) => e.literal('bool', Number(!(lane & distance))))));
    vectors = vectors.map((own, i, all) => {
      const other = e.apply('swap', [all[i ^ distance]], own.dtype, distance);
      return code.variable(i & distance ? e.select(isLow, other, own) : e.select(isLow, own, other));
    });
  }
  return vectors;
}

/** The first axis of `square` is the one that the loads follow. */
export function emitSquare(context: KernelContext, { value, target }: Epilogue, square: ResultTile): void {
  const { code, machine } = context;
  const lanes = lanesOf(machine);
  const { width } = lanes;
  const computed = allocateScratch(context, value.dtype, square.shape);
  const vectorAt = (i: Dim) => vectorize(substitute(value, square.pointAt([lanes.symbol, i])), lanes);
  const targetAt = (point: Bindings) => ({ ...target, index: bind(target.index, point) });
  // Anything but a copy is computed in a loop, which keeps its code short.
  const isCopy = value.kind === 'load';
  if (!isCopy) code.repeat(width, (i) => code.store(accessAt(computed, [i]), vectorAt(i)));
  const vectors = range(width).map((i) => code.variable(isCopy ? vectorAt(i) : e.load(accessAt(computed, [i]), width)));
  for (const [i, vector] of transposed(code, vectors).entries()) code.store(targetAt(square.pointAt([i, 0])), vector);
}
