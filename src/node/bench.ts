// Timing in Node, where the engine may be native code.
import { type BenchEngine, startedOn } from '../analysis/bench/engines.ts';
import * as anywhere from '../analysis/bench/index.ts';
import { nativeFiles } from '../backend/native/files.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import { engineOfAddon } from '../runtime/load/addon.ts';
import { toNative } from './compile.ts';
import { readFile } from './read.ts';

const nativeEngine: BenchEngine = {
  name: 'native',
  async build(model, options) {
    const { native, addon } = await toNative(model, { ...options, target: 'native' });
    const { manifest, weights } = native;
    return {
      files: () => nativeFiles(native, readFile(addon.path), addon.entry),
      start: async (feeds) => startedOn(manifest, engineOfAddon(addon, weightWriter(weights)), feeds, weights.bytes),
    };
  },
};

/** Times a model, on any engine. */
export const bench = (model: Model, options: anywhere.BenchOptions = {}): Promise<anywhere.Benchmark> =>
  options.engine === 'native' ? anywhere.benchOn(nativeEngine, model, options) : anywhere.bench(model, options);
