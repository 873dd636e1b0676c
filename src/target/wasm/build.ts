import type { Model } from '../../ir/model.ts';
import { joinWeights } from '../../schedule/plan.ts';
import { scheduleProgram } from '../../schedule/program.ts';
import { manifestOf } from '../module/manifest.ts';
import type { Manifest } from '../module/runtime.ts';
import type { Weights } from '../module/storage.ts';
import { emitWasm, WASM_MACHINE } from './emit.ts';

export interface WasmOptions {
  /** How many threads share the large kernels. It is one where a page is not cross-origin isolated. */
  readonly threads?: number;
  /** Fuse multiplications and additions in engines that have relaxed SIMD. Their last bits then differ from others'. */
  readonly relaxedSimd?: boolean;
}

export interface CompiledWasm extends Weights {
  /** By file name. The first that an engine accepts is the one to run. */
  readonly binaries: ReadonlyMap<string, Uint8Array<ArrayBuffer>>;
  readonly manifest: Manifest;
  readonly memory: WebAssembly.MemoryDescriptor;
  readonly threads: number;
}

/** For a model that holds only primitives. */
export function buildWasm(model: Model, { threads = 1, relaxedSimd }: WasmOptions): CompiledWasm {
  const program = scheduleProgram(model.graph, { ...WASM_MACHINE, threads });
  const emit = (fusesProducts: boolean) => emitWasm(program, { threads: threads > 1, fusesProducts });
  const plain = emit(false);
  const binaries = new Map(relaxedSimd ? [['model.relaxed.wasm', emit(true).wasm]] : []).set('model.wasm', plain.wasm);
  return {
    binaries,
    weights: joinWeights(program.weights),
    layout: program.weights,
    manifest: manifestOf(model, program, plain),
    memory: plain.memory,
    threads,
  };
}
