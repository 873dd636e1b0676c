// The template for a reduction. Vectors run either across neighbouring results, or along the terms of each one.
import { permute, range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Bindings, dimsOf, loadsOf, substitute } from '../../loop-ir/transform.ts';
import { fitsLanes, type Lanes, vectorize, whereActive } from '../../loop-ir/vectorize.ts';
import { countersOf, type Epilogue, type Fold, type ReduceKernel, type Role, withRole } from '../fuse/kernel.ts';
import { estimate, naturalOrder } from '../memory/view.ts';
import type { KernelContext } from './context.ts';
import { emitEpilogue, emitEpilogues, indicesOf } from './epilogue.ts';
import { at, forEachBlock, type Loop, loopsOver, nest, stepRest, stepVectors } from './loops.ts';
import { coverWithTiles, pointsOf, type ResultTile } from './tiles.ts';
import { forEachTaps, isSmall, loadingOnce, windowTileFor } from './windows.ts';

/** Independent sums in flight, which hide the latency of each addition. */
const CHAINS = 4;
/** What it costs to combine the lanes of a vector, in steps of a loop. */
const FOLDING_STEPS = 3;

/** Terms of one size round the same way, so a long sum's error grows with its length unless it is taken in blocks. */
const SUM_BLOCK = 32;
const LONGEST_PLAIN_SUM = 128;

const single = (point: Bindings): ResultTile => ({ shape: [], pointAt: () => point });

export function foldTree(terms: readonly Expr[], combine: Fold['combine']): Expr {
  const half = terms.length >> 1;
  return half === 0 ? terms[0] : combine(foldTree(terms.slice(0, half), combine), foldTree(terms.slice(half), combine));
}

class ReductionEmitter {
  readonly #context: KernelContext;
  readonly #fold: Fold;
  readonly #epilogue: Epilogue;
  readonly #width: number;
  /** The loops over results, and those over the terms of one, each in the order in which the terms lie. */
  readonly #outer: Loop[];
  readonly #inner: Loop[];

  constructor(context: KernelContext, { axes, expression, epilogue }: ReduceKernel) {
    const { term } = expression;
    const inOrder = (role: Role) => {
      const these = withRole(axes, role);
      return permute(these, naturalOrder(term, countersOf(these)));
    };
    this.#context = context;
    this.#fold = expression;
    this.#epilogue = epilogue;
    this.#width = fitsLanes(term.dtype) ? context.machine.lanes : 1;
    this.#outer = loopsOver(inOrder('parallel'), [...dimsOf(term), ...indicesOf(epilogue)]);
    this.#inner = loopsOver(inOrder('reduce'), dimsOf(term));
  }

  emit(): void {
    const across = this.#outer.at(-1);
    const along = this.#inner.at(-1);
    if (along && this.#gain(along, FOLDING_STEPS) > this.#gain(across)) this.#vectorsAlong(along);
    else if (across && this.#gain(across) > 0) this.#vectorsAcross(across);
    else this.#scalars();
  }

  /** A machine with no vectors still gains from a tile of windows. */
  #scalars(): void {
    const { code, machine } = this.#context;
    const results = this.#outer.slice(0, -1);
    const singly = () => nest(code, this.#outer, new Map(), (point) => this.#results(single(point)));
    const tile = machine.lanes === 1 ? windowTileFor(machine, results, this.#inner, this.#fold.term) : undefined;
    if (!tile) return singly();
    const sweep = ({ shape, pointAt }: ResultTile) =>
      nest(code, this.#outer.slice(-1), new Map(), (last) =>
        this.#results({ shape, pointAt: (index) => new Map([...pointAt(index), ...last]) }, undefined, tile.unrolled),
      );
    coverWithTiles(code, results, tile.sides, sweep, singly);
  }

  /** How well a loop suits vectors: best where every load that it moves is contiguous. */
  #gain(loop: Loop | undefined, extraSteps = 0): number {
    if (!loop || this.#width === 1) return 0;
    const extent = estimate(loop.extent);
    const slopes = loadsOf(this.#fold.term).map(({ index }) => dim.slopeOf(index, loop.counter));
    const contiguous = slopes.every((slope) => slope === 0 || slope === 1);
    if (!this.#context.machine.maskedAccess) return extent < this.#width ? 0 : contiguous ? 2 : 1;
    const steps = Math.ceil(extent / this.#width) * (contiguous ? 1 : this.#width / 2) + extraSteps;
    return Math.max(extent / steps - 1, 0);
  }

  #termAt(bindings: Bindings, lanes?: Lanes): Expr {
    const term = substitute(this.#fold.term, bindings);
    return lanes ? vectorize(term, lanes) : term;
  }

  /** The innermost loop over terms, if it adds floats and may be long. */
  #longSum(): Loop | undefined {
    const { term, combine } = this.#fold;
    const loop = this.#inner.at(-1);
    const isLong = loop && !dim.provedAtMost(loop.extent, LONGEST_PLAIN_SUM);
    return isLong && combine === e.add && isFloat(term.dtype) ? loop : undefined;
  }

  /** Computes and stores a tile of results, with the last `unrolled` loops over terms written out. */
  #results(tile: ResultTile, lanes?: Lanes, unrolled = 0): void {
    const { code } = this.#context;
    const { initial, combine } = this.#fold;
    const points = pointsOf(tile);
    const start = () => points.map(() => code.variable(e.splat(initial, lanes?.width ?? 1)));
    const add = (totals: readonly Variable[], taps: readonly Bindings[]) => {
      const loaded = points.length > 1 ? loadingOnce(code) : (term: Expr) => term;
      // Scalars have too few registers to hold more than one row of a window.
      const length = lanes || unrolled === 0 ? taps.length : Number(this.#inner.at(-1)?.extent);
      for (let first = 0; first < taps.length; first += length)
        for (const [i, total] of totals.entries())
          for (const tap of taps.slice(first, first + length))
            code.assign(total, combine(total, loaded(this.#termAt(new Map([...points[i], ...tap]), lanes))));
    };
    const totals = start();
    const long = unrolled === 0 && this.#longSum();
    if (!long) forEachTaps(code, this.#inner, unrolled, (taps) => add(totals, taps));
    else
      nest(code, this.#inner.slice(0, -1), new Map(), (outer) =>
        forEachBlock(code, long, SUM_BLOCK, (forEach) => {
          const parts = start();
          forEach((position) => add(parts, [at(outer, long, position)]));
          for (const [i, total] of totals.entries()) code.assign(total, combine(total, parts[i]));
        }),
      );
    emitEpilogues(this.#context, this.#epilogue, tile, totals, lanes);
  }

  /** Each lane is another result. */
  #vectorsAcross(loop: Loop): void {
    const context = this.#context;
    const { code, machine } = context;
    const results = this.#outer.slice(0, -1);
    const sweep = ({ shape, pointAt }: ResultTile, counts: readonly number[], unrolled: number) => {
      const fold = (positions: Dim[], lanes?: Lanes) => {
        const tile: ResultTile = {
          shape: [positions.length, ...shape],
          pointAt: ([vector, ...index]) =>
            at(pointAt(index), loop, dim.add(positions[0], dim.mul(vector, machine.lanes))),
        };
        this.#results(tile, lanes, lanes ? unrolled : 0);
      };
      const done = counts.reduce<Dim>((from, count) => stepVectors(context, loop, from, count, fold), 0);
      stepRest(context, loop, done, (position, lanes) => fold([position], lanes));
    };
    // A window that is written out is work enough for one pass, and more would spill.
    const singly = () =>
      nest(code, results, new Map(), (outer) =>
        isSmall(this.#inner) ? sweep(single(outer), [1], this.#inner.length) : sweep(single(outer), [CHAINS, 1], 0),
      );
    const tile = windowTileFor(machine, results, this.#inner, this.#fold.term);
    if (tile) coverWithTiles(code, results, tile.sides, (windows) => sweep(windows, [1], tile.unrolled), singly);
    else singly();
  }

  #foldLanes(vector: Expr): Expr {
    const { combine } = this.#fold;
    if (!this.#context.machine.laneSwaps)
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
    const { code } = this.#context;
    const { initial, combine } = this.#fold;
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
          (from, count) => stepVectors(this.#context, loop, from, count, step),
          0,
        );
        stepRest(this.#context, loop, done, (position, lanes) =>
          lanes
            ? step([position], lanes)
            : code.assign(rest, combine(rest, this.#termAt(at(bindings, loop, position)))),
        );
      });
      const total = combine(this.#foldLanes(code.variable(foldTree(totals, combine))), rest);
      emitEpilogue(code, this.#epilogue, outer, code.variable(total));
    });
  }
}

export const emitReduction = (context: KernelContext, kernel: ReduceKernel): void =>
  new ReductionEmitter(context, kernel).emit();
