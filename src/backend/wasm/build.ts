import { shortageIn } from '../../base/shortages.ts';
import { type WeightLayout, weightWriter } from '../../compile/memory/plan.ts';
import type { Program } from '../../compile/program.ts';
import type { Model } from '../../ir/model.ts';
import type { Engine } from '../../runtime/instance.ts';
import { firstAccepted, instantiate, linkAlone } from '../../runtime/load/wasm.ts';
import { linkThreads } from '../../runtime/load/workers.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { manifestOf } from '../module/manifest.ts';
import { emitWasm, type WasmBuild } from './emit.ts';

export interface WasmOptions {
  /** How many threads share the large kernels. It is one where a page is not cross-origin isolated. */
  readonly threads?: number;
  /** Fuse multiplications and additions in engines that have relaxed SIMD. Their last bits then differ from others'. */
  readonly relaxedSimd?: boolean;
}

export interface CompiledWasm extends Pick<WasmBuild, 'pages' | 'threading'> {
  /** By file name. The first that an engine accepts is the one to run. */
  readonly binaries: ReadonlyMap<string, Uint8Array<ArrayBuffer>>;
  readonly weights: WeightLayout;
  readonly manifest: Manifest;
}

export function buildWasm(program: Program, model: Model, { threads = 1, relaxedSimd }: WasmOptions): CompiledWasm {
  const emit = (fusesProducts: boolean) => emitWasm(program, { threads, fusesProducts });
  const plain = emit(false);
  const binaries = new Map(relaxedSimd ? [['model.relaxed.wasm', emit(true).wasm]] : []).set('model.wasm', plain.wasm);
  return {
    binaries,
    weights: program.weights,
    manifest: manifestOf(model, program, plain),
    pages: plain.pages,
    threading: plain.threading,
  };
}

/** Does what `load` does in model.mjs. */
export async function startWasm(
  { binaries, weights, pages, threading }: CompiledWasm,
  writer = weightWriter(weights),
  imports: WebAssembly.ModuleImports = {},
): Promise<Engine> {
  try {
    const binary = firstAccepted([...binaries.values()]);
    const linked = threading ? linkThreads(binary, writer, pages, threading) : linkAlone(binary, writer, pages);
    return await instantiate({ ...linked, env: { ...linked.env, ...imports } });
  } catch (error) {
    throw shortageIn(error) ?? error;
  }
}
