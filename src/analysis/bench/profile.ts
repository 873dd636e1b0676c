// Reading a program that profiles itself: where its time goes, and how near its kernels come to the processor's limits.
import { getOrInsert, sum } from '../../base/arrays.ts';
import type { Laps, ProfileLayout, WorkTallies } from '../../compile/profile/profiler.ts';
import type { Engine } from '../../runtime/instance.ts';
import { measure, typicalGains } from './timing.ts';

/** What a node's products do in one call. */
export interface NodeWork {
  /** A multiply-add counts as two. */
  readonly operations: number;
  readonly weightBytes: number;
  /** The time that they would take at the processor's limits, each by its arithmetic or by reading its weights. */
  readonly leastMilliseconds: number;
}

/** What one core does in a second, in code from the same back end as the model's. */
export interface ProcessorLimits {
  /** By the type of the factors. A multiply-add counts as two. */
  readonly operations: Readonly<Record<string, number>>;
  /** Reading as many weights as a call does, from whichever cache holds that many. */
  readonly weightBytes?: number;
}

/** The kernels with one label. */
interface Account {
  /** Empty for all that lies outside them. */
  readonly label: string;
  readonly milliseconds: number;
  readonly work?: NodeWork;
}

export interface Profile {
  readonly accounts: readonly Account[];
  readonly limits?: ProcessorLimits;
}

/** A started program, and a call of it. */
export interface Profiling {
  readonly layout: ProfileLayout;
  readonly engine: Engine;
  readonly headerStart: number;
  call(): void;
}

/** Each is about a tenth of a millisecond of work. */
const ARITHMETIC_STEPS = 2 ** 15;
const BYTES_READ = 2 ** 24;
const PROBE_MILLISECONDS = 20;
/** Fewer bytes are read no faster. */
const LEAST_BYTES = 2 ** 14;

/** Measures each limit when it is first asked for. They are by the millisecond. */
function limitsOf({ layout: { probes }, engine, headerStart }: Profiling, signal?: AbortSignal) {
  const measured = new Map<string, number>();
  const stepsPerMillisecond = (probe: number, steps: number, bytes = 0) =>
    getOrInsert(measured, `${probe},${bytes}`, () => {
      const header = new Int32Array(engine.memory.buffer, headerStart);
      header[probes.cells.probe] = probe;
      header[probes.cells.steps] = steps;
      header[probes.cells.bytes] = bytes;
      const { min } = measure(() => engine.run(), PROBE_MILLISECONDS, signal);
      header[probes.cells.steps] = 0;
      return steps / min;
    });
  return {
    multiplyAdds(name: string): number {
      const { probe, multiplyAdds } = probes.arithmetic.get(name) as { probe: number; multiplyAdds: number };
      return multiplyAdds * stepsPerMillisecond(probe, ARITHMETIC_STEPS);
    },
    bytes: (bytes: number): number => bytes * stepsPerMillisecond(probes.reading, Math.ceil(BYTES_READ / bytes), bytes),
  };
}

/** `tallies` are those of one call. */
function workByLabel(profiling: Profiling, tallies: readonly number[], signal?: AbortSignal) {
  const limits = limitsOf(profiling, signal);
  const ran = profiling.layout.work.filter(({ runs }) => tallies[runs] > 0);
  const bytesPerRun = ({ weightBytes, runs }: WorkTallies) => tallies[weightBytes] / tallies[runs];
  const allBytes = sum(ran.map(bytesPerRun));
  const readingTime = (kernel: WorkTallies) => {
    // In a loop a kernel may have the cache to itself. Otherwise all the weights go by before its own are read again.
    const cached = tallies[kernel.runs] > 1 ? 2 ** Math.floor(Math.log2(bytesPerRun(kernel))) : allBytes;
    return cached < LEAST_BYTES ? 0 : tallies[kernel.weightBytes] / limits.bytes(cached);
  };
  const work = new Map<string, NodeWork>();
  for (const kernel of ran) {
    const multiplyAdds = tallies[kernel.multiplyAdds];
    const least = Math.max(multiplyAdds / limits.multiplyAdds(kernel.arithmetic), readingTime(kernel));
    const earlier = work.get(kernel.label);
    work.set(kernel.label, {
      operations: (earlier?.operations ?? 0) + 2 * multiplyAdds,
      weightBytes: (earlier?.weightBytes ?? 0) + tallies[kernel.weightBytes],
      leastMilliseconds: (earlier?.leastMilliseconds ?? 0) + least,
    });
  }
  const operations = Object.fromEntries(
    ran.map(({ arithmetic }) => [arithmetic, 2000 * limits.multiplyAdds(arithmetic)]),
  );
  const weightBytes = allBytes < LEAST_BYTES ? undefined : 1000 * limits.bytes(allBytes);
  return { work, limits: ran.length > 0 ? { operations, weightBytes } : undefined };
}

export function readProfile(profiling: Profiling, milliseconds: number, signal?: AbortSignal): Profile {
  const { layout, engine, headerStart, call } = profiling;
  const all = [layout.idle, ...layout.laps.values()];
  const length = 1 + Math.max(...all.map(({ count }) => count), ...layout.work.map(({ weightBytes }) => weightBytes));
  const read = () => [...new Float64Array(engine.memory.buffer, headerStart, length)];
  const { gains: tallies, milliseconds: whole } = typicalGains(call, read, milliseconds, signal);
  const { work, limits } = workByLabel(profiling, tallies, signal);

  const lapCost = tallies[layout.idle.milliseconds] / tallies[layout.idle.count];
  const netOf = (laps: Laps) => Math.max(tallies[laps.milliseconds] - tallies[laps.count] * lapCost, 0);
  const labelled = [...layout.laps].filter(([label]) => label);
  const accounts = labelled.map(([label, laps]) => ({ label, milliseconds: netOf(laps), work: work.get(label) }));
  const clockCost = lapCost * (1 + sum(all.map(({ count }) => tallies[count])));
  const outside = whole - clockCost - sum(accounts.map((account) => account.milliseconds));
  return { accounts: [...accounts, { label: '', milliseconds: Math.max(outside, 0) }], limits };
}
