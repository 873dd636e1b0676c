// `startEngine` is written into model.mjs as its own source text, so it must use nothing from outside itself.
import type { Engine } from '../module/runtime.ts';

export function startEngine(instance: WebAssembly.Instance, weights: Uint8Array): Engine {
  const engine = instance.exports as unknown as Engine;
  new Uint8Array(engine.memory.buffer).set(weights);
  return engine;
}
