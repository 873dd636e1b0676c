// How to run a model a chunk at a time. Inputs and outputs are given by their positions in the model's lists.
import type { Tensor } from '../base/tensor.ts';

/** A fixed size, or that of an axis of an input that is not state, `times` over: the batch for each head, say. */
export type StateExtent = number | { readonly input: number; readonly axis: number; readonly times?: number };

/** An output that is fed back to an input. */
export interface StreamState {
  readonly input: number;
  readonly output: number;
  /** At the start of the stream. */
  readonly shape: readonly StateExtent[];
  /** Whether a call may change its shape, as with a key-value cache. */
  readonly grows: boolean;
  /** What it starts from: one element to fill it with, or all of them. Zeros where absent. */
  readonly initial?: Tensor;
}

/** An input that has a time axis. The others are passed to every call as they are. */
export interface TimedInput {
  readonly input: number;
  readonly axis: number;
  /** The new positions that a step takes. */
  readonly step: number;
  /** The positions that the model sees in a step: more than `step` where frames overlap. Zeros precede the start. */
  readonly window: number;
}

/** What `push` makes of the results of its calls. */
export type StreamOutput = {
  readonly output: number;
  /**
   * For each number of positions, less than a step, that a sequence may have left at its end: how many that adds to the
   * output, or for a `latest` one whether it changes it. Where it is absent, any remainder counts as a whole step.
   */
  readonly remainders?: readonly number[];
} & (
  | {
      /** They lie end to end on `axis`. Under `summed`, each starts `step` after the last, and overlaps add up. */
      readonly kind: 'joined' | 'summed';
      readonly axis: number;
      /** The positions that a step completes. */
      readonly step: number;
      /** The positions at the start of the stream that are no part of the result. */
      readonly skip: number;
      /** The positions that the result has past the end of the last step, which `flush` gives. */
      readonly tail: number;
    }
  /** One for each step, on a new first axis. */
  | { readonly kind: 'stacked' }
  /** That of the last call. It means nothing until more than `skip` steps are taken, and is final `tail` steps past the end. */
  | { readonly kind: 'latest'; readonly skip: number; readonly tail?: number }
);

export interface StreamPlan {
  readonly states: readonly StreamState[];
  /** Where there are none, each push is one call of the model. */
  readonly inputs: readonly TimedInput[];
  /** One for each output that is not state. */
  readonly outputs: readonly StreamOutput[];
  /**
   * The state that tells the graph where the sequence ends, by its position in `states`. It holds the positions that are
   * left of the first timed input as a call begins, or `endless` until that is known.
   */
  readonly end?: number;
  /** The steps to take before the sequence, in which the model works on its own padding. Their data and results are void. */
  readonly priming?: number;
  /** How many steps a call of the model takes. Any number, from one, where absent. */
  readonly stepsPerCall?: number;
  /** The most positions of the first timed input by which the results lag behind it. */
  readonly latency: number;
  /** The positions of the first timed input by which the results, once joined, are shifted against it. */
  readonly delay: number;
}
