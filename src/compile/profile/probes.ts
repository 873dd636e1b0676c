// Kernels that do nothing but run into one of the processor's limits. They go through the same back end as the model.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Arithmetic } from '../../loop-ir/arithmetic.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';

/** Enough to hide the latency of a multiplication and an addition that are not fused, in 16 registers. */
const LEAST_SUMS = 12;
/** A processor fetches faster from two places at once. */
const STREAMS = 2;
/** From each of them. V8 needs a register for every load in a step. */
const VECTORS_PER_STEP = 4;

/** The sums that a probe keeps, which is also the number of vectors that its scratch memory holds. */
export const sumsOf = ({ tiles }: Machine): number =>
  Math.max(LEAST_SUMS, ...tiles.map(({ rows, vectors }) => rows * vectors));

/** The sums come from memory and go back there, so that no compiler can tell that they are all zero. */
function withSums(code: Code, machine: Machine, scratch: Buffer, body: (sums: readonly Variable[]) => void): void {
  const { lanes } = machine;
  const places = range(sumsOf(machine)).map((i) => ({ buffer: scratch, index: i * lanes }));
  code.kernel('routine', () => {
    const sums = places.map((place) => code.variable(e.load(place, lanes)));
    body(sums);
    for (const [i, place] of places.entries()) code.store(place, sums[i]);
  });
}

/** Gives the multiply-adds in each step. */
export function probeArithmetic(
  code: Code,
  machine: Machine,
  scratch: Dim,
  arithmetic: Arithmetic,
  steps: Dim,
): number {
  const { dtype, terms, accumulate } = arithmetic;
  const buffer = { dtype, address: scratch };
  withSums(code, machine, buffer, (sums) => {
    const factor = code.variable(e.splat(e.load({ buffer, index: 0 }), machine.lanes));
    code.repeat(steps, () => {
      for (const total of sums) code.assign(total, accumulate(total, total, factor));
    });
  });
  return sumsOf(machine) * machine.lanes * terms;
}

/** Each step reads the first `bytes` of a buffer, less what fills no whole vectors. */
export function probeReading(code: Code, machine: Machine, scratch: Dim, source: Buffer, bytes: Dim, steps: Dim): void {
  const { lanes } = machine;
  const buffer: Buffer = { ...source, dtype: 'int32' };
  const length = code.symbol(e.size(dim.floorDiv(bytes, 4 * lanes * STREAMS * VECTORS_PER_STEP)));
  withSums(code, machine, { dtype: 'int32', address: scratch }, (sums) =>
    code.forEach([steps, length], ([, i]) => {
      for (const stream of range(STREAMS)) {
        const first = dim.mul(dim.add(dim.mul(length, stream), i), VECTORS_PER_STEP * lanes);
        for (const [k, total] of sums.slice(0, VECTORS_PER_STEP).entries())
          code.assign(total, e.add(total, e.load({ buffer, index: dim.add(first, k * lanes) }, lanes)));
      }
    }),
  );
}
