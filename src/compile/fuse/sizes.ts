// Keeps track of which symbols have a value at each point of the program, and of the checks made on them.

import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Guard } from '../../ir/op.ts';
import type { Shape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { fitsInt32, riskyParts } from './overflow.ts';

export const TOO_LARGE = 'a size is too large for compiled code';

const RELATIONS: Record<Guard['relation'], (left: Expr, right: Expr) => Expr> = {
  equal: e.eq,
  atMost: e.le,
  oneOrEqual: (left, right) => e.or(e.eq(left, 1), e.eq(left, right)),
};

export class Sizes {
  readonly #code: Code;
  readonly #prologue: Code;
  readonly #inputSymbols: ReadonlySet<Dim>;
  /** Bound symbols, and the keys of guards that have passed, for each region that is open. */
  readonly #scopes: Set<Dim | string>[];
  #waiting: Guard[] = [];
  #unfitted: Dim[] = [];

  constructor(code: Code, prologue: Code, inputSymbols: ReadonlySet<Dim>) {
    this.#code = code;
    this.#prologue = prologue;
    this.#inputSymbols = inputSymbols;
    this.#scopes = [new Set(inputSymbols)];
  }

  areBound(sizes: Shape): boolean {
    return sizes.flatMap(dim.symbolsOf).every((symbol) => this.#has(symbol));
  }

  /** Notes that the code has given a symbol its value. */
  markBound(symbol: Dim): void {
    this.#scopes[this.#scopes.length - 1].add(symbol);
    this.requireFit([...new Set(this.#unfitted.splice(0))]);
    this.check(this.#waiting.splice(0));
  }

  /** Gives a symbol its value, unless it has one. */
  bind(size: Dim, value: () => Expr): void {
    if (this.areBound([size])) return;
    this.#code.bind(size, value());
    this.markBound(size);
  }

  /** Binds the symbols of `expected` that have no value yet, and checks the rest. */
  match(expected: Shape, actual: Shape, complaint: string): void {
    for (const [axis, left] of expected.entries()) {
      if (!this.areBound([left])) this.bind(left, () => e.size(actual[axis]));
      else if (left !== actual[axis]) this.check([{ relation: 'equal', left, right: actual[axis], complaint }]);
    }
  }

  /** Emits each guard as soon as its symbols have values. */
  check(guards: readonly Guard[]): void {
    for (const guard of guards) {
      const { relation, left, right, complaint } = guard;
      const key = [relation, dim.keyOf(left), dim.keyOf(right)].join();
      if (!this.areBound([left, right])) this.#waiting.push(guard);
      else if (!this.#has(key)) {
        this.requireFit([left, right]);
        this.#require(key, [left, right], RELATIONS[relation](e.size(left), e.size(right)), complaint);
      }
    }
  }

  /** Stops the program where one of these would overflow. Each is checked as soon as its symbols have values. */
  requireFit(sizes: Shape): void {
    for (const size of sizes.flatMap(riskyParts)) {
      const key = `fits,${dim.keyOf(size)}`;
      if (!this.areBound([size])) this.#unfitted.push(size);
      else if (!this.#has(key)) this.#require(key, [size], fitsInt32(size), TOO_LARGE);
    }
  }

  /** Runs `build` for a branch or a loop's body: what it binds and checks does not hold afterwards. */
  scoped(build: () => void): void {
    this.#scopes.push(new Set());
    build();
    this.#scopes.pop();
  }

  #require(key: string, sizes: Shape, condition: Expr, complaint: string): void {
    // What every call checks, and only the inputs' shapes decide, is checked when those change.
    const early =
      this.#scopes.length === 1 && sizes.flatMap(dim.symbolsOf).every((symbol) => this.#inputSymbols.has(symbol));
    (early ? this.#prologue : this.#code).require(condition, complaint);
    this.#scopes[this.#scopes.length - 1].add(key);
  }

  #has(entry: Dim | string): boolean {
    return this.#scopes.some((scope) => scope.has(entry));
  }
}
