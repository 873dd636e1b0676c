// The end of the sequence, as the graph for a chunk sees it. To flush, a stream feeds zeros, and says in one more state
// how many positions of the input are left. Each node that pads the end then finds its own padding past that.
import { getOrInsert } from '../../base/arrays.ts';
import { describeNode } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses } from '../../ir/edit.ts';
import type { Value } from '../../ir/graph.ts';
import { tensorType } from '../../ir/types.ts';
import { arithmetic, countTo, sizeOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { AnyLength } from './any-length.ts';
import { Reschedule, type State, type Timed } from './flow.ts';
import { endless } from './plan.ts';
import type { Assumption, Remainders } from './remainders.ts';

/** Zeros follow the input, and still do after a node that only lays it out anew. */
function endsInZeros({ producer }: Value): boolean {
  const isLayout = [ops.Transpose, ops.Unsqueeze, ops.Squeeze].some((op) => producer?.op === op);
  return !producer || (isLayout && endsInZeros(producer.input(0)));
}

export class Ending {
  readonly sizes: AnyLength;
  readonly assumptions: Assumption[] = [];
  readonly holds: boolean;
  readonly #b: Builder;
  readonly #hasFixedChunks: boolean;
  /** A stand-in for the positions that each value of the source has left. Only the whole graph settles them. */
  readonly #left = new Map<Value, { readonly sequence: Timed; readonly standIn: Value }>();
  /** Values that differ only past the end from the plain ones that they are mapped to. */
  readonly #masks = new Map<Value, Value>();

  constructor(b: Builder, sizes: AnyLength, options: { hasFixedChunks: boolean; holdsAtEnd: boolean }) {
    this.#b = b;
    this.sizes = sizes;
    this.holds = options.holdsAtEnd;
    this.#hasFixedChunks = options.hasFixedChunks;
  }

  /** Notes that the node in hand has been streamed as if an amount, which may depend on the length, were `assumed`. */
  assume(amount: dim.Dim | undefined, assumed: number, side: Assumption['side'] = 'start'): void {
    const error = amount === undefined ? undefined : dim.sub(amount, assumed);
    if (error !== 0) this.assumptions.push({ error, side, node: this.#b.sources[0] });
  }

  /** Whether a chunk may hold both positions of a sequence and positions past its end. */
  mayFallWithin({ step }: Timed): boolean {
    return step > 1 || this.#hasFixedChunks || this.holds;
  }

  /** Notes that the last of a sequence is wanted. If that comes after the input's last step, all such values must wait. */
  awaitLast({ tail }: Timed): void {
    if (tail > 0) this.hold();
  }

  /** Asks for every value that follows the sequence so far to stand still once that has ended. */
  hold(): void {
    if (!this.holds) throw new Reschedule(() => ({ holdsAtEnd: true }));
  }

  /** Where the sequence ends, counted from the start of this chunk. That is far off until the stream is flushed. */
  positionIn(sequence: Timed): Value {
    const { standIn } = getOrInsert(this.#left, sequence.source, () => ({
      sequence,
      standIn: this.#b.region.addParam(tensorType('int64', [])),
    }));
    return sequence.tail === 0 ? standIn : this.#b.op(ops.Add, [standIn, sequence.tail]);
  }

  /** Whether each position of the chunk comes before the end, shaped to broadcast with `trailing` more axes. */
  precedes(x: Timed, trailing = 0): Value {
    const b = this.#b;
    return b.op(ops.Less, [countTo(b, sizeOf(b, x.value, x.axis), trailing), this.positionIn(x)]);
  }

  /** The same sequence, with `fill` past its end. */
  followedBy(x: Timed, fill: number): Timed {
    if (fill === 0 && endsInZeros(x.source) && endsInZeros(x.value)) return x;
    const value = this.#b.op(ops.Where, [this.precedes(x, x.value.rank - 1 - x.axis), x.value, fill]);
    return { ...x, value: this.insteadOf(x.value, value) };
  }

  /** Gives `masked`, which differs from `plain` only past the end. A stream that never gets there keeps `plain`. */
  insteadOf(plain: Value, masked: Value): Value {
    this.#masks.set(masked, plain);
    return masked;
  }

  /**
   * Call once, after all else, with the first timed input. `hasTail` says whether any output goes on past the last step.
   * Gives the state that counts down to the end, if the graph needs one.
   */
  finish(input: Timed, remainders: Remainders, hasTail: boolean): State | undefined {
    if (!hasTail && !this.mayFallWithin(input)) return this.#dropMasks();
    const tables = [...this.#left.values()].map((each) => ({ ...each, added: remainders.addedTo(each.sequence) }));
    if (tables.length === 0 && remainders.refused.size === 0) return undefined;

    const b = new Builder(this.#b.region.first);
    const { add, sub, mul, div } = arithmetic(b);
    const param = b.region.addParam(tensorType('int32', [1]));
    const left = ops.castTo(b, b.op(ops.Squeeze, [param, [0]]), 'int64');
    const remainder = input.step > 1 ? b.op(ops.Mod, [left, input.step]) : undefined;
    const steps = remainder ? div(sub(left, remainder), input.step) : left;
    for (const { sequence, standIn, added } of tables) {
      const whole = mul(steps, sequence.step);
      replaceUses(standIn, remainder ? add(whole, b.op(ops.Gather, [b.ints(added), remainder])) : whole);
    }
    if (remainder) this.#refuse(b, remainder, input.step, remainders);

    const unknown = endless(input.step);
    const length = ops.castTo(b, sizeOf(b, input.value, input.axis), 'int32');
    const next = b.op(ops.Where, [b.op(ops.Equal, [param, unknown]), param, sub(param, length)]);
    const doc = 'the positions that are left of the input, once that is known';
    return { param, next, shape: [1], grows: false, initial: Tensor.scalar('int32', unknown), doc };
  }

  /** No step is ever taken past the end, so what lies there does not matter. */
  #dropMasks(): undefined {
    for (const [masked, plain] of [...this.#masks].reverse()) replaceUses(masked, plain);
    for (const { standIn } of this.#left.values())
      replaceUses(standIn, new Builder(this.#b.region.first).scalar('int64', endless(1)));
    return undefined;
  }

  #refuse(b: Builder, remainder: Value, step: number, { refused }: Remainders): void {
    if (refused.size === 0) return;
    const [node] = refused.values();
    const isAllowed = Tensor.generate('bool', [step], (each) => !refused.has(each));
    const culprit = node ? describeNode(node) : 'the model';
    b.node(ops.Assert, [b.op(ops.Gather, [isAllowed, remainder])], {
      message: `${culprit} treats a sequence of this length unlike one of whole steps: push a multiple of ${step} positions before flush`,
    });
  }
}
