// The program's side of the header, which runtime/header.ts describes.
import { asSymbol, type Dim } from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { aligned, CELLS } from '../../runtime/header.ts';

export const isInHeader = ({ address }: Buffer): boolean => address === 0;

export class Header {
  readonly buffer: Buffer = { dtype: 'int32', address: 0 };
  cells = CELLS.firstSize;

  /** The first of some new cells. */
  take(count = 1): number {
    this.cells += count;
    return this.cells - count;
  }

  /** Its length, once all the cells are taken. */
  get bytes(): number {
    return aligned(4 * this.cells);
  }

  read(index: number): Expr {
    return e.load({ buffer: this.buffer, index });
  }

  write(code: Code, first: number, values: readonly Dim[]): void {
    for (const [i, value] of values.entries()) code.store({ buffer: this.buffer, index: first + i }, e.size(value));
  }

  /** Lets `run` know the values that `prepare` has given some symbols, through the cells from `first` on. */
  handOver(prepare: Code, run: Code, first: number, values: readonly Dim[]): void {
    this.write(prepare, first, values);
    for (const [i, value] of values.entries()) if (asSymbol(value)) run.bind(value, this.read(first + i));
  }

  /** Counts a draw, and gives a uint32 that is good until the next. */
  draw(code: Code, seed: number | undefined): Expr {
    const count = code.symbol(e.add(this.read(CELLS.draws), 1), { min: -(2 ** 31) });
    this.write(code, CELLS.draws, [count]);
    const base = seed === undefined ? this.read(CELLS.entropy) : e.bitcast(e.literal('float32', seed), 'int32');
    return e.bitcast(e.add(e.mul(e.size(count), 0x61c88647), base), 'uint32');
  }
}
