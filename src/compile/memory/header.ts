// The int32 cells at the arena's start, through which a caller and the program talk.
import type { Dim } from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';

export const CELLS = {
  /** For a target to say why it trapped. */
  trap: 0,
  /** What the caller leaves here seeds the random operators that have no seed of their own. */
  entropy: 1,
  /** How many times a random operator has run. */
  draws: 2,
  /** The inputs' sizes follow. */
  firstSize: 3,
};

export class Header {
  readonly buffer: Buffer = { dtype: 'int32', address: 0 };
  cells = CELLS.firstSize;

  /** The first of some new cells. */
  take(count = 1): number {
    this.cells += count;
    return this.cells - count;
  }

  read(index: number): Expr {
    return e.load({ buffer: this.buffer, index });
  }

  write(code: Code, first: number, values: readonly Dim[]): void {
    for (const [i, value] of values.entries()) code.store({ buffer: this.buffer, index: first + i }, e.size(value));
  }

  /** Counts a draw, and gives a uint32 that is good until the next. */
  draw(code: Code, seed: number | undefined): Expr {
    const count = code.symbol(e.add(this.read(CELLS.draws), 1), { min: -(2 ** 31) });
    this.write(code, CELLS.draws, [count]);
    const base = seed === undefined ? this.read(CELLS.entropy) : e.bitcast(e.literal('float32', seed), 'int32');
    return e.bitcast(e.add(e.mul(e.size(count), 0x61c88647), base), 'uint32');
  }
}
