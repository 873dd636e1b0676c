import type { Benchmark, BenchOptions, NodeTime } from '../analysis/bench/index.ts';
import { sum } from '../base/arrays.ts';
import { formatBytes, formatDuration, formatShapes, plural } from '../base/text.ts';
import { bench as measure } from '../node/bench.ts';
import { feedsFor } from '../pipelines/data/feeds.ts';
import { portsOf } from '../pipelines/data/ports.ts';
import { readData } from './data/read.ts';
import { callOptionsFor, type Invocation, loadModelFor } from './invocation.ts';
import { type QuantizeFlags, quantizedBy } from './quantize.ts';
import { formatTable } from './terminal.ts';

export interface BenchFlags
  extends Pick<BenchOptions, 'engine' | 'threads' | 'precision' | 'relaxedSimd' | 'seconds' | 'profile' | 'seed'>,
    QuantizeFlags {
  readonly input?: readonly string[];
}

const NODES_SHOWN = 12;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`.padStart(6);
const billions = (perSecond: number): string => String(Number((perSecond / 1e9).toPrecision(3)));

/** The times of some nodes together. `threads` share the limits out. */
function rowOf(times: readonly NodeTime[], threads: number, op: string, name: string): string[] {
  const milliseconds = sum(times.map((time) => time.milliseconds));
  const works = times.flatMap(({ work }) => work ?? []);
  const perSecond = (amounts: readonly number[]) => billions((1000 * sum(amounts)) / milliseconds);
  const rates = [
    perSecond(works.map(({ operations }) => operations)),
    perSecond(works.map(({ weightBytes }) => weightBytes)),
    percent(sum(works.map(({ leastMilliseconds }) => leastMilliseconds)) / (threads * milliseconds)),
  ];
  const share = percent(sum(times.map((time) => time.share)));
  return [share, formatDuration(milliseconds), ...rates.map((rate) => (works.length > 0 ? rate : '')), op, name];
}

function describeProfile({ profile, limits, threads }: Benchmark, shown: number): string[] {
  if (!profile) return [];
  const rest = profile.slice(shown);
  const rows = [
    ...profile
      .slice(0, shown)
      .map((time) => rowOf([time], threads, time.node?.op ?? '', time.node?.name ?? '(outside any node)')),
    ...(rest.length > 0 ? [rowOf(rest, threads, '', `(${rest.length} more)`)] : []),
  ];
  const withRates = [['', '', 'GOP/s', 'GB/s', 'of limit'], ...rows, rowOf(profile, threads, '', '(all)')];
  return ['', 'time by source node', ...formatTable(limits ? withRates : rows.map((row) => row.toSpliced(2, 3)))];
}

function describeLimits(limits: Benchmark['limits']): string {
  if (!limits) return '';
  const arithmetic = Object.entries(limits.operations).map(([type, rate]) => `${billions(rate)} GOP/s in ${type}`);
  const reading = limits.weightBytes ? [`${billions(limits.weightBytes)} GB/s of weights`] : [];
  return `${[...arithmetic, ...reading].join(', ')}, on one core`;
}

function describe({ engine, threads, inputs, latency, startUp, files, memoryBytes, limits }: Benchmark): string[] {
  const times = (figures: Record<string, number>) =>
    Object.entries(figures)
      .map(([name, milliseconds]) => `${name} ${formatDuration(milliseconds)}`)
      .join(', ');
  const { median, p90, p99, max, calls } = latency;
  const sizes = files.map(
    ({ name, bytes, gzippedBytes }) =>
      `${name} ${formatBytes(bytes)}${gzippedBytes ? ` (${formatBytes(gzippedBytes)} gzipped)` : ''}`,
  );
  const { compile, instantiate, firstCall } = startUp;
  const rows = [
    ['engine', `${engine}, ${plural(threads, 'thread')}`],
    ['inputs', formatShapes(inputs)],
    ['latency', `${times({ median, p90, p99, max })}, in ${plural(calls, 'call')}`],
    ['start-up', times({ compile, instantiate, 'first call': firstCall })],
    ['files', sizes.join(', ')],
    ['memory', memoryBytes === undefined ? '' : formatBytes(memoryBytes)],
    ['limits', describeLimits(limits)],
  ];
  return formatTable(
    rows.filter(([, text]) => text),
    '',
  );
}

export async function bench(invocation: Invocation<BenchFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const data = await readData(invocation.files, flags.input);
  const source = await loadModelFor(invocation, data);
  const feeds = flags.input && feedsFor(portsOf(source), data, flags, terminal);
  const { model, quantization } = await quantizedBy(invocation, source, 'compiled', feeds);
  const result = await measure(model, { ...flags, ...callOptionsFor(invocation), feeds });
  terminal.result({ ...result, quantization }, [
    ...describe(result),
    ...describeProfile(result, flags.verbose ? Infinity : NODES_SHOWN),
  ]);
}
