// Starting a WebAssembly module.
import type { Engine } from '../instance.ts';
import type { WeightWriter } from './weights.ts';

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

export function linkAlone(binary: Binary, writeWeights: WeightWriter, initial: number): Linked {
  const memory = new WebAssembly.Memory({ initial });
  writeWeights(new Uint8Array(memory.buffer));
  return { binary, env: { memory }, start: (instance) => instance.exports as unknown as Engine };
}

export async function instantiate({ binary, env, start }: Linked): Promise<Engine> {
  const { instance, module } = await WebAssembly.instantiate(binary, { env });
  const engine = start(instance, module);
  await engine.ready;
  return engine;
}

export function instantiateSync({ binary, env, start }: Linked): Engine {
  const module = new WebAssembly.Module(binary);
  return start(new WebAssembly.Instance(module, { env }), module);
}
