import { fail } from '../../base/errors.ts';
import type { WeightStorage } from '../../compile/weights/narrow.ts';
import { type Backend, processorAccepts } from '../backend.ts';
import { type StoredWeights, storeWeights } from '../module/storage.ts';
import { buildWasm, type CompiledWasm, type WasmOptions } from './build.ts';
import { WASM_MACHINE } from './emit.ts';
import { moduleFiles } from './files.ts';

interface Options extends WasmOptions {
  readonly storeWeights?: WeightStorage;
  readonly singleFile?: boolean;
}

/** Hears of the weights that a module stores narrowed. */
export type OnStored = (compiled: CompiledWasm, stored: StoredWeights) => Promise<void>;

export function wasmBackend(options: Options, onStored?: OnStored): Backend<CompiledWasm> {
  const { threads = 1, storeWeights: storage, singleFile = false } = options;
  if (![undefined, 'float16', 'int8'].includes(storage))
    fail('usage', `weights can be stored as float16 or int8, and not as ${storage}`);
  return {
    machine: { ...WASM_MACHINE, threads },
    accepts: processorAccepts,
    hasStateSegment: true,
    emit: (program, model) => buildWasm(program, model, options),
    async files(compiled) {
      const stored = storeWeights(compiled.weights, storage);
      if (storage) await onStored?.(compiled, stored);
      return moduleFiles(compiled, stored, singleFile);
    },
  };
}
