// Starting an addon. These functions are written into model.mjs as their own source text, so each must use nothing
// from outside itself.

import type { Engine, Raise } from './runner.ts';

export interface Addon {
  readonly path: string;
  /** Its export is named for its source, so that one which is stale or another model's is refused. */
  readonly entry: string;
}

interface Instance {
  /** Each gives undefined where all is well and the arena has not moved. Otherwise 0, or the number of a message. */
  prepare(): number | undefined;
  run(): number | undefined;
  /** The arena, unless it has been handed out since it last moved. It is good only while the instance is kept. */
  arena(outgrown?: ArrayBuffer): ArrayBuffer | undefined;
  dispose(arena: ArrayBuffer): void;
}

/** Comes before loading, which runs code. An addon may have been stripped or signed, so its length tells nothing. */
export function checkAddon({ path, entry }: Addon, bytes: Buffer, raise: Raise): void {
  // The system would map the missing part of an ELF file, and Node die on touching it. Its section headers come last.
  const isCutOff = () => bytes.toString('latin1', 0, 5) === '\x7fELF\x02' && bytes.readUInt32LE(0x28) > bytes.length;
  if (!bytes.includes(entry) || isCutOff()) raise('io', `model.node from ${path} is another module's, or is cut off`);
}

export function engineOfAddon({ path, entry }: Addon, weights: Uint8Array, raise: Raise): Engine {
  let instance: Instance;
  try {
    const addon = { exports: {} as Record<string, (weights: Uint8Array) => Instance> };
    process.dlopen(addon, path);
    if (!addon.exports[entry]) throw new Error('an older file of that name is already loaded');
    instance = addon.exports[entry](weights);
  } catch (error) {
    return raise('io', `cannot load ${path}: ${(error as Error).message}`);
  }
  const memory = {
    buffer: instance.arena() ?? raise('unsupported', 'this runtime gives an addon no memory of its own'),
  };
  const settle = (outcome: number | undefined): undefined => {
    if (outcome === undefined) return;
    memory.buffer = instance.arena(memory.buffer) ?? memory.buffer;
    new Int32Array(memory.buffer)[0] = outcome;
    if (outcome !== 0) throw new Error('the model failed');
  };
  return {
    memory,
    prepare: () => settle(instance.prepare()),
    run: () => settle(instance.run()),
    dispose: () => instance.dispose(memory.buffer),
  };
}
