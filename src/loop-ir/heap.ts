import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Code } from './code.ts';
import type { Expr, Variable } from './expr.ts';
import * as e from './expr.ts';
import type { Stored } from './lowering.ts';

/** Whether the item `a` comes before `b`. It may add statements, and must never call two items equal. */
export type Precedes = (a: Expr, b: Expr) => Expr;

/** A binary heap of int32 items, for a routine that wants them in order and may not want them all. */
export class Heap {
  readonly #code: Code;
  readonly #slots: Stored;
  readonly #precedes: Precedes;
  readonly #size: Variable;

  /** Holds the numbers below `count` that `admits` lets in. `slots` is a vector with room for all. */
  constructor(
    code: Code,
    slots: Stored,
    count: Dim,
    precedes: Precedes,
    admits: (item: Dim) => Expr = () => e.literal('bool', 1),
  ) {
    this.#code = code;
    this.#slots = slots;
    this.#precedes = precedes;
    this.#size = code.variable(e.size(0));
    code.repeat(count, (item) =>
      code.if(admits(item), () => {
        code.store(slots.access([this.#size]), e.size(item));
        code.increment(this.#size);
      }),
    );
    const parents = code.symbol(e.shr(this.#size, 1));
    code.repeat(parents, (i) => {
      const place = e.size(dim.sub(dim.sub(parents, 1), i));
      this.#siftDown(place, this.#at(place));
    });
  }

  get hasMore(): Expr {
    return e.lt(0, this.#size);
  }

  /** Takes the first item out. */
  pop(): Variable {
    const first = this.#at(e.size(0));
    this.#code.increment(this.#size, -1);
    this.#siftDown(e.size(0), this.#at(this.#size));
    return first;
  }

  #at(place: Expr): Variable {
    return this.#code.variable(e.load(this.#slots.access([place])));
  }

  /** Puts an item at `start`, or as far below as it belongs. */
  #siftDown(start: Expr, item: Expr): void {
    const code = this.#code;
    const place = code.variable(start);
    const going = code.variable(e.literal('bool', 1));
    code.while(e.and(going, e.lt(place, e.shr(this.#size, 1))), () => {
      const child = code.variable(e.add(e.mul(place, 2), 1));
      code.if(e.lt(e.add(child, 1), this.#size), () =>
        code.if(this.#precedes(this.#at(e.add(child, 1)), this.#at(child)), () => code.increment(child)),
      );
      const better = this.#at(child);
      code.assign(going, this.#precedes(better, item));
      code.if(going, () => {
        code.store(this.#slots.access([place]), better);
        code.assign(place, child);
      });
    });
    code.store(this.#slots.access([place]), item);
  }
}
