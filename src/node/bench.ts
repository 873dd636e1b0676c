// Timing in Node, where the engine may be native code.
import { type BenchEngine, profileWith, startedOn } from '../analysis/bench/engines.ts';
import * as anywhere from '../analysis/bench/index.ts';
import { webGpuEngine } from '../analysis/bench/webgpu.ts';
import { nativeFiles } from '../backend/native/files.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import { build } from '../pipelines/compile.ts';
import { engineOfAddon } from '../runtime/load/addon.ts';
import { createRunner } from '../runtime/model.ts';
import { findNativeBackend } from './compile.ts';
import { readFile } from './read.ts';
import { sharedDevice } from './webgpu.ts';

const nativeEngine: BenchEngine = {
  name: 'native',
  async build(model, options) {
    const forNative = { ...options, target: 'native' as const };
    const { backend, addonOf, start } = await findNativeBackend(forNative, false);
    const native = build(model, backend, forNative);
    const addon = await addonOf(native.source);
    const { manifest, weights } = native;
    const engine = () => engineOfAddon(addon, weightWriter(weights));
    return {
      files: () => nativeFiles(native, readFile(addon.path), addon.entry),
      start: async (feeds) => startedOn(manifest, engine(), feeds, weights.bytes),
      startAnother: async () => createRunner(manifest, engine()),
      profile: profileWith(model, { ...backend, machine: { ...backend.machine, threads: 1 } }, start, forNative),
    };
  },
};

/** Times a model, on any engine. */
export function bench(model: Model, options: anywhere.BenchOptions = {}): Promise<anywhere.Benchmark> {
  const engine = [nativeEngine, webGpuEngine(sharedDevice)].find(({ name }) => name === options.engine);
  return engine ? anywhere.benchOn(engine, model, options) : anywhere.bench(model, options);
}
