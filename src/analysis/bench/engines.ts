// What can be timed, a step at a time: building it, starting it and calling it.

import type { Emitter } from '../../backend/backend.ts';
import type { ModuleFiles } from '../../backend/module/script.ts';
import { storeWeights } from '../../backend/module/storage.ts';
import { wasmBackend } from '../../backend/wasm/backend.ts';
import { type CompiledWasm, startWasm } from '../../backend/wasm/build.ts';
import { moduleFiles } from '../../backend/wasm/files.ts';
import type { ProfileLayout } from '../../compile/profile/profiler.ts';
import { interpret } from '../../interp/interpret.ts';
import type { Model } from '../../ir/model.ts';
import { build, type CompileOptions } from '../../pipelines/compile.ts';
import { type Feeds, matchFeeds } from '../../pipelines/tensors.ts';
import type { Engine } from '../../runtime/instance.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { createRunner } from '../../runtime/model.ts';
import type { StartAnother } from '../precision-error.ts';
import { type Profile, readProfile } from './profile.ts';
import { typicalGains } from './timing.ts';

export interface Started {
  /** Runs the model on the feeds once. */
  call(): unknown;
  /** Whether a call gives a promise, which is to be waited for. */
  readonly isAsync?: boolean;
  /** What it holds: its weights, and the values of a call. */
  memoryBytes?(): number;
  dispose?(): void;
}

interface Built {
  /** What `compile` would write. */
  files?(): ModuleFiles;
  start(feeds: Feeds): Promise<Started>;
  startAnother?: StartAnother;
  /** Measures for about that many milliseconds. */
  profile?(feeds: Feeds, milliseconds: number): Promise<Profile>;
}

export interface BenchEngine {
  readonly name: string;
  build(model: Model, options: CompileOptions): Promise<Built>;
}

/** Calls as a program that cares for speed would, into outputs of its own. */
export function startedOn(manifest: Manifest, engine: Engine, feeds: Feeds, weightsOutside = 0): Started {
  const runner = createRunner(manifest, engine);
  let outputs: ReturnType<typeof runner.run> | undefined;
  return {
    call() {
      outputs = runner.run(feeds, manifest.shapesKnown ? outputs : undefined);
    },
    memoryBytes: () => engine.memory.buffer.byteLength + weightsOutside,
    dispose: runner.dispose,
  };
}

/** Builds the model again, so that it profiles itself. On one thread it gives each node's work, and not the waiting. */
export const profileWith =
  <Build extends { readonly manifest: Manifest }>(
    model: Model,
    backend: Emitter<Build>,
    start: (build: Build) => Promise<Engine>,
    options: CompileOptions,
  ): Built['profile'] =>
  async (feeds, milliseconds) => {
    const profiling: Emitter<[Build, ProfileLayout]> = {
      ...backend,
      profiles: true,
      emit: (program, legalized) => [backend.emit(program, legalized), program.profile as ProfileLayout],
    };
    const [built, layout] = build(model, profiling, { ...options, onWarning: undefined, onProgress: undefined });
    const engine = await start(built);
    const { call, dispose } = startedOn(built.manifest, engine, feeds);
    try {
      return readProfile(
        { layout, engine, headerStart: built.manifest.headerStart, call },
        milliseconds,
        options.signal,
      );
    } finally {
      dispose?.();
    }
  };

const startWithClock = (compiled: CompiledWasm) =>
  startWasm(compiled, undefined, { clock: performance.now.bind(performance) });

export const wasmEngine: BenchEngine = {
  name: 'wasm',
  async build(model, options) {
    const compiled = build(model, wasmBackend(options), options);
    return {
      files: () => moduleFiles(compiled, storeWeights(compiled.weights, undefined), {}),
      start: async (feeds) => startedOn(compiled.manifest, await startWasm(compiled), feeds),
      startAnother: async () => createRunner(compiled.manifest, await startWasm(compiled)),
      profile: profileWith(model, wasmBackend({ ...options, threads: 1 }), startWithClock, options),
    };
  },
};

function profileReference(model: Model, feeds: Feeds, milliseconds: number, signal?: AbortSignal): Profile {
  const labels = ['', ...new Set(model.graph.allNodes().flatMap(({ sources }) => sources[0]?.name || []))];
  const spent = new Map(labels.map((label) => [label, 0]));
  const tensors = matchFeeds(model, feeds);
  const call = () => {
    let current = '';
    let since = performance.now();
    const moveTo = (label = '') => {
      const now = performance.now();
      spent.set(current, (spent.get(current) ?? 0) + now - since);
      current = label;
      since = now;
    };
    interpret(model.graph, tensors, { enter: ({ sources }) => moveTo(sources[0]?.name) });
    moveTo();
  };
  const { gains } = typicalGains(call, () => [...spent.values()], milliseconds, signal);
  return { accounts: labels.map((label, i) => ({ label, milliseconds: gains[i] })) };
}

export const referenceEngine: BenchEngine = {
  name: 'reference',
  build: async (model, { signal }) => ({
    start: async (feeds) => ({ call: () => interpret(model.graph, matchFeeds(model, feeds), { signal }) }),
    profile: async (feeds, milliseconds) => profileReference(model, feeds, milliseconds, signal),
  }),
};
