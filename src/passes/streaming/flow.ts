// What a value of the whole-sequence graph has become in the graph for one chunk.
import { gcd } from '../../base/arrays.ts';
import { isError, type SourceNode } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import type { Shape } from '../../ir/types.ts';
import type { TracedAxis } from './axes.ts';
import type { NewState } from './state-ports.ts';

/** What lies outside a sequence: a number, or its own positions as Pad's mode of that name takes them. */
export type Padding = number | 'edge' | 'reflect';

/**
 * A value with a time axis. Position `p` of the stream holds position `p - delay` of the whole sequence, after
 * that many warm-up positions. After `n` steps, the whole sequence would end at the stream's `n * step + tail`.
 */
export interface Timed extends TracedAxis {
  readonly kind: 'timed';
  readonly value: Value;
  /** The value of the whole-sequence graph, and its shape. */
  readonly source: Value;
  readonly shape: Shape;
  readonly step: number;
  readonly delay: number;
  readonly tail: number;
  /** Padding that comes before all that. A window takes it for its own, where anything else has to wait for it. */
  readonly lead?: { readonly count: number; readonly fill: Padding };
}

/** A value that depends on the sequence so far, such as a last state. It is not valid for the first `skip` steps. */
export interface Latest {
  readonly kind: 'latest';
  readonly value: Value;
  readonly skip: number;
  /** The sequences that it follows, and how many positions of each a last, short step must hold for it to be right. */
  readonly reads: readonly { readonly sequence: Timed; readonly least: number }[];
}

/** A value with an entry for each pair of positions, such as attention's scores. It is built where one axis is summed. */
export interface Paired {
  readonly kind: 'paired';
  readonly axes: readonly number[];
  /** Why it cannot be used in any other way. */
  readonly refusal: Unstreamable;
}

/** Why a value cannot stream. That matters only if an output needs it. */
export class Unstreamable {
  readonly kind = 'unstreamable';
  readonly reason: string;
  readonly hint?: string;
  node?: SourceNode;

  constructor(reason: string, hint?: string) {
    this.reason = reason;
    this.hint = hint;
  }
}

/** A value that the graph for a chunk has. */
export type Built = Timed | Latest | { readonly kind: 'steady'; readonly value: Value };

export type Flow = Built | Paired | Unstreamable;

export function cannotStream(reason: string, hint?: string): never {
  throw new Unstreamable(reason, hint);
}

/** What must be settled before the graph for a chunk is built, and yet shows only as it is. */
export interface Schedule {
  /** The input positions in a step. */
  readonly step: number;
  /** The steps that the stream takes before its input begins. */
  readonly priming: number;
  /** Whether each value that follows the sequence so far must stand still once that has ended. */
  readonly holdsAtEnd: boolean;
  /**
   * Whether padding delays all that follows it unless a window takes it at once, each window waits for its whole stride,
   * and sizes are those of whole steps. Users have saved states of that schedule, so what it keeps may not change.
   */
  readonly keepsLag: boolean;
}

/** Thrown to start again, with another schedule. */
export class Reschedule {
  readonly change: (schedule: Schedule) => Partial<Schedule>;

  constructor(change: Reschedule['change']) {
    this.change = change;
  }
}

/** `step / divisor`, which must be whole. */
export function divideStep(step: number, divisor: number): number {
  if (step % divisor === 0) return step / divisor;
  throw new Reschedule((schedule) => ({ step: (schedule.step * divisor) / gcd(step, divisor) }));
}

export interface State extends NewState {
  readonly param: Value;
  next?: Value;
}

export const END = 2n ** 63n - 1n;

/** Why a rule gave up, if it did. */
export function unstreamableFrom(thrown: unknown): Unstreamable {
  if (thrown instanceof Unstreamable) return thrown;
  if (isError(thrown, 'unknown-rank')) return new Unstreamable(thrown.reason, thrown.hint);
  throw thrown;
}
