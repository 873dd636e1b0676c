// Starting an addon. This is written into model.mjs as its own source text, so it must use nothing from outside itself.
import type { Engine, Raise } from '../module/runtime.ts';
import type { Addon } from './build.ts';

interface Instance {
  /** Each gives undefined where all is well and the arena has not moved. Otherwise 0, or the number of a message. */
  prepare(): number | undefined;
  run(): number | undefined;
  /** The arena, unless it has been handed out since it last moved. Whoever calls the instance must keep it. */
  arena(): ArrayBuffer | undefined;
  dispose(): void;
}

export function engineOfAddon({ path, entry }: Addon, weights: Uint8Array, raise: Raise): Engine {
  let instance: Instance;
  try {
    const addon = { exports: {} as Record<string, (weights: Uint8Array) => Instance> };
    process.dlopen(addon, path);
    if (!addon.exports[entry])
      throw new Error("it is not this model's, or an older file of that name is already loaded");
    instance = addon.exports[entry](weights);
  } catch (error) {
    return raise('io', `cannot load ${path}: ${(error as Error).message}`);
  }
  const memory = {
    buffer: instance.arena() ?? raise('unsupported', 'this runtime gives an addon no memory of its own'),
  };
  const settle = (outcome: number | undefined) => {
    if (outcome === undefined) return;
    memory.buffer = instance.arena() ?? memory.buffer;
    new Int32Array(memory.buffer)[0] = outcome;
    if (outcome !== 0) throw new Error('the model failed');
  };
  return {
    memory,
    prepare: () => settle(instance.prepare()),
    run: () => settle(instance.run()),
    dispose: () => instance.dispose(),
  };
}
