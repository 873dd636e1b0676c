import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Code, counterBelow } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Reduction } from '../../loop-ir/lowering.ts';
import { type Bindings, dimsOf, loadsOf, substitute } from '../../loop-ir/transform.ts';
import { fitsLanes, type Lanes, vectorize, whereActive } from '../../loop-ir/vectorize.ts';
import { estimate, naturalOrder } from '../memory/view.ts';
import { at, type Loop, loopsOver, nest, type Sink, sinkDims, stepRest, stepVectors, write } from './epilogue.ts';
import type { Machine } from './machine.ts';

/** Independent sums in flight, which hide the latency of each addition. */
const CHAINS = 4;
/** What it costs to combine the lanes of a vector, in steps of a loop. */
const FOLDING_STEPS = 3;
/** Windows up to this size are written out, with no loop. */
const MAX_UNROLLED = 9;

function isSmall(loops: readonly Loop[]): boolean {
  const count = dim.product(loops.map(({ extent }) => extent));
  return typeof count === 'number' && count <= MAX_UNROLLED;
}

function foldTree(terms: readonly Expr[], combine: Reduction['combine']): Expr {
  const half = terms.length >> 1;
  return half === 0 ? terms[0] : combine(foldTree(terms.slice(0, half), combine), foldTree(terms.slice(half), combine));
}

class Reducer {
  readonly #code: Code;
  readonly #reduction: Reduction;
  readonly #sink: Sink;
  readonly #machine: Machine;
  readonly #width: number;
  readonly #term: Expr;
  readonly #outer: Loop[];
  readonly #inner: Loop[];

  constructor(code: Code, reduction: Reduction, sink: Sink, machine: Machine) {
    const counters = reduction.extents.map(counterBelow);
    const term = reduction.term(sink.counters, counters);
    this.#code = code;
    this.#reduction = reduction;
    this.#sink = sink;
    this.#machine = machine;
    this.#width = fitsLanes(term.dtype) ? machine.lanes : 1;
    this.#term = term;
    this.#outer = loopsOver(sink.counters, sink.shape, naturalOrder(term, sink.counters), [
      ...dimsOf(term),
      ...sinkDims(sink),
    ]);
    this.#inner = loopsOver(counters, reduction.extents, naturalOrder(term, counters), dimsOf(term));
  }

  emit(): void {
    const [across, along] = [this.#outer.at(-1), this.#inner.at(-1)];
    if (along && this.#gain(along, FOLDING_STEPS) > this.#gain(across)) this.#vectorsAlong(along);
    else if (across && this.#gain(across) > 0) this.#vectorsAcross(across);
    else nest(this.#code, this.#outer, new Map(), (bindings) => this.#fold([bindings]));
  }

  /** How well a loop suits vectors: best where every load that it moves is contiguous. */
  #gain(loop: Loop | undefined, extraSteps = 0): number {
    if (!loop || this.#width === 1) return 0;
    const extent = estimate(loop.extent);
    const slopes = loadsOf(this.#term).map(({ index }) => dim.slopeOf(index, loop.counter));
    const contiguous = slopes.every((slope) => slope === 0 || slope === 1);
    if (!this.#machine.partialVectors) return extent < this.#width ? 0 : contiguous ? 2 : 1;
    const steps = Math.ceil(extent / this.#width) * (contiguous ? 1 : this.#width / 2) + extraSteps;
    return Math.max(extent / steps - 1, 0);
  }

  #termAt(bindings: Bindings, lanes?: Lanes): Expr {
    const term = substitute(this.#term, bindings);
    return lanes ? vectorize(term, lanes) : term;
  }

  /** Computes and stores the results at `points` side by side. */
  #fold(points: readonly Bindings[], lanes?: Lanes): void {
    const [code, { initial, combine }] = [this.#code, this.#reduction];
    const totals = points.map(() => code.variable(e.splat(initial, lanes?.width ?? 1)));
    const step = (inner: Bindings) => {
      for (const [i, total] of totals.entries())
        code.assign(total, combine(total, this.#termAt(new Map([...points[i], ...inner]), lanes)));
    };
    const visit = (loops: readonly Loop[], bindings: Bindings): void => {
      const [loop, ...rest] = loops;
      if (!loop) return step(bindings);
      const next = (position: Dim) => visit(rest, at(bindings, loop, position));
      if (lanes && points.length === 1 && isSmall(loops)) range(Number(loop.extent)).forEach(next);
      else code.repeat(loop.extent, next);
    };
    visit(this.#inner, new Map());
    for (const [i, total] of totals.entries()) write(code, this.#sink, points[i], total, lanes);
  }

  /** Each lane is another result. */
  #vectorsAcross(loop: Loop): void {
    nest(this.#code, this.#outer.slice(0, -1), new Map(), (outer) => {
      const fold = (positions: Dim[], lanes?: Lanes) =>
        this.#fold(
          positions.map((position) => at(outer, loop, position)),
          lanes,
        );
      // A window that is written out is work enough for one pass, and more would spill.
      const counts = isSmall(this.#inner) ? [1] : [CHAINS, 1];
      const done = counts.reduce<Dim>(
        (from, count) => stepVectors(this.#code, from, loop.extent, this.#machine, count, fold),
        0,
      );
      stepRest(this.#code, done, loop.extent, this.#machine, (position, lanes) => fold([position], lanes));
    });
  }

  #foldLanes(vector: Expr): Expr {
    const { combine } = this.#reduction;
    if (!this.#machine.partialVectors)
      return foldTree(
        range(vector.lanes).map((i) => e.lane(vector, i)),
        combine,
      );
    let folded = vector;
    for (let distance = vector.lanes / 2; distance >= 1; distance /= 2)
      folded = combine(folded, e.apply('swap', [folded], folded.dtype, distance));
    return e.lane(folded, 0);
  }

  /** Each lane takes a share of one result's terms. */
  #vectorsAlong(loop: Loop): void {
    const [code, { initial, combine }] = [this.#code, this.#reduction];
    const chains = estimate(loop.extent) >= 2 * CHAINS * this.#width ? CHAINS : 1;
    nest(code, this.#outer, new Map(), (outer) => {
      const totals = range(chains).map(() => code.variable(e.splat(initial, this.#width)));
      const rest = code.variable(initial);
      nest(code, this.#inner.slice(0, -1), outer, (bindings) => {
        const step = (positions: Dim[], lanes: Lanes) => {
          for (const [i, position] of positions.entries()) {
            const term = this.#termAt(at(bindings, loop, position), lanes);
            code.assign(totals[i], whereActive(lanes, combine(totals[i], term), totals[i]));
          }
        };
        const done = [...new Set([chains, 1])].reduce<Dim>(
          (from, count) => stepVectors(code, from, loop.extent, this.#machine, count, step),
          0,
        );
        stepRest(code, done, loop.extent, this.#machine, (position, lanes) =>
          lanes
            ? step([position], lanes)
            : code.assign(rest, combine(rest, this.#termAt(at(bindings, loop, position)))),
        );
      });
      const total = combine(this.#foldLanes(code.variable(foldTree(totals, combine))), rest);
      write(code, this.#sink, outer, code.variable(total));
    });
  }
}

export const emitReduction = (code: Code, reduction: Reduction, sink: Sink, machine: Machine): void =>
  new Reducer(code, reduction, sink, machine).emit();
