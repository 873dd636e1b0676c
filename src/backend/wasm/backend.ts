import { fail } from '../../base/errors.ts';
import type { WeightStorage } from '../../compile/weights/narrow.ts';
import { type Backend, type Emitter, processorAccepts } from '../backend.ts';
import { type StoredWeights, storeWeights } from '../module/storage.ts';
import { buildWasm, type CompiledWasm, type WasmOptions } from './build.ts';
import { WASM_MACHINE } from './emit.ts';
import { type FileOptions, moduleFiles } from './files.ts';

interface Options extends WasmOptions, FileOptions {
  readonly storeWeights?: WeightStorage;
}

/** Hears of the weights that a module stores narrowed. */
export type OnStored = (compiled: CompiledWasm, stored: StoredWeights) => Promise<void>;

/** It is apart, so that a bundle which only runs models holds no text of the runtime. */
export function wasmEmitter(options: Options): Emitter<CompiledWasm> {
  const { threads = 1, storeWeights: storage } = options;
  if (![undefined, 'float16', 'int8'].includes(storage))
    fail('usage', `weights can be stored as float16 or int8, and not as ${storage}`);
  return {
    machine: { ...WASM_MACHINE, threads },
    accepts: processorAccepts,
    hasStateSegment: true,
    emit: (program, model) => buildWasm(program, model, options),
  };
}

export const wasmBackend = (options: Options, onStored?: OnStored): Backend<CompiledWasm> => ({
  ...wasmEmitter(options),
  async files(compiled) {
    const stored = storeWeights(compiled.weights, options.storeWeights);
    if (options.storeWeights) await onStored?.(compiled, stored);
    return moduleFiles(compiled, stored, options);
  },
});
