// Timing in Node, where the engine may be native code.
import { type BenchEngine, profileWith, startedOn } from '../analysis/bench/engines.ts';
import * as anywhere from '../analysis/bench/index.ts';
import { reportPrecision } from '../analysis/precision-error.ts';
import type { NativeSource } from '../backend/native/build.ts';
import { nativeFiles } from '../backend/native/files.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import { engineOfAddon } from '../runtime/load/addon.ts';
import { compile, findNativeBackend, toNative } from './compile.ts';
import { readFile } from './read.ts';

const nativeEngine: BenchEngine = {
  name: 'native',
  async build(model, options) {
    const forNative = { ...options, target: 'native' as const };
    const { native, addon } = await toNative(model, forNative);
    const { manifest, weights } = native;
    return {
      files: () => nativeFiles(native, readFile(addon.path), addon.entry),
      start: async (feeds) => startedOn(manifest, engineOfAddon(addon, weightWriter(weights)), feeds, weights.bytes),
      async profile(feeds, milliseconds) {
        const { backend, addonOf } = await findNativeBackend({ ...forNative, threads: 1, onWarning: undefined }, false);
        const start = async (built: NativeSource) =>
          engineOfAddon(await addonOf(built.source), weightWriter(built.weights));
        return profileWith(model, backend, start, forNative)(feeds, milliseconds);
      },
    };
  },
};

/** Times a model, on any engine. */
export async function bench(model: Model, options: anywhere.BenchOptions = {}): Promise<anywhere.Benchmark> {
  const isNative = options.engine === 'native';
  const result = await (isNative ? anywhere.benchOn(nativeEngine, model, options) : anywhere.bench(model, options));
  await reportPrecision(model, { ...options, target: isNative ? 'native' : 'wasm' }, compile, options.feeds);
  return result;
}
