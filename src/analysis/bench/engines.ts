// What can be timed, a step at a time: building it, starting it and calling it.

import { manifestOf } from '../../backend/module/manifest.ts';
import type { ModuleFiles } from '../../backend/module/script.ts';
import { storeWeights } from '../../backend/module/storage.ts';
import { wasmBackend } from '../../backend/wasm/backend.ts';
import { startWasm } from '../../backend/wasm/build.ts';
import { emitWasm } from '../../backend/wasm/emit.ts';
import { moduleFiles } from '../../backend/wasm/files.ts';
import { weightWriter } from '../../compile/memory/plan.ts';
import type { Program } from '../../compile/program.ts';
import { interpret } from '../../interp/interpret.ts';
import type { Model } from '../../ir/model.ts';
import { build, type CompileOptions } from '../../pipelines/compile.ts';
import { type Feeds, matchFeeds } from '../../pipelines/tensors.ts';
import type { Engine } from '../../runtime/instance.ts';
import { linkAlone } from '../../runtime/load/wasm.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { createRunner } from '../../runtime/model.ts';
import { Stopwatch } from './timing.ts';

export interface Started {
  /** Runs the model on the feeds once. */
  call(): void;
  /** What it holds: its weights, and the values of a call. */
  memoryBytes?(): number;
  dispose?(): void;
}

/** A build that times its own nodes. The account of `names[i]` is i + 1, and 0 is for all else. */
export interface Profiled extends Pick<Started, 'call'> {
  readonly names: readonly string[];
  readonly stopwatch: Stopwatch;
}

interface Built {
  /** What `compile` would write. */
  files?(): ModuleFiles;
  start(feeds: Feeds): Promise<Started>;
  profiled?(feeds: Feeds): Promise<Profiled>;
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

/** On one thread, so that it gives the work of each node and not the waiting. */
async function profiledWasm(
  model: Model,
  feeds: Feeds,
  { signal, limits, rewrites }: CompileOptions,
): Promise<Profiled> {
  const emit = (program: Program, legalized: Model) => {
    const code = emitWasm(program, { threads: 1, fusesProducts: false, profiles: true });
    return { ...code, weights: weightWriter(program.weights), manifest: manifestOf(legalized, program, code) };
  };
  const backend = { ...wasmBackend({}), emit };
  const { wasm, weights, pages, labels, manifest } = build(model, backend, { signal, limits, rewrites });
  const stopwatch = new Stopwatch(labels.length + 1);
  const { env, start } = linkAlone(wasm, weights, pages);
  const { instance, module } = await WebAssembly.instantiate(wasm, { env: { ...env, mark: stopwatch.mark } });
  const engine = start(instance, module);
  const run = (): undefined => {
    engine.run();
    stopwatch.mark(0);
  };
  return { call: startedOn(manifest, { ...engine, run }, feeds).call, names: labels, stopwatch };
}

export const wasmEngine: BenchEngine = {
  name: 'wasm',
  async build(model, options) {
    const compiled = build(model, wasmBackend(options), options);
    return {
      files: () => moduleFiles(compiled, storeWeights(compiled.weights, undefined), false),
      start: async (feeds) => startedOn(compiled.manifest, await startWasm(compiled), feeds),
      profiled: (feeds) => profiledWasm(model, feeds, options),
    };
  },
};

function profiledReference(model: Model, feeds: Feeds): Profiled {
  const nodes = model.graph.allNodes();
  const names = [...new Set(nodes.flatMap(({ sources }) => sources[0]?.name ?? []))];
  const accountOf = new Map(names.map((name, i) => [name, i + 1]));
  const stopwatch = new Stopwatch(names.length + 1);
  const tensors = matchFeeds(model, feeds);
  const call = () => {
    interpret(model.graph, tensors, { enter: ({ sources }) => stopwatch.mark(accountOf.get(sources[0]?.name) ?? 0) });
    stopwatch.mark(0);
  };
  return { call, names, stopwatch };
}

export const referenceEngine: BenchEngine = {
  name: 'reference',
  build: async (model, { signal }) => ({
    start: async (feeds) => ({ call: () => interpret(model.graph, matchFeeds(model, feeds), { signal }) }),
    profiled: async (feeds) => profiledReference(model, feeds),
  }),
};
