// Tiles over a kernel's loops.
import { product, range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Index, unflatten } from '../../loop-ir/indices.ts';
import type { Bindings } from '../../loop-ir/transform.ts';
import { at, type Loop, nest, startOfStep } from './loops.ts';

/** Points that are computed side by side. */
export interface ResultTile {
  readonly shape: readonly number[];
  pointAt(index: Index): Bindings;
}

export const indicesIn = (shape: readonly number[]): Index[] => range(product(shape)).map((i) => unflatten(i, shape));

/** Some steps of each of some loops, from the positions `first` on. */
export const tileOf = (
  outer: Bindings,
  loops: readonly Loop[],
  counts: readonly Dim[],
  first: Index = [],
): ResultTile => ({
  shape: counts.map(Number),
  pointAt: (index) =>
    loops.reduce((point, loop, axis) => at(point, loop, dim.add(first[axis] ?? 0, index[axis])), outer),
});

export const pointsOf = ({ shape, pointAt }: ResultTile): Bindings[] => indicesIn(shape).map(pointAt);

/** Covers some loops with tiles along the last of them. Where there are too few for one, `singly` takes them all. */
export function coverWithTiles(
  code: Code,
  all: readonly Loop[],
  sides: readonly number[],
  visit: (tile: ResultTile) => void,
  singly: () => void,
): void {
  const loops = all.slice(-sides.length);
  const cover = (outer: Bindings, first: readonly Dim[]): void => {
    if (first.length === loops.length) return visit(tileOf(outer, loops, sides, first));
    const { extent } = loops[first.length];
    const side = sides[first.length];
    code.parallel(dim.ceilDiv(extent, side), (i) => cover(outer, [...first, startOfStep(code, i, side, extent)]));
  };
  const inTiles = () => nest(code, all.slice(0, -sides.length), new Map(), (outer) => cover(outer, []));
  const conditions = loops.flatMap(({ extent }, axis) =>
    dim.provedAtMost(sides[axis], extent) ? [] : e.le(sides[axis], e.size(extent)),
  );
  if (conditions.length === 0) inTiles();
  else code.if(conditions.reduce(e.and), inTiles, singly);
}
