// How fast a model runs, how soon it starts, how large it is, and where its time goes.

import { gzipSync } from 'fflate';
import type { ModuleFiles } from '../../backend/module/script.ts';
import { sum } from '../../base/arrays.ts';
import { encodeText } from '../../base/bytes.ts';
import { fail, isError, locate, type SourceNode } from '../../base/errors.ts';
import type { Model } from '../../ir/model.ts';
import { MAX_THREADS } from '../../loop-ir/machine.ts';
import type { CompileOptions } from '../../pipelines/compile.ts';
import { compileOrDefer } from '../../pipelines/compile-for.ts';
import { checkReferenceOptions } from '../../pipelines/reference.ts';
import { type Feeds, withSavedState } from '../../pipelines/tensors.ts';
import { hostCores } from '../../runtime/load/cores.ts';
import { requestDevice } from '../../runtime/webgpu/device.ts';
import { reportPrecision } from '../precision-error.ts';
import { candidateFeeds, SAMPLE_HINT, type SampleOptions } from '../samples/index.ts';
import { type BenchEngine, referenceEngine, wasmEngine } from './engines.ts';
import type { NodeWork, ProcessorLimits, Profile } from './profile.ts';
import { type Latency, measure, measureAsync, timed } from './timing.ts';
import { webGpuEngine } from './webgpu.ts';

export interface BenchOptions extends Omit<CompileOptions, 'target'>, Pick<SampleOptions, 'seed' | 'sizes'> {
  /** By default `wasm`. `native` needs Node. */
  readonly engine?: 'wasm' | 'native' | 'webgpu' | 'reference';
  /** Inputs to run on, in place of seeded ones. */
  readonly feeds?: Feeds;
  /** How long to measure for: 1 by default. Warming up and the profile take about as long again. */
  readonly seconds?: number;
  /** `false` leaves out the time by node, and the second build that it takes. */
  readonly profile?: boolean;
  /** The size to start from, for a dynamic dimension other than the batch. @internal */
  readonly extent?: number;
}

export interface NodeTime {
  /** Absent for what belongs to no node: copying inputs and outputs, say. */
  readonly node?: SourceNode;
  /** Of a call, from 0 to 1. */
  readonly share: number;
  /** That share of the median call. */
  readonly milliseconds: number;
  /** For a node with products, in compiled code. */
  readonly work?: NodeWork;
}

interface FileSize {
  readonly name: string;
  readonly bytes: number;
  /** For code. Weights hardly shrink. */
  readonly gzippedBytes?: number;
}

export interface Benchmark {
  readonly engine: string;
  readonly threads: number;
  /** The dims of each input. */
  readonly inputs: Readonly<Record<string, readonly number[]>>;
  readonly latency: Latency;
  /** In milliseconds. A module that was compiled beforehand pays only for the last two. */
  readonly startUp: { readonly compile: number; readonly instantiate: number; readonly firstCall: number };
  readonly files: readonly FileSize[];
  /** The weights and the values of a call. The reference interpreter has no such figure. */
  readonly memoryBytes?: number;
  /** The dearest first. Nodes that were fused count under one of them. */
  readonly profile?: readonly NodeTime[];
  /** Measured beside the profile, where the model has products. */
  readonly limits?: ProcessorLimits;
}

/** Where a dimension is dynamic and no size is given, it is long enough to time more than the call itself. */
const EXTENT = 64;

const sizesOf = (files: ModuleFiles = new Map()): FileSize[] =>
  [...files]
    .filter(([name]) => !name.endsWith('.d.mts'))
    .map(([name, content]) => {
      const bytes = typeof content === 'string' ? encodeText(content) : content;
      return { name, bytes: bytes.length, gzippedBytes: name.endsWith('.bin') ? undefined : gzipSync(bytes).length };
    });

function byNode(model: Model, { accounts }: Profile, median: number): NodeTime[] {
  const whole = sum(accounts.map(({ milliseconds }) => milliseconds));
  const nodes = new Map(model.graph.allNodes().flatMap(({ sources }) => sources.map((node) => [node.name, node])));
  const times = accounts.map(({ label, milliseconds, work }): NodeTime => {
    // A node that a rewrite made from nothing goes by its operator.
    const node = label ? (nodes.get(label) ?? { name: '', op: label }) : undefined;
    return { node, share: milliseconds / whole, milliseconds: (median * milliseconds) / whole, work };
  });
  return times.filter(({ share }) => share > 0).sort((a, b) => b.share - a.share);
}

/** The cautious ones are for a model that asserts something of its inputs. */
function* seededFeeds(model: Model, options: BenchOptions): Generator<Feeds> {
  for (const cautious of [false, true]) yield* candidateFeeds(model, { extent: EXTENT, ...options, cautious });
}

/** Builds and starts the model, and makes the first call, on the first feeds that it runs on. */
async function warmed(model: Model, engine: BenchEngine, options: BenchOptions) {
  const builtFor = await compileOrDefer(model, async (each) => {
    const [built, compile] = await timed(() => engine.build(each, options));
    await reportPrecision(each, options, built.startAnother);
    return { built, compile };
  });
  let failure: unknown;
  for (const feeds of options.feeds ? [options.feeds] : seededFeeds(model, options)) {
    const { built, compile } = await builtFor(feeds);
    const [started, instantiate] = await timed(() => built.start(withSavedState(model, feeds)));
    try {
      const [, firstCall] = await timed(started.call);
      return { feeds, built, started, startUp: { compile, instantiate, firstCall } };
    } catch (error) {
      started.dispose?.();
      if (options.feeds || !isError(error, 'runtime', 'ill-typed', 'invalid-input')) throw error;
      failure ??= error;
    }
  }
  return fail('invalid-input', 'no seeded inputs were found that the model accepts', {
    hint: SAMPLE_HINT,
    cause: failure,
  });
}

export async function benchOn(engine: BenchEngine, model: Model, options: BenchOptions): Promise<Benchmark> {
  const { seconds = 1, threads = 1, signal, onProgress } = options;
  if (!(seconds > 0 && seconds < Infinity)) fail('usage', `the seconds must be above 0, and are ${seconds}`);
  if (engine === referenceEngine) checkReferenceOptions(options);
  try {
    const { feeds, built, started, startUp } = await warmed(model, engine, options);
    onProgress?.({ stage: 'timing' });
    const latency = await (started.isAsync ? measureAsync : measure)(started.call, 1000 * seconds, signal);
    const memoryBytes = started.memoryBytes?.();
    started.dispose?.();
    onProgress?.({ stage: 'profiling' });
    const profiled =
      options.profile === false ? undefined : await built.profile?.(withSavedState(model, feeds), 500 * seconds);
    return {
      engine: engine.name,
      threads: threads === 'auto' ? Math.min(hostCores(), MAX_THREADS) : threads,
      inputs: Object.fromEntries(Object.entries(feeds).map(([name, { dims }]) => [name, dims])),
      latency,
      startUp,
      files: sizesOf(built.files?.()),
      memoryBytes,
      profile: profiled && byNode(model, profiled, latency.median),
      limits: profiled?.limits,
    };
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

/** Times a model. It keeps the thread busy meanwhile, so a page should call it in a worker. */
export async function bench(model: Model, options: BenchOptions = {}): Promise<Benchmark> {
  const { engine: name = 'wasm' } = options;
  const engine = [wasmEngine, webGpuEngine(requestDevice), referenceEngine].find((each) => each.name === name);
  if (!engine) fail('usage', name === 'native' ? 'native code is built only in Node' : `there is no engine '${name}'`);
  return benchOn(engine, model, options);
}
