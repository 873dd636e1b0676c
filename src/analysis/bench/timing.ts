// Timing calls.
import { sum } from '../../base/arrays.ts';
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
/** In milliseconds. It bounds the number of rounds that a profile keeps. */
const LEAST_ROUND = 0.5;

/** Warms up for a measurement of `milliseconds`, and gives the number of calls that take a `reading`. */
function callsToFill(reading: number, call: () => void, milliseconds: number, signal?: AbortSignal): number {
  const warm = readingsOf(call, WARM_UP * milliseconds, signal);
  let calls = Math.ceil((reading * warm.length) / (sum(warm) || reading));
  // Warm calls may be many times as quick, and a reading of them would then be no tick at all.
  const quickest = () => latencyOf(readingsOf(call, 3 * reading, signal, calls)).min;
  if (latencyOf(warm).min < reading) while (quickest() < reading / 2) calls *= 2;
  return calls;
}

export function measure(call: () => void, milliseconds: number, signal?: AbortSignal): Latency {
  const calls = callsToFill(TICKS_PER_READING * clockTick(), call, milliseconds, signal);
  return latencyOf(readingsOf(call, milliseconds, signal, calls), calls);
}

/** For calls that wait for a device, and so are far longer than a tick of the clock. */
export async function measureAsync(call: () => unknown, milliseconds: number, signal?: AbortSignal): Promise<Latency> {
  const readings: number[] = [];
  while (sum(readings) < (1 + WARM_UP) * milliseconds) {
    checkAborted(signal);
    readings.push((await timed(call))[1]);
  }
  return latencyOf(readings.slice(Math.floor((readings.length * WARM_UP) / (1 + WARM_UP))));
}

/**
 * What a call takes, and what it adds to each of some tallies. The slower half of the rounds is left out, since whatever
 * held them up would be put down to the tally that it happened to meet.
 */
export function typicalGains(
  call: () => void,
  read: () => readonly number[],
  milliseconds: number,
  signal?: AbortSignal,
): { milliseconds: number; gains: number[] } {
  const calls = callsToFill(Math.max(TICKS_PER_READING * clockTick(), LEAST_ROUND), call, milliseconds, signal);
  const rounds: { taken: number; gains: number[] }[] = [];
  const round = () => {
    const before = read();
    const [taken] = readingsOf(call, 0, signal, calls);
    rounds.push({ taken, gains: read().map((tally, i) => tally - before[i]) });
  };
  readingsOf(round, milliseconds, signal);
  const quick = rounds.sort((a, b) => a.taken - b.taken).slice(0, Math.ceil(rounds.length / 2));
  const perCall = (amounts: readonly number[]) => sum(amounts) / (quick.length * calls);
  return {
    milliseconds: perCall(quick.map(({ taken }) => taken)),
    gains: quick[0].gains.map((_, i) => perCall(quick.map(({ gains }) => gains[i]))),
  };
}
