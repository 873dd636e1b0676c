// A kernel's axes as loops, and the ways to step through one.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { Bindings } from '../../loop-ir/transform.ts';
import { type Lanes, lanesOf } from '../../loop-ir/vectorize.ts';
import type { Axis } from '../fuse/kernel.ts';
import type { KernelContext } from './context.ts';

export interface Loop extends Axis {
  /** The counters of outer axes that were merged into this loop, and so stay at zero. */
  readonly merged: Index;
}

/** The loops over some axes, outermost first. Neighbours merge where all of `indices` step through both evenly. */
export function loopsOver(axes: readonly Axis[], indices: readonly Dim[]): Loop[] {
  const loops: Loop[] = [];
  for (const axis of axes.filter(({ extent }) => extent !== 1)) {
    const outer = loops.at(-1);
    if (outer && indices.every((index) => stepsEvenly(index, outer, axis))) {
      const extent = dim.mul(outer.extent, axis.extent);
      loops[loops.length - 1] = { ...axis, extent, merged: [...outer.merged, outer.counter] };
    } else {
      loops.push({ ...axis, merged: [] });
    }
  }
  return loops;
}

function stepsEvenly(index: Dim, outer: Axis, inner: Axis): boolean {
  const step = dim.slopeOf(index, inner.counter);
  if (step === undefined || dim.dependsOn(step, outer.counter)) return false;
  return dim.slopeOf(index, outer.counter) === dim.mul(step, inner.extent);
}

export const at = (bindings: Bindings, { counter, merged }: Loop, position: Dim): Bindings =>
  new Map([...bindings, ...merged.map((outer): [Dim, Dim] => [outer, 0]), [counter, position]]);

/** The least length that covers an extent in as few steps as `most` does. */
export const evenLength = (extent: Dim, most: number): number =>
  typeof extent === 'number' ? Math.ceil(extent / Math.ceil(extent / most)) : most;

/** 1 where it holds, and otherwise 0. */
export const isAtLeast = (a: Dim, b: Dim): Dim => dim.clamp(dim.add(dim.sub(a, b), 1), 0, 1);

/** Where step `i` of some `length` starts. The last steps back to end with the extent, and so overlaps the one before. */
export function startOfStep(code: Code, i: Dim, length: number, extent: Dim): Dim {
  const start = dim.mul(i, length);
  const last = dim.sub(extent, length);
  return dim.provedAtMost(start, last) ? start : code.symbol(e.size(dim.min(start, last)));
}

/** Takes some steps along an axis, whose role says whether they are parallel. */
function along(code: Code, { role }: Axis, count: Dim, step: (i: Dim) => void): void {
  if (role === 'reduce') code.repeat(count, step);
  else code.parallel(count, step);
}

export function nest(code: Code, loops: readonly Loop[], outer: Bindings, body: (point: Bindings) => void): void {
  const [loop, ...inner] = loops;
  if (loop) along(code, loop, loop.extent, (i) => nest(code, inner, at(outer, loop, i), body));
  else body(outer);
}

/** Cuts a loop into blocks of some `length`. `block` is given a function that steps through one. */
export function forEachBlock(
  code: Code,
  loop: Loop,
  length: number,
  block: (forEach: (step: (position: Dim) => void) => void) => void,
): void {
  along(code, loop, dim.ceilDiv(loop.extent, length), (i) => {
    const start = dim.mul(i, length);
    const count = dim.min(length, dim.sub(loop.extent, start));
    block((step) => along(code, loop, count, (offset) => step(dim.add(start, offset))));
  });
}

/** Goes on from `from` with as many groups of `count` vectors as fit. Returns the position after them. */
export function stepVectors(
  { code, machine }: KernelContext,
  loop: Loop,
  from: Dim,
  count: number,
  body: (positions: Dim[], lanes: Lanes) => void,
): Dim {
  const lanes = lanesOf(machine);
  const length = lanes.width * count;
  const groups = dim.floorDiv(dim.sub(loop.extent, from), length);
  along(code, loop, groups, (group) => {
    const first = dim.sum([from, dim.mul(group, length), lanes.symbol]);
    const positions = range(count).map((i) => dim.add(first, i * lanes.width));
    body(positions, lanes);
  });
  return dim.add(from, dim.mul(groups, length));
}

/** Ends a loop that has less than a vector to go: with a masked one where the machine can, and else in scalars. */
export function stepRest(
  context: KernelContext,
  loop: Loop,
  from: Dim,
  body: (position: Dim, lanes?: Lanes) => void,
): void {
  const rest = dim.sub(loop.extent, from);
  if (context.machine.maskedAccess && !dim.provedAtMost(rest, 1))
    withMask(context, rest, (lanes) => body(dim.add(from, lanes.symbol), lanes));
  else along(context.code, loop, rest, (i) => body(dim.add(from, i)));
}

/** Goes over an extent in order, a vector at a time. */
export function forEachVector(context: KernelContext, extent: Dim, body: (position: Dim, lanes?: Lanes) => void): void {
  const loop: Loop = { role: 'reduce', counter: 0, extent, merged: [] };
  const done = stepVectors(context, loop, 0, 1, ([position], lanes) => body(position, lanes));
  stepRest(context, loop, done, body);
}

/** Runs `body` for the first lanes of a vector, unless there are none. */
export function withMask({ code, machine }: KernelContext, count: Dim, body: (lanes: Lanes) => void): void {
  if (typeof count === 'number') body(lanesOf(machine, count));
  else
    code.if(e.lt(0, e.size(count)), () =>
      body(lanesOf(machine, code.symbol(e.size(count), { min: 1, max: machine.lanes }))),
    );
}
