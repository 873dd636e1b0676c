// How far a stream has come, as the graph for a chunk sees it.
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic, countTo, sizeOf, withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { State, Timed } from './flow.ts';

export class Clock {
  readonly #b: Builder;
  readonly #newState: () => State;
  #state?: State;
  #limit = 0;

  constructor(b: Builder, newState: () => State) {
    this.#b = b;
    this.#newState = newState;
  }

  /** The number of steps before this chunk. The count may stop at `limit`. */
  stepsTaken(limit: number): Value {
    this.#state ??= this.#newState();
    this.#limit = Math.max(this.#limit, limit);
    return this.#b.op(ops.Squeeze, [this.#state.param, [0]]);
  }

  /** Where a sequence starts, counted from the start of this chunk. Further back than `reach`, it is not exact. */
  startOf({ delay, step }: Timed, reach = 0): Value {
    const { sub, mul } = arithmetic(this.#b);
    return sub(delay, mul(this.stepsTaken(Math.ceil((delay + reach) / step)), step));
  }

  /** Whether each position of the chunk is past the warm-up, shaped to broadcast with `trailing` more axes. */
  isReal(x: Timed, trailing = 0): Value {
    const b = this.#b;
    const positions = countTo(b, sizeOf(b, x.value, x.axis));
    return withTrailingAxes(b, b.op(ops.Not, [b.op(ops.Less, [positions, this.startOf(x)])]), trailing);
  }

  /** Call once, after all else, with the steps in a chunk. */
  finish(steps: Value): void {
    if (!this.#state) return;
    const { add, min } = arithmetic(this.#b);
    const taken = add(this.#state.param, steps);
    this.#state.next = Number.isFinite(this.#limit) ? min(taken, this.#limit) : taken;
  }
}
