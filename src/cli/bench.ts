import type { Benchmark, BenchOptions, NodeTime } from '../analysis/bench/index.ts';
import { sum } from '../base/arrays.ts';
import { formatBytes, formatDuration, formatShapes, plural } from '../base/text.ts';
import { bench as measure } from '../node/bench.ts';
import { feedsFor, portsOf, readArrays } from './feeds.ts';
import { callOptionsFor, type Invocation, loadModelFor } from './invocation.ts';
import { formatTable } from './terminal.ts';

export interface BenchFlags
  extends Pick<BenchOptions, 'engine' | 'threads' | 'relaxedSimd' | 'seconds' | 'profile' | 'seed'> {
  readonly input?: readonly string[];
}

const NODES_SHOWN = 12;

function describeProfile(profile: readonly NodeTime[], shown: number): string[] {
  const row = ({ share, milliseconds }: NodeTime, op: string, name: string) => [
    `${(100 * share).toFixed(1)}%`.padStart(6),
    formatDuration(milliseconds),
    op,
    name,
  ];
  const rows = profile
    .slice(0, shown)
    .map((time) => row(time, time.node?.op ?? '', time.node?.name ?? '(outside any node)'));
  const rest = profile.slice(shown);
  const share = sum(rest.map((time) => time.share));
  const milliseconds = sum(rest.map((time) => time.milliseconds));
  if (rest.length > 0) rows.push(row({ share, milliseconds }, '', `(${rest.length} more)`));
  return ['', 'time by source node', ...formatTable(rows)];
}

function describe({ engine, threads, inputs, latency, startUp, files, memoryBytes }: Benchmark): string[] {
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
  ];
  return formatTable(
    rows.filter(([, text]) => text),
    '',
  );
}

export async function bench(invocation: Invocation<BenchFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const arrays = readArrays(invocation.files, flags.input);
  const model = await loadModelFor(invocation, Object.fromEntries(arrays));
  const feeds = flags.input && feedsFor(portsOf(model), arrays, terminal);
  const result = await measure(model, { ...flags, ...callOptionsFor(invocation), feeds });
  const { profile } = result;
  if (!profile && flags.profile) terminal.say('for the time by source node, use --engine wasm.', 'note');
  terminal.result(result, [
    ...describe(result),
    ...(profile ? describeProfile(profile, flags.verbose ? Infinity : NODES_SHOWN) : []),
  ]);
}
