// Timing calls, and sharing their time out among source nodes.
import { range, sum } from '../../base/arrays.ts';
import { checkAborted } from '../../base/errors.ts';

/** In milliseconds a call. */
export interface Latency {
  readonly calls: number;
  readonly min: number;
  readonly median: number;
  readonly p90: number;
  readonly p99: number;
  readonly max: number;
  /** Above 1 where the clock is too coarse for one call, as in browsers. The tail is then that of such batches. */
  readonly callsPerReading: number;
}

export function latencyOf(readings: readonly number[], callsPerReading = 1): Latency {
  const sorted = Float64Array.from(readings, (reading) => reading / callsPerReading).sort();
  const [min, median, p90, p99, max] = [0, 0.5, 0.9, 0.99, 1].map(
    (share) => sorted[Math.max(Math.ceil(share * sorted.length) - 1, 0)],
  );
  return { calls: readings.length * callsPerReading, min, median, p90, p99, max, callsPerReading };
}

export async function timed<T>(task: () => T | Promise<T>): Promise<[result: T, milliseconds: number]> {
  const start = performance.now();
  return [await task(), performance.now() - start];
}

/** The milliseconds that each round of `calls` takes, for at least that long and one round. */
function readingsOf(call: () => void, milliseconds: number, signal?: AbortSignal, calls = 1): number[] {
  const readings: number[] = [];
  for (let end = performance.now() + milliseconds, now = 0; now < end; ) {
    checkAborted(signal);
    const start = performance.now();
    for (let i = 0; i < calls; i++) call();
    now = performance.now();
    readings.push(now - start);
  }
  return readings;
}

/** The least step that the clock takes. */
function clockTick(): number {
  const steps = Array.from({ length: 20 }, () => {
    const start = performance.now();
    let now = start;
    while (now === start) now = performance.now();
    return now - start;
  });
  return Math.min(...steps);
}

const TICKS_PER_READING = 10;
/** Of the time that is measured. An engine recompiles hot code meanwhile. */
const WARM_UP = 0.3;
const MARKS_TIMED = 4000;
const IDLE_ROUNDS = 20;
/** In milliseconds. It bounds the number of rounds that a profile keeps. */
const LEAST_ROUND = 0.5;

/** Warms up for a measurement of `milliseconds`, and gives the number of calls that take a `reading`. */
function callsToFill(reading: number, call: () => void, milliseconds: number, signal?: AbortSignal): number {
  const warm = readingsOf(call, WARM_UP * milliseconds, signal);
  return Math.ceil((reading * warm.length) / (sum(warm) || reading));
}

export function measure(call: () => void, milliseconds: number, signal?: AbortSignal): Latency {
  const calls = callsToFill(TICKS_PER_READING * clockTick(), call, milliseconds, signal);
  return latencyOf(readingsOf(call, milliseconds, signal, calls), calls);
}

/** Puts the time from each mark to the next down to the first one's account. Accounts are numbered from 0. */
export class Stopwatch {
  readonly #spent: Float64Array;
  readonly #marks: Float64Array;
  #account = 0;
  #since = performance.now();

  constructor(accounts: number) {
    [this.#spent, this.#marks] = [new Float64Array(accounts), new Float64Array(accounts)];
  }

  readonly mark = (account: number): void => {
    const now = performance.now();
    this.#spent[this.#account] += now - this.#since;
    this.#marks[this.#account]++;
    this.#account = account;
    this.#since = now;
  };

  /**
   * The milliseconds that each account takes of many calls, less what the marks themselves take. The slower half of
   * the rounds is left out, since whatever held them up would be put down to the account that it happened to meet.
   */
  profile(call: () => void, milliseconds: number, signal?: AbortSignal): number[] {
    const idle = new Stopwatch(1);
    const idling = () => readingsOf(() => idle.mark(0), 0, signal, MARKS_TIMED);
    const markCost = Math.min(...range(IDLE_ROUNDS).flatMap(idling)) / MARKS_TIMED;
    const calls = callsToFill(Math.max(TICKS_PER_READING * clockTick(), LEAST_ROUND), call, milliseconds, signal);
    const rounds: number[][] = [];
    const round = () => {
      this.mark(0);
      for (const tally of [this.#spent, this.#marks]) tally.fill(0);
      for (let i = 0; i < calls; i++) call();
      rounds.push(Array.from(this.#spent, (spent, account) => spent - this.#marks[account] * markCost));
    };
    readingsOf(round, milliseconds, signal);
    const quick = rounds.sort((a, b) => sum(a) - sum(b)).slice(0, Math.ceil(rounds.length / 2));
    return Array.from(this.#spent, (_, account) => Math.max(sum(quick.map((spent) => spent[account])), 0));
  }
}
