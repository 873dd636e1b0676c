// Starting a WebAssembly module. These functions are written into model.mjs as their own source text, so each
// must use nothing from outside itself.
import type { Engine } from './runner.ts';

export type Binary = Uint8Array<ArrayBuffer>;

/** All that comes before and after instantiating, which a caller does in its own way. */
export interface Linked {
  readonly binary: Binary;
  readonly env: WebAssembly.ModuleImports;
  start(instance: WebAssembly.Instance, module: WebAssembly.Module): Engine;
}

export function firstAccepted(binaries: readonly Binary[]): Binary {
  return binaries.find((binary, i) => i === binaries.length - 1 || WebAssembly.validate(binary)) as Binary;
}

export function linkAlone(binary: Binary, weights: Uint8Array, initial: number): Linked {
  const memory = new WebAssembly.Memory({ initial });
  new Uint8Array(memory.buffer).set(weights);
  return { binary, env: { memory }, start: (instance) => instance.exports as unknown as Engine };
}
