import * as dim from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import { nodesOf, substitute } from '../../loop-ir/transform.ts';
import { lanesOf, vectorize, vectorPart } from '../../loop-ir/vectorize.ts';
import { orderOf } from '../memory/view.ts';
import { at, type Loop, loopsOver, nest, type Sink, sinkDims, stepRest, stepVectors, write } from './epilogue.ts';
import type { Machine } from './machine.ts';

/** Wide vectors that are mostly filled a lane at a time are no faster than a plain loop, and far longer. */
function suitsVectors({ value }: Sink, loop: Loop | undefined, machine: Machine): boolean {
  const part = vectorPart(value);
  if (machine.lanes === 1 || !part || !loop) return false;
  if (!machine.partialVectors) return true;
  const lanes = lanesOf(machine);
  const vector = vectorize(substitute(part, new Map([[loop.counter, dim.add(loop.counter, lanes.symbol)]])), lanes);
  const work = (root: Expr) => nodesOf(root).filter(({ kind }) => kind === 'load' || kind === 'apply').length;
  return work(vector) <= (machine.lanes / 2) * (work(part) + 1);
}

/** Loops over a result in the order in which it lies, with the innermost in vectors. */
export function emitMap(code: Code, sink: Sink, machine: Machine): void {
  const order = orderOf(sink.counters.map((counter) => dim.slopeOf(sink.target.index, counter) ?? 0));
  const loops = loopsOver(sink.counters, sink.shape, order, sinkDims(sink));
  const inner = suitsVectors(sink, loops.at(-1), machine) ? loops.pop() : undefined;
  nest(code, loops, new Map(), (outer) => {
    if (!inner) return write(code, sink, outer);
    const done = stepVectors(code, 0, inner.extent, machine, 1, ([position], lanes) =>
      write(code, sink, at(outer, inner, position), undefined, lanes),
    );
    stepRest(code, done, inner.extent, machine, (position, lanes) =>
      write(code, sink, at(outer, inner, position), undefined, lanes),
    );
  });
}
