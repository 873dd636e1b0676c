import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Access, Expr, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { AxisOrder } from '../../loop-ir/lowering.ts';
import { type Bindings, bind, dimsOf, substitute } from '../../loop-ir/transform.ts';
import { type Lanes, lanesOf, storeLanes } from '../../loop-ir/vectorize.ts';
import type { Machine } from './machine.ts';

/** Where a kernel's elements go, and all the elementwise work that is fused into storing them. */
export interface Sink {
  readonly shape: Shape;
  /** A symbol for each axis, or 0 for one of size 1. `value` and `target` are written in these. */
  readonly counters: Index;
  readonly value: Expr;
  readonly target: Access;
  /** What stands in `value` for the sum that a template computes. */
  readonly accumulator?: Variable;
}

/** Stores one element, or one for each lane. */
export function write(code: Code, sink: Sink, bindings: Bindings, total?: Expr, lanes?: Lanes): void {
  const value = substitute(sink.value, bindings, (node) => (node === sink.accumulator ? total : undefined));
  const target = { ...sink.target, index: bind(sink.target.index, bindings) };
  if (lanes) storeLanes(code, target, value, lanes);
  else code.store(target, value);
}

export const bindingsOf = (counters: Index, values: Index): Map<Dim, Dim> =>
  new Map(counters.map((counter, i) => [counter, values[i]]));

export const sinkDims = (sink: Sink): Dim[] => [sink.target.index, ...dimsOf(sink.value)];

export interface Loop {
  readonly counter: Dim;
  readonly extent: Dim;
  /** The counters of outer axes that were merged into this loop, and so stay at zero. */
  readonly merged: Index;
}

/** The loops over some axes, outermost first. Neighbours merge where every index in `dims` steps through both evenly. */
export function loopsOver(counters: Index, shape: Shape, order: AxisOrder, dims: readonly Dim[]): Loop[] {
  const loops: Loop[] = [];
  for (const axis of order.filter((i) => shape[i] !== 1)) {
    const [counter, extent, outer] = [counters[axis], shape[axis], loops.at(-1)];
    const stepsEvenly = (index: Dim, around: Loop) => {
      const [inner, whole] = [dim.slopeOf(index, counter), dim.slopeOf(index, around.counter)];
      return inner !== undefined && whole === dim.mul(inner, extent) && !dim.dependsOn(inner, around.counter);
    };
    if (outer && dims.every((index) => stepsEvenly(index, outer))) {
      loops[loops.length - 1] = {
        counter,
        extent: dim.mul(outer.extent, extent),
        merged: [...outer.merged, outer.counter],
      };
    } else {
      loops.push({ counter, extent, merged: [] });
    }
  }
  return loops;
}

export const at = (bindings: Bindings, { counter, merged }: Loop, position: Dim): Bindings =>
  new Map([...bindings, ...merged.map((outer): [Dim, Dim] => [outer, 0]), [counter, position]]);

export function nest(code: Code, loops: readonly Loop[], outer: Bindings, body: (bindings: Bindings) => void): void {
  code.forEach(
    loops.map((loop) => loop.extent),
    (index) => body(loops.reduce((bindings, loop, i) => at(bindings, loop, index[i]), outer)),
  );
}

/** Covers a range with as many groups of `count` vectors as fit. Returns the length that they cover. */
export function stepVectors(
  code: Code,
  from: Dim,
  to: Dim,
  machine: Machine,
  count: number,
  body: (positions: Dim[], lanes: Lanes) => void,
): Dim {
  const [lanes, width] = [lanesOf(machine), machine.lanes];
  const groups = dim.floorDiv(dim.sub(to, from), width * count);
  code.repeat(groups, (group) => {
    const first = dim.sum([from, dim.mul(group, width * count), lanes.symbol]);
    body(
      Array.from({ length: count }, (_, i) => dim.add(first, i * width)),
      lanes,
    );
  });
  return dim.add(from, dim.mul(groups, width * count));
}

/** Covers a range that is shorter than a vector: with part of one where the machine can, and else in scalars. */
export function stepRest(
  code: Code,
  from: Dim,
  to: Dim,
  machine: Machine,
  body: (position: Dim, lanes?: Lanes) => void,
): void {
  const rest = dim.sub(to, from);
  if (!machine.partialVectors || dim.provedAtMost(rest, 1)) code.repeat(rest, (i) => body(dim.add(from, i)));
  else inPart(code, machine, rest, (lanes) => body(dim.add(from, lanes.symbol), lanes));
}

/** Runs `body` for the first lanes of a vector, unless there are none. */
export function inPart(code: Code, machine: Machine, count: Dim, body: (lanes: Lanes) => void): void {
  if (typeof count === 'number') body(lanesOf(machine, count));
  else
    code.if(e.lt(0, e.size(count)), () =>
      body(lanesOf(machine, code.symbol(e.size(count), { min: 1, max: machine.lanes }))),
    );
}
