import { wasmEmitter } from '../../backend/wasm/backend.ts';
import { build } from '../../pipelines/compile.ts';
import type { Compiler, ModelSource, WasmLayout } from './interface.ts';
import { type Emit, ModelCompiler } from './model.ts';

const emit: Emit<WasmLayout> = async (model, options) => {
  const { manifest, binary, weights, pages, threading, callsRuntime } = build(model, wasmEmitter(options), options);
  return { manifest, code: { pages, threading, callsRuntime }, binary, weights };
};

export const wasmCompiler = (source: ModelSource): Compiler<WasmLayout> => new ModelCompiler(source, emit);
