// The template for a map: loops over the result in the order in which it lies, with the innermost in vectors.
import { permute, sum } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { nodesOf, substitute } from '../../loop-ir/transform.ts';
import { type Lanes, lanesOf, throughInt32, vectorize, vectorPart } from '../../loop-ir/vectorize.ts';
import type { Epilogue, MapKernel } from '../fuse/kernel.ts';
import { orderOf } from '../memory/view.ts';
import type { KernelContext } from './context.ts';
import { emitEpilogue, indicesOf } from './epilogue.ts';
import { at, type Loop, loopsOver, nest, stepRest, stepVectors } from './loops.ts';
import { coverWithTiles } from './tiles.ts';
import { emitSquare, loopOfLoads } from './transposition.ts';

/** For each lane, in plain loads. */
const GATHER_COST = 2;

/** Even with gathers, a vector may be mostly filled a lane at a time. It is then no faster than a loop, and far longer. */
function suitsVectors(value: Expr, loop: Loop | undefined, machine: Machine): boolean {
  const part = vectorPart(throughInt32(value));
  if (machine.lanes === 1 || !part || !loop) return false;
  if (!machine.stridedAccess) return true;
  const lanes = lanesOf(machine);
  const vector = vectorize(substitute(part, new Map([[loop.counter, dim.add(loop.counter, lanes.symbol)]])), lanes);
  const costOf = (node: Expr) => {
    if (node.kind === 'load') return node.stride === undefined ? 1 : GATHER_COST * node.lanes;
    return Number(node.kind === 'apply');
  };
  const work = (root: Expr) => sum(nodesOf(root).map(costOf));
  return work(vector) <= (machine.lanes / 2) * (work(part) + 1);
}

function alongTarget(context: KernelContext, all: readonly Loop[], epilogue: Epilogue): void {
  const { code, machine } = context;
  const loops = [...all];
  const inner = suitsVectors(epilogue.value, loops.at(-1), machine) ? loops.pop() : undefined;
  nest(code, loops, new Map(), (outer) => {
    if (!inner) return emitEpilogue(code, epilogue, outer);
    const store = (position: Dim, lanes?: Lanes) =>
      emitEpilogue(code, epilogue, at(outer, inner, position), undefined, lanes);
    const done = stepVectors(context, inner, 0, 1, ([position], lanes) => store(position, lanes));
    stepRest(context, inner, done, store);
  });
}

export function emitMap(context: KernelContext, { axes, epilogue }: MapKernel): void {
  const { code, machine } = context;
  const order = orderOf(axes.map(({ counter }) => dim.slopeOf(epilogue.target.index, counter) ?? 0));
  const loops = loopsOver(permute(axes, order), indicesOf(epilogue));
  const singly = () => alongTarget(context, loops, epilogue);
  const read = loopOfLoads(loops, epilogue, machine);
  if (!read) return singly();
  const reordered = loops.filter((loop) => loop !== read).toSpliced(-1, 0, read);
  coverWithTiles(
    code,
    reordered,
    [machine.lanes, machine.lanes],
    (square) => emitSquare(context, epilogue, square),
    singly,
  );
}
