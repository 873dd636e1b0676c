import * as dim from '../../dim/index.ts';
import type { Code } from '../../kernel/code.ts';
import { vectorPart } from '../../kernel/vectorize.ts';
import type { Machine } from '../machine.ts';
import { orderOf } from '../view.ts';
import { at, loopsOver, nest, type Sink, sinkDims, stepScalars, stepVectors, write } from './sink.ts';

/** Loops over a result in the order in which it lies, with the innermost in vectors. */
export function emitMap(code: Code, sink: Sink, { lanes: width }: Machine): void {
  const order = orderOf(sink.counters.map((counter) => dim.slopeOf(sink.target.index, counter) ?? 0));
  const loops = loopsOver(sink.counters, sink.shape, order, sinkDims(sink));
  const inner = width > 1 && vectorPart(sink.value) ? loops.pop() : undefined;
  nest(code, loops, new Map(), (outer) => {
    if (!inner) return write(code, sink, outer);
    const done = stepVectors(code, 0, inner.extent, width, 1, ([position], lanes) =>
      write(code, sink, at(outer, inner, position), undefined, lanes),
    );
    stepScalars(code, done, inner.extent, (position) => write(code, sink, at(outer, inner, position)));
  });
}
