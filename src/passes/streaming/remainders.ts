// What a stream does with a sequence that is short, or that ends within a step.
//
// A convolution of 3 with a stride of 2 and no padding has steps of 2. Six positions give it two results and seven
// give three, so a remainder of 1 adds one. With a kernel of 4, both give two, and the remainder adds none.
import { range } from '../../base/arrays.ts';
import { fail, type SourceNode } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyLength } from './any-length.ts';
import { LONG } from './axes.ts';
import type { Flow, Latest, Schedule, Timed } from './flow.ts';

/** A stream is right only for the lengths at which `error` is 0. It is absent where it cannot be worked out. */
export interface Assumption {
  readonly error: dim.Dim | undefined;
  /** Where the amount applies. One that is wrong at the start spoils every result, and not just the last. */
  readonly side: 'start' | 'end';
  readonly node?: SourceNode;
}

/** How far apart the lengths that a model takes may lie, while the step has yet to grow to that. */
const MAX_PERIOD = 1024;

/** The least remainder that the model takes. It is 0 for most, but not if overlapping windows are then taken in pairs. */
export function leastRemainder(sizes: AnyLength, step: number): number {
  if (typeof sizes.length === 'number' || step === 1) return 0;
  const whole = Math.ceil(LONG / step) * step;
  return (range(Math.max(step, MAX_PERIOD)).find((more) => sizes.accepts(whole + more)) ?? 0) % step;
}

export class Remainders {
  /** The remainders at which a sequence must not end, each with the node that is to blame, if that is known. */
  readonly refused = new Map<number, SourceNode | undefined>();
  /** An assumption about the start that some remainder breaks. Only `flush` can tell, when the results have been given. */
  readonly misplacing?: Assumption;
  readonly #sizes: AnyLength;
  readonly #flows: ReadonlyMap<Value, Flow>;
  readonly #step: number;
  readonly #priming: number;
  /** The remainder that each value's `tail` has in it already. A stream pads a smaller one to that. */
  readonly #least: number;
  /** The whole steps of the sequence on which remainders are tried. */
  readonly #steps: number;
  /** The remainders that the model takes. A stream pads any other to a whole step. */
  readonly #accepted: readonly number[];

  constructor(
    sizes: AnyLength,
    flows: ReadonlyMap<Value, Flow>,
    { step, priming, remainder }: Schedule & { readonly remainder: number },
    assumptions: readonly Assumption[],
  ) {
    this.#sizes = sizes;
    this.#flows = flows;
    this.#step = step;
    this.#priming = priming;
    this.#least = remainder;
    this.#steps = typeof sizes.length === 'number' ? Math.floor(sizes.length / step) : Math.ceil(LONG / step);
    this.#accepted = range(step - 1, 1).filter((remainder) => sizes.accepts(this.#steps * step + remainder));
    for (const remainder of this.#accepted) {
      const length = this.#steps * step + remainder;
      const broken = assumptions.filter(({ error }) => error === undefined || sizes.at(error, length) !== 0);
      if (broken.length > 0) this.refused.set(remainder, broken[0].node);
      this.misplacing ??= broken.find(({ side }) => side === 'start');
    }
    if (typeof sizes.length !== 'number') this.#checkShortSequences(assumptions);
  }

  /** For each remainder, the positions that it adds to a value. */
  addedTo({ source, step }: Timed): number[] {
    const added = range(this.#step).map((remainder) => (remainder <= this.#least ? 0 : step));
    for (const remainder of this.#accepted) {
      const count = this.#surplus(source, this.#steps, remainder);
      if (typeof count === 'number' && count >= 0 && count <= step) added[remainder] = count;
      else this.#refuse(remainder, source);
    }
    return added;
  }

  /** For each remainder, 1 where it changes the value and 0 where that of the last whole step stands. */
  changes({ reads }: Latest): number[] {
    const added = reads.map(({ sequence }) => this.addedTo(sequence));
    return range(this.#step).map((remainder) => {
      if (added.every((counts) => counts[remainder] === 0)) return 0;
      const starved = reads.find(({ least }, i) => added[i][remainder] < least);
      if (starved) this.#refuse(remainder, starved.sequence.source);
      return 1;
    });
  }

  #refuse(remainder: number, value: Value): void {
    if (!this.refused.has(remainder)) this.refused.set(remainder, value.producer?.sources[0]);
  }

  #lengthOf(source: Value, length: number): dim.Dim {
    const { axis, outer, inner } = this.#flows.get(source) as Timed;
    return dim.floorDiv(this.#sizes.at(this.#sizes.shapeOf(source)[axis], length), dim.mul(outer, inner));
  }

  /** How much longer a value is than the stream makes it after so many whole steps. */
  #surplus(source: Value, steps: number, remainder: number): dim.Dim {
    const { step, tail, delay, lead } = this.#flows.get(source) as Timed;
    const streamed = (this.#priming + steps) * step + tail - delay + (lead?.count ?? 0);
    return dim.sub(this.#lengthOf(source, steps * this.#step + remainder), streamed);
  }

  /** Sizes change their rule at a threshold, and differ all the way below it. So a length in each octave finds it. */
  #checkShortSequences(assumptions: readonly Assumption[]): void {
    const timed = [...this.#flows].flatMap(([value, flow]) => (flow.kind === 'timed' ? [value] : []));
    const isOff = (error: dim.Dim) => typeof error === 'number' && error !== 0;
    for (let steps = 1; steps < this.#steps; steps *= 2) {
      const length = steps * this.#step + this.#least;
      const isTooShort = timed.some((value) => dim.provedAtMost(this.#lengthOf(value, length), 0));
      if (isTooShort || !this.#sizes.accepts(length)) continue;
      const broken = assumptions.find(({ error = 0 }) => isOff(this.#sizes.at(error, length)));
      const resized = timed.find((value) => isOff(this.#surplus(value, steps, this.#least)));
      if (broken || resized)
        fail('unsupported', `cannot stream, since it treats a sequence of length ${length} unlike a long one`, {
          node: broken?.node ?? resized?.producer?.sources[0],
        });
    }
  }
}
