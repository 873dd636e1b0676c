// A product's depth, as its panels hold it: runs, the blocks of a run that share a scale, and the words of a block.
import { range } from '../../../base/arrays.ts';
import { DTYPES } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import type { Index } from '../../../loop-ir/indices.ts';
import { bind } from '../../../loop-ir/transform.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { loopsOver, nest } from '../loops.ts';
import { loadVector, type StripPlace } from './place.ts';
import type { Gemm } from './plan.ts';

export interface Block {
  /** Which run it is in. */
  readonly run: Index;
  /** Which of that run's blocks it is. Without scales, a run is one block. */
  readonly position: Dim;
  readonly length: Dim;
}

export interface Word {
  /** Its line in a panel. */
  readonly line: Index;
  /** The position of its first element in the run. */
  readonly first: Dim;
  readonly count: number;
  /** Its place among the words of one pass of the loop. */
  readonly turn: number;
}

/** Goes over a length in pieces of a size, and a last one that may be shorter. The length is fixed unless the size is 1. */
function inPieces(code: Code, length: Dim, size: number, visit: (piece: Dim, count: number) => void): void {
  const whole = dim.floorDiv(length, size);
  const rest = Number(dim.mod(length, size));
  code.repeat(whole, (piece) => visit(piece, size));
  if (rest > 0) visit(whole, rest);
}

export const perWord = ({ encoded, arithmetic }: Gemm): number =>
  encoded ? 32 / DTYPES[encoded.dtype].bits : arithmetic.terms;

export function forEachBlock(gemm: Gemm, visit: (block: Block) => void): void {
  const { code, left, panels, depth, encoded } = gemm;
  const axes = axesOver(depth.slice(0, -1), 'reduce');
  const counters = countersOf(axes);
  const steps = [left.strides.slice(-depth.length, -1), panels.strides.slice(-depth.length - 1, -2)].map((strides) =>
    dim.dot(counters, strides),
  );
  nest(code, loopsOver(axes, steps), new Map(), (point) => {
    const run = counters.map((counter) => bind(counter, point));
    const length = depth[run.length];
    if (!encoded?.scaling) visit({ run, position: 0, length });
    else inPieces(code, length, encoded.scaling.block, (position, count) => visit({ run, position, length: count }));
  });
}

/** A pass of the loop takes `unrolled` words. */
export function forEachWord(
  gemm: Gemm,
  { run, position, length }: Block,
  unrolled: number,
  visit: (word: Word) => void,
): void {
  const size = perWord(gemm);
  const start = dim.mul(position, Math.ceil((gemm.encoded?.scaling?.block ?? 0) / size));
  inPieces(gemm.code, length, size * unrolled, (piece, count) => {
    for (const turn of range(Math.ceil(count / size))) {
      const word = dim.sum([start, dim.mul(piece, unrolled), turn]);
      visit({ line: [...run, word], first: dim.mul(word, size), count: Math.min(size, count - turn * size), turn });
    }
  });
}

/** The zero points of a block, for a strip's vector `v`. */
export function zerosOf(gemm: Gemm, place: StripPlace, { position }: Block, v: number): number | Expr {
  const zeros = gemm.encoded?.scaling?.zeros ?? 0;
  return typeof zeros === 'number' ? zeros : gemm.code.variable(loadVector(gemm, zeros, place, [position], v));
}

export function scalesOf(gemm: Gemm, place: StripPlace, { position }: Block, v: number): Expr | undefined {
  const scales = gemm.encoded?.scaling?.scales;
  return scales && gemm.code.variable(loadVector(gemm, scales, place, [position], v));
}
