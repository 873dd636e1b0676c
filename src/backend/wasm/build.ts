import { shortageIn } from '../../base/shortages.ts';
import { type WeightLayout, weightWriter } from '../../compile/memory/plan.ts';
import { callsRuntime, type Program } from '../../compile/program.ts';
import type { Model } from '../../ir/model.ts';
import type { ThreadCount } from '../../loop-ir/machine.ts';
import type { Engine } from '../../runtime/instance.ts';
import { startCode, type WasmCode } from '../../runtime/load/start.ts';
import { type Binary, hasRelaxedSimd } from '../../runtime/load/wasm.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { manifestOf } from '../module/manifest.ts';
import { emitWasm } from './emit.ts';

export interface WasmOptions {
  /** How many threads share the large kernels: `auto` is one for each core. A page must be cross-origin isolated. */
  readonly threads?: ThreadCount;
  /** `false` leaves out the faster code for engines with relaxed SIMD, whose last bits differ from others'. */
  readonly relaxedSimd?: boolean;
}

/** Its `binary` is the one for this engine. */
export interface CompiledWasm extends WasmCode {
  /** Those of a module, by file name, with the plain one first. Only they take the time to print a second. */
  binaries(): ReadonlyMap<string, Binary>;
  readonly weights: WeightLayout;
  readonly manifest: Manifest;
}

export function buildWasm(program: Program, model: Model, options: WasmOptions): CompiledWasm {
  const { relaxedSimd = true } = options;
  const isRelaxedHere = relaxedSimd && hasRelaxedSimd();
  const own = emitWasm(program, { relaxed: isRelaxedHere });
  const binaryOf = (relaxed: boolean) => (relaxed === isRelaxedHere ? own : emitWasm(program, { relaxed })).wasm;
  return {
    binary: own.wasm,
    binaries() {
      const binaries = new Map([['model.wasm', binaryOf(false)]]);
      return relaxedSimd ? binaries.set('model.relaxed.wasm', binaryOf(true)) : binaries;
    },
    weights: program.weights,
    manifest: manifestOf(model, program, own),
    pages: own.pages,
    threading: own.threading,
    callsRuntime: callsRuntime(program),
  };
}

export async function startWasm(
  compiled: CompiledWasm,
  writer = weightWriter(compiled.weights),
  imports?: WebAssembly.ModuleImports,
): Promise<Engine> {
  try {
    return await startCode(compiled, writer, imports);
  } catch (error) {
    throw shortageIn(error) ?? error;
  }
}
